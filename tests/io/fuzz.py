"""Damage small files at random and read them, under a cap on memory and time.

    python -m tests.io.fuzz FOLDER SEED ROUNDS

It prints each fault, and exits with their number.
"""

import json
import signal
import sys
import traceback
import warnings
from importlib.util import find_spec
from pathlib import Path

import imagecodecs
import numpy as np
import psutil
import tifffile

from photonbayes import PhotonBayesError
from photonbayes.io import MapSpec, discover, map_writer

from . import writers

MEMORY, SECONDS = 2**30, 10
"""For each damaged file. The time is that of the processor, which a busy machine does not lengthen."""


class Hang(BaseException):
    pass


def samples(folder):
    """A file for each parser of our own, each in a folder to itself."""

    def at(name):
        (folder / name).mkdir(parents=True)
        return folder / name / name

    values = np.random.default_rng(0).integers(1, 250, (3, 2, 2, 6, 8)).astype("u2")
    flat, named = values.reshape(-1, 6, 8), {"axes": "TZCYX"}
    scan = {"SI": {"hChannels": {"channelSave": [1, 2]}, "hStackManager": {"numSlices": 2}}}
    for name, (array, options) in {
        "plain": (flat, {"metadata": None}),
        "shaped": (values, {"metadata": named}),
        "packed": (flat, {"metadata": None, "compression": "zlib", "rowsperstrip": 2}),
        "tiled": (flat, {"tile": (16, 16), "bigtiff": True}),
        "imagej": (values, {"imagej": True, "metadata": named | {"spacing": 2, "unit": "um"}}),
        "one_page": (values, {"imagej": True, "truncate": True, "metadata": named}),
        "ome": (values, {"ome": True, "metadata": {"axes": "THCYX", "Plane": {"DeltaT": list(range(12))}}}),
        "scan": (
            flat,
            {"metadata": None, "description": "SI.hChannels.channelSave = [1;2]\nframeNumbers = 1"},
        ),
        "json": (flat, {"metadata": None, "software": json.dumps(scan), "bigtiff": True}),
    }.items():
        tifffile.imwrite(path := at(f"{name}.tif"), array, photometric="minisblack", **options)
        yield path
    with map_writer(path := at("map.tif"), MapSpec("mean", values.shape, "TZCYX")) as writer:
        writer.write(np.s_[:, :, :, :, :], values)
    yield path
    planes = {(c, z, t, 0): values[t, z, c] for t, z, c in np.ndindex(3, 2, 2)}
    writers.save_micromanager(path := at("a_MMStack.tif"), planes, {"Frames": 3}, lambda c, z, t, p: t)
    yield path
    labelled = [({"time": t, "z": z, "channel": "ab"[c]}, plane) for (c, z, t, _), plane in planes.items()]
    yield (path := writers.save_ndtiff(at("nd").parent, labelled, {}))
    yield writers.save_ndtiff(at("index").parent, labelled, {}).with_name("NDTiff.index")
    subblocks = [({"T": t, "C": c, "M": z, "X": 8 * z}, plane) for (c, z, t, _), plane in planes.items()]
    writers.save_czi(path := at("a.czi"), subblocks, stamps=[0, 1, 2])
    yield path
    np.save(path := at("a.npy"), values)
    yield path
    (path := at("a.png")).write_bytes(imagecodecs.png_encode(flat[0]))
    yield path
    if find_spec("liffile"):
        dims = [(4, 1, "s"), (3, 1e-6, "m"), "C", (2, 1e-6, "m"), (1, 1e-6, "m")]
        writers.save_lif(path := at("a.lif"), [(values, dims, range(12))])
        yield path


def damaged(data, kind, generator):
    data, start = bytearray(data), int(generator.integers(len(data)))
    if kind == "cut":
        return data[:start]
    if kind == "zeroed":
        stop = min(start + int(generator.choice([4, 64, len(data)])), len(data))
        data[start:stop] = bytes(stop - start)
        return data
    for place in generator.integers(len(data), size=generator.choice([1, 3, 10])):
        data[place] ^= int(generator.choice([1, 0x10, 0x80, 0xFF]))
    return data


def outcome(path):
    """The values of each stack, and whether anything was said about them. None if it is refused."""
    target = path.parent if path.suffix == ".index" else path
    try:
        stacks = [job.open() for job in discover([target]).jobs]
        return [np.asarray(stack) for stack in stacks], {note for stack in stacks for note in stack.notes}
    except PhotonBayesError as error:
        cause = error.__cause__ or error.__context__
        if isinstance(cause, MemoryError):
            # Libraries ask to read as many bytes as a header says, which fails before any are touched.
            last = traceback.extract_tb(cause.__traceback__)[-1]
            if "site-packages" not in last.filename or ".read(" not in last.line:
                raise
        if path.stem not in str(error) and str(path.parent) not in str(error):
            raise
        return None


def faults(path, seed, rounds):
    data, (whole, notes) = path.read_bytes(), outcome(path)
    for number in range(rounds):
        kind = ("cut", "zeroed", "flipped")[number % 3]
        path.write_bytes(damaged(data, kind, np.random.default_rng([seed, number])))
        signal.setitimer(signal.ITIMER_PROF, SECONDS)
        try:
            found = outcome(path)
            if kind == "cut" and found and found[1] == notes:
                np.testing.assert_equal(found[0], whole)
        except (Exception, Hang):
            yield f"{path.name}, {kind} in round {number} of seed {seed}:\n{traceback.format_exc()}"
        signal.setitimer(signal.ITIMER_PROF, 0)


def main(folder, seed, rounds):
    import resource  # Windows has none.

    def hang(*_):
        raise Hang

    warnings.simplefilter("ignore")
    signal.signal(signal.SIGPROF, hang)
    paths = list(samples(Path(folder)))
    resource.setrlimit(
        resource.RLIMIT_AS, (psutil.Process().memory_info().vms + MEMORY, resource.RLIM_INFINITY)
    )
    found = [fault for path in paths for fault in faults(path, int(seed), int(rounds))]
    print(*found, sep="\n")
    return min(len(found), 100)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
