"""Peak memory and time of `denoise` on inputs that grow. It needs 16 GB of free disk.

python benchmarks/memory.py [EFFORT]
"""

from __future__ import annotations

import contextlib
import itertools
import sys
import tempfile
import time
from pathlib import Path

import psutil
import tifffile

from photonbayes.simulate import expose, scene


def measure(shape: tuple[int, ...], effort: str, folder: Path) -> None:
    rate = scene((512, 512), kind="cells", seed=90_003)
    parts = itertools.cycle([expose(rate, seed=seed).clip(0, 255).astype("u1") for seed in range(101)])
    tiled = len(shape) == 2
    count = (-(-shape[0] // 512)) ** 2 if tiled else shape[0]
    options = {"tile": (512, 512)} if tiled else {"metadata": {"axes": "TYX"}}
    path = folder / "input.tif"
    tifffile.imwrite(path, itertools.islice(parts, count), shape=shape, dtype="u1", bigtiff=True, **options)
    arguments = [
        "denoise",
        str(path),
        "-o",
        str(folder / "maps"),
        "--maps",
        "mean",
        "--effort",
        effort,
        "--quiet",
    ]
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, "-m", "photonbayes", *arguments])
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    if process.returncode:
        raise SystemExit(f"denoise failed on {shape}.")
    print(
        f"| {' x '.join(map(str, shape))} | {time.perf_counter() - start:.0f} | {peak / 2**20:.0f} |",
        flush=True,
    )


if __name__ == "__main__":
    print("| input | seconds | peak MiB |\n|---|---|---|")
    for shape in ((200, 512, 512), (2000, 512, 512), (10_000, 512, 512), (20_000, 20_000)):
        with tempfile.TemporaryDirectory() as folder:
            measure(shape, (*sys.argv[1:], "normal")[0], Path(folder))
