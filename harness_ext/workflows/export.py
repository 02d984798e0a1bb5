"""`harness-ext export`: from `--model_args` to a control vector for llama.cpp."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from gguf import GGUFWriter
from numpy.typing import NDArray

from harness_ext.backends.hf.layout import find_layout
from harness_ext.backends.support import IN_MODEL, SUPPORTED
from harness_ext.errors import UserError
from harness_ext.harness.arguments import parse_arguments, split_arguments
from harness_ext.harness.loading import load_hf
from harness_ext.io.files import check_output, replacing
from harness_ext.modifiers.contract import Modifier
from harness_ext.modifiers.edits import (
    CONSTRAINTS,
    AblateDirection,
    AddUnits,
    ClampDirection,
    Edit,
    RewriteRequest,
)
from harness_ext.modifiers.sites import ModelInfo

Directions = Mapping[int, NDArray[np.float32]]

_DEEDS: Mapping[type[Edit], str] = {
    AblateDirection: "removes a direction",
    ClampDirection: "clamps a direction",
    RewriteRequest: "changes the request",
    **dict.fromkeys(CONSTRAINTS, "constrains the reply"),
}
_OTHER_DEED = "does something other than add to the residual stream"


def export_control_vector(model_args: str, output: Path) -> dict[str, Any]:
    """Write the stack as one vector for each layer that it adds to, and return a record of it."""
    modifiers, arguments = split_arguments(parse_arguments(model_args))
    if not modifiers:
        raise UserError("There is nothing to export. Add modifiers=NAME to --model_args.")
    for modifier in modifiers:
        name = modifier.name_in_stack
        if AddUnits not in (kinds := modifier.edit_types_in_use):
            raise _refusal(modifier, _DEEDS.get(kinds[0], _OTHER_DEED), modifiers)
        if modifier.follows_task_language:
            raise UserError(f"A control vector holds one language. Set {name}.language.")
    if output.suffix.lower() != ".gguf":
        raise UserError(f"{output} is not a control vector's name. End it in .gguf.")
    if output.exists():  # It may be the model, or the vector that the stack reads.
        raise UserError(f"{output} exists. Name a new file, or delete it.")
    check_output(output)
    lm = load_hf(arguments)
    if lm.model.config.is_encoder_decoder:
        raise UserError("A control vector needs a decoder-only model. Name one.")
    model = find_layout(lm.model, lm.tokenizer).info
    directions = _directions(modifiers, model)
    with replacing(output) as draft:
        write_control_vector(draft, directions, lm.model.config.model_type)
    return {
        "model": model.name,
        "layers": sorted(directions),
        "modifiers": [modifier.describe() for modifier in modifiers],
    }


def write_control_vector(path: Path, directions: Directions, model_type: str) -> None:
    """Write the layout that llama.cpp and repeng share: `direction.N` follows block N."""
    writer = GGUFWriter(path, "controlvector")
    writer.add_string("controlvector.model_hint", model_type)
    writer.add_uint32("controlvector.layer_count", len(directions))
    for layer, direction in sorted(directions.items()):
        writer.add_tensor(f"direction.{layer}", direction)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _directions(modifiers: Sequence[Modifier], model: ModelInfo) -> Directions:
    directions: dict[int, NDArray[np.float32]] = {}
    for modifier in modifiers:
        for edit in modifier.checked_edits(model, None):
            if obstacle := _obstacle(edit):
                raise _refusal(modifier, obstacle, modifiers)
            assert isinstance(edit, AddUnits)
            layer = int(edit.site.name.partition(":")[2])
            total = directions.setdefault(layer, np.zeros(model.width(edit.site), np.float32))
            units = slice(None) if edit.units is None else np.asarray(edit.units)
            total[units] += np.asarray(edit.values, np.float32)
    return directions


def _refusal(modifier: Modifier, deed: str, stack: Sequence[Modifier]) -> UserError:
    """Refuse the modifier, and offer another route only if that takes the whole stack."""
    remedy = "Change or drop it."
    if {*modifier.edit_types_in_use} <= {*CONSTRAINTS, RewriteRequest}:
        remedy = "Export the stack without it, and do that in each request to the server."
    elif {kind for m in stack for kind in m.edit_types_in_use} <= IN_MODEL & SUPPORTED["vllm"]:
        remedy = "Change that, or use the `vllm serve` line in docs/sweep.md."
    return UserError(f"{modifier.name_in_stack} {deed}, which a control vector cannot. {remedy}")


def _obstacle(edit: Edit) -> str | None:
    """Say what the edit does that llama.cpp does not."""
    if not isinstance(edit, AddUnits):
        return _DEEDS.get(type(edit), _OTHER_DEED)
    if edit.site.kind != "residual":
        return f"acts at {edit.site}, outside the residual stream"
    if edit.keep_norm:
        return "keeps the norm"
    if edit.is_scoped:
        return "leaves some tokens alone (positions or skip_first)"
    return "acts after layer 0" if edit.site.name == "residual:0" else None
