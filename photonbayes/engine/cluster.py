"""The same blocks on the workers of Dask distributed."""

from __future__ import annotations

import contextlib
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..blocks import Region
from ..errors import InputError, PhotonBayesError
from ..io.extras import optional
from ..threads import stop_if_cancelled, use_threads

if TYPE_CHECKING:
    from ..io.maps import MapWriter
    from .readout import Map
    from .writing import BlockMaps

_CONNECT_SECONDS = 10
_AHEAD = {True: 2048, False: 12}
"""How many blocks are under way: few if their maps come back to this process, and wait in its memory."""


@dataclass(frozen=True)
class Cluster:
    client: Any

    @classmethod
    @contextlib.contextmanager
    def connected(cls, scheduler: Any) -> Iterator[Cluster]:
        """Use a client, which stays open, or connect to an address for as long as the block lasts."""
        distributed = optional("distributed", "A scheduler", '"dask[distributed]"')
        if isinstance(scheduler, distributed.Client):
            yield cls(scheduler)
            return
        try:
            client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"Cannot reach a Dask scheduler at {scheduler}: {error}. "
                "Start one with `dask scheduler`, and give the address that it prints."
            ) from error
        with client:
            yield cls(client)

    @property
    def threads(self) -> int:
        return sum(self.client.nthreads().values())

    def write(
        self,
        task: BlockMaps,
        writers: Mapping[Map, MapWriter],
        blocks: Sequence[Region],
        finish: Callable[[Region, Mapping[Map, tuple[int, int]]], None],
        *,
        shared: bool,
    ) -> None:
        """Workers write to a `shared` store themselves, and else send their maps back.

        A block gives the same bytes every time, so one that is lost with its worker is simply run again.
        """
        from distributed import KilledWorker

        # A task and not scattered data, which the scheduler could not make again for a lost worker.
        work = self.client.submit(
            _Work(task, writers if shared else None), key=f"photonbayes-fit-{uuid.uuid4().hex}"
        )
        ahead = _AHEAD[shared]
        executor = self.client.get_executor(pure=False)
        try:
            for index, results in as_finished(
                lambda index: executor.submit(_block, work, index), blocks, ahead
            ):
                if not shared:
                    results = {
                        summary: writers[summary].put(index, values) for summary, values in results.items()
                    }
                finish(index, results)
        except KilledWorker as error:
            raise PhotonBayesError(
                f"Several workers died on the same block of {task.view.name}. "
                "Give each worker thread at least 1 GiB of memory, and run again."
            ) from error
        except CancelledError as error:
            raise PhotonBayesError("The Dask scheduler is gone. Start it again, and run again.") from error
        finally:
            work.release()


@dataclass(frozen=True)
class _Work:
    """What every block needs, sent to each worker once."""

    task: BlockMaps
    writers: Mapping[Map, MapWriter] | None

    def __call__(self) -> _Work:
        return self


def _block(work: _Work, index: Region) -> tuple[Region, dict[Map, Any]]:
    with use_threads(1):  # A worker has threads of its own.
        if work.writers is None:
            return index, dict(work.task.make(index))
        return index, work.task.store(index, work.writers)


def as_finished(
    submit: Callable[[Region], Future[Any]], items: Sequence[Region], ahead: int
) -> Iterator[Any]:
    """Results as they come, with at most `ahead` items submitted and not yet taken."""
    pending: set[Future[Any]] = set()

    def until(count: int) -> Iterator[Any]:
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
