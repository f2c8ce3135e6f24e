"""The one place where work is spread over threads.

Kernels are serial and release the GIL. Numba's own `parallel=True` is not used: its fallback layer
aborts when two threads enter it, and OpenMP does not survive a fork.
"""

from __future__ import annotations

import contextlib
import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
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


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`map` for short items, on the calling thread and on helpers. Nothing still runs when it raises.

    Each thread takes the next item itself, since waking a thread can take as long as an item does.
    """
    jobs = deque(enumerate(items))
    results: dict[int, Result] = {}

    def work() -> None:
        try:
            while jobs:
                stop_if_cancelled()
                try:
                    place, item = jobs.popleft()
                except IndexError:  # Another thread took the last one.
                    return
                results[place] = function(item)
        finally:
            jobs.clear()

    count = min(thread_count(), len(jobs)) - 1
    helpers = [_helpers(os.getpid()).submit(work) for _ in range(count)]
    try:
        with use_threads(1 if helpers else None):
            work()
    finally:
        started = wait([helper for helper in helpers if not helper.cancel()]).done
    for helper in started:
        helper.result()
    return [results[place] for place in range(len(results))]


@functools.cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """Threads that start when they are first needed, and stay. A forked process gets its own."""
    return thread_pool(1024)
