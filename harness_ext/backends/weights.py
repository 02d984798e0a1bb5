"""Identifying a model by every one of its weights, in memory or on disk."""

import json
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from hashlib import file_digest
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path
from tqdm import tqdm
from xxhash import xxh3_128

from harness_ext.errors import UserError
from harness_ext.io.digest import digest
from harness_ext.io.files import write_text

_CHUNK_BYTES = 64 * 2**20
_WORTH_REMEMBERING = 16 * 2**20
_PATH_ARGUMENTS = ("pretrained", "peft", "lora_local_path", "delta", "tokenizer", "steer_path")
_TRAINING_STATE = ("optimizer", "scheduler", "rng_state", "trainer_state", "training_args")


def weights_digest(model: Any) -> str:
    """Hash a torch model's weights as they are now, since users change them in place."""
    tensors = dict(model.named_parameters())
    buffers, saved = dict(model.named_buffers()), model.state_dict()
    tensors |= {name: buffers[name] for name in buffers.keys() & saved.keys()}

    def of(name: str) -> str:
        tensor = tensors[name]
        return _tensor_digest(_offloaded(model, name) if tensor.is_meta else tensor)

    with ThreadPoolExecutor(4) as pool:
        hashes = tqdm(pool.map(of, tensors), "Identifying the model", len(tensors), delay=3)
        return digest(dict(zip(tensors, hashes, strict=True)), 32)


def tokenizer_digest(tokenizer: Any) -> str:
    """Hash a tokenizer's vocabulary, and the rules by which it splits and joins text."""
    if hasattr(tokenizer, "backend_tokenizer"):
        # Each call sets these two anew.
        rules = json.loads(tokenizer.backend_tokenizer.to_str()) | {"padding": 0, "truncation": 0}
    elif hasattr(tokenizer, "sp_model"):
        rules = [tokenizer.get_vocab(), tokenizer.sp_model.serialized_model_proto().hex()]
    else:
        rules = [tokenizer.get_vocab(), list(getattr(tokenizer, "bpe_ranks", ()))]
    return digest([rules, getattr(tokenizer, "clean_up_tokenization_spaces", None)], 32)


def _offloaded(model: Any, name: str) -> Any:
    """Read a weight that accelerate keeps off the device."""
    parts = name.split(".")
    for depth in reversed(range(len(parts))):
        hook = getattr(model.get_submodule(".".join(parts[:depth])), "_hf_hook", None)
        for one in getattr(hook, "hooks", [hook]):
            if getattr(one, "weights_map", None) is not None:
                return one.weights_map[".".join(parts[depth:])]
    raise UserError(f"The model's weight {name} was never loaded. Check the checkpoint.")


def _tensor_digest(tensor: Any) -> str:
    import torch

    hasher = xxh3_128(f"{tensor.dtype}{tensor.shape}".encode())
    for part in _plain_tensors(tensor.detach()):
        for chunk in part.reshape(-1).view(torch.uint8).split(_CHUNK_BYTES):
            hasher.update(chunk.cpu().numpy())
    return hasher.hexdigest()


def _plain_tensors(tensor: Any) -> Iterator[Any]:
    """Yield a tensor, or the codes and scales inside a quantised one."""
    if not hasattr(tensor, "__tensor_flatten__"):
        yield tensor.contiguous()
        return
    for name in tensor.__tensor_flatten__()[0]:
        yield from _plain_tensors(getattr(tensor, name))


def local_checkpoints(arguments: Mapping[str, Any]) -> dict[str, str]:
    """Hash the folders and files that a model's arguments name."""
    paths = {name: arguments.get(name) for name in _PATH_ARGUMENTS}
    if arguments.get("subfolder"):
        paths["subfolder"] = Path(str(paths["pretrained"]), arguments["subfolder"])
    return {name: found for name, path in paths.items() if (found := checkpoint_digest(path))}


def checkpoint_digest(path: object) -> str | None:
    """Hash a local checkpoint's folder or file. A name on the Hub has none."""
    if not path or not (place := Path(str(path)).expanduser()).exists():
        return None
    files = sorted(place.glob("*")) if place.is_dir() else [place]
    wanted = [f for f in files if f.is_file() and not f.name.startswith((".", *_TRAINING_STATE))]
    return digest({f.name: _file_digest(f) for f in tqdm(wanted, "Identifying", delay=3)}, 32)


def _file_digest(path: Path) -> str:
    """Read a large file only if it has changed. No program can set the time of a change."""
    stat = path.stat()
    state = [path.resolve(), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
    record = user_cache_path("harness-ext") / "digests" / digest(state, 32)
    with suppress(OSError):
        return record.read_text()
    with path.open("rb") as file:
        found = file_digest(file, xxh3_128).hexdigest()
    if stat.st_size >= _WORTH_REMEMBERING:
        with suppress(UserError):  # A home folder can be read-only.
            write_text(record, found)
    return found
