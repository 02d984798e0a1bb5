"""Telling from a tensor's name, or an SAE's config and folders, which layer a vector is for."""

import json
import re
from pathlib import Path

from harness_ext import UserError, read_text

SAE_CONFIGS = ("cfg.json", "config.json")
# A layer's number, and what follows it: `7`, `direction.7`, `model.layers.7.mlp`.
_PLACE = re.compile(r"(?:(?:\w+\.)*(?:layers?|blocks?|h|direction|residual)[._:]?)?(\d+)(\..+)?")
_NOT_RESIDUAL_FOLDER = re.compile(
    r".*gemma-scope.*-(mlp|att|transcoders)\b.*|(mlp_out|attn_out|transcoder|clt)(_all)?"
)


def sae_layer(path: Path) -> int | None:
    """Return the layer that an SAE's config names, or else its folders, if any does."""
    configs = [file for name in SAE_CONFIGS if (file := path.with_name(name)).is_file()]
    config = json.loads(read_text(configs[0])) if configs else {}
    config |= config.get("metadata") or {}
    if any(map(config.get, ("transcode", "hook_name_out", "hf_hook_point_out"))):
        raise _not_residual(path, "a transcoder")
    for key in ("hook_name", "hook_point", "hf_hook_point_in"):
        if hook := config.get(key):
            if (layer := layer_of(path, hook)) is None:
                raise _not_residual(path, hook)
            return layer
    # Not resolved: in the Hub's cache the file is a link, and only its own path has the names.
    folders = [folder.name for folder in path.absolute().parents]
    if path.name == "sae.safetensors":  # sparsify: HOOKPOINT/, with seedN/ below for several seeds.
        hook = folders[1] if re.fullmatch(r"seed\d+", folders[0]) else folders[0]
        if hook in ("embed_tokens", "embed_in", "wte"):
            raise _not_residual(path, hook)
        return layer_of(path, hook) if "." in hook else None
    if path.stem != "params":
        return None
    # Gemma Scope: layer_N/width_W/average_l0_L/, or SITE/layer_N_width_W_l0_L/.
    if other := [*filter(_NOT_RESIDUAL_FOLDER.fullmatch, folders), *{"embedding"} & {*folders[:3]}]:
        raise _not_residual(path, other[0])
    named = (re.fullmatch(r"layer_(\d+)(_width_.*)?", folder) for folder in folders[:3])
    return next((int(found[1]) for found in named if found), None)


def layer_of(path: Path, place: str) -> int | None:
    """Return the layer whose output a tensor's or hook's name stands for, if it names one."""
    if not (found := _PLACE.fullmatch(place)):
        return None
    layer, part = int(found[1]), found[2]
    if part == ".hook_resid_pre" and layer:  # What enters a block is what left the one before.
        return layer - 1
    if part not in (None, ".hook_resid_post", ".output"):
        raise _not_residual(path, place)
    return layer


def _not_residual(path: Path, place: object) -> UserError:
    return UserError(
        f"{path} is for {place!r}, not for the residual stream as it leaves a layer. Use one that "
        "is, or save the vector as .npy and set layers."
    )
