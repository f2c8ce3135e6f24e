"""`photonbayes calibrate`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from ..errors import FileError, InputError
from ..files import protect_other_kinds

if TYPE_CHECKING:
    from ..io import Stack


def calibrate(
    darks: str,
    /,
    *flats: str,
    output: Annotated[Path, Parameter(name=("--output", "-o"))],
    excess_noise: float = 1.0,
    maps: bool | None = None,
    channel: int | None = None,
    overwrite: Annotated[bool, Parameter(negative=())] = False,
) -> None:
    """Measure a camera from dark and steadily lit frames, and save it.

    Parameters
    ----------
    darks
        A stack or folder of frames without light.
    flats
        Stacks or folders of frames of steady light, one for each level. The light need not be even.
    output
        The camera file to write, such as camera.npz.
    excess_noise
        Frames cannot tell it from the gain: give 1.41 for an EMCCD.
    maps
        Keep offset, read noise and gain for each pixel. By default only where the pixels differ.
    channel
        The channel to measure, counted from 0, if the files have several.
    overwrite
        Replace an earlier camera file.
    """
    from .. import detector

    if not flats:
        raise InputError("Give at least one stack of flat frames after the dark ones.")
    protect_other_kinds(output, "camera")
    if output.exists() and not overwrite:
        raise FileError(f"{output} exists. Pass --overwrite to replace it.")
    dark, *lit = (_frames(path, channel) for path in (darks, *flats))
    camera = detector.calibrate(dark, lit, excess_noise=excess_noise, maps=maps)
    camera.save(output)
    print(f"{output}: {detector.Detector(camera, 'calibrated')}")


def _frames(path: str, channel: int | None) -> Stack:
    from ..io import discover

    jobs = discover([path], grouping="movie").jobs
    if len(jobs) != 1:
        raise InputError(f"{path} holds {len(jobs)} stacks. Give each as an argument of its own.")
    stack = jobs[0].open()
    count = stack.length("C")
    if channel not in range(count) and (count > 1 or channel is not None):
        raise InputError(f"{path} has {count} channel(s). Choose one from 0 to {count - 1} with --channel.")
    picks = [
        (channel or 0) if letter == "C" else 0 if length == 1 and letter not in "YX" else slice(None)
        for letter, length in zip(stack.axes, stack.shape, strict=True)
    ]
    return stack.view(tuple(picks))
