"""The installed product, away from the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support.wvs import options_of

from harness_ext.report.site import build_site

ROOT = Path(__file__).parent.parent


def run(*command, cwd, check=True, **environment):
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0 or not check, done.stderr
    return done


def new_environment(folder):
    """An environment with our dependencies, but none of this one's .pth files."""
    venv.create(folder)
    packages = next(folder.glob("lib/python*/site-packages"))
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "bin/python", packages


@pytest.mark.install
@pytest.mark.parametrize("route", ["wheel", "git", "editable"])
def test_main_command_works_after_installing(route, tmp_path, server):
    source = tmp_path / "source"
    ignored = shutil.ignore_patterns(".*", "build", "results", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, source, symlinks=True, ignore=ignored)
    python, packages = new_environment(tmp_path / "venv")
    if route == "wheel":
        run(python, "-m", "pip", "wheel", "--no-deps", source, cwd=tmp_path)
        target = list(tmp_path.glob("*.whl"))
    elif route == "git":
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        for step in (["init"], ["add", "."], [*identity, "commit", "-m", "Test"]):
            run("git", *step, cwd=source)
        target = [f"git+{source.as_uri()}"]
    else:
        target = ["--editable", source]
    run(python, "-m", "pip", "install", "--no-deps", "--ignore-installed", *target, cwd=tmp_path)
    if route != "editable":
        shutil.rmtree(source)
    others = {path.name for path in packages.iterdir() if "harness_ext" not in path.name}
    assert others <= {"dependencies.pth", "__pycache__"}
    server.reply = lambda body: json.dumps({key: f"{len(key)}0%" for key, _ in options_of(body)})
    model, model_args = "local-chat-completions", server.chat_args
    if route != "git":
        model, model_args = "ext", model_args | {"base": model, "modifiers": "answer_format"}

    table = run(
        *(python, "-m", "lm_eval", "--tasks", "wvs_align", "--apply_chat_template"),
        *("--model", model, "--model_args", json.dumps(model_args)),
        *("--log_samples", "--output_path", "out"),
        cwd=tmp_path,
    ).stdout
    log = next(tmp_path.glob("out/*/samples_*"))
    rescored = run(python.with_name("harness-ext"), "score", "wvs", log, "--json", cwd=tmp_path)
    assert f"{json.loads(rescored.stdout)['alignment']:.4f}" in table


@pytest.mark.install
def test_the_tutorials_plugin_installs_and_runs(tmp_path, tiny_path):
    example = shutil.copytree(ROOT / "examples/no-digits", tmp_path / "no-digits")
    source = (example / "no_digits.py").read_text()
    assert len(source.splitlines()) + len((example / "pyproject.toml").read_text().split("\n")) < 40
    assert source in (ROOT / "docs/writing-plugins.md").read_text()
    site = tmp_path / "site"
    run(sys.executable, "-m", "pip", "install", "--target", site, example, cwd=tmp_path)
    run(sys.executable, "-m", "pytest", "test_no_digits.py", cwd=example)
    run(
        *(sys.executable, "-m", "lm_eval", "--model", "ext", "--tasks", "wvs_align"),
        *("--model_args", f"pretrained={tiny_path},modifiers=no_digits,no_digits.strength=99"),
        *("--limit", "4", "--log_samples", "--output_path", "out"),
        cwd=tmp_path,
        PYTHONPATH=str(site),
    )
    log = next(tmp_path.glob("out/*/samples_*")).read_bytes().splitlines()
    replies = "".join(json.loads(line)["resps"][0][0] for line in log)
    assert len(replies) > 500
    assert not set(replies) & set("0123456789")


def test_off_switch_leaves_include_path_working(tmp_path):
    program = """
from lm_eval.tasks import TaskManager
from harness_ext.harness.registration import TASK_FOLDER
assert not TaskManager(include_defaults=False).all_tasks
assert TaskManager(include_path=TASK_FOLDER, include_defaults=False).load("wvs_align")["tasks"]
"""
    run(sys.executable, "-c", program, cwd=tmp_path, HARNESS_EXT_AUTOLOAD="0")


def test_hook_never_breaks_interpreter_start(tmp_path):
    python, packages = new_environment(tmp_path / "venv")
    shutil.copy(ROOT / "harness_ext.pth", packages)
    assert run(python, "-c", "pass", cwd=tmp_path).stderr == ""


def test_lm_eval_ends_on_a_mistake_with_one_line(tmp_path):
    command = [sys.executable, "-m", "lm_eval", "--model", "dummy", "--tasks", "wvs_align"]
    done = run(*command, "--metadata", "country=Atlantis", cwd=tmp_path, check=False)
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    assert done.stderr.splitlines()[-1].startswith("harness-ext: The survey has no answers from")


@pytest.mark.install
def test_the_tutorials_benchmark_installs_and_is_in_every_command(tmp_path, server):
    example = shutil.copytree(ROOT / "examples/simbench", tmp_path / "simbench-source")
    source = (example / "simbench.py").read_text()
    assert (
        len(source.splitlines()) + len((example / "pyproject.toml").read_text().split("\n")) < 100
    )
    assert source in (ROOT / "docs/writing-benchmarks.md").read_text()
    site, data = tmp_path / "packages", example / "sample.jsonl"
    run(sys.executable, "-m", "pip", "install", "--target", site, example, cwd=tmp_path)
    run(sys.executable, "-m", "pytest", "test_simbench.py", cwd=example)
    items = list(map(json.loads, data.read_text().splitlines()))

    def reply(body):
        prompt = body["messages"][-1]["content"]
        people = next(i["human_answer"] for i in items if i["input_template"] in prompt)
        return json.dumps(people if body["model"] == "true" else dict.fromkeys(people, 1))

    def command(*words):
        program = Path(sys.executable).with_name("harness-ext")
        return json.loads(run(program, *words, "--json", cwd=tmp_path, PYTHONPATH=str(site)).stdout)

    server.reply, model = reply, server.chat_args | {"base": "local-chat-completions"}
    models = [model | {"model": name} for name in ("uniform", "true")]
    suite = {"models": models, "tasks": {"task": "simbench", "metadata": {"data": str(data)}}}
    (tmp_path / "s.yaml").write_text(json.dumps(suite))
    assert command("tasks")["simbench"]["tasks"] == ["simbench"]
    uniform, true = (cell["folder"] for cell in command("run", "s.yaml")["cells"])
    report = command("score", "simbench", next((tmp_path / true).glob("samples_*")))
    assert report["datasets"]["food"]["simbench"] == pytest.approx(100)
    change = command("compare", uniform, true)["tasks"]["simbench"]["metrics"]["simbench"]["change"]
    assert change == pytest.approx(100)
    (board,) = command("leaderboard", "results", "-o", "site")["boards"]
    assert [row["label"] for row in board["rows"]] == ["true", "uniform"]
    # A reader of the results need not have the benchmark.
    assert build_site([tmp_path / "results"], tmp_path / "plain")["boards"] == [board]


def test_each_imported_package_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = {canonicalize_name(Requirement(line).name) for line in project["dependencies"]}
    imported, providers = set(), packages_distributions()
    for path in [*ROOT.glob("harness_ext/**/*.py"), *ROOT.glob("plugins/*.py")]:
        imported |= set(
            re.findall(r"^ *(?:import|from(?= \S+ import)) (\w+)", path.read_text(), re.M)
        )
    for name in imported - sys.stdlib_module_names - {"harness_ext", "vllm"}:
        assert declared.intersection(map(canonicalize_name, providers[name])), name
