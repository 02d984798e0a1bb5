"""Loading the texts that a fit reads, by language."""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness_ext.errors import UserError, suggest
from harness_ext.io.digest import digest
from harness_ext.io.downloads import hub_parquet
from harness_ext.io.files import read_text
from harness_ext.io.tables import read_table
from harness_ext.text.languages import language_code
from harness_ext.text.on_target import require_language

PAPER_TEXTS = 500
_FLORES_COLUMNS = {
    "en": "eng_Latn",
    "fr": "fra_Latn",
    "de": "deu_Latn",
    "es": "spa_Latn",
    "zh": "zho_Hans",
    "ja": "jpn_Jpan",
    "hi": "hin_Deva",
    "ko": "kor_Hang",
    "ru": "rus_Cyrl",
}
_NOT_IN_PAWS_X = {"hi", "ru"}
_REMEDY = "Or give local texts with --corpus."
_TEXT_SUFFIXES = {".txt", ".text", ".dev", ".devtest", ".test", ".train"}


@dataclass(frozen=True)
class Corpus:
    name: str
    texts: Mapping[str, Sequence[str]]

    def describe(self) -> dict[str, Any]:
        counts = {language: len(texts) for language, texts in self.texts.items()}
        return {"name": self.name, "digest": digest(self.texts, 12), "texts": counts}


def load_corpus(path: str | Path | None = None, languages: Sequence[str] = ()) -> Corpus:
    """Load a `lang`/`text` table, a folder with a file per language, or the default corpus."""
    wanted = sorted({language_code(language) for language in languages})
    if path is None:
        name, texts = "PAWS-X and FLORES-200", _paper_texts(wanted or sorted(_FLORES_COLUMNS))
    else:
        path = Path(path).expanduser()
        name, texts = path.resolve().name, (_folder if path.is_dir() else _table)(path)
    for language in wanted:
        if language not in texts:
            raise UserError(f"{name} has no text in {language}. {suggest(language, texts)}")
    if len(wanted or texts) < 2:
        raise UserError(
            f"A fit compares languages, but fewer than two were chosen from {name}. "
            "Give a table with lang and text columns, or a folder with en.txt, ja.txt and so on."
        )
    return Corpus(name, {language: texts[language] for language in wanted or sorted(texts)})


def _table(path: Path) -> dict[str, list[str]]:
    texts = defaultdict(list)
    for row in read_table(path, ["lang", "text"]):
        texts[language_code(row.text("lang"))].append(row.text("text"))
    return texts


def _folder(path: Path) -> dict[str, list[str]]:
    texts: dict[str, list[str]] = {}
    for file in sorted(path.iterdir()):
        is_text = file.suffix.lower() in _TEXT_SUFFIXES
        if not is_text or file.name.startswith(".") or file.stem.lower() in {"readme", "license"}:
            continue
        if (language := language_code(file.stem)) in texts:
            raise UserError(f"{path} has two files for {language}. Keep or rename one.")
        texts[language] = [line.strip() for line in read_text(file).split("\n") if line.strip()]
        if not texts[language]:
            raise UserError(f"{file} is empty. Put one text on each line.")
    return texts


def _paper_texts(languages: Sequence[str]) -> dict[str, list[str]]:
    """Sample half from PAWS-X and half from FLORES, after Kojima et al. (2024)."""
    if unknown := set(languages) - _FLORES_COLUMNS.keys():
        raise UserError(
            f"The default corpus has {', '.join(_FLORES_COLUMNS)} but not {min(unknown)}. "
            "Give your own with --corpus."
        )
    flores = hub_parquet("mteb/flores/dev.parquet", _REMEDY)
    texts: dict[str, list[str]] = {language: [] for language in languages}
    for language in languages:
        sources = {"mteb/flores": flores[_FLORES_COLUMNS[language]]}
        if language not in _NOT_IN_PAWS_X:
            paws = f"google-research-datasets/paws-x/{language}/test-*.parquet"
            sources["PAWS-X"] = hub_parquet(paws, _REMEDY)["sentence1"]
        for name, source in sources.items():
            sample = _sample(source, PAPER_TEXTS // len(sources))
            require_language(sample, language, name, "Leave the language out, or use --corpus.")
            texts[language] += sample
    return texts


def _sample(source: Sequence[str | None], count: int) -> list[str]:
    # PAWS-X writes NS where a sentence was not translated.
    usable = sorted({text.strip() for text in source if text} - {"", "NS"})
    if len(usable) < count:
        raise UserError(f"The download has {len(usable)} texts, not {count}. Use --corpus.")
    return random.Random(0).sample(usable, count)
