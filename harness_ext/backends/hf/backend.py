"""lm-eval's `hf` model, with edits inside it and our own generation loop."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import torch
from lm_eval.models.utils import normalize_gen_kwargs
from tqdm import tqdm

from harness_ext.backends.calls import GENERATE, Call, Finish
from harness_ext.backends.continuations import dividing_rows
from harness_ext.backends.generic import GenericBackend
from harness_ext.backends.hf import trials
from harness_ext.backends.hf.batching import BatchSize
from harness_ext.backends.hf.constraints import Grammars
from harness_ext.backends.hf.decoding import Decoding
from harness_ext.backends.hf.edits import applying
from harness_ext.backends.hf.layout import Layout, find_layout, unwrap
from harness_ext.backends.hf.likelihoods import Continuation, likelihoods
from harness_ext.backends.hf.loading import load
from harness_ext.backends.hf.memory import Bytes, limit_cpu_kernel_caches
from harness_ext.backends.hf.packed import generate_packed
from harness_ext.backends.hf.packing_trial import EditTraits, packed_bytes_per_token
from harness_ext.backends.hf.padded import generate_padded
from harness_ext.backends.hf.passes import Span, feeding
from harness_ext.backends.hf.rows import DecodingRow
from harness_ext.backends.markers import markers_of
from harness_ext.backends.patching import patched
from harness_ext.backends.selection import defined_in
from harness_ext.backends.support import IN_MODEL
from harness_ext.backends.weights import tokenizer_digest, weights_digest
from harness_ext.errors import UserError, brief
from harness_ext.io.digest import digest
from harness_ext.io.logger import logger
from harness_ext.modifiers.contract import Modifier
from harness_ext.modifiers.edits import Edit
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
        most = min(filter(None, [given, lm.max_batch_size]), default=_MAX_ROWS)
        self._batch = BatchSize(self._model, most)
        self._edits = EditTraits.of([])
        self._pads: dict[bool, bool] = {}
        self._checked: set[bool] = set()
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
        return load(model_class, arguments)

    @cached_property
    def _layout(self) -> Layout:
        with self._autocast():
            return find_layout(self._model, self.lm.tokenizer, self.lm.config)

    @property
    def model_info(self) -> ModelInfo:
        return self._layout.info

    def fingerprint(self) -> object:
        lm, adapters = self.lm, getattr(self.lm.model, "peft_config", {})
        return [
            weights_digest(lm.model),
            self._model.config.to_json_string(),
            self._model.generation_config.to_json_string(),
            # An adapter's config scales its weights. Its sets have no fixed order.
            {
                name: {k: sorted(v) if isinstance(v, set) else v for k, v in vars(config).items()}
                for name, config in adapters.items()
            },
            getattr(lm.model, "active_adapter", None) if adapters else None,
            [tokenizer_digest(lm.tokenizer), lm.eot_token_id, lm.tok_encode("A é\n")],
            [lm.tokenizer.name_or_path, lm.add_bos_token, lm.prefix_token_id, lm.truncation],
            [lm.max_length, lm.think_end_token, lm.softmax_dtype, lm.mixed_precision_dtype],
        ]

    def prepare(self, kind: str) -> None:
        """Refuse a model that transformers cannot run, before an edit can take the blame."""
        generates, tokens = kind == GENERATE, [trials.plain_tokens(self.lm, 4)]
        if self.lm.max_length < 1:
            raise UserError("This model states no context length. Set max_length in --model_args.")
        if generates in self._checked or self._packed_bytes:
            return
        try:
            with self._running():
                if generates:
                    trials.generation_logits(self.lm, tokens, 2)
                else:
                    trials.likelihood_logits(self.lm, tokens)
        except Exception as error:  # Each architecture fails in its own way.
            raise UserError(
                f"transformers cannot {'generate' if generates else 'score'} text with this "
                f"{self._model.config.model_type} model ({brief(error)}). Use another base=."
            ) from error
        self._checked.add(generates)

    @contextmanager
    def applying(self, edits: Sequence[Edit]) -> Iterator[Callable[[], None]]:
        self._packed_bytes  # noqa: B018  The trial has to run on the unedited model.
        inside = [edit for edit in edits if type(edit) in IN_MODEL]
        self._edits = EditTraits.of(inside)
        self._pads = {}
        with applying(self._layout, inside) if inside else super().applying(edits) as check_fired:
            yield check_fired

    def run(self, kind: str, calls: Sequence[Call], finish: Finish) -> None:
        if kind == "loglikelihood" and (empty := [c for c in calls if not c.args[1]]):
            raise UserError(
                f"A request of {empty[0].instance.task_name} has an empty choice or target, which "
                "has no likelihood. Mend or drop that item."
            )
        if kind == "loglikelihood" and self._scores_packed:
            calls = self._score_packed(calls, finish)
        ours: list[Call] = []
        others: list[Call] = []
        for call in calls:
            (ours if kind == GENERATE and self._decoding(call) else others).append(call)
        if ours:
            with closing(self.rows(ours)) as rows:
                for row in tqdm(rows, "Generating", len(ours), disable=self.lm.rank != 0):
                    finish(row.call, row.completion())
        if others:
            self._run_in_lm_eval(kind, others, finish)

    def rows(self, calls: Sequence[Call]) -> Generator[DecodingRow, None, None]:
        """Generate a reply to each call, and yield the rows as they finish."""
        by_decoding: dict[Decoding | None, dict[Call, None]] = defaultdict(dict)
        for call in calls:
            by_decoding[self._decoding(call)][call] = None
        for decoding, pending in by_decoding.items():
            while rows := list(map(self.new_row, pending)):
                assert decoding
                self._batch.free()
                with self._batch.halving(), self._running():
                    for row in self._generate(rows, decoding):
                        del pending[row.call]
                        yield row

    def new_row(self, call: Call) -> DecodingRow:
        if not (decoding := self._decoding(call)):
            raise UserError(_NEEDS_PLAIN_DECODING)
        settings = normalize_gen_kwargs(call.args[1], self.lm.max_gen_toks)
        ends = tuple(dict.fromkeys([self.lm.eot_token_id, *decoding.end_tokens]))
        grammars = self._grammars.setdefault(ends, Grammars(self.lm.tokenizer, ends))
        return DecodingRow(
            self.lm, call, settings["until"], settings["max_gen_toks"], ends, grammars
        )

    @property
    def _packs(self) -> bool:
        return bool(self._packed_bytes) and self._edits.are_per_token

    @property
    def _scores_packed(self) -> bool:
        """Whether likelihoods take the fast path, which would bypass a subclass's own scoring."""
        owners = defined_in(type(self.lm), "loglikelihood", "_loglikelihood_tokens", "_model_call")
        return (
            self._packs
            and not self._edits.process_logits
            and owners == {"lm_eval.models.huggingface"}
        )

    def _generate(self, rows: Sequence[DecodingRow], decoding: Decoding) -> Iterator[DecodingRow]:
        packs = self._packs and decoding.is_row_wise
        longest = trials.steady_length(self._model) if packs else 0
        fast = [row for row in rows if len(row.prompt) + row.new_tokens <= longest]
        plain = [row for row in rows if len(row.prompt) + row.new_tokens > longest]
        per_token = self._packed_bytes or {}

        def fit_packed(wanted: int, length: int) -> int:
            return self._batch.fitting(wanted, {d: n * length for d, n in per_token.items()})

        if fast:
            step = self._batch.step(self.lm.device)
            # A processor would be shown replies that it had ruled out.
            guesses = not self._edits.process_logits
            yield from generate_packed(self._model, fast, decoding, fit_packed, step, guesses)
        if plain:
            logger.info(
                "%d requests cannot share a prefix on this model or with these settings.",
                len(plain),
            )
            yield from generate_padded(self.lm, plain, decoding, partial(self._padded_rows, True))

    def _score_packed(self, calls: Sequence[Call], finish: Finish) -> list[Call]:
        """Finish the likelihood requests that suit the fast path, and give back the others."""
        # lm-eval's own code divides each request into tokens. Its choices share a context.
        with (
            patched(self.lm, "_loglikelihood_tokens", lambda requests, **_: requests),
            patched(self.lm, "tok_encode", lru_cache(2)(self.lm.tok_encode)),
        ):
            encoded = self.lm.loglikelihood([self._instance("loglikelihood", c) for c in calls])
        longest = min(self.lm.max_length + 1, trials.steady_length(self._model))
        pending = {
            call: Continuation(np.array(prompt, np.int32), np.array(reply, np.int32))
            for call, (_, prompt, reply) in zip(calls, encoded, strict=True)
            if prompt and reply and len(prompt) + len(reply) <= longest
        }
        others = [call for call in calls if call not in pending]
        del encoded
        with tqdm(desc="Scoring", total=len(pending), disable=self.lm.rank != 0) as progress:
            while pending:
                self._batch.free()
                waiting, rows = list(pending), list(pending.values())
                self._batch.fitting(self._batch.most, {})  # So that `halving` has room to halve.
                step = self._batch.step(self.lm.device).likelihoods
                scores = likelihoods(self._model, rows, self._edits.have_scopes, step)
                with self._batch.halving(), self._running(), closing(scores):
                    for index, score in scores:
                        del pending[waiting[index]]
                        finish(waiting[index], score)
                        progress.update()
        return others

    def _padded_rows(self, generates: bool, wanted: int, length: int) -> int:
        """Give the size of a padded batch whose rows each get what they would alone."""
        if length > trials.steady_length(self._model) or self._batch.most == 1:
            wanted = 1
        if wanted > 1 and generates not in self._pads:
            self._pads[generates] = trials.padding_is_harmless(self.lm, generates)
            if not self._pads[generates]:
                logger.warning("Padding changes this model's output, so rows run one at a time.")

        def run(rows: int, length: int) -> object:
            texts = [trials.plain_tokens(self.lm, max(length - 1, 2))] * rows
            if not generates:
                return trials.likelihood_logits(self.lm, texts)
            return trials.generation_logits(self.lm, texts, 1, padding=1)

        wanted = wanted if self._pads.get(generates) else 1
        return self._batch.measured(wanted, min(length, self.lm.max_length), str(generates), run)

    def _decoding(self, call: Call) -> Decoding | None:
        """Read a call's settings, or give None if only lm-eval's own loop can follow them."""
        settings = dict(normalize_gen_kwargs(call.args[1], self.lm.max_gen_toks))
        del settings["until"], settings["max_gen_toks"]
        if (key := digest(settings, 32)) not in self._decodings:
            with self._running():
                decoding = None if "max_length" in settings else Decoding.resolve(self.lm, settings)
            self._decodings[key] = decoding if decoding and decoding.is_token_by_token else None
        if not self._decodings[key] and (call.schema or call.patterns):
            raise UserError(_NEEDS_PLAIN_DECODING)
        return self._decodings[key]

    def _run_in_lm_eval(self, kind: str, calls: Sequence[Call], finish: Finish) -> None:
        steady, groups = (
            trials.steady_length(self._model),
            defaultdict[object, dict[Call, int]](dict),
        )
        for call in calls:
            length = self._length(kind, call)
            groups[length > steady, call.reads_reasoning, _counts_padding(kind, call)][call] = (
                length
            )
        for pending in groups.values():

            def tick_off(call: Call, result: Any, pending: dict[Call, int] = pending) -> None:
                del pending[call]
                finish(call, result)

            while pending:
                self._batch.free()
                with self._batch.halving(), self._running(), ExitStack() as patches:
                    wanted = 1 if _counts_padding(kind, next(iter(pending))) else len(pending)
                    rows = self._padded_rows(kind == GENERATE, wanted, max(pending.values()))
                    patches.enter_context(patched(self.lm, "batch_size_per_gpu", rows))
                    if kind == GENERATE and next(iter(pending)).reads_reasoning:
                        decode = partial(_decode_with_markers, self.lm)
                        patches.enter_context(patched(self.lm, "tok_decode", decode))
                    if kind != GENERATE and self.lm.backend == "causal":
                        marks = self._edits.have_scopes or self._edits.process_logits
                        patches.enter_context(_keeping_continuations_apart(self.lm, marks))
                    super().run(kind, list(pending), tick_off)

    def _args(self, call: Call) -> tuple[Any, ...]:
        if self.lm.backend != "seq2seq" or call.instance.request_type != GENERATE:
            return call.args
        # lm-eval would add the prompt's length to the limit.
        limit = normalize_gen_kwargs(call.args[1], self.lm.max_gen_toks)["max_gen_toks"]
        return call.args[0], {"max_length": limit + 1} | call.args[1]

    def _length(self, kind: str, call: Call) -> int:
        if kind != GENERATE:
            return len(self.lm.tok_encode("".join(call.args))) + 1
        settings = normalize_gen_kwargs(call.args[1], self.lm.max_gen_toks)
        return int(len(self.lm.tok_encode(call.args[0])) + settings["max_gen_toks"])

    @cached_property
    def _packed_bytes(self) -> Bytes | None:
        with self._autocast():
            return packed_bytes_per_token(self.lm.model)

    @contextmanager
    def _running(self) -> Iterator[None]:
        # A checkpoint's own max_new_tokens would override the limit that the request asks for.
        config = getattr(self._model, "generation_config", None)
        with torch.inference_mode(), self._autocast(), ExitStack() as patches:
            if config:
                patches.enter_context(patched(config, "max_new_tokens", None))
            yield

    def _autocast(self) -> torch.autocast:
        dtype = self.lm.mixed_precision_dtype
        return torch.autocast(self.lm.device.type, dtype, enabled=dtype is not None)


def _counts_padding(kind: str, call: Call) -> bool:
    """Whether a limit on the whole length would take a batch's padding for part of the prompt."""
    return kind == GENERATE and bool({"max_length", "min_length"} & call.args[1].keys())


@contextmanager
def _keeping_continuations_apart(lm: Any, marks: bool) -> Iterator[None]:
    """Score each division of a row alone and, if `marks`, tell the edits where its reply starts."""
    call_model = lm._model_call

    def marked(ids: torch.Tensor) -> Any:
        spans = []
        for row in ids.tolist():
            prompt, end = lengths_of(row)
            spans.append(Span(row[:prompt], row[prompt:end], 0, len(row)))
        with feeding(spans):
            return call_model(ids)

    with (
        dividing_rows(lm, lm.max_length + 1, feeds_last=False) as lengths_of,
        patched(lm, "_model_call", marked) if marks else nullcontext(),
    ):
        yield


def _decode_with_markers(lm: Any, tokens: Any, skip_special_tokens: bool = True) -> str:
    return markers_of(lm).decode(tokens) if skip_special_tokens else lm.tokenizer.decode(tokens)
