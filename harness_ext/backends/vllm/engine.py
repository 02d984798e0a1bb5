"""An engine whose edits are proved at start-up, and can change while it runs."""

from dataclasses import replace
from typing import Any
from uuid import uuid4

import numpy as np
from tqdm import tqdm
from vllm import LLM, SamplingParams, TokensPrompt

from harness_ext.backends.hf.layout import trial_tokens
from harness_ext.backends.vllm.plan import Plan, Steps
from harness_ext.backends.vllm.scopes import PROMPT_LENGTH, nesting_depths, prompt_length
from harness_ext.core.statistics import Floats
from harness_ext.errors import UserError
from harness_ext.modifiers.affine import Step
from harness_ext.modifiers.scopes import covered_roles
from harness_ext.modifiers.sites import Site


class Engine(LLM):
    def __init__(self, *, edits: Steps | None = None, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._has_scopes = False
        try:
            self._prove(arguments["additional_config"]["harness_ext"])
        except BaseException:
            self.llm_engine.engine_core.shutdown()
            raise
        self.set_edits(edits or {})

    def set_edits(self, edits: Steps) -> None:
        """Send `fold`'s steps to the workers, as bytes, which need no insecure serialization."""
        payload = {site.name: list(map(Step.packed, steps)) for site, steps in edits.items()}
        self.collective_rpc("set_edits", args=(payload,))
        self._has_scopes = any(step.is_scoped for steps in edits.values() for step in steps)
        if not self.reset_prefix_cache():
            raise UserError("vLLM is still running other requests, so its edits cannot change.")

    def generate(self, prompts: Any, sampling_params: Any = None, **options: Any) -> Any:
        """Generate from token ids. No request gets a cached block that had other roles."""
        if self._has_scopes:
            is_shared = not isinstance(sampling_params, list)
            settings = [sampling_params] * len(prompts) if is_shared else sampling_params
            rows = [prompt["prompt_token_ids"] for prompt in prompts]
            heads = [row[: prompt_length(row, s)] for row, s in zip(rows, settings, strict=True)]
            call = uuid4().hex  # An earlier call's prompts were not compared with these.
            prompts = [
                prompt | {"cache_salt": f"{call}-{depth}"}
                for prompt, depth in zip(prompts, nesting_depths(heads), strict=True)
            ]
        return super().generate(prompts, sampling_params, **options)

    def _prove(self, plan: Plan) -> None:
        """Check that each site changes the output, since no Python runs in a compiled graph."""
        baseline = self._probe({})
        noise = abs(self._probe({}) - baseline)

        def changes_output(edits: Steps) -> bool:
            return abs(self._probe(edits) - baseline) > 4 * noise

        for name, width in tqdm(plan["widths"].items(), "Checking that each edit fires", delay=2):
            if not changes_output({Site(name): [_disturbance(width)]}):
                raise UserError(
                    f"An edit at {name} has no effect on vLLM, so the results would be the "
                    "unmodified model's. Use base=hf."
                )
            if Site(name).kind == "residual" and name in plan["rooms"]:
                # Most layers return the stream in two parts. Some return it whole, and a leftover.
                self.collective_rpc("weigh_second_part", args=(name, True, False))
                is_in_stream = changes_output({})
                self.collective_rpc("weigh_second_part", args=(name, is_in_stream, True))
        if scoped := [name for name, room in plan["rooms"].items() if room["scoped"]]:
            self._prove_scopes(Site(scoped[0]), plan["widths"][scoped[0]])

    def _prove_scopes(self, site: Site, width: int) -> None:
        """Check, on a batch, that an edit to the reply starts at each prompt's last token."""
        lengths, step = (5, 3), replace(_disturbance(width), covers=covered_roles("reply"))
        bare, edited = (
            self._likelihoods(edits, lengths)
            for edits in ({}, {site: [Step.identity(width), step]})
        )
        for length, moved in zip(lengths, abs(edited - bare), strict=True):
            if moved[: length - 1].max() >= moved[length - 1] / 4:
                raise UserError(
                    "vLLM orders this model's tokens in a way that we cannot follow. "
                    "Drop `positions` and `skip_first`, or use base=hf."
                )

    def _probe(self, edits: Steps) -> float:
        settings = SamplingParams(temperature=0, max_tokens=1, logprobs=5, detokenize=False)
        (result,) = self._trial(edits, [settings])
        return float(sum(entry.logprob for entry in result.outputs[0].logprobs[0].values()))

    def _likelihoods(self, edits: Steps, prompt_lengths: tuple[int, ...]) -> Floats:
        """Give the log-probability of each trial token but the first, for each division."""
        results = self._trial(edits, [scoring(length, 0) for length in prompt_lengths])
        return np.array(
            [[e.logprob for step in r.prompt_logprobs[1:] for e in step.values()] for r in results]
        )

    def _trial(self, edits: Steps, settings: list[Any]) -> Any:
        self.set_edits(edits)
        prompt = TokensPrompt(prompt_token_ids=trial_tokens(self.llm_engine.model_config.hf_config))
        return self.generate([prompt] * len(settings), settings, use_tqdm=False)


def scoring(prompt_tokens: int, alternatives: int = 1) -> Any:
    """Make lm-eval's settings for a likelihood, with the length of the context."""
    return SamplingParams(
        temperature=0,
        prompt_logprobs=alternatives,
        max_tokens=1,
        detokenize=False,
        extra_args={PROMPT_LENGTH: prompt_tokens},
    )


def _disturbance(width: int) -> Step:
    wave = np.sin(np.arange(width)) / 2  # A norm or a softmax undoes a change that all units share.
    return replace(Step.identity(width), scale=0.5 + wave, shift=wave)
