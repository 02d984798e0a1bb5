"""Running requests side by side, as fast as the service allows, and giving up when it is down."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from queue import SimpleQueue
from threading import Condition, Event, Thread
from typing import Any, TypeVar

from harness_ext.backends.hosted.failures import Failure
from harness_ext.io.logger import logger

T = TypeVar("T")

BACKOFF = 0.5
RATE_LIMIT_BACKOFF = 4.0  # Doubling from here, the retries outlast a limit by the minute.
MAX_WAIT = 600
_FAILURES_IN_A_ROW = 32


class Pacer:
    """One request goes first, to learn what the server takes. A 429 halves the rest's number."""

    def __init__(self, most: int, attempts: int) -> None:
        self.most, self._attempts = most, attempts
        self._limit, self._active, self._resume_at = float(most), 0, 0.0
        self._changed, self._stopped = Condition(), Event()
        self._successes = self._failures_in_a_row = 0
        self._fatal: Failure | None = None

    def map(self, ask: Callable[[Any], T], jobs: Sequence[Any]) -> Iterator[tuple[Any, T]]:
        """Yield each job with its result, as they finish."""
        results, waiting = SimpleQueue[tuple[Any, Any]](), iter(jobs)
        self._stopped, self._fatal, self._failures_in_a_row = Event(), None, 0

        def work(job: Any) -> None:
            try:
                results.put((job, ask(job)))
            except BaseException as error:
                results.put((job, error))

        def start(count: int) -> None:
            for job in islice(waiting, count):  # Daemons, so Ctrl-C waits for no slow reply.
                Thread(target=work, args=[job], daemon=True).start()

        try:
            start(1)
            for number in range(len(jobs)):
                job, result = results.get()
                if isinstance(result, BaseException):
                    raise result
                yield job, result
                # Only now, so that a kill loses no more than the requests on their way.
                start(1 if number else self.most)
        finally:
            self.give_up(Failure(None, "the run has ended"))
            self._stopped.set()

    def send(self, request: Callable[[], T]) -> T:
        """Make a request, and again after a failure that may pass. Raise the last `Failure`."""
        failures = refusals = 0
        successes = self._successes
        while True:
            try:
                with self._turn():
                    result = request()
            except Failure as failure:
                if failure is self._fatal:
                    raise
                if failure.is_rate_limit and not failure.is_out_of_credit:
                    # While others get through, waiting is all that it takes.
                    refusals = 1 if self._successes > successes else refusals + 1
                    successes = self._successes
                    wait = failure.wait or RATE_LIMIT_BACKOFF * 2 ** min(refusals - 1, 4)
                    if refusals > self._attempts or wait > MAX_WAIT:
                        raise self.give_up(failure) from None
                    self._slow_down(wait)
                    continue
                failures += 1
                if not failure.is_passing or failure.is_blocked or failures >= self._attempts:
                    raise
                if failure.status in (None, 503, 529):  # It may have more than it can queue.
                    self._slow_down(0)
                backoff = BACKOFF * 2 ** min(failures - 1, 6) * random.Random().uniform(0.75, 1.25)
                if self._stopped.wait(min(failure.wait or backoff, MAX_WAIT)):
                    raise
            else:
                with self._changed:
                    self._successes += 1
                    self._failures_in_a_row = 0
                    self._limit = min(self.most, self._limit + 1 / self._limit)
                return result

    def count(self, failure: Failure) -> None:
        """Note a request that has failed for good. After too many, the rest are not sent."""
        with self._changed:
            self._failures_in_a_row += 1
            never_reached = failure.status is None and not self._successes
            if never_reached or self._failures_in_a_row >= _FAILURES_IN_A_ROW:
                self.give_up(failure)

    def give_up(self, failure: Failure) -> Failure:
        """Make every request that has not been sent yet fail in the same way."""
        with self._changed:
            self._fatal = self._fatal or failure
            self._changed.notify_all()
        return failure

    def _slow_down(self, wait: float) -> None:
        with self._changed:
            # The requests that were on their way together report the same limit.
            if (now := time.monotonic()) >= self._resume_at:
                self._limit = max(1, self._limit / 2)
                if wait >= 5:
                    logger.warning("The server is limiting requests. Waiting %.0f s.", wait)
            self._resume_at = max(self._resume_at, now + max(wait, BACKOFF / 5))

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._changed:
            while not self._fatal:
                pause = self._resume_at - time.monotonic()
                if pause <= 0 and self._active < int(self._limit):
                    break
                self._changed.wait(pause if pause > 0 else None)
            if self._fatal:
                raise self._fatal
            self._active += 1
        try:
            yield
        finally:
            with self._changed:
                self._active -= 1
                self._changed.notify_all()
