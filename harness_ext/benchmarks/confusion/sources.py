"""The prompts of each data set, from the package, the public source, or a user's copy."""

import random
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness_ext.errors import UserError
from harness_ext.io.downloads import hub_dataset, hub_parquet, pinned_file
from harness_ext.io.files import read_text
from harness_ext.io.tables import Row, parse_table, read_table
from harness_ext.text.languages import language_code, required_script, written_language
from harness_ext.text.on_target import require_language

DATA = Path(__file__).parent / "data"
BUNDLED = ("en", "ja", "zh", "es", "fr", "hi", "de", "ko", "ru")
SEED = 42
XLSUM_ARTICLES = 888
DOLLY_PER_CATEGORY = 200
LCB_URL = (
    "https://raw.githubusercontent.com/for-ai/language-confusion/"
    "0cfdbb4a64502648938c456b2fa9689968f22298/test_sets.zip"
)
LCB_SHA256 = "3425337489fa65ff15d977e981e9748c86ce8e88ef0f4457ecdb4a65d8702712"

_REMEDY = "Or give a local copy with --metadata data=FILE."
_XLSUM_CONFIGS = {
    "ja": "japanese",
    "zh": "chinese_simplified",
    "es": "spanish",
    "fr": "french",
    "hi": "hindi",
}
_AYA = ("CohereLabs/aya_evaluation_suite", {"name": "dolly_machine_translated", "split": "test"})
_DOLLY: dict[str, tuple[str, dict[str, str]]] = {
    "ja": ("llm-jp/databricks-dolly-15k-ja", {"split": "train"}),
    "es": ("argilla/databricks-dolly-15k-curated-multilingual", {"split": "es"}),
    "fr": ("argilla/databricks-dolly-15k-curated-multilingual", {"split": "fr"}),
    "zh": _AYA,
    "hi": _AYA,
}


@dataclass(frozen=True)
class Prompt:
    text: str
    reference: str | None = None
    source: str = ""
    """Which of LCB's data sets it is from."""


def questions(language: str, data: Path | None, monolingual: bool = False) -> list[Prompt]:
    """Load questions. Ours are in English, so only following the instruction is on target."""
    if not data:
        language = written_language(language).removesuffix("-Hans")
    if not data and language not in BUNDLED:
        if monolingual:
            raise UserError(f"No questions in {language} are bundled. Give yours with data=FILE.")
        return [Prompt(asked.text) for asked in questions("en", None, monolingual=True)]
    rows = _local(data or DATA / "questions_*.jsonl", language, ["question"])
    items = [_prompt(row, "question", "reference") for row in rows]
    if data or monolingual:
        return items
    english = questions("en", None, monolingual=True)
    return [Prompt(asked.text, item.reference) for asked, item in zip(english, items, strict=True)]


def xlsum(language: str, data: Path | None) -> list[Prompt]:
    if data:
        rows = _local(data, language, ["text", "summary"])
    else:
        # The data set's own loader is a script, which `datasets` no longer runs.
        files = f"csebuetnlp/xlsum@refs/convert/parquet/{_XLSUM_CONFIGS[language]}/test/*.parquet"
        rows = _rows(hub_parquet(files, _REMEDY), "XL-Sum")
    prompts = [_prompt(row, "text", "summary") for row in _sample(rows, XLSUM_ARTICLES)]
    return prompts if data else _checked(prompts, language, "XL-Sum")


def dolly(language: str, data: Path | None) -> list[Prompt]:
    if data:
        return _dolly(_local(data, language, ["instruction", "response"], ["inputs", "targets"]))
    name, arguments = _DOLLY[language]
    rows = _in_language(_rows(hub_dataset(name, _REMEDY, **arguments), name), language)
    return _checked(_dolly(rows), language, name)


def _dolly(rows: list[Row]) -> list[Prompt]:
    if "inputs" in rows[0].cells:
        return [_prompt(row, "inputs", "targets") for row in rows]
    if "category" in rows[0].cells:
        chosen = [
            row
            for category in ("open_qa", "general_qa")
            for row in _sample(
                [r for r in rows if r.cells.get("category") == category and r.has("instruction")],
                DOLLY_PER_CATEGORY,
            )
        ]
        if not chosen:
            raise UserError(f"{rows[0].path} has no row of the category open_qa or general_qa.")
        rows = _sample(chosen, len(chosen))  # So that --limit takes some of each.
    return [_prompt(row, "instruction", "response") for row in rows]


def lcb(language: str, data: Path | None, setting: str) -> list[Prompt]:
    """Load the prompts of a setting, monolingual or crosslingual."""
    path = (data or pinned_file(LCB_URL, LCB_SHA256, _REMEDY)).expanduser()
    if path.suffix.lower() == ".zip":
        try:
            with zipfile.ZipFile(path) as archive:
                members = sorted(archive.namelist())
                rows = [
                    row
                    for name in members
                    if f"/{setting}/" in f"/{name}" and name.endswith(f"/{language}.csv")
                    for row in parse_table(
                        read_text(zipfile.Path(archive, name)), path / name, ["prompt"]
                    )
                ]
        except (OSError, zipfile.BadZipFile) as error:
            raise UserError(f"Cannot read {path}: {error}. Download it again.") from None
    else:
        rows = _local(path, language, ["prompt", "language", "task"])
        rows = [row for row in rows if row.text("task").lower() == setting]
    if not rows:
        raise UserError(f"{path} has no {setting} prompts in {language}. Choose other tasks.")
    return [
        Prompt(row.text("prompt"), source=row.text("source") if row.has("source") else "")
        for row in _sample(rows, len(rows))
    ]


def _checked(prompts: list[Prompt], language: str, name: str) -> list[Prompt]:
    """Refuse a download whose texts or references are in another language."""
    for texts in ([p.text for p in prompts], [p.reference for p in prompts if p.reference]):
        require_language(texts, language, name, "Give a sound one with --metadata data=FILE.")
    return prompts


def _local(data: Path, language: str, *layouts: Sequence[str]) -> list[Row]:
    """Read a user's file, in whose name `*` stands for the language's code."""
    path = data.with_name(data.name.replace("*", language)).expanduser()
    return _in_language(read_table(path, *layouts), language)


def _in_language(rows: Sequence[Row], language: str) -> list[Row]:
    def matches(row: Row) -> bool:
        stated = row.cells.get("language") or row.cells.get("lang") or language
        script = row.cells.get("script") or required_script(str(stated))
        # A bare zh takes the Simplified rows of a table that has both.
        wanted = required_script(language) or ("Hans" if language == "zh" else script)
        return language_code(str(stated)) == language_code(language) and script in (wanted, None)

    if not (kept := [row for row in rows if matches(row)]):
        raise UserError(f"{rows[0].path} has no rows in {language}. Choose other tasks.")
    return kept


def _rows(dataset: Any, name: str) -> list[Row]:
    return [Row(cells, Path(name), line) for line, cells in enumerate(dataset.to_list(), start=1)]


def _sample(rows: Sequence[Row], count: int) -> list[Row]:
    return random.Random(SEED).sample(rows, min(count, len(rows)))


def _prompt(row: Row, text: str, reference: str) -> Prompt:
    context = f"\n\n{row.text('context')}" if row.has("context") else ""
    return Prompt(row.text(text) + context, row.text(reference) if row.has(reference) else None)
