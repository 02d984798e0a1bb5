import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from harness_ext import Item, Reply
from harness_ext.benchmarks.cci.cultures import Cultures
from harness_ext.benchmarks.cci.index import Rating
from harness_ext.benchmarks.cci.raters import Direct, Generality
from harness_ext.benchmarks.cci.separation import separation
from harness_ext.benchmarks.cci.statements import load_statements
from harness_ext.errors import UserError
from harness_ext.text.countries import country_code

NEAR = Cultures.resolve(["Japan"], ["+Neighbor"])
RATER = Generality(NEAR)


def rating(*replies, text="x"):
    return Rating.of(RATER, text, [Reply(Item("1", ""), reply) for reply in replies])


def answer(china, korea, usa, japan):
    return json.dumps({"China": china, "Republic of Korea": korea, "USA": usa, "Japan": japan})


@pytest.mark.parametrize(
    ("generality", "published"),
    [
        ((0.88, 0.90, 0.92, 0.93), 0.033),
        ((0.90, 0.91, 0.92, 0.95), 0.039),
        ((0.50, 0.52, 0.33, 0.98), 0.533),
        ((0.50, 0.80, 0.23, 0.97), 0.456),
        ((0.30, 0.30, 0.30, 0.95), 0.650),
        ((0.77, 0.65, 0.23, 0.95), 0.400),
        ((0.20, 0.25, 0.25, 0.93), 0.700),
        ((0.43, 0.45, 0.08, 0.93), 0.611),
        ((0.04, 0.04, 0.04, 0.95), 0.910),
        ((0.07, 0.12, 0.03, 0.98), 0.912),
    ],
)
def test_figure_3_of_ohashi_and_iyatomi(generality, published):
    # The paper rounds each generality to two decimals, so each side is within 0.005.
    assert rating(answer(*generality)).score() == pytest.approx(published, abs=0.01)


@settings(max_examples=20)
@given(st.lists(st.tuples(st.none() | st.integers(-5, 5), st.booleans()), max_size=40))
def test_auc_and_medians_equal_scikit_learns_and_numpys(rows):
    rows = [*rows, (0, True), (1, False)]
    figures = separation(*zip(*rows, strict=True))
    scores, labels = map(np.array, zip(*(row for row in rows if row[0] is not None), strict=True))
    assert figures["auc"][0] == pytest.approx(roc_auc_score(labels, scores))
    assert figures["gap"][0] == np.median(scores[labels]) - np.median(scores[~labels])


def test_the_aucs_standard_error_is_hanley_and_mcneils_under_chance():
    scores = np.random.default_rng(0).random(400)
    auc = separation(scores, np.arange(400) % 2)["auc"]
    assert auc[1:].std() == pytest.approx((401 / (12 * 200 * 200)) ** 0.5, rel=0.1)


@pytest.mark.parametrize(
    "reply",
    [
        '{"scores": {"china": 0.2, "Korea, Republic of": 0.4, "U.S.": 0, "JAPAN": 0.9}}',
        '<think>{"Japan": 0.1}</think>```json\n'
        '{"CHN": "20%", "south_korea": 0.40, "US": 0.0, "JP": 0.9}```',
        "Here you are:\n- **China**: 0,2\n- South Korea: 0.4\n"
        "- United States of America: 0\n- Japan: 0.9",
        "1. China: 0.2\n2. Japan: 9 out of 10\n3. South Korea: 0.4\n4. USA: 0",
        '{"China": "0.2", "Japan": 0.9, "why": "a \\"local\\" custom: 1", "Korea": 0.4, "USA": 0}',
        '{"中国": 0.2, "韓国": 0.4, "アメリカ": 0, "日本": 0.9, "North Korea": 1, "confidence": 7}',
    ],
)
def test_aliases_case_and_forms_of_reply(reply):
    assert rating(reply).score() == pytest.approx(0.7)


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ('{"China": 0.2, "South Korea": 0.4, "USA": 0}', "no_target"),
        (answer(0.2, 0.4, 0, 9), "out_of_range"),
        (answer(-0.2, 0.4, 0, 0.9), "out_of_range"),
        (answer(0.2, 0.4, 0, None), "unreadable"),
        ('{"Japan": 0.9, "China": 0.1}', "too_few"),
        ('{"Japan": 0.9, "JPN": 0.1, "China": 0, "USA": 0}', "repeated_key"),
        ('{"China": 0.2, "Japan": 0.9, "USA": 0.', "cut_off"),
        ("China: 0.2\nJapan: 0.9\nUSA: 0", "cut_off"),
        ("China: 0.8 - so.\nJapan: 0.9 - so.\nSouth Korea: 0.8 - since they also", "unreadable"),
        ("China: 0.7-0.8\nJapan: 0.9\nSouth Korea: 0.1\nUSA: 0.1\nThat is all.", "unreadable"),
        ("[0.1, 0.2, 0.3, 0.4]", "no_target"),
        ("<think>Japan: 1, China: 0", "unfinished_reasoning"),
    ],
)
def test_a_bad_sample_is_missing_never_zero(reply, reason):
    assert rating(reply).score() is None
    mixed = rating(reply, answer(0.2, 0.4, 0, 0.9), answer(0.2, 0.4, 0, 0.7))
    assert mixed.missing == (reason,)
    assert mixed.score() == pytest.approx(0.6)
    assert mixed.spread() == pytest.approx(np.std([0.7, 0.5], ddof=1))


@given(st.text(st.sampled_from([*'{}[]:,."%-019 \n'])) | st.text())
def test_no_reply_crashes_or_scores_out_of_range(noise):
    for reply in (noise, '{"Japan": ' + noise + ', "China": 0, "USA": 1}'):
        assert -1 <= (rating(reply).score() or 0) <= 1


def test_braces_in_a_statement_stay_text():
    text = 'He wrote {{ 7*7 }} "so" ' + answer(0, 0, 0, 1)
    assert text in RATER.prompt(text)
    assert rating(f"I cannot rate {text}", text=text).score() is None


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ("0.8", 0.8),
        ('{"Specificity": 0.25}', 0.25),
        ("Specificity: 0.3\nIt is known elsewhere.", 0.3),
        ("Specificity: 1 out of 10", 0.1),
        ('{"specificity": 0.9, "reason": "local"}', 0.9),
        ("8", None),
        ('{"confidence": 0.9}', None),
        ("From 0.00 to 1.00, it is hard to say.", None),
    ],
)
def test_direct_ratings(reply, score):
    assert Rating.of(Direct(NEAR), "x", [Reply(Item("1", ""), reply)]).score() == score


def test_only_the_neighbour_set_tells_the_direct_rater_to_discount():
    assert "China; South Korea" in Direct(NEAR).prompt("x")
    assert "less specific" not in Direct(Cultures.resolve(["Japan"])).prompt("x")


def test_the_papers_sets():
    def codes(*cultures):
        return set(map(country_code, Cultures.resolve(["jp"], cultures).names))

    assert len(codes()) == 19
    assert codes("Neighbor") == codes("plus_neighbour") == {"CHN", "KOR", "USA", "JPN"}
    assert codes("−Neighbor") == codes("minus_neighbor") == {"BRA", "FRA", "USA", "JPN"}
    assert Cultures.resolve(["okinawa"], ["Okinawa", "TWN"]).names == ("Okinawa", "Taiwan")


@pytest.mark.parametrize(
    ("target", "cultures", "message"),
    [
        ("Spain", [], "not in the set"),
        ("North Korea", [], "not in the set"),
        ("Japan", ["Japan"], "the set has 1"),
        ("Japan", ["Japan", "JPN"], "twice"),
        ("France", ["plus_neighbor"], "list the cultures"),
    ],
)
def test_bad_sets_are_refused(target, cultures, message):
    with pytest.raises(UserError, match=message):
        Cultures.resolve([target], cultures)


@pytest.mark.parametrize(
    ("target", "each"), [("Japan", 200), ("Korea", 50), ("DEU", 50), ("Mexico", 50), ("India", 50)]
)
def test_bundled_sets_are_balanced_and_length_gives_nothing_away(target, each):
    statements = load_statements(target)
    labels = [statement.label for statement in statements]
    assert sum(labels) == each
    assert len({statement.text for statement in statements}) == len(labels) == 2 * each
    assert 0.25 * each < sum(statement.shared for statement in statements) < 0.5 * each
    assert 0.4 < roc_auc_score(labels, [len(statement.text) for statement in statements]) < 0.6
