"""Single planes: structures seen through a microscope's optics."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from .structures import STRUCTURES, Shape, log_uniform, smooth_field

# How often each structure appears in a mixed specimen.
SHARES = {
    "cells": 0.24,
    "body": 0.26,
    "fibres": 0.1,
    "filaments": 0.07,
    "spots": 0.1,
    "tissue": 0.14,
    "texture": 0.05,
    "chart": 0.04,
}


def specimen(rng: Generator, shape: Shape, kind: str = "mixed") -> np.ndarray:
    """One kind of structure, or a random mixture of up to three."""
    if kind != "mixed":
        return STRUCTURES[kind](rng, shape)
    kinds = rng.choice(list(SHARES), rng.choice([1, 2, 3], p=[0.6, 0.3, 0.1]), p=list(SHARES.values()))
    return np.sum([STRUCTURES[k](rng, shape) * log_uniform(rng, 0.15, 1) for k in kinds], axis=0)


def imaged(rng: Generator, sharp: np.ndarray) -> np.ndarray:
    """Blur the last two axes, and add out-of-focus haze, uneven illumination and a background."""
    plane, flat = sharp.shape[-2:], (0,) * (sharp.ndim - 2)
    width = log_uniform(rng, 0.4, 2.2) if rng.random() < 0.9 else 0
    image = ndimage.gaussian_filter(sharp.astype(np.float32), (*flat, width, width))
    if rng.random() < 0.7:
        width = log_uniform(rng, 1.5, 8)
        image += ndimage.gaussian_filter(image, (*flat, width, width), truncate=3) * log_uniform(rng, 0.05, 2)
    image /= image.mean() + 1e-9
    unevenness = smooth_field(rng, plane, log_uniform(rng, 6, 40)) * log_uniform(rng, 0.01, 0.4)
    image += np.exp(unevenness) * log_uniform(rng, 0.01, 2 if rng.random() < 0.9 else 100)
    image *= np.exp(smooth_field(rng, plane, 30) * log_uniform(rng, 0.02, 0.5))
    return image / image.mean()


def roughened(rng: Generator, rate: np.ndarray) -> np.ndarray:
    """Add detail at the scale of one pixel, which no neighbour can predict: grain, and the odd lone point."""
    grain = rng.standard_normal(rate.shape, np.float32) * log_uniform(rng, 0.012, 0.12)
    grain *= np.minimum((rate / rate.mean()) ** -rng.uniform(0.2, 0.9), 8)
    rate = rate * np.exp(np.minimum(grain, 1.5))
    if rng.random() < 0.1:
        count = rate.size // 2000
        rate.flat[rng.integers(rate.size, size=count)] += rate.mean() * rng.lognormal(2, 1, count)
    return rate
