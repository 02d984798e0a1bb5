"""`harness-ext bake`: from `--model_args` to a checkpoint on disk."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from harness_ext.backends.hf.baking import BAKEABLE, bake
from harness_ext.backends.hf.layout import find_layout, unwrap
from harness_ext.errors import UserError
from harness_ext.harness.arguments import parse_arguments, split_arguments
from harness_ext.harness.loading import load_hf
from harness_ext.io.files import check_output, replacing

FORMAT = 1


def bake_checkpoint(model_args: str, output: Path) -> dict[str, Any]:
    """Returns the record that is saved beside the weights."""
    modifiers, arguments = split_arguments(parse_arguments(model_args))
    if not modifiers:
        raise UserError("There is nothing to bake. Add modifiers=NAME to --model_args.")
    for modifier in modifiers:
        modifier.require(BAKEABLE, "a checkpoint's weights")
        if modifier.follows_task_language:
            raise UserError(
                f"A checkpoint holds one language. Set {modifier.name_in_stack}.language."
            )
    if output.exists():
        raise UserError(f"{output} exists. Name a new folder.")
    check_output(output)
    lm = load_hf(arguments)
    if unwrap(lm.model) is not lm.model or lm.model.config.is_encoder_decoder:
        raise UserError("Only a decoder-only model without adapters can be baked. Merge any first.")
    layout = find_layout(lm.model, lm.tokenizer)
    bake(layout, [edit for m in modifiers for edit in m.checked_edits(layout.info, None)])
    record = {
        "format": FORMAT,
        "model": layout.info.name,
        "modifiers": [modifier.describe() for modifier in modifiers],
    }
    with replacing(output) as folder:
        try:
            lm.model.save_pretrained(folder)
        except SafetensorError as error:
            raise OSError(str(error)) from None
        lm.tokenizer.save_pretrained(folder)
        (folder / "harness_ext.json").write_text(json.dumps(record, indent=2))
    return record
