"""The GPU tests, then `ext` beside `hf` on random weights, as tables for docs/performance.md.

It downloads nothing. The default model needs 24 GB. Give `--model random-135m` for a smaller GPU,
or to try the script on a CPU.
"""

import argparse
import gc
import logging
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from generation import Run, run_loaded
from jobs import CUDA, RANDOM, Job, load
from measure import show
from neurons import forcing_slowdowns
from operations import operation_counts

from harness_ext import Context, Edit, Modifier, SetUnits

LIMITS = {"wvs_align": 144, "lang_confusion": 16, "five_shot_letters": 256, "five_shot_texts": 128}
SECONDS_FOR_HF = 40
"""For each job. Smaller batches are tried only while there is time, and while they do better."""


class RandomNeurons(Modifier):
    name = "random_neurons"
    edit_types = (SetUnits,)

    def edits(self, context: Context) -> list[Edit]:
        sites = context.model.sites("linear")
        counts = map(len, np.array_split(range(2000), len(sites)))
        return [SetUnits(site, 0.1, range(n)) for site, n in zip(sites, counts, strict=True)]


def fresh_run(job: Job, lm: Any, batch_size: int | None) -> Run:
    gc.collect()
    if CUDA:
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    return run_loaded(job, lm, batch_size)


def best_of_hf(job: Job, lm: Any) -> tuple[int, Run]:
    runs, start = dict[int, Run](), time.monotonic()
    for size in (144, 72, 36, 16, 8, 4, 1):
        if runs and size >= len(runs[max(runs)].results):  # It would be the same batch.
            continue
        try:
            runs[size] = fresh_run(job, lm, size)
        except torch.OutOfMemoryError:
            continue
        best = min(runs, key=lambda n: runs[n].seconds)
        if best != size or time.monotonic() - start > SECONDS_FOR_HF:
            break
    return min(runs.items(), key=lambda item: item[1].seconds)


def side_by_side(job: Job, lm: Any) -> dict[str, Any]:
    (size, theirs), ours = best_of_hf(job, lm), fresh_run(job, lm, None)
    figures = {
        "Job": f"`{job.task}`",
        "Requests": len(ours.results),
        "`hf` batch": min(size, len(ours.results)),
        "`hf`, s": theirs.seconds,
        "`ext`, s": ours.seconds,
        "Speed": f"{theirs.seconds / ours.seconds:.1f}×",
        "GB, `hf` → `ext`": f"{theirs.gigabytes:.1f} → {ours.gigabytes:.1f}" if CUDA else None,
    }
    print(f"{job.task}: hf {theirs.seconds:.1f} s, ext {ours.seconds:.1f} s", flush=True)
    return figures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=RANDOM, help="by default, random-8b")
    parser.add_argument("--limit", type=int, help="items of each task, for a quick trial")
    given = parser.parse_args()
    if not (CUDA or given.model):
        parser.error("torch finds no CUDA device. Give --model random-135m to run on the CPU.")
    tests = Path(__file__).parents[1] / "tests/test_gpu.py"
    status = subprocess.run([sys.executable, "-m", "pytest", "-q", str(tests)]).returncode
    logging.disable(logging.WARNING)  # A random model's replies draw warnings.
    lm = load(Job(name := given.model or "random-8b"))
    for size in (2, None):  # Neither side pays for loading kernels.
        fresh_run(Job(name, task="unshared", limit=2), lm, size)
    jobs = [Job(name, task=task, limit=given.limit or limit) for task, limit in LIMITS.items()]
    speeds = [side_by_side(job, lm) for job in jobs]
    slowdowns, counts = forcing_slowdowns(lm, RandomNeurons(), 5), operation_counts()
    device = torch.cuda.get_device_name() if CUDA else "a CPU"
    versions = f"torch {torch.__version__} and transformers {transformers.__version__}"
    show(f"{name} in bfloat16 on {device}, with {versions}", speeds, ".1f")
    print("\nA random model's replies often loop, which suits `ext`'s guessing of tokens.")
    show("Generation with 2,000 forced neurons", slowdowns, ".1f")
    show("Tensor operations", counts)
    outcome = "failed" if status else "passed" if CUDA else "were skipped"
    print(f"\nThe GPU tests, which compare results with `hf`'s in float32, {outcome}.")
    return status


if __name__ == "__main__":
    sys.exit(main())
