"""How much is lost by not knowing the camera.

    python benchmarks/cameras.py [TRUTH.tif ...] [--effort normal]

Each scene is recorded by simulated cameras and inferred twice, blind and with the true camera. The scenes
are simulated, unless clean 2-D images are given as the true rates.
"""

from __future__ import annotations

import argparse
from itertools import cycle

import numpy as np

import photonbayes as pb
from photonbayes.simulate.detectors import record
from photonbayes.simulate.scenes import scaled, scene

PHOTONS = (2, 10)
CAMERAS = (
    pb.Camera(0.5, 100, 2),
    pb.Camera(1.3, 0, 0),
    pb.Camera(2.1, 100, 1),
    pb.Camera(7, 1600, 0.5),
    pb.Camera(30, 500, 2),
    pb.Camera(300, 32768, 0.2),
    pb.Camera(4, 0, 1.5),
)
CAMERAS_PER_SCENE = 3


def compare(rate: np.ndarray, camera: pb.Camera, seed: int, effort: str) -> tuple[float, float, float]:
    """The blind gain's error in percent, the loss in dB, and the coverage of the 90 % interval."""
    image, truth = record(rate, camera, seed=seed), camera.offset + camera.gain * rate
    model = pb.fit(image, effort=effort)
    blind, informed = model.infer(image), pb.infer(image, camera=camera, effort=effort)
    lower, upper = blind.interval(0.9)
    return (
        100 * (model.summary()["channels"][0]["detector"]["gain"] / camera.gain - 1),
        10 * np.log10(np.mean((blind.mean - truth) ** 2) / np.mean((informed.mean - truth) ** 2)),
        np.mean((lower <= truth) & (truth <= upper)),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("truths", nargs="*")
    parser.add_argument("--effort", choices=("fast", "normal", "best"), default="normal")
    options = parser.parse_args()
    scenes = [np.asarray(pb.read(path)) for path in options.truths]
    scenes = scenes or [scene((512, 512), seed=seed) for seed in range(6)]
    cameras, rows = cycle(CAMERAS), []
    print("scene  photons   gain  read noise  gain error %  loss dB  covered")
    for number, truth in enumerate(scenes):
        for photons in PHOTONS * CAMERAS_PER_SCENE:
            camera = next(cameras)
            rows.append(compare(scaled(truth, photons), camera, len(rows), options.effort))
            settings = f"{number:5} {photons:8} {camera.gain:6} {camera.read_noise:11}"
            print(settings, "{:13.1f} {:8.2f} {:8.3f}".format(*rows[-1]), flush=True)
    error, loss, covered = np.transpose(rows)
    print(f"gain error: median {np.median(np.abs(error)):.1f} %, worst {np.abs(error).max():.1f} %")
    print(f"mean loss {loss.mean():.2f} dB, mean coverage {covered.mean():.3f}")


if __name__ == "__main__":
    main()
