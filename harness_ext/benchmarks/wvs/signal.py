"""Whether a run's signal shows that its answers depend on the questions."""

from collections.abc import Sequence

from harness_ext.benchmarks.wvs.answers import Answer, stated_shares
from harness_ext.benchmarks.wvs.scoring import Scores
from harness_ext.benchmarks.wvs.survey import Survey
from harness_ext.core.statistics import Estimate, Resampled

_NO_FINDING = (
    "The nearest countries are therefore no finding: they are only those nearest an even split, "
    "or the numbers that the model always gives."
)


def doubt_about(
    signal: Estimate, answers: Sequence[Answer], survey: Survey, countries: Sequence[str]
) -> str | None:
    """Say why the answers show no values, unless the signal is clearly above 0 or unknown."""
    if signal.value is None:
        return None
    if signal.interval and signal.interval[1] < 0:
        return (
            "The signal is below 0: the answers suit other questions better than their own, as "
            "when a scale is read backwards. The nearest countries are therefore no finding."
        )
    if not is_above_zero(signal):
        return (
            "The signal cannot be told from 0: the answers would score as well if they were "
            f"shuffled among the questions. {_NO_FINDING}"
        )
    # One fixed reply lands on other codes where options are numbered otherwise, as in Q122.
    layouts = {a.id: (a.asked.question.codes, a.asked.question.choice_keys) for a in answers}
    alike = Scores.of(stated_shares(answers), survey, countries, layouts)
    if not is_above_zero(Resampled(alike.headlines(countries)["signal"]).estimate):
        return (
            "The signal cannot be told from 0 among questions whose options are numbered alike: "
            f"the answers follow the numbering and not the question. {_NO_FINDING}"
        )
    return None


def is_above_zero(signal: Estimate) -> bool:
    return signal.interval is not None and signal.interval[0] > 0
