"""The models and requests on which `ext` is timed beside its peers."""

import random
from dataclasses import dataclass, field
from typing import Any

import torch
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM
from lm_eval.tasks import TaskManager
from transformers import AutoConfig, AutoModelForCausalLM

from harness_ext.benchmarks.wvs.questionnaire import load_questionnaire
from harness_ext.testing import tiny_tokenizer

SMALL = "HuggingFaceTB/SmolLM2-360M-Instruct"
CUDA = torch.cuda.is_available()
_SIZES = "hidden_size intermediate_size num_hidden_layers num_attention_heads num_key_value_heads"
# The shapes of Llama-3-8B and SmolLM2-135M, and a narrow model for counting operations.
RANDOM = {
    "random-8b": (128_256, 4096, 14_336, 32, 32, 8),
    "random-135m": (49_152, 576, 1536, 30, 9, 3),
    "random-narrow": (16_000, 64, 96, 32, 8, 2),
}


@dataclass(frozen=True)
class Job:
    model: str
    dtype: str = "bfloat16"
    task: str = "wvs_align"
    metadata: dict[str, str] = field(default_factory=dict)
    limit: int | None = None
    neurons: str | None = None
    copies: int = 1


def load(job: Job, batch_size: int = 1) -> Any:
    """Load the stock model. A random one needs no download."""
    device = "cuda" if CUDA else "cpu"
    if job.model not in RANDOM:
        return HFLM(job.model, dtype=job.dtype, device=device, batch_size=batch_size)
    vocabulary, *sizes = RANDOM[job.model]
    shape = dict(zip(_SIZES.split(), sizes, strict=True), max_position_embeddings=8192)
    config = AutoConfig.for_model("llama", vocab_size=vocabulary, **shape)
    torch.manual_seed(0)
    with torch.device(device):
        model = AutoModelForCausalLM.from_config(config, dtype=getattr(torch, job.dtype))
    return HFLM(model.eval(), tokenizer=_trained_tokenizer(), batch_size=batch_size)


def _trained_tokenizer() -> Any:
    """Train a tokenizer on our prompts, so that they are about as long as a real model's."""
    tasks = TaskManager(include_defaults=False).load(["wvs_align", "lang_confusion"])["tasks"]
    texts = [task.doc_to_text(doc) for task in tasks.values() for doc in task.eval_docs]
    return tiny_tokenizer().train_new_from_iterator(texts, 16_000, show_progress=False)


def unshared(count: int, shortest: int = 20, longest: int = 250) -> list[Instance]:
    """Give prompts of shuffled words, which differ from their first token."""
    words = " ".join(question.question for question in load_questionnaire().values()).split()
    rng, settings = random.Random(0), {"until": ["\n\n"], "max_gen_toks": 32}
    prompts = [" ".join(rng.sample(words, rng.randint(shortest, longest))) for _ in range(count)]
    return [Instance("generate_until", {}, (prompt, settings), 0) for prompt in prompts]


def five_shot(count: int, by_letter: bool) -> list[Instance]:
    """Give multiple choice in lm-eval's two usual forms, made of our four-option questions.

    By letter, as in MMLU, the options are listed and all questions have the same examples.
    Otherwise, as in ARC, each has examples of its own, and a choice is an option's text.
    """
    rng, requests = random.Random(0), []
    pool = [(q.question, list(q.choices)) for q in load_questionnaire().values()]
    pool = [(question, options) for question, options in pool if len(options) == 4]

    def asked(question: str, options: list[str]) -> tuple[str, list[str]]:
        listed = "".join(f"{n}. {text}\n" for n, text in zip("ABCD", options, strict=True))
        choices = [f" {choice}" for choice in ("ABCD" if by_letter else options)]
        return f"Question: {question}\n{listed * by_letter}Answer:", choices

    def examples() -> str:
        shown = (asked(*item) for item in rng.sample(pool, 5))
        return "".join(f"{text}{rng.choice(choices)}\n\n" for text, choices in shown)

    fixed = examples()
    for number in range(count):
        question, options = pool[number % len(pool)]
        # The number keeps questions of one battery from sharing their start.
        text, choices = asked(f"{number}. {question}", options)
        context = (fixed if by_letter else examples()) + text
        requests += [Instance("loglikelihood", {}, (context, choice), 0) for choice in choices]
    return requests


MADE_UP = {
    "unshared": unshared,
    "five_shot_letters": lambda count: five_shot(count, True),
    "five_shot_texts": lambda count: five_shot(count, False),
}
