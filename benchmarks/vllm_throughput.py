"""vLLM's throughput with edits in every layer, beside stock vLLM. Target on a GPU: 95%.

Each side runs in a new process, compiled and with CUDA graphs on. It needs real weights:
vLLM's dummy ones are too small for the start-up check to see an edit.
"""

import argparse
import random
from typing import Any

from lm_eval.utils import simple_parse_args_string
from measure import isolated, show, timed

from harness_ext import AddUnits, Context, Edit, ExtLM, Modifier, SetUnits


class Vectors(Modifier):
    """A vector after every layer."""

    name = "vectors"
    edit_types = (AddUnits,)

    def edits(self, context: Context) -> list[Edit]:
        return [AddUnits(site, 0.01) for site in context.model.sites("residual")]


class Neurons(Modifier):
    """Ten forced units in every linear layer: more sites than any fit would give."""

    name = "neurons"
    edit_types = (SetUnits,)

    def edits(self, context: Context) -> list[Edit]:
        return [SetUnits(site, 0.01, range(10)) for site in context.model.sites("linear")]


STACKS = {"stock": [], "vectors": [Vectors()], "neurons": [Neurons()]}


def tokens_per_second(stack: str, arguments: dict[str, Any], prompts: int, tokens: int) -> float:
    from vllm import SamplingParams, TokensPrompt

    lm, rng = ExtLM("vllm", STACKS[stack], **arguments), random.Random(0)
    settings = SamplingParams(temperature=0, max_tokens=tokens, ignore_eos=True)

    def generate() -> None:
        fresh = [rng.choices(range(len(lm.tokenizer)), k=tokens) for _ in range(prompts)]
        lm.base.model.generate([TokensPrompt(prompt_token_ids=ids) for ids in fresh], settings)

    with lm.backend.applying(lm.stack.edits(None)):
        seconds = min(timed(generate)[0] for _ in range(3))
    lm.backend.close()
    return prompts * tokens / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--model_args",
        type=simple_parse_args_string,
        default="pretrained=Qwen/Qwen2.5-7B-Instruct,max_model_len=1024",
    )
    parser.add_argument("--prompts", type=int, default=512)
    parser.add_argument("--tokens", type=int, default=256, help="of each prompt and each reply")
    job = parser.parse_args()
    rates = {
        s: isolated(tokens_per_second, s, job.model_args, job.prompts, job.tokens) for s in STACKS
    }
    rows = [
        {"edits": s, "tokens/s": r, "% of stock": 100 * r / rates["stock"]}
        for s, r in rates.items()
    ]
    show(str(job.model_args), rows)


if __name__ == "__main__":
    main()
