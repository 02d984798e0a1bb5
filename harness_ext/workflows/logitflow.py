"""LogitFlow (Xie et al., Figure 1): how modifiers move the target language's tokens."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from lm_eval.tasks import TaskManager
from tqdm import tqdm

from harness_ext.backends.calls import Call
from harness_ext.backends.hf.backend import HFBackend
from harness_ext.backends.hf.constraints import token_bytes
from harness_ext.backends.hf.trace import step_logits
from harness_ext.errors import UserError, suggest
from harness_ext.harness.asking import own_chat_template
from harness_ext.harness.model import ExtLM
from harness_ext.text.target_tokens import target_tokens
from harness_ext.workflows.fit.corpus import Corpus

FORMAT = 1
MOVES = ("upward", "downward", "mixed", "unchanged")


def load_tasks(name: str, options: Mapping[str, Any]) -> list[Any]:
    manager = TaskManager(include_defaults=False, metadata=dict(options))
    if name not in manager.all_tasks:
        raise UserError(f"{name} is not a task. {suggest(name, manager.all_groups)}")
    tasks = list(manager.load(name)["tasks"].values())
    if not all(item.language for task in tasks for item in task.benchmark.items()):
        raise UserError(f"{name} asks for no language. Use a language-confusion task.")
    return tasks


def logitflow(
    lm: ExtLM, tasks: Sequence[Any], corpus: Corpus, limit: int, top_k: int, chat: bool
) -> dict[str, Any]:
    """At each step of the modified model's replies, compare it with the bare model."""
    backend = lm.backend
    if not isinstance(backend, HFBackend) or not lm.modifiers:
        raise UserError("LogitFlow needs base=hf and modifiers=NAME in --model_args.")
    requests = defaultdict(list)
    for task in tasks:
        template = own_chat_template(lm) if chat else None
        task.build_all_requests(
            limit=limit, apply_chat_template=bool(template), chat_template=template, model=lm
        )
        for request in task.instances:
            requests[request.doc["target_language"]].append(request)
    lm.stack.check(request for same in requests.values() for request in same)

    vocabulary = token_bytes(lm.tokenizer, backend.model_info.vocab_size)
    counts = _token_counts(corpus, lm.tokenizer, len(vocabulary))
    targets = {language: target_tokens(vocabulary, language, counts) for language in requests}
    steps = []
    for language, same in requests.items():
        if not targets[language].any():
            raise UserError(f"The model's vocabulary has no token of {language}.")
        measure = _measure(torch.from_numpy(targets[language]), top_k)
        calls = [lm.stack.call(request) for request in same]
        edits = lm.stack.edits(lm.stack.language(same[0]))
        with backend.applying(edits):
            finished = tqdm(backend.rows(calls), f"Generating in {language}", len(calls))
            replies = {row.call: row.tokens for row in finished}
            after = [_trace(backend, call, replies[call], measure) for call in calls]
        for call, modified in zip(calls, after, strict=True):
            bare = _trace(backend, Call(call.instance, call.instance.args), replies[call], measure)
            steps += [
                {"language": language, "sample": call.instance.doc_id, "step": step, **_step(*pair)}
                for step, pair in enumerate(zip(bare, modified, strict=True))
            ]
    return {
        "format": FORMAT,
        "model": backend.model_info.name,
        "modifiers": [modifier.describe() for modifier in lm.modifiers],
        "corpus": corpus.describe(),
        "top_k": top_k,
        **_summary(steps),
        "languages": {
            code: _summary([step for step in steps if step["language"] == code])
            for code in requests
        },
        "steps": steps,
    }


Standing = tuple[int, int]
"""How many target tokens are in the top k, and the best rank of one, from 1."""


def _measure(target: torch.Tensor, top_k: int) -> Callable[[torch.Tensor], Standing]:
    def measure(logits: torch.Tensor) -> Standing:
        logits = logits.cpu()
        top = logits.topk(min(top_k, len(logits)))
        best = logits[target].max()
        rank = int((logits > best).sum()) + 1 if best.isfinite() else len(logits)
        return int((target[top.indices] & top.values.isfinite()).sum()), rank

    return measure


def _trace(
    backend: HFBackend,
    call: Call,
    tokens: Sequence[int],
    measure: Callable[[torch.Tensor], Standing],
) -> list[Standing]:
    return list(map(measure, step_logits(backend.lm.model, backend.new_row(call), tokens)))


def _step(before: Standing, after: Standing) -> dict[str, Any]:
    gains = after[0] - before[0], before[1] - after[1]
    up, down = max(gains) > 0, min(gains) < 0
    return {
        "count_before": before[0],
        "rank_before": before[1],
        "count_after": after[0],
        "rank_after": after[1],
        "move": "mixed" if up and down else "upward" if up else "downward" if down else "unchanged",
    }


def _summary(steps: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    moves = Counter(step["move"] for step in steps)
    behind = [step["rank_after"] == 1 for step in steps if step["rank_before"] > 1]
    return {move: moves[move] / len(steps) for move in MOVES} | {
        "reached_top": sum(behind) / len(behind) if behind else None
    }


def _token_counts(corpus: Corpus, tokenizer: Any, size: int) -> dict[str, Any]:
    return {
        language: np.bincount(
            np.concatenate(tokenizer(list(texts), add_special_tokens=False).input_ids).astype(int),
            minlength=size,
        )
        for language, texts in corpus.texts.items()
    }
