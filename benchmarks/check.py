"""How close `check` comes to the true error, and whether its standard error is honest.

    python benchmarks/check.py [IMAGE ...] [--photons 2 10] [--size 512] [--seeds 1] [--effort normal]

Without images it draws one simulated scene of each kind. Images are taken as true rates.

miss   the estimated mean squared error over the true one, in dB
se     the standard error that `check` states, in dB
z      the miss in standard errors: their root mean square is 1 if these are honest
"""

from __future__ import annotations

import argparse
import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import photonbayes as pb
from photonbayes.simulate import expose, scaled, scene
from photonbayes.simulate.structures import STRUCTURES


def scenes(images: list[Path], size: int) -> Iterator[tuple[str, np.ndarray]]:
    if images:
        return ((path.stem, np.asarray(pb.read(path))) for path in images)
    return ((kind, scene((size, size), kind=kind, seed=seed)) for seed, kind in enumerate(STRUCTURES))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("images", nargs="*", type=Path)
    parser.add_argument("--photons", nargs="+", type=float, default=[2, 10])
    parser.add_argument("--size", type=int, default=512)
    parser.add_argument("--seeds", type=int, default=1, help="exposures of each scene")
    parser.add_argument("--effort", choices=("fast", "normal", "best"), default="normal")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    cases = itertools.product(scenes(options.images, options.size), options.photons, range(options.seeds))
    misses, scores = [], []
    for seed, ((name, image), photons, _) in enumerate(cases):
        rate = scaled(image, photons)
        with pb.use_threads(options.threads):
            (check,) = pb.check(expose(rate, seed=seed), truth=rate, effort=options.effort).channels
        if check.error is None or check.truth is None:
            print(f"{name}@{photons:g}: {check.findings[0].text}")
            continue
        estimate, true = check.error.result, check.truth.result.error
        misses.append(10 * np.log10(estimate.value / true) if estimate.value > 0 else -np.inf)
        scores.append((estimate.value - true) / estimate.standard_error)
        print(
            f"{f'{name}@{photons:g}':20} true {true:8.4f}  estimated {estimate.value:8.4f}  "
            f"miss {misses[-1]:+5.2f}  se {10 / np.log(10) * estimate.standard_error / true:4.2f}  "
            f"z {scores[-1]:+4.1f}  {check.verdict}",
            flush=True,
        )
    print(
        f"\nmiss: {np.mean(np.abs(misses)):.2f} dB on average, {np.max(np.abs(misses)):.2f} dB at worst. "
        f"z: mean {np.mean(scores):+.2f}, root mean square {np.sqrt(np.mean(np.square(scores))):.2f}."
    )


if __name__ == "__main__":
    main()
