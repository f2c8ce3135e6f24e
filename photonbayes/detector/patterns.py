"""Patterns that electronics add to each plane anew: ripple, and offsets of whole rows or columns.

Each is estimated where it lies, by weighted least squares over some tiles, and taken off. The weights are
one over the local power, so that the specimen's own structure has little say.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from ..blocks import Block, Halo, added, along, in_plane
from ..tiles import Tiling
from .filters import box_mean, correlate, local_mean, over_planes
from .sample import Window, standard
from .stages import Stage

_POOLED = np.array([1.0, 1, 1, 1, 1])
_LOCAL = 3
_MOST_RIPPLES = 4
_FAINT = 0.01
"""A pattern with less than this share of the noise's variance is left alone."""
_ONE = np.ones(1)


@dataclass(frozen=True)
class Pattern(Stage):
    kind: str
    """One of ripple, rows and columns."""
    variance: float
    """Of the offsets or of the ripple's two components, in squared counts."""
    planes: tuple[int, int, int]
    """The axis, and how many planes before and after show the still specimen, which is taken off first."""
    frequency: tuple[float, float] = (0.0, 0.0)
    """Cycles per pixel along Y and X."""

    def halo(self, inner: Halo) -> Halo:
        rows, columns = (
            side * (len(pool) // 2 + 1) + _LOCAL for side, pool in zip(self._tile, self._pools, strict=True)
        )
        own = added(in_plane(rows, columns), in_plane(*(len(box) // 2 for box in self._boxes)))
        return added(inner, added(own, along(*self.planes)))

    def passed_on(self, counts: Block) -> list[Block]:
        values = (
            counts.values if counts.saturated is None else np.where(counts.saturated, np.nan, counts.values)
        )
        change = _changes(values, self.planes)
        detail = change - local_mean(change, *self._boxes)
        weights = np.where(np.isnan(detail), np.nan, 1 / (box_mean(detail**2, _LOCAL) + self.variance))
        tiling = Tiling.over(counts.whole, self._tile)
        pool = np.outer(*self._pools)
        y, x = (np.arange(n) + start for n, start in zip(values.shape[2:], counts.origin[2:], strict=True))
        waves, passed = [np.float32(1)], 1.0
        if self.kind == "ripple":
            angle = 2 * np.pi * (self.frequency[0] * y[:, None] + self.frequency[1] * x)
            waves = [(np.sqrt(2) * f(angle)).astype(np.float32) for f in (np.cos, np.sin)]
            passed -= np.prod(
                [np.sinc(f * len(b)) / np.sinc(f) for f, b in zip(self.frequency, self._boxes, strict=True)]
            )
        cleaned = counts.values.copy()
        for wave in waves:
            precision = correlate(tiling.sums(weights * wave**2)[0], pool) * passed + 1 / self.variance
            height = correlate(tiling.sums(weights * detail * wave)[0], pool) / precision
            # What is far higher than the pattern ever is belongs to the specimen.
            height /= 1 + (height**2 / (25 * self.variance)) ** 4
            cleaned -= tiling.spread(height.astype(np.float32)) * wave
        return [replace(counts, values=cleaned)]

    @property
    def _tile(self) -> tuple[int, int]:
        return {"ripple": (16, 16), "rows": (1, 48), "columns": (48, 1)}[self.kind]

    @property
    def _pools(self) -> list[np.ndarray]:
        return [_POOLED if side > 1 else _ONE for side in self._tile]

    @property
    def _boxes(self) -> list[np.ndarray]:
        """The mean over these is the specimen's, and the pattern lies in what is left."""
        if self.kind == "ripple":
            return [np.ones(2 * min(round(0.5 / max(map(abs, self.frequency))), 15) + 1)] * 2
        return [_ONE if side > 1 else np.ones(61 if any(self.planes[1:]) else 9) for side in self._tile]


def _changes(values: np.ndarray, planes: tuple[int, int, int]) -> np.ndarray:
    if not any(planes[1:]) or values.shape[planes[0]] == 1:
        return values
    valid = ~np.isnan(values)
    summed, count = (
        over_planes(each, *planes) for each in (np.where(valid, values, 0), valid.astype(np.float32))
    )
    return values - summed / np.maximum(count, 1)


def find_patterns(
    windows: Sequence[Window], planes: tuple[int, int, int]
) -> tuple[list[Pattern], list[Window]]:
    """The patterns, with variances in the windows' units, and the windows without them."""
    largest = max(windows, key=lambda window: window.values.size).values
    rows, columns = np.minimum(largest.shape[1:], 256)
    if min(rows, columns) < 48:
        return [], list(windows)
    centre, unit = standard(largest)
    axis, stacked = planes[0], len(largest) > 1
    rows, columns = rows - 8, columns - 8  # Windows differ a little in size.
    alike = [w for w in windows if np.all(np.array(w.values.shape) >= (1 + stacked, rows, columns))]
    looked = [w.values[: 12 // len(alike[:6]) + 1, :rows, :columns] for w in alike[: 6 if stacked else 2]]

    def cleaned(values: np.ndarray, pattern: Pattern) -> np.ndarray:
        small = np.expand_dims((values - centre) / unit, 1 - axis).astype(np.float32)
        change = pattern.passed_on(Block.read(small))[0].values - small
        return values + np.float64(unit) * change.reshape(values.shape)

    found: list[Pattern] = []
    for search, most in ((_ripple, _MOST_RIPPLES), (_rows, 1), (_columns, 1)):
        for _ in range(most):
            changes = (
                np.concatenate([np.diff(v, axis=0) / 2**0.5 if stacked else v - centre for v in looked])
                / unit
            )
            pattern = search(changes.astype(np.float32), stacked)
            if pattern is None:
                break
            found.append(
                replace(pattern, planes=planes if stacked and search is not _ripple else (axis, 0, 0))
            )
            looked = [cleaned(values, found[-1]) for values in looked]
    windows = [replace(w, values=reduce(cleaned, found, w.values)) for w in windows]
    return [replace(each, variance=each.variance * unit**2) for each in found], windows


def _ripple(changes: np.ndarray, stacked: bool) -> Pattern | None:
    """The sharpest peak of the spectrum, if it is as high all over the frame."""
    detail = changes - box_mean(changes, 7)
    weights = np.nan_to_num(1 / (box_mean(detail**2, _LOCAL) + 1e-12)) * ~np.isnan(detail)
    detail = np.nan_to_num(detail)
    even = detail * np.sqrt(weights)
    power = np.fft.fftshift(np.mean(np.abs(np.fft.fft2(even)) ** 2, 0)) / even[0].size
    fy, fx = (np.fft.fftshift(np.fft.fftfreq(n)) for n in power.shape)
    # Offsets of rows or columns make a ridge, which is no peak.
    beside = np.array([[1, 1, 1, 1, 0, 0, 0, 1, 1, 1, 1]]) / 8
    around = np.max([correlate(power, line) for line in (beside, beside.T)] + [box_mean(power, 6) / 4], 0)
    height = power / (around + 1e-12) * (np.hypot(fy[:, None], fx) > 1 / 40)
    y, x = np.unravel_index(np.argmax(height), power.shape)
    if height[y, x] < 4 + 20 / len(even) or power[y, x] < _FAINT / 4 * even[0].size:
        return None
    near = [f[at] + np.linspace(-0.6, 0.6, 25) / len(f) for f, at in ((fy, y), (fx, x))]
    down, across = (
        np.exp(-2j * np.pi * np.outer(f, np.arange(n))) for f, n in zip(near, power.shape, strict=True)
    )
    y, x = np.unravel_index(np.argmax(np.sum(np.abs(down @ even @ across.T) ** 2, 0)), (25, 25))
    # Its variance in each ninth of the frame.
    starts = [np.arange(3) * n // 3 for n in power.shape]
    turned, total = (
        np.add.reduceat(np.add.reduceat(each, starts[0], 1), starts[1], 2)
        for each in (weights * detail * np.outer(down[y], across[x]), weights)
    )
    lit = total.sum(0) > 0.01 * np.median(total.sum(0))
    variance = 2 * np.mean(np.abs(turned / (total + 1e-30)) ** 2, 0)[lit]
    typical, noise = float(np.median(variance)), 1 / np.median(weights[weights > 0])
    # In one frame a specimen can be periodic too, but seldom so evenly and so faintly.
    if not stacked and (np.quantile(variance, 0.15) < 0.3 * typical or typical > 0.8 * noise):
        return None
    return Pattern("ripple", typical, (0, 0, 0), (float(near[0][y]), float(near[1][x])))


def _rows(changes: np.ndarray, stacked: bool) -> Pattern | None:
    """What the two halves of each row have in common, if it is as sharp as no optics makes it."""
    variances = []
    for bend in ([1, -2, 1], [1, 0, -2, 0, 1]):
        detail = correlate(changes, np.array(bend)[:, None] / np.sqrt(6))
        weights = np.nan_to_num(1 / (box_mean(detail**2, _LOCAL) + 1e-12)) * ~np.isnan(detail)
        noise = 1 / (np.median(weights[weights > 0]) if weights.any() else 1)
        weights = np.minimum(weights, 10 / noise)
        sums, totals = (np.array_split(each, 2, -1) for each in (np.nan_to_num(detail) * weights, weights))
        products, total = (
            sums[0].sum(-1) * sums[1].sum(-1),
            np.sum(totals[0].sum(-1) * totals[1].sum(-1)) + 1e-30,
        )
        variances.append(float(products.sum() / total))
        if variances[-1] < max(4 * np.linalg.norm(products) / total, _FAINT * noise):
            return None
        # In one frame, what is brighter than the noise is more likely a line scan of the specimen.
        if not stacked and variances[0] > 0.5 * noise:
            return None
    return Pattern("rows", variances[0], (0, 0, 0)) if variances[1] < 2 * variances[0] else None


def _columns(changes: np.ndarray, stacked: bool) -> Pattern | None:
    rows = _rows(changes.swapaxes(1, 2), stacked)
    return rows and replace(rows, kind="columns")
