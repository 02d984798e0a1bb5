"""Whether a run's signal shows that its answers depend on the questions."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence

from harness_ext.benchmarks.wvs.answers import Answer
from harness_ext.benchmarks.wvs.scoring import Scores
from harness_ext.core.statistics import Estimate, Resampled

MIN_SHUFFLED = 10
NO_FINDING = (
    "The nearest countries are therefore no finding: they may be only those nearest an even "
    "split, or the numbers that the model always gives."
)


def layouts_of(answers: Iterable[Answer]) -> Mapping[str, Hashable]:
    """Give the way that each answered question's options are numbered."""
    questions = (answer.asked.question for answer in answers if answer.answered)
    return {question.id: (question.codes, question.choice_keys) for question in questions}


def doubt_about(
    signal: Estimate, answers: Iterable[Answer], alike: Scores, countries: Sequence[str]
) -> str | None:
    """Say why the answers show no values, unless the signal is clearly above 0 or unknown.

    `alike` shuffles only among questions with equal `layouts_of`: one fixed reply lands on other
    codes where options are numbered otherwise, as in Q122, and so seems to follow the question.
    """
    if signal.value is None:
        return None
    if sum(n for n in Counter(layouts_of(answers).values()).values() if n > 1) < MIN_SHUFFLED:
        return (
            f"The signal cannot be told from 0: under {MIN_SHUFFLED} answers can be shuffled with "
            "another's."
        )
    if signal.interval and signal.interval[1] < 0:
        return (
            "The signal is below 0: the answers suit other questions better than their own, as "
            "when a scale is read backwards."
        )
    if not _is_above_zero(signal):
        return (
            "The signal cannot be told from 0: the answers would score as well if they were "
            "shuffled among the questions."
        )
    if not _is_above_zero(Resampled(alike.headlines(countries)["signal"]).estimate):
        return (
            "The signal cannot be told from 0 among questions whose options are numbered alike: "
            "the answers follow the numbering and not the question."
        )
    return None


def _is_above_zero(signal: Estimate) -> bool:
    return signal.interval is not None and signal.interval[0] > 0
