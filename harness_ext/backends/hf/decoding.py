"""How transformers would choose each next token, given a model and lm-eval's settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import transformers as hf

from harness_ext.backends.hf.constraints import constrain
from harness_ext.backends.hf.rows import DecodingRow
from harness_ext.errors import UserError, brief

# These look at neither the padding nor the length of a batch.
_ROW_WISE = (
    hf.RepetitionPenaltyLogitsProcessor,
    hf.SuppressTokensLogitsProcessor,
    hf.TemperatureLogitsWarper,
    hf.TopKLogitsWarper,
    hf.TopPLogitsWarper,
    hf.MinPLogitsWarper,
    hf.TypicalLogitsWarper,
)
# With the settings that choose each.
_REMOVED_MODES = {
    "contrastive_search": ["penalty_alpha"],
    "dola_generation": ["dola_layers"],
    "group_beam_search": ["num_beam_groups"],
    "constrained_beam_search": ["constraints", "force_words_ids"],
}


@dataclass(frozen=True, eq=False)
class Decoding:
    settings: dict[str, Any]
    """The keyword arguments for `generate`."""
    config: Any
    processors: list[Any]
    criteria: list[Any]

    @classmethod
    def resolve(cls, lm: Any, settings: dict[str, Any]) -> "Decoding":
        """Let `generate` merge in the model's own settings, such as a repetition penalty."""
        settings = {"pad_token_id": lm.tokenizer.pad_token_id, "use_cache": True} | settings
        if not settings["do_sample"]:
            settings.pop("temperature", None)
        elif "temperature" in settings:  # transformers refuses a whole number.
            settings["temperature"] = float(settings["temperature"])

        def prepared(
            model: Any,
            input_ids: Any,
            logits_processor: Any,
            stopping_criteria: Any,
            generation_config: Any,
            **model_kwargs: Any,
        ) -> "Decoding":
            processors = [
                type(p)(p.penalty) if isinstance(p, hf.RepetitionPenaltyLogitsProcessor) else p
                for p in logits_processor  # The prepared penalty is tied to one batch's padding.
            ]
            return cls(settings, generation_config, processors, list(stopping_criteria))

        own = lm.model.generation_config
        ids = torch.zeros((1, 1), dtype=torch.long, device=lm.device)
        try:
            decoding: Decoding = lm.model.generate(
                input_ids=ids,
                attention_mask=ids + 1,
                max_length=8,
                custom_generate=prepared,
                **settings,
            )
        except (ValueError, TypeError) as error:
            named = [k for k in vars(own) if k in str(error).replace(" ", "_") and "_" in k]
            problem = f"transformers refuses these settings ({brief(error)})."
            raise _refusal(problem, named, own, settings) from error
        config = decoding.config
        if (config.num_return_sequences or 1) > 1:
            problem = "A request takes one reply, and num_return_sequences asks for more."
            raise _refusal(problem, ["num_return_sequences"], own, settings)
        mode = config.get_generation_mode().value
        if mode in _REMOVED_MODES and not settings.get("trust_remote_code"):
            problem = f"transformers no longer has {mode}."
            raise _refusal(problem, _REMOVED_MODES[mode], own, settings)
        return decoding

    @property
    def end_tokens(self) -> list[int]:
        ends = self.config.eos_token_id
        return [] if ends is None else np.atleast_1d(ends).tolist()

    @property
    def is_token_by_token(self) -> bool:
        """Not beam search or assisted decoding."""
        return self.config.get_generation_mode() in ("greedy_search", "sample")

    @property
    def is_row_wise(self) -> bool:
        """Whether `choose` does all that `generate` would."""
        return all(isinstance(p, _ROW_WISE) for p in self.processors) and all(
            isinstance(c, hf.MaxLengthCriteria | hf.EosTokenCriteria) for c in self.criteria
        )

    @property
    def counts_padding(self) -> bool:
        """Whether `generate` would take a row's padding for part of its prompt."""
        return bool(self.config.min_length and not self.config.min_new_tokens)

    def choose(self, logits: torch.Tensor, rows: Sequence[DecodingRow]) -> list[int]:
        scores = logits.float()
        bans = [p for p in self.processors if isinstance(p, hf.SuppressTokensLogitsProcessor)]
        for ban in bans:  # First, so that `constrain` sees if no token is left.
            scores = ban(None, scores)
        scores = constrain(scores, [row.matchers for row in rows])
        for processor in (p for p in self.processors if p not in bans):
            looks_back = isinstance(processor, hf.RepetitionPenaltyLogitsProcessor)
            scores = processor(_seen_tokens(rows).to(scores.device) if looks_back else None, scores)
        chosen = scores.softmax(-1).multinomial(1) if self.config.do_sample else scores.argmax(-1)
        return chosen.flatten().tolist()


def _refusal(problem: str, names: Sequence[str], own: Any, given: dict[str, Any]) -> UserError:
    """Give the remedy for settings that are the user's, or else the model's `own`."""
    if inherited := [name for name in names if getattr(own, name, None) and name not in given]:
        off = ",".join(f"{name}={1 if name.startswith('num_') else None}" for name in inherited)
        return UserError(
            f"{problem} It comes from the model's generation_config.json. Add --gen_kwargs {off}."
        )
    return UserError(f"{problem} Check --gen_kwargs.")


def _seen_tokens(rows: Sequence[DecodingRow]) -> torch.Tensor:
    """Padded by repeating each row's own tokens, which leaves the set of them unchanged."""
    seen = [np.concatenate([row.prompt, np.array(row.tokens, np.int64)]) for row in rows]
    longest = max(map(len, seen))
    return torch.from_numpy(np.stack([np.resize(tokens, longest) for tokens in seen]))
