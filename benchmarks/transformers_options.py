"""transformers' own ways to speed up generation, beside `ext`, on the first WVS prompts."""

import argparse
from typing import Any

from jobs import SMALL, Job, load
from lm_eval.tasks import TaskManager
from measure import isolated, show, timed
from transformers import ContinuousBatchingConfig, GenerationConfig

from harness_ext import ExtLM

NEW_TOKENS = 32


def run(method: str, model: str, count: int) -> float:
    lm = load(Job(model), 8)
    task = TaskManager(include_defaults=False).load("wvs_align")["tasks"]["wvs_align"]
    task.set_config("generation_kwargs", {"max_gen_toks": NEW_TOKENS}, update=True)
    task.build_all_requests(
        limit=count, apply_chat_template=True, chat_template=lm.apply_chat_template
    )
    requests = task.instances
    if method == "continuous batching with prefix sharing":
        settings = GenerationConfig(max_new_tokens=NEW_TOKENS, eos_token_id=lm.eot_token_id)
        pages: Any = {"page_size": 64, "num_blocks": 16 * count, "max_batch_tokens": 512}
        prompts = [lm.tok_encode(request.args[0]) for request in requests]
        config = ContinuousBatchingConfig(**pages)
        seconds, outputs = timed(lambda: lm.model.generate_batch(prompts, settings, config))
        if sum(bool(output.generated_tokens) for output in outputs.values()) < count:
            raise RuntimeError("Continuous batching dropped requests.")
        return seconds
    if method == "prompt lookup":
        lm.batch_size_per_gpu = 1  # It takes no batches.
        for request in requests:
            request.args[1]["prompt_lookup_num_tokens"] = 8
    elif method == "ext":
        lm.batch_size_per_gpu = 1
        lm = ExtLM(lm)
    return timed(lambda: lm.generate_until(requests))[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=SMALL)
    parser.add_argument("--count", type=int, default=16)
    options = parser.parse_args()
    methods = ["hf, batch 8", "prompt lookup", "continuous batching with prefix sharing", "ext"]
    rows = [
        {"method": method, "seconds": isolated(run, method, options.model, options.count)}
        for method in methods
    ]
    show(f"{options.count} prompts, {NEW_TOKENS} new tokens", rows)


if __name__ == "__main__":
    main()
