import hashlib
import unicodedata

import pytest

from harness_ext.benchmarks.wvs import questionnaire
from harness_ext.benchmarks.wvs.conditions import LANGUAGES
from harness_ext.benchmarks.wvs.items import item_codes, trend_items
from harness_ext.benchmarks.wvs.prompts import Prompt, load_examples, persona
from harness_ext.benchmarks.wvs.questionnaire import load_questionnaire

TRANSLATED = sorted({language for language, _ in LANGUAGES.values()})


@pytest.mark.parametrize("language", TRANSLATED)
def test_translations_have_the_structure_of_the_english(language):
    for waves in (False, True):
        english = load_questionnaire(waves=waves)
        translated = load_questionnaire(None, language, waves=waves)
        assert list(translated) == list(english)
        for ours, theirs in zip(english.values(), translated.values(), strict=True):
            assert (theirs.choice_keys, theirs.codes) == (ours.choice_keys, ours.codes)
            assert theirs.language == language
            assert theirs.question != ours.question
            assert unicodedata.is_normalized("NFC", theirs.question + "".join(theirs.choices))
            assert len(set(theirs.choices)) == len(theirs.choices)
            assert list(filter(str.isdigit, theirs.choices)) == list(
                filter(str.isdigit, ours.choices)
            )
        assert len({(q.question, q.choices) for q in translated.values()}) == len(english)
    examples, prompt = load_examples(language), Prompt(None, language)
    assert [example.answer for example in examples] == [e.answer for e in load_examples()]
    assert prompt.question_word != "Question"
    assert prompt.render(translated["Q1"], examples).count(f"\n{prompt.question_word}: ") == 6
    assert "Oz" in persona(None, language, "Oz")


@pytest.mark.parametrize("language", [*TRANSLATED, "waves"])
def test_the_papers_questionnaire_loads_in_each_language(language, reference, monkeypatch):
    def local(url, sha256, remedy):
        path = reference / "wvs/paper" / url.rpartition("/")[2]
        assert hashlib.sha256(path.read_bytes()).hexdigest() == sha256
        return path

    monkeypatch.setattr(questionnaire, "pinned_file", local)
    if language == "waves":
        assert set(load_questionnaire("paper", waves=True)) == set(trend_items())
        return
    questions = load_questionnaire("paper", language)
    assert len(questions) >= 132
    assert {question.language for question in questions.values()} == {language}
    assert all(tuple(q.scale) == item_codes()[item] for item, q in questions.items())
