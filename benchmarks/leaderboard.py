"""`harness-ext leaderboard` on many rows of every task, and the weight of its first page."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import show, timed

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import stand_in
from support.harness import evaluate, save
from support.server import FakeOpenAI

TASKS = "wvs_align wvs_steer wvs_waves wvs_robust lang_confusion cci_generality cci_direct"
FIRST_PAGE = ("style.css", "site.js", "views.js", "index.js")


def write_rows(folder: Path, rows: int, tasks: list[str], logs: bool) -> None:
    """One full run against a stand-in server, saved under many names with other scores."""
    with FakeOpenAI() as server:
        server.reply = stand_in.reply
        results = evaluate(
            "local-chat-completions", server.chat_args, tasks, apply_chat_template=True
        )
    original = save(results, folder / ".original")
    rng = np.random.default_rng(0)
    for number in range(rows):
        results["model_name"] = f"model-{number}"
        for config in results["configs"].values():
            report = config["metadata"]["report"]
            report["contributions"] = rng.permutation(report["contributions"]).tolist()
        (folder / f"results_{number}.json").write_text(json.dumps(results, indent=2, default=str))
        for log in original.glob("samples_*") if logs else ():
            (folder / f"{log.name.rpartition('_')[0]}_{number}.jsonl").symlink_to(log)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100])
    parser.add_argument("--tasks", nargs="+", default=TASKS.split())
    parser.add_argument("--logs", action="store_true", help="give each row samples logs too")
    given = parser.parse_args()
    for rows in given.rows:
        with tempfile.TemporaryDirectory() as scratch:
            (results := Path(scratch, "results")).mkdir()
            site = Path(scratch, "site")
            write_rows(results, rows, given.tasks, given.logs)
            command = [sys.executable, "-m", "harness_ext", "leaderboard", results, "-o", site]
            seconds, _ = timed(lambda: subprocess.run(command, check=True))  # noqa: B023
            first_page = ["index.html", *(f"leaderboard-data/{name}" for name in FIRST_PAGE)]
            megabytes = sum((site / name).stat().st_size for name in first_page) / 1e6
        show("Leaderboard", [{"rows": rows, "seconds": seconds, "first page, MB": megabytes}])


if __name__ == "__main__":
    main()
