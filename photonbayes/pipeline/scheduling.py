"""Running blocks side by side, counting what is done, and stopping early."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import TypeVar

from ..priors.base import Progress
from ..threads import stop_if_cancelled, stop_signals, thread_count, thread_pool, use_threads

Item = TypeVar("Item")
Result = TypeVar("Result")

PIXELS_IN_FLIGHT = 7 * 2**20
"""Blocks are run together up to this many pixels. Further threads help within the blocks."""


class Meter:
    """Turns amounts of work, finished on any thread, into calls of a progress callback."""

    def __init__(self, total: float, progress: Progress | None) -> None:
        self._total, self._progress = total, progress
        self._done = 0.0
        self._lock = threading.Lock()

    def advance(self, amount: float) -> None:
        stop_if_cancelled()
        if self._progress is not None:
            with self._lock:
                self._done += amount
                self._progress(min(self._done / self._total, 1.0) if self._total else 1.0)

    def part(self, amount: float) -> Progress:
        """A callback for one piece of the work, which reports shares of its own."""
        reached = 0.0

        def report(share: float) -> None:
            nonlocal reached
            step, reached = max(share - reached, 0), max(share, reached)
            self.advance(step * amount)

        return report


def spread(
    function: Callable[[Item], Result], items: Sequence[Item], pixels: int = 1, *, waits: bool = False
) -> list[Result]:
    """`map` on threads, for items of about so many pixels each. A slow item holds up no other.

    Where there are fewer items at work than threads, each may use several. The first error stops the
    rest, also inside nested calls, and nothing is still running when it is raised. Work that `waits` for
    a disk gets one more thread, which keeps the cores busy meanwhile.
    """
    threads = thread_count()
    workers = min(threads + (waits and threads > 1), len(items), max(PIXELS_IN_FLIGHT // max(pixels, 1), 2))

    def checked(item: Item) -> Result:
        stop_if_cancelled()
        return function(item)

    if workers <= 1:
        return [checked(item) for item in items]
    stops = (*stop_signals.get(), threading.Event())
    last_round = len(items) % workers

    def call(place: int) -> tuple[int, Result]:
        stop_signals.set(stops)
        together = last_round if place >= len(items) - last_round else workers
        with use_threads(-(-threads // together)):
            return place, checked(items[place])

    pool = thread_pool(workers)
    try:
        results = dict(as_finished(lambda place: pool.submit(call, place), range(len(items)), 2 * workers))
        return [results[place] for place in range(len(items))]
    finally:
        stops[-1].set()
        pool.shutdown(cancel_futures=True)


def as_finished(
    submit: Callable[[Item], Future[Result]], items: Iterable[Item], ahead: int
) -> Iterator[Result]:
    """Results as they come, with at most `ahead` items submitted and not yet taken."""
    pending: set[Future[Result]] = set()

    def until(count: int) -> Iterator[Result]:
        while len(pending) > count:
            stop_if_cancelled()
            # Without a timeout, Windows would not let Ctrl-C through.
            for future in wait(pending, 0.2, FIRST_COMPLETED).done:
                pending.remove(future)
                yield future.result()

    try:
        for item in items:
            pending.add(submit(item))
            yield from until(ahead - 1)
        yield from until(0)
    finally:
        for future in pending:
            future.cancel()
