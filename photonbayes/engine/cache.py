"""The one cache, which holds planes that were read and blocks that were computed."""

from __future__ import annotations

import itertools
import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..blocks import Region, region_shape
from ..io.volumes import StackVolume

PLANE_BYTES = 128 * 2**20


@dataclass
class _Entry:
    size: int
    value: Any = None
    lock: threading.Lock = field(default_factory=threading.Lock)


class Cache:
    """Makes each value once, whichever threads ask, and drops those unused for longest. It pickles empty."""

    def __init__(self, limit: float = math.inf) -> None:
        self.limit, self._size = limit, 0
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple:
        return Cache, (self.limit,)

    def held(self) -> dict[Any, Any]:
        with self._lock:
            return {key: entry.value for key, entry in self._entries.items() if entry.value is not None}

    def get(self, keys: Sequence[Hashable], make: Callable[[Any], Any], size: int = 1) -> list[Any]:
        """Threads that want the same values each make those that no other has taken on, and then wait."""
        with self._lock:
            entries = []
            for key in keys:
                self._size += size * (key not in self._entries)
                entries.append(self._entries.setdefault(key, _Entry(size)))
                self._entries.move_to_end(key)
            while self._size > self.limit:
                self._size -= self._entries.popitem(last=False)[1].size
        for wait, (key, entry) in itertools.product((False, True), zip(keys, entries, strict=True)):
            if entry.value is None and entry.lock.acquire(wait):
                try:
                    entry.value = make(key) if entry.value is None else entry.value
                finally:
                    entry.lock.release()
        return [entry.value for entry in entries]


def plane_cache() -> Cache:
    return Cache(PLANE_BYTES)


@dataclass(frozen=True)
class CachedVolume:
    """Blocks overlap, and a compressed plane should be decoded only once."""

    volume: StackVolume
    cache: Cache

    @property
    def shape(self) -> tuple[int, ...]:
        return self.volume.shape

    @property
    def dtype(self) -> np.dtype:
        return self.volume.dtype

    def __getitem__(self, region: Region, /) -> np.ndarray:
        """By way of whole planes if they fit, or else of whole rows."""
        volume, (*planes, rows, columns) = self.volume, region
        *depth, height, width = shape = region_shape(region)
        row_bytes = volume.shape[3] * volume.dtype.itemsize
        room = self.cache.limit // (row_bytes * math.prod(depth))
        whole = 1.5 * volume.shape[2] <= room
        if (
            volume.stack.format
            in ("array", "OME-Zarr")  # Chunked in any way: a plane may mean decoding many.
            or (height, width) == volume.shape[2:]
            or not (whole or (height <= room and 32 * width >= volume.shape[3]))
        ):
            return volume[region]
        top, bottom = (0, volume.shape[2]) if whole else (rows.start, rows.stop)

        def read(key: tuple) -> np.ndarray:
            t, z = key[:2]
            return volume[slice(t, t + 1), slice(z, z + 1), slice(top, bottom), slice(0, volume.shape[3])]

        places = itertools.product(*(range(part.start, part.stop) for part in planes))
        bands = self.cache.get(
            [(t, z, volume, top, bottom) for t, z in places], read, (bottom - top) * row_bytes
        )
        return np.stack([band[0, 0, rows.start - top : rows.stop - top, columns] for band in bands]).reshape(
            shape
        )
