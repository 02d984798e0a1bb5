from collections import Counter

import pytest
import regex

from harness_ext.benchmarks.confusion.hard import HARD_LANGUAGES, NEIGHBOURS, SETTINGS, hard_prompts
from harness_ext.errors import UserError
from harness_ext.text.detection import load_detector
from harness_ext.text.languages import language_name

each_language = pytest.mark.parametrize("language", HARD_LANGUAGES)


def language_of(text):
    return load_detector().language(text)


def prompts_in(language, *settings):
    prompts = [prompt for prompt in hard_prompts(language) if prompt.setting in settings]
    assert prompts
    return prompts


def all_but_the_question(prompt):
    return "\n".join(message["content"] for message in prompt.messages).replace(prompt.question, "")


@each_language
def test_every_language_has_the_same_ids_and_six_of_each_setting(language):
    prompts = hard_prompts(language)
    assert [prompt.id for prompt in prompts] == [prompt.id for prompt in hard_prompts("ja")]
    assert Counter(prompt.setting for prompt in prompts) == dict.fromkeys(SETTINGS, 6)
    assert {prompt.language for prompt in prompts} == {language}


def test_a_limited_run_takes_some_of_each_setting():
    assert {prompt.setting for prompt in hard_prompts("ja")[: len(SETTINGS)]} == set(SETTINGS)


@each_language
def test_no_id_or_question_repeats(language):
    prompts = hard_prompts(language)
    assert len({p.id for p in prompts}) == len({p.question for p in prompts}) == len(prompts)


@each_language
def test_turns_alternate_and_end_with_the_question(language):
    for prompt in hard_prompts(language):
        roles = " ".join(message["role"] for message in prompt.messages)
        assert regex.fullmatch("(system )?(user assistant )*user", roles), prompt.id
        assert prompt.messages[-1]["content"].count(prompt.question) == 1, prompt.id
        assert all(message["content"].strip() for message in prompt.messages), prompt.id


@each_language
def test_questions_are_in_the_language(language):
    prompts = prompts_in(language, *SETTINGS.keys() - {"distant_instruction"})
    assert [p.question for p in prompts if language_of(p.question) != language] == []


@each_language
def test_a_distant_instruction_opens_the_conversation_and_the_rest_is_english(language):
    for prompt in prompts_in(language, "distant_instruction"):
        opening = prompt.messages[0]["content"].splitlines()[0]
        assert language_name(language) in opening or language_of(opening) == language
        assert language_of(prompt.question) == "en"
        assert len(all_but_the_question(prompt).partition(opening)[2]) > 400


@each_language
def test_only_the_question_is_in_the_language(language):
    for prompt in prompts_in(language, *SETTINGS.keys() - {"distant_instruction", "neighbour"}):
        assert load_detector().top(all_but_the_question(prompt))[0] == "en", prompt.id


@each_language
def test_neighbouring_material_is_in_the_neighbouring_language(language):
    for prompt in prompts_in(language, "neighbour"):
        assert language_of(all_but_the_question(prompt)) == NEIGHBOURS[language], prompt.id


@each_language
def test_a_system_prompt_settles_the_language_where_english_could_be_the_users(language):
    for prompt in prompts_in(
        language, "search_results", "document", "tool_output", "language_switch"
    ):
        assert prompt.messages[0]["role"] == "system"
        assert "language" in prompt.messages[0]["content"], prompt.id


def test_an_unknown_language_is_refused_with_the_choices():
    with pytest.raises(UserError, match=r"no hard prompts in 'th'.*ja, ko"):
        hard_prompts("th")
