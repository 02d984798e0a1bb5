"""Scoring one reply: its verdict, its value for each metric, and the line to blame."""

from dataclasses import dataclass

import regex

from harness_ext.benchmarks.confusion.echo import is_echo
from harness_ext.benchmarks.confusion.passes import Dictionary, passes
from harness_ext.core.reply import Item, Json
from harness_ext.text.degenerate import degeneracy, is_broken, without_cut_character
from harness_ext.text.detection import Detector
from harness_ext.text.languages import UNDETERMINED
from harness_ext.text.on_target import Reading, judge, line_off_target, main_language, read
from harness_ext.text.prose import prose
from harness_ext.text.words import rouge_l, words

# Code, a number or an emoji is an answer, though not in any language.
_SAYS_SOMETHING = regex.compile(
    r"\p{L}|```|\A\s*+(?=.{1,32}\s*+\Z).*[\p{N}\p{Extended_Pictographic}]"
)


def is_logged(item: Item) -> bool:
    """Tell whether an item is a row of a user's table, and so need not have asked for prose."""
    return "place" in item.data


@dataclass(frozen=True)
class Scorer:
    detector: Detector
    dictionary: Dictionary

    def score(self, whole: str, item: Item) -> Json:
        language, text = str(item.language), prose(without_cut_character(whole))
        its_words = words(text)
        fault = _fault(whole, text, its_words)
        reading, doubt = self._reading(text, its_words, item, fault)
        off_target = reading.found != language if reading else None
        # nt_ratio keeps to the paper's rule. The verdict takes a closer look.
        found = reading and reading.found
        if reading and not fault:
            found = main_language(text, reading, language, self.detector)
        asked, is_guess = item.data["text"], item.data.get("inferred", False)
        echo = is_echo(text, its_words, asked, language, self.detector) if asked else None
        if echo and is_guess:  # The user may have asked to have a text corrected or repeated.
            echo = words(asked) == its_words and found == language
        verdict = (
            "degenerate"
            if fault
            else "wrong_language"
            if reading and found != language
            else "echo"
            if echo
            else "usable"
            if reading
            else "unjudged"
        )
        has_language = language != UNDETERMINED
        # A row that could not pass does not count as a failure either.
        is_left_out = not has_language or (verdict == "unjudged" and is_logged(item))
        by_line = self._passes(text, language) if has_language else (None, None)
        values: dict[str, object] = {
            "usable": None if is_left_out else verdict == "usable",
            "nt_ratio": off_target,
            "degenerate": bool(fault),
            "echo": echo,
            "unjudged": reading is None,
            "rouge_l": None,
            "lpr": by_line[0],
            "wpr": by_line[1],
            "scored": by_line[0] is not None,
            "detector_error": None,
            "verdict": verdict,
            "found": found,
            "fault": fault,
            "doubt": doubt,
            "narrow_miss": bool(reading and off_target and reading.language == language),
        }
        if reference := item.reference:
            expected = words(reference)
            values["rouge_l"] = rouge_l(expected, its_words if text == whole else words(whole))
            if has_language and (own := judge(reference, expected, language, self.detector)):
                values["detector_error"] = own.found != language
        if "lcb" in item.data:
            on_whole = by_line if text == whole else self._passes(whole, language)
            values["lcb.lpr"], values["lcb.wpr"] = on_whole
        return values

    def offending_line(self, whole: str, language: str, values: Json) -> str | None:
        """Find the line that best shows why a reply fails. A usable one may have none."""
        if values["verdict"] in ("usable", "unjudged"):
            return line_off_target(prose(whole), language, self.detector)
        if values["fault"] == "broken" and (bad := list(filter(is_broken, whole.split("\n")))):
            return bad[0].strip()
        lines = [line.strip() for line in prose(whole).split("\n") if line.strip()]
        if values["verdict"] == "degenerate":  # A loop of whole lines shows in the last.
            return next((line for line in lines if degeneracy(line)), "".join(lines[-1:]))
        if values["verdict"] == "wrong_language":
            off_target = line_off_target("\n".join(lines), language, self.detector)
            lines = [off_target] if off_target else lines
        return max(lines, key=len, default="")

    def _reading(
        self, text: str, its_words: list[str], item: Item, fault: str | None
    ) -> tuple[Reading | None, str | None]:
        """Give the reply's language, or else the reason why it is not judged."""
        language, is_guess = str(item.language), item.data.get("inferred", False)
        if language == UNDETERMINED:
            return None, "unclear_user_language"
        if fault:
            return read(text, language, self.detector, lenient=is_guess), None
        reading = judge(text, its_words, language, self.detector, is_guess, self.dictionary.words)
        return reading, None if reading else "little_prose"

    def _passes(self, text: str, language: str) -> tuple[bool | None, bool | None]:
        return passes(text, language, self.detector, self.dictionary)


def _fault(whole: str, text: str, its_words: list[str]) -> str | None:
    if is_broken(whole):
        return "broken"
    fault = degeneracy(text, its_words)
    return None if fault == "empty" and _SAYS_SOMETHING.search(whole) else fault
