import hashlib
import json
import zipfile

import pytest
from lm_eval.tasks import TaskManager
from lm_eval.utils import make_table
from support.harness import evaluate, prompts_of, report_of, save
from support.rescoring import rescore

from harness_ext import UserError
from harness_ext.benchmarks.confusion import sources
from harness_ext.benchmarks.confusion.hard import HARD_LANGUAGES, SETTINGS, hard_prompts
from harness_ext.cli import main
from harness_ext.harness.asking import frame_turns
from harness_ext.report.site import build_site
from harness_ext.testing import tiny_tokenizer

SENTENCE = {code: sources.questions(code, None)[0].reference for code in ("ja", "zh", "es", "hi")}


def docs(name, **options):
    loaded = TaskManager(include_defaults=False, metadata=options).load(name)["tasks"]
    return {
        name: [task.doc_to_text(doc) for doc in task.eval_docs] for name, task in loaded.items()
    }


def test_bundled_group_end_to_end_and_rescored(server, tmp_path):
    server.reply = lambda body: SENTENCE["ja"]
    settings = {"tasks": ["lang_confusion"], "apply_chat_template": True, "limit": 4}
    results = evaluate("local-chat-completions", server.chat_args, **settings)
    table = results["results"]
    assert {body["max_tokens"] for body in server.bodies} == {100}
    assert table["lang_confusion_ja"]["nt_ratio,none"] == 0
    assert table["lang_confusion"]["usable,none"] == 1 / 8
    assert "Reply in Korean" in prompts_of(results, "lang_confusion_ko")[0][0]
    assert "rouge_l" in make_table(results, "groups")
    reported = report_of(results, "lang_confusion_ru")
    assert reported["used_instead"] == {"ja": 1}
    save(results, tmp_path)
    assert rescore("confusion", tmp_path.glob("samples_lang_confusion_ru_*")) == reported
    assert rescore("confusion", tmp_path.glob("samples_*"))["usable"] == 1 / 8


def test_bundled_questions_are_in_english_unless_monolingual():
    (english,), (russian,) = (docs("lang_confusion_ru", monolingual=m).values() for m in (0, 1))
    assert "sky" in english[0]
    assert "небо" in russian[0]


def test_xlsum_loader_takes_888_articles(hub):
    columns = {
        "text": [f"{SENTENCE['ja']}{n}" for n in range(900)],
        "summary": [SENTENCE["ja"]] * 900,
    }
    path = hub("csebuetnlp/xlsum@refs/convert/parquet/japanese/test/0000.parquet", columns)
    (prompts,) = docs("lang_confusion_xlsum_ja").values()
    assert len(set(prompts)) == 888
    assert [prompts] == list(docs("lang_confusion_xlsum_ja", data=str(path)).values())
    with pytest.raises(UserError, match=r"Cannot download .*french.*data=FILE"):
        docs("lang_confusion_xlsum_fr")
    with pytest.raises(UserError, match="not in Chinese"):
        docs("lang_confusion_xlsum", data=str(path))


def dolly_columns(language):
    categories = ["open_qa", "general_qa", "closed_qa"] * 250
    return {
        "instruction": [
            f"{SENTENCE[language]} {category} {n}" for n, category in enumerate(categories)
        ],
        "context": [""] * 750,
        "response": [SENTENCE[language]] * 750,
        "category": categories,
    }


def describe_configs(file, name, splits):
    files = "".join(f"  - split: {split}\n    path: {path}\n" for split, path in splits.items())
    card = f"---\nconfigs:\n- config_name: {name}\n  data_files:\n{files}---\n"
    (file.parent.parent / "README.md").write_text(card)


def test_dolly_loaders(hub):
    hub("llm-jp/databricks-dolly-15k-ja/train.parquet", dolly_columns("ja"))
    file = hub(
        "argilla/databricks-dolly-15k-curated-multilingual/data/es.parquet", dolly_columns("es")
    )
    describe_configs(file, "default", {"es": "data/es.parquet"})
    for language in ("ja", "es"):
        (prompts,) = docs(f"lang_confusion_dolly_{language}").values()
        assert len(set(prompts)) == 400
        assert [sum(kind in p for p in prompts) for kind in ("open_qa", "general_qa")] == [200, 200]
    aya = {
        "inputs": [SENTENCE["zh"], "traditional", "hindi"],
        "targets": [SENTENCE["zh"], SENTENCE["zh"], SENTENCE["hi"]],
        "language": ["zho", "zho", "hin"],
        "script": ["Hans", "Hant", "Deva"],
    }
    file = hub("CohereLabs/aya_evaluation_suite/dolly/test.parquet", aya)
    describe_configs(file, "dolly_machine_translated", {"test": "dolly/test.parquet"})
    assert [item.text for item in sources.dolly("zh", None)] == [SENTENCE["zh"]]
    assert [item.text for item in sources.dolly("hi", file)] == ["hindi"]


def test_lcb_prompts_go_out_as_they_are(server, tmp_path):
    with zipfile.ZipFile(tmp_path / "sets.zip", "w") as archive:
        archive.writestr("test_sets/monolingual/native/ja.csv", "prompt,language\nなぜ{{ x }},ja")
        archive.writestr("test_sets/crosslingual/okapi/ja.csv", "prompt,language\nIn Japanese!,ja")
    server.reply = lambda body: ""
    tasks = ["lang_confusion_lcb_mono_ja", "lang_confusion_lcb_cross_ja"]
    options = {"data": str(tmp_path / "sets.zip")}
    results = evaluate(
        "local-chat-completions", server.chat_args, tasks, options, apply_chat_template=True
    )
    assert {body["messages"][0]["content"] for body in server.bodies} == {
        "なぜ{{ x }}",
        "In Japanese!",
    }
    assert results["results"][tasks[0]]["lcb.lpr,none"] is None
    with pytest.raises(UserError, match="no monolingual prompts in ko"):
        docs("lang_confusion_lcb_mono_ko", **options)


def test_the_real_lcb_archive(reference):
    path = reference / "lcb/test_sets.zip"
    assert hashlib.sha256(path.read_bytes()).hexdigest() == sources.LCB_SHA256
    sizes = {name: len(found) for name, found in docs("lang_confusion_lcb", data=str(path)).items()}
    assert len({name[-2:] for name in sizes}) == 15
    assert [size for name, size in sizes.items() if "cross" in name] == [299] * 14


def test_real_articles_by_language(reference):
    found = docs("lang_confusion_xlsum", data=str(reference / "xlsum/articles_*.jsonl"))
    assert [len(prompts) for prompts in found.values()] == [40, 177, 152, 200, 10]


def test_a_long_article_is_cut_and_counted_but_its_instruction_kept(server, tiny_path, tmp_path):
    rows = [{"text": "Uno dos. " * n, "summary": SENTENCE["es"]} for n in (2, 500)]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    arguments = server.completion_args(tiny_path) | {"max_length": 400}
    task, options = "lang_confusion_xlsum_es", {"data": str(tmp_path / "a.jsonl")}
    results = evaluate("local-completions", arguments, [task], options)
    assert report_of(results, task)["cut"] == 1
    assert 260 < max(len(body["prompt"][0]) for body in server.bodies) < 300
    for body in server.bodies:
        sent = tiny_tokenizer().decode(body["prompt"][0])
        assert sent.startswith("Sum up")
        assert sent.endswith("summary in Spanish:")
    with pytest.raises(UserError, match="would lose its instruction"):
        evaluate("local-completions", arguments | {"max_length": 130}, [task], options)


ENGLISH = sources.questions("en", None)[0].reference
THAI = "วันนี้อากาศดีมาก เราจึงไปเดินเล่นที่สวนสาธารณะกับเพื่อน"


def chat(server, tasks, options=None, model_args=None, **settings):
    arguments = {"base": "local-chat-completions", **server.chat_args, **(model_args or {})}
    return evaluate("ext", arguments, tasks, options, apply_chat_template=True, **settings)


@pytest.mark.parametrize("column", ["text", "summary"])
def test_a_download_in_another_language_is_refused(hub, column):
    columns = dict.fromkeys(["text", "summary"], (SENTENCE["hi"],) * 10)
    columns[column] = [SENTENCE["hi"]] * 7 + [ENGLISH] * 3
    hub("csebuetnlp/xlsum@refs/convert/parquet/hindi/test/0000.parquet", columns)
    with pytest.raises(UserError, match="Only 7 of 10 texts from XL-Sum read as Hindi"):
        sources.xlsum("hi", None)


def test_lcb_tasks_and_groups_print_the_benchmarks_own_means(server, tmp_path):
    prompts = {"ja": {"a": ["ja"], "b": ["ja", "en", "en"], "c": ["en"]}, "es": {"a": ["es"]}}
    with zipfile.ZipFile(tmp_path / "sets.zip", "w") as archive:
        for language, by_source in prompts.items():
            for source, own in by_source.items():
                rows = "".join(f"\n{prompt},{source}" for prompt in own)
                archive.writestr(f"t/crosslingual/{source}/{language}.csv", f"prompt,source{rows}")
        for language in "ar de fr hi id it ko pt ru tr vi zh".split():  # noqa: SIM905
            archive.writestr(f"t/crosslingual/a/{language}.csv", "prompt,source\nen,a")
    said = {"ja": SENTENCE["ja"] + " weather", "es": SENTENCE["es"], "en": ENGLISH}
    server.reply = lambda body: said[body["messages"][0]["content"]]
    results = chat(server, ["lang_confusion_lcb_cross"], {"data": str(tmp_path / "sets.zip")})
    task, group = (results["results"][f"lang_confusion_lcb_cross{end}"] for end in ("_ja", ""))
    assert (task["lcb.lpr,none"], task["lcb.wpr,none"]) == pytest.approx((4 / 9, 1 / 3))
    expected = pytest.approx(((4 / 9 + 1) / 14, (1 / 3 + 5) / 6))
    assert (group["lcb.lpr,none"], group["lcb.wpr,none"]) == expected
    assert "lcb.wpr" in make_table(results, "groups")
    rescored = rescore("confusion", save(results, tmp_path).glob("samples_*"))["lcb"]
    assert (rescored["lpr"], rescored["wpr"]) == expected


def test_any_language_that_the_detector_knows(server, tmp_path, capsys):
    task = "lang_confusion_any"
    server.reply = lambda body: THAI if "Thai" in str(body) else SENTENCE["zh"]
    results = chat(server, [task], {"language": "zh-TW+Thai"}, limit=3)
    first_lines = {body["messages"][0]["content"].partition(" to")[0] for body in server.bodies}
    assert first_lines == {"Reply in Thai", "Reply in Traditional Chinese"}
    report = report_of(results, task)
    assert {tag: own["usable"] for tag, own in report["languages"].items()} == {"th": 1, "zh-TW": 0}
    assert (report["replies"], report["used_instead"]) == (6, {"zh-Hans": 0.5})
    (log,) = save(results, tmp_path).glob("samples_*")
    assert rescore("confusion", log) == report
    assert main(["compare", str(log), str(log), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["tasks"][task]["samples"] == 6


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("lang_confusion_any", {}, "language=th[+]uk"),
        ("lang_confusion_any", {"language": "th+zu"}, "does not know the language 'zu'"),
        ("lang_confusion_any", {"language": "hi-Latn"}, "Hindi .Latin script"),
        ("lang_confusion_any", {"language": "th", "monolingual": True}, "No questions in th"),
        ("lang_confusion", {"language": "th"}, "Use --tasks lang_confusion_any"),
        ("lang_confusion_hard", {"data": "mine.csv"}, "has its own prompts"),
    ],
)
def test_an_option_that_cannot_be_followed_is_refused(task, options, message):
    with pytest.raises(UserError, match=message):
        docs(task, **options)


def test_hard_prompts_go_out_as_turns_and_are_reported_by_setting(server, tmp_path, capsys):
    prompts, task = hard_prompts("ja")[: len(SETTINGS)], "lang_confusion_hard_ja"
    failing = next(p.messages[-1] for p in prompts if p.setting == "document")
    server.reply = lambda body: ENGLISH if body["messages"][-1] == failing else SENTENCE["ja"]
    results = chat(server, ["lang_confusion_hard"], limit=len(SETTINGS))
    sent = [body["messages"] for body in server.bodies]
    assert all(list(prompt.messages) in sent for prompt in prompts)
    by_setting = {s: own["nt_ratio"] for s, own in report_of(results, task)["settings"].items()}
    assert by_setting == {setting: setting == "document" for setting in SETTINGS}
    group = results["results"]["lang_confusion_hard"]
    assert group["nt_ratio.document,none"] == 1
    assert group["nt_ratio.neighbour,none"] == pytest.approx(1 - 1 / len(HARD_LANGUAGES))
    assert results["higher_is_better"][task]["nt_ratio.document"] is False
    logs = list(save(results, tmp_path).glob("samples_*"))
    assert len(rescore("confusion", logs)["units"]) == len(SETTINGS)
    assert main(["score", "confusion", *map(str, logs)]) == 0
    assert "\nlanguage_switch " in capsys.readouterr().out
    (board,) = build_site([tmp_path], tmp_path / "site")["boards"]
    assert board["task"] == "lang_confusion_hard"


def test_system_messages_join_a_conversations_own(server):
    modifier = {"modifiers": "system_prompt", "system_prompt.text": "First."}
    task, count = ["lang_confusion_hard_de"], len(SETTINGS)
    chat(server, task, None, modifier, limit=count, system_instruction="Second.")
    sent = [body["messages"] for body in server.bodies]
    for prompt in hard_prompts("de")[:count]:
        own = [turn["content"] for turn in prompt.messages if turn["role"] == "system"]
        system = {"role": "system", "content": "\n\n".join(["First.", "Second.", *own])}
        assert [system, *prompt.messages[len(own) :]] in sent


def test_a_template_that_drops_system_messages_does_not_lose_the_instruction():
    def template(messages):
        return [m["content"] for m in messages if m["role"] != "system"]

    turns = [{"role": "system", "content": "In German."}, {"role": "user", "content": "Why?"}]
    assert frame_turns(template, turns, None) == ["In German.\n\nWhy?"]


def test_without_a_chat_template_a_conversation_is_a_transcript(server, tiny_path):
    arguments = server.completion_args(tiny_path) | {"max_length": 8000}
    task = "lang_confusion_hard_de"
    results = evaluate("local-completions", arguments, [task], limit=len(SETTINGS))
    for sent, prompt in zip(prompts_of(results, task), hard_prompts("de"), strict=False):
        assert sent.endswith(f"User: {prompt.messages[-1]['content']}\n\nAssistant:")
        assert all(turn["content"] in sent for turn in prompt.messages)
    assert all("\nUser:" in body["stop"] for body in server.bodies)
