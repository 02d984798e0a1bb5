"""vLLM's own worker, with our operations put into its model before that is compiled.

Only an engine that names this class imports this module.
"""

from typing import Any

import torch
from vllm.platforms import current_platform
from vllm.utils.import_utils import resolve_obj_by_qualname

from harness_ext.backends.vllm.placement import Placement
from harness_ext.backends.vllm.scopes import Requests
from harness_ext.errors import UserError
from harness_ext.modifiers.affine import Step
from harness_ext.modifiers.sites import Site

_STOCK_WORKERS = {
    "cpu": "vllm.v1.worker.cpu_worker.CPUWorker",
    "cuda": "vllm.v1.worker.gpu_worker.Worker",
    "xpu": "vllm.v1.worker.xpu_worker.XPUWorker",
}
StockWorker: Any = resolve_obj_by_qualname(_STOCK_WORKERS[current_platform.device_type])


class Worker(StockWorker):
    _requests: Requests | None = None

    def load_model(self, *args: Any, **kwargs: Any) -> None:
        super().load_model(*args, **kwargs)
        config = self.vllm_config
        self._plan = plan = config.additional_config["harness_ext"]
        tokens = config.scheduler_config.max_num_batched_tokens
        tokens = max(tokens, config.compilation_config.max_cudagraph_capture_size or 0)
        roles = torch.zeros(tokens, dtype=torch.long, device=self.device)
        placement = Placement(self.get_model(), self.device, self.model_config.dtype, roles)
        self._shards = placement.place(plan)
        self._edited: set[Site] = set()
        if any(room["scoped"] for room in plan["rooms"].values()):
            _require_whole_batches(config)
            self._follow_batches(roles)

    def execute_model(self, scheduler_output: Any) -> Any:
        if self._requests:
            self._requests.update(scheduler_output)
        return super().execute_model(scheduler_output)

    @torch.inference_mode()
    def set_edits(self, edits: dict[str, list[Any]]) -> None:
        """Load each site's packed steps, and reset all other sites."""
        named = {Site(name) for name in edits} & self._shards.keys()
        for site in named | self._edited:
            steps = list(map(Step.unpacked, edits.get(site.name, ())))
            self._shards[site].load(steps or [Step.identity(self._plan["widths"][site.name])])
        self._edited = named

    @torch.inference_mode()
    def weigh_second_part(self, name: str, is_in_stream: bool, is_passed_on: bool) -> None:
        """Say what to do with the second output of the layer at a residual site."""
        if shard := self._shards.get(Site(name)):
            shard.affine.second_part.copy_(torch.tensor([is_in_stream, is_passed_on]))

    def _follow_batches(self, roles: torch.Tensor) -> None:
        """Write the tokens' roles whenever the model runner has put a batch in order."""
        runner, is_v2 = self.model_runner, self.use_v2_model_runner
        name = "prepare_inputs" if is_v2 else "_prepare_inputs"
        prepare = getattr(runner, name)
        self._requests = requests = Requests()

        def prepare_with_roles(*args: Any, **kwargs: Any) -> Any:
            prepared = prepare(*args, **kwargs)
            order = (prepared if is_v2 else runner.input_batch).req_ids
            found = torch.from_numpy(requests.roles(order))
            roles[: len(found)].copy_(found.pin_memory() if roles.is_cuda else found, True)
            return prepared

        setattr(runner, name, prepare_with_roles)


def _require_whole_batches(config: Any) -> None:
    """Refuse the settings under which a layer does not see the scheduler's tokens, in order."""
    settings = {
        "speculative_config": config.speculative_config,
        "enable_dbo": config.parallel_config.use_ubatching,
        "prefill_context_parallel_size": config.parallel_config.prefill_context_parallel_size > 1,
        "kv_sharing_fast_prefill": config.cache_config.kv_sharing_fast_prefill,
        "enable_expert_parallel": config.parallel_config.use_sequence_parallel_moe,
    }
    if name := next((name for name, is_on in settings.items() if is_on), None):
        raise UserError(f"On vLLM, `positions` and `skip_first` cannot follow {name}. Turn it off.")
