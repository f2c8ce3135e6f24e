"""Movies and volumes: the ways in which one plane follows from the last."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator
from scipy import ndimage, signal, special

from .frames import specimen
from .structures import Shape, log_uniform, outlines, smooth_field, splat, texture


def _wander(rng: Generator, planes: int, count: int, speed: float) -> np.ndarray:
    """Paths in one dimension, [plane, path], whose steps have this size and a random persistence."""
    memory = rng.choice([0, 0.7, 0.95])
    steps = signal.lfilter(
        [np.sqrt(1 - memory**2)], [1, -memory], rng.normal(0, speed, (planes + 40, count)), 0
    )
    path = np.cumsum(steps[40:], 0)
    return path - path.mean(0)


def _moved(rng: Generator, image: np.ndarray, planes: int, speed: float) -> np.ndarray:
    """The image carried along by smooth flows and a drift, at about `speed` pixels per plane."""
    scale = log_uniform(rng, 6, 30)
    fields = np.array([np.ones(image.shape), *(smooth_field(rng, image.shape, scale) for _ in range(5))])
    reach = scale * rng.uniform(0.3, 1)
    # Each flow swings to and fro, so that the image is never torn apart.
    phases = _wander(rng, planes, 12, speed / reach) + rng.uniform(0, 7, 12)
    shifts = np.tensordot(np.sin(phases).reshape(planes, 2, 6) * reach / 2, fields, 1)
    if rng.random() < 0.15:
        shifts += rng.normal(0, log_uniform(rng, 0.1, 1.5), (planes, 2, 1, 1))
    grid = np.indices(image.shape)
    return np.array([ndimage.map_coordinates(image, grid + s, np.float32, 1, "mirror") for s in shifts])


def still(rng: Generator, shape: Shape) -> np.ndarray:
    """A fixed specimen."""
    return np.repeat(specimen(rng, shape[1:])[None], shape[0], 0)


def moving(rng: Generator, shape: Shape) -> np.ndarray:
    """A specimen that drifts, deforms and changes inside."""
    speed = log_uniform(rng, 0.05, 3)
    change = smooth_field(rng, shape, (log_uniform(rng, 0.5, 8), *[log_uniform(rng, 1, 8)] * 2))
    return _moved(rng, specimen(rng, shape[1:]), shape[0], speed) * np.exp(
        change * log_uniform(rng, 0.01, 0.3)
    )


def calcium(rng: Generator, shape: Shape) -> np.ndarray:
    """Cell bodies that fire and decay, on a neuropil that flickers."""
    planes, radius = shape[0], log_uniform(rng, 2.5, 10)
    flicker = smooth_field(rng, shape, (log_uniform(rng, 1, 10), 12, 12)) * log_uniform(rng, 0.01, 0.2)
    neuropil = specimen(rng, shape[1:]) if rng.random() < 0.4 else texture(rng, shape[1:])
    movie = neuropil * np.exp(flicker) * log_uniform(rng, 0.1, 1.5)
    decay, firing, hollow = log_uniform(rng, 1.5, 25), log_uniform(rng, 0.005, 0.1), rng.uniform(0, 0.9)
    height, rise = log_uniform(rng, 0.4, 5), rng.choice([0, rng.uniform(0, 0.7)])
    count = 1 + int(shape[1] * shape[2] / (3 * radius**2) * log_uniform(rng, 0.05, 0.7))
    for window, depth in outlines(rng, shape[1:], radius, count):
        spikes = (rng.random(planes + 50) < firing) * rng.lognormal(0, 0.5, planes + 50) * height
        trace = signal.lfilter([1 - rise], np.poly([np.exp(-1 / decay), rise]), spikes)[50:]
        soma = special.expit(2 * depth) - hollow * special.expit(2 * (depth - radius / 2))
        movie[:, *window] += (1 + trace[:, None, None]) * soma * rng.lognormal(-0.3, 0.5)
    return movie


def particles(rng: Generator, shape: Shape) -> np.ndarray:
    """Points that diffuse and blink."""
    planes, count = shape[0], 1 + int(shape[1] * shape[2] * log_uniform(rng, 0.0005, 0.02))
    speed, width = log_uniform(rng, 0.05, 3), log_uniform(rng, 0.5, 2)
    points = rng.uniform(0, shape[2], count) + 1j * rng.uniform(0, shape[1], count)
    points = points + _wander(rng, planes, count, speed) + 1j * _wander(rng, planes, count, speed)
    lit = np.cumsum(rng.random((planes, count)) < log_uniform(rng, 0.005, 0.8), 0) + rng.integers(
        3, size=count
    )
    weights = (lit % 3 == 0) * rng.lognormal(0, 0.5, count) * 6 * (width**2 + 0.5)
    movie = np.array([splat(shape[1:], *frame) for frame in zip(points, weights, strict=True)])
    return ndimage.gaussian_filter(movie, (0, width, width))


def volume(rng: Generator, shape: Shape) -> np.ndarray:
    """Solid bodies, or structures at several depths, sectioned by a blur that is long in Z."""
    depth_scale = log_uniform(rng, 0.25, 1.5)
    z = np.arange(shape[0])[:, None, None]
    if rng.random() < 0.6:
        radius, stack = log_uniform(rng, 4, 25), np.zeros(shape)
        rim = rng.choice([0, log_uniform(rng, 0.2, 5)])
        count = 1 + int(np.prod(shape) / (4 * radius**3 * depth_scale) * log_uniform(rng, 0.08, 0.7))
        for window, depth in outlines(rng, shape[1:], radius, min(count, 300)):
            above = (z - rng.uniform(0, shape[0])) / depth_scale
            inside = depth.max() - np.hypot(depth.max() - depth, above)
            solid = special.expit(2 * inside) * (1 + rim * np.exp(-np.abs(inside) / 1.5))
            stack[:, *window] = np.maximum(stack[:, *window], solid * rng.lognormal(0, 0.3))
        grain = log_uniform(rng, 0.7, 3)
        stack *= np.exp(
            smooth_field(rng, shape, (grain * depth_scale, grain, grain)) * rng.uniform(0.05, 0.6)
        )
    else:
        stack = np.zeros(shape)
        for _ in range(2):
            height = shape[0] * (rng.uniform(0.2, 0.8) + 0.2 * smooth_field(rng, shape[1:], 15))
            sheet = np.exp(-(((z - height) / log_uniform(rng, 1, 15)) ** 2))
            stack += _moved(rng, specimen(rng, shape[1:]), shape[0], log_uniform(rng, 0.1, 1.5)) * sheet
    stack = ndimage.gaussian_filter1d(stack, log_uniform(rng, 0.4, 2.5), 0)
    return stack + ndimage.gaussian_filter(stack, (6 * depth_scale, 3, 3), truncate=2) * rng.uniform(0, 0.8)


STACKS = {make.__name__: make for make in (still, moving, calcium, particles, volume)}


def eventful(rng: Generator, rate: np.ndarray) -> np.ndarray:
    """Add what befalls an acquisition: bleaching, flicker, a step in the light, one-frame flashes."""
    planes = len(rate)
    light = -np.arange(planes) * (log_uniform(rng, 0.001, 0.06) if rng.random() < 0.3 else 0)
    light = light + rng.normal(0, log_uniform(rng, 0.01, 0.3) if rng.random() < 0.1 else 0, planes)
    if rng.random() < 0.3:
        light[rng.integers(planes) :] += rng.normal(0, 0.8)
    rate = rate * np.exp(light, dtype=np.float32)[:, None, None]
    if rng.random() < 0.25:
        for plane, y, x in rng.integers(rate.shape, size=(rate.size // 3000, 3)):
            size = rng.integers(1, 6)
            rate[plane, y : y + size, x : x + size] += rate[plane].mean() * rng.lognormal(2, 1)
    return rate
