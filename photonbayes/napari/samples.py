"""The entries of File > Open Sample."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ..simulate import sample

_UNITS = {"T": "s", "Y": "um", "X": "um"}


def _layers(name: str) -> list[tuple[np.ndarray, dict[str, Any], str]]:
    image = sample(name).image
    options = {
        "name": name,
        "axis_labels": tuple(image.axes),
        "scale": [image.metadata.step(letter) for letter in image.axes],
        "units": [_UNITS[letter] for letter in image.axes],
    }
    return [(np.asarray(image), options, "image")]


cells, movie, camera = (partial(_layers, name) for name in ("cells", "movie", "camera"))
