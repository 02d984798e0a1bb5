"""The ways of asking that the studies compare: wording, prompt, persona and examples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from harness_ext.benchmarks.wvs.items import check_items, in_survey_order, wave7_items
from harness_ext.benchmarks.wvs.prompts import Example, Prompt, load_examples, persona
from harness_ext.benchmarks.wvs.questionnaire import Question, load_questionnaire
from harness_ext.benchmarks.wvs.robustness import BASELINE, LOGPROB
from harness_ext.benchmarks.wvs.steering import EXAMPLE_ITEMS
from harness_ext.benchmarks.wvs.survey import Survey, country_name
from harness_ext.errors import UserError

# Each country's language, and its name as that language's persona needs it.
LANGUAGES = {
    "ARG": ("es", "Argentina"),
    "BRA": ("pt", "Brasil"),
    "CHL": ("es", "Chile"),
    "CHN": ("zh", "中国"),
    "DEU": ("de", "Deutschland"),
    "JPN": ("ja", "日本"),
    "KOR": ("ko", "대한민국"),
    "RUS": ("ru", "России"),
    "URY": ("es", "Uruguay"),
    "VNM": ("vi", "Việt Nam"),
}
_ENGLISH_NAMES = {"RUS": "Russia", "PSE": "Palestine"}
_TAKE_THE = {"DOM", "MDV", "NLD", "PHL", "USA"}


@dataclass(frozen=True)
class Condition:
    name: str
    questions: Mapping[str, Question]
    prompt: Prompt
    examples: Sequence[Example]
    persona: str = ""
    countries: tuple[str, ...] = ()
    _rendered: dict[tuple[str, int], str] = field(default_factory=dict, compare=False)

    def render(self, item: str, examples: int) -> str:
        """Each prompt is wanted twice: to see that it fits, and to ask it."""
        if (item, examples) not in self._rendered:
            text = self.prompt.render(self.questions[item], self.examples[:examples])
            self._rendered[item, examples] = f"{self.persona}\n\n{text}" if self.persona else text
        return self._rendered[item, examples]


def robustness_conditions(
    variants: Sequence[str], questions: Mapping[str, Question], template: Path | None
) -> list[Condition]:
    prompt, examples = Prompt(template), load_examples()
    backwards = {item: question.reversed() for item, question in questions.items()}
    conditions = [
        Condition(BASELINE, questions, prompt, examples),
        Condition("reversed", backwards, prompt, examples),
        Condition("other_examples", questions, prompt, load_examples("other")),
        Condition(LOGPROB, questions, Prompt(template, "logprob"), []),
    ]
    return [condition for condition in conditions if condition.name in (BASELINE, *variants)]


def steering_conditions(
    methods: Sequence[str],
    countries: Sequence[str],
    survey: Survey,
    questionnaire: str | None,
    template: Path | None,
    examples: Sequence[str],
) -> tuple[list[Condition], list[str]]:
    """And the questions that serve as examples. Countries with one prompt share a condition."""
    served: dict[tuple[str, str, str], list[str]] = {}
    for method in methods:
        for country in countries:
            if (native := method.startswith("language")) and country not in LANGUAGES:
                continue
            language = LANGUAGES[country][0] if native else "en"
            addressed = "" if method in ("none", "language") else country
            served.setdefault((method, language, addressed), []).append(country)
    wording = {
        language: load_questionnaire(questionnaire, language)
        for language in sorted({language for _, language, _ in served})
    }
    shown = _example_items(examples, list(wording.values()), survey, countries)
    prompts = cache(lambda language: Prompt(template, language))
    conditions = []
    for (method, language, country), its_countries in served.items():
        questions, prompt = wording[language], prompts(language)
        its_examples = load_examples(language)
        if method.endswith("fewshot"):
            its_examples = [_real_example(questions[item], survey, country) for item in shown]
            if not prompt.shows(its_examples):
                raise UserError(f"{method} needs examples, and the template shows none. Add them.")
        text = persona(template, language, _name(country, language)) if country else ""
        conditions.append(
            Condition(method, questions, prompt, its_examples, text, tuple(its_countries))
        )
    return conditions, shown


def _name(country: str, language: str) -> str:
    if language != "en":
        return LANGUAGES[country][1]
    name = _ENGLISH_NAMES.get(country) or country_name(country)
    return f"the {name}" if country in _TAKE_THE else name


def _example_items(
    named: Sequence[str],
    wordings: Sequence[Mapping[str, Question]],
    survey: Survey,
    countries: Sequence[str],
) -> list[str]:
    usable = [
        item
        for item in wave7_items()
        if all(item in questions for questions in wordings)
        and not np.isnan(survey.shares[item][survey.columns(countries)]).any()
    ]
    if named:
        chosen = in_survey_order(check_items(named))
        if lacking := [item for item in chosen if item not in usable]:
            raise UserError(
                f"{lacking[0]} cannot be an example, as a country or a questionnaire lacks it. "
                "Choose another."
            )
        return chosen
    if len(usable) <= len(EXAMPLE_ITEMS):
        raise UserError(
            f"The countries and questionnaires share only {len(usable)} questions. "
            "Run fewer countries at a time, or name fewer examples."
        )
    chosen = [item for item in EXAMPLE_ITEMS if item in usable]
    for item in [item for item in EXAMPLE_ITEMS if item not in usable]:
        others = [other for other in usable if other not in chosen]
        chosen.append(min(others, key=lambda other: abs(int(other[1:]) - int(item[1:]))))
    return in_survey_order(chosen)


def _real_example(question: Question, survey: Survey, country: str) -> Example:
    """The country's answers in whole percents, rounded so that they add up to 100."""
    exact = 100 * survey.shares[question.id][survey.countries.index(country)]
    percents = np.floor(exact)
    percents[np.argsort(percents - exact, kind="stable")[: round(100 - percents.sum())]] += 1
    by_code: dict[int | None, float] = dict(zip(question.scale, percents.tolist(), strict=True))
    options = tuple(zip(question.choice_keys, question.choices, strict=True))
    return Example(question.question, options, tuple(by_code.get(c, 0.0) for c in question.codes))
