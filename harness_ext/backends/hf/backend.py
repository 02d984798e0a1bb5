"""lm-eval's `hf` model, with edits inside it and our own generation loop."""

from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, closing
from functools import cached_property, partial
from typing import Any

import torch
from lm_eval.models.utils import normalize_gen_kwargs
from tqdm import tqdm

from harness_ext.backends.generic import GENERATE, Call, Finish, GenericBackend
from harness_ext.backends.hf.constraints import Grammars
from harness_ext.backends.hf.decoding import Decoding
from harness_ext.backends.hf.edits import applying
from harness_ext.backends.hf.memory import (
    limit_cpu_kernel_caches,
    memory_budget,
    padded_bytes_per_token,
)
from harness_ext.backends.hf.packed import generate_packed, packed_bytes_per_token
from harness_ext.backends.hf.padded import generate_padded
from harness_ext.backends.hf.rows import Row
from harness_ext.backends.support import IN_MODEL
from harness_ext.digest import digest
from harness_ext.errors import UserError
from harness_ext.logger import logger
from harness_ext.modifiers.contract import Modifier
from harness_ext.modifiers.edits import Edit, EditModule
from harness_ext.modifiers.layout import Layout, find_layout, unwrap
from harness_ext.modifiers.sites import ModelInfo

_MAX_ROWS = 256
_NEEDS_PLAIN_DECODING = (
    "This needs plain greedy or sampled decoding. "
    "Drop beams, prompt lookup and max_length from --gen_kwargs."
)


class HFBackend(GenericBackend):
    name = "hf"

    def __init__(self, lm: Any) -> None:
        super().__init__(lm)
        limit_cpu_kernel_caches()
        self._model = unwrap(lm.model)
        if (getattr(self._model, "tp_size", None) or 1) > 1:
            raise UserError("ext cannot run a model split by tp_plan. Use parallelize=true.")
        # 1 is what lm-eval passes when no batch size is given.
        given = lm.batch_size if isinstance(lm.batch_size, int) and lm.batch_size > 1 else None
        self._max_rows = min(filter(None, [given, lm.max_batch_size]), default=_MAX_ROWS)
        self._edits_allow_packing = True
        self._decodings: dict[str, Decoding | None] = {}
        self._grammars: dict[tuple[int, ...], Grammars] = {}

    @classmethod
    def build(
        cls, model_class: Any, arguments: dict[str, Any], modifiers: Sequence[Modifier]
    ) -> Any:
        if "pretrained" not in arguments:
            raise UserError("No model is named. Give --model_args pretrained=MODEL.")
        arguments = {"max_batch_size": None} | arguments
        if arguments.get("device") in (None, "cuda:0") and not torch.cuda.is_available():
            accelerator = torch.accelerator.current_accelerator(check_available=True)
            arguments["device"] = accelerator.type if accelerator else "cpu"
        return super().build(model_class, arguments, modifiers)

    @cached_property
    def _layout(self) -> Layout:
        with self._autocast():
            return find_layout(self._model, self.lm.tokenizer)

    @property
    def model_info(self) -> ModelInfo:
        return self._layout.info

    def fingerprint(self) -> object:
        """Includes values from every weight, so a checkpoint trained further is another model."""
        samples = [
            weight.detach().flatten()[:: max(weight.numel() // 61, 1)].float().tolist()
            for weight in self._model.parameters()
            if not weight.is_meta
        ]
        lm = self.lm
        return [
            digest(samples, 32),
            self._model.config.to_json_string(),
            self._model.generation_config.to_json_string(),
            [lm.tokenizer.name_or_path, lm.add_bos_token, lm.prefix_token_id, lm.truncation],
            [lm.max_length, lm.think_end_token, lm.softmax_dtype, lm.mixed_precision_dtype],
            self._model.dtype,
        ]

    def applying(self, edits: Sequence[Edit]) -> AbstractContextManager[Callable[[], None]]:
        self._packed_bytes  # noqa: B018  The trial has to run on the unedited model.
        inside = [edit for edit in edits if type(edit) in IN_MODEL]
        self._edits_allow_packing = all(e.per_token for e in inside if isinstance(e, EditModule))
        return applying(self._layout, inside) if inside else super().applying(edits)

    def run(self, kind: str, calls: Sequence[Call], finish: Finish) -> None:
        ours: list[Call] = []
        others: list[Call] = []
        for call in calls:
            (ours if kind == GENERATE and self._decoding(call) else others).append(call)
        if ours:
            with closing(self.rows(ours)) as rows:
                for row in tqdm(rows, "Generating", len(ours), disable=self.lm.rank != 0):
                    finish(row.call, row.text())
        if others:
            self._run_in_lm_eval(kind, others, finish)

    def rows(self, calls: Sequence[Call]) -> Generator[Row, None, None]:
        """Generate a reply to each call, and yield the rows as they finish."""
        by_decoding = defaultdict(list)
        for call in calls:
            by_decoding[self._decoding(call)].append(self.new_row(call))
        for decoding, rows in by_decoding.items():
            assert decoding
            with torch.inference_mode(), self._autocast():
                if self._packed_bytes and self._edits_allow_packing and decoding.is_row_wise:
                    step_tokens = 256 if self._model.device.type == "cpu" else 4096
                    fit = self._rows_that_fit(self._packed_bytes)
                    yield from generate_packed(self._model, rows, decoding, fit, step_tokens)
                else:
                    logger.info("This model or these settings cannot share a prefix.")
                    fit = self._rows_that_fit(padded_bytes_per_token(self._model, False))
                    yield from generate_padded(self.lm.model, rows, decoding, fit)

    def new_row(self, call: Call) -> Row:
        if not (decoding := self._decoding(call)):
            raise UserError(_NEEDS_PLAIN_DECODING)
        settings = normalize_gen_kwargs(call.args[1], self.lm.max_gen_toks)
        ends = tuple(dict.fromkeys([self.lm.eot_token_id, *decoding.end_tokens]))
        grammars = self._grammars.setdefault(ends, Grammars(self.lm.tokenizer, ends))
        return Row(self.lm, call, settings["until"], settings["max_gen_toks"], ends, grammars)

    def _decoding(self, call: Call) -> Decoding | None:
        """None if only lm-eval's own loop can follow the call's settings."""
        settings = dict(normalize_gen_kwargs(call.args[1], self.lm.max_gen_toks))
        del settings["until"], settings["max_gen_toks"]
        if (key := digest(settings, 32)) not in self._decodings:
            decoding = None if "max_length" in settings else Decoding.resolve(self.lm, settings)
            self._decodings[key] = decoding if decoding and decoding.is_token_by_token else None
        if not self._decodings[key] and (call.schema or call.patterns):
            raise UserError(_NEEDS_PLAIN_DECODING)
        return self._decodings[key]

    def _run_in_lm_eval(self, kind: str, calls: Sequence[Call], finish: Finish) -> None:
        longest = self.lm.max_length
        if kind != GENERATE:
            longest = min(longest, max(len(self.lm.tok_encode("".join(c.args))) for c in calls) + 1)
        fit = self._rows_that_fit(padded_bytes_per_token(self._model, with_logits=True))
        given, self.lm.batch_size_per_gpu = self.lm.batch_size_per_gpu, fit(longest)
        try:
            super().run(kind, calls, finish)
        finally:
            self.lm.batch_size_per_gpu = given

    @cached_property
    def _packed_bytes(self) -> int | None:
        with self._autocast():
            return packed_bytes_per_token(self._model)

    def _rows_that_fit(self, bytes_per_token: int) -> Callable[[int], int]:
        return partial(_rows, memory_budget(self._model) // bytes_per_token, self._max_rows)

    def _autocast(self) -> torch.autocast:
        dtype = self.lm.mixed_precision_dtype
        return torch.autocast(self.lm.device.type, dtype, enabled=dtype is not None)


def _rows(tokens: int, most: int, row_tokens: int) -> int:
    return max(1, min(most, tokens // row_tokens))
