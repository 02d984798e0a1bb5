"""A real transformers model whose weights make it say one text, and tokenizers with markers."""

import torch
from tokenizers import AddedToken

from harness_ext.testing import tiny_model, tiny_tokenizer


def tokenizer_with(*markers, special=True, template=None):
    tokenizer = tiny_tokenizer()
    tokenizer.add_tokens(
        [AddedToken(m, special=special, normalized=False) for m in markers], special
    )
    tokenizer.chat_template = template or tokenizer.chat_template
    return tokenizer


def save_saying(folder, tokenizer, *pieces, **shape):
    """Save a checkpoint that answers any prompt with the pieces, each of which is one token.

    Its layers do nothing, so a token only names the next. A piece that is there twice loops.
    """
    tokenizer.add_tokens([piece for piece in pieces if piece not in tokenizer.get_vocab()])
    script = tokenizer.convert_tokens_to_ids(list(pieces))
    model = tiny_model(vocab_size=len(tokenizer), **shape)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            weight.fill_("norm" in name)
        embeddings, head = model.get_input_embeddings().weight, model.lm_head.weight
        embeddings[:, 0] = head[script[0], 0] = 1
        sequels = dict(reversed(list(zip(script, [*script[1:], 0], strict=True))))
        for place, (token, sequel) in enumerate(sequels.items(), start=1):
            embeddings[token] = torch.eye(embeddings.shape[1])[place]
            head[sequel, place] = 1
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return {"pretrained": str(folder)}
