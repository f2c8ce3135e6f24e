"""One image with its regions and detectors, measured a few frames at a time."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePath
from typing import Any, NamedTuple, get_args

import numpy as np

from ...api.fitting import Recipe
from ...bayes.arguments import check_level
from ...detector import Camera, Detector, Units, fit_detector
from ...errors import InputError
from ...io.limits import listed
from ...io.stack import Stack
from ...io.volumes import StackVolume
from ...threads import parallel_map, thread_count
from .estimates import Columns, rate_columns, ratio_columns
from .footprint import Regions
from .loading import regions_for
from .rates import STRIP_PIXELS, RegionRates, region_rates

Name = str | int
_ROWS_AT_ONCE = 2**16


@dataclass(frozen=True)
class Question:
    """What is to be measured. `measure` describes the fields."""

    regions: Any
    background: Name | None = None
    ratio: Sequence[Name] | None = None
    channel_ratio: Sequence[Name] | None = None
    level: float = 0.9
    camera: Camera | Sequence[Camera | None] | None = None
    units: Units = "input"

    def __post_init__(self) -> None:
        check_level(self.level)
        if self.units not in get_args(Units):
            raise InputError(f"units must be one of {', '.join(get_args(Units))}, not {self.units!r}.")
        for name, pair in (("ratio", self.ratio), ("channel_ratio", self.channel_ratio)):
            if pair is not None and not (isinstance(pair, tuple | list) and len(pair) == 2):
                raise InputError(f"{name} must be two names, the numerator's and the denominator's.")


class Rows(NamedTuple):
    """Some rows of each table."""

    rates: Columns
    ratios: list[Columns]
    frames: int


@dataclass(frozen=True)
class Survey:
    name: str
    stack: Stack
    question: Question
    regions: Regions
    detectors: list[Detector]
    channels: tuple[str, ...]
    background: int | None
    region_pair: list[int]
    channel_pair: list[int]

    @classmethod
    def of(cls, stack: Stack, name: PurePath, question: Question, *, alone: bool) -> Survey:
        """Check the question against the image, and find its detectors."""
        if stack.map_name:
            raise InputError(
                f"{stack.name} is a {stack.map_name} map from photonbayes. Its pixels share their errors, so "
                "sums over it have no honest interval. Measure the raw image."
            )
        regions = regions_for(question.regions, stack, name, alone=alone)
        channels = stack.channel_names or tuple(map(str, range(stack.length("C"))))
        background = (
            None if question.background is None else _find("region", question.background, regions.names)
        )
        region_pair = [_find("region", wanted, regions.names) for wanted in question.ratio or ()]
        channel_pair = [_find("channel", wanted, channels) for wanted in question.channel_ratio or ()]
        if (
            any(pair and pair[0] == pair[1] for pair in (region_pair, channel_pair))
            or background in region_pair
        ):
            raise InputError(
                "A ratio needs two different regions or channels, and neither can be the background."
            )
        if background is not None and len(regions.names) == 1:
            raise InputError(f"The only region, {regions.names[0]}, is the background. Add one to measure.")
        cameras = Recipe(camera=question.camera).cameras_for(stack)
        detectors = [fit_detector(stack.volumes(number), camera) for number, camera in enumerate(cameras)]
        for detector in detectors:
            detector.affine(units=question.units)
            if detector.source == "estimated" and background is None and (region_pair or channel_pair):
                raise InputError(
                    f"A ratio needs the grey level of darkness, which {name} alone does not show. Name a "
                    "background region, or give the camera."
                )
        chosen = background, region_pair, channel_pair
        return cls(name.as_posix(), stack, question, regions, detectors, channels, *chosen)

    @functools.cached_property
    def frames(self) -> int:
        """Of all positions together."""
        return sum(volume.shape[0] for volume in self.stack.volumes(0))

    def record(self) -> dict[str, Any]:
        """What was measured with, in JSON values."""
        detectors = [
            {"channel": name, **found.summary()}
            for name, found in zip(self.channels, self.detectors, strict=True)
        ]
        return {
            "file": self.name,
            "axes": self.stack.axes,
            "regions": len(self.regions.names),
            "detectors": detectors,
        }

    def rows(self) -> Iterator[Rows]:
        volumes = self.stack.volumes(0)
        length, depth, *plane = volumes[0].shape
        rows = len(self.regions.names) * len(self.channels) * depth
        step = (
            1 if self.regions.moving else max(min(STRIP_PIXELS // math.prod(plane), _ROWS_AT_ONCE // rows), 1)
        )
        tasks = (
            (number, volume.position, range(length)[first : first + step])
            for number, volume in enumerate(volumes)
            for first in range(0, length, step)
        )
        while batch := list(islice(tasks, 4 * thread_count())):  # A few at a time, to keep memory flat.
            yield from parallel_map(lambda task: self._rows(*task), batch)

    def _rows(self, number: int, position: tuple[int, ...], frames: range) -> Rows:
        level, background = self.question.level, self.background
        by_channel = [
            region_rates(
                StackVolume(self.stack, position, c),
                detector,
                self.regions,
                position,
                frames,
                self.question.units,
            )
            for c, detector in enumerate(self.detectors)
        ]
        rates = RegionRates.stack(by_channel, 2)  # By frame, plane, channel and region.
        present = np.ones(rates.pixels.shape, bool)
        if self.regions.moving or len(position):  # A label may belong to some frames or positions only.
            present &= rates.pixels.any(axis=(1, 2), keepdims=True)
        if background is not None:
            present[..., background] = False
        times = self._times(position, frames)

        def keys(t: np.ndarray, z: np.ndarray, c: np.ndarray, r: np.ndarray) -> Columns:
            frame = frames.start + t
            return {
                "file": np.full(len(t), self.name, object),
                "position": np.full(len(t), number),
                "frame": frame,
                "time": times[t],
                "z": z * (np.nan if self.regions.deep else 1.0),
                "channel": np.array(self.channels, object)[c],
                "region": self._names[r],
            }

        def behind(t: np.ndarray, z: np.ndarray, c: np.ndarray) -> list[RegionRates]:
            return [] if background is None else [rates[t, z, c, background]]

        def compare(first: tuple[np.ndarray, ...], second: tuple[np.ndarray, ...], apart: bool) -> Columns:
            backgrounds = behind(*first[:3]) + (behind(*second[:3]) if apart else [])
            reference = {f"reference_{key}": keys(*second)[key] for key in ("channel", "region")}
            return keys(*first) | reference | ratio_columns(rates[first], rates[second], backgrounds, level)

        ratios = []
        for axis, pair in ((3, self.region_pair), (2, self.channel_pair)):
            if pair:
                rest = np.nonzero(present.take(pair, axis).all(axis))
                first, second = ((*rest[:axis], np.full_like(rest[0], one), *rest[axis:]) for one in pair)
                ratios.append(compare(first, second, apart=axis == 2))
        index = np.nonzero(present)
        return Rows(keys(*index) | rate_columns(rates[index], behind(*index[:3]), level), ratios, len(frames))

    def _times(self, position: tuple[int, ...], frames: range) -> np.ndarray:
        """Stamps may be uneven, and each position has its own."""
        stack = self.stack.select(P=position[0]) if "P" in self.stack.axes else self.stack
        if stack.times is None:
            return np.array(frames) * (stack.frame_interval or np.nan)
        return np.array(stack.times[frames.start : frames.stop])

    @functools.cached_property
    def _names(self) -> np.ndarray:
        return np.array(self.regions.names, object)


def _find(kind: str, wanted: Name, names: Sequence[str]) -> int:
    if str(wanted) in names:
        return names.index(str(wanted))
    if kind == "channel" and str(wanted) in map(str, range(len(names))):
        return int(wanted)
    raise InputError(f"There is no {kind} {wanted!r}. The {kind}s are {listed(names)}.")
