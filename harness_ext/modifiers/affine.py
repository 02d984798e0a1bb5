"""Any stack of edits, folded into as few affine steps as each place needs."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from harness_ext.core.statistics import Floats
from harness_ext.errors import UserError
from harness_ext.modifiers.edits import (
    AddUnits,
    BiasLogits,
    Edit,
    MaskLogits,
    ScaleUnits,
    SiteEdit,
    SubspaceEdit,
    UnitEdit,
)
from harness_ext.modifiers.scopes import covered_roles
from harness_ext.modifiers.sites import ModelInfo, Site

LOGITS = Site("logits")
SMALLEST_NORM = 1e-12
"""What `keep_norm` divides by at least, so that a vector of zeros stays one."""


@dataclass(eq=False)
class Step:
    """Turns x into `x * scale + shift + x @ read.T @ write`, for the tokens that it covers."""

    scale: Floats
    shift: Floats
    read: Floats
    write: Floats
    keep_norm: bool = False
    covers: tuple[bool, ...] = covered_roles()

    @classmethod
    def identity(cls, width: int) -> Self:
        return cls(np.ones(width), np.zeros(width), np.zeros((0, width)), np.zeros((0, width)))

    @classmethod
    def unpacked(cls, packed: list[Any]) -> Self:
        data, rank, keep_norm, covers = packed
        rows = np.frombuffer(data, np.float32).reshape(2 + 2 * rank, -1).astype(float)
        return cls(rows[0], rows[1], rows[2 : 2 + rank], rows[2 + rank :], keep_norm, tuple(covers))

    def packed(self) -> list[Any]:
        """Return the step as plain data, in float32, to send to another process."""
        rows = np.vstack([self.scale, self.shift, self.read, self.write]).astype(np.float32)
        return [rows.tobytes(), self.rank, self.keep_norm, self.covers]

    @property
    def is_identity(self) -> bool:
        return not (self.rank or self.shift.any() or (self.scale != 1).any())

    @property
    def rank(self) -> int:
        return len(self.read)

    @property
    def is_scoped(self) -> bool:
        return self.covers != covered_roles()

    @property
    def mixes_units(self) -> bool:
        """Whether a unit's result depends on other units."""
        return bool(self.rank or self.keep_norm)


def fold(edits: Iterable[Edit], model: ModelInfo) -> dict[Site, list[Step]]:
    """Return the steps at each site, or at LOGITS, in order.

    The first is only a scale and a shift for every token, and may do nothing.
    """
    places: dict[Site, list[Step]] = {}
    for edit in edits:
        if isinstance(edit, BiasLogits | MaskLogits):
            shift = places.setdefault(LOGITS, [Step.identity(model.vocab_size)])[0].shift
            values = edit.values if isinstance(edit, BiasLogits) else -np.inf
            shift[np.asarray(edit.tokens)] += np.asarray(values)
            if np.isneginf(shift).all():
                raise UserError("Between them, the modifiers mask every token. Drop one.")
        elif isinstance(edit, SiteEdit):
            _add(places.setdefault(edit.site, [Step.identity(model.width(edit.site))]), edit)
    return places


def _add(steps: list[Step], edit: SiteEdit) -> None:
    step, covers = steps[-1], covered_roles(edit.positions, edit.skip_first)
    mixes_units = edit.keep_norm or isinstance(edit, SubspaceEdit)
    if mixes_units or step.mixes_units or step.covers != covers:
        steps.append(step := Step.identity(len(step.scale)))
        step.keep_norm, step.covers = bool(edit.keep_norm), covers
    if isinstance(edit, SubspaceEdit):
        step.write, step.read, offset = edit.factors()
        step.shift = offset @ step.write
    elif isinstance(edit, UnitEdit):
        units = slice(None) if edit.units is None else np.asarray(edit.units)
        values = np.asarray(edit.values)
        if not isinstance(edit, AddUnits):
            factors = values if isinstance(edit, ScaleUnits) else 0
            step.scale[units] *= factors
            step.shift[units] *= factors
        if not isinstance(edit, ScaleUnits):
            step.shift[units] += values
