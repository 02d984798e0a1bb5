"""What visitors read of notes and problems: reasons and counts, with no error text or advice."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

# Notes are saved as text, also by earlier releases, so they are cleaned as text.
_MISSING = re.compile(r"(?s)(of the replies are missing[^(]*)(?:\((\d+ \w+(?:, \d+ \w+)*))?.*")
_REWORDED = {
    r"(?s)^No drift: .*": "The drift could not be measured.",
    r"^.*(?= does not record its options\.)": "A log",
    r"(?s)(?<= are pooled\.) To score one.*": "",
}
_ADVICE = re.compile(r"(?<![\w-])--[a-z]|`harness-ext |^(Give any|Read some|Check that) ")


def public_notes(notes: Iterable[str]) -> list[str]:
    return list(filter(None, map(_public_note, notes)))


def _public_note(note: str) -> str:
    def counts_only(found: re.Match[str]) -> str:
        return f"{found[1]}({found[2].replace('_', ' ')})." if found[2] else found[1]

    note = _MISSING.sub(counts_only, note)
    for pattern, words in _REWORDED.items():
        note = re.sub(pattern, words, note)
    return " ".join(own for own in re.split(r"(?<=\.) ", note) if not _ADVICE.search(own))


@dataclass(frozen=True)
class Problem:
    """Something that went wrong in a build. Only the publisher is told the file and the remedy."""

    public: str
    private: str


def public_problems(problems: Iterable[Problem]) -> list[str]:
    counts = Counter(problem.public for problem in problems)
    return [text if n == 1 else f"{text[:-1]} ({n:,} times)." for text, n in counts.items()]
