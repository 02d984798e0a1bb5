"""Dividing a fit's corpus passes among the processes of `accelerate launch`."""

from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from typing import Any, TypeVar

from torch import distributed

T = TypeVar("T")


class ProcessGroup:
    """Spreads jobs over processes, of which rank 0 runs the fitter. One needs no launcher."""

    def __init__(self, launched: bool = False) -> None:
        self.rank, self._size = 0, 1
        if launched:
            # The workers wait for as long as the fitter scores its units.
            self._group = distributed.new_group(backend="gloo", timeout=timedelta(days=1))
            self.rank, self._size = distributed.get_rank(), distributed.get_world_size()

    def broadcast(self, message: Any = None) -> Any:
        """Return rank 0's message in every process."""
        box = [message]
        if self._size > 1:
            distributed.broadcast_object_list(box, 0, self._group)
        return box[0]

    def map(self, function: Callable[[Any], T], jobs: Sequence[Any]) -> Iterator[T]:
        """Divide the jobs among the ranks, and yield the results in order on rank 0 only."""
        for start in range(0, len(jobs), self._size):
            chunk = jobs[start : start + self._size]
            results: list[Any] = [function(chunk[self.rank]) if self.rank < len(chunk) else None]
            if self._size > 1:
                own, results = results[0], [None] * self._size
                distributed.gather_object(own, None if self.rank else results, 0, self._group)
            if self.rank == 0:
                yield from results[: len(chunk)]
