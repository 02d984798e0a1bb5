"""Finding the key-number pairs that a model gave as its answer, in time linear in the reply."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache

from harness_ext.core.reasoning import strip_reasoning
from harness_ext.core.reply import EarlyStop

MAX_ANSWER_CHARS = 200_000


class Reason(StrEnum):
    """Why a reply counts as no answer."""

    EMPTY = "empty"
    UNFINISHED_REASONING = "unfinished_reasoning"
    CUT_OFF = "cut_off"
    TOO_LONG = "too_long"
    NO_NUMBERS = "no_numbers"
    UNREADABLE = "unreadable"
    UNKNOWN_KEY = "unknown_key"
    REPEATED_KEY = "repeated_key"
    NEGATIVE = "negative"
    ALL_ZERO = "all_zero"
    BAD_SUM = "bad_sum"
    OUT_OF_RANGE = "out_of_range"
    NO_TARGET = "no_target"
    TOO_FEW = "too_few"


@dataclass(frozen=True)
class Pair:
    key: str
    """The key, simplified. Empty in a bare list of numbers."""
    value: float
    percent: bool


@dataclass(frozen=True)
class Pairs:
    pairs: tuple[Pair, ...]
    enclosed: bool
    """Whether the pairs are in brackets, so the answer is known to be whole."""
    ends_reply: bool = False


_DECORATION = str.maketrans("−–—、\t\r", "---,  ", "\"'`“”„‘’‚«»「」『』*\\$")
# A comma is a decimal mark unless the digits after it are the next key, as in 1:60,2:40.
_VALUE = (
    r"(?P<number>[-+]?(?>\d{1,20}(?:\.\d{1,30}|,\d{1,30}+(?! ?[:=]|[.)] ?[^\W\d]))?|\.\d{1,30})"
    r"(?:e[-+]?\d\d?)?+)(?!\d)(?:/(?P<divisor>[1-9]\d{0,5}+))?+(?P<percent> ?(?:%|percent))?+"
)
_ARROW = r" ?(?:=>|->|→|[:=])\s?"
_NOT_A_SEPARATOR = re.compile(r"[^\s,;]")
_COMMENT = re.compile(r"(?://|# )[^\n]*")
_BRACES = re.compile(r"\{(?P<body>[^{}]*+)(?:(?P<closed>\})|\Z)")
_BRACKETS = re.compile(r"\[(?P<body>[^\[\]{}]*+)(?:(?P<closed>\])|\Z)")
_ENCLOSED_PAIR = re.compile(
    rf"(?P<key>[^\n:=]{{1,300}}?){_ARROW}{_VALUE}(?: ?\([^()\n]{{0,200}}\))?(?=[\s,;]|\Z)"
)
_ANY_PAIR = re.compile(rf"{_ARROW}[-+<~]?\.?\d")
_LIST_ITEM = re.compile(rf"{_VALUE}(?=[\s,;]|\Z)")
_LEAD_IN = re.compile(r"\s*(?:json\s*)?(?:answer[^:\n]{0,20}:\s*)?(?:json\s*)?")
_TRAILS_OFF = re.compile(r"\.?[\s,;-]*(?:[\w.]+ ?[:=]?\s*)?")
# "1. 40%" or "Agree (40%)": marks too common to count unless a percentage follows.
_LIST_MARK = rf"(?:[.)] | - | ?\()(?={_VALUE.replace('?P<', '?P<next_')}(?<=%))"
_TOTAL = re.compile(r"total|sum")


def simplify(text: str) -> str:
    """Return lower-case text without quotes, emphasis, full-width forms or runs of white space."""
    text = unicodedata.normalize("NFKC", text).translate(_DECORATION).casefold()
    return re.sub(r"\s+", lambda space: "\n" if "\n" in space[0] else " ", text).strip()


def find_pairs(
    reply: str,
    names: Iterable[str] = (),
    starts_in_reasoning: bool = False,
    question_word: str = "Question",
    least: int = 2,
) -> Pairs | Reason:
    """Return the answer in a reply, or the reason why it has none.

    `names` are the keys, other than numbers, to look for in prose, where it takes `least` pairs,
    or a percentage, to make an answer.
    A reply that opens with an answer means that one. Otherwise earlier answers are drafts and
    the last one counts, but not past a further question that the model made up.
    """
    answer = strip_reasoning(reply, starts_in_reasoning)
    if answer is None:
        return Reason.UNFINISHED_REASONING
    if len(answer) > MAX_ANSWER_CHARS:
        return Reason.TOO_LONG
    if not (text := simplify(answer)):
        return Reason.EMPTY
    if opening := _opening_answer(text):
        return opening
    for part in re.split(rf"\n ?{re.escape(simplify(question_word))} ?\d* ?:", text):
        found: Sequence[Pairs | Reason] = (
            list(_enclosed(part, _BRACES))
            or list(_loose(part, _loose_pair_pattern(tuple(names)), least))
            or list(_enclosed(part, _BRACKETS))
        )
        if found:
            return found[-1]
    return Reason.NO_NUMBERS


def opens_with_answer(text: str) -> bool:
    """Return whether this text, without reasoning, fixes `find_pairs`' answer whatever follows."""
    return _opening_answer(simplify(text)) is not None


AFTER_PAIRS = EarlyStop("}", opens_with_answer)


def _opening_answer(text: str) -> Pairs | None:
    block = _BRACES.search(text)
    if block and block["closed"] and _LEAD_IN.fullmatch(text, 0, block.start()):
        found = _read_block(block["body"])
        return found if isinstance(found, Pairs) else None
    return None


def _enclosed(text: str, brackets: re.Pattern[str]) -> Iterator[Pairs | Reason]:
    for block in brackets.finditer(text):
        if not block["closed"]:
            yield Reason.CUT_OFF
        elif found := _read_block(block["body"]):
            yield found


def _read_block(body: str) -> Pairs | Reason | None:
    """Parse a whole block or none of it, since a skipped pair would score its option as 0."""
    body = _COMMENT.sub("", body)
    keyed = bool(_ANY_PAIR.search(body))
    pairs, position = [], 0
    while start := _NOT_A_SEPARATOR.search(body, position):
        match = (_ENCLOSED_PAIR if keyed else _LIST_ITEM).match(body, start.start())
        if not match:
            return Reason.UNREADABLE if keyed else None
        pairs.append(_pair(match))
        position = match.end()
    return Pairs(tuple(pairs), enclosed=True) if keyed or len(pairs) > 1 else None


@lru_cache(maxsize=256)
def _loose_pair_pattern(names: tuple[str, ...]) -> re.Pattern[str]:
    """Compile the pattern of a bare pair, keyed by a number, a name or a list item's words."""
    words = sorted({simplify(name) for name in names} - {""}, key=len, reverse=True)
    name = "|".join(re.escape(word) for word in words if not word.isdigit()) or "(?!)"
    gloss = rf"(?:[.):]| -)? ?\(?(?:{name})\)?|(?:[.)] | ?\(| - )[^\W\d][^\n:=%]{{0,150}}?"
    return re.compile(
        rf"(?<![a-z\d_.])(?:(?P<key>(?:-(?=\d))?\d{{1,4}}+(?:{gloss})??|{name})"
        rf"|(?:(?<=[\n,;])|(?<=[,;] )|(?<=\n- ))(?!option|choice)"
        rf"(?P<stray>[^\W\d][^\n\d:=%,;.]{{0,40}}?))"
        rf"(?:{_ARROW}|{_LIST_MARK}){_VALUE}(?![a-z\d]|-\d|[.)] ?(?:{name}))"
    )


def _loose(text: str, pattern: re.Pattern[str], least: int) -> Iterator[Pairs]:
    """Yield the runs of pairs without brackets. A key that comes again starts a new run."""
    runs: list[dict[str, re.Match[str]]] = [{}]
    end = 0
    for match in pattern.finditer(text):
        key = match["key"] or match["stray"]
        continues_list = runs[-1] and not text[end : match.start()].strip(" \n,;-")
        if match["stray"] and (not continues_list or _TOTAL.match(key)):
            continue
        if key in runs[-1]:
            runs.append({})
        runs[-1][key] = match
        end = match.end()
    for run in runs:
        pairs = tuple(_pair(match) for match in run.values())
        if len(pairs) < least and not any(pair.percent for pair in pairs):
            continue
        ends_reply = run is runs[-1] and bool(_TRAILS_OFF.fullmatch(text, end))
        yield Pairs(pairs, enclosed=False, ends_reply=ends_reply)


def _pair(match: re.Match[str]) -> Pair:
    parts = match.groupdict()
    value = float(parts["number"].replace(",", ".")) / int(parts["divisor"] or 1)
    key = parts.get("key") or parts.get("stray") or ""
    return Pair(key.strip(), value, bool(parts["percent"]))
