"""vLLM's own worker, with our operations put into its model before that is compiled.

Only an engine that names this class imports this module.
"""

from typing import Any

import numpy as np
import torch
from vllm.platforms import current_platform
from vllm.utils.import_utils import resolve_obj_by_qualname

from harness_ext.backends.vllm.placement import Placement
from harness_ext.modifiers.sites import Site

_STOCK_WORKERS = {
    "cpu": "vllm.v1.worker.cpu_worker.CPUWorker",
    "cuda": "vllm.v1.worker.gpu_worker.Worker",
    "xpu": "vllm.v1.worker.xpu_worker.XPUWorker",
}
StockWorker: Any = resolve_obj_by_qualname(_STOCK_WORKERS[current_platform.device_type])


class Worker(StockWorker):
    def load_model(self, *args: Any, **kwargs: Any) -> None:
        super().load_model(*args, **kwargs)
        plan = self.vllm_config.additional_config["harness_ext"]
        dtype = self.model_config.dtype
        placement = Placement(self.get_model(), plan["layers"], self.device, dtype)
        self._shards = placement.place({Site(name): n for name, n in plan["widths"].items()})
        self._edited: set[Site] = set()

    @torch.inference_mode()
    def set_edits(self, maps: dict[str, bytes]) -> None:
        """Load each site's float32 scales and then shifts, and reset all other sites."""
        named = {Site(name) for name in maps} & self._shards.keys()
        for site in named | self._edited:
            shard = self._shards[site]
            rows = np.array([[1], [0]], np.float32)
            if site in named:
                rows = np.frombuffer(maps[site.name], np.float32).reshape(2, -1)[:, shard.units]
            shard.affine.scale[shard.local] = torch.tensor(rows[0])
            shard.affine.shift[shard.local] = torch.tensor(rows[1]) if shard.takes_shift else 0
        self._edited = named
