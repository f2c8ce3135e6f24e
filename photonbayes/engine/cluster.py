"""The same blocks on the workers of Dask distributed."""

from __future__ import annotations

import contextlib
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..blocks import Region
from ..errors import InputError, PhotonBayesError
from ..io.extras import optional
from ..threads import stop_if_cancelled, use_threads

_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Cluster:
    client: Any

    @property
    def threads(self) -> int:
        return sum(self.client.nthreads().values())

    def map(self, work: Callable[[Region], Any], blocks: Sequence[Region], ahead: int) -> Generator[Any]:
        """Results as they come, with at most `ahead` blocks under way or waiting to be taken.

        A block gives the same bytes every time, so one that is lost with its worker is simply run again.
        """
        from distributed import KilledWorker

        # Sent once. A task, not scattered data, which the scheduler could not make again for a lost worker.
        shared = self.client.submit(partial(_same, work), key=f"photonbayes-fit-{uuid.uuid4().hex}")
        executor, waiting = self.client.get_executor(pure=False), deque(blocks)
        pending: set[Future[Any]] = set()
        try:
            while waiting or pending:
                while waiting and len(pending) < ahead:
                    pending.add(executor.submit(_call, shared, waiting.popleft()))
                stop_if_cancelled()
                # Without a timeout, Windows would not let Ctrl-C through.
                done, pending = wait(pending, 0.2, FIRST_COMPLETED)
                yield from (future.result() for future in done)
        except KilledWorker as error:
            raise PhotonBayesError(
                "Several workers died on the same block. "
                "Give each worker thread at least 1 GiB of memory, and run again."
            ) from error
        except CancelledError as error:
            raise PhotonBayesError("The Dask scheduler is gone. Start it again, and run again.") from error
        finally:
            for future in pending:
                future.cancel()
            shared.release()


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
