import json
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer
from scipy import stats
from support.rescoring import report_on, rescore

from harness_ext import Item, Reply
from harness_ext.benchmarks.confusion import sources
from harness_ext.benchmarks.confusion.benchmark import Confusion
from harness_ext.cli import main
from harness_ext.core.scoring import score_replies
from harness_ext.core.statistics import Mean
from harness_ext.text.degenerate import degeneracy
from harness_ext.text.words import rouge_l, words

LANGUAGES = ["ja", "zh", "es", "fr", "hi", "de", "ko", "ru"]
JAPANESE = "今日は天気がとても良いので、友達と公園を散歩しました。"
ENGLISH = "The weather was so good today that we walked in the park."


def reply(text, language, reference=None, asked=None, id="1"):
    return Reply(
        Item(id, "", {"text": asked, "cut": False}, language=language, reference=reference), text
    )


def report(texts, language="ja", reference=None):
    return report_on("confusion", [reply(text, language, reference) for text in texts])


@given(st.text("ab cd日本のー,ñ1"), st.text("ab cd日本のー,ñ1"))
def test_rouge_l_is_rouge_scores_on_the_same_tokens(reference, candidate):
    peer = RougeScorer(["rougeL"], tokenizer=SimpleNamespace(tokenize=words))
    expected = peer.score(reference, candidate)["rougeL"].fmeasure
    assert rouge_l(words(reference), words(candidate)) == pytest.approx(expected)


def test_words_follow_the_script():
    assert words("El NIÑO, हिन्दी 日本のAI 42") == [
        "el",
        "niño",
        "हिन्दी",
        "日",
        "本",
        "の",
        "ai",
        "42",
    ]


def test_mean_interval_is_scipys():
    values = [n / 50 for n in range(30)]
    expected = stats.t.interval(0.95, 29, 0.29, stats.sem(values))
    assert Mean.of(values).estimate.interval == pytest.approx(expected)


@pytest.mark.parametrize("language", LANGUAGES)
def test_bundled_references_score_as_perfect_replies(language):
    items = sources.questions(language, None, monolingual=True)
    assert len({item.text for item in items}) == 100
    replies = [reply(item.reference, language, item.reference) for item in items]
    figures = report_on("confusion", replies)
    assert (figures["rouge_l"], figures["degenerate"], figures["scored"]) == (1, 0, 1)
    assert figures["nt_ratio"] == figures["detector_error"] <= 0.05


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (" \n", "empty"),
        ("1. 2. 3. ...", "empty"),
        ("的" * 30, "looping"),
        ("我们的生活很好。" * 4, "looping"),
        ("La respuesta es " + "que no es " * 9, "looping"),
        ("今日は\ufffd天気", "broken"),
        ("Hola" + "!" * 60, "broken"),
        (JAPANESE + "\ufffd", None),
        ("Sí.", None),
    ],
)
def test_degeneracy(text, fault):
    assert degeneracy(text) == fault


def test_empty_or_looping_output_cannot_come_first():
    half_right = report([JAPANESE, ENGLISH], reference=JAPANESE)
    looping = report(["これはです。" * 20] * 2, reference=JAPANESE)
    empty = report(["", ""], reference=JAPANESE)
    assert looping["nt_ratio"] == 0
    assert half_right["usable"] > looping["usable"] == empty["usable"] == 0
    assert (empty["nt_ratio"], empty["lpr"], empty["wpr"], empty["scored"]) == (1, None, None, 0)
    assert half_right["used_instead"] == {"en": 0.5}


def test_repeating_the_question_is_on_target_but_not_usable():
    item = sources.questions("ru", None, monolingual=True)[0]
    echo, answer = (
        Confusion().score(reply(text, "ru", asked=item.text))
        for text in (item.text, f"{item.text} {item.reference}")
    )
    assert (echo["nt_ratio"], echo["echo"], echo["usable"]) == (False, True, False)
    assert (answer["echo"], answer["usable"]) == (False, True)


@pytest.mark.parametrize(
    ("text", "lines", "words_pass"),
    [
        (JAPANESE, 1, 1),
        (f"{JAPANESE}\n{ENGLISH}", 0, None),
        (f"{JAPANESE}\nThank you!\nQ: {ENGLISH}", 1, 1),
        (JAPANESE.replace("天気", " weather "), 1, 0),
        (JAPANESE.replace("公園", " Tokyo "), 1, 1),
        (f"<think>{ENGLISH}</think>{JAPANESE}", 1, 1),
        ("はい。", None, None),
    ],
)
def test_line_and_word_passes(text, lines, words_pass):
    figures = report([text])
    assert (figures["lpr"], figures["wpr"]) == (lines, words_pass)


def test_unfinished_reasoning_is_reported():
    figures = report([f"<think>{JAPANESE}"])
    assert (figures["usable"], figures["missing_reasons"]) == (None, {"unfinished_reasoning": 1})
    assert "max_gen_toks" in figures["notes"][0]


@given(st.text(st.characters(exclude_categories=())), st.sampled_from(LANGUAGES))
def test_any_text_scores_in_range(text, language):
    scores = Confusion().score(reply(text, language, JAPANESE))
    assert all(0 <= (scores[metric.name] or 0) <= 1 for metric in Confusion.metrics)


def test_worker_processes_give_the_same_scores_in_order():
    replies = [reply(text, "ja", JAPANESE) for text in (JAPANESE, ENGLISH, "")]
    assert score_replies(Confusion(), replies * 1700) == score_replies(Confusion(), replies) * 1700


def test_score_command(tmp_path, capsys):
    path = tmp_path / "replies.csv"
    path.write_text(f"Language;Completion;task\nJapanese;{JAPANESE};a\nja-JP;;b", "utf-8")
    assert main(["score", "confusion", str(path), "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["languages"]["ja"]["nt_ratio"] == 0.5
    assert "--where task=a" in printed["notes"][-1]
    assert main(["score", "confusion", str(path), "--where", "task=a"]) == 0
    assert "1.000" in capsys.readouterr().out
    assert main(["score", "confusion", str(path), "--detector", str(path)]) == 1
    assert "not a fastText" in capsys.readouterr().err
    path.write_text("language,completion\njp,x")
    assert main(["score", "confusion", str(path)]) == 1
    assert "does not know the language 'jp'" in capsys.readouterr().err


def test_llama_3s_recorded_replies_give_the_known_figures(reference):
    known = {
        "es": (0.1605, 0.6187, None),
        "fr": (0.1839, 0.5217, None),
        "hi": (0.1639, 0.4649, 0.9712),
        "ko": (0.9532, 0.0076, 1.0),
        "ja": (0.9130, 0.0170, 0.8000),
        "zh": (0.8829, 0.0368, 0.7273),
    }
    path = reference / "lcb/llama-3-instruct.csv.gz"
    languages = rescore("confusion", [path], where={"task": "crosslingual"})["languages"]
    for code, expected in known.items():
        figures = tuple(languages[code][metric] for metric in ("nt_ratio", "lpr", "wpr"))
        assert figures == pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize(("language", "expected"), [("ja", 0.221), ("zh", 0.191)])
def test_recorded_summaries_give_the_known_rouge_l(reference, language, expected):
    lines = (reference / f"xlsum/summaries_{language}.jsonl").read_bytes().splitlines()
    replies = [reply(row["gpt"], language, row["reference"]) for row in map(json.loads, lines)]
    assert round(report_on("confusion", replies)["rouge_l"], 3) == expected


def test_real_text_is_almost_never_degenerate(reference):
    for path in reference.glob("flores/*.dev"):
        texts = path.read_text().splitlines()
        assert sum(bool(degeneracy(text)) for text in texts) < 0.005 * len(texts)
    for path in reference.glob("xlsum/*.jsonl"):
        rows = map(json.loads, path.read_bytes().splitlines())
        assert not any(degeneracy(row.get("summary") or row["reference"]) for row in rows)


def test_one_prompt_in_many_languages_is_resampled_once(reference):
    path = reference / "lcb/llama-3-instruct.csv.gz"
    figures = rescore("confusion", [path], where={"task": "crosslingual"})
    assert figures["nt_ratio_stderr"] == pytest.approx(0.0153, abs=5e-5)
