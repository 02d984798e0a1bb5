"""Storing a fit's arrays in a safetensors file, with a record of where they came from."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from harness_ext.errors import UserError
from harness_ext.io.files import replacing
from harness_ext.modifiers.sites import ModelInfo, Site
from harness_ext.text.languages import language_code, written_language

FORMAT = 1
_METADATA_KEY = "harness_ext"


class Record(BaseModel):
    format: int = FORMAT
    plugin: str
    model: str
    widths: dict[str, int]
    weight_sample: tuple[float, ...]
    corpus: dict[str, Any]
    languages: tuple[str, ...]
    """The corpus's labels, which need not be languages."""
    settings: dict[str, Any]
    coverage: str | None = None
    """What the fit read and what it left out, if that is not the whole model."""


@dataclass(frozen=True)
class Artefact:
    path: Path
    record: Record
    arrays: Mapping[str, NDArray[Any]]

    @classmethod
    def load(cls, path: Path, plugin: str) -> Self:
        """Open an artefact, which must be one that `plugin` fitted."""
        remedy = f"Make one with `harness-ext fit {plugin}`."
        try:
            with safe_open(path, "numpy") as file:
                fields = json.loads((file.metadata() or {})[_METADATA_KEY])
                if fields["format"] > FORMAT:
                    raise UserError(f"{path} is in a newer format. Upgrade harness-ext.")
                record = Record.model_validate(fields)
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except (OSError, SafetensorError) as error:
            raise UserError(f"Cannot read the artefact {path} ({error}). {remedy}") from None
        except (KeyError, TypeError, json.JSONDecodeError, ValidationError):
            raise UserError(f"{path} is not a harness-ext artefact. {remedy}") from None
        if record.plugin != plugin:
            raise UserError(f"{path} was fitted for {record.plugin}. {remedy}")
        return cls(path, record, arrays)

    def save(self) -> None:
        """Write the file whole or not at all, so a failure keeps what was there."""
        arrays = {name: np.ascontiguousarray(array) for name, array in self.arrays.items()}
        with replacing(self.path) as draft:
            draft.write_bytes(save(arrays, {_METADATA_KEY: self.record.model_dump_json()}))

    def check_model(self, model: ModelInfo, any_weights: bool = False, owner: str = "") -> None:
        """Refuse a model of another shape and, unless `any_weights`, one with other weights.

        `owner` is the name under which the user sets options, if that is not the plugin's.
        """
        fitted = f"{self.path} was fitted on {self.record.model}"
        widths = {Site(name): width for name, width in self.record.widths.items()}
        layers = sum(site.kind == "residual" for site in widths)
        if layers != model.layers or not widths.items() <= model.widths.items():
            raise UserError(f"{fitted}, whose layers differ from this model's. Fit it again.")
        recorded = self.record.weight_sample
        # The tolerance covers loading the same weights in another precision.
        if not any_weights and not any(
            len(recorded) == len(actual) and np.allclose(recorded, actual, rtol=2**-6, atol=1e-6)
            for actual in (model.weight_sample, model.unresized_sample or model.weight_sample)
        ):
            raise UserError(
                f"{fitted}, whose weights differ from this model's. Fit it again, or set "
                f"{owner or self.record.plugin}.any_weights=true to carry it over on purpose."
            )

    def check_language(self, language: str, owner: str = "") -> str:
        """Return the fitted language that serves a code or tag, as `zh` does `zh-TW`."""
        if language in self.record.languages:  # A label need not be a language.
            return language
        # A label such as IND is a country, though it reads as a language's code too.
        labels = [own for own in self.record.languages if not own.isupper()]
        fitting = [own for own in labels if written_language(own) == written_language(language)]
        fitting = fitting or [o for o in labels if language_code(o) == language_code(language)]
        if len(fitting) != 1:
            raise UserError(
                f"{self.path} has {', '.join(self.record.languages)} but not {language}. "
                f"Fit it with that language, or set {owner or self.record.plugin}.language."
            )
        return fitting[0]
