"""Whole commands at a usual size and at ten times it, with start-up, on a small model."""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measure import show, timed
from transformers import AutoConfig

from harness_ext.benchmarks.confusion.sources import questions

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import stand_in
from support.harness import evaluate, save
from support.server import FakeOpenAI

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
COUNTRIES = "JPN BRA JOR DEU CHN KOR RUS VNM ARG".split()  # noqa: SIM905


def map_log(folder: Path, countries: list[str]) -> Path:
    with FakeOpenAI() as server:
        server.reply = stand_in.reply
        settings = {"apply_chat_template": True, "options": {"country": countries}}
        results = evaluate("local-chat-completions", server.chat_args, ["wvs_map"], **settings)
    return next(save(results, folder).glob("samples_*"))


def commands(folder: Path, times: int) -> Iterator[tuple[str, str, list[object]]]:
    """Yield each command's name, the size of its job and its other words."""
    width = AutoConfig.from_pretrained(MODEL).hidden_size
    np.save(vector := folder / "v.npy", np.random.default_rng(0).normal(size=width))
    stack = ["--model_args", f"pretrained={MODEL},modifiers=steering_vector:v,v.file={vector}"]
    layered = [stack[0], f"{stack[1]},v.layers=1-{2 * times}"]
    english, spanish = (questions(language, None, monolingual=True) for language in ("en", "es"))
    yield "try", f"{times} prompts", [*(prompt.text for prompt in english[:times]), *layered]
    strengths = ",".join(str(n / 10) for n in range(1, 3 * times + 1))
    sweep = f"--tasks lang_confusion_es --limit 8 --vary v.layers=15 --vary v.strength={strengths}"
    sweep += f" --gen_kwargs max_gen_toks=16 -o {folder / 'sweep'}"
    yield "sweep", f"{3 * times} settings", [*stack, *sweep.split()]
    yield "export", f"{2 * times} layers", [*layered, "-o", folder / "v.gguf"]
    pairs = [
        {
            "positive": f"{n}. {spanish[n % 50].reference}",
            "negative": f"{n}. {english[n % 50].text}",
        }
        for n in range(100 * times)
    ]
    (corpus := folder / "pairs.jsonl").write_text("\n".join(map(json.dumps, pairs)))
    fit = [
        "--model_args",
        f"pretrained={MODEL}",
        "--corpus",
        corpus,
        "-o",
        folder / "v.safetensors",
    ]
    yield "fit steering_vector", f"{len(pairs)} pairs", fit
    log = map_log(folder, COUNTRIES[: times - 1])
    yield "score map", f"{52 * times} replies", [log]
    yield "score map", f"{52 * times} replies, drawn", [log, "-o", folder / "map.png"]
    yield "tasks", "", []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", help="the commands to time")
    only, rows = parser.parse_args().only, []
    for times in (1, 10):
        with TemporaryDirectory() as folder:
            for name, size, words in commands(Path(folder), times):
                if not only or name in only:
                    run = [Path(sys.executable).with_name("harness-ext"), *name.split(), *words]
                    seconds, _ = timed(lambda: subprocess.run(run, check=True, capture_output=True))  # noqa: B023
                    rows.append({"command": name, "size": size, "seconds": seconds})
    show(MODEL, sorted(rows, key=lambda row: row["command"]), ".1f")


if __name__ == "__main__":
    main()
