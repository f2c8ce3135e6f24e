"""From whatever the user gives as regions to regions that fit an image."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any

from natsort import natsorted
from roifile import ImagejRoi

from ...errors import FileError
from ...io.formats import stem
from ...io.limits import listed
from ...io.reading import read
from ...io.stack import Stack
from .footprint import Regions
from .labels import Labels
from .outlines import SUFFIXES, Outlines, read_rois


def regions_for(regions: Any, image: Stack, name: PurePath, *, alone: bool) -> Regions:
    """`name` is the image's, below its input folder, and `alone` says that there are no other images."""
    shape = image.length("Y"), image.length("X")
    if isinstance(regions, str | os.PathLike):
        paths = _files(Path(regions).expanduser(), name, alone)
        if paths[0].suffix.lower() in SUFFIXES:
            return Outlines.from_rois(read_rois(paths), shape)
        return Labels(read(paths[0]), image)
    if isinstance(regions, Mapping):
        return Outlines.from_masks(regions, shape)
    if isinstance(regions, ImagejRoi):
        regions = [regions]
    if isinstance(regions, list | tuple) and all(isinstance(roi, ImagejRoi) for roi in regions):
        return Outlines.from_rois(regions, shape)
    return Labels.from_array(regions, image)


def _files(path: Path, name: PurePath, alone: bool) -> list[Path]:
    """In a folder: the file that is named after the image, else its ROI files, else the folder as a movie."""
    if not path.is_dir() or path.suffix.lower() == ".zarr":
        return [path]
    folder = path / name.parent if (path / name.parent).is_dir() else path
    files = natsorted(file for file in folder.iterdir() if not file.name.startswith("."))
    # "cell" owns cell.zip and cell_masks.tif, but not cell_2_masks.tif, which belongs to "cell_2".
    own = [file for file in files if re.fullmatch(re.escape(name.name) + r"([-_ .]\D*)?", stem(file))]
    rois = [file for file in files if file.suffix.lower() == ".roi"]
    if len(own) == 1:
        return own
    if not own and rois and alone:
        return rois
    if not own and alone:
        return [path]
    if own:
        raise FileError(
            f"{path} has several regions for {name}: {listed([file.name for file in own])}. Keep one."
        )
    raise FileError(
        f"{path} has no regions for {name}. Name them after the image, such as {name.name}_labels.tif or "
        f"{name.name}.zip, or give one file for all images."
    )
