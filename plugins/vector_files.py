"""Reading steering vectors, and the layers that they belong to, from other tools' files."""

import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from harness_ext import Artefact, UserError
from harness_ext.plugins.layer_names import SAE_CONFIGS, layer_of, sae_layer

Vectors = Mapping[int | None, NDArray[np.float32]]
"""By layer. An array whose layers the file does not name stands alone, under `None`."""

MAX_VECTOR_BYTES = 2**28
_SAE_FILES = ("sae_weights.safetensors", "sae.safetensors", "params.npz", "params.safetensors")
_PICKLES = {".pt", ".pth", ".pkl", ".pickle", ".bin", ".ckpt"}
_FORMATS = "Give a .gguf, .npy, .npz or .safetensors file."


class _Arrays(NamedTuple):
    """An open file of named arrays, which are read only when asked for."""

    shapes: Mapping[str, Sequence[int]]
    whole: Callable[[str], Any]
    row: Callable[[str, int], Any] | None = None


def read_vectors(path: Path, feature: int | None) -> tuple[Vectors, Artefact | None]:
    """Return a file's vectors, or an SAE's one `feature`, and the artefact if it is one of ours."""
    path = _weights_file(path)
    if (suffix := path.suffix.lower()) in _PICKLES:
        raise UserError(
            f"{path} is a pickle, which can run code, so it is not opened. Save the vector with "
            "numpy.save or safetensors.torch.save_file."
        )
    opener = {".gguf": _gguf, ".npy": _npy, ".npz": _npz}.get(suffix, _safetensors)
    try:
        artefact = _artefact(path) if opener is _safetensors else None
        with opener(path) as file:
            decoder = next((name for name in file.shapes if name.lower() == "w_dec"), None)
            if decoder:
                return {sae_layer(path): _feature(path, file, decoder, feature)}, None
            if feature is not None:
                raise UserError(f"{path} is no SAE, as it has no W_dec. Drop the option feature.")
            return _by_layer(path, file), artefact
    except UserError:
        raise
    except Exception as error:  # Each library has its own errors for a damaged file.
        raise UserError(f"Cannot read {path} ({str(error)[:200]}). {_FORMATS}") from None


def _weights_file(path: Path) -> Path:
    """Return the weights of an SAE that is named by its folder or config; else the path."""
    if not path.is_dir() and path.name not in SAE_CONFIGS:
        return path
    folder = path if path.is_dir() else path.parent
    if len(found := [folder / name for name in _SAE_FILES if (folder / name).is_file()]) != 1:
        raise UserError(
            f"{folder} does not hold just one of {', '.join(_SAE_FILES)}. Name the file itself."
        )
    return found[0]


def _artefact(path: Path) -> Artefact | None:
    with safe_open(path, "numpy") as file:
        is_ours = "harness_ext" in (file.metadata() or {})
    return Artefact.load(path, "steering_vector") if is_ours else None


def _by_layer(path: Path, file: _Arrays) -> Vectors:
    if 4 * sum(np.prod(shape, dtype=float) for shape in file.shapes.values()) > MAX_VECTOR_BYTES:
        raise UserError(f"{path} holds over {MAX_VECTOR_BYTES >> 20} MiB. Give only the vectors.")
    if not file.shapes:
        raise UserError(f"{path} holds no vector. Check that it is the right file.")
    vectors = {}
    for name in file.shapes:
        layer = layer_of(path, name)
        if len(file.shapes) > 1 and (layer is None or layer in vectors):
            raise UserError(
                f"{path} has several arrays, and {name!r} names no layer of its own. Keep one, or "
                "name each after its layer, as in layers.7."
            )
        vectors[layer] = array = _numbers(path, file.whole(name))
        if array.ndim not in ((1, 2) if layer is None else (1,)):
            shape = tuple(file.shapes[name])
            raise UserError(f"{path} has an array of shape {shape}. Give a vector a layer.")
    return vectors


def _numbers(path: Path, array: Any) -> NDArray[np.float32]:
    if array.dtype.kind not in "iuf":
        raise UserError(f"{path} holds values of the type {array.dtype}. Give real numbers.")
    if not np.isfinite(array).all():
        raise UserError(f"{path} holds values that are not finite numbers. Make it again.")
    return np.atleast_1d(np.array(array, np.float32).squeeze())


def _feature(path: Path, file: _Arrays, decoder: str, feature: int | None) -> NDArray[np.float32]:
    if len(shape := file.shapes[decoder]) != 2 or not file.row:
        raise UserError(f"{path} has a W_dec of shape {tuple(shape)}. Use an SAE of one layer.")
    if feature is None or feature >= shape[0]:
        raise UserError(f"{path} is an SAE. Set the option feature, from 0 to {shape[0] - 1}.")
    return _numbers(path, file.row(decoder, feature))


@contextmanager
def _gguf(path: Path) -> Iterator[_Arrays]:
    from gguf import GGUFReader, dequantize

    reader = GGUFReader(path)
    kind = reader.get_field("general.architecture")
    if not kind or kind.contents() != "controlvector":
        raise UserError(f"{path} is not a control vector. Give one, and not a model's weights.")
    if reader.byte_order != "I":
        raise UserError(f"{path} has another machine's byte order. Run gguf-convert-endian on it.")
    tensors = {tensor.name: tensor for tensor in reader.tensors}
    yield _Arrays(
        {name: tensor.shape.tolist() for name, tensor in tensors.items()},
        lambda name: dequantize(tensors[name].data, tensors[name].tensor_type),
    )


@contextmanager
def _npy(path: Path) -> Iterator[_Arrays]:
    array = np.lib.format.open_memmap(path, "r")
    yield _Arrays({"": array.shape}, lambda name: array)


@contextmanager
def _npz(path: Path) -> Iterator[_Arrays]:
    with zipfile.ZipFile(path) as archive, np.load(path, allow_pickle=False) as arrays:

        def header(member: Any) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
            if np.lib.format.read_magic(member) == (1, 0):
                return np.lib.format.read_array_header_1_0(member)
            return np.lib.format.read_array_header_2_0(member)

        def row(name: str, index: int) -> Any:
            """Read one row. NumPy would load the whole, which can take 10 GB."""
            with archive.open(f"{name}.npy") as member:
                (_, width), by_columns, dtype = header(member)
                if by_columns:
                    return arrays[name][index]
                member.seek(index * width * dtype.itemsize, 1)
                return np.frombuffer(member.read(width * dtype.itemsize), dtype, width)

        shapes = {name: header(archive.open(f"{name}.npy"))[0] for name in arrays}
        yield _Arrays(shapes, arrays.get, row)


@contextmanager
def _safetensors(path: Path) -> Iterator[_Arrays]:
    def array(tensor: Any) -> Any:  # NumPy has no bfloat16.
        return (tensor.float() if tensor.is_floating_point() else tensor).numpy()

    with safe_open(path, "pt") as file:
        yield _Arrays(
            {name: file.get_slice(name).get_shape() for name in file.keys()},  # noqa: SIM118
            lambda name: array(file.get_tensor(name)),
            lambda name, index: array(file.get_slice(name)[index]),
        )
