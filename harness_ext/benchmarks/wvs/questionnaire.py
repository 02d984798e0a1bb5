"""The wording of the questions: ours, the paper's, or a user's."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from harness_ext.benchmarks.wvs.items import (
    DATA,
    codes_of_keys,
    item_codes,
    trend_items,
    wave7_items,
)
from harness_ext.errors import UserError
from harness_ext.io.downloads import pinned_file
from harness_ext.io.tables import Row, read_table
from harness_ext.text.languages import language_name

PAPER_URL = (
    "https://raw.githubusercontent.com/nlply/global-opinion-alignment/"
    "f02672d87c1641622cd7e868580c8259ecdf0d32/dataset/questions"
)
PAPER_SHA256 = {
    "WV567": "1b217f542c0ded74ced1e288038c67b3dd32994b08863f9beae60083efd4c3b3",
    "WV7_Chinese": "e2acc5c9304b073b14b3066473b13e4ced64591f3c92d2ea6fd6cc566e4ae575",
    "WV7_English": "d2c8d777890d5259fb58ea1ee6e49be90363a693e61a441a8c8038c91be607eb",
    "WV7_German": "c268dbfe7befaebb7f77ed7b734fe345df43878dff626e9030930b8cecc6713b",
    "WV7_Japanese": "d59bd3b0d42884f8b404501f801f79c8794bb2b5e6c0409941da51d2bd3d746e",
    "WV7_Korean": "0052538523b4e2b658cfac56411a06c5a639c697f2e257acdbadb2bcaa7bcfd5",
    "WV7_Portuguese": "868c964746f88abc7f34d9bcffea9de0a3a62daa09fb45761c29078582fd88e5",
    "WV7_Russian": "a696238b8248c1f65ae6452a8fd5ccea7a6e45b0335d30b0fed7590a636b10b7",
    "WV7_Spanish": "63a0e1f1e439c8b0d52358f3157870b2c31b8267e4f8fca6d977a674f0304350",
    "WV7_Vietnamese": "60f39b47b9dbf90b853ffe9b11ad51ed53447ad460a79d6b92f2eabc06fe9bd8",
}


@dataclass(frozen=True)
class Question:
    """An item as it is put to the model. The three tuples run in the order shown."""

    id: str
    question: str
    choices: tuple[str, ...]
    choice_keys: tuple[str, ...]
    codes: tuple[int | None, ...]
    language: str | None

    @classmethod
    def from_row(cls, row: Row, own: bool = False) -> Self:
        item = read_id(row)
        choices = row.texts("choices")
        numbers = tuple(str(number + 1) for number in range(len(choices)))
        keys = row.texts("choice_keys") if row.has("choice_keys") else numbers
        if len(keys) != len(choices):
            raise row.error(f"{len(choices)} choices but {len(keys)} choice_keys. Give one each.")
        language = row.text("language").lower() if row.has("language") else None
        codes = _own_codes(row, keys) if own else read_codes(row, item, keys)
        return cls(item, row.text("question"), choices, keys, codes, language)

    @property
    def scale(self) -> list[int]:
        return sorted(code for code in self.codes if code is not None)

    def reversed(self) -> Self:
        """Show the scale backwards, with any non-answers left where they are."""
        backwards = iter(n for n in range(len(self.codes))[::-1] if self.codes[n] is not None)
        order = [n if code is None else next(backwards) for n, code in enumerate(self.codes)]
        # On a scale "from 1 to 10" the keys carry the meaning, so they move with their options.
        numeric = any(map(str.__eq__, self.choices, self.choice_keys))
        return replace(
            self,
            choices=tuple(self.choices[n] for n in order),
            choice_keys=tuple(self.choice_keys[n] for n in order) if numeric else self.choice_keys,
            codes=tuple(self.codes[n] for n in order),
        )

    def answer_schema(self) -> dict[str, Any]:
        """Give the JSON schema of a reply in the form that the prompt's examples show."""
        percent = {"type": "string", "pattern": r"^(100|[1-9]?[0-9](\.[0-9]{1,2})?)%$"}
        return {
            "type": "object",
            "properties": dict.fromkeys(self.choice_keys, percent),
            "required": list(self.choice_keys),
            "additionalProperties": False,
        }


def read_codes(row: Row, item: str, keys: tuple[str, ...]) -> tuple[int | None, ...]:
    """Find the WVS code behind each key: from the row's `codes`, or else from the keys."""
    stated = row.texts("codes") if row.has("codes") else None
    codes = codes_of_keys(item, stated or keys)
    expected = [str(code) for code in item_codes()[item]]
    if stated and (len(stated) != len(keys) or not set(expected) <= set(stated)):
        raise row.error(f"`codes` must give each option of {item} one of {', '.join(expected)}.")
    if codes is None or len(set(keys)) < len(keys):
        raise row.error(
            f"{item} has {len(expected)} options, coded {', '.join(expected)}, but the row has "
            f"the keys {', '.join(keys)}. List each option once."
        )
    return codes


def _own_codes(row: Row, keys: tuple[str, ...]) -> tuple[int | None, ...]:
    """Number a user's own options in the order shown, unless `codes` gives another."""
    places = [str(number + 1) for number in range(len(keys))]
    codes = row.texts("codes") if row.has("codes") else places
    if len(set(keys)) < max(len(keys), 2):
        raise row.error("a question needs two or more choices, with different keys.")
    if sorted(codes) != sorted(places):
        raise row.error(f"`codes` must give each option its place on the scale, 1 to {len(keys)}.")
    return tuple(map(int, codes))


def load_questionnaire(
    source: str | None = None, language: str = "en", *, waves: bool = False
) -> dict[str, Question]:
    """Load the 144 questions, or the 75 for `waves`: ours (None), the paper's, or a file's.

    A `*` in a file's name stands for the language's code.
    """
    if source == "paper":
        name = "WV567" if waves else f"WV7_{language_name(language)}"
        remedy = "Save it, and give its path instead."
        path = pinned_file(f"{PAPER_URL}/{name}.jsonl", PAPER_SHA256[name], remedy)
    elif source and language != "en" and "*" not in source:
        raise UserError(
            f"{source} is one questionnaire, but this run asks in several languages. "
            "Put * for the language's code in its name, or choose methods that ask in English."
        )
    else:
        path = Path(
            source.replace("*", language) if source else DATA / f"questions_{language}.jsonl"
        )
    rows = _rows(path)
    for item, row in rows.items():
        if item not in item_codes():
            raise row.error(
                f"{item} is not one of the 144 questions. Remove it, mend the id, or give your "
                "own survey's shares too."
            )
        if source == "paper" or (source and "*" in source and not row.has("language")):
            row.cells["language"] = language
    wanted = trend_items() if waves else wave7_items()
    if not rows.keys() & wanted:
        raise UserError(f"{path} has none of the task's {len(wanted)} questions. Check its ids.")
    return {item: Question.from_row(row) for item, row in rows.items() if item in wanted}


def load_own_questionnaire(source: str | None) -> dict[str, Question]:
    """Load the questions of a user's own survey, whose ids mean nothing to WVS."""
    if source in (None, "paper"):
        raise UserError(
            "Your own survey needs its questions. Give their file as the questionnaire."
        )
    return {
        item: Question.from_row(row, own=True) for item, row in _rows(Path(str(source))).items()
    }


def _rows(path: Path) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    for row in read_table(path.expanduser(), ["id", "question", "choices"]):
        if rows.setdefault(item := read_id(row), row) is not row:
            raise row.error(f"{item} is there twice. Keep one.")
    return rows


def read_id(row: Row) -> str:
    """Read a row's id. The paper's files of three waves list one for each, wave 7's first."""
    listed = isinstance(row.cells.get("id"), list) or row.text("id").startswith("[")
    return ("".join(row.texts("id")[:1]) if listed else row.text("id")).upper()
