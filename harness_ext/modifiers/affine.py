"""Any stack of unit and logit edits, folded into one scale and shift for each place."""

from collections.abc import Iterable

import numpy as np

from harness_ext.core.statistics import Floats
from harness_ext.errors import UserError
from harness_ext.modifiers.edits import AddUnits, BiasLogits, Edit, MaskLogits, ScaleUnits, UnitEdit
from harness_ext.modifiers.sites import ModelInfo, Site

LOGITS = Site("logits")


def fold(edits: Iterable[Edit], model: ModelInfo) -> dict[Site, Floats]:
    """Return two rows for each site, or for LOGITS: x becomes x * rows[0] + rows[1]."""
    maps: dict[Site, Floats] = {}
    for edit in edits:
        if isinstance(edit, BiasLogits | MaskLogits):
            shift = maps.setdefault(LOGITS, identity(model.vocab_size))[1]
            values = edit.values if isinstance(edit, BiasLogits) else -np.inf
            shift[np.asarray(edit.tokens)] += np.asarray(values)
            if np.isneginf(shift).all():
                raise UserError("Between them, the modifiers mask every token. Drop one.")
        elif isinstance(edit, UnitEdit):
            rows = maps.setdefault(edit.site, identity(model.width(edit.site)))
            units = slice(None) if edit.units is None else np.asarray(edit.units)
            values = np.asarray(edit.values)
            if isinstance(edit, ScaleUnits):
                rows[:, units] *= values
                continue
            if not isinstance(edit, AddUnits):
                rows[:, units] = 0
            rows[1, units] += values
    return maps


def identity(width: int) -> Floats:
    return np.stack([np.ones(width), np.zeros(width)])
