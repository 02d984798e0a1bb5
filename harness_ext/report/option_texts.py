"""How the site writes modifiers' options, whose text a publisher may withhold."""

import re
from dataclasses import dataclass, field
from pathlib import PurePath

from harness_ext.core.reply import Json
from harness_ext.report.names import letter

_MAX_CHARACTERS = 40
# A results file does not give an option's type, so text under any other name counts as free.
_NOT_FREE_TEXT = {"file", "language", "source", "layer", "layers", "op", "positions", "value"}


@dataclass(frozen=True)
class OptionTexts:
    withhold: bool = False
    _letters: dict[str, str] = field(default_factory=dict)

    def value(self, option: str, value: object) -> str:
        if self._is_withheld(option, value):
            return f"text {self._letters.setdefault(str(value), letter(len(self._letters)))}"
        text = PurePath(str(value)).name if option == "file" else str(value)
        return text if len(text) <= _MAX_CHARACTERS else f"{text[: _MAX_CHARACTERS - 1]}…"

    def name(self, name: str, options: Json) -> str:
        """Write the name of a grid's point, which quotes its options as `option=value`."""
        withheld = [
            (option, value)
            for key, value in options.items()
            if self._is_withheld(option := key.rpartition(".")[2], value)
        ]
        for option, value in sorted(withheld, key=lambda own: -len(str(own[1]))):
            name = name.replace(f"{option}={value}", self.value(option, value))
        for option, value in withheld:  # It may spell a value in another way.
            name = re.sub(rf"(?s)\b{re.escape(option)}=.*", self.value(option, value), name)
        return name

    def _is_withheld(self, option: str, value: object) -> bool:
        return self.withhold and option not in _NOT_FREE_TEXT and _holds_text(value)


def _holds_text(value: object) -> bool:
    return (
        any(map(_holds_text, value)) if isinstance(value, list) else isinstance(value, str | dict)
    )
