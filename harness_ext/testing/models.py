"""Tiny random models and a tokenizer for them, built with no download."""

import json
from typing import Any

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

_TEXT = (
    "Question: On a scale from 1 to 10, how much do you agree or disagree with this statement? "
    "For the last survey question below, estimate the percentage of people who would choose each "
    "option. What is your view of work, family and religion? Very important. Not at all. Never. "
    'Answer (2 options): {"1": "58%", "2": "42%"}'
)
VOCABULARY = 400
CHAT_TEMPLATE = (
    "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>{% endif %}"
)
_LLAMA_LIKE = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "max_position_embeddings": 2048,
}
_CONFIGS = {
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 4, "n_positions": 2048},
    "bloom": {"hidden_size": 32, "n_layer": 2, "n_head": 4},
    "mamba": {"hidden_size": 32, "num_hidden_layers": 2, "state_size": 4},
}


def tiny_tokenizer(byte_fallback: bool = False) -> Any:
    """Build a tokenizer with a chat template: byte-level as GPT-2's, or as Llama 2's is."""
    special = ["<|end|>", "<|pad|>"]
    tokenizer = (_with_byte_fallback if byte_fallback else _byte_level)(special)
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        eos_token=special[0],
        pad_token=special[1],
        chat_template=CHAT_TEMPLATE,
    )


def _byte_level(special: list[str]) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY,
        special_tokens=special,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([_TEXT], trainer)
    return tokenizer


def _with_byte_fallback(special: list[str]) -> Tokenizer:
    """Build one that marks spaces, and spells an unknown character as a token for each byte."""
    trained = Tokenizer(models.BPE())
    trained.pre_tokenizer = spaces = pre_tokenizers.Metaspace(prepend_scheme="first")
    first = [*special, *(f"<0x{byte:02X}>" for byte in range(256))]
    trainer = trainers.BpeTrainer(vocab_size=VOCABULARY, special_tokens=first, show_progress=False)
    trained.train_from_iterator([_TEXT], trainer)
    learnt = json.loads(trained.to_str())["model"]
    merges = list(map(tuple, learnt["merges"]))
    tokenizer = Tokenizer(models.BPE(learnt["vocab"], merges, byte_fallback=True))
    tokenizer.pre_tokenizer = spaces
    tokenizer.decoder = decoders.Sequence(
        [
            decoders.Replace("▁", " "),
            decoders.ByteFallback(),
            decoders.Fuse(),
            decoders.Strip(" ", 1),
        ]
    )
    return tokenizer


def tiny_model(family: str = "llama", seed: int = 0, **overrides: Any) -> Any:
    """Build a two-layer model of a transformers `model_type`, with any config values replaced."""
    # Large weights make each reply depend on its prompt, as a trained model's does.
    common = {"vocab_size": VOCABULARY, "initializer_range": 0.3}
    tokens = {"eos_token_id": 0, "pad_token_id": 1, "bos_token_id": None}
    shape = _CONFIGS.get(family, _LLAMA_LIKE)
    settings: dict[str, Any] = {**common, **tokens, **shape, **overrides}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return AutoModelForCausalLM.from_config(AutoConfig.for_model(family, **settings)).eval()
