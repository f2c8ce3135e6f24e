"""The formats that can be read, and one way to open them all."""

from __future__ import annotations

import importlib
from dataclasses import replace
from pathlib import Path

from ..errors import FileError, InputError
from .stack import Stack

TIFF_SUFFIXES = (".tif", ".tiff", ".stk", ".lsm", ".btf", ".tf2", ".tf8", ".qptiff")
ARRAY_SUFFIXES = (".npy", ".h5", ".hdf5")
"""Files that hold traces, masks or settings as often as images."""
PLUGINS = dict.fromkeys((".dv", ".r3d"), "bioio-dv")
PLUGINS |= dict.fromkeys((".oir", ".vsi", ".ims", ".zvi", ".obf", ".msr"), "bioio-bioformats")
KNOWN = "TIFF, PNG, OME-Zarr, HDF5, NWB, NPY, CZI, ND2, LIF, OIB, OIF, SDT or PTU"

# Readers are named and not imported, so that a run loads only those that it needs.
_TIFF, _ZARR = "tiff.reading:read_tiff", "omezarr.reading:read_zarr"
_BY_SIGNATURE = dict.fromkeys((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"), _TIFF)
_BY_SIGNATURE |= {b"\x89PNG": "png:read_png", b"\x93NUM": "npy:read_npy", b"\x89HDF": "hdf5:read_hdf5"}
_BY_SUFFIX = {
    ".czi": "vendor.zeiss:read_czi",
    ".nd2": "vendor.nikon:read_nd2",
    ".lif": "vendor.leica:read_lif",
    ".sdt": "vendor.flim:read_sdt",
    ".ptu": "vendor.flim:read_ptu",
    **dict.fromkeys((".oib", ".oif"), "vendor.olympus:read_olympus"),
    **dict.fromkeys((".h5", ".hdf5", ".nwb"), "hdf5:read_hdf5"),
    **dict.fromkeys(PLUGINS, "vendor.plugins:read_with_plugin"),
}


def is_image_name(path: Path) -> bool:
    return path.suffix.lower() in (*TIFF_SUFFIXES, ".png", ".npy", *_BY_SUFFIX)


def is_zarr(folder: Path) -> bool:
    return any((folder / marker).is_file() for marker in ("zarr.json", ".zgroup", ".zarray"))


def stem(path: Path) -> str:
    """The name without its extension.

    >>> stem(Path("cell 1.5x.ome.tif"))
    'cell 1.5x'
    """
    return path.stem[:-4] if path.stem.lower().endswith(".ome") and len(path.stem) > 4 else path.stem


def open_file(path: Path, linked: bool = True) -> list[Stack]:
    """The stacks in a file or Zarr folder: one, unless it holds series of different shapes.

    With `linked`, the other files of a set that the header names are taken in.
    """
    try:
        module, function = _reader(path).split(":")
        stacks = getattr(importlib.import_module(f".{module}", __package__), function)(path, linked)
        if not stacks:
            raise ValueError("it lists no planes")
    except FileError:
        raise
    except InputError as error:
        raise FileError(f"Cannot read {path}. {error}") from error
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror or error}.") from error
    except Exception as error:  # Parsers fail in countless ways on damaged headers.
        cause = str(error) or type(error).__name__
        raise FileError(
            f"Cannot read {path}: its header is damaged or cut off ({cause}). Copy or export it again."
        ) from error
    suffixes = [f"_series{index}" for index in range(len(stacks))] if len(stacks) > 1 else [""]
    return [
        replace(
            stack,
            name=stem(path) + suffix,
            metadata=stack.metadata if stack.map_name else stack.metadata.from_zero(),
        )
        for stack, suffix in zip(stacks, suffixes, strict=True)
    ]


def _reader(path: Path) -> str:
    if path.is_dir():
        return _ZARR
    if not path.is_file():
        raise FileError(f"There is no file or folder {path}. Check the spelling.")
    with path.open("rb") as file:
        start = file.read(4)
    if not start:
        raise FileError(f"{path} is empty. Copy or export it again.")
    if reader := _BY_SUFFIX.get(path.suffix.lower()) or _BY_SIGNATURE.get(start):
        return reader
    if start.startswith(b"\xff\xd8"):
        raise FileError(f"{path} is a JPEG, whose compression destroys the photon noise. Use the raw data.")
    raise FileError(f"{path} is not a {KNOWN} file. Export it as TIFF.")
