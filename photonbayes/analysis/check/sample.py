"""The bounded part of a channel that a check looks at: the same that a fit takes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import fft

from ...blocks import Block, Halo
from ...detector import Detector
from ...detector.shared import infer_whitened
from ...detector.spectrum import evaluate
from ...sampling import Part, choose_samples
from ...threads import parallel_map

if TYPE_CHECKING:
    from ...bayes.gamma import Gamma


def known(counts: Block) -> np.ndarray:
    """The pixels of the core that are not masked, missing or saturated."""
    valid = ~np.isnan(counts.values[counts.core])
    return valid if counts.saturated is None else valid & ~counts.saturated[counts.core]


@dataclass(frozen=True, eq=False)
class Sample:
    """One block of a volume. Its maps have the shape of the core, and are in counts."""

    part: int
    """The number of the volume that it is from."""
    detector: Detector
    counts: Block
    """With the noise as it was recorded."""
    white: Block
    """What the prior sees. Unless neighbours share noise, it is `counts`. Otherwise it may be smaller."""

    @classmethod
    def read(cls, parts: Sequence[Part], detector: Detector, size: int, halo: Halo) -> list[Sample]:
        def one(place: tuple[int, tuple[slice, ...]]) -> Sample:
            part = parts[place[0]]
            own, stored = detector.for_volume(part.shape, part.mask), Block.read(part.volume, place[1], halo)
            counts = own.counts(stored, whiten=False)
            return cls(place[0], own, counts, counts if own.whitening is None else own.counts(stored))

        return parallel_map(one, choose_samples(parts, size, halo), 2**21)

    @cached_property
    def seen(self) -> np.ndarray:
        return self.counts.values[self.counts.core].astype(np.float64)

    @cached_property
    def scored(self) -> np.ndarray:
        return known(self.counts)

    @property
    def noise(self) -> np.ndarray:
        """An unbiased estimate of each pixel's noise variance."""
        shared = self.detector.whitening
        return self.seen if shared is None else self.seen * shared.summary()["pixel_variance"]

    def in_input_units(self, rate: np.ndarray) -> np.ndarray:
        scale, shift = self.detector.affine(self.counts.region)
        return scale * rate + shift

    def rates(self, infer: Callable[[Block], Gamma], nudge: np.ndarray | None = None) -> Gamma:
        """The posterior of the core, if need be after adding `nudge` to the block's counts."""
        counts = self.counts if nudge is None else replace(self.counts, values=self.counts.values + nudge)
        shared = self.detector.whitening
        return infer(counts) if shared is None else infer_whitened(counts, shared, infer)

    def probe(self) -> np.ndarray:
        """Random numbers for the whole block, with the covariance of its noise."""
        values, shared = self.counts.values, self.detector.whitening
        rng = np.random.default_rng([self.part, *self.counts.origin])
        signs = rng.integers(2, size=values.shape, dtype=np.int8) * 2 - 1
        probe = signs * np.sqrt(np.fmax(values, 0))
        if shared is None:
            return probe
        rows, columns = values.shape[2:]
        spectrum = evaluate(shared.cepstrum, (fft.fftfreq(rows)[:, None], fft.rfftfreq(columns)))
        return fft.irfft2(fft.rfft2(probe) * np.sqrt(spectrum, dtype=np.float32), (rows, columns))
