"""Locating each site's units in one worker's shard of vLLM's fused and parallel layers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import nn
from vllm.distributed import get_tensor_model_parallel_world_size, tensor_model_parallel_all_reduce
from vllm.model_executor.layers.linear import ColumnParallelLinear, LinearBase, RowParallelLinear
from vllm.model_executor.models.utils import PPMissingLayer

from harness_ext.backends.hf.layout import ACTIVATION, output_projections
from harness_ext.backends.vllm.operations import (
    Affine,
    EditedActivation,
    Slot,
    edit_input,
    edit_output,
)
from harness_ext.backends.vllm.plan import Plan, Room
from harness_ext.errors import UserError
from harness_ext.modifiers.affine import LOGITS, Step
from harness_ext.modifiers.sites import Site

_GATED = {"SiluAndMul", "GeluAndMul"}
# Fused in transformers too, with their parts in vLLM's order. Others interleave the heads.
_FUSED_ALIKE = {"c_attn", "qkv_proj", "gate_up_proj"}
_WRAPPERS = {"model", "transformer", "gpt_neox"}


@dataclass(frozen=True)
class Shard:
    """The units of a site that this worker computes."""

    affine: Affine
    local: slice
    """Where they are in the module's output."""
    units: Any
    """Which of the site's units they are."""
    is_partial: bool = False
    """Whether the workers' outputs are summed later."""
    takes_shift: bool = True
    """False on all but one of those workers."""
    slots: Sequence[Slot] = ()

    def load(self, steps: Sequence[Step]) -> None:
        """Put in the site's steps, in place. Slots that are left over do nothing."""
        first, *later = (self._own_part(step) for step in steps)
        self.affine.scale[self.local] = torch.from_numpy(first.scale)
        self.affine.shift[self.local] = torch.from_numpy(first.shift)
        later += [Step.identity(len(first.scale))] * (len(self.slots) - len(later))
        for slot, step in zip(self.slots, later, strict=True):
            for name in ("scale", "shift", "read", "write", "keep_norm", "covers"):
                values = torch.tensor(np.atleast_1d(getattr(step, name)))
                getattr(slot, name).zero_()[: len(values)] = values

    def _own_part(self, step: Step) -> Step:
        shift = step.shift if self.takes_shift else np.zeros_like(step.shift)
        arrays = (array[..., self.units] for array in (step.scale, shift, step.read, step.write))
        scale, shift, read, write = arrays
        return replace(step, scale=scale, shift=shift, read=read, write=write)


@dataclass
class Placement:
    model: Any
    device: torch.device
    dtype: torch.dtype
    roles: torch.Tensor
    """The role of each token in the step that is running."""
    _modules: dict[str, nn.Module] = field(init=False)

    def __post_init__(self) -> None:
        self._modules = {
            _without_wrappers(path): module for path, module in self.model.named_modules()
        }

    def place(self, plan: Plan) -> dict[Site, Shard]:
        """Put an operation at each site that is in this pipeline stage."""
        kinds = {
            "linear": self._linear,
            "mlp": self._mlp,
            "heads": self._heads,
            "residual": self._residual,
        }
        shards = {}
        for name, width in plan["widths"].items():
            site, place = Site(name), name.partition(":")[2]
            path = _without_wrappers(
                place if site.kind == "linear" else f"{plan['layers']}.{place}"
            )
            if site == LOGITS:
                shards[site] = self._logits(width)
            elif not self._is_in_another_stage(path):
                shard = kinds[site.kind](path, width)
                if shard and name in plan["rooms"]:
                    shard = self._with_slots(shard, width, plan["rooms"][name])
                if shard is None:
                    raise UserError(
                        f"vLLM computes {site} in a way that we cannot edit. Use base=hf."
                    )
                shards[site] = shard
        return shards

    def _with_slots(self, shard: Shard, width: int, room: Room) -> Shard | None:
        local = slice(*shard.local.indices(len(shard.affine.scale))[:2])
        size, workers = local.stop - local.start, get_tensor_model_parallel_world_size()
        # A sum over the site's units has to count each once.
        sums_once = size in (width, width / workers) and not shard.is_partial
        if (room["rank"] or room["keep_norm"]) and not sums_once:
            return None
        roles = self.roles if room["scoped"] else None
        all_reduce = tensor_model_parallel_all_reduce if size < width else None
        slots = [
            Slot(local, self.device, room["rank"], room["keep_norm"], roles, all_reduce)
            for _ in range(room["slots"])
        ]
        shard.affine.slots.extend(slots)
        return replace(shard, slots=slots)

    def _is_in_another_stage(self, path: str) -> bool:
        parts = path.split(".")
        outer = (self._modules.get(".".join(parts[: n + 1])) for n in range(len(parts)))
        return any(isinstance(module, PPMissingLayer) for module in outer)

    def _linear(self, path: str, width: int) -> Shard | None:
        parent, _, name = path.rpartition(".")
        part, parts = None, 0
        for fused, names in getattr(self.model, "packed_modules_mapping", {}).items():
            if path not in self._modules and name in names and len(names) > 1:
                path, part, parts = f"{parent}.{fused}", names.index(name), len(names)
        module = self._modules.get(path)
        layer = getattr(module, "base_layer", module)  # Inside a LoRA wrapper.
        if module is None or not isinstance(layer, LinearBase):
            return None
        if parts and parts != len(layer.output_partition_sizes):
            return None
        if layer.skip_bias_add and layer.bias is not None:
            return None
        if name in ("q_proj", "k_proj") and hasattr(self.model, "permute_qk_weight_for_rotary"):
            return None
        if not isinstance(layer, ColumnParallelLinear):
            is_row = isinstance(layer, RowParallelLinear)
            is_partial = is_row and not layer.reduce_results and layer.tp_size > 1
            takes_shift, whole = not (is_partial and layer.tp_rank), slice(None)
            shard = Shard(self._affine(module, width), whole, whole, is_partial, takes_shift)
            return shard if part is None and layer.output_size == width else None
        return self._column_parallel(module, layer, name, part, width)

    def _column_parallel(
        self, module: Any, layer: Any, name: str, part: int | None, width: int
    ) -> Shard | None:
        sizes = layer.output_partition_sizes
        # With fewer key-value heads than workers, neighbours hold copies of one head.
        copies = [1, *[getattr(layer, "num_kv_head_replicas", 1)] * (len(sizes) - 1)]
        units, total = [], 0
        for index in range(len(sizes)) if part is None else [part]:
            first = total + layer.tp_rank // copies[index] * sizes[index]
            units.append(first + np.arange(sizes[index]))
            total += sizes[index] * layer.tp_size // copies[index]
        gathers = layer.gather_output and layer.tp_size > 1
        if total != width or gathers or (len(units) > 1 and name not in _FUSED_ALIKE):
            return None
        start, joined = sum(sizes[: part or 0]), np.concatenate(units)
        return Shard(self._affine(module, sum(sizes)), slice(start, start + len(joined)), joined)

    def _mlp(self, path: str, width: int) -> Shard | None:
        found = [
            (parent, name, child)
            for parent in (self._modules[path].modules() if path in self._modules else ())
            for name, child in parent.named_children()
            if ACTIVATION.search(type(child).__name__)
        ]
        if len(found) != 1:
            return None
        parent, name, activation = found[0]
        kind = type(activation).__name__
        consumers = [m for m in parent.modules() if isinstance(m, RowParallelLinear)]
        if [m.input_size for m in consumers] != [width] or ("And" in kind and kind not in _GATED):
            return None
        size = consumers[0].input_size_per_partition
        affine, start = Affine(size, self.device, self.dtype), consumers[0].tp_rank * size
        setattr(parent, name, EditedActivation(activation, affine, kind in _GATED))
        return Shard(affine, slice(None), slice(start, start + size))

    def _heads(self, path: str, width: int) -> Shard | None:
        found = list(output_projections(self._modules[path])) if path in self._modules else []
        if len(found) != 1:
            return None
        module = found[0][1]
        layer = getattr(module, "base_layer", module)
        if not isinstance(layer, RowParallelLinear) or not layer.input_is_parallel:
            return None
        if layer.input_size != width:
            return None
        size = layer.input_size_per_partition
        edit_input(module, affine := Affine(size, self.device, self.dtype))
        return Shard(affine, slice(None), slice(layer.tp_rank * size, (layer.tp_rank + 1) * size))

    def _residual(self, path: str, width: int) -> Shard | None:
        if (layer := self._modules.get(path)) is None:
            return None
        rows = [m for m in layer.modules() if isinstance(m, RowParallelLinear)]
        if any(row.tp_size > 1 and not row.reduce_results for row in rows):
            return None  # The layer may return partial sums, to which each worker would add.
        return Shard(self._affine(layer, width), slice(None), slice(None))

    def _logits(self, width: int) -> Shard:
        affine, compute = Affine(width, self.device, self.dtype), self.model.compute_logits

        def compute_and_edit(*args: Any, **kwargs: Any) -> Any:
            logits = compute(*args, **kwargs)
            return None if logits is None else logits + affine.shift

        self.model.compute_logits = compute_and_edit
        return Shard(affine, slice(None), slice(None))

    def _affine(self, module: nn.Module, width: int) -> Any:
        """Return the module's one `Affine`, which serves all its fused parts, adding it if new."""
        if not hasattr(module, "harness_ext"):
            edit_output(module, Affine(width, self.device, self.dtype))
        return module.harness_ext


def _without_wrappers(path: str) -> str:
    """Strip the wrappers from a module's path, since transformers and vLLM differ in them."""
    return ".".join(part for part in path.split(".") if part not in _WRAPPERS)
