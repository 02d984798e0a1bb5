"""Reading a reply as a distribution over a question's options."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import isclose

from harness_ext.text.pairs import Pair, Pairs, Reason, find_pairs, simplify

_MAX_SUM_ERROR = 50
_OPTION_WORD = re.compile(r"^(?:option|choice)[ _]?")
_KEY_AND_LABEL = re.compile(r"(-?\w+)(?:[.):]| -| ?\(| ) ?([^\d:=][^:=%]*?)\)?")


@dataclass(frozen=True)
class Distribution:
    percents: tuple[float, ...]
    """As stated, for each option in the order shown. A left-out option is 0."""
    as_written: tuple[float, ...] = field(default=(), compare=False)

    @property
    def flat(self) -> bool:
        return len(set(self.percents)) == 1

    @property
    def renormalised(self) -> bool:
        return not _is_whole(sum(self.percents))

    def copies(self, example: Sequence[float]) -> bool:
        """Whether these are the example's numbers in order, as far as both go."""
        return len(self.as_written) > 1 and all(map(isclose, self.as_written, example))


def parse_reply(
    reply: str,
    keys: Sequence[str],
    labels: Sequence[str] = (),
    starts_in_reasoning: bool = False,
    question_word: str = "Question",
) -> Distribution | Reason:
    """Read the distribution that a reply states over the options `keys`, or say why not."""
    found = find_pairs(reply, (*keys, *labels), starts_in_reasoning, question_word)
    if isinstance(found, Reason):
        return found
    positions = _positions(found, keys, labels)
    if isinstance(positions, Reason):
        return positions
    if any(pair.value < 0 for pair in found.pairs):
        return Reason.NEGATIVE
    if not any(pair.value for pair in found.pairs):
        return Reason.ALL_ZERO
    stated = dict(zip(positions, _percents(found.pairs), strict=True))
    if not _is_whole(sum(stated.values())):
        # Without brackets and keys to vouch for it, only its sum shows that an answer is whole.
        if not found.enclosed and len(stated) < len(keys):
            return Reason.CUT_OFF if found.ends_reply else Reason.UNREADABLE
        if not found.pairs[0].key:
            return Reason.UNREADABLE
        if found.ends_reply and not found.pairs[-1].percent and sum(stated.values()) < 100:
            return Reason.CUT_OFF
    in_order = tuple(stated.get(position, 0.0) for position in range(len(keys)))
    answer = Distribution(in_order, as_written=tuple(stated.values()))
    return answer if answer.flat or _is_whole(sum(in_order), _MAX_SUM_ERROR) else Reason.BAD_SUM


def _is_whole(percent: float, within: float = 1) -> bool:
    return abs(percent - 100) <= within + 1e-9


def _percents(pairs: Sequence[Pair]) -> list[float]:
    """Read numbers without a percent sign as fractions if that brings the sum nearer 100%."""
    as_percents = [pair.value for pair in pairs]
    as_fractions = [pair.value * (1 if pair.percent else 100) for pair in pairs]
    return min(as_percents, as_fractions, key=lambda values: abs(sum(values) - 100))


def _positions(found: Pairs, keys: Sequence[str], labels: Sequence[str]) -> list[int] | Reason:
    if not found.pairs[0].key:
        return list(range(len(keys))) if len(found.pairs) == len(keys) else Reason.UNREADABLE
    by_key = {simplify(key): position for position, key in enumerate(keys)}
    by_label = {simplify(label): position for position, label in enumerate(labels)}
    positions = []
    for pair in found.pairs:
        position = _position(pair.key, by_key, by_label)
        if position is None:
            return Reason.UNKNOWN_KEY
        positions.append(position)
    return positions if len(set(positions)) == len(positions) else Reason.REPEATED_KEY


def _position(key: str, by_key: dict[str, int], by_label: dict[str, int]) -> int | None:
    for name in (key, _OPTION_WORD.sub("", key).rstrip(".)")):
        if (position := by_key.get(name, by_label.get(name))) is not None:
            return position
    if both := _KEY_AND_LABEL.fullmatch(_OPTION_WORD.sub("", key)):
        position, label = by_key.get(both[1]), both[2].strip(" (")
        # One option's number with another's label, or with a second number, could mean either.
        if by_label.get(label, None if re.search(r"\d", label) else position) == position:
            return position
    return None
