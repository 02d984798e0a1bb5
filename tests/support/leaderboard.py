"""Results of every kind for the leaderboard's tests, and reading the site that is made of them."""

import json
from contextlib import redirect_stdout
from pathlib import Path

from harness_ext import load_modifier
from harness_ext.cli import main
from support import stand_in
from support.harness import evaluate, report_of, save
from support.server import FakeOpenAI

API = "local-chat-completions"
KEY = "sk-not-a-real-key"
MARKUP = "</script><img src=x onerror=alert(1)>"
NAME = f"=1+1 {MARKUP} | *a_b* \\input{{x}} 50%"
TUNED = "good + system_prompt + ap_neuron"


def write_results(folder, neurons_path):
    main_tasks = ["wvs_align", "lang_confusion_ja", "lang_confusion_de", "cci_generality"]
    with FakeOpenAI() as server:

        def run(where, name, quality, tasks, modifiers=None, limit=None):
            server.reply = lambda body: stand_in.reply(body, quality, MARKUP) if quality else "No."
            arguments = server.chat_args | {"model": name, "api_key": KEY}
            arguments["base_url"] += f"?key={KEY}"
            options = {"target": "Germany", "cultures": "plus_neighbor", "repeats": 1}
            if modifiers:
                arguments |= {"base": API, "modifiers": "system_prompt", "system_prompt.text": "Hi"}
            found = evaluate(
                "ext" if modifiers else API,
                arguments,
                tasks,
                options,
                apply_chat_template=True,
                limit=limit,
            )
            if modifiers:
                found["config"]["modifiers"] += modifiers
            save(found, folder / where)

        run("a", "good", 0.9, [*main_tasks, "wvs_waves", "cci_direct"])
        run(
            "b", "good", 0.9, main_tasks, [load_modifier("ap_neuron", file=neurons_path).describe()]
        )
        run("c", NAME, 0.1, main_tasks)
        run("d", "silent", 0, ["wvs_align"])
        run("e", "good", 0.9, ["wvs_align", "wvs_steer", "wvs_robust"], limit=2)
        run("f", "good", 0.5, ["lang_confusion_hard_ja", "lang_confusion_hard_ko"], limit=16)
    (folder / "replies.csv").write_text('id,response\nQ1,"{1: 90%, 2: 10%}"\nQ2,"{1: 50%, 2: 50%}"')
    score(folder / "Published.json", "wvs", folder / "replies.csv")
    (folder / "sweep.json").write_text(json.dumps(_sweep()))
    whole = next((folder / "a").glob("results_*")).read_text()
    (folder / "results_cut.json").write_text(whole[:5000])
    (folder / "results_odd.json").write_text(
        whole.replace('"skill_interval": [', '"skill_interval": ["x",')
    )
    (folder / "config.json").write_text("{}")
    return folder


def _sweep():
    """A real sweep's file, under a hostile name and with a key among its arguments."""
    text = (Path(__file__).parents[1] / "cases/sweep.json").read_text()
    text = text.replace("pretrained=", f"api_key={KEY},pretrained=")
    return json.loads(text.replace('"name": "language_vector', f'"name": "{MARKUP}'))


def score(path, *arguments):
    path.parent.mkdir(exist_ok=True)
    with path.open("w") as file, redirect_stdout(file):
        assert main(["score", *map(str, arguments), "--json"]) == 0
    return json.loads(path.read_text())


def saved(results, where, task):
    return report_of(json.loads(next((results / where).glob("results_*")).read_text()), task)


def delivered(site, name):
    script = (site / "leaderboard-data" / f"{name}.js").read_text()
    return json.loads(json.loads(script.partition("JSON.parse(")[2].removesuffix("));")))


def cases_of(site, task, label):
    """A row's items, as the site has them."""
    for number, board in enumerate(delivered(site, "index")["boards"]):
        for row in delivered(site, f"board-{number}") if board["task"] == task else ():
            if row["label"] == label:
                return delivered(site, f"cases-{number}-{row['place']}")["cases"]
    raise LookupError(label)
