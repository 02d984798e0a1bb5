"""The processes of `accelerate launch`, sharing a fit's passes over the corpus."""

from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from typing import Any, TypeVar

from torch import distributed

T = TypeVar("T")


class Team:
    """Process 0 runs the fitter, and the others only help it. A team of one needs no launcher."""

    def __init__(self, together: bool = False) -> None:
        self.rank, self._size = 0, 1
        if together:
            # The helpers wait for as long as the fitter scores its units.
            self._group = distributed.new_group(backend="gloo", timeout=timedelta(days=1))
            self.rank, self._size = distributed.get_rank(), distributed.get_world_size()

    def announce(self, message: Any = None) -> Any:
        """Process 0's message, in every process."""
        box = [message]
        if self._size > 1:
            distributed.broadcast_object_list(box, 0, self._group)
        return box[0]

    def map(self, function: Callable[[Any], T], jobs: Sequence[Any]) -> Iterator[T]:
        """The results in the jobs' order, in process 0. The others run their share and get none."""
        for start in range(0, len(jobs), self._size):
            turn = jobs[start : start + self._size]
            results: list[Any] = [function(turn[self.rank]) if self.rank < len(turn) else None]
            if self._size > 1:
                own, results = results[0], [None] * self._size
                distributed.gather_object(own, None if self.rank else results, 0, self._group)
            if self.rank == 0:
                yield from results[: len(turn)]
