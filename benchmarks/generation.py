"""`--model ext` beside `--model hf`: speed, peak memory, and whether the replies agree."""

import argparse
import random
from dataclasses import dataclass, replace
from typing import Any

import torch
from lm_eval import evaluate
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM
from lm_eval.tasks import TaskManager
from lm_eval.utils import simple_parse_args_string
from measure import isolated, peak_gigabytes, show, timed
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig

from harness_ext import ExtLM, load_modifier, modify
from harness_ext.benchmarks.wvs.questionnaire import load_questionnaire
from harness_ext.text.pairs import opens_with_answer

SMALL = "HuggingFaceTB/SmolLM2-360M-Instruct"
RANDOM_8B = "random-llama-3-8b"
CUDA = torch.cuda.is_available()


@dataclass(frozen=True)
class Job:
    model: str
    dtype: str
    task: str
    metadata: dict[str, str]
    limit: int | None
    neurons: str | None
    copies: int = 1


@dataclass(frozen=True)
class Run:
    seconds: float
    gigabytes: float
    replies: list[str]


def load(job: Job, batch_size: int) -> Any:
    device = "cuda" if CUDA else "cpu"
    if job.model != RANDOM_8B:
        return HFLM(job.model, dtype=job.dtype, device=device, batch_size=batch_size)
    config = LlamaConfig(
        vocab_size=128_256,
        intermediate_size=14_336,
        num_key_value_heads=8,
        max_position_embeddings=8192,
    )
    torch.manual_seed(0)
    with torch.device(device):
        model = AutoModelForCausalLM.from_config(config, dtype=getattr(torch, job.dtype))
    return HFLM(model, tokenizer=AutoTokenizer.from_pretrained(SMALL), batch_size=batch_size)


def unshared_requests(count: int) -> list[Instance]:
    """Prompts of 20 to 250 shuffled words, which differ from their first token."""
    words = " ".join(question.question for question in load_questionnaire().values()).split()
    rng, settings = random.Random(0), {"until": ["\n\n"], "max_gen_toks": 32}
    prompts = [" ".join(rng.sample(words, rng.randint(20, 250))) for _ in range(count)]
    return [Instance("generate_until", {}, (prompt, settings), 0) for prompt in prompts]


def run(job: Job, batch_size: int | None) -> Run:
    """The stock model at `batch_size`, or `ext` with no batch size given."""
    lm = load(job, batch_size or 1)
    modifiers = [load_modifier("ap_neuron", file=job.neurons, language="es")] if job.neurons else []
    if batch_size is None:
        lm.max_batch_size = None
        return measure(job, ExtLM(lm, modifiers))
    if not modifiers:
        return measure(job, lm)
    with modify(lm.model, *modifiers):
        return measure(job, lm)


def measure(job: Job, lm: Any) -> Run:
    if job.task == "unshared":
        requests = unshared_requests(job.limit or 64)
        seconds, replies = timed(lambda: lm.generate_until(requests))
        return Run(seconds, peak_gigabytes(), replies)
    tasks = TaskManager(include_defaults=False, metadata=job.metadata).load(job.task)
    if job.copies > 1:
        task = tasks["tasks"][job.task]
        task.build_all_requests(limit=job.limit)
        requests = [
            replace(request, arguments=(f"{request.args[0]}{' ' * copy}", request.args[1]))
            for copy in range(job.copies)
            for request in task.instances
        ]
        seconds, replies = timed(lambda: lm.generate_until(requests))
        return Run(seconds, peak_gigabytes(), replies)
    seconds, results = timed(lambda: evaluate(lm, tasks, job.limit, apply_chat_template=True))
    samples = [sample for task in results["samples"].values() for sample in task]
    return Run(seconds, peak_gigabytes(), [ask[0] for sample in samples for ask in sample["resps"]])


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


def agree(stock: str, ours: str) -> bool:
    """`ext` stops at the end of a complete answer, where the stock model may go on."""
    return stock == ours or (stock.startswith(ours) and opens_with_answer(ours))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=RANDOM_8B if CUDA else SMALL)
    parser.add_argument("--dtype", default="bfloat16")
    parser.add_argument("--task", default="wvs_align", help="one of our tasks, or `unshared`")
    parser.add_argument("--metadata", type=simple_parse_args_string, default={})
    parser.add_argument("--limit", type=int)
    parser.add_argument("--neurons", help="an ap_neuron artefact, to force its Spanish neurons")
    sizes = [16, 32, 72, 144] if CUDA else [4, 8, 16, 32]
    parser.add_argument("--batch_sizes", type=int, nargs="+", default=sizes)
    parser.add_argument(
        "--growth", action="store_true", help="only ext, at 2x and 20x the requests"
    )
    options = vars(parser.parse_args())
    sizes, growth = options.pop("batch_sizes"), options.pop("growth")
    job = Job(**options)
    if growth:
        runs = [isolated(run, replace(job, copies=copies), None) for copies in (2, 20)]
        names = ["ext", "ext"]
    else:
        size = best_batch_size(job, sizes)
        runs = [isolated(run, job, size), isolated(run, job, None)]
        names = [f"hf, batch {size}", "ext"]
    rows = [
        {"model": name, "requests": len(r.replies), "seconds": r.seconds, "peak GB": r.gigabytes}
        for name, r in zip(names, runs, strict=True)
    ]
    show(str(job), rows)
    first, second = runs
    if not growth:
        same = sum(map(agree, first.replies, second.replies))
        print(f"\nSpeed: {first.seconds / second.seconds:.2f}x. Same replies: {same}.")
    print(f"Memory: {second.gigabytes / first.gigabytes:.2f}x.", flush=True)


if __name__ == "__main__":
    main()
