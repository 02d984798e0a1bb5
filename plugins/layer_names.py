"""Telling from a tensor's name, or an SAE's config and folders, which layer a vector is for."""

import json
import re
from pathlib import Path

from harness_ext import UserError, read_text

SAE_CONFIGS = ("cfg.json", "config.json")
# A layer's number, and what follows it: `7`, `direction.7`, `model.layers.7.mlp`.
_PLACE = re.compile(r"(?:(?:\w+\.)*(?:layers?|blocks?|h|direction|residual)[._:]?)?(\d+)(\..+)?")
_HOOK_FOLDER = re.compile(r"blocks\.\d+\.(\w+\.)?hook_(resid_[a-z]+|\w+)")
_LAYER_FOLDER = re.compile(r"layer_(\d+)(_width_.*)?")
_OTHER_SITE = re.compile(
    r"(?i)(mlp|attn?|attention|transcoder)s?([_-]out)?|embed_(tokens|in)|wte|hook_embed"
)
_NOT_RESIDUAL_FOLDER = re.compile(
    r".*gemma-scope.*-(mlp|att|transcoders)\b.*|(mlp_out|attn_out|transcoder|clt)(_all)?"
)


def sae_layer(path: Path) -> int | None:
    """Return the layer that an SAE's config names, or else its folders, if any does."""
    configs = [file for name in SAE_CONFIGS if (file := path.with_name(name)).is_file()]
    config = json.loads(read_text(configs[0])) if configs else {}
    config |= config.get("metadata") or {}
    hook = next(
        filter(None, map(config.get, ("hook_name", "hook_point", "hf_hook_point_in"))), None
    )
    written = config.get("hook_name_out") or config.get("hf_hook_point_out") or hook
    if config.get("transcode") or written != hook:
        raise _not_residual(path, "a transcoder")
    if hook:
        if (layer := layer_of(path, hook)) is None:
            raise _not_residual(path, hook)
        return layer
    # Not resolved: in the Hub's cache the file is a link, and only its own path has the names.
    folders = [folder.name for folder in path.absolute().parents]
    if found := next(filter(None, map(_HOOK_FOLDER.search, folders[:3])), None):  # SAELens.
        return layer_of(path, found[0])
    # sparsify: HOOKPOINT/, with seedN/ below for several seeds.
    own = folders[1] if re.fullmatch(r"seed\d+", folders[0]) else folders[0]
    # Gemma Scope: SITE/layer_N/width_W/average_l0_L/, or SITE/layer_N_width_W_l0_L/.
    found = next(filter(None, map(_LAYER_FOLDER.fullmatch, folders[:3])), None)
    near = folders[: folders.index(found[0]) + 2] if found else [own]
    others = [*filter(_OTHER_SITE.fullmatch, near), *{"embedding"} & {*folders[:3]}]
    if path.stem == "params":
        others += filter(_NOT_RESIDUAL_FOLDER.fullmatch, folders)
    if others:
        raise _not_residual(path, others[0])
    if path.name == "sae.safetensors":
        return layer_of(path, own) if "." in own else None
    return int(found[1]) if found and path.stem == "params" else None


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
