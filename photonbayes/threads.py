"""The one place where work is spread over threads.

Kernels are serial and release the GIL. Numba's own `parallel=True` is not used: its fallback layer
aborts when two threads enter it, and OpenMP does not survive a fork.
"""

from __future__ import annotations

import contextlib
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from numbers import Integral
from typing import TypeVar

from .errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_threads: ContextVar[int | None] = ContextVar("threads", default=None)
stop_signals: ContextVar[tuple[threading.Event, ...]] = ContextVar("stop_signals", default=())
"""Once any of these is set, nobody waits for the result of the running code any more."""


class _Stopped(Exception):
    """Ends such work."""


def stop_if_cancelled() -> None:
    if any(signal.is_set() for signal in stop_signals.get()):
        raise _Stopped


def thread_count() -> int:
    """The threads that the calling code may use: by default one per core open to this process."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return _threads.get() or cores or 1


@contextlib.contextmanager
def use_threads(threads: int | None) -> Iterator[None]:
    """Limit the work inside a `with` block to this many threads. No result depends on the number."""
    if threads is not None and (not isinstance(threads, Integral) or threads < 1):
        raise InputError(f"threads must be a whole number of at least 1, not {threads!r}.")
    token = _threads.set(threads or _threads.get())
    try:
        yield
    finally:
        _threads.reset(token)


def thread_pool(threads: int) -> ThreadPoolExecutor:
    """A pool whose workers do not start threads of their own."""
    return ThreadPoolExecutor(threads, "photonbayes", initializer=_threads.set, initargs=(1,))


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on threads: results come in order, and only one more than the threads is ever pending."""
    threads = thread_count()
    if threads == 1 or (isinstance(items, list | tuple | range) and len(items) == 1):
        for item in items:
            stop_if_cancelled()
            yield function(item)
        return
    pool = thread_pool(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            stop_if_cancelled()
            pending.append(pool.submit(function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
