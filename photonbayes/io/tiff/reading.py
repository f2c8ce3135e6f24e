"""Which dialect a TIFF file is written in."""

from __future__ import annotations

import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile

from ...axes import Roles
from ..mapspec import MapSpec
from ..stack import Stack
from .imagej import read_imagej
from .metamorph import read_stk
from .micromanager import read_micromanager
from .ndtiff import read_ndtiff
from .ome import read_ome
from .pages import Tiff, open_tiff
from .plain import read_plain, read_shaped, read_vendor_tiff
from .planes import TiffPlanes
from .scanimage import read_scanimage
from .writing import RECORD_TAG


def read_tiff(path: Path, linked: bool) -> list[Stack]:
    """Files often carry several headers, some stale. The most trustworthy one that applies is used."""
    readers = (
        read_micromanager,
        read_ndtiff,
        read_ome,
        read_stk,
        read_scanimage,
        read_imagej,
        read_vendor_tiff,
        read_shaped,
    )
    with open_tiff(path) as tiff:
        if stacks := _read_map(tiff):
            return stacks
        stacks = next(filter(None, (reader(tiff, linked) for reader in (*readers, read_plain))))
        tiff.check_header()
        return [_without_alpha(stack, tiff.first) for stack in stacks]


def _read_map(tiff: Tiff) -> list[Stack]:
    if RECORD_TAG not in tiff.first.tags or not tiff.first.software.startswith("photonbayes"):
        return []
    spec = MapSpec.from_record(json.loads(tiff.first.tags[RECORD_TAG].value))
    shape = [spec.shape[dim] for dim in Roles.of(spec.axes).order]
    if tiff.format.shaped != (1, 1, *shape[-2:], 1):  # Cropped by a program that kept the tag.
        return []
    source = TiffPlanes((tiff.path,), tiff.run(math.prod(shape[:-2])).reshape(shape[:-2]), tiff.format)
    return [replace(spec.stack(source), files=source.files, format="photonbayes TIFF")]


def _without_alpha(stack: Stack, page: tifffile.TiffPage) -> Stack:
    """Writers also call the last of four channels alpha, so it stays if it may hold data."""
    if not page.extrasamples or page.extrasamples[-1] == 0 or stack.length("C") != page.samplesperpixel:
        return stack
    alpha = stack.select(C=-1)
    corner = alpha[*[0] * (alpha.ndim - 2), :2048, :2048]
    picture = page.bitspersample == 8 and stack.format == "TIFF" and not page.is_shaped
    opaque = np.iinfo(corner.dtype).max if corner.dtype.kind in "iu" else 1
    if not picture and np.any(corner != opaque):
        return stack
    colours = stack.select(C=slice(0, -1)).standard()
    return replace(colours, notes=(*stack.notes, "Left out the alpha channel."))
