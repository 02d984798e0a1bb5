"""The commands and programs in the docs run as written, on a tiny model and a few samples."""

import json
import re
import shlex
import shutil
import zipfile
from functools import partial
from pathlib import Path
from unittest import mock

import pytest
from lm_eval.__main__ import cli_evaluate
from lm_eval.tasks import TaskManager

from harness_ext.benchmarks.wvs.items import item_column, trend_items
from harness_ext.cli import main
from harness_ext.workflows.suite.file import Suite

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REAL_MODEL = r"HuggingFaceTB/SmolLM2-\d+M-Instruct"
# What keeps each command small and offline.
SMALLER = {
    "lm_eval": "--limit 2 --gen_kwargs max_gen_toks=8 --device cpu",
    "harness-ext fit ap_neuron": "--corpus texts.csv --option k=20",
    "harness-ext fit language_vector": "--corpus texts.csv --option new_tokens=2",
    "harness-ext compare": "--content none",
    "harness-ext logitflow": "--corpus texts.csv --limit 1",
    "harness-ext cci": "--repeats 1",
    "harness-ext sweep": "--limit 2 --gen_kwargs max_gen_toks=8",
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    """Less [options], synopses with a FILE, and what installs the project."""
    text = re.sub(r" \[.*?\]", "", "".join(blocks(page, "sh")))
    lines = [
        line for line in text.replace("\\\n", " ").splitlines() if not re.search("FILE| A B", line)
    ]
    return [line for line in lines if line.startswith(("lm_eval", "harness-ext"))]


@pytest.fixture
def users_folder(tmp_path, monkeypatch, tiny_path, corpus_path, neurons_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("lm_eval.tasks.TaskManager", partial(TaskManager, include_defaults=False))
    monkeypatch.setattr("lm_eval.evaluator.add_env_info", lambda results: None)
    monkeypatch.setattr("harness_ext.workflows.suite.runner._environment", dict)
    shutil.copy(corpus_path, "texts.csv")
    shutil.copy(neurons_path, "neurons.safetensors")
    shutil.copy(ROOT / "examples/no-digits/no_digits.py", ".")
    for folder in ("examples", "results/MODEL", "results/suite"):
        Path(folder).mkdir(parents=True)
    suite = re.sub(REAL_MODEL, tiny_path, (ROOT / "examples/suite.yaml").read_text())
    Path("examples/suite.yaml").write_text(f"{suite}limit: 2")
    Path("pairs.csv").write_text("positive,negative\nPlease sit down.,Sit.")
    Path("sentences.csv").write_text("sentence\nOne.\nTwo.")
    means = "Q45 Q46 Q57 Q164 Q182 Q184 Q209 Q254 Y002 Y003".replace(" ", ",1\n")
    Path("means.csv").write_text(f"id,value\n{means},1")
    Path("replies.csv").write_text("id,response\nQ1,1: 100%")
    sample = {"doc_id": 0, "doc": {"question": "Why?"}, "resps": [], "metrics": ["acc"], "acc": 1}
    Path("results/MODEL/samples_jcommonsenseqa_1.jsonl").write_text(json.dumps(sample))
    columns = [item_column("time_series")[item] for item in trend_items()]
    rows = [["S003", "S002VS", *columns], *(["392", wave, *"1" * 75] for wave in "567")]
    with zipfile.ZipFile("WVS_Time_Series.zip", "w") as archive:
        archive.writestr("data.csv", "\n".join(map(",".join, rows)))


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_commands(page, users_folder, tiny_path, capsys):
    for line in commands(page):
        line, _, target = line.partition(" > ")
        line += "".join(f" {more}" for start, more in SMALLER.items() if line.startswith(start))
        constrained = ",modifiers=answer_format" * line.startswith("harness-ext cci")
        line = re.sub(rf"(?<=pretrained=)(M\b|{REAL_MODEL})", tiny_path + constrained, line)
        words = [
            [*map(str, Path().glob(word))] if "*" in word else [word] for word in shlex.split(line)
        ]
        program, *arguments = [word for expanded in words for word in expanded]
        if program == "lm_eval":
            with mock.patch("sys.argv", [program, *arguments]):
                cli_evaluate()
        else:
            assert main(arguments) == 0, line
        printed = capsys.readouterr().out
        assert printed, line
        if target:
            Path(target).write_text(printed)


@pytest.mark.parametrize("page", ["plugins.md", "cci.md"])
def test_python(page, users_folder, tiny_path):
    (program,) = blocks(ROOT / "docs" / page, "python")
    program = re.sub(REAL_MODEL, tiny_path, program).replace(
        "=M", f"={tiny_path},modifiers=answer_format"
    )
    exec(program.replace("k=1000", "k=20").replace('"de"', '"ru"'), variables := {})
    assert variables["results"]


def test_the_suite_in_the_docs_reads():
    with mock.patch("harness_ext.workflows.suite.file.read_text") as read:
        (read.return_value,) = blocks(ROOT / "docs/leaderboard.md", "yaml")
        assert len(Suite.load(Path("suite.yaml")).task_entries()) == 3


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
