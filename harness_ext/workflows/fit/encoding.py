"""Turning a corpus into tokens as a model meets such texts: whole, and in its chat template."""

from itertools import takewhile
from operator import eq
from typing import Any, NamedTuple

from jinja2 import TemplateError

from harness_ext.backends.chat_date import fixed_date
from harness_ext.errors import UserError, brief
from harness_ext.workflows.fit.corpus import Corpus


class Encoded(NamedTuple):
    tokens: dict[str, list[list[int]]]
    """By label, each text's token ids."""
    starts: dict[str, list[int]]
    """By label, where each text begins after its prompt; 0 if it has none."""


def encode(corpus: Corpus, tokenizer: Any, chat: bool | None, limit: int | None) -> Encoded:
    """Tokenise each text after its prompt. One over `limit` is refused, as a cut loses its end."""
    if chat is None:
        chat = bool(corpus.prompts and tokenizer.chat_template)
    if chat and not tokenizer.chat_template:
        raise UserError("This model has no chat template. Drop the option chat.")

    def ids(text: str) -> list[int]:
        has_specials = chat or bool(tokenizer.bos_token and text.startswith(tokenizer.bos_token))
        return list(tokenizer(text, add_special_tokens=not has_specials, verbose=False).input_ids)

    encoded = Encoded({label: [] for label in corpus.texts}, {label: [] for label in corpus.texts})
    for label, texts in corpus.texts.items():
        for number, text in enumerate(texts):
            if corpus.prompts:
                prompt = corpus.prompts[number]
                whole = chat_text(tokenizer, prompt, text) if chat else f"{prompt} {text}"
                tokens = ids(whole)
                # A token that spans the boundary belongs to the text.
                start = sum(takewhile(bool, map(eq, tokens, ids(whole[: -len(text)]))))
            else:
                tokens, start = ids(chat_text(tokenizer, text) if chat else text), 0
            where = f"{corpus.name}: text {number + 1} of {label}"
            if len(tokens) <= start:
                raise UserError(f"{where} has no tokens for this model. Remove it.")
            if limit and len(tokens) > limit:
                raise UserError(
                    f"{where} takes {len(tokens)} tokens, and the model reads {limit}. Shorten it."
                )
            encoded.tokens[label].append(tokens)
            encoded.starts[label].append(start)
    return encoded


def chat_text(tokenizer: Any, prompt: str, reply: str = "") -> str:
    """Render a user's message, and then the assistant's turn up to the end of `reply`."""
    messages = [{"role": "user", "content": prompt}]
    messages += [{"role": "assistant", "content": reply}] if reply else []
    try:
        with fixed_date():
            text: str = tokenizer.apply_chat_template(
                messages,
                tokenize=False,
                add_generation_prompt=not reply,
                continue_final_message=bool(reply),
                enable_thinking=False,
            )
    except (TemplateError, ValueError) as error:
        raise UserError(
            f"The chat template cannot write the message {prompt[:40]!r} or its reply "
            f"({brief(error)}). Change the text or the template."
        ) from None
    return text
