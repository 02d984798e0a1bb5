"""`harness-ext leaderboard` on many rows of every task, and the weight of its first page."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import show, timed

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import stand_in
from support.harness import evaluate
from support.server import FakeOpenAI

TASKS = "wvs_align wvs_steer wvs_waves wvs_robust lang_confusion cci_generality cci_direct"


def write_rows(folder: Path, rows: int) -> None:
    """One full run against a stand-in server, saved under many names with other scores."""
    with FakeOpenAI() as server:
        server.reply = stand_in.reply
        results = evaluate(
            "local-chat-completions", server.chat_args, TASKS.split(), apply_chat_template=True
        )
    del results["samples"]
    rng = np.random.default_rng(0)
    for number in range(rows):
        results["model_name"] = f"model-{number}"
        for config in results["configs"].values():
            report = config["metadata"]["report"]
            report["contributions"] = rng.permutation(report["contributions"]).tolist()
        (folder / f"results_{number}.json").write_text(json.dumps(results, indent=2, default=str))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100])
    for rows in parser.parse_args().rows:
        with tempfile.TemporaryDirectory() as scratch:
            (results := Path(scratch, "results")).mkdir()
            site = Path(scratch, "site")
            write_rows(results, rows)
            command = [
                Path(sys.executable).with_name("harness-ext"),
                "leaderboard",
                results,
                "-o",
                site,
            ]
            seconds, _ = timed(lambda: subprocess.run(command, check=True))  # noqa: B023
            linked = re.findall(
                r'"(leaderboard-data/\S+\.(?:js|css))"', (site / "index.html").read_text()
            )
            first_page = ["index.html", "leaderboard-data/index.js", *linked]
            megabytes = sum((site / name).stat().st_size for name in first_page) / 1e6
        show("Leaderboard", [{"rows": rows, "seconds": seconds, "first page, MB": megabytes}])


if __name__ == "__main__":
    main()
