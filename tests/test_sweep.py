"""Grids, `try` and `sweep`, against transformers, scipy and a server whose replies are known."""

import json
import shlex
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
import yaml
from scipy.stats import bootstrap, entropy, ttest_rel
from support.server import Http

from harness_ext import AddUnits, Fitter, Site, fit, load_corpus
from harness_ext.cli import main
from harness_ext.core.statistics import Estimate
from harness_ext.errors import UserError
from harness_ext.harness.arguments import parse_arguments
from harness_ext.testing import tiny_model, tiny_tokenizer
from harness_ext.workflows.drift import Drift
from harness_ext.workflows.suite import runner
from harness_ext.workflows.suite.grid import expand
from harness_ext.workflows.sweep import figure
from harness_ext.workflows.sweep.effects import units_in
from harness_ext.workflows.sweep.metrics import named_in
from harness_ext.workflows.sweep.probes import neutral_items

JAPANESE = "今日はとても良い天気で、私たちは公園をゆっくり散歩しました。"
ENGLISH = "The weather is good today, and we took a slow walk in the park."
VECTOR = np.sin(np.arange(32), dtype=np.float32)
TEXTS = [f"Number {n} of {n * 37}{' and more' * (n % 4)}." for n in range(12)]
FIXED = ",modifiers=push,push.language=ja"
PLUGIN = """
import numpy as np
from harness_ext import AddUnits, LanguageModifier, MaskLogits, Modifier, Site, hookimpl
from harness_ext.modifiers.edits import Request, RewriteRequest

class Push(LanguageModifier):
    name, edit_types = "push", (AddUnits,)
    strength: float = 1
    def edits(self, context):
        size = self.strength * {"ja": 1, "ru": -2}[context.language]
        return [AddUnits(Site.residual(0), size * np.sin(np.arange(32)))]

class Ban(Modifier):
    name, edit_types = "ban", (MaskLogits,)
    def edits(self, context):
        return [MaskLogits(range(2, 300))]

class Hot(Modifier):
    name, edit_types = "hot", (RewriteRequest,)
    def edits(self, context):
        return [RewriteRequest(lambda r: Request(r.messages, {**r.generation, "top_k": 5}))]

@hookimpl
def harness_ext_modifiers():
    return [Push, Ban, Hot]
"""


@pytest.fixture(autouse=True)
def users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("harness_ext.workflows.suite.runner._environment", dict)
    monkeypatch.setattr("datasets.config.HF_UPDATE_DOWNLOAD_COUNTS", False)
    monkeypatch.setattr("lm_eval.tasks.manager.__file__", str(tmp_path / "no_stock_tasks/x"))
    Path("plugin.py").write_text(PLUGIN)
    np.save("v.npy", VECTOR)
    Path("mine").mkdir()
    Path("rows.jsonl").write_text(
        "\n".join(json.dumps({"n": n, "text": text}) for n, text in enumerate(TEXTS))
    )
    files = {"data_files": {"test": str(tmp_path / "rows.jsonl")}, "cache_dir": str(tmp_path / "c")}
    data = {"dataset_path": "json", "test_split": "test", "dataset_kwargs": files}
    tasks = {
        "text": ("loglikelihood_rolling", "", "{{text}}", ["byte_perplexity", "bits_per_byte"]),
        "echo": ("generate_until", "{{n}}", "{{n}} is it", ["exact_match", "chrf"]),
    }
    for name, (kind, prompt, target, metrics) in tasks.items():
        task = {"task": name, "output_type": kind, "doc_to_text": prompt, "doc_to_target": target}
        task["metric_list"] = [{"metric": metric} for metric in metrics]
        Path(f"mine/{name}.yaml").write_text(yaml.safe_dump(task | data))


def command(capsys, line, *words):
    capsys.readouterr()
    status = main([*shlex.split(line), *words])
    out, err = capsys.readouterr()
    if not out:
        assert status
        return err
    return json.loads(out) if "--json" in line else out


def sweep(capsys, model_args, flags):
    return command(capsys, f"sweep --include_path mine -o out {flags}", "--model_args", model_args)


def hosted(server):
    return f"base=local-chat-completions,model=m,base_url={server.url}/chat/completions"


def pushed(model, size):
    return model.model.layers[0].register_forward_hook(
        lambda _, __, out: out + size * torch.tensor(VECTOR)
    )


def chat_tokens(prompt, system=None):
    messages = [{"role": "system", "content": system}] * bool(system)
    messages.append({"role": "user", "content": prompt})
    return tiny_tokenizer().apply_chat_template(messages, add_generation_prompt=True).input_ids


@torch.no_grad()
def drift_by_hand(prompts, sizes, systems, new_tokens=32):
    model, divergences = tiny_model(), []
    for prompt, size, system in zip(prompts, sizes, systems, strict=True):
        ids = torch.tensor([chat_tokens(prompt)])
        reply = model.generate(ids, max_new_tokens=new_tokens, do_sample=False)[0, ids.shape[1] :]
        before = model(torch.cat([ids[0], reply])[None]).logits[0, -len(reply) - 1 : -1]
        with pushed(model, size):
            ids = torch.tensor([*chat_tokens(prompt, system), *reply])
            after = model(ids[None]).logits[0, -len(reply) - 1 : -1]
        divergences += list(entropy(before.softmax(-1), after.softmax(-1), axis=1))
    return np.mean(divergences)


@torch.no_grad()
def bits_by_hand(size):
    model, bits = tiny_model(), []
    for text in TEXTS:
        ids = torch.tensor([[0, *tiny_tokenizer()(text).input_ids]])
        with pushed(model, size):
            bits.append(model(ids, labels=ids).loss.item() * (ids.shape[1] - 1) / np.log(2))
    return np.array(bits)


def test_a_list_is_a_grid_only_where_the_option_takes_no_such_list():
    entry = {"modifiers": "steering_vector:s", "s.layers": [0, 1], "s.strength": [1, 2]}
    assert [(e["name"], e["s.layers"], e["s.strength"]) for e in expand(entry)] == [
        ("steering_vector:s strength=1", [0, 1], 1),
        ("steering_vector:s strength=2", [0, 1], 2),
    ]
    grid = expand(entry | {"name": "v", "s.layers": [[0], [0, 1]]})
    assert [e["name"] for e in grid[1:3]] == ["v layers=0 strength=2", "v layers=0+1 strength=1"]
    released = {"modifiers": ["script_guard", "answer_format"]}
    released["script_guard.scripts"] = ["Hangul", "Han"]
    assert expand(released) == [released]
    assert len(expand(released | {"script_guard.scripts": [["Hangul"], ["Hangul", "Han"]]})) == 2
    for values in ([], [1, 1], list(range(1001))):
        with pytest.raises(UserError, match="List"):
            expand(entry | {"s.strength": values})


def test_a_suite_runs_each_point_and_keeps_them_when_the_grid_grows(server, capsys):
    def run(texts):
        model = parse_arguments(hosted(server))
        stack = {"modifiers": "system_prompt", "system_prompt.text": texts}
        suite = {"models": [model], "modifiers": [stack], "tasks": "lang_confusion_ja", "limit": 1}
        Path("s.yaml").write_text(yaml.safe_dump(suite))
        return [cell["status"] for cell in command(capsys, "run s.yaml --json")["cells"]]

    assert run(["A", "B"]) == ["done", "done"]
    assert run(["A", "B", "C"]) == ["finished", "finished", "done"]
    assert [body["messages"][0]["content"] for body in server.bodies] == ["A", "B", "C"]


def test_a_models_own_option_may_not_undo_a_grid(server, capsys):
    model = parse_arguments(hosted(server)) | {"system_prompt.text": "A"}
    stack = {"modifiers": "system_prompt", "system_prompt.text": ["A", "B"]}
    suite = {"models": [model], "modifiers": [stack], "tasks": "lang_confusion_ja"}
    Path("s.yaml").write_text(yaml.safe_dump(suite))
    assert "would not run as it is named" in command(capsys, "run s.yaml")


def test_try_shows_both_replies_as_text(server, capsys, caplog):
    server.reply = lambda body: JAPANESE if body["messages"][1:] else f"\x1b[2J[red]{ENGLISH}"
    arguments = f"{hosted(server)},modifiers=system_prompt,system_prompt.ask_language=true"
    line = f"try Hello Why? --model_args {arguments}"
    assert "Add --language" in command(capsys, line)
    first, _ = command(capsys, f"{line} --language ja --json")["replies"]
    assert (first["unmodified"]["language"], first["modified"]["language"]) == ("en", "ja")
    assert server.bodies[0]["messages"][0]["content"] == "Always reply in Japanese."
    shown = command(capsys, f"{line} --language ja")
    assert "Modified (ja)" in shown
    assert r"\x1b[2J[red]The" in shown
    assert "overrides" not in caplog.text
    command(capsys, f"{line},system_prompt.language=ru --language ja")
    assert "system_prompt.language=ru overrides --language" in caplog.text


def test_try_gives_what_transformers_does(tiny_path, capsys):
    arguments = f"pretrained={tiny_path},plugins=plugin.py,modifiers=push"
    line = f"try Hello --model_args {arguments} --language ja --gen_kwargs max_gen_toks=6 --json"
    (trial,) = command(capsys, line)["replies"]
    model, ids = tiny_model(), torch.tensor([chat_tokens("Hello")])
    for side, size in [("unmodified", 0), ("modified", 1)]:
        with pushed(model, size):
            reply = model.generate(ids, max_new_tokens=6, do_sample=False)[0, ids.shape[1] :]
        assert trial[side]["text"] == tiny_tokenizer().decode(reply)
    assert trial["modified"] != trial["unmodified"]


def test_drift_and_cost_equal_those_by_hand_and_nothing_runs_twice(tiny_path, capsys):
    arguments = f"pretrained={tiny_path},plugins=plugin.py"
    flags = (
        "--vary modifiers=push,script_guard,ban --tasks lang_confusion_ja,lang_confusion_ru "
        "--cost_tasks text --limit 2 --cost_limit 12 --gen_kwargs max_gen_toks=2 "
        "--drift_prompts 4 --json --vary push.strength=0,0.5"
    )
    loads = mock.patch.object(runner, "load_ext", wraps=runner.load_ext)
    references = mock.patch.object(Drift, "__init__", autospec=True, side_effect=Drift.__init__)
    with loads as load, references as reference:
        result = sweep(capsys, arguments, flags)
        assert sweep(capsys, arguments, flags) == result
        assert "in ru" in sweep(capsys, arguments, flags.replace("--json", ""))
    assert (load.call_count, reference.call_count) == (1, 1)
    assert Path("out/sweep.png").read_bytes().startswith(b"\x89PNG")

    none, zero, push, guard, ban = result["settings"]
    assert (none["options"], none["drift"], zero["drift"]) == ({}, 0, 0)
    assert push["options"] == {"modifiers": "push", "push.strength": 0.5}
    prompts = [item.prompt for item in neutral_items(["ja", "ru"], 4)]
    assert push["drift"] == pytest.approx(drift_by_hand(prompts, [0.5, -1] * 2, [None] * 4), 1e-4)
    assert push["drift_interval"][0] < push["drift"] < push["drift_interval"][1]
    systems = ["Always reply in Japanese.", "Always reply in Russian."] * 2
    expected = drift_by_hand(prompts, [0] * 4, systems)
    assert result["prompting"]["drift"] == pytest.approx(expected, 1e-4)
    assert (guard["drift"], guard["costs"], ban["drift"]) == (None, [], None)
    assert [note.partition(":")[0] for note in guard["notes"]] == ["No drift", "No cost on text"]
    assert (ban["drift_is_unbounded"], ban["costs"][0]["change"]) == (True, None)

    before, size = bits_by_hand(0), np.array([len(text) for text in TEXTS])
    for cost, language, strength in zip(push["costs"], ["ja", "ru"], [0.5, -1], strict=True):
        after = bits_by_hand(strength)
        assert (cost["language"], cost["metric"]) == (language, "bits_per_byte")
        assert cost["change"] == pytest.approx((after - before).sum() / size.sum(), 1e-3)
        assert cost["relative_change"] == pytest.approx(after.sum() / before.sum() - 1, 1e-3)
        resampled = bootstrap(
            (after, before), lambda a, b: a.sum() / b.sum() - 1, paired=True, random_state=0
        )
        assert cost["relative_change_stderr"] == pytest.approx(resampled.standard_error, 0.2)


def test_a_stack_keeps_the_drift_of_its_edits_whatever_else_is_swept(tiny_path, capsys):
    arguments = f"pretrained={tiny_path},plugins=plugin.py,script_guard.language=ru"
    flags = "--vary modifiers=push,push+script_guard,push+hot,script_guard --vary push.language=ja"
    flags += " --tasks echo --limit 2 --gen_kwargs max_gen_toks=2 --drift_prompts 2 --json"
    _, push, guarded, hot, guard = sweep(capsys, arguments, flags)["settings"]
    expected = drift_by_hand([item.prompt for item in neutral_items([], 2)], [1, 1], [None] * 2)
    assert [row["drift"] for row in (push, guarded, hot)] == pytest.approx([expected] * 3, 1e-4)
    assert "The drift is measured without the constraint of script_guard." in guarded["notes"]
    assert "The drift is measured without the changed decoding settings." in hot["notes"]
    assert (guard["drift"], "finite" in str(guard["notes"])) == (None, False)


def test_a_cost_task_that_declares_languages_is_followed_in_one_pass(tiny_path, capsys):
    rows = [{"text": text, "target_language": ["ja", "ru"][n % 2]} for n, text in enumerate(TEXTS)]
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    flags = "--tasks lang_confusion_hard_ja --cost_tasks text --limit 2 --cost_limit 12 --json"
    flags += " --gen_kwargs max_gen_toks=2 --drift_prompts 1 --no_prompting"
    result = sweep(capsys, f"pretrained={tiny_path},plugins=plugin.py,modifiers=push", flags)
    (cost,) = result["settings"][1]["costs"]
    bits = bits_by_hand(1)[::2].sum() + bits_by_hand(-2)[1::2].sum()
    assert cost["after"] == pytest.approx(bits / len("".join(TEXTS)), 1e-4)


def test_a_fit_measures_the_same_drift(corpus_path):
    class Measuring(Fitter):
        name = "measuring"

        def fit(self, run):
            drift_of = run.drift_meter(["Why?", "What is your view of work?"], 8)
            return {"drift": np.array([drift_of([AddUnits(Site.residual(0), VECTOR)]).value])}

    artefact = fit(Measuring(), tiny_model(), tiny_tokenizer(), load_corpus(corpus_path), "a")
    expected = drift_by_hand(["Why?", "What is your view of work?"], [1, 1], [None, None], 8)
    assert artefact.arrays["drift"] == pytest.approx(expected, 1e-4)


def answering(server, right):
    """Answer `echo` rightly for the docs in `right`, by system prompt."""

    def reply(body):
        *system, user = (message["content"] for message in body["messages"])
        if not user.isdigit():
            return "ha " * 30 if system == ["loops"] else ENGLISH
        return f"{user} is it" if int(user) in right.get("".join(system), ()) else "no"

    server.reply = reply
    arguments = f"{hosted(server)},modifiers=system_prompt,api_key=sk-not-a-real-key"
    return arguments, f"--tasks echo --vary system_prompt.text={','.join(filter(None, right))}"


def test_it_chooses_on_one_half_and_reports_the_other(server, capsys):
    first, second = (sorted(units_in(part, range(12))) for part in ("choosing", "held_out"))
    assert (len(first), sorted(first + second)) == (6, list(range(12)))
    right = {"loops": range(12), "a": first[1:] + second[1:], "b": first[2:] + second}
    arguments, flags = answering(server, right | {"": first[:1]})
    result = sweep(capsys, arguments, f"{flags} --json")
    _, loops, a, _ = result["settings"]
    assert (loops["degenerate"], a["degenerate"], a["drift"]) == (1, 0, None)
    paired = ttest_rel(
        [n in right["a"] for n in range(12)] * np.ones(12), np.arange(12) == first[0]
    )
    assert a["gain_interval"] == pytest.approx(np.clip(paired.confidence_interval(), -1, 1))
    assert paired.confidence_interval().high > 1
    assert result["recommended"] == {"system_prompt.text": "a"}
    assert result["held_out"]["gain"] == pytest.approx(5 / 6)
    wanted = parse_arguments(f"{hosted(server)},modifiers=system_prompt,system_prompt.text=a")
    assert parse_arguments(result["model_args"]) == wanted
    shown = sweep(capsys, arguments, flags)
    assert shown.endswith(f"--model_args {result['model_args']}\n")
    assert "share the drift prompts: degenerate text." in shown
    assert "All settings: No drift" in shown
    assert "a drift of" not in shown
    relaxed = sweep(capsys, arguments, f"{flags} --max_degenerate 100% --json")
    assert relaxed["recommended"] == {"system_prompt.text": "loops"}
    assert "no interval" in sweep(capsys, arguments, f"{flags} --metric chrf --json")["reason"]


@pytest.mark.parametrize(("half", "reason"), [("choosing", "chance"), ("held_out", "no setting")])
def test_a_gain_on_one_half_alone_is_not_recommended(server, capsys, half, reason):
    arguments, flags = answering(server, {"a": units_in(half, range(12))})
    result = sweep(capsys, arguments, f"{flags} --json")
    assert (result["recommended"], result["settings"][1]["gain"]) == (None, 0.5)
    assert reason in result["reason"]


def test_a_suite_is_swept_within_the_limit_on_cost_and_past_a_failure(server, capsys):
    def reply(body):
        *system, user = (message["content"] for message in body["messages"])
        if system == ["down"]:
            return 500
        if user.isdigit():
            return "no" if system == ["harsh"] else f"{user} is it"
        return JAPANESE if system in (["harsh"], ["mild, kind"]) else ENGLISH

    server.reply = reply
    suite = {
        "models": [parse_arguments(hosted(server)) | {"max_retries": 1}],
        "modifiers": [
            "none",
            {"modifiers": "system_prompt", "system_prompt.text": ["harsh", "mild, kind", "down"]},
        ],
        "tasks": ["lang_confusion_ja", "echo"],
        "include_path": "mine",
        "limit": 6,
    }
    Path("s.yaml").write_text(yaml.safe_dump(suite))
    result = command(capsys, "sweep s.yaml --cost_tasks echo --metric nt_ratio -o out --json")
    _, harsh, mild, down = result["settings"]
    assert (harsh["gain"], harsh["costs"][0]["relative_change"], mild["gain"]) == (1, -1, 1)
    assert (down["gain"], "HTTP 500" in down["problem"]) == (None, True)
    assert (result["prompting"]["gain"], result["gain_over_prompting"]) == (0, 1)
    assert parse_arguments(result["model_args"])["system_prompt.text"] == "mild, kind"


def test_a_cost_from_zero_and_a_failure_for_good_are_shown(server, capsys):
    def reply(body):
        *system, user = (message["content"] for message in body["messages"])
        if user.isdigit():
            return f"{user} is it" if system else "no"
        if system == ["blocked"]:
            return Http(400, {"error": {"code": "content_filter"}})
        return JAPANESE if system else ENGLISH

    server.reply = reply
    task = yaml.safe_load(Path("mine/echo.yaml").read_text())
    task["metric_list"][0] |= {"aggregation": "mean", "higher_is_better": False}
    Path("mine/echo.yaml").write_text(yaml.safe_dump(task))
    line = f"sweep --include_path mine -o out --model_args {hosted(server)},modifiers=system_prompt"
    line += " --vary system_prompt.text=a,blocked --tasks lang_confusion_ja --limit 6"
    line += " --cost_tasks echo --cost_metric exact_match,chrf --no_prompting"
    with mock.patch.object(figure, "save_picture", wraps=figure.save_picture) as save:
        assert main(shlex.split(line)) == 1
    out, err = capsys.readouterr()
    assert "cost: echo chrf" in out
    assert "shown as before → after" in out
    assert "text=a gains most, but its cost on echo, 0 → 1, is over any --max_cost" in out
    assert "#2: Failed" in out
    assert "A content filter blocked them" in err.splitlines()[-1]
    assert "again" not in err.splitlines()[-1].replace("would again", "")
    picture = save.call_args.args[0]
    assert [point["cost"] for point in picture["hconcat"][0]["data"]["values"]] == [0, 1]
    assert picture["title"]["subtitle"][0].endswith("blocked (failed)")


@pytest.mark.parametrize(("loops", "verdict"), [(1, "Recommended"), (5, "62.5 points, is over")])
def test_only_a_clear_rise_in_the_probe_replies_rules_a_setting_out(server, capsys, loops, verdict):
    arguments, flags = answering(server, {"a": range(12)})
    usual, looping = server.reply, [item.prompt for item in neutral_items([], loops)]

    def reply(body):
        *system, user = (message["content"] for message in body["messages"])
        return "ha " * 30 if system and user in looping else usual(body)

    server.reply = reply
    assert verdict in sweep(capsys, arguments, flags)


def test_plain_prompting_is_offered_when_it_gains_more(server, capsys):
    def reply(body):
        *system, _ = (message["content"] for message in body["messages"])
        return JAPANESE if system and (system != ["a"] or next(hits, True)) else ENGLISH

    hits, server.reply = iter([False]), reply
    arguments = f"{hosted(server)},modifiers=system_prompt,system_prompt.text=a"
    shown = sweep(capsys, arguments, "--tasks lang_confusion_ja --limit 16")
    offer, verdict = shown.split("\n\n")[-2:]
    assert offer.startswith("Plain prompting (#1) gains more than the recommended setting.")
    assert offer.endswith("system_prompt.ask_language=True")
    assert verdict.startswith("Recommended: system_prompt")


@pytest.mark.parametrize("flag", ["--max_cost", "--max_degenerate"])
def test_a_bare_share_above_one_is_refused(capsys, flag):
    with pytest.raises(SystemExit):
        main(["sweep", "-o", "out", flag, "2"])
    assert "2 would be 200%" in capsys.readouterr().err


def test_a_metric_is_named_with_its_filter():
    known = ["exact_match,strict", "exact_match,loose", "acc", "acc_norm"]
    assert named_in("acc,exact_match,loose", known) == ["exact_match,loose", "acc"]


def test_a_benchmark_that_resamples_is_halved_too(server, capsys):
    server.reply = lambda body: '{"1": "70%", "2": "30%"}' if body["messages"][1:] else "No."
    arguments = f"{hosted(server)},modifiers=system_prompt,system_prompt.text=a"
    flags = "--tasks wvs_align --limit 40 --metadata country=JPN --json"
    result = sweep(capsys, arguments, flags)
    assert (result["metrics"], result["prompting"]) == ({"wvs_align": "skill"}, None)
    low, high = result["settings"][1]["gain_interval"]
    assert low < result["settings"][1]["gain"] < high


@pytest.mark.parametrize(
    ("arguments", "flags", "message"),
    [
        ("", "--tasks echo", "nothing to sweep"),
        (",modifiers=push", "--tasks echo --vary strength=1,2", "NAME.option"),
        (",modifiers=push", "--tasks echo --vary push.strenght=1,2", "Did you mean strength"),
        (",modifiers=push", "--tasks echo --vary push.strength=1,1", "twice"),
        (",modifiers=push", "--tasks echo", "push.language is not set"),
        (",modifiers=push", "--tasks echo --cost_tasks echo", "Keep it in one"),
        (",modifiers=ban", "--tasks lang_confusion_ja --metric nt_rato", "Did you mean nt_ratio"),
        (",modifiers=ban", "--tasks echo --metric chrff", "Did you mean chrf"),
        (",modifiers=ban", "--tasks echo --metric chrf,exact_match", "Keep one"),
        (",modifiers=ban", "--tasks echo --cost_tasks text --cost_metric bits", "has bits"),
        (FIXED, "--tasks echo --vary push.strength=1,1.0", "one setting twice"),
        (FIXED, "--tasks echo --vary push.strength=1,none", "one setting twice"),
        (FIXED, "--tasks echo --cost_tasks text --cost_languages ru", "would change nothing"),
    ],
)
def test_a_mistake_is_named_before_the_model_loads(tiny_path, capsys, arguments, flags, message):
    with mock.patch.object(runner, "load_ext", side_effect=AssertionError):
        assert message in sweep(
            capsys, f"pretrained={tiny_path},plugins=plugin.py{arguments}", flags
        )


def test_points_that_lie_together_share_a_label():
    places = [(0, 0), (0.5, 0.5), (0.51, 0.5), (0.56, 0.51), (0.5, 1), (1, 0.5)]
    points = [
        {"number": number}
        | figure._fields("cost", Estimate(cost))
        | figure._fields("gain", Estimate(gain))
        for number, (cost, gain) in enumerate(places)
    ]
    assert {label["numbers"] for label in figure._labels(points, None)} == {
        "0",
        "1, 2, 3",
        "4",
        "5",
    }
