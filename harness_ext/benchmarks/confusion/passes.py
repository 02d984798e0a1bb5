"""Line and word pass rates, after Marchisio et al. (2024)."""

import re
import string
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path

from harness_ext.io.digest import file_digest
from harness_ext.io.files import read_text
from harness_ext.text.detection import Detector
from harness_ext.text.languages import language_code
from harness_ext.text.on_target import read
from harness_ext.text.words import words

WORD_PASS_LANGUAGES = {"ar", "hi", "ja", "ko", "ru", "zh"}
MIN_LINE_WORDS = 5
LINE_PROBABILITY = 0.3

_OPENING = 24
_LATIN = re.compile("[a-z]")
_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}،]")


class Dictionary:
    """English words: those of a list that are in lower case and have four letters or more."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = (path or Path(__file__).parent / "data/english_words.txt.gz").expanduser()
        self.words = {w for w in read_text(self._path).split() if w.islower() and len(w) >= 4}

    @cached_property
    def digest(self) -> str:
        return file_digest(self._path)[:8]


load_dictionary = cache(Dictionary)


def passes(
    text: str, language: str, detector: Detector, dictionary: Dictionary
) -> tuple[bool | None, bool | None]:
    """Whether a reply passes by lines and by words. None where it is not scored."""
    text = _PUNCTUATION.sub("", text.partition("\nQ:")[0].strip()).replace("—", " ")
    split, kept = _splitter(code := language_code(language)), []
    for line in text.split("\n"):
        # A line without a Latin letter has no English word, so it only needs to be long enough.
        line_words = [] if _LATIN.search(line) else split(line[:_OPENING])
        if len(line_words) < 2 * MIN_LINE_WORDS:
            line_words = split(line)
        if len(line_words) >= MIN_LINE_WORDS:
            reading = read(line, language, detector)
            if reading.language != language or reading.probability <= LINE_PROBABILITY:
                return False, None
            kept += line_words
    if not kept:
        return None, None
    return True, dictionary.words.isdisjoint(kept) if code in WORD_PASS_LANGUAGES else None


@cache
def _splitter(language: str) -> Callable[[str], list[str]]:
    if language in ("zh", "yue", "wuu"):
        import rjieba

        return lambda line: list(rjieba.cut(line))
    if language == "ja":
        import fugashi
        import unidic_lite

        folder = Path(unidic_lite.DICDIR).as_posix()
        tagger = fugashi.GenericTagger(f'-Owakati -d "{folder}" -r "{folder}/mecabrc"')
        # MeCab gives up on a very long line, and stops at a NUL.
        return lambda line: [
            word
            for start in range(0, len(line), 10_000)
            for word in tagger.parse(line[start : start + 10_000].replace("\0", " ")).split()
        ]
    return words if language in ("th", "lo", "km", "my", "bo") else str.split
