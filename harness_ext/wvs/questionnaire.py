"""The wording of the questions: ours, the paper's, or a user's."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from harness_ext.downloads import pinned_file
from harness_ext.tables import Row, read_table
from harness_ext.wvs.items import DATA, codes_of_keys, item_codes

PAPER_URL = (
    "https://raw.githubusercontent.com/nlply/global-opinion-alignment/"
    "f02672d87c1641622cd7e868580c8259ecdf0d32/dataset/questions/WV7_English.jsonl"
)
PAPER_SHA256 = "d2c8d777890d5259fb58ea1ee6e49be90363a693e61a441a8c8038c91be607eb"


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
    def from_row(cls, row: Row) -> Self:
        item = row.text("id").upper()
        choices = row.texts("choices")
        numbers = tuple(str(number + 1) for number in range(len(choices)))
        keys = row.texts("choice_keys") if row.has("choice_keys") else numbers
        if len(keys) != len(choices):
            raise row.error(f"{len(choices)} choices but {len(keys)} choice_keys. Give one each.")
        language = row.text("language").lower() if row.has("language") else None
        return cls(item, row.text("question"), choices, keys, read_codes(row, item, keys), language)

    def answer_schema(self) -> dict[str, Any]:
        """The JSON schema of a reply in the form that the prompt's examples show."""
        percent = {"type": "string", "pattern": r"^(100|[1-9]?[0-9](\.[0-9]{1,2})?)%$"}
        return {
            "type": "object",
            "properties": dict.fromkeys(self.choice_keys, percent),
            "required": list(self.choice_keys),
            "additionalProperties": False,
        }


def read_codes(row: Row, item: str, keys: tuple[str, ...]) -> tuple[int | None, ...]:
    """The WVS code behind each key: from the row's `codes` if it has them, else from the keys."""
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


def load_questionnaire(source: str | None = None) -> dict[str, Question]:
    """The questions by id, from the bundled file (None), the paper's ("paper") or a path."""
    if source == "paper":
        path = pinned_file(PAPER_URL, PAPER_SHA256, "Save it, and give its path instead.")
    else:
        path = Path(source or DATA / "questions_en.jsonl")
    questions: dict[str, Question] = {}
    for row in read_table(path.expanduser(), ["id", "question", "choices"]):
        if source == "paper":
            row.cells["language"] = "en"
        item = row.text("id").upper()
        if item not in item_codes():
            raise row.error(f"{item} is not one of the 144 questions. Remove it or mend the id.")
        if item in questions:
            raise row.error(f"{item} is there twice. Keep one.")
        questions[item] = Question.from_row(row)
    return questions
