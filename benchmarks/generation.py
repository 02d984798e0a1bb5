"""`--model ext` beside `--model hf` and llama.cpp: speed, memory, and whether results agree."""

import argparse
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from jobs import CUDA, MADE_UP, SMALL, Job, load
from llama_server import completions
from lm_eval import evaluate
from lm_eval.tasks import TaskManager
from lm_eval.utils import simple_parse_args_string
from measure import isolated, peak_gigabytes, show, timed, timing_matrix_products

from harness_ext import ExtLM, load_modifier, modify
from harness_ext.text.pairs import opens_with_answer


@dataclass(frozen=True)
class Run:
    seconds: float
    gigabytes: float
    results: list[Any]
    asked: list[Any]
    """The arguments of each request."""
    in_products: float | None = None
    """The share of the time in the linear layers' matrix products, on a CPU."""


def run(job: Job, batch_size: int | None) -> Run:
    """Run the stock model at `batch_size`, or `ext` with no batch size given."""
    return run_loaded(job, load(job), batch_size)


def run_loaded(job: Job, lm: Any, batch_size: int | None) -> Run:
    lm.batch_size_per_gpu, lm.max_batch_size = batch_size or 1, None
    modifiers = [load_modifier("ap_neuron", file=job.neurons, language="es")] if job.neurons else []
    if batch_size is None:
        return measure(job, ExtLM(lm, modifiers))
    if not modifiers:
        return measure(job, lm)
    with modify(lm.model, *modifiers):
        return measure(job, lm)


def measure(job: Job, lm: Any) -> Run:
    if job.task in MADE_UP:
        requests = MADE_UP[job.task](job.limit or 64)
    else:
        tasks = TaskManager(include_defaults=False, metadata=job.metadata).load(job.task)
        requests = copied(tasks["tasks"][job.task], job) if job.copies > 1 else []

    def answer() -> tuple[list[Any], list[Any]]:
        if requests:
            return getattr(lm, requests[0].request_type)(requests), [r.args for r in requests]
        by_task = evaluate(lm, tasks, job.limit, apply_chat_template=True)["samples"]
        samples = [sample for task in by_task.values() for sample in task]
        replies = [ask[0] for sample in samples for ask in sample["resps"]]
        return replies, [args for sample in samples for args in sample["arguments"]]

    with timing_matrix_products() as products:
        seconds, (results, asked) = timed(answer)
    return Run(seconds, peak_gigabytes(), results, asked, None if CUDA else sum(products) / seconds)


def copied(task: Any, job: Job) -> list[Any]:
    task.build_all_requests(limit=job.limit)
    return [
        replace(request, arguments=(f"{request.args[0]}{' ' * copy}", request.args[1]))
        for copy in range(job.copies)
        for request in task.instances
    ]


def best_batch_size(job: Job, sizes: list[int]) -> int:
    """Chosen on as many requests as the largest batch holds."""
    if len(sizes) == 1:
        return sizes[0]
    trial = replace(job, limit=min(max(sizes), job.limit or max(sizes)))
    seconds = {}
    for size in sizes:
        try:
            seconds[size] = isolated(run, trial, size).seconds
        except torch.OutOfMemoryError:
            break
    show(f"hf on {trial.limit} requests", [{"batch": n, "seconds": s} for n, s in seconds.items()])
    return min(seconds, key=seconds.__getitem__)


def agreement(theirs: Run, ours: Run) -> str:
    if isinstance(ours.results[0], str):
        # `ext` stops at the end of a complete answer, where another may go on.
        same = sum(
            other == own or (other.startswith(own) and opens_with_answer(own))
            for other, own in zip(theirs.results, ours.results, strict=True)
        )
        return f"{same} of {len(ours.results)} replies"
    first, second = (np.array([score for score, _ in r.results]) for r in (theirs, ours))
    return f"within {np.abs(first - second).max():.2g}"


def row(name: str, found: Run, ours: Run | None = None) -> dict[str, Any]:
    figures = {
        "model": name,
        "requests": len(found.results),
        "seconds": found.seconds,
        "peak GB": found.gigabytes,
        "in matrix products": found.in_products,
    }
    if ours:
        figures |= {"ext's speed": found.seconds / ours.seconds, "same": agreement(found, ours)}
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="random-8b" if CUDA else SMALL)
    parser.add_argument("--dtype", default="bfloat16")
    parser.add_argument("--task", default="wvs_align", help=f"ours, or {', '.join(MADE_UP)}")
    parser.add_argument("--metadata", type=simple_parse_args_string, default={})
    parser.add_argument("--limit", type=int)
    parser.add_argument("--neurons", help="an ap_neuron artefact, to force its Spanish neurons")
    sizes = [16, 32, 72, 144] if CUDA else [4, 8, 16, 32]
    parser.add_argument("--batch_sizes", type=int, nargs="*", default=sizes, help="hf's, to try")
    parser.add_argument("--llama_cpp", nargs=2, metavar=("SERVER", "GGUF"), help="a further peer")
    parser.add_argument("--slots", type=int, default=16, help="llama.cpp's parallel requests")
    parser.add_argument(
        "--growth", action="store_true", help="only ext, at 2x and 20x the requests"
    )
    options = vars(parser.parse_args())
    sizes, growth, peer, slots = map(options.pop, ["batch_sizes", "growth", "llama_cpp", "slots"])
    job = Job(**options)
    if growth:
        runs = [isolated(run, replace(job, copies=copies), None) for copies in (2, 20)]
        return show(str(job), [row("ext", found) for found in runs])
    rows = [row("ext", ours := isolated(run, job, None))]
    if sizes:
        size = best_batch_size(job, sizes)
        rows.append(row(f"hf, batch {size}", isolated(run, job, size), ours))
    if peer:
        rows.append(row("llama.cpp", Run(*completions(*peer, ours.asked, slots), ours.asked), ours))
    return show(str(job), rows)


if __name__ == "__main__":
    main()
