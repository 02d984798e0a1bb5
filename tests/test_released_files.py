"""What earlier releases wrote, to a stand-in server's replies and tiny models, opens whole."""

import json
import shutil
from pathlib import Path

import pytest
import yaml
from support.harness import ext, generations
from support.leaderboard import delivered
from support.rescoring import rescore

from harness_ext import load_modifier
from harness_ext.benchmarks.cci.journal import Journal
from harness_ext.benchmarks.wvs.survey_table import load_table
from harness_ext.cli import main
from harness_ext.report.logitflow_figure import draw
from harness_ext.report.site import build_site
from harness_ext.testing import tiny_model

RELEASED = Path(__file__).parent / "released"
V020 = RELEASED / "0.2.0"
LOGS = sorted(RELEASED.rglob("samples_*.jsonl"))


def task_of(log):
    return log.stem.removeprefix("samples_").rpartition("_")[0]


def assert_holds(found, recorded, path="report"):
    """Every recorded value is there. Later releases may add keys."""
    if isinstance(recorded, dict):
        for key, value in recorded.items():
            assert_holds(found[key], value, f"{path}.{key}")
    elif isinstance(recorded, list):
        assert len(found) == len(recorded), path
        for pair in zip(found, recorded, strict=True):
            assert_holds(*pair, path)
    else:
        assert found == pytest.approx(recorded), path


def without_widened_intervals(recorded):
    """A mean's interval is now Student's, and replies to one question count as one."""
    if not isinstance(recorded, dict):
        return recorded
    widened = ("rouge_l_interval", "consistency_interval", "answered_interval", "answered_stderr")
    return {k: without_widened_intervals(v) for k, v in recorded.items() if k not in widened}


@pytest.mark.parametrize("log", LOGS, ids=lambda log: str(log.relative_to(RELEASED))[:30])
def test_logs_give_the_reports_that_were_recorded(log):
    task = task_of(log)
    metadata = json.loads(next(log.parent.glob("results_*")).read_text())["configs"][task][
        "metadata"
    ]
    if task.startswith("wvs"):
        survey = {} if "0.3.0" in log.parts else {"survey": "0.2.0"}
        report = rescore("wvs", log, country=metadata["options"]["country"], **survey)
    else:
        report = rescore("cci", log) if task.startswith("cci") else rescore("confusion", [log])
    recorded = metadata["report"]
    # All but the method's version, which comes first.
    assert report["signature"].split("|")[1:] == recorded.pop("signature").split("|")[1:]
    assert set(recorded.pop("notes")) <= set(report["notes"])
    assert recorded.pop("metrics", {}).keys() <= report["metrics"].keys()
    assert_holds(report, without_widened_intervals(recorded))


@pytest.mark.parametrize("log", LOGS, ids=lambda log: str(log.relative_to(RELEASED))[:30])
def test_logs_compare(log, capsys):
    assert main(["compare", str(log), str(log), "--content", "none", "--json"]) == 0
    metrics = json.loads(capsys.readouterr().out)["tasks"][task_of(log)]["metrics"]
    assert {metric["change"] for metric in metrics.values()} - {None} == {0}


def test_results_give_the_leaderboard_that_was_recorded(tmp_path):
    recorded = json.loads((V020 / "leaderboard.json").read_text())
    assert_holds(build_site([V020 / "results"], tmp_path), recorded)


def test_results_of_earlier_methods_keep_their_figures(tmp_path):
    boards = build_site([RELEASED / "0.3.0"], tmp_path)["boards"]
    assert len(boards) == 3
    for board in boards:
        (path,) = (RELEASED / "0.3.0").glob(f"{board['task']}*/results_*")
        (config,) = json.loads(path.read_text())["configs"].values()
        recorded, values = config["metadata"]["report"], board["rows"][0]["values"]
        shared = values.keys() & recorded.keys()
        assert len(shared) > 3
        assert_holds(values, {name: recorded[name] for name in shared})


@pytest.mark.parametrize("folder", [RELEASED / "0.1.0", V020 / "results"])
def test_the_questions_view_has_the_answers_that_a_result_was_scored_against(folder, tmp_path):
    boards = build_site([folder], tmp_path)["boards"]
    asking = [n for n, board in enumerate(boards) if board["kind"] == "align"]
    assert asking
    earlier = load_table("0.2.0").survey()
    for number in asking:
        survey = delivered(tmp_path, f"survey-{number}")
        expected = earlier.shares["Q1"][earlier.countries.index("JPN")]
        assert survey["Japan"]["Q1"] == pytest.approx(expected, abs=1e-4)
        assert len(survey["Greece"]) <= 72  # Today's table has over 100 of its questions.


@pytest.mark.parametrize("name", ["ap_neuron", "lape_neuron", "language_vector"])
def test_artefacts_steer(name):
    # Another release of transformers may draw other random weights.
    modifier = load_modifier(name, file=V020 / f"{name}.safetensors", any_weights=True)
    assert modifier.artefact.record.languages == ("en", "ja", "ru")
    asked = generations(["How far", "Question"], {"target_language": "ja"}, max_gen_toks=30)
    model = tiny_model()
    assert ext(model, modifier).generate_until(asked) != ext(model).generate_until(asked)
    tagged = generations(["How far", "Question"], {"target_language": "ja-Kana"}, max_gen_toks=30)
    assert ext(model, modifier).generate_until(tagged) == ext(model, modifier).generate_until(asked)


def test_a_bake_record_names_the_modifier_as_we_do():
    (recorded,) = json.loads((V020 / "baked/harness_ext.json").read_text())["modifiers"]
    found = load_modifier(
        "ap_neuron", file=V020 / "ap_neuron.safetensors", language="ja"
    ).describe()
    assert (found["identity"], found["neurons"]) == (recorded["identity"], recorded["neurons"])


def test_survey_tables():
    everyone, women = (
        load_table(V020 / "survey.csv", group).survey() for group in ([], ["female"])
    )
    assert everyone.shares["Q1"][0] == pytest.approx([7 / 12, 5 / 12, 0, 0])
    assert (everyone.sizes["Q1"][0], women.sizes["Q1"][0]) == (12, 6)
    assert len(load_table("0.2.0").survey().ranked) == 59  # It is in format 1.


def test_ratings():
    lines = (V020 / "sentences.ratings.jsonl").read_text().splitlines()
    assert len(Journal(V020 / "sentences.ratings.jsonl").replies) == len(lines) == 4


def test_logitflow_data_draws(tmp_path):
    draw(json.loads((V020 / "logitflow.json").read_text()), tmp_path / "flow.svg")
    assert "Upward: 41% of steps" in (tmp_path / "flow.svg").read_text()


def test_a_hosted_models_cache_and_ratings_are_not_asked_for_again(tmp_path, monkeypatch, capsys):
    shutil.copytree(V020, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("harness_ext.workflows.suite.runner._environment", dict)
    monkeypatch.setattr("harness_ext.backends.hosted.backend.sdk_transport", lambda *_: None)
    suite = yaml.safe_load(Path("suite.yaml").read_text())
    suite["tasks"] = ["lang_confusion_ja"]  # WVS's prompts are others now, and CCI's are sampled.
    Path("suite.yaml").write_text(yaml.safe_dump(suite))
    Path("out/.replies").mkdir(parents=True)
    Path("cache_rank0.db").rename("out/.replies/cache_rank0.db")
    assert main(["run", "suite.yaml", "-o", "out"]) == 0

    scores = Path("sentences.cci.csv").read_bytes()
    model = f"model=fake,base_url={suite['models'][0]['base_url']}"
    command = "cci --file sentences.txt --target Japan --cultures plus_neighbor --repeats 2"
    assert main([*command.split(), "--model", "local-chat-completions", "--model_args", model]) == 0
    assert Path("sentences.cci.csv").read_bytes() == scores
