"""The same blocks on the workers of Dask distributed."""

from __future__ import annotations

import contextlib
import queue
import time
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..blocks import Region
from ..errors import InputError, PhotonBayesError
from ..io.extras import optional
from ..threads import stop_if_cancelled, use_threads

_CONNECT_SECONDS = 10
_STOP_SECONDS = 5


@dataclass(frozen=True)
class Cluster:
    client: Any

    @property
    def threads(self) -> int:
        return sum(self.client.nthreads().values())

    def map(
        self,
        work: Callable[[Region], Any],
        blocks: Sequence[Region],
        ahead: int,
        stop: Callable[[], None] | None,
    ) -> Generator[Any]:
        """Results as they come, with at most `ahead` blocks under way or waiting to be taken.

        A block gives the same bytes every time, so one that is lost with its worker is simply run again.
        If this ends early, `stop` is called to make the other blocks fail, and those at work are waited for.
        """
        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        # Sent once. A task, not scattered data, which the scheduler could not make again for a lost worker.
        shared = self.client.submit(partial(_same, work), key=f"photonbayes-fit-{uuid.uuid4().hex}")
        # Not by way of the client's executor, whose futures never end if fetching their results fails.
        waiting, pending, ended = deque(blocks), set[Any](), queue.SimpleQueue[Any]()

        def taken() -> list[Any]:
            try:  # Without a timeout, Windows would not let Ctrl-C through.
                futures = [ended.get(timeout=0.2), *(ended.get() for _ in range(ended.qsize()))]
            except queue.Empty:
                return []
            pending.difference_update(futures)
            return futures

        try:
            while waiting or pending:
                while waiting and len(pending) < ahead:
                    pending.add(future := self.client.submit(_call, shared, waiting.popleft(), pure=False))
                    future.add_done_callback(ended.put)
                stop_if_cancelled()
                yield from self.client.gather(taken())
        except KilledWorker as error:
            raise PhotonBayesError(
                "Several workers died on the same block. "
                "Give each worker thread at least 1 GiB of memory, and run again."
            ) from error
        except (CancelledError, CommClosedError) as error:
            raise PhotonBayesError("The Dask scheduler is gone. Start it again, and run again.") from error
        finally:
            if pending and stop is not None:
                stop()
                deadline = time.monotonic() + _STOP_SECONDS
                while pending and time.monotonic() < deadline:
                    taken()
            for future in (*pending, shared):
                future.release()


@contextlib.contextmanager
def connected(scheduler: Any) -> Iterator[Cluster | None]:
    """Use a client, which stays open, or connect to an address for as long as the block lasts."""
    distributed: Any = scheduler is not None and optional("distributed", "A scheduler", '"dask[distributed]"')
    if scheduler is None or isinstance(scheduler, distributed.Client):
        yield None if scheduler is None else Cluster(scheduler)
        return
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {scheduler}: {error}. "
            "Start one with `dask scheduler`, and give the address that it prints."
        ) from error
    with client:
        yield Cluster(client)


def _same(work: Any) -> Any:
    return work


@use_threads(1)  # A worker has threads of its own.
def _call(work: Callable[[Region], Any], block: Region) -> Any:
    return work(block)
