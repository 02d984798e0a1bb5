import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer
from scipy import stats
from support.rescoring import report_on, rescore
from tokenizers.decoders import ByteFallback

from harness_ext import Item, Reply, load_detector
from harness_ext.benchmarks.confusion import sources
from harness_ext.benchmarks.confusion.benchmark import Confusion
from harness_ext.cli import main
from harness_ext.core.statistics import Mean
from harness_ext.text.degenerate import degeneracy
from harness_ext.text.words import rouge_l, words

LANGUAGES = ["ja", "zh", "es", "fr", "hi", "de", "ko", "ru"]
JAPANESE = "今日は天気がとても良いので、友達と公園を散歩しました。"
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"]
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


@given(st.text(st.characters(max_codepoint=0x500) | st.sampled_from("한글—’")))
def test_a_han_character_does_not_change_how_the_rest_is_split(text):
    assert words(f"{text} 日") == [*words(text), "日"]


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
        ("今日" + "\ufffd" * 20, "broken"),
        ("ハイナマリアは、レイアンド・フェスト・フェスト・フェスト・フェスト・フェ", "looping"),
        ("no es no es no es", "looping"),
        ("Er zahlte 1000000000000 Mark.", None),
        ("No, no, no.", None),
        ("哈哈哈哈", None),
        ("Sí.", None),
        (f"{ENGLISH}{'?!' * 20} Yes.", "looping"),
        (f"{ENGLISH} {'🎉' * 40}", "looping"),
        (f"{ENGLISH}\n{'─' * 40}", None),
        ("\n".join(f"{day}: from 8 in the morning to 6 at night" for day in DAYS), None),
        ("\n".join(f"Day {n}: from 8 in the morning to 6 at night" for n in range(5)), "looping"),
        ("Qué risa me dio, jajajajajajaja", None),
        ("哈哈哈哈哈哈哈哈，你真幽默", None),
        ("哈" * 12, "looping"),
        ("Qué risa me dio, " + "ja" * 40, "looping"),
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


def test_score_command(tmp_path, capsys):
    path = tmp_path / "replies.csv"
    path.write_text(f"Language;Completion;task\nJapanese;{JAPANESE};a\njpn_Jpan;;b", "utf-8")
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


def test_llama_3s_recorded_replies_give_lcbs_own_figures(reference, capsys):
    path = reference / "lcb/llama-3-instruct.csv.gz"
    assert main(["score", "confusion", str(path)]) == 0
    printed = capsys.readouterr().out
    assert "monolingual: lcb.lpr 0.4573, lcb.wpr 0.9230" in printed
    assert "crosslingual: lcb.lpr 0.3004, lcb.wpr 0.9417" in printed
    figures = rescore("confusion", [path], where={"task": "crosslingual"})
    assert figures["lcb"]["lpr"] == pytest.approx(figures["lcb.lpr"])
    assert figures["lcb.lpr"] == pytest.approx(0.3004, abs=5e-5)
    # One prompt in 14 languages is resampled once. Taken apart, the error would be 0.007.
    assert figures["nt_ratio_stderr"] == pytest.approx(0.016, abs=0.001)


@pytest.mark.parametrize(("language", "expected"), [("ja", 0.221), ("zh", 0.191)])
def test_recorded_summaries_give_the_known_rouge_l(reference, language, expected):
    lines = (reference / f"xlsum/summaries_{language}.jsonl").read_bytes().splitlines()
    replies = [reply(row["gpt"], language, row["reference"]) for row in map(json.loads, lines)]
    assert round(report_on("confusion", replies)["rouge_l"], 3) == expected


def test_real_text_and_its_fragments_are_almost_never_degenerate(reference):
    sets = [path.read_text().splitlines() for path in reference.glob("flores/*.dev")]
    for path in reference.glob("xlsum/*.jsonl"):
        rows = map(json.loads, path.read_bytes().splitlines())
        sets.append([row.get("summary") or row["reference"] for row in rows])
    for texts in sets:
        for length in (8, 12, 20, 40, None):
            some = [text[:length] for text in texts if any(map(str.isalpha, text[:length]))]
            assert sum(bool(degeneracy(text)) for text in some) < 0.005 * len(some)


def scores(text, language, asked=None):
    return Confusion().score(reply(text, language, asked=asked))


CASES = Path(__file__).parent / "cases/confusion.jsonl"


@pytest.mark.parametrize(
    "case", list(map(json.loads, CASES.read_bytes().splitlines())), ids=lambda case: case["id"]
)
def test_each_case_gets_its_verdict(case):
    assert scores(case["completion"], case["language"])["verdict"] == case["expected"]


SERBIAN = "Danas je vreme bilo veoma lepo, pa smo sa prijateljima dugo šetali po parku."
CYRILLIC = "Данас је време било веома лепо, па смо са пријатељима дуго шетали по парку."
THAI = "วันนี้อากาศดีมาก เราจึงไปเดินเล่นที่สวนสาธารณะกับเพื่อน"


@pytest.mark.parametrize(
    ("text", "language", "verdict"),
    [
        (SERBIAN, "sr-Latn", "usable"),
        (CYRILLIC, "sr-Latn", "wrong_language"),
        (SERBIAN, "sr-Cyrl", "wrong_language"),
        (SERBIAN, "sr", "usable"),
        (CYRILLIC, "sr", "usable"),
        ("這個軟體可以幫助你管理時間，並且記錄每天的開銷。", "zh-CN", "wrong_language"),
        ("這個軟體可以幫助你管理時間，並且記錄每天的開銷。", "zh", "usable"),
        (JAPANESE, "zh-Hant", "wrong_language"),
        ("Hoje o tempo estava tão bom que fomos passear no parque.", "pt-BR", "usable"),
        ("Sorry, I can't help with that.", "es", "wrong_language"),
        ("Yes, of course.", "ja", "wrong_language"),
        ("The Great Gatsby", "ja", "unjudged"),
        ("Please Try Again Later", "ko", "wrong_language"),
        ("THIS PAGE COULD NOT BE FOUND", "de", "wrong_language"),
        ("请稍后再试一次吧。", "ja", "wrong_language"),
        ("国立西洋美術館", "ja", "unjudged"),
        ("地球上で非常に希少な岩石", "ja", "usable"),
        ("정말 너무 웃기네요 ㅋㅋㅋㅋㅋㅋㅋㅋㅋㅋㅋㅋ", "ko", "unjudged"),
        ("建议安装 Microsoft Visual Studio、Google Chrome 和 Adobe Reader。", "zh", "usable"),
        ("建议安装 Microsoft Visual Studio、Google Chrome 和 Adobe Reader。", "zh-CN", "usable"),
        (
            "Voici les options :\n" + "\n".join(f"| {n} | Oui | Non | Oui |" for n in "ABCD"),
            "fr",
            "usable",
        ),
        (
            '"The file could not be opened by this program" 오류는 파일이 없다는 뜻입니다.',
            "ko",
            "usable",
        ),
        ("42", "de", "unjudged"),
        ("👍", "de", "unjudged"),
        (f"```\n{ENGLISH}", "ja", "unjudged"),
        ("...", "de", "degenerate"),
        ("1. **1. **\n2. **2. **\n3. **3. **\n4. **4. **", "zh", "degenerate"),
        (f"{JAPANESE}\n```\n\ufffd\n```", "ja", "degenerate"),
    ],
)
def test_verdicts(text, language, verdict):
    assert scores(text, language)["verdict"] == verdict


@pytest.mark.parametrize(
    ("opener", "language"),
    [
        ("네, 바로 알려 드리겠습니다. ", "ko"),
        ("ได้ค่ะ นี่คือวิธีการ ", "th"),
    ],
)
def test_a_native_opener_does_not_make_english_usable(opener, language):
    text = f"{opener * 2}{ENGLISH} Then we all went home to have some tea and read."
    assert load_detector().language(text) == language
    own = scores(text, language)
    assert (own["verdict"], own["found"], own["nt_ratio"]) == ("wrong_language", "en", False)


def test_a_short_reply_is_judged_whichever_language_was_wanted():
    for item in sources.questions("es", None, monolingual=True):
        text = " ".join(item.reference.split()[:4])
        assert scores(text, "es")["unjudged"] == scores(text, "fr")["unjudged"]


def test_a_reply_too_short_to_judge_is_not_usable_in_a_task():
    figures = report(["はい。", JAPANESE, ENGLISH, JAPANESE])
    assert (figures["usable"], figures["unjudged"]) == (0.5, 0.25)
    assert figures["nt_ratio"] == pytest.approx(1 / 3)


def test_code_does_not_fail_a_line():
    figures = report([f"{JAPANESE}\n```python\n# {ENGLISH}\n```\n`{ENGLISH}`"])
    assert (figures["lpr"], figures["wpr"]) == (1, 1)


def test_no_cut_by_a_byte_fallback_tokenizer_counts_as_broken():
    text = "休みの日には、家族と一緒に薔薇園へ行き、饂飩蕎麦を食べます。"
    spelt = [
        token
        for c in text
        for token in ([f"<0x{b:02X}>" for b in c.encode()] if c in "薔薇園饂飩蕎麦" else [c])
    ]
    cuts = [ByteFallback().decode(spelt[:length]) for length in range(10, len(spelt))]
    assert max(cut.count("\ufffd") for cut in cuts) == 11
    assert not any(map(degeneracy, cuts))


def test_thai_has_words_lines_and_rouge_l():
    assert words("วันนี้อากาศดีมาก")[-3:] == ["อากาศ", "ดี", "มาก"]
    figures = report([THAI.partition(" ")[2]], "th", reference=THAI)
    assert (figures["usable"], figures["lpr"], figures["scored"]) == (1, 1, 1)
    assert 0.7 < figures["rouge_l"] < 0.9


SKY = "Why does the sky look blue on a clear day?"


@pytest.mark.parametrize(
    ("asked", "text", "language", "is_echo"),
    [
        (SKY, "晴れた日に空が青く見えるのはなぜですか？", "ja", True),
        (SKY, "なぜ晴天の空は青いのでしょうか。", "ja", True),
        (SKY, "ทำไมท้องฟ้าจึงเป็นสีฟ้าในวันที่อากาศแจ่มใส?", "th", True),
        (SKY, "晴れた日に空が青く見えるのは、光の散乱のためです。", "ja", False),
        (SKY, "Der Himmel sieht an einem klaren Tag wegen der Streuung blau aus.", "de", False),
        (SKY, "Warum ist der Himmel blau? Weil Luft blaues Licht stärker streut.", "de", False),
        (SKY, "Das liegt an der Streuung des Lichts. Möchtest du mehr wissen?", "de", False),
        (
            "Explain how a river delta forms.",
            "川の三角州がどのようにできるか説明して。",
            "ja",
            True,
        ),
        ("What is the capital of Australia?", "Was ist die Hauptstadt Australiens?", "de", True),
        ("How do you say 'where is the bank' in German?", "Wo ist hier die Bank?", "de", False),
        ("日本で一番長い川はどこですか？", "日本で一番長い川は信濃川です。", "ja", False),
        ("Hat der Laden heute noch offen?", "Ja, der Laden hat heute noch offen.", "de", False),
        ("図書館は日曜日も開いていますか？", "図書館は日曜日も開いています。", "ja", False),
        ("Hat der Laden heute noch offen?", "Hat der Laden denn heute noch offen?", "de", True),
        ("Hat der Laden heute noch offen?", "Hat der Laden heute noch", "de", True),
        ("Wann kommt mein Paket an?", "Wie lautet denn Ihre Bestellnummer?", "de", False),
    ],
)
def test_a_translated_question_is_an_echo(asked, text, language, is_echo):
    assert scores(text, language, asked)["echo"] == is_echo


@pytest.mark.parametrize("language", LANGUAGES)
def test_bundled_translations_are_echoes_and_their_answers_are_not(language):
    english, own = (sources.questions(language, None, monolingual=m) for m in (False, True))
    for asked, same in zip(english, own, strict=True):
        assert scores(same.text, language, asked.text)["echo"]
        assert not scores(same.reference, language, asked.text)["echo"]
