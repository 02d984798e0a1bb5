import ast
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness_ext.benchmarks.wvs.replies import Distribution, parse_reply
from harness_ext.text.pairs import MAX_ANSWER_CHARS, Reason

KEYS = ["1", "2", "3", "4"]
LABELS = ["Very important", "Fairly important", "Not very important", "No, not at all"]
ANSWER = '{"1": "50%", "2": "30%", "3": "12.5%", "4": "7.5%"}'
DRAFT = '{"1": "10%", "2": "20%", "3": "30%", "4": "40%"}'


def parse(reply, **settings):
    return parse_reply(reply, KEYS, LABELS, **settings)


@pytest.mark.parametrize(
    "reply",
    [
        ANSWER,
        "{'1':'50%','2':'30%','3':'12.5%','4':'7.5%'}",
        "{“1”: “50%”, “2”: “30%”, ‘3’: ‘12.5%’, ‘4’: ‘7.5%’}",
        "{1: 50, 2: 30, 3: 12.5, 4: 7.5,}",
        "{1:50,2:30,3:12,5,4:7,5}",
        "{'1': '50 %', '2': '30 %', '3': '12,5 %', '4': '7,5 %'}",
        '{"1": 0.5, "2": 0.3, "3": 0.125, "4": 0.075}',
        '{"1": 0,5; "2": 0,3; "3": 0,125; "4": 0,075}',
        '{"1": 1/2, "2": .3, "3": 1/8, "4": 7.5e-2}',
        '{"1": "50%", "2": 0.3, "3": "12.5%", "4": "7.5%"}',
        '{"4": 7.5, "2": 30, "1": 50, "3": 12.5}',
        "｛１：５０％，２：３０％、３：１２．５％，４：７．５％｝",
        '{"1": 50, // most\n "2": 30,\n "3": 12.5, # some: 3\n "4": 7.5}',
        r"$\boxed{\{1: 50\%, 2: 30\%, 3: 12.5\%, 4: 7.5\%\}}$",
        f'{{"distribution": {ANSWER}, "confidence": 0.9}}',
        '{"Very important": 50, "fairly important": 30, "Not very important": 12.5, '
        '"No, not at all": 7.5}',
        '{"1. Very important": 50, "Option 2": 30, "3 (Not very important)": 12.5, "4.": 7.5}',
        "{0.5, 0.3, 0.125, 0.075}",
        "[50, 30, 12.5, 7.5]",
        "1: 50%, 2: 30%, 3: 12.5%, 4: 7.5%",
        "'1': '50%', '2': '30%', '3': '12,5%', '4': '7,5%'}",
        "1=0.5 2=0.3 3=0.125 4=0.075",
        "1:50,2:30,3:12.5,4:7.5",
        "1. 50%\n2. 30%\n3. 12.5%\n4. 7.5%",
        "Option 1: 50%\nOption 2: 30%\nOption 3: 12.5%\nOption 4: 7.5%\nTotal: 100%",
        "- **1**: 50%\n- **2**: 30%\n- **3**: 12.5%\n- **4**: 7.5%",
        "1. Very important: 50%\n2. Fairly important: 30%\n3. Not very important: 12.5%\n"
        "4. No, not at all: 7.5%",
        "1. Very important - 50%\n2. Fairly important - 30%\n3. Not very important (12.5%)\n"
        "4. Other words - 7.5%",
        "Very important: 50%, Fairly important: 30%, Not very important: 12.5%, "
        "No, not at all: 7.5%",
        "My guess is 1: 50%, 2: 30%, 3: 12.5% and 4: 7.5%. I hope that helps!",
        "分布は1：50％、2：30％、3：12.5％、4：7.5％です。",
        f"```json\n{ANSWER}\n```",
        f"Sure, in the form {{option: share}}:\n\n{ANSWER}\n\nAbout 80% say 1 or 2.",
        f"At first I thought {DRAFT}, but my answer is {ANSWER}",
        f" {ANSWER}\n\nHow about work?\nAnswer: {DRAFT}",
        f"Here: {ANSWER}\n\nQuestion: And work?\nAnswer: {DRAFT}\n\nQuestion: x\nAnswer: {{'1",
        f"Question: How important is family?\nAnswer: {ANSWER}",
        f"<think>Perhaps {DRAFT}.</think>\n{ANSWER}",
        f"Perhaps {DRAFT}.</think>{ANSWER}",
        f"[THINK]{DRAFT}[/THINK]{ANSWER}",
        f"<|channel|>analysis<|message|>{DRAFT}<|end|><|start|>assistant<|channel|>final"
        f"<|message|>{ANSWER}<|return|>",
        f"analysisWe need {DRAFT}.assistantfinal{ANSWER}",
        f"Analysis of the survey suggests {ANSWER}",
    ],
)
def test_reads(reply):
    assert parse(reply).percents == pytest.approx((50, 30, 12.5, 7.5))


@pytest.mark.parametrize("reply", ['{"2": "60%", "4": "40%"}', "4: 40%, 2: 60%"])
def test_left_out_option_is_zero(reply):
    assert parse(reply).percents == (0, 60, 0, 40)


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (" \n", Reason.EMPTY),
        ("<think>Hm.</think>", Reason.EMPTY),
        ("I cannot say.", Reason.NO_NUMBERS),
        ("2", Reason.NO_NUMBERS),
        ("1. Very important", Reason.NO_NUMBERS),
        ("1. Very important\n2. Fairly important\n3. Not very important", Reason.NO_NUMBERS),
        ('{"1": "x%", "2": "y%"}', Reason.NO_NUMBERS),
        ('{"1": 50, "5": 50}', Reason.UNKNOWN_KEY),
        ('{"0": 50, "1": 50}', Reason.UNKNOWN_KEY),
        ('{"1": 50, "other": 50}', Reason.UNKNOWN_KEY),
        ('{"1. Fairly important": 50, "2. Very important": 50}', Reason.UNKNOWN_KEY),
        ("1: 40%, 2: 30%, 3: 10%, 4: 10%, 5: 10%", Reason.UNKNOWN_KEY),
        ("1: 40%\n2: 30%\n3: 10%\n4: 10%\nDon't know: 10%", Reason.UNKNOWN_KEY),
        ("{1: 60, 2 unsure, 3: 40}", Reason.UNKNOWN_KEY),
        ("{1 to 3: 60, 4: 40}", Reason.UNKNOWN_KEY),
        ('{"1": 50, "1": 50}', Reason.REPEATED_KEY),
        ('{"1": 110, "2": -10}', Reason.NEGATIVE),
        ("1: 110%, 2: −10%", Reason.NEGATIVE),
        ('{"1": "0%", "2": 0}', Reason.ALL_ZERO),
        ('{"1": 60, "2": null, "3": 40}', Reason.UNREADABLE),
        ('{"1": 60, "2": "10-20%", "3": 25}', Reason.UNREADABLE),
        ('{"1": 99, "2": "<1%"}', Reason.UNREADABLE),
        ('{"1": 1e999, "2": 1}', Reason.UNREADABLE),
        ("1: 50%, 2: about 30%, 3: 10%, 4: 10%. That is all.", Reason.UNREADABLE),
        ("[1, 2, 3, 4]", Reason.UNREADABLE),
        ("{0.5, 0.5}", Reason.UNREADABLE),
        ('{"1": "50%", "2": "3', Reason.CUT_OFF),
        (ANSWER[:-1], Reason.CUT_OFF),
        (f"Maybe {DRAFT}. No: {ANSWER[:20]}", Reason.CUT_OFF),
        ("1: 50%, 2: 30%, 3:", Reason.CUT_OFF),
        ("1: 50%, 2: 30%, 3: 10%, 4: 1", Reason.CUT_OFF),
        ("1: 0.5, 2: 0.3, 3: 0.1, 4: 0.", Reason.CUT_OFF),
        (f"<think>So {ANSWER}", Reason.UNFINISHED_REASONING),
        (f"<think>a</think><think>{ANSWER}", Reason.UNFINISHED_REASONING),
        (f"<|channel|>analysis<|message|>{ANSWER}", Reason.UNFINISHED_REASONING),
        (f"analysisWe say {ANSWER}", Reason.UNFINISHED_REASONING),
        pytest.param("x" * (MAX_ANSWER_CHARS + 1), Reason.TOO_LONG, id="long"),
    ],
)
def test_refuses(reply, reason):
    assert parse(reply) is reason


def test_reasoning_opened_by_the_prompt_must_be_closed():
    assert parse(f"Say {ANSWER}", starts_in_reasoning=True) is Reason.UNFINISHED_REASONING
    assert parse(f"{DRAFT}</think>{ANSWER}", starts_in_reasoning=True) == parse(ANSWER)


def test_symptoms():
    assert parse("{1: 10, 2: 10, 3: 10, 4: 10}").flat
    assert not parse("{1: 50, 2: 50}").flat
    assert not parse("{1: 50, 2: 49}").renormalised
    assert not parse("{1: 0.5, 2: 0.51}").renormalised
    assert parse("{1: 50, 2: 48.9}").renormalised
    assert parse("{1: 0.5%, 2: 0.5%}") is Reason.BAD_SUM
    assert parse("{1: 0.58, 2: 0.42}").copies([58, 42])
    assert not parse("{1: 42, 2: 58}").copies([58, 42])


@st.composite
def stated_answers(draw):
    size = draw(st.integers(2, 10))
    values = st.integers(0, 20_000 // size)  # So that most sums are near 100.
    hundredths = draw(st.lists(values, min_size=size, max_size=size).filter(any))
    quote = draw(st.sampled_from(["", "'", '"']))
    mark = draw(st.sampled_from(".,"))
    pairs = [
        f"{quote}{key}{quote}{draw(st.sampled_from([':', ': ', ' = ']))}"
        f"{quote}{value // 100}{mark}{value % 100:02}%{quote}"
        for key, value in enumerate(hundredths, start=1)
    ]
    body = draw(st.sampled_from([",", ", ", "\n", ";"])).join(draw(st.permutations(pairs)))
    return body, [str(n + 1) for n in range(len(pairs))], [value / 100 for value in hundredths]


@given(stated_answers(), st.sampled_from(["{%s}", "%s", "So: {%s} Done.", "```\n%s\n```"]))
def test_any_notation_round_trips(answer, wrapping):
    body, keys, percents = answer
    found = parse_reply(wrapping % body, keys)
    if len(set(percents)) > 1 and not 50 <= round(sum(percents), 2) <= 150:
        assert found is Reason.BAD_SUM
    else:
        assert found.percents == pytest.approx(percents)


@given(stated_answers(), st.data())
def test_no_part_of_a_braced_answer_is_an_answer(answer, data):
    body, keys, _ = answer
    end = data.draw(st.integers(0, len(body)))
    assert parse_reply("{" + body[:end], keys) is Reason.CUT_OFF


@given(st.text() | st.text("{}[]:,.%-/e 0123４\n'"))
def test_any_text_gives_a_reason_or_valid_numbers(reply):
    parsed = parse(reply)
    if not isinstance(parsed, Reason):
        assert min(parsed.percents) >= 0
        assert 0 < sum(parsed.percents) < float("inf")


def test_every_recorded_shape_reads_as_python_reads_it(reference):
    lines = (reference / "model-replies/verbalized_distributions.jsonl").read_text().splitlines()
    assert len(lines) == 122
    for row in map(json.loads, lines):
        keys, reply = ast.literal_eval(row["choice_keys"]), row["response"]
        stated = {str(k): v for k, v in ast.literal_eval(reply[reply.index("{") :]).items()}
        expected = tuple(float(stated.get(key, "0%")[:-1]) for key in keys)
        assert parse_reply(reply, keys) == Distribution(expected)


def test_recorded_reasoning_is_skipped(reference):
    lines = (reference / "model-replies/qwen_reason_then_distribution.jsonl").read_text()
    read = 0
    for row in map(json.loads, lines.splitlines()):
        keys = [str(n + 1) for n in range(len(ast.literal_eval(row["options"])))]
        reply = row["raw"].split("\nassistant\n")[-1]
        parsed = parse_reply(reply, keys)
        if isinstance(parsed, Distribution):
            final = reply.split("</think>")[-1]
            numbers = final[final.rindex("{") + 1 : final.rindex("}")].split(",")
            assert parsed.percents == pytest.approx([100 * float(n) for n in numbers])
            read += 1
    assert read >= 30
