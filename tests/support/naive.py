"""Edits as their papers write them: hooks on one whole sequence, with no cache and no batch."""

from contextlib import ExitStack

import numpy as np
import torch

from harness_ext import (
    AblateDirection,
    AddUnits,
    ClampDirection,
    LowRankEdit,
    ScaleUnits,
    SetUnits,
)

SCOPES = [
    {"positions": positions, "skip_first": skip_first}
    for positions in ("all", "prompt", "reply")
    for skip_first in (False, True)
]


def operations(site, width, **options):
    """One edit of each kind, by name."""
    rng = np.random.default_rng(0)
    vector, matrices = rng.normal(size=width), rng.normal(size=(2, 3, width)) / width**0.5
    return {
        "add": AddUnits(site, vector, **options),
        "set": SetUnits(site, [4.0, -3.0, 5.0], [1, 17, width - 2], **options),
        "scale": ScaleUnits(site, -2.0, range(0, width, 3), **options),
        "ablate": AblateDirection(site, vector, 2.5, **options),
        "clamp": ClampDirection(site, vector, 9.0, **options),
        "low rank": LowRankEdit(site, *matrices, [1.0, -2.0, 3.0], **options),
    }


def edited(edit, h):
    """Apply an edit's operation to vectors."""

    def given(name):
        return torch.tensor(np.asarray(getattr(edit, name)), dtype=h.dtype)

    new = h.clone()
    if isinstance(edit, LowRankEdit):
        new = h + (h @ given("read").T + given("offset")) @ given("write")
    elif isinstance(edit, AblateDirection | ClampDirection):
        u = given("direction") / given("direction").norm()
        along = (h @ u)[:, None]
        ablates = isinstance(edit, AblateDirection)
        new = h - edit.strength * along * u if ablates else h + (edit.value - along) * u
    else:
        units = slice(None) if edit.units is None else list(edit.units)
        old, values = h[:, units], given("values")
        new[:, units] = {AddUnits: old + values, ScaleUnits: old * values}.get(type(edit), values)
    return new * (h.norm(dim=1) / new.norm(dim=1))[:, None] if edit.keep_norm else new


def hook(model, edit, prompt_length):
    """For models whose modules have Llama's names."""

    def change(tensor):
        if tensor.ndim == 3:  # Beams.
            return torch.stack(list(map(change, tensor)))
        h = tensor.clone()
        start = max(prompt_length - 1 if edit.positions == "reply" else 0, int(edit.skip_first))
        end = prompt_length - 1 if edit.positions == "prompt" else len(h)
        h[start:end] = edited(edit, h[start:end])
        return h

    kind, place = edit.site.name.split(":")
    inside = {"residual": "", "mlp": ".mlp.act_fn", "heads": ".self_attn.o_proj"}
    module = model.model.get_submodule(
        place if kind == "linear" else f"layers.{place}{inside[kind]}"
    )
    if kind == "heads":
        return module.register_forward_pre_hook(lambda _, inputs: change(inputs[0]))
    return module.register_forward_hook(lambda _, __, output: change(output))


@torch.no_grad()
def reply_logits(model, edits, prompt, reply):
    """The logits for each token of the reply, and for the one after it."""
    with ExitStack() as hooks:
        for edit in edits:
            hooks.enter_context(hook(model, edit, len(prompt)))
        return model(torch.tensor([[*prompt, *reply]]), use_cache=False).logits[
            0, len(prompt) - 1 :
        ]


def likelihood(model, edits, prompt, reply):
    logits = reply_logits(model, edits, prompt, reply[:-1])
    return float(logits.log_softmax(-1)[range(len(reply)), reply].sum())
