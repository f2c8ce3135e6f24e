"""Pixel sizes and channel names that are written in the tags of one page."""

from __future__ import annotations

import contextlib
from typing import Any

import tifffile

from ..metadata import Metadata, microns

_SCREEN_AND_PRINT_DPI = (1, 72, 75, 96, 100, 120, 144, 150, 180, 200, 220, 240, 300, 330, 350, 400, 600, 1200)
_LARGEST_PIXEL = 200  # µm, where only the resolution tags vouch for it.


def tag_metadata(page: tifffile.TiffPage) -> Metadata:
    """What the maker's own tags say, else the standard ones. Damaged tags say nothing."""
    metadata = Metadata()
    for reader in (_metaseries, _olympus, _standard):
        with contextlib.suppress(ValueError, KeyError, TypeError, SyntaxError):
            metadata = metadata.completed(reader(page))
    return metadata


def resolution(page: tifffile.TiffPage, unit: Any) -> Metadata:
    """The pixel size from the resolution tags in this unit, unless they hold a value for screens or print."""
    sizes = []
    for code in (282, 283):
        value = page.tags.valueof(code)
        known = isinstance(value, tuple) and len(value) == 2 and value[0]
        sizes.append(microns(value[1] / value[0], unit) if known else None)
    coarse = (microns(1, unit) or 0) >= 1e4
    if not sizes[0] or (coarse and any(abs(25400 / sizes[0] - dpi) < 0.3 for dpi in _SCREEN_AND_PRINT_DPI)):
        return Metadata()
    return Metadata(sizes[0], sizes[1])


def _standard(page: tifffile.TiffPage) -> Metadata:
    metadata = resolution(page, {2: "inch", 3: "cm", 4: "mm", 5: "um"}.get(page.tags.valueof(296, 2)))
    return metadata if (metadata.pixel_size or 0) < _LARGEST_PIXEL else Metadata()


def _metaseries(page: tifffile.TiffPage) -> Metadata:
    plane = (page.parent.metaseries_metadata or {})["PlaneInfo"]
    unit = plane.get("spatial-calibration-units") if plane.get("spatial-calibration-state") else None
    width, height = (microns(plane.get(f"spatial-calibration-{axis}"), unit) for axis in "xy")
    name = plane.get("_IllumSetting_")
    return Metadata(width, height, channel_names=(str(name),) if name else None)


def _olympus(page: tifffile.TiffPage) -> Metadata:
    header = page.tags.valueof(33560) or {}
    if header["pixelsizex"] == 1:  # One metre: not calibrated.
        return Metadata()
    return Metadata(microns(header["pixelsizex"], "m"), microns(header["pixelsizey"], "m"))
