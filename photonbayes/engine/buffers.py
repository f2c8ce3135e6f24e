"""Values that are held in memory for the blocks that read them."""

from __future__ import annotations

import itertools
import math
import threading
from collections import OrderedDict
from concurrent.futures import Future
from dataclasses import dataclass

import numpy as np

from ..blocks import Region, region_shape
from ..io.volumes import StackVolume


class PlaneCache:
    """The planes read last. Blocks overlap, and a compressed plane should be decoded only once."""

    limit = 128 * 2**20

    def __init__(self) -> None:
        self._planes: OrderedDict[tuple, tuple[Future[np.ndarray], int]] = OrderedDict()
        self._nbytes = 0
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple:
        return PlaneCache, ()

    def read(self, volume: StackVolume, region: Region) -> np.ndarray:
        """`volume[region]`, by way of whole planes if they fit, or else of whole rows."""
        *planes, rows, columns = region
        *depth, height, width = shape = region_shape(region)
        row_bytes = volume.shape[3] * volume.dtype.itemsize
        room = self.limit // (row_bytes * math.prod(depth))
        whole = 1.5 * volume.shape[2] <= room
        if (height, width) == volume.shape[2:] or not (
            whole or (height <= room and 8 * width >= volume.shape[3])
        ):
            return volume[region]
        band = slice(0, volume.shape[2]) if whole else rows
        nbytes = (band.stop - band.start) * row_bytes
        futures = []
        # Threads that want the same planes each read those that no other has taken on, and then wait.
        for t, z in itertools.product(*(range(part.start, part.stop) for part in planes)):
            key = (volume.stack, volume.position, volume.channel, t, z, band.start, band.stop)
            future, unread = self._claim(key, nbytes)
            futures.append(future)
            if unread:
                try:
                    place = (slice(t, t + 1), slice(z, z + 1), band, slice(0, volume.shape[3]))
                    future.set_result(volume[place][0, 0])
                except BaseException as error:
                    future.set_exception(error)
                    raise
        inside = slice(rows.start - band.start, rows.stop - band.start)
        return np.stack([future.result()[inside, columns] for future in futures]).reshape(shape)

    def _claim(self, key: tuple, nbytes: int) -> tuple[Future[np.ndarray], bool]:
        with self._lock:
            if key in self._planes:
                self._planes.move_to_end(key)
                return self._planes[key][0], False
            future: Future[np.ndarray] = Future()
            self._planes[key] = future, nbytes
            self._nbytes += nbytes
            while self._nbytes > self.limit:
                self._nbytes -= self._planes.popitem(last=False)[1][1]
            return future, True


@dataclass(frozen=True)
class CachedVolume:
    volume: StackVolume
    cache: PlaneCache

    @property
    def shape(self) -> tuple[int, ...]:
        return self.volume.shape

    @property
    def dtype(self) -> np.dtype:
        return self.volume.dtype

    def __getitem__(self, region: Region, /) -> np.ndarray:
        # Arrays and stores are chunked in any way, and reading one plane may mean decoding many.
        by_planes = self.volume.stack.format not in ("array", "OME-Zarr")
        return self.cache.read(self.volume, region) if by_planes else self.volume[region]
