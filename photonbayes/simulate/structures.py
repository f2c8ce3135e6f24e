"""The things that a specimen is made of. Each function draws one kind, sharp, with values of about 1."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
from numpy.random import Generator
from scipy import fft, ndimage, spatial, special

Shape = tuple[int, ...]
Window = tuple[slice, slice]


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def smooth_field(rng: Generator, shape: Shape, scale: float | tuple[float, ...]) -> np.ndarray:
    """Gaussian noise of unit variance whose features are about `scale` pixels in radius."""
    frequencies = np.meshgrid(
        *map(fft.fftfreq, shape[:-1]), fft.rfftfreq(shape[-1]), sparse=True, indexing="ij"
    )
    scales = np.broadcast_to(scale, len(shape))
    radius = sum((np.pi * s * f) ** 2 for s, f in zip(scales, frequencies, strict=True))
    return _coloured(rng, shape, np.exp(-2 * radius))


def _coloured(rng: Generator, shape: Shape, amplitude: np.ndarray) -> np.ndarray:
    spectrum = fft.rfftn(rng.standard_normal(shape, np.float32)) * amplitude.astype(np.float32)
    return fft.irfftn(spectrum, shape) / np.float32(np.sqrt(np.mean(amplitude**2)))


def texture(rng: Generator, shape: Shape) -> np.ndarray:
    """A log-normal field with a power-law spectrum, sometimes drawn out along one direction."""
    fy, fx = fft.fftfreq(shape[0])[:, None], fft.rfftfreq(shape[1])
    angle, stretch = rng.uniform(0, np.pi), log_uniform(rng, 1, 12) if rng.random() < 0.25 else 1
    along, across = fx * np.cos(angle) + fy * np.sin(angle), fy * np.cos(angle) - fx * np.sin(angle)
    radius = np.hypot(along * stretch, across) * log_uniform(rng, 4, 80)
    field = _coloured(rng, shape, (1 + radius**2) ** -rng.uniform(0.4, 1.3))
    contrast = log_uniform(rng, 0.08, 0.8)
    return np.exp(contrast * field - contrast**2 / 2)


def _count(rng: Generator, shape: Shape, area: float, low: float, high: float) -> int:
    """How many objects of this area cover a random share of the image."""
    return 1 + rng.poisson(shape[0] * shape[1] / area * log_uniform(rng, low, high))


def outlines(rng: Generator, shape: Shape, radius: float, count: int) -> Iterator[tuple[Window, np.ndarray]]:
    """Roundish objects: for each a window, and there the depth inside its outline in pixels."""
    roughness, oval = log_uniform(rng, 0.01, 0.2), rng.uniform(0.02, 0.3)
    for _ in range(count):
        size, centre = radius * rng.lognormal(0, 0.2), rng.uniform(0, shape)
        reach = 2 * size + 3
        rows, columns = (
            slice(max(int(c - reach), 0), min(int(c + reach) + 1, n))
            for c, n in zip(centre, shape, strict=True)
        )
        y, x = np.ogrid[rows, columns]
        place = ((x - centre[1] + 1j * (y - centre[0])) * np.exp(7j * rng.random())).astype(np.complex64)
        squash = np.exp(rng.normal(0, oval))
        place = place.real * squash + 1j * place.imag / squash
        distance = np.abs(place)
        terms = rng.normal(0, roughness, (5, 2)) @ [1, 1j] / np.arange(1, 6)
        wobble = np.polyval([*terms[::-1], 0, 0], place / (distance + 1e-6)).real
        yield (rows, columns), size * (1 + wobble) - distance


def _filling(rng: Generator, size: float) -> Callable[[np.ndarray], np.ndarray]:
    """A random way for brightness to depend on depth: flat, domed, rimmed or hollow."""
    softness, dome = log_uniform(rng, 0.25, 0.4 + size / 10), rng.choice([0, rng.uniform(0, 1)])
    rim = log_uniform(rng, 0.2, 10) if rng.random() < 0.4 else 0
    width = log_uniform(rng, 0.6, 1 + size / 4)

    def fill(depth: np.ndarray) -> np.ndarray:
        body = 1 - dome + dome * np.sqrt(np.clip(depth / size, 0, 1.5))
        return special.expit(depth / softness) * (body + rim * np.exp(-np.abs(depth) / width)) / (1 + rim / 2)

    return fill


def cells(rng: Generator, shape: Shape) -> np.ndarray:
    """Nuclei, vesicles or round cells."""
    radius, variety = log_uniform(rng, 2.5, 30), rng.uniform(0.1, 0.6)
    image, fill = np.zeros(shape), _filling(rng, radius)
    for window, depth in outlines(rng, shape, radius, _count(rng, shape, 3 * radius**2, 0.04, 0.9)):
        image[window] *= 1 - special.expit(2 * depth) * (rng.random() < 0.7)
        image[window] += fill(depth) * rng.lognormal(0, variety)
    return image * _grain(rng, shape)


def _grain(rng: Generator, shape: Shape) -> np.ndarray | float:
    """What a body is like inside: even, mottled, with bright foci or with dark holes."""
    kind = rng.random()
    if kind < 0.15:
        return 1.0
    grain = texture(rng, shape) ** rng.uniform(0.3, 1)
    if kind < 0.3:
        return grain * (1 + spots(rng, shape) * rng.uniform(0.3, 3))
    return grain / (1 + spots(rng, shape)) if kind < 0.45 else grain


def body(rng: Generator, shape: Shape) -> np.ndarray:
    """A large spread cell with a long clean edge, and other structures inside it."""
    field = smooth_field(rng, shape, log_uniform(rng, 8, 40)) - rng.uniform(-0.3, 0.8)
    field += smooth_field(rng, shape, log_uniform(rng, 2, 6)) * log_uniform(rng, 0.003, 0.15)
    slope = np.hypot(ndimage.sobel(field, 0, mode="wrap"), ndimage.sobel(field, 1, mode="wrap")) / 8
    depth = field / (0.7 * slope + 0.3 * slope.mean() + 1e-6)
    inside = (fibres, fibres, filaments, filaments, spots, cells, texture)[rng.integers(7)](rng, shape)
    content = special.expit(depth - rng.uniform(0, 5)) * inside * log_uniform(rng, 0.3, 4)
    return (_filling(rng, log_uniform(rng, 4, 30))(depth) * _grain(rng, shape) + content) / 2


def splat(shape: Shape, points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Share each weight among the four pixels around its point, given as x + iy."""
    image = np.zeros(shape[0] * shape[1])
    for dy, dx in np.ndindex(2, 2):
        y, x = np.floor(points.imag) + dy, np.floor(points.real) + dx
        share = weights * (1 - np.abs(points.imag - y)) * (1 - np.abs(points.real - x))
        keep = (y >= 0) & (y < shape[0]) & (x >= 0) & (x < shape[1])
        image += np.bincount((y * shape[1] + x)[keep].astype(int), share[keep], image.size)
    return image.reshape(shape)


def _curves(rng: Generator, shape: Shape, count: int, length: float, bend: float, fan: float) -> np.ndarray:
    steps, image = int(length * 2) + 2, np.zeros(shape)
    for _ in range(2):  # Two thicknesses.
        size = (count // 2 + 1, steps)
        centres = rng.uniform(0, shape[1], size[0]) + 1j * rng.uniform(0, shape[0], size[0])
        turn = ndimage.uniform_filter1d(rng.normal(0, bend, size), 16) + rng.normal(
            0, bend / 10, (size[0], 1)
        )
        heading = rng.uniform(0, 7) + rng.normal(0, fan, size[0]) + centres.real * rng.normal(0, 0.005)
        path = np.cumsum(np.exp(1j * (heading[:, None] + np.cumsum(turn, 1))) / 2, 1)
        position = np.abs(np.linspace(-1, 1, steps)) / rng.uniform(0.3, 1, (size[0], 1))
        beads = ndimage.uniform_filter1d(rng.normal(0, log_uniform(rng, 0.1, 2), size), 12)
        weights = rng.lognormal(beads, 0.1) * rng.lognormal(0, rng.uniform(0.2, 0.8), (size[0], 1))
        weights *= np.clip(1 - position ** rng.choice([2, 20]), 0, 1)
        width = log_uniform(rng, 0.3, 1.8)
        lines = splat(shape, path - path[:, [steps // 2]] + centres[:, None], weights)
        image += ndimage.gaussian_filter(lines, width) * (width + 0.5)
    return image


def fibres(rng: Generator, shape: Shape) -> np.ndarray:
    """Long, nearly straight lines, often in bundles: stress fibres, microtubules, axons."""
    length = log_uniform(rng, 40, 300)
    count = _count(rng, shape, 2 * length, 0.03, 1.5)
    return _curves(rng, shape, count, length, log_uniform(rng, 0.002, 0.04), log_uniform(rng, 0.05, 3))


def filaments(rng: Generator, shape: Shape) -> np.ndarray:
    """Short winding lines: mitochondria, reticulum, bacteria."""
    length = log_uniform(rng, 6, 80)
    image = _curves(
        rng, shape, _count(rng, shape, 3 * length, 0.03, 0.8), length, log_uniform(rng, 0.02, 0.2), 3
    )
    return np.tanh(2 * image) if rng.random() < 0.5 else image


def spots(rng: Generator, shape: Shape) -> np.ndarray:
    """Point sources and foci, evenly strewn or in clusters."""
    image, variety = np.zeros(shape), rng.uniform(0.1, 0.8)
    for width in log_uniform(rng, 0.4, 2.2) * np.array([1, 1.5]):
        count = _count(rng, shape, 20 * (width**2 + 1), 0.01, 0.8)
        points = rng.uniform(0, shape[1], count) + 1j * rng.uniform(0, shape[0], count)
        points_image = splat(shape, points, rng.lognormal(0, variety, count))
        image += ndimage.gaussian_filter(points_image, width) * 6 * (width**2 + 0.5)
    return image * special.expit(4 * smooth_field(rng, shape, 12)) if rng.random() < 0.4 else image


def tissue(rng: Generator, shape: Shape) -> np.ndarray:
    """Packed cells with bright walls or dark gaps, their corners sharp or rounded."""
    size = log_uniform(rng, 7, 50)
    seeds = np.mgrid[-size : shape[0] + 2 * size : size, -size : shape[1] + 2 * size : size].reshape(2, -1).T
    seeds = seeds + rng.normal(0, size * rng.uniform(0.15, 0.4), seeds.shape)
    warp = np.array([smooth_field(rng, shape, size) for _ in range(2)]) * size * rng.uniform(0, 0.4)
    pixels = np.moveaxis(np.indices(shape) + warp, 0, -1)
    distance, nearest = spatial.KDTree(seeds).query(pixels, 4)
    apart = np.linalg.norm(seeds[nearest[..., 1:]] - seeds[nearest[..., :1]], axis=-1)
    to_walls = (distance[..., 1:] ** 2 - distance[..., :1] ** 2) / (2 * apart)
    rounding = size * log_uniform(rng, 0.01, 0.12)
    depth = -rounding * np.log(np.exp(-to_walls / rounding).sum(-1) + 1e-30)
    width = log_uniform(rng, 0.6, 1 + size / 15)
    wall = np.exp(-(np.abs(depth / width) ** 2)) if rng.random() < 0.5 else special.expit(3 * (width - depth))
    inner = rng.lognormal(0, rng.uniform(0.2, 1), len(seeds))[nearest[..., 0]] * _grain(rng, shape)
    if rng.random() < 0.25:
        return inner * (1 - wall * rng.uniform(0.4, 1))
    return wall * texture(rng, shape) ** 0.6 + inner * (1 - wall) * log_uniform(rng, 0.02, 1.5)


def chart(rng: Generator, shape: Shape) -> np.ndarray:
    """Flat discs and rectangles with hard edges, as on test targets and in microfluidic devices."""
    image, size = np.zeros(shape), log_uniform(rng, 2, 40)
    y, x = np.ogrid[: shape[0], : shape[1]]
    for _ in range(min(_count(rng, shape, 4 * size**2, 0.03, 1.5), 100)):
        dy, dx = np.abs(y - rng.uniform(0, shape[0])), np.abs(x - rng.uniform(0, shape[1]))
        height, width = size * rng.lognormal(0, 0.5, 2)
        inside = (dy < height) & (dx < width) if rng.random() < 0.5 else dy**2 + dx**2 < height**2
        image[inside] = rng.lognormal(0, 0.8)
    return image


STRUCTURES: dict[str, Callable[[Generator, Shape], np.ndarray]] = {
    draw.__name__: draw for draw in (cells, body, fibres, filaments, spots, tissue, texture, chart)
}
