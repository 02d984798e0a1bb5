"""The worker with which `vllm serve` keeps a stack's in-model edits in force.

Only a server that names this class imports this module.
"""

from contextlib import ExitStack
from typing import Any, NoReturn

import torch
from vllm.forward_context import set_forward_context

from harness_ext.backends.support import IN_MODEL, SUPPORTED
from harness_ext.backends.vllm import worker
from harness_ext.backends.vllm.checkpoint import describe
from harness_ext.backends.vllm.plan import plan_for
from harness_ext.errors import UserError
from harness_ext.harness.arguments import parse_arguments, split_arguments
from harness_ext.modifiers.affine import Step, fold
from harness_ext.modifiers.contract import Modifier
from harness_ext.modifiers.sites import Site

_KEY = "harness_ext_stack"


class Worker(worker.Worker):
    def load_model(self, *args: Any, **kwargs: Any) -> None:
        config, model = self.vllm_config, self.model_config
        modifiers = _modifiers(config.additional_config.get(_KEY))
        names = "revision", "tokenizer", "tokenizer_revision", "trust_remote_code"
        arguments = {name: getattr(model, name) for name in names}
        arguments |= {"pretrained": model.model, "download_dir": config.load_config.download_dir}
        info = describe(model.model, arguments).info
        edits = [edit for modifier in modifiers for edit in modifier.checked_edits(info, None)]
        divides = any(getattr(edit, "positions", "all") != "all" for edit in edits)
        if divides and config.cache_config.enable_prefix_caching:
            raise UserError(
                "With `positions`, a cached prompt would bring another request's edits. "
                "Add --no-enable-prefix-caching."
            )
        # vLLM keys its compile cache on this, so a file that now edits other sites is noticed.
        plan = config.additional_config["harness_ext"] = plan_for(modifiers, arguments)
        super().load_model(*args, **kwargs)
        for site in map(Site, plan["rooms"]):
            if site.kind == "residual":
                self.weigh_second_part(site.name, self._is_second_part_in_stream(site), True)
        steps = fold(edits, info)
        self.set_edits({site.name: list(map(Step.packed, own)) for site, own in steps.items()})

    @torch.inference_mode()
    def _is_second_part_in_stream(self, site: Site) -> bool:
        """Tell whether a layer's second output is part of the stream, or a leftover.

        A server cannot be probed with requests as `Engine` is, so this puts NaN there and sees
        whether it reaches the next attention or the model's output.
        """
        config, model = self.vllm_config, self.get_model()
        if config.parallel_config.pipeline_parallel_size > 1:
            raise UserError(
                f"This edit at {site} cannot be served in a pipeline. Use -tp, not -pp."
            )
        affine = self._shards[site].affine
        layer = next(m for m in model.modules() if getattr(m, "harness_ext", None) is affine)

        def poison(module: Any, inputs: Any, output: Any) -> Any:
            for attention in config.compilation_config.static_forward_context.values():
                if hasattr(attention, "get_kv_cache_spec"):
                    hooks.enter_context(attention.register_forward_pre_hook(stop, with_kwargs=True))
            if not isinstance(output, tuple) or output[1] is None:
                raise _Reached
            return torch.ones_like(output[0]), torch.full_like(output[1], torch.nan)

        def stop(module: Any, inputs: Any, named: Any) -> NoReturn:
            raise _Reached(*inputs, *named.values())

        ids = torch.arange(2, device=self.device)
        with ExitStack() as hooks, set_forward_context(None, config, len(ids), skip_compiled=True):
            hooks.enter_context(layer.register_forward_hook(poison))
            try:
                seen = (model(input_ids=ids, positions=ids, intermediate_tensors=None),)
            except _Reached as reached:
                seen = reached.args
        return any(part.isnan().any() for part in seen if isinstance(part, torch.Tensor))


class _Reached(Exception):
    """Ends a trial pass, with the tensors that it got to."""


def _modifiers(stack: Any) -> list[Modifier]:
    modifiers, others = split_arguments(parse_arguments(stack))
    if not modifiers:
        raise UserError(f'Add --additional-config \'{{"{_KEY}": "modifiers=NAME,..."}}\'.')
    if others:
        raise UserError(
            f"{_KEY} has {min(others)}. Give the model's own arguments as vLLM's flags."
        )
    for modifier in modifiers:
        name = modifier.name_in_stack
        if outside := set(modifier.edit_types_in_use) - (IN_MODEL & SUPPORTED["vllm"]):
            raise UserError(
                f"{name} needs {outside.pop().__name__}, which does not act inside vLLM's model. "
                "Drop it, and put any prompt or constraint in your requests."
            )
        if modifier.follows_task_language:
            raise UserError(f"A server holds one language. Set {name}.language.")
    return modifiers
