"""A sweep of 12 settings against 12 separate `lm_eval` runs of the same task and items.

python benchmarks/sweep.py [--limit 8] [--new_tokens 32] [--separate_runs 12]

The sweep also runs the unmodified model and plain prompting, and measures drift.
"""

import argparse
import json
import resource
import subprocess
import sys
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measure import show, timed
from transformers import AutoConfig

LAYERS, STRENGTHS = (7, 15, 22), (0.25, 0.5, 1, 2)
TASK = "lang_confusion_es"


def run(program, *words):
    """Give the command's seconds on the clock and of CPU time, and what it prints."""
    command, before = list(map(str, [Path(sys.executable).with_name(program), *words])), cpu_time()
    seconds, done = timed(lambda: subprocess.run(command, capture_output=True, text=True))
    if done.returncode:
        raise SystemExit(done.stderr)
    return np.array([seconds, cpu_time() - before]), done.stdout


def cpu_time():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def replies(folder):
    (log,) = folder.rglob("samples_*")
    return [json.loads(line)["resps"] for line in log.read_bytes().splitlines()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--limit", type=int, default=8)
    parser.add_argument("--new_tokens", type=int, default=32)
    parser.add_argument("--separate_runs", type=int, default=12, help="with fewer, it extrapolates")
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        width, folder = AutoConfig.from_pretrained(given.model).hidden_size, Path(scratch)
        np.save(vector := folder / "vector.npy", np.random.default_rng(0).normal(size=width))
        stack = (
            f"pretrained={given.model},dtype=float32,modifiers=steering_vector:v,v.file={vector}"
        )
        task = f"--tasks {TASK} --limit {given.limit} --gen_kwargs max_gen_toks={given.new_tokens}"
        axes = f"--vary v.layers={','.join(map(str, LAYERS))}"
        axes += f" --vary v.strength={','.join(map(str, STRENGTHS))}"
        sweep = ["sweep", "--model_args", stack, *f"{task} {axes}".split(), "-o", folder / "sweep"]
        together, summary = run("harness-ext", *sweep)
        print(summary)
        apart, same, settings = [], 0, list(product(LAYERS, STRENGTHS))[: given.separate_runs]
        for layer, strength in settings:
            output = folder / f"{layer}-{strength}"
            flags = f"--model ext {task} --apply_chat_template --log_samples".split()
            flags += ["--model_args", f"{stack},v.layers={layer},v.strength={strength}"]
            flags += ["--output_path", output]
            apart.append(run("lm_eval", *flags)[0])
            (cell,) = (folder / "sweep").glob(f"*/*layers__{layer}__strength__{strength}")
            same += replies(output) == replies(cell)
    twelve = 12 * np.mean(apart, axis=0)
    rows = [
        {"seconds": kind, "sweep": ours, "12 lm_eval runs": theirs, "ratio": ours / theirs}
        for kind, ours, theirs in zip(["clock", "CPU"], together, twelve, strict=True)
    ]
    show(f"{given.model}, {given.limit} prompts of {given.new_tokens} new tokens", rows)
    print(f"\n{len(apart)} of the 12 were run, and {same} of them gave the sweep's replies.")


if __name__ == "__main__":
    main()
