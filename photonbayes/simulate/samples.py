"""The sample images. They are simulated on demand, so every install has them."""

from __future__ import annotations

from ..detector import Camera
from ..errors import InputError
from ..io import Metadata, Stack
from .recordings import Recording
from .scenes import scene

# Shape, kind, photons per pixel, seed, camera, and the scales of the axes.
SAMPLES = {
    "cells": ((320, 320), "cells", 2, 9, Camera(), Metadata(0.3)),
    "movie": ((60, 64, 64), "calcium", 1, 2, Camera(), Metadata(1.5, frame_interval=0.1)),
    "camera": ((320, 320), "tissue", 8, 4, Camera(gain=2.1, offset=100, read_noise=1.4), Metadata(0.2)),
}


def sample(name: str) -> Recording:
    """One of "cells" (a frame of counts), "movie" (calcium imaging) and "camera" (grey levels).

    >>> sample("movie").image
    <Stack 'array' TYX (60, 64, 64) uint16>
    """
    if name not in SAMPLES:
        raise InputError(f"The samples are {', '.join(SAMPLES)}. There is no {name!r}.")
    shape, kind, photons, seed, camera, metadata = SAMPLES[name]
    rate = scene(shape, kind=kind, photons=photons, seed=seed)
    return Recording.of(Stack.of(rate, "TYX"[-rate.ndim :], metadata), [camera], seed=seed)
