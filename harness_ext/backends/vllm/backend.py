"""lm-eval's `vllm` model, with edits inside its workers and constraints on its requests."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cached_property
from typing import Any

import torch

from harness_ext.backends.calls import GENERATE, Call, Finish
from harness_ext.backends.continuations import dividing_rows
from harness_ext.backends.generic import JSON_SPACING, GenericBackend
from harness_ext.backends.markers import markers_of
from harness_ext.backends.patching import patched
from harness_ext.backends.support import IN_MODEL
from harness_ext.backends.vllm.checkpoint import describe
from harness_ext.backends.vllm.plan import Steps, check_fit, plan_for
from harness_ext.backends.weights import checkpoint_digest
from harness_ext.errors import UserError
from harness_ext.modifiers.affine import LOGITS, fold
from harness_ext.modifiers.contract import Modifier
from harness_ext.modifiers.edits import ConstrainJson, ConstrainRegex, Edit
from harness_ext.modifiers.sites import ModelInfo

_WORKER = "harness_ext.backends.vllm.worker.Worker"
_REQUESTS_AT_A_TIME = 4096  # Enough to keep a GPU full; an interruption loses at most these.


class VllmBackend(GenericBackend):
    name = "vllm"

    @classmethod
    def build(
        cls, model_class: Any, arguments: dict[str, Any], modifiers: Sequence[Modifier]
    ) -> Any:
        arguments = {name: value for name, value in arguments.items() if name != "device"}
        if str(arguments.get("batch_size", 1)) == "1":  # What lm-eval passes when none is given.
            arguments["batch_size"] = "auto"
        if any({ConstrainJson, ConstrainRegex} & set(m.edit_types_in_use) for m in modifiers):
            # The engine that `hf` uses too, so a pattern means the same on both.
            given = arguments.get("structured_outputs_config", {})
            arguments["structured_outputs_config"] = {**given, "backend": "guidance"}
        if not (in_model := [m for m in modifiers if IN_MODEL.intersection(m.edit_types_in_use)]):
            return super().build(model_class, arguments, modifiers)
        if "worker_cls" in arguments:
            raise UserError(f"{in_model[0].name} needs a worker class of its own. Drop worker_cls.")
        # vLLM keys its compile cache on this. The values are not in the graph, only their shapes.
        plan = {"harness_ext": plan_for(in_model, arguments)}
        arguments["additional_config"] = {**arguments.get("additional_config", {}), **plan}
        with _patched_engine():
            return super().build(model_class, arguments | {"worker_cls": _WORKER}, modifiers)

    @cached_property
    def model_info(self) -> ModelInfo | None:
        with suppress(UserError):  # Constraints and rewrites work on models that we cannot read.
            return describe(self.lm.model_args["model"], self.lm.model_args).info
        return None

    def fingerprint(self) -> object:
        """Identify the model by its arguments and, for a local checkpoint, by its files."""
        lm = self.lm
        adapters = [lm.lora_request.lora_path] if lm.lora_request else []
        folders = [lm.model_args["model"], *adapters, lm.model_args.get("tokenizer")]
        skip = ("worker_cls", "additional_config", "structured_outputs_config", "edits", "hf_token")
        return [
            {name: value for name, value in lm.model_args.items() if name not in skip},
            list(map(checkpoint_digest, folders)),
            [getattr(lm._config, "_commit_hash", None), lm.add_bos_token, lm.think_end_token],
        ]

    @contextmanager
    def applying(self, edits: Sequence[Edit]) -> Iterator[Callable[[], None]]:
        steps = self._steps([edit for edit in edits if type(edit) in IN_MODEL])
        has_scopes = any(step.is_scoped for own in steps.values() for step in own)
        with _marking_continuations(self.lm) if has_scopes else nullcontext(), self._loaded(steps):
            yield lambda: None

    @contextmanager
    def _loaded(self, steps: Steps) -> Iterator[None]:
        if not steps:
            yield
        elif self.lm.data_parallel_size > 1:
            # lm-eval starts an engine in each Ray worker for each call, from these arguments.
            arguments = self.lm.model_args | {"edits": steps}
            with _patched_engine(), patched(self.lm, "model_args", arguments):
                yield
        else:
            self.lm.model.set_edits(steps)
            try:
                yield
            except BaseException:
                # After Ctrl-C the engine may be busy or gone. The workers drop the edits first.
                with suppress(Exception):
                    self.lm.model.set_edits({})
                raise
            self.lm.model.set_edits({})

    def _steps(self, edits: Sequence[Edit]) -> Steps:
        if not edits:
            return {}
        plan = self.lm.model_args.get("additional_config", {}).get("harness_ext")
        if not plan or not self.model_info:
            raise UserError(
                "Edits go into vLLM before it compiles the model. Give the modifiers together "
                "with base=vllm, not with an engine that is already running."
            )
        check_fit(plan, steps := fold(edits, self.model_info))
        dtype = self._dtype()
        for site, own in steps.items():
            largest = max(abs(part).max() for step in own for part in (step.scale, step.shift))
            if site != LOGITS and largest > torch.finfo(dtype).max:
                raise UserError(f"The values for {site} overflow {dtype}. Use a wider dtype.")
        return steps

    def _dtype(self) -> torch.dtype:
        if self.lm.data_parallel_size > 1:
            return torch.float16  # There is no engine to ask, so the narrowest.
        dtype: torch.dtype = self.lm.model.llm_engine.model_config.dtype
        return dtype

    def run(self, kind: str, calls: Sequence[Call], finish: Finish) -> None:
        size = len(calls) if self.lm.data_parallel_size > 1 else _REQUESTS_AT_A_TIME
        instances = [self._instance(kind, call) for call in calls]
        for start in range(0, len(calls), size):
            results = getattr(self.lm, kind)(instances[start : start + size])
            for call, result in zip(calls[start : start + size], results, strict=True):
                finish(call, result)

    def close(self) -> None:
        if engine := vars(self.lm).pop("model", None):
            engine.llm_engine.engine_core.shutdown()

    def _args(self, call: Call) -> tuple[Any, ...]:
        from vllm.sampling_params import StructuredOutputsParams

        if call.instance.request_type != GENERATE:
            return call.args
        prompt, generation = call.args
        # Given neither do_sample nor a temperature, `hf` is greedy but vLLM would sample.
        generation = {"do_sample": bool(generation.get("temperature"))} | generation
        constraints = [StructuredOutputsParams(regex=pattern) for pattern in call.patterns]
        if call.schema:
            schema = {**call.schema, "x-guidance": JSON_SPACING}
            constraints.append(StructuredOutputsParams(json=schema))
        if not constraints:
            return prompt, generation
        config = self.lm.model_args.get("structured_outputs_config", {})
        if config.get("backend") != "guidance":
            raise UserError("Give a modifier that constrains replies together with base=vllm.")
        if len(constraints) > 1:
            raise UserError("vLLM takes one constraint on a reply. Drop one, or use base=hf.")
        if markers_of(self.lm).opens(prompt) and not self.lm.model_args.get("reasoning_parser"):
            raise UserError(
                "The chat template opens reasoning, which vLLM would constrain too. "
                "Set reasoning_parser in --model_args."
            )
        return prompt, generation | {"structured_outputs": constraints[0]}


@contextmanager
def _marking_continuations(lm: Any) -> Iterator[None]:
    """Tell the workers where the reply starts in each row that lm-eval scores."""
    from harness_ext.backends.vllm.engine import scoring

    run = lm._model_generate

    def marked(requests: Any, generate: bool = False, sampling_params: Any = None) -> Any:
        if not generate:
            sampling_params = [scoring(lengths_of(row)[0]) for row in requests]
        return run(requests, True, sampling_params)

    with (
        dividing_rows(lm, lm.max_length - 1, feeds_last=True) as lengths_of,
        patched(lm, "_model_generate", marked),
    ):
        yield


def _patched_engine() -> AbstractContextManager[object]:
    """Make lm-eval build an `Engine`, since it has no argument for the engine's class."""
    from lm_eval.models import vllm_causallms

    from harness_ext.backends.vllm.engine import Engine

    return patched(vllm_causallms, "LLM", Engine)
