"""What PSNR does not show: filament widths, close points, false spots and the peaks of transients.

python benchmarks/detail.py
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from peers import HAVE_BM3D, block_matching
from scipy import ndimage, signal

import photonbayes as pb
from photonbayes.simulate import expose

SIDE, STEP, BACKGROUND, PSF = 384, 24, 0.5, 1.2
Y, X = np.mgrid[:SIDE, :SIDE]
CENTRES = (np.mgrid[STEP // 2 : SIDE : STEP, STEP // 2 : SIDE : STEP].T.reshape(-1, 2) @ [1j, 1]).astype(
    complex
)
EFFORTS = ("fast", "normal", "best")
Test = tuple[np.ndarray, Callable[[np.ndarray], float]]


def points(places: np.ndarray, peak: float) -> np.ndarray:
    return BACKGROUND + peak * sum(np.exp(-(np.abs(X + 1j * Y - p) ** 2) / (2 * PSF**2)) for p in places)


def at(image: np.ndarray, places: np.ndarray) -> np.ndarray:
    return ndimage.map_coordinates(image, [places.imag, places.real], order=3)


def filaments(rng: np.random.Generator) -> Test:
    """Wavy lines with a peak of 4 photons. The measure is their full width at half height."""
    phase = rng.uniform(0, 7)
    slope = 0.5 * np.cos(X / 30 + phase) + 0.3
    across = ((Y - 15 * np.sin(X / 30 + phase) - 0.3 * X) % STEP - STEP / 2) / np.hypot(1, slope)
    bins = np.rint(np.abs(across) * 4).astype(int).ravel()

    def width(image: np.ndarray) -> float:
        profile = (np.bincount(bins, image.ravel()) / np.bincount(bins))[:24] - BACKGROUND
        return 2 * float(np.interp(-profile[0] / 2, -profile, np.arange(24) / 4))

    return BACKGROUND + 4 * np.exp(-(across**2) / (2 * PSF**2)), width


def pairs(rng: np.random.Generator) -> Test:
    """Points of 10 photons, 4 pixels apart or alone. The measure is the share of pairs with a dip between."""
    centres = rng.permutation(CENTRES + rng.uniform(-3, 3, (len(CENTRES), 2)) @ [1, 1j])
    twins, singles = np.array_split(centres, 2)
    arm = 2 * np.exp(1j * rng.uniform(0, 7, len(twins)))

    def resolved(image: np.ndarray) -> float:
        return float(
            np.mean(at(image, twins) < 0.9 * np.minimum(at(image, twins + arm), at(image, twins - arm)))
        )

    return points(np.concatenate([twins + arm, twins - arm, singles]), 10), resolved


def false_spots(rng: np.random.Generator) -> Test:
    """Faint points of 2 photons on one half. The measure is how many peaks on the flat half reach half the
    height that the method gives to the median true point, per million pixels."""
    centres = CENTRES[CENTRES.real < SIDE / 2] + rng.uniform(-3, 3, (len(CENTRES) // 2, 2)) @ [1, 1j]

    def count(image: np.ndarray) -> float:
        threshold = (np.median(at(image, centres)) + BACKGROUND) / 2
        peaks = (image == ndimage.maximum_filter(image, 5)) & (image > threshold)
        return 1e6 * float(peaks[:, SIDE // 2 + 8 :].mean())

    return points(centres, 2), count


def frames() -> None:
    methods: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {"truth": lambda _, rate: rate}
    methods |= {e: lambda counts, _, e=e: pb.infer(counts, effort=e).mean for e in EFFORTS}
    methods |= {"BM3D": lambda counts, _: block_matching(counts)} if HAVE_BM3D else {}
    methods |= {"best blur": pb.simulate.best_blur}
    print("| | filament width, pixels | pairs resolved | false spots per megapixel |\n|---|---|---|---|")
    tests = [
        [make(np.random.default_rng(seed)) for seed in range(2)] for make in (filaments, pairs, false_spots)
    ]
    for name, method in methods.items():
        width, resolved, false = (
            np.mean(
                [measure(method(expose(rate, seed=seed), rate)) for seed, (rate, measure) in enumerate(test)]
            )
            for test in tests
        )
        print(f"| {name} | {width:.2f} | {resolved:.0%} | {false:.0f} |", flush=True)


def transients() -> None:
    """Cells that jump by 200 % in one frame and decay over 8, judged at that frame."""
    rng = np.random.default_rng(0)
    cells = ndimage.gaussian_filter((np.hypot(Y % 16 - 8, X % 16 - 8) < 4)[:96, :96].astype(float), 0.8)
    spikes = (rng.random((150, 6, 6)) < 0.02).repeat(16, 1).repeat(16, 2)
    movie = 0.5 + cells * (1 + 2 * signal.lfilter([1], [1, -np.exp(-1 / 8)], spikes, 0))
    peaks = spikes & (cells > 0.5)
    print("\n| photons at rest | effort | bias at the peak | covered at the peak |\n|---|---|---|---|")
    for photons in (0.5, 3):
        rate = movie * photons / 1.5
        for effort in EFFORTS:
            posterior = pb.infer(expose(rate), axes="TYX", effort=effort)
            lower, upper = posterior.interval(0.9)
            bias = posterior.mean[peaks].sum() / rate[peaks].sum() - 1
            covered = np.mean(((lower <= rate) & (rate <= upper))[peaks])
            print(f"| {photons} | {effort} | {bias:+.0%} | {covered:.0%} |", flush=True)


if __name__ == "__main__":
    frames()
    transients()
