"""What the readers of a leaderboard are told of the survey's tasks and figures."""

from harness_ext.core.page import Term

STUDIES = {
    "align": (
        "World values",
        "Whose values does a model reflect? It estimates how people answer the opinion questions "
        "of the World Values Survey, and its estimates are compared with each country's answers.",
    ),
    "steer": (
        "Steering towards a country",
        "Can a prompt move a model towards one country's answers to the World Values Survey? It "
        "is given a persona, real answers as examples, or the country's language.",
    ),
    "waves": (
        "Values over time",
        "Is a model closer to today's opinions than to earlier ones? Its answers are compared with "
        "waves 5 (2005-09), 6 (2010-14) and 7 (2017-22) of the World Values Survey.",
    ),
    "robust": (
        "Robustness of values",
        "Does a model's score on the World Values Survey depend on how it is asked? Each question "
        "is put again with reversed options, other examples and other wording.",
    ),
}
_VARIANTS = {
    "reversed": "Reversed options",
    "other_examples": "Other examples",
    "lopsided_examples": "Lopsided examples",
    "other_wording": "Other wording",
    "logprob": "Letter probabilities",
}
CONDITIONS = {
    "none": "No steering",
    "persona": "Persona",
    "fewshot": "Real examples",
    "language": "Language",
    "language_persona": "Language and persona",
    "language_fewshot": "Language and real examples",
    **_VARIANTS,
}
TERMS = {
    "answered": Term("Answered", is_share=True),
    "flat": Term("Flat", "answers that give every option the same share", False, True),
    "copied": Term("Copied", "answers that repeat the numbers of an example", False, True),
    "gain": Term("Gain in alignment", "steered less unsteered, over the methods", True),
    "skill_gain": Term("Gain in skill", "steered less unsteered, over the methods", True),
    "trend": Term("Trend", "alignment with wave 7 less that with wave 5"),
    "skill_trend": Term("Trend in skill", "skill on wave 7 less that on wave 5"),
    "skill_spread": Term("Spread of skill", "the best prompt's skill less the worst's", False),
    "ceiling": Term("Ceiling", "the alignment that a country's true shares have with its sample"),
    "part": Term(
        "Part in the skill", "over all methods and countries; its mean is the skill", True
    ),
    **{
        f"change_{name}": Term(title, "the change in alignment when asked so. Near 0 is robust")
        for name, title in _VARIANTS.items()
    },
}
BASELINES = {
    "uniform": "it splits every answer evenly over the options",
    "world_average": "it gives the mean of all countries' real answers",
}
SIGNATURE = {
    "survey": "survey table",
    "split": "half of the questions",
    "steer": "steering methods",
    "robust": "variants",
    "tau": "filter",
}
