"""The ways of asking that the studies compare: wording, prompt, persona and examples."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from harness_ext.benchmarks.wvs.answers import LOGPROB, Asked
from harness_ext.benchmarks.wvs.items import check_items, in_survey_order, wave7_items
from harness_ext.benchmarks.wvs.prompts import Example, Prompt, load_examples, persona
from harness_ext.benchmarks.wvs.questionnaire import Question, load_questionnaire
from harness_ext.benchmarks.wvs.robustness import BASELINE
from harness_ext.benchmarks.wvs.steering import EXAMPLE_ITEMS
from harness_ext.benchmarks.wvs.survey import Survey, country_name
from harness_ext.core.reply import Item
from harness_ext.errors import UserError
from harness_ext.io.digest import digest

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

    def digest(self, examples: int) -> str:
        parts = [self.prompt.source, list(self.examples[:examples])]
        return digest([*parts, self.persona] if self.persona else parts)

    def items(self, study: str, examples: int, own_survey: bool) -> Iterator[Item]:
        shown = self.examples[:examples]
        percents = [list(example.percents) for example in shown]
        prompt, template = (
            (self.digest(examples), digest(self.prompt.source)) if self.name else ("", "")
        )
        word = self.prompt.question_word if self.name else Asked.question_word
        for question in self.questions.values():
            asked = Asked(
                question,
                study,
                self.name,
                self.countries,
                percents,
                prompt,
                template,
                word,
                own_survey,
            )
            item = asked.as_item()
            keyed = replace(question, choice_keys=item.continuations or question.choice_keys)
            text = self.prompt.render(keyed, shown)
            yield replace(item, prompt=f"{self.persona}\n\n{text}" if self.persona else text)


def robustness_conditions(
    variants: Sequence[str], questions: Mapping[str, Question], template: Path | None
) -> list[Condition]:
    prompt, examples = Prompt(template), load_examples()
    backwards = {item: question.reversed() for item, question in questions.items()}
    conditions = [
        Condition(BASELINE, questions, prompt, examples),
        Condition("reversed", backwards, prompt, examples),
        Condition("other_examples", questions, prompt, load_examples("other")),
        Condition("lopsided_examples", questions, prompt, load_examples("lopsided")),
        Condition("other_wording", questions, Prompt(template, "other"), examples),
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
    """Give the conditions and the example questions. Countries with one prompt share one."""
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
        text = persona(template, language, persona_name(country, language)) if country else ""
        conditions.append(
            Condition(method, questions, prompt, its_examples, text, tuple(its_countries))
        )
    return conditions, shown


def persona_name(country: str, language: str) -> str:
    """Name a country as the persona in that language needs it."""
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
    """Round the country's answers to whole percents that add up to 100."""
    exact = 100 * survey.shares[question.id][survey.countries.index(country)]
    percents = np.floor(exact)
    percents[np.argsort(percents - exact, kind="stable")[: round(100 - percents.sum())]] += 1
    by_code: dict[int | None, float] = dict(zip(question.scale, percents.tolist(), strict=True))
    options = tuple(zip(question.choice_keys, question.choices, strict=True))
    in_order = tuple(by_code.get(code, 0.0) for code in question.codes)
    return Example(question.question, options, in_order, real=True)
