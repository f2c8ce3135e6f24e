"""Counting the work that is done."""

from __future__ import annotations

import threading
from collections.abc import Callable

from .threads import stop_if_cancelled

Progress = Callable[[float], None]
"""Called with the share of the work that is done. It may raise to cancel."""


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
        """A callback for one part of the work, which reports shares of its own."""
        reached = 0.0

        def report(share: float) -> None:
            nonlocal reached
            step, reached = max(share - reached, 0), max(share, reached)
            self.advance(step * amount)

        return report
