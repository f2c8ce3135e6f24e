"""The one loop over a command's inputs. It goes on past a bad one, and remembers why."""

from __future__ import annotations

import contextlib
import errno
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Protocol, TypeVar

from ..errors import PhotonBayesError
from ..progress import Meter, Progress
from ..threads import parallel_map

SMALL_PIXELS = 2**21
"""Inputs up to this size are worked on side by side, each in memory."""


class Reporter(Protocol):
    def say(self, message: str) -> None: ...

    def warn(self, message: str) -> None: ...

    def stage(self, name: str) -> contextlib.AbstractContextManager[Progress]: ...


class Named(Protocol):
    @property
    def name(self) -> PurePath: ...


Item = TypeVar("Item", bound=Named)
Result = TypeVar("Result")


@dataclass
class Batch:
    reporter: Reporter
    failures: dict[str, PhotonBayesError] = field(default_factory=dict)
    """By the name of the input."""

    def each(
        self,
        items: Sequence[Item],
        work: Callable[[Item, Progress], Result],
        stage: str | None = None,
        pixels: Callable[[Item], int] = lambda item: SMALL_PIXELS + 1,
    ) -> list[Result]:
        """The results of the items that do not fail, now or in an earlier stage.

        Small items run side by side. Others, and all of unknown size, run in turn with all threads.
        """
        items = [item for item in items if item.name.as_posix() not in self.failures]
        sizes, results = list(map(pixels, items)), dict[int, Result]()
        with self.reporter.stage(stage) if stage and items else contextlib.nullcontext() as progress:
            meter = Meter(sum(sizes), progress)

            def run(place: int) -> None:
                report = meter.part(sizes[place])
                try:
                    results[place] = work(items[place], report)
                except PhotonBayesError as error:
                    self.fail(items[place], error)
                report(1.0)

            small = {place: size for place, size in enumerate(sizes) if size <= SMALL_PIXELS}
            parallel_map(run, small, max(small.values(), default=1))
            for place in sorted(set(range(len(items))) - set(small)):
                run(place)
        return [results[place] for place in sorted(results)]

    def fail(self, item: Named, error: PhotonBayesError) -> None:
        if getattr(error.__cause__, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            raise error  # No other input would fare better.
        self.failures[item.name.as_posix()] = error

    @property
    def first_error(self) -> PhotonBayesError:
        return next(iter(self.failures.values()))
