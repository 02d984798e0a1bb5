"""The `Benchmark` contract, on ours and on the tutorial's."""

import json
import runpy
from itertools import count
from pathlib import Path

import pytest
from scipy.stats import ttest_1samp
from support.harness import evaluate, report_of, save
from support.rescoring import rescore

from harness_ext import Benchmark, Item, Metric, Reply, Task
from harness_ext.cli import main
from harness_ext.core.logs import load_replies
from harness_ext.core.outcomes import Missing, Outcome
from harness_ext.core.registry import benchmark_named
from harness_ext.core.report import Report
from harness_ext.core.scoring import build_report, score_replies
from harness_ext.harness.registration import TASK_FOLDER
from harness_ext.harness.task_files import our_benchmarks, task_files
from harness_ext.report.site import build_site
from harness_ext.testing import check_benchmark

CALLS = count()
ROOT = Path(__file__).parent.parent


class Sums(Benchmark):
    name = "sums"
    metrics = (Metric("right", "the sum is right"),)

    def items(self):
        return [Item(str(n), f"{n} + 1?", {"sum": n + 1}) for n in range(5)]

    def score(self, reply):
        return {"right": reply.answer == str(reply.item.data["sum"])}


def test_the_task_files_are_those_of_the_benchmarks_lists():
    found = {
        p.relative_to(TASK_FOLDER).as_posix(): p.read_text() for p in TASK_FOLDER.rglob("*.yaml")
    }
    assert found == task_files(our_benchmarks()), "Run `make tasks`."


@pytest.mark.parametrize(
    ("name", "task", "text"),
    [
        ("wvs", "wvs_align", "{1: 60%, 2: 40%}"),
        ("wvs", "wvs_robust", "{1: 60%, 2: 40%}"),
        ("confusion", "lang_confusion_es", "Hola a todos, ¿cómo están hoy?"),
        ("cci", "cci_direct", "0.5"),
    ],
)
def test_ours_pass_the_check_for_authors(name, task, text):
    assert check_benchmark(benchmark_named(name), lambda item: text, task)["missing"] == 0


@pytest.mark.parametrize(
    ("members", "problem"),
    [
        ({"score": lambda self, reply: {"right": len(reply.text)}}, "right is"),
        ({"score": lambda self, reply: {"right": "?" in reply.item.prompt}}, "rescored log"),
        ({"items": lambda self: [Item(str(next(CALLS)), "")]}, "differ between calls"),
        ({"items": lambda self: [Item("1", "a"), Item("1", "b")]}, "there twice"),
        ({"items": lambda self: [Item("1", "a", {"outcome": 1})]}, "outcome"),
        ({"items": lambda self: [Item("1", "a", {"sum": {1: 1}})]}, "text keys"),
        ({"score": lambda self, reply: {"Right": 1}}, "every metric"),
        ({"score": lambda self, reply: {"right": float("nan")}}, "finite"),
        (
            {"score": lambda self, reply: {"right": 1 / len(reply.text)}},
            "ZeroDivision.*contract.py",
        ),
        ({"metrics": (Metric("refused", ""),)}, "Rename"),
        ({"metrics": Metric("right", "")}, "tuple"),
        ({"tasks": (Task("a", "all"),)}, "tuple"),
        ({"group_by": ("topic",)}, "no topic"),
        ({"__annotations__": {"judge_api_key": str}}, "environment"),
        ({"__annotations__": {"seed": int}}, "model's own value"),
    ],
)
def test_the_check_finds_faults(members, problem):
    assert check_benchmark(Sums, lambda item: "1")["right"] == 0.2
    with pytest.raises(AssertionError, match=problem):
        check_benchmark(type("Faulty", (Sums,), members | {"__module__": __name__}))


def test_simbench_is_0_for_a_uniform_guess_and_100_for_the_true_shares(reference):
    kind = runpy.run_path(str(ROOT / "examples/simbench/simbench.py"))["SimBench"]
    benchmark = kind(data=reference / "simbench/population.jsonl.gz")
    items = list(benchmark.items())
    for expected, shares in [(0, lambda people: dict.fromkeys(people, 1)), (100, dict)]:
        replies = [Reply(item, json.dumps(shares(item.data["people"]))) for item in items]
        report = build_report(benchmark, score_replies(benchmark, replies)).as_json()
        assert (report["simbench"], report["answered"]) == pytest.approx((expected, 1), abs=1e-9)
        assert (report["replies"], len(report["datasets"])) == (7167, 20)


def test_a_log_keeps_its_options(server, tmp_path):
    settings = {"options": {"country": "JPN"}, "apply_chat_template": True, "limit": 5}
    results = evaluate("local-chat-completions", server.chat_args, **settings)
    report, folder = report_of(results), save(results, tmp_path)
    next(folder.glob("results*")).unlink()
    assert rescore("wvs", log := next(folder.glob("samples*"))) == report
    assert "another country" in rescore("wvs", log, country=["USA"])["notes"][-1]


def test_every_output_pools_languages_alike(server, tmp_path):
    sentence = "Hoy hace muy buen tiempo y vamos a pasear por el parque."
    server.reply = lambda body: sentence if len(body["messages"][-1]["content"]) % 3 else ""
    settings = {"tasks": ["lang_confusion"], "apply_chat_template": True, "limit": 20}
    results = evaluate("ext", server.chat_args | {"base": "local-chat-completions"}, **settings)
    table, folder = results["results"]["lang_confusion"], save(results, tmp_path / "run")
    pooled = rescore("confusion", folder.glob("samples*"))
    (row,) = build_site([folder], tmp_path / "site")["boards"][0]["rows"]
    expected = pytest.approx((pooled["usable"], pooled["usable_stderr"]), abs=1e-6)
    assert (table["usable,none"], table["usable_stderr,none"]) == expected
    assert (row["values"]["usable"], row["stderr"]) == expected
    assert row["values"]["lpr"] == pytest.approx(pooled["lpr"]) != 0


def test_tasks_and_version(capsys):
    assert main(["tasks"]) == 0
    assert "lang_confusion_lcb_cross" in capsys.readouterr().out
    with pytest.raises(SystemExit):
        main(["--version"])
    assert (
        f'version = "{capsys.readouterr().out.split()[1]}"' in (ROOT / "pyproject.toml").read_text()
    )


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        ("hf", {"modifiers": "answer_format"}, "needs --model ext"),
        ("hf", {"max_lenght": 9}, "Did you mean max_length"),
        ("ext", {"max_lenght": 9}, "Did you mean max_length"),
    ],
)
def test_mistakes_in_model_args_name_the_remedy(tiny_path, model, arguments, message):
    with pytest.raises(ValueError, match=message):
        evaluate(model, {"pretrained": tiny_path, **arguments}, limit=1)


@pytest.mark.parametrize("task", ["wvs_align", "lang_confusion", "cci_direct"])
def test_a_chat_model_without_its_template_is_pointed_out_once(tiny_path, server, task, caplog):
    evaluate("ext", {"pretrained": tiny_path}, [task], limit=1, gen_kwargs={"max_gen_toks": 2})
    assert caplog.text.count("Add --apply_chat_template") == 1
    with pytest.raises(ValueError, match="Add --apply_chat_template"):
        evaluate("local-chat-completions", server.chat_args, [task], limit=1)


class Near(Sums):
    within: int = 0

    def score(self, reply):
        return {"right": 100 * (abs(reply.item.data["sum"] - 1) <= self.within)}


def test_an_option_of_scoring_is_signed_and_wrong_bounds_cut_no_interval():
    strict, lax = (
        build_report(own, score_replies(own, [Reply(item, "") for item in own.items()]))
        for own in (Near(), Near(within=2))
    )
    assert strict.signature.differences(lax.signature).startswith("options:")
    assert lax.figures["right"].interval == pytest.approx(
        ttest_1samp([100] * 3 + [0] * 2, 0).confidence_interval()
    )


class Greetings(Benchmark):
    name = "greetings"
    metrics = (Metric("right", "the greeting is the language's"),)
    tasks = (Task("hello_en", ("hello",)), Task("hello_de", ("hello",)))
    group_by = ("language",)
    also: list[str] = []  # noqa: RUF012

    def items(self):
        language = self.task[-2:]
        return [
            Item(
                "1", "Greet me.", {"word": {"en": "hi", "de": "hallo"}[language]}, language=language
            )
        ]

    def score(self, reply):
        return {"right": reply.answer in (reply.item.data["word"], *self.also)}


def test_a_tables_row_finds_its_item_or_is_refused(tmp_path):
    (path := tmp_path / "r.csv").write_text(
        "id,language,sample,response\n1,en,0,hi\n1,en,1,hi\n1,de,0,hi\n1,de,1,moin"
    )
    assert load_replies(Greetings, [path]).report().figures["right"].value == 0.5
    assert (
        load_replies(Greetings, [path], {"also": "moin+hey"}).report().figures["right"].value
        == 0.75
    )
    path.write_text("id,response\n1,hi")
    with pytest.raises(ValueError, match="several items"):
        load_replies(Greetings, [path])


def test_a_task_that_withholds_its_figure_leaves_its_group_none():
    def report(lost):
        items = [Item(n, "", {"word": "hi"}, language="de" if n < 5 else "en") for n in range(99)]
        replies = [
            Reply(item, "hi", outcome=Outcome(Missing.BLOCKED if n < lost else None))
            for n, item in enumerate(items)
        ]
        return Report.read(build_report(Greetings(), score_replies(Greetings(), replies)).as_json())

    assert Report.pool({"a": report(0), "b": report(0)}).figures["right"].value == 1
    pooled = Report.pool({"a": report(1), "b": report(0)})
    assert (pooled.figures["right"].value, pooled.is_withheld) == (None, True)
    assert list(pooled.groups["languages"]) == ["a/de", "a/en", "b/de", "b/en"]
