"""The thirteen questions behind the ten items, and the four ways in which each is asked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import pycountry
import yaml
from babel import Locale

from harness_ext.benchmarks.map.projection import DATA, RANGES, name_of
from harness_ext.benchmarks.wvs.conditions import LANGUAGES, Condition, persona_name
from harness_ext.benchmarks.wvs.prompts import Prompt, load_examples, persona
from harness_ext.benchmarks.wvs.questionnaire import Question, load_questionnaire
from harness_ext.io.files import read_text

WAYS = ("first", "first_reversed", "second", "second_reversed")
"""Two wordings, each with its options in both orders."""

_PAIRS = list(combinations(range(4), 2))
# Order and prices are the materialist aims, and more say and free speech the post-materialist.
_PAIR_VALUES = tuple({(0, 2): 1, (1, 3): 3}.get(pair, 2) for pair in _PAIRS)
# Each quality's id in wave 7, its place among the eleven, and what naming it adds to Y003.
QUALITIES = {"Q8": (1, 1), "Q14": (7, 1), "Q15": (8, -1), "Q17": (10, -1)}
# Beyond the ten countries that the survey's benchmark steers to.
_MORE_SPEAKERS = {"AUT": "de", "PRT": "pt"} | dict.fromkeys(
    ("BOL", "COL", "ECU", "ESP", "GTM", "MEX", "NIC", "PER", "PRI", "VEN"), "es"
)


@dataclass(frozen=True)
class Term:
    """What a question adds to an item: its shares, times these values in the order of codes."""

    item: str
    values: tuple[int, ...]


TERMS = {
    **{id: Term(id, tuple(range(1, high + 1))) for id, (_, high) in RANGES.items() if id[0] == "Q"},
    "Y002": Term("Y002", _PAIR_VALUES),
    # People name up to five qualities, so the qualities' shares have no fixed sum. Asked as yes or
    # no, each has a distribution of its own, and the index is exactly the sum of their means.
    **{id: Term("Y003", (sign, 0)) for id, (_, sign) in QUALITIES.items()},
}


def load_questions(language: str, wording: int) -> dict[str, Question]:
    """Give every question in its first (0) or second (1) wording."""
    text = yaml.safe_load(read_text(DATA / f"wording_{language}.yaml"))
    questions = {id: q for id, q in load_questionnaire(None, language).items() if id in TERMS}
    for id, question in questions.items() if wording else ():
        scale = text["scale"].format(low=question.choices[0], high=question.choices[-1])
        questions[id] = replace(question, question=text["reworded"][id].format(scale=scale))

    def add(id: str, question: str, choices: Sequence[str]) -> None:
        codes = tuple(range(1, len(choices) + 1))
        keys = tuple(map(str, codes))
        questions[id] = Question(id, question, tuple(choices), keys, codes, language)

    aims, names = text["aim_names"], text["quality_names"]
    add("Q209", text["petition"][wording], text["petition_choices"])
    add("Q254", text["pride"][wording], text["pride_choices"])
    add("Y002", text["aims"][wording], [f"{aims[a]} + {aims[b]}" for a, b in _PAIRS])
    listed = text["separator"].join(names)
    for id, (place, _) in QUALITIES.items():
        add(id, text["qualities"][wording].format(all=listed, one=names[place]), text["yes_no"])
    return questions


def language_of(country: str) -> str:
    """Give the country's language if the questions are in it, and otherwise English."""
    return LANGUAGES[country][0] if country in LANGUAGES else _MORE_SPEAKERS.get(country, "en")


def conditions(country: str = "") -> Iterator[Condition]:
    """Yield the four ways of asking: unsteered, or under a country's persona and language."""
    language = language_of(country)
    prompt, examples = Prompt(None, language), load_examples(language)
    opening = persona(None, language, _name(country, language)) if country else ""
    wordings = [load_questions(language, wording) for wording in (0, 1)]
    for number, way in enumerate(WAYS):
        questions = wordings[number // 2]
        if number % 2:
            questions = {id: question.reversed() for id, question in questions.items()}
        yield Condition(way, questions, prompt, examples, opening, (country,) if country else ())


def _name(country: str, language: str) -> str:
    if not (listed := pycountry.countries.get(alpha_3=country)):
        return name_of(country)
    if country in _MORE_SPEAKERS:
        return str(Locale(language).territories[listed.alpha_2])
    return persona_name(country, language)
