"""Noise whose variance departs from the camera's line: with the level, the place or the plane.

The witness is the residual of the safest estimate there is: what is left of a pixel after the smoothest
surface through its neighbours, and in a stack after that of the plane before. No noise model goes into it.
Its square is held against the counts that made it. By the gamma likelihood of such squares, the best
dispersion of any group of pixels is the ratio of those two sums.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..blocks import Block, Halo, added, along, grown, in_plane, widest, within
from ..tiles import Tiling
from .filters import box_mean, correlate, over_planes
from .stages import Stage

TILE = 8
_STRIP = 32
_LOUD = 2.0
LEAST, MOST = 0.02, 50.0
_POOL = np.array([1.0, 2, 2, 2, 1])
_BEND = np.array([1, -2, 1]) / np.sqrt(6)
_RING = np.pad(np.zeros((3, 3)), 1, constant_values=1)
_KNOTS = np.array([0.02, 0.06, 0.15, 0.3, 0.5, 0.7, 0.85, 0.94, 0.98])
_MATTERS = {False: 0.15, True: 0.04}
"""The least relative change of the variance that is modelled, in a frame and in a stack. A frame cannot
tell less from the specimen's texture, and errs too much anyway to gain by it."""


@dataclass(frozen=True)
class Dispersion(Stage):
    levels: Sequence[float]
    ratios: Sequence[float]
    """The variance over the mean at each of these levels, in counts."""
    local: bool
    """Whether it is also measured around each pixel, since it changes with the place or the plane."""
    planes: tuple[int, int, int]
    """The axis, and how many planes before and after are drawn on."""

    def halo(self, inner: Halo) -> Halo:
        return widest(inner, self._reach)

    def passed_on(self, counts: Block) -> list[Block]:
        near = grown(counts.core, self._reach, counts.values.shape)
        part = replace(
            Block.read(_known(counts), counts.core, self._reach),
            origin=tuple(start + span.start for start, span in zip(counts.origin, near, strict=True)),
        )
        ratio = self._curve(_level(part.values, self.planes))
        if self.local:
            square, base = _witness(part.values, self.planes)
            tiling = Tiling.over(part.whole, (TILE, TILE))
            sums = (tiling.sums(each)[0].astype(np.float32) for each in _compared(square, base * ratio))
            # Where there is little to go by, the curve stands.
            seen, expected = (over_planes(correlate(s, np.outer(_POOL, _POOL)), *self.planes) for s in sums)
            ratio *= tiling.spread((seen + 20) / (np.maximum(expected, 0) + 20))
        dispersion = np.ones(counts.values.shape, np.float32)
        usual = float(np.median(self.ratios))
        dispersion[counts.core] = np.clip(ratio[within(counts.core, near)], LEAST * usual, MOST * usual)
        return [replace(counts, dispersion=dispersion)]

    def scaled(self, factor: float) -> Dispersion:
        """For counts that are so many times as large."""
        levels, ratios = (np.multiply(each, factor).tolist() for each in (self.levels, self.ratios))
        return replace(self, levels=levels, ratios=ratios)

    def summary(self) -> list[str]:
        return ["the level"] * (len(self.levels) > 1) + ["the place or plane"] * self.local

    @property
    def _reach(self) -> Halo:
        axis, before, after = self.planes
        if not self.local:
            return added(along(axis, before, after), in_plane(2, 2))
        return added(along(axis, 2 * before, 2 * after), in_plane(*[TILE * (len(_POOL) // 2 + 1) + 2] * 2))

    def _curve(self, level: np.ndarray) -> np.ndarray:
        return np.interp(level, self.levels, self.ratios).astype(np.float32)


def fit_dispersion(
    blocks: Sequence[Block], planes: tuple[int, int, int], *, counted: bool
) -> tuple[float, Dispersion | None]:
    """A factor for the gain, and what is left to model in the counts that it gives.

    Values that look `counted` are held to be so unless they are clearly too quiet, or in a stack too loud.
    """
    stacked = any(block.values.shape[planes[0]] > 1 for block in blocks)
    planes = planes if stacked else (planes[0], 0, 0)
    rows, looked = [], []
    for block in blocks:
        # A part is enough for a mere yes or no, and some strips of a large frame for more.
        values = _known(block)[:6, :6, :256, :256] if counted else _known(block)
        if not stacked and (step := values.size // 2**17) > 1 and (strips := values.shape[2] // _STRIP) > 3:
            values = values[:, :, : strips * _STRIP].reshape(-1, 1, _STRIP, values.shape[3])[::step]
        looked.append(values)
        square, base = _witness(values, planes)
        # A lone bright pixel is the specimen's, and reaches the residuals around it.
        if (counted or not stacked) and np.mean(far := square > 25 * (base + 1)) < 0.05:
            square[box_mean(far, 1) > 0] = np.nan
        rows.append((square, base, _level(values, planes)))
        if counted and sum(row[0].size for row in rows) > 2**16:
            break
    square, base, level = (np.concatenate([row[k][~np.isnan(row[0])] for row in rows]) for k in range(3))
    if len(level) < 2000 or base.sum() < 200:
        return 1.0, None
    edges = np.unique(np.quantile(level[:: len(level) // 2**14 + 1], _KNOTS))
    group = np.searchsorted(edges, level)
    pixels = np.bincount(group)
    ratios = np.ones(len(pixels))
    for _ in range(3):  # What counts as an outlier depends on the ratio.
        seen, expected = _compared(square, base * ratios[group].astype(np.float32), weighted=False)
        total = np.maximum(np.bincount(group, expected), 0) + 5
        change = (np.bincount(group, seen) + 5) / total
        ratios = np.clip(ratios * change, 1e-4, 1e4)
    if (textured := ratios > _LOUD * np.median(ratios)).any():
        # Noise is as loud on every second pixel. Sharp spots that move are far louder there.
        wide = (
            _witness(each, planes, 2)[0][~np.isnan(row[0])] for each, row in zip(looked, rows, strict=True)
        )
        textured &= np.bincount(group, np.nan_to_num(np.concatenate([*wide]))) > _LOUD * np.bincount(
            group, square
        )
        ratios[textured] = np.median(ratios)
    # Neighbouring residuals overlap, which leaves about a quarter of them to count.
    error = np.sqrt(4 * np.bincount(group, (seen - expected) ** 2) + 25) / total
    share = pixels / pixels.sum() / (1 + (error / 0.1) ** 2)
    share /= share.sum()
    typical = float(np.exp(share @ np.log(ratios)))
    if counted:
        quiet, loud = np.log(ratios) + 2.5 * error < np.log(0.92), np.log(ratios) - 4 * error > np.log(1.25)
        # A specimen's texture adds to the bright parts too, and stays from one plane to the next.
        falling = np.min(ratios[1:4], initial=np.inf) > 2 * ratios[-2:].mean() and loud[1:4].all()
        return (typical if share @ quiet > 0.03 or falling or (stacked and share @ loud > 0.6) else 1.0), None
    bent = share @ (np.log(ratios / typical) ** 2 - 2 * error**2) > _MATTERS[stacked] ** 2
    levels = np.bincount(group, level) / np.maximum(pixels, 1)
    found = Dispersion([0.0], [typical], False, planes)
    if bent:
        trust = 1 / (1 + (error / 0.3) ** 2)
        curve = typical * (ratios / typical) ** trust
        found = replace(found, levels=levels[pixels > 0].tolist(), ratios=curve[pixels > 0].tolist())
    local = not textured.any() and (
        _local_spread([(square, base * found._curve(level)) for square, base, level in rows])
        > _MATTERS[stacked]
    )
    # One frame's line came from its quietest squares, and is the better guess as long as it fits at all.
    if not (stacked or bent or local or abs(np.log(typical)) > 2 * _MATTERS[False]):
        return 1.0, None
    return typical, replace(found, local=bool(local)).scaled(1 / typical) if bent or local else None


def _local_spread(rows: Sequence[tuple[np.ndarray, np.ndarray]]) -> float:
    """How much the dispersion surely varies from place to place: what neighbouring tiles agree on."""
    products = []
    for square, expected in rows:
        tiling = Tiling.over(Block.read(square), (2 * TILE, 2 * TILE))
        seen, total = (tiling.sums(each)[0] for each in _compared(square, expected))
        change = np.log((seen + 20) / (np.maximum(total, 0) + 20))
        products += [
            (change[..., 1:] * change[..., :-1]).ravel(),
            (change[..., 1:, :] * change[..., :-1, :]).ravel(),
        ]
    agreed = np.concatenate(products)
    return float(np.sqrt(max(agreed.sum() - 3 * np.linalg.norm(agreed), 0) / max(len(agreed), 1)))


def _known(counts: Block) -> np.ndarray:
    return (
        counts.values
        if counts.saturated is None
        else np.where(counts.saturated, np.float32(np.nan), counts.values)
    )


def _level(values: np.ndarray, planes: tuple[int, int, int]) -> np.ndarray:
    """The mean of the ring around the pixels that make each residual, whose noise it must not share."""
    missing = np.isnan(values)
    summed, area = (
        over_planes(correlate(each, _RING), *planes) for each in (np.where(missing, 0, values), ~missing)
    )
    return summed / (area + 1e-9)


def _witness(
    values: np.ndarray, planes: tuple[int, int, int], step: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's squared residual, and its expectation for counts. Both are NaN where there is none."""
    bend = np.kron(_BEND, np.eye(step)[0])[: 2 * step + 1]
    detail, base = (correlate(correlate(values, line[None]), line[:, None]) for line in (bend, bend**2))
    detail[..., [0, -1], :] = detail[..., [0, -1]] = np.nan
    if any(planes[1:]) and values.shape[planes[0]] > 1:
        detail = np.diff(detail, axis=planes[0], prepend=np.float32(np.nan)) * np.float32(0.5**0.5)
        base = over_planes(base, planes[0], 1, 0) / 2
    return detail**2, np.where(np.isnan(detail), np.float32(np.nan), base)


def _compared(
    square: np.ndarray, expected: np.ndarray, weighted: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """The two without outliers. If `weighted`, dim pixels count as much as bright ones."""
    unit = np.maximum(expected, 0) + 1
    seen = np.minimum(square, 16 * unit)
    return (seen / unit, expected / unit) if weighted else (seen, expected)
