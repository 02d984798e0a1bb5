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
    columns = {"text": [f"記事{n}" for n in range(900)], "summary": [SENTENCE["ja"]] * 900}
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
        "instruction": [f"{category} {n}" for n, category in enumerate(categories)],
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
        "inputs": ["simplified", "traditional", "hindi"],
        "targets": [SENTENCE["zh"], SENTENCE["zh"], SENTENCE["hi"]],
        "language": ["zho", "zho", "hin"],
        "script": ["Hans", "Hant", "Deva"],
    }
    file = hub("CohereLabs/aya_evaluation_suite/dolly/test.parquet", aya)
    describe_configs(file, "dolly_machine_translated", {"test": "dolly/test.parquet"})
    assert [item.text for item in sources.dolly("zh", None)] == ["simplified"]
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
    assert results["results"][tasks[0]]["lpr,none"] is None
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
