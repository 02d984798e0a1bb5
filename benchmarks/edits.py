"""What an edit at every layer costs in generation, beside the same model with none."""

import argparse
import statistics
from typing import Any

import numpy as np
import torch
from lm_eval.api.instance import Instance
from measure import show, timed

from harness_ext import AblateDirection, AddUnits, Edit, ExtLM

PROMPT = "Write a long story about the number {}, and about all that it saw on its way to the sea."
EDITS: dict[str, tuple[Any, dict[str, Any]]] = {
    "none, for the noise": (None, {}),
    "add": (AddUnits, {}),
    "add, reply": (AddUnits, {"positions": "reply"}),
    "add, keep_norm, skip_first": (AddUnits, {"keep_norm": True, "skip_first": True}),
    "ablate": (AblateDirection, {}),
    "ablate, keep_norm, reply": (AblateDirection, {"keep_norm": True, "positions": "reply"}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--tokens", type=int, default=16, help="in each reply")
    parser.add_argument("--runs", type=int, default=9)
    options = parser.parse_args()
    lm = ExtLM(pretrained=options.model, dtype=options.dtype, max_batch_size=options.batch)
    backend: Any = lm.backend
    prompts = [PROMPT.format(n) for n in range(10, 10 + options.batch)]
    settings = {"until": [], "max_gen_toks": options.tokens}
    calls = [lm.stack.call(Instance("generate_until", {}, (p, settings), 0)) for p in prompts]
    inputs = lm.tokenizer(prompts, padding=True, padding_side="left", return_tensors="pt")
    lengths = dict.fromkeys(["min_new_tokens", "max_new_tokens"], options.tokens)
    paths = {
        "ext": lambda: [row.tokens for row in backend.rows(calls)],
        "generate": lambda: lm.model.generate(**inputs.to(lm.device), **lengths, do_sample=False),
    }

    def seconds(path: str, edits: list[Edit]) -> float:
        with torch.inference_mode(), backend.applying(edits):
            return timed(paths[path])[0]

    info, rows = backend.model_info, []
    for name, (kind, scope) in EDITS.items():
        # The edits are too faint to change a reply, so both sides do the same work.
        strength = {"strength": 1e-6} if kind is AblateDirection else {}
        edits = [
            kind(site, np.full(info.width(site), 1e-6), **strength, **scope)
            for site in (info.sites("residual") if kind else [])
        ]
        rows.append({"edit": name})
        for path in paths:
            # Many short runs in turn, since the difference is smaller than a machine's drift.
            ratios = [seconds(path, edits) / seconds(path, []) for _ in range(options.runs)]
            rows[-1][f"{path}: slowdown, %"] = 100 * statistics.median(ratios) - 100
    show(f"An edit at each of {info.layers} layers, at batch {options.batch}", rows)


if __name__ == "__main__":
    main()
