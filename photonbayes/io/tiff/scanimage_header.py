"""What a ScanImage header says about the order of its pages, in versions 3 to 5 and from 2016 on."""

from __future__ import annotations

import contextlib
import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import tifffile

from ..metadata import Metadata, microns, seconds
from .pages import Tiff

_LINE = re.compile(r"^[ \t]*(?:scanimage\.)?(SI\d?\.|state\.)?([\w. ]+?) *= *(.*?)\s*$", re.MULTILINE)


@dataclass(frozen=True)
class ScanHeader:
    """Pages come as volumes of slices of repeated frames of channels. Flyback frames end each volume."""

    settings: dict[str, Any]

    @classmethod
    def of(cls, tiff: Tiff) -> ScanHeader | None:
        text = f"{tiff.first.software}\n{tiff.first.description}".replace("\r", "\n")
        lines = _LINE.findall(text) if "SI" in text or "state.acq" in text else []
        static: Any = {}
        if tiff.file.is_bigtiff:
            with contextlib.suppress(ValueError, TypeError):
                static = tifffile.read_scanimage_metadata(tiff.file.filehandle)[0]
        settings = _from_json(tiff.first.software) | _from_json(tiff.first.description)
        if not (
            static or any(prefix for prefix, _, _ in lines) or any(key.startswith("SI.") for key in settings)
        ):
            return None
        settings |= static if isinstance(static, dict) else {}
        settings = {key.removeprefix("SI."): value for key, value in settings.items()}
        return cls({key: value for _, key, value in _LINE.findall(text)} | settings)

    @property
    def known(self) -> bool:
        """Whether it is written in a form that says anything here."""
        return any(re.match(r"h[A-Z]\w+\.|acq|stack|channels|scan", key) for key in self.settings)

    def numbers(self, *keys: str) -> np.ndarray:
        """The value of the first of these settings that holds numbers. Empty if there is none."""
        for key in keys:
            value = self.settings.get(key, [])
            with contextlib.suppress(ValueError, TypeError):
                numbers = np.asarray(tifffile.matlabstr2py(value) if isinstance(value, str) else value, float)
                if numbers.size and not np.isnan(numbers).any():
                    return numbers
        return np.empty(0)

    def number(self, *keys: str, default: float = 0) -> float:
        return float(next(self.numbers(*keys).flat, default))

    @property
    def channels(self) -> list[int]:
        saved = self.numbers("hChannels.channelSave", "channelsSave").ravel().astype(int).tolist()
        saved = saved or [channel for channel in range(1, 5) if self.number(f"acq.savingChannel{channel}")]
        return saved or list(range(1, int(min(self.number("acq.numberOfChannelsSave", default=1), 64)) + 1))

    @property
    def fast(self) -> bool:
        """Whether the focus sweeps through the volume again and again."""
        if "hStackManager.stackMode" in self.settings:
            return "fast" in str(self.settings["hStackManager.stackMode"]) and self._stack_enabled
        return bool(self.number("hFastZ.enable", "fastZEnable"))

    @property
    def _stack_enabled(self) -> bool:
        return bool(self.number("hStackManager.enable", default=1))

    @property
    def slices(self) -> int:
        keys = (
            "hStackManager.actualNumSlices",
            "hStackManager.numSlices",
            "stackNumSlices",
            "acq.numberOfZSlices",
        )
        frames = self.number(
            "hStackManager.numFramesPerVolume", default=self.numbers("hStackManager.zs").size
        )
        implied = frames / _whole(self.number("hStackManager.framesPerSlice"))
        return _whole(self.number(*keys, default=implied)) if self._stack_enabled else 1

    @property
    def averaged(self) -> int:
        """How many scanned frames make one saved frame."""
        keys = ("hScan2D.logAverageFactor", "acqNumAveragedFrames", "acq.numAvgFramesSave")
        return _whole(
            self.number(*keys, default=self.number("acq.averaging") * self.number("acq.numberOfFrames"))
        )

    @property
    def repeats(self) -> int:
        """The saved frames of one slice before the focus moves on."""
        if self.slices == 1:
            return 1
        if self.fast and (per_volume := self.number("hStackManager.numFramesPerVolume")):
            return _whole(per_volume / self.slices / self.averaged)
        if self.fast and "hStackManager.stackMode" not in self.settings:
            return 1
        frames = self.number("hStackManager.framesPerSlice", "acqNumFrames", "acq.numberOfFrames")
        return _whole(frames / self.averaged)

    @property
    def period(self) -> int:
        """The saved frames of one volume, flyback included."""
        frames = self.slices * self.repeats
        if not self.fast:
            return frames
        total = _whole(
            self.number("hStackManager.numFramesPerVolumeWithFlyback", "hFastZ.numFramesPerVolume")
        )
        if total >= frames and total > 1 and self.averaged == 1:
            return total
        discards = self.number("hFastZ.discardFlybackFrames", "fastZDiscardFlybackFrames", default=1)
        flyback = self.number("hFastZ.numDiscardFlybackFrames", "fastZNumDiscardFrames") if discards else 0
        return frames + (_whole(flyback) if flyback else 0)

    @property
    def frames_per_file(self) -> float:
        """Infinite if the acquisition is not split, and 0 if the header does not say."""
        return self.number("hScan2D.logFramesPerFile", "loggingFramesPerFile")

    @property
    def first_frame(self) -> int | None:
        """How many saved frames of the acquisition come before this file."""
        number = self.number("frameNumberAcquisition", "frameNumbers", "Frame Number")
        return (_whole(number) - 1) // self.averaged if number else None

    def fits(self, height: int, width: int) -> bool:
        """False if the pages were cropped after the header was written."""
        lines = self.number("hRoiManager.linesPerFrame", "scanLinesPerFrame", "linesPerFrame", default=height)
        pixels = self.number("hRoiManager.pixelsPerLine", "scanPixelsPerLine", "pixelsPerLine", default=width)
        return bool(self.number("hRoiManager.mroiEnable")) or (lines, pixels) == (height, width)

    def metadata(self) -> Metadata:
        width = height = None
        corners = self.numbers("hRoiManager.imagingFovUm")
        grid = self.number("hRoiManager.pixelsPerLine"), self.number("hRoiManager.linesPerFrame")
        if corners.shape == (4, 2) and all(grid) and not self.number("hRoiManager.mroiEnable"):
            width, height = map(microns, np.ptp(corners, axis=0) / grid)
        depths = self.numbers("hStackManager.zs")
        steps = np.diff(np.unique(depths) if depths.size in (self.slices, self.slices * self.repeats) else [])
        keys = (
            "hStackManager.actualStackZStepSize",
            "hStackManager.stackZStepSize",
            "stackZStepSize",
            "acq.zStepSize",
        )
        step = abs(self.number(*keys))
        if len(steps):
            step = steps[0] if np.allclose(steps, steps[0], 1e-2) else 0
        rate = self.number("hRoiManager.scanFrameRate", "scanFrameRate", "acq.frameRate")
        frame = self.averaged / rate if rate else self.number("hRoiManager.scanFramePeriod") * self.averaged
        interval = frame
        if self.fast and self.repeats == 1:
            volume_rate = self.number("hRoiManager.scanVolumeRate")
            interval = frame * self.period or (volume_rate and 1 / volume_rate)
        elif self.slices > 1 and self.repeats == 1:
            interval = 0  # The stage takes an unknown time to step.
        return Metadata(width, height, microns(step), seconds(interval), self._channel_names())

    def _channel_names(self) -> tuple[str, ...]:
        given = re.findall(r"'([^']*)'", str(self.settings.get("hChannels.channelName", "")))
        return tuple(given[n - 1] if 0 < n <= len(given) else f"Channel {n}" for n in self.channels)


def _from_json(text: str) -> dict[str, Any]:
    """The settings of a header that was saved as JSON, under the names that the usual form has."""

    def flat(tree: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        for key, value in tree.items():
            if isinstance(value, dict):
                yield from ((f"{key}.{inner}", leaf) for inner, leaf in flat(value))
            else:
                yield key, math.inf if value == "_Inf_" else value

    try:
        return dict(flat(json.loads(text))) if text.lstrip().startswith("{") else {}
    except ValueError:
        return {}


def _whole(value: float) -> int:
    return max(int(value), 1) if math.isfinite(value) else 1
