"""MetaMorph STK files."""

from __future__ import annotations

import numpy as np

from ..metadata import Metadata, microns
from ..stack import Stack
from .pages import Tiff
from .planes import page_stack

_PRAIRIE_PLACEHOLDER = 99


def read_stk(tiff: Tiff, linked: bool) -> list[Stack]:
    header = tiff.file.stk_metadata
    if not header:
        return []
    count = int(header["NumberPlanes"])
    if count <= 1 and (len(tiff.pages) > 1 or tiff.file.is_imagej):
        return []
    depths = np.abs(np.nan_to_num(header.get("ZDistance", [0.0])))
    # Milliseconds since midnight. Fast frames can share a time.
    waits = np.mod(np.diff(np.asarray(header.get("TimeCreated", []), np.int64)), 86_400_000)
    waves = np.nan_to_num(header.get("Wavelengths", []))
    axis = "Z" if depths.any() else "T" if waits.any() and waits.max() < 43_200_000 else "Q"
    if axis != "Z" and len(set(waves)) == count:
        axis = "C"
    calibrated = header.get("SpatialCalibration") and header.get("XCalibration") != _PRAIRIE_PLACEHOLDER
    unit = header.get("CalibrationUnits") if calibrated else None
    width, height = (microns(header.get(f"{letter}Calibration"), unit) for letter in "XY")
    metadata = Metadata(width, height, microns(np.median(depths)))
    if axis == "T":
        metadata = metadata.timed(np.cumsum([0, *waits]) / 1000)
    return [page_stack([tiff.path], tiff.run(max(count, 1)), tiff.format, axis, metadata, "MetaMorph STK")]
