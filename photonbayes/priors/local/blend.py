"""A plain blur as a second opinion on each pixel's rate.

Where the specimen is faint and broad, a blur of hundreds of pixels beats the network, whose context is short
and whose weights are never quite even. Its widths and its share are those that predict the counts best.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...bayes.gamma import Gamma
from ...blocks import Block, Halo, Region, added, along, in_plane
from ...detector.filters import correlate
from ...jit import kernel
from ...threads import parallel_map

WIDTHS = (1, 1.5, 2.2, 3.3, 5, 8, 12)
DEPTHS = (0, 1.5, 4, 12)
_REACH = 2.5
"""In standard deviations."""
_WORTH = 0.04
"""The share of the variance that a blur must take away to be worth its time, unless it takes over."""
_FAR = 6.0
"""Where the two differ by so many times their median difference, the blur has missed something."""


@dataclass(frozen=True)
class Blend:
    share: float
    width: float
    depth: float
    """The blur's standard deviations in the plane and between planes."""
    planes: tuple[int, int, int]
    """The axis of the latter, and the most planes before and after."""
    leeway: float = 1e9
    """The difference from the network, in standard deviations of the noise, at which it is half ignored."""

    @property
    def halo(self) -> Halo:
        radius, deepest = (int(_REACH * sigma + 0.5) for sigma in (self.width, self.depth))
        return added(
            in_plane(radius, radius), along(self.planes[0], *(min(n, deepest) for n in self.planes[1:]))
        )

    def blurred(self, counts: Block) -> np.ndarray:
        """Of the core, without each pixel itself: [(mean, pixels that it is worth), ...]."""
        near = Block.read(counts.values, counts.core, self.halo)
        sums = _both(near.values)
        return self.in_plane(self.along_planes(sums, near.core), sums, near.core, 0)

    def along_planes(self, sums: np.ndarray, core: Region) -> np.ndarray:
        """Along the planes first, which leaves only those of the core."""
        axis, (before, after) = self.planes[0], self.halo[self.planes[0]]
        planes = np.moveaxis(
            sums[:, *(part if each != axis else slice(None) for each, part in enumerate(core[:2]))],
            axis + 1,
            0,
        )
        pooled = np.zeros((core[axis].stop - core[axis].start, *planes.shape[1:]), np.float32)
        for step in range(-before, after + 1):
            first, stop = max(core[axis].start + step, 0), min(core[axis].stop + step, len(planes))
            if first < stop:
                shift = core[axis].start + step
                pooled[first - shift : stop - shift] += _bell(step, self.depth) * planes[first:stop]
        return np.moveaxis(pooled, 0, axis + 1)

    def in_plane(self, pooled: np.ndarray, sums: np.ndarray, core: Region, hole: int) -> np.ndarray:
        """Without the pixels up to `hole` away in the own plane. The mean is NaN if little is left."""
        bell = _bell(np.arange(-self.halo[2][0], self.halo[2][0] + 1), self.width)
        pooled = correlate(correlate(pooled, bell[None], "constant"), bell[:, None], "constant")
        own = np.outer(*[_bell(np.arange(-hole, hole + 1), self.width)] * 2)
        summed, area = (pooled - correlate(sums[:, *core[:2]], own, "constant"))[..., core[2], core[3]]
        return np.stack([np.where(area > 2, summed / np.maximum(area, 2), np.float32(np.nan)), area])

    def mix(self, moments: np.ndarray, blurred: np.ndarray, area: np.ndarray) -> None:
        """Change a prior's mean and variance in place."""
        change = _heeded(blurred.ravel(), moments[0].ravel(), self.leeway).reshape(blurred.shape)
        # A blur can fall below zero where a camera is dark, and the mean must not.
        moments[0] = np.fmax(moments[0] + np.float32(self.share) * change, moments[0] / 4)
        # A pixel's own count weighs as much as its neighbour's does, or every photon would leave a ring.
        moments[1] = np.fmax(moments[1], np.float32(self.share) * moments[0] / np.maximum(area, 2))


WIDEST = Blend(1, max(WIDTHS), max(DEPTHS), (0, 0, 0))


def best_blends(
    samples: Sequence[tuple[Block, Gamma]], planes: tuple[int, int, int], learnt: float
) -> tuple[Blend | None, float, Blend]:
    """From counts with their priors: the best blend if any helps, the variance that it leaves, the best blur.

    The prior was fitted to these very counts, and has `learnt` this share of their noise's variance by heart.
    """

    def joined(maps: Iterable[np.ndarray | float]) -> np.ndarray:
        return np.concatenate([np.ravel(each) for each in maps])

    blocks, sums = [block for block, _ in samples], [_both(block.values) for block, _ in samples]
    mean, variance = joined(p.mean for _, p in samples), joined(p.variance for _, p in samples)
    error = joined(block.values[block.core] for block in blocks) - mean
    known = np.abs(error) < 8 * np.sqrt(mean + variance) + 8
    error, mean = np.where(known, error, 0), np.where(known, mean, np.nan)
    some = np.flatnonzero(known)[::31]
    flattery = learnt * np.sum(error * error, dtype=float)

    def tried(depth: float) -> list[tuple[float, float, Blend]]:
        along = Blend(0, 1, depth, planes).along_planes
        parts = [
            (along(both, block.core), both, block.core) for both, block in zip(sums, blocks, strict=True)
        ]
        found = []
        for blend in (Blend(1, width, depth, planes) for width in WIDTHS if width * max(depth, 1) > 2):
            # The next pixels may share its noise, and would flatter a narrow blur.
            blurred = joined(blend.in_plane(*part, 1)[0] for part in parts)
            plain = np.nan_to_num(blurred - mean)
            leeway = _FAR * float(np.median(np.append(np.abs(plain[some]) / np.sqrt(mean[some]), 0))) + 1e-9
            change = _heeded(blurred, mean, leeway)
            agreed, size = float(change @ error) + flattery, float(change @ change) + 1e-30
            # The agreement is believed as far as it stands out of its own scatter.
            sure = max(agreed - 1.5 * float(np.linalg.norm(change * error)), 0)
            share = float(min(max(agreed, 0) / size, 1))
            gain = share * (agreed + sure - share * size) * (sure > 0)
            found.append(
                (gain, float(plain @ (plain - 2 * error)), replace(blend, share=share, leeway=leeway))
            )
        return found

    trials = [each for some in parallel_map(tried, DEPTHS if any(planes[1:]) else (0,)) for each in some]
    (gain, _, best), pure = max(trials, key=lambda each: each[0]), min(trials, key=lambda each: each[1])[2]
    pure, taken = (
        replace(pure, share=1.0, leeway=Blend.leeway),
        gain / (np.sum(variance[known], dtype=float) + 1e-30),
    )
    if not taken > _WORTH * (1 - best.share) ** 2:
        return None, 1.0, pure
    # As far as the network's detail was noise, the scene has none. Its grain stays unseen.
    return best, max(min(1 - taken, 1 - best.share**2), 0.5), pure


@kernel
def _heeded(blurred: np.ndarray, mean: np.ndarray, leeway: float) -> np.ndarray:
    """How far the blur lies from the mean, unless that is far beyond the leeway, or unknown."""
    change, scale = np.empty(len(mean), np.float32), np.float32(1 / leeway**2)
    for i in range(len(mean)):
        step = blurred[i] - mean[i]
        far = step * step * scale / mean[i]
        change[i] = np.float32(0) if np.isnan(step) else step / (np.float32(1) + far * far)
    return change


def _both(values: np.ndarray) -> np.ndarray:
    """The values with zeros for NaN, and ones where they are known."""
    known = ~np.isnan(values)
    return np.stack([np.where(known, values, 0), known], dtype=np.float32)


def _bell(steps: np.ndarray | int, sigma: float) -> np.ndarray:
    return np.exp(-0.5 * (steps / np.float32(sigma or 1)) ** 2).astype(np.float32)
