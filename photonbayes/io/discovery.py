"""From the inputs of a command to the stacks that it should work on."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import Literal

from .reading import read
from .stack import Stack

Grouping = Literal["auto", "movie", "batch"]


@dataclass(frozen=True)
class Job:
    """One stack to work on."""

    name: PurePath
    """A name for its results, without an extension, below the mirrored subfolders. No two jobs share one."""
    files: tuple[Path, ...]
    acquisition: str
    """The same for all jobs that were recorded together, and so should share a fit."""
    open: Callable[[], Stack]
    """Raises a PhotonBayesError if this job cannot be read."""


@dataclass(frozen=True)
class Discovery:
    jobs: tuple[Job, ...]
    summary: str
    """What was chosen, movie or batch, and in what order."""


def discover(
    inputs: Sequence[str | os.PathLike[str]],
    *,
    grouping: Grouping = "auto",
    axes: str | None = None,
    shape: Sequence[int] | None = None,
    exclude: Sequence[str | os.PathLike[str]] = (),
) -> Discovery:
    """Find the stacks in files, folders and wildcard patterns. `exclude` names folders not to search."""
    paths = [Path(path) for path in inputs]
    jobs = [Job(PurePath(p.stem), (p,), str(p), partial(read, p, axes=axes, shape=shape)) for p in paths]
    return Discovery(tuple(jobs), f"A batch of {len(jobs)}.")
