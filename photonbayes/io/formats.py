"""The formats that can be read, and one way to open them all."""

from __future__ import annotations

import importlib
from dataclasses import replace
from pathlib import Path

from ..errors import FileError, PhotonBayesError
from .stack import Stack

TIFF_SUFFIXES = (".tif", ".tiff", ".stk", ".lsm", ".btf", ".tf2", ".tf8", ".qptiff")
VENDOR_PLUGINS = {
    ".czi": "bioio-czi",
    ".nd2": "bioio-nd2",
    ".lif": "bioio-lif",
    ".dv": "bioio-dv",
    ".r3d": "bioio-dv",
}
VENDOR_PLUGINS |= dict.fromkeys(
    (".oir", ".oib", ".oif", ".vsi", ".ims", ".zvi", ".obf", ".msr"), "bioio-bioformats"
)

_SIGNATURES = {b"II*\0": "tiff", b"MM\0*": "tiff", b"II+\0": "tiff", b"MM\0+": "tiff", b"\x89PNG": "png"}
_READERS = {
    "tiff": ("tiff.reading", "read_tiff"),
    "png": ("png", "read_png"),
    "zarr": ("omezarr.reading", "read_zarr"),
    "vendor": ("vendor", "read_vendor"),
}


def is_image_name(path: Path) -> bool:
    return path.suffix.lower() in (*TIFF_SUFFIXES, ".png", *VENDOR_PLUGINS)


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
        module, function = _READERS[_format(path)]
        stacks = getattr(importlib.import_module(f".{module}", __package__), function)(path, linked)
    except PhotonBayesError:
        raise
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror or error}.") from error
    except Exception as error:  # Parsers fail in countless ways on damaged headers.
        raise FileError(
            f"Cannot read {path}: its header is damaged or cut off ({error}). Copy or export it again."
        ) from error
    suffixes = [f"_series{index}" for index in range(len(stacks))] if len(stacks) > 1 else [""]
    return [replace(stack, name=stem(path) + suffix) for stack, suffix in zip(stacks, suffixes, strict=True)]


def _format(path: Path) -> str:
    if path.is_dir():
        return "zarr"
    if not path.is_file():
        raise FileError(f"There is no file or folder {path}. Check the spelling.")
    if path.suffix.lower() in VENDOR_PLUGINS:
        return "vendor"
    with path.open("rb") as file:
        start = file.read(4)
    if start in _SIGNATURES:
        return _SIGNATURES[start]
    if not start:
        raise FileError(f"{path} is empty. Copy or export it again.")
    if start.startswith(b"\xff\xd8"):
        raise FileError(f"{path} is a JPEG, whose compression destroys the photon noise. Use the raw data.")
    raise FileError(f"{path} is not a TIFF, PNG, OME-Zarr, CZI, ND2 or LIF file. Export it as TIFF.")
