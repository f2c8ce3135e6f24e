"""ImageJ stacks and hyperstacks."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from typing import Any

import numpy as np

from ..limits import CUT_FROM_A_STACK
from ..metadata import Metadata, microns, seconds
from ..sources import Calibrated
from ..stack import Stack
from .pages import Tiff
from .planes import page_stack
from .tags import resolution, tag_metadata


def read_imagej(tiff: Tiff, linked: bool) -> list[Stack]:
    header = tiff.file.imagej_metadata
    if not header:
        return []
    lengths = {
        letter: _count(header, key)
        for letter, key in zip("TZC", ("frames", "slices", "channels"), strict=True)
    }
    images, samples = _count(header, "images"), tiff.first.samplesperpixel
    if samples == lengths["C"] and (tiff.format.shaped[0] > 1 or images <= lengths["T"] * lengths["Z"]):
        lengths["C"] = 1  # The samples of a pixel, declared as channels.
    elif math.prod(lengths.values()) < images or (images > 1 and math.prod(lengths.values()) % images):
        lengths = {"T": 1, "Z": images, "C": 1}  # Like ImageJ, drop dimensions that do not fit the planes.
    notes = []
    if tiff.is_cut_from(math.prod(lengths.values())):
        lengths, notes = dict.fromkeys(lengths, 1), [CUT_FROM_A_STACK]
    if math.prod(lengths.values()) == 1:
        lengths["Z"] = max(len(tiff.like_first()), 1)
        if tiff.broken_at is not None:
            tiff.whole_pages()
    order = str(header.get("order", "")).upper()[::-1]
    order = order if sorted(order) == sorted("TZC") else "TZC"
    pages = tiff.run(math.prod(lengths.values())).reshape([lengths[letter] for letter in order])
    labels = header.get("Labels") or []
    labels = [labels] if isinstance(labels, str) else labels
    metadata = _metadata(tiff, header, labels if order == "TZC" else [], lengths["C"])
    slices = "Z" if lengths["T"] > 1 else _recorded_meaning(header, labels, lengths)
    if slices is None:
        # Setting the scale of any stack copies the pixel width into its spacing.
        copied = metadata.z_step and math.isclose(metadata.z_step, metadata.pixel_size or 0, rel_tol=1e-5)
        if copied and header.get("finterval"):
            slices, metadata = "T", replace(metadata, z_step=None)
        else:
            slices = "Z" if header.get("spacing") else "T" if header.get("finterval") else "Q"
            if copied and lengths["Z"] > 1:
                notes.append("Its Z spacing is just its pixel width. If it is a movie, say so with --axes.")
    elif slices == "Z" and lengths["Z"] > 1 and _omits_spacing(header):
        metadata = replace(metadata, z_step=1.0)
    axes = order.replace("Z", slices)
    stack = page_stack([tiff.path], pages, tiff.format, axes, metadata, "ImageJ TIFF", notes=notes)
    return [_calibrated(replace(stack, guessed=1 in (lengths["T"], lengths["Z"])), header)]


def _omits_spacing(header: dict[str, Any]) -> bool:
    """ImageJ leaves out a spacing of 1. tifffile, which signs as 1.11a, leaves out an unknown one."""
    in_microns = microns(1, header.get("zunit", header.get("unit"))) == 1
    return in_microns and "spacing" not in header and header.get("ImageJ") != "1.11a"


def _count(header: dict[str, Any], key: str) -> int:
    value = header.get(key, 1)
    return max(int(value), 1) if isinstance(value, int | float) else 1


def _recorded_meaning(header: dict[str, Any], labels: list[str], lengths: dict[str, int]) -> str | None:
    """ImageJ calls the planes of any stack slices, so look for what Bio-Formats or the user recorded."""
    varying = [
        letter
        for letter in "TZC"
        if lengths["C"] == 1 or letter != "C"
        if len({found for label in labels for found in re.findall(rf"\b{letter.lower()}:(\d+)", label[:80])})
        > 1
    ]
    if varying:
        return varying[0] if len(varying) == 1 else "Q"
    sizes = dict(re.findall(r"^\s*Size([TZ]) = (\d+)\s*$", str(header.get("Info", "")), re.MULTILINE))
    for letter, other in ("TZ", "ZT"):
        if int(sizes.get(letter, 0)) >= lengths["Z"] and sizes.get(other) == "1":
            return letter
    return None


def _metadata(tiff: Tiff, header: dict[str, Any], labels: list[str], channels: int) -> Metadata:
    unit, spacing = header.get("unit"), header.get("spacing")
    plane = resolution(tiff.first, unit) if unit else tag_metadata(tiff.first)
    if "yunit" in header:
        plane = replace(plane, pixel_height=resolution(tiff.first, header["yunit"]).pixel_height)
    z_step = microns(abs(spacing), header.get("zunit", unit)) if isinstance(spacing, int | float) else None
    names = tuple(label.split("\n")[0] for label in labels[:channels])
    # Labels name the channels if they differ between them and repeat along the other axes.
    repeat = labels[channels : 2 * channels] in ([], labels[:channels])
    named = channels > 1 and len(set(names)) == channels and repeat and not re.match(r"c:\d", names[0])
    interval = seconds(header.get("finterval"), header.get("tunit", "s"))
    return replace(plane, z_step=z_step, frame_interval=interval, channel_names=names if named else None)


def _calibrated(stack: Stack, header: dict[str, Any]) -> Stack:
    """Apply the curve of grey values. It is also how ImageJ stores signed 16-bit data."""
    function = header.get("cf")
    if function is None or stack.dtype.kind != "u":
        return stack
    if function not in range(4) or not all(f"c{power}" in header for power in range(function + 2)):
        note = "Its ImageJ calibration of grey values is no polynomial, so the stored values are used."
        return replace(stack, notes=(*stack.notes, note))
    coefficients = tuple(float(header[f"c{power}"]) for power in range(function + 2))
    if coefficients == (0, 1):
        return stack
    signed = coefficients == (-32768, 1) and stack.dtype == np.uint16
    return replace(stack, source=Calibrated(stack.source, coefficients, np.dtype("i2" if signed else "f4")))
