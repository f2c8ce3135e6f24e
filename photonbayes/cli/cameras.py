"""The cameras that `photonbayes inspect` shows."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..detector import NoiseCurve, fit_detector, noise_curve
from ..errors import InputError
from ..files import atomic_path, protect_inputs
from ..io import Stack


def camera_report(stacks: Sequence[Stack], plot: Path | None) -> tuple[list[dict[str, Any]], str]:
    """Each channel's camera as JSON values and as text. The stacks are taken to share their cameras."""
    if plot is not None and plot.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise InputError(f"The plot's name must end in .png, .pdf or .svg, unlike {plot}.")
    protect_inputs(filter(None, [plot]), [file for stack in stacks for file in stack.files])
    lengths = {stack.length("C") for stack in stacks}
    if len(lengths) != 1:
        raise InputError("A camera needs readable files with the same channels. Inspect them one by one.")
    channels = [[volume for s in stacks for volume in s.volumes(channel)] for channel in range(lengths.pop())]
    detectors = [fit_detector(volumes) for volumes in channels]
    lines = [f"channel {number}: {detector}" for number, detector in enumerate(detectors)]
    if plot is not None:
        _draw(list(map(noise_curve, channels, detectors)), lines, plot)
    return [detector.summary() for detector in detectors], "\n".join(lines)


def _draw(curves: list[NoiseCurve], titles: list[str], path: Path) -> None:
    import textwrap

    from matplotlib.figure import Figure

    columns = min(len(curves), 3)
    rows = -(-len(curves) // columns)
    figure = Figure((5 * columns, 4 * rows), layout="constrained")
    for number, (curve, title) in enumerate(zip(curves, titles, strict=True)):
        axes = figure.add_subplot(rows, columns, number + 1)
        axes.set_title(textwrap.fill(title, 60), fontsize=9)
        curve.draw(axes)
    with atomic_path(path) as partial:
        figure.savefig(partial)
