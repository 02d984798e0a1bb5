"""Checks that a modifier behaves as the backends assume."""

from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor

from harness_ext.backends.hf.attention import packed_attention
from harness_ext.backends.hf.constraints import Grammars
from harness_ext.backends.hf.edits import applying
from harness_ext.backends.hf.layout import Layout, find_layout
from harness_ext.backends.hf.packing_trial import packed_bytes_per_token
from harness_ext.backends.hf.passes import Span, feeding
from harness_ext.backends.hf.slots import Cache, Feed, SlotStep
from harness_ext.backends.hf.trace import logits_of
from harness_ext.backends.support import IN_MODEL
from harness_ext.modifiers.contract import Modifier
from harness_ext.modifiers.edits import (
    ConstrainJson,
    ConstrainRegex,
    Edit,
    EditModule,
    ProcessLogits,
    Request,
    RewriteRequest,
)
from harness_ext.testing.models import tiny_model, tiny_tokenizer

_PROMPTS = ("How far do you trust the 12 people in your street?", "Is that so?")
_STEPS = 4


@torch.no_grad()
def check_modifier(
    modifier: Modifier, model: Any = None, tokenizer: Any = None, language: str = "en"
) -> None:
    """Raise an `AssertionError` that says how the modifier misbehaves, if it does.

    `model` is a decoder-only transformers model in float32; by default `tiny_model()`.
    """
    model = tiny_model() if model is None else model
    tokenizer = tokenizer or tiny_tokenizer()
    layout = find_layout(model, tokenizer)
    edits = modifier.checked_edits(layout.info, language)
    for edit in edits:
        if isinstance(edit, RewriteRequest):
            _check_rewrite(edit)
        elif isinstance(edit, ConstrainJson) and edit.schema:
            Grammars(tokenizer, [tokenizer.eos_token_id]).json(edit.schema)
        elif isinstance(edit, ConstrainRegex):
            Grammars(tokenizer, [tokenizer.eos_token_id]).regex(edit.pattern)
    if inside := [edit for edit in edits if type(edit) in IN_MODEL]:
        prompts = [tokenizer(prompt).input_ids for prompt in _PROMPTS]
        _check_removal(layout, inside, prompts[0])
        _check_effect(layout, inside, prompts)


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise AssertionError(problem)


def _check_rewrite(edit: RewriteRequest) -> None:
    request = Request([{"role": "user", "content": _PROMPTS[0]}], {"until": ["\n"]})
    first, second = edit.rewrite(deepcopy(request)), edit.rewrite(deepcopy(request))
    _require(first != request, "The rewrite leaves the request as it was.")
    _require(first == second, "The rewrite gives two results for one request.")


def _logits(model: Any, prompt: Sequence[int], reply: Sequence[int] = ()) -> Tensor:
    """Give the logits for each token of the reply, and for the one after it."""
    return logits_of(model, prompt, reply)[0, len(prompt) - 1 :]


def _same(first: Tensor, second: Tensor) -> bool:
    return torch.allclose(first, second, rtol=1e-3, atol=1e-3)


def _state(model: Any, prompt: Sequence[int]) -> tuple[list[Tensor], list[object]]:
    tensors = [logits_of(model, prompt, ()), *(t.clone() for t in model.state_dict().values())]
    hooks: list[object] = [
        (list(module._forward_hooks), list(module._forward_pre_hooks), vars(module).get("forward"))
        for module in model.modules()
    ]
    return tensors, hooks


def _check_removal(layout: Layout, edits: Sequence[Edit], prompt: Sequence[int]) -> None:
    tensors, hooks = _state(layout.model, prompt)
    for fails in (False, True):
        with suppress(InterruptedError), applying(layout, edits):
            _logits(layout.model, prompt)
            if fails:
                raise InterruptedError
        tensors_after, hooks_after = _state(layout.model, prompt)
        restored = hooks == hooks_after and len(tensors) == len(tensors_after)
        _require(
            restored and all(map(torch.equal, tensors, tensors_after)),
            f"Removal{' after an error' if fails else ''} does not restore the model exactly.",
        )


def _check_effect(layout: Layout, edits: Sequence[Edit], prompts: Sequence[list[int]]) -> None:
    model = layout.model
    # What is written only at the prompt has to reach the reply, which the last layer's does not.
    only_prompt = all(getattr(edit, "positions", None) == "prompt" for edit in edits)
    compared = slice(-1 if only_prompt else None, None)
    unedited = logits_of(model, prompts[0], ())[0, compared]
    # A processor may wait for a reply that no trial has.
    may_wait = all(isinstance(edit, ProcessLogits) for edit in edits)
    per_token = all(edit.per_token for edit in edits if isinstance(edit, EditModule))
    packs = per_token and packed_bytes_per_token(model)
    with applying(layout, edits):
        acts = not torch.equal(logits_of(model, prompts[0], ())[0, compared], unedited)
        problem = "change the reply" if only_prompt else "act in prefill"
        _require(acts or may_wait, f"The edit does not {problem}.")
        alone = [_generate(model, [prompt]) for prompt in prompts]
        for prompt, (tokens, logits) in zip(prompts, alone, strict=True):
            in_one_pass = _logits(model, prompt, tokens[0, :-1].tolist())
            _require(_same(logits[0], in_one_pass), "The edit acts differently in decoding.")
        expected = torch.cat([logits for _, logits in alone])
        _require(_same(_generate(model, prompts)[1], expected), "Batching changes the edit.")
        if packs:
            spans = [Span(prompt, (), 0, len(prompt)) for prompt in prompts]
            with packed_attention(model), feeding(spans):
                feeds = [Feed(prompt, 0, is_new=True) for prompt in prompts]
                store = Cache(len(prompts), max(map(len, prompts)))
                packed = SlotStep(store, feeds).logits(model)
            _require(_same(packed, expected[:, 0]), "The edit is not the same at every position.")


def _generate(model: Any, prompts: Sequence[list[int]]) -> tuple[Tensor, Tensor]:
    """Give the greedy tokens and their logits, from a left-padded batch."""
    width = max(map(len, prompts))
    ids = torch.tensor([[-1] * (width - len(p)) + p for p in prompts], device=model.device)
    output = model.generate(
        input_ids=ids.clamp(min=0),
        attention_mask=(ids >= 0).long(),
        min_new_tokens=_STEPS,
        max_new_tokens=_STEPS,
        do_sample=False,
        output_logits=True,
        return_dict_in_generate=True,
    )
    return output.sequences[:, width:], torch.stack(output.logits, dim=1)
