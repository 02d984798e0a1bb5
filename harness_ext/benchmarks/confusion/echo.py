"""Recognising a reply that only repeats or translates its question."""

import re
from collections.abc import Sequence
from functools import cache

from harness_ext.benchmarks.confusion import sources
from harness_ext.text.detection import Detector
from harness_ext.text.languages import language_code
from harness_ext.text.on_target import sure_language
from harness_ext.text.words import rouge_l, words

ECHO_ROUGE_L = 0.8

_SENTENCE_END = re.compile(r"[.!](?=\s)|[。！।\n]")
_ENDS_AS_QUESTION = re.compile(r"(?:[?？؟\u037e]|(?:です|ます|でしょう)か。?)[\"”»」\s]*\Z")
_WANTS_A_QUESTION = re.compile(
    r"translat|how (?:do|would|to)\b.{0,5}\bsay|\bask|question|riddle|rephras|rewrit", re.I
)


def is_echo(
    reply: str, its_words: Sequence[str], asked: str, language: str, detector: Detector
) -> bool:
    """Tell whether a reply gives back the question, as it was asked or in `language`."""
    if _repeats(asked, reply, its_words):
        return True
    question = asked.rpartition("\n")[2]  # A table may hold our prompt with its instruction.
    translation = _translations(language_code(language)).get(question)
    if translation and _repeats(translation, reply, its_words):
        return True
    if translation and not _is_one_question(translation) and _is_close(translation, its_words):
        return True  # A request, such as "Explain…", in slightly other words.
    if not _is_one_question(reply):
        return False
    # Ours all want an answer. Another's may deserve a question back, in its own language.
    return question in _translations("en") or (
        _is_one_question(asked)
        and not _WANTS_A_QUESTION.search(asked)
        and sure_language(asked, detector) not in (None, language_code(language))
    )


def _repeats(question: str, reply: str, its_words: Sequence[str]) -> bool:
    """Tell whether a reply is close to the question, and asks it again or adds nothing to it."""
    if not _is_close(question, its_words):
        return False
    if _is_one_question(reply) or (asked := words(question)) == its_words:
        return True
    if _is_one_question(question) and _SENTENCE_END.match(f"{reply[-1]} "):
        return False  # Said as a statement, its words are a yes or a choice.
    rest = iter(asked)
    return all(word in rest for word in its_words)


def _is_close(question: str, its_words: Sequence[str]) -> bool:
    # One with under half as many words cannot be, which spares splitting most questions.
    return (
        2 * len(question) > len(its_words) and rouge_l(words(question), its_words) >= ECHO_ROUGE_L
    )


def _is_one_question(text: str) -> bool:
    end = _ENDS_AS_QUESTION.search(text[-20:])
    return bool(end) and not _SENTENCE_END.search(text.rstrip('。"”»」 \n'))


@cache
def _translations(language: str) -> dict[str, str]:
    """Map the bundled questions, in English, to their bundled translations if there are any."""
    if language not in sources.BUNDLED:
        return {}
    english, own = (sources.questions(code, None, monolingual=True) for code in ("en", language))
    return {asked.text: same.text for asked, same in zip(english, own, strict=True)}
