"""What a check found, as text, JSON and a page."""

from __future__ import annotations

import os
import textwrap
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ... import __version__
from ...errors import FileError
from ...files import atomic_path, write_json
from .channel import ChannelCheck
from .findings import MEANINGS, Finding, Verdict, worst
from .methods import methods


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """The result of `check`. Print it, read its `verdict`, or `write` it as a page."""

    channels: tuple[ChannelCheck, ...]
    findings: tuple[Finding, ...] = ()
    """On the inputs that were not checked."""

    @property
    def verdict(self) -> Verdict:
        """The worst of all: "pass", "caution", "inconclusive" or "fail"."""
        return worst([each.verdict for each in self.channels] + [each.verdict for each in self.findings])

    @property
    def methods(self) -> str:
        """A paragraph for a paper, one for each channel."""
        return "\n\n".join(map(methods, self.channels))

    def summary(self) -> dict[str, Any]:
        """Everything but the pictures, in plain JSON values."""
        return {
            "version": __version__,
            "verdict": self.verdict,
            "meaning": MEANINGS[self.verdict],
            "findings": [asdict(finding) for finding in self.findings],
            "channels": [_summary(channel) for channel in self.channels],
        }

    def html(self) -> str:
        """One page that needs no other file."""
        from .page import render

        return render(self)

    def write(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> tuple[Path, Path]:
        """Write the page, and the summary as JSON beside it. A name without .html is taken as a folder."""
        page, record = report_paths(Path(path), overwrite)
        with atomic_path(page) as partial:
            partial.write_text(self.html(), encoding="utf-8")
        write_json(record, self.summary())
        return page, record

    def __repr__(self) -> str:
        return f"<Report on {len(self.channels)} channel(s): {self.verdict}>"

    def __str__(self) -> str:
        lines = []
        for channel in self.channels:
            lines += [f"{channel.name}: {channel.detector}", *map(_line, channel.findings)]
            if error := channel.error:
                lines.append(
                    f"  Mean squared error: {error.result} (raw {error.raw}, best blur {error.blur})"
                )
            if channel.truth and (score := channel.truth.result).psnr is not None:
                ssim = "" if score.ssim is None else f", SSIM {score.ssim:.3f}"
                lines.append(f"  Against the truth: {score.error:.4g}, PSNR {score.psnr:.2f} dB{ssim}")
            lines.append("")
        lines += [*map(_line, self.findings), f"Verdict: {self.verdict}. {MEANINGS[self.verdict]}"]
        return "\n".join(lines)


def report_paths(path: Path, overwrite: bool, name: str = "check") -> tuple[Path, Path]:
    """The names of the page and of the JSON file, if they may be written."""
    page = path.expanduser()
    if page.suffix.lower() not in (".html", ".htm"):
        if page.is_file() or page.suffix.lower() == ".json":
            raise FileError(f"{page} is neither a folder nor a page. Choose a name that ends in .html.")
        page /= f"{name}.html"
    paths = page, page.with_suffix(".json")
    for earlier in paths:
        if earlier.exists() and not overwrite:
            raise FileError(
                f"{earlier} exists. Choose another name, or allow it to be replaced (--overwrite)."
            )
    return paths


def _line(finding: Finding) -> str:
    start = f"  {finding.verdict:7}  "
    return textwrap.fill(
        f"{finding.topic}: {finding.text}", 100, initial_indent=start, subsequent_indent=" " * len(start)
    )


def _summary(check: ChannelCheck) -> dict[str, Any]:
    parts = {
        "noise": check.noise,
        "predictions": check.predictions,
        "error": check.error,
        "truth": check.truth,
    }
    return {
        "name": check.name,
        "verdict": check.verdict,
        "findings": [asdict(finding) for finding in check.findings],
        **{name: getattr(check, name) for name in ("prior", "effort", "pixels", "total_pixels", "folds")},
        "detector": check.detector.summary(),
        **{name: part and asdict(part, dict_factory=_plain) for name, part in parts.items()},
        "methods": methods(check),
    }


def _plain(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: v.tolist() if isinstance(v, np.ndarray | np.generic) else v for name, v in fields}
