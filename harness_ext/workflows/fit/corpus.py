"""Loading the texts that a fit reads: by language, by another label, or in pairs."""

import random
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from harness_ext.errors import UserError, suggest
from harness_ext.io.digest import digest
from harness_ext.io.downloads import hub_parquet
from harness_ext.io.logger import logger
from harness_ext.io.sentences import TEXT_COLUMNS, read_list, sentences_of
from harness_ext.io.tables import Row, read_table
from harness_ext.modifiers.contract import CorpusKind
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
_SIDES = ("positive", "negative")
_NOT_IN_PAWS_X = {"hi", "ru"}
_REMEDY = "Or give local texts with --corpus."
_TEXT_SUFFIXES = {".txt", ".text", ".dev", ".devtest", ".test", ".train"}


@dataclass(frozen=True)
class Corpus:
    name: str
    texts: Mapping[str, Sequence[str]]
    """By label. Pairs have the labels `positive` and `negative`, with their texts in step."""
    prompts: Sequence[str] = ()
    """For pairs, the prompt that each follows, if they have any."""

    def describe(self) -> dict[str, Any]:
        counts = {language: len(texts) for language, texts in self.texts.items()}
        contents = [self.texts, self.prompts] if self.prompts else self.texts
        return {"name": self.name, "digest": digest(contents, 12), "texts": counts}

    def check_pairs(self) -> None:
        """Refuse a corpus that is not made of pairs, or whose pairs show no contrast."""
        sizes = {len(column) for column in (*self.texts.values(), self.prompts) if column}
        if self.texts.keys() != set(_SIDES) or len(sizes) != 1:
            raise UserError(
                f"{self.name} does not hold pairs. Give a table with the columns positive and "
                "negative, and optionally prompt."
            )
        if list(self.texts["positive"]) == list(self.texts["negative"]):
            raise UserError(f"In {self.name}, each pair has one text twice. Make them differ.")


def load_corpus(
    path: str | Path | None = None, languages: Sequence[str] = (), kind: CorpusKind = "languages"
) -> Corpus:
    """Load a table, a folder with a file per label, or the default corpus.

    `kind` is the fitter's `corpus_kind`. Only for `languages` do files' names and a `lang` column
    become language codes; a `label` column always stays as it is written.
    """
    label_of = _language_label if kind == "languages" else str
    if path is None:
        if kind != "languages":
            raise UserError(f"The default corpus has no {kind}. Give your own with --corpus.")
        wanted = sorted({language_code(language) for language in languages})
        name, texts = "PAWS-X and FLORES-200", _paper_texts(wanted or sorted(_FLORES_COLUMNS))
    else:
        path = Path(path).expanduser()
        name = path.resolve().name
        if path.is_dir() and kind != "pairs":
            texts = _folder(path, label_of)
        else:
            layouts = [] if kind == "pairs" else [("lang", "text"), ("label", "text")]
            rows = read_table(path, *layouts, _SIDES)
            if kind == "pairs" or ("positive" in rows[0].cells and "text" not in rows[0].cells):
                if languages:
                    raise UserError(f"{name} holds pairs, not languages. Drop --languages.")
                return _pairs(name, rows)
            texts = _labelled(rows, label_of)
        wanted = sorted({label if label in texts else label_of(label) for label in languages})
    for language in wanted:
        if language not in texts:
            raise UserError(f"{name} has no text in {language}. {suggest(language, texts)}")
    if len(wanted or texts) < 2:
        raise UserError(
            f"A fit compares languages or labels, but fewer than two were chosen from {name}. "
            "Give a table with lang and text columns, or a folder with en.txt, ja.txt and so on."
        )
    return Corpus(name, {language: texts[language] for language in wanted or sorted(texts)})


@cache
def _language_label(written: str) -> str:
    code = language_code(written)
    if re.fullmatch("[A-Z]{3}", written) and code != written.lower():  # As countries are written.
        logger.warning(
            "%s is read as the language %s. If it is no language, give a table with the columns "
            "label and text.",
            written,
            code,
        )
    return code


def _labelled(rows: Sequence[Row], label_of: Callable[[str], str]) -> dict[str, list[str]]:
    texts = defaultdict(list)
    by_label = "label" in rows[0].cells and "lang" not in rows[0].cells
    for row in rows:
        label = row.text("label") if by_label else label_of(row.text("lang"))
        if "/" in label:  # An artefact's arrays are named LABEL/NAME.
            raise row.error(f"the label {label!r} has a slash. Write it without.")
        texts[label].append(row.text("text"))
    return texts


def _pairs(name: str, rows: Sequence[Row]) -> Corpus:
    has_prompts = any(row.has("prompt") for row in rows)
    texts = {side: [row.text(side) for row in rows] for side in _SIDES}
    corpus = Corpus(name, texts, [row.text("prompt") for row in rows] if has_prompts else ())
    corpus.check_pairs()
    return corpus


def _folder(path: Path, label_of: Callable[[str], str]) -> dict[str, list[str]]:
    texts: dict[str, list[str]] = {}
    for file in sorted(path.iterdir()):
        is_text = file.suffix.lower() in _TEXT_SUFFIXES
        if not is_text or file.name.startswith(".") or file.stem.lower() in {"readme", "license"}:
            continue
        if (language := label_of(file.stem)) in texts:
            raise UserError(f"{path} has two files for {language}. Keep or rename one.")
        rows = read_list(file, "Add one, or keep only the texts.")
        texts[language] = list(filter(None, sentences_of(rows, TEXT_COLUMNS, "Keep one.")))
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
