"""An engine whose edits are proved at start-up, and can change while it runs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from tqdm import tqdm
from vllm import LLM, SamplingParams, TokensPrompt

from harness_ext.backends.hf.layout import trial_tokens
from harness_ext.core.statistics import Floats
from harness_ext.errors import UserError


class Engine(LLM):
    def __init__(self, *, edits: Mapping[str, Floats] | None = None, **arguments: Any) -> None:
        super().__init__(**arguments)
        try:
            self._check_edits_take_effect(arguments["additional_config"]["harness_ext"]["widths"])
        except BaseException:
            self.llm_engine.engine_core.shutdown()
            raise
        self.set_edits(edits or {})

    def set_edits(self, maps: Mapping[str, Floats]) -> None:
        """Send `fold`'s maps to the workers, as bytes, which need no insecure serialization."""
        payload = {name: rows.astype(np.float32).tobytes() for name, rows in maps.items()}
        self.collective_rpc("set_edits", args=(payload,))
        if not self.reset_prefix_cache():
            raise UserError("vLLM is still running other requests, so its edits cannot change.")

    def _check_edits_take_effect(self, widths: Mapping[str, int]) -> None:
        """Check that each site changes the output, since no Python runs in a compiled graph."""
        baseline = self._probe({})
        noise = abs(self._probe({}) - baseline)
        for name, width in tqdm(widths.items(), "Checking that each edit fires", delay=2):
            # Uneven, because a norm or a softmax undoes a change that all units share.
            wave = np.sin(np.arange(width)) / 2
            if abs(self._probe({name: np.stack([0.5 + wave, wave])}) - baseline) <= 4 * noise:
                raise UserError(
                    f"An edit at {name} has no effect on vLLM, so the results would be the "
                    "unmodified model's. Use base=hf."
                )

    def _probe(self, maps: Mapping[str, Floats]) -> float:
        self.set_edits(maps)
        prompt = TokensPrompt(prompt_token_ids=trial_tokens(self.llm_engine.model_config.hf_config))
        settings = SamplingParams(temperature=0, max_tokens=1, logprobs=5, detokenize=False)
        (result,) = self.generate([prompt], settings, use_tqdm=False)
        return float(sum(entry.logprob for entry in result.outputs[0].logprobs[0].values()))
