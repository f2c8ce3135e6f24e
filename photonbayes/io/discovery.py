"""From the inputs of a command to the stacks that it should work on."""

from __future__ import annotations

import contextlib
import itertools
import os
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Literal, get_args

from ..errors import FileError, InputError, PhotonBayesError
from .formats import open_file, stem
from .limits import IncompleteError, is_unfinished, listed
from .names import Name, is_hidden, is_site
from .overrides import overridden
from .search import ARRAY, EXCLUDED, THUMBNAIL, Found, natural_key, search
from .sequences import Entry, grouped, join_all, join_frames
from .stack import FIGURE, Stack

Grouping = Literal["auto", "movie", "batch"]


@dataclass(frozen=True)
class Job:
    """One stack to work on."""

    name: PurePath
    """A name for its results, without an extension, below the mirrored subfolders. No two jobs share one."""
    files: tuple[Path, ...]
    acquisition: str
    """The same for all jobs that were recorded together with the same channels, and so can share a fit."""
    content: Stack | PhotonBayesError

    def open(self) -> Stack:
        """The stack. If it cannot be read, this is where that is raised, so that a batch can go on."""
        if isinstance(self.content, PhotonBayesError):
            raise self.content
        return self.content


@dataclass(frozen=True)
class Discovery:
    jobs: tuple[Job, ...]
    summary: str
    """What was chosen, movie or batch, and in what order."""
    notes: tuple[str, ...] = ()
    """What the readers left out or assumed, each with the stacks that it is about."""


def discover(
    inputs: Sequence[str | os.PathLike[str]],
    *,
    grouping: Grouping = "auto",
    axes: str | None = None,
    shape: Sequence[int] | None = None,
    exclude: Sequence[str | os.PathLike[str]] = (),
) -> Discovery:
    """Find the stacks in files, folders and wildcard patterns, by their names and headers.

    `grouping="movie"` joins the files of each folder whatever their names, and `"batch"` takes every file
    on its own. `axes` and `shape` are as for `read`. `exclude` names what a search passes over.
    """
    if grouping not in get_args(Grouping):
        raise InputError(f"grouping must be auto, movie or batch, not {grouping!r}.")
    if not inputs:
        raise InputError("Name at least one file or folder.")
    everything = search(inputs, exclude)
    # A shell that expands a pattern names hidden files and thumbnails too.
    visible = [item for item in everything if not is_hidden(item.path.name)] or everything
    maps = 0
    entries: list[tuple[Entry, Found]] = []
    claimed: set[Path] = set()
    for reason in ("", ARRAY, THUMBNAIL):  # What is passed over beside images is read where there are none.
        if reason == THUMBNAIL and entries:
            break
        served = {origin.root for _, origin in entries}
        found = [item for item in visible if item.passed_over == reason and item.root not in served]
        for folder in grouped(found, lambda item: item.path.parent):
            opened = _opened(folder, grouping, claimed)
            if len(everything) > 1 or not folder[0].named:
                raw = [entry for entry in opened if not getattr(entry.content, "map_name", None)]
                opened, maps = raw, maps + len(opened) - len(raw)
            if opened:
                joined = _joined(opened, grouping, axes, shape, fewest=4 if folder[0].named else 2)
                entries += [(entry, folder[0]) for entry in joined]
    skipped = _passed_over([item for item in visible if item.passed_over and item.path not in claimed])
    if not entries:
        raise FileError(f"Found only maps and figures in {listed(inputs)}. Name the raw images.{skipped}")
    jobs = []
    for (entry, _), name in zip(entries, _result_names(entries), strict=True):
        content = entry.content
        try:
            if isinstance(content, Stack):
                content = overridden(replace(_as_image(content), name=name.name), axes, shape)
        except PhotonBayesError as error:
            content = error
        jobs.append(Job(name, entry.files, _acquisition(entry), content))
    summary = _summary([entry for entry, _ in entries], jobs)
    if maps:
        summary += f" Passed over {maps} map(s) or figure(s)."
    return Discovery(tuple(jobs), summary + skipped, _notes(jobs))


def _passed_over(items: list[Found]) -> str:
    """Sentences that name whatever is not read and could be data, which earlier results are not."""

    def is_result(item: Found) -> bool:
        if item.passed_over == EXCLUDED or item.path.suffix == ".png":
            with contextlib.suppress(PhotonBayesError):
                return bool(open_file(item.path, linked=False)[0].map_name)
        return False

    sentences = ""
    for own in grouped(itertools.filterfalse(is_result, items), lambda item: item.passed_over):
        names = [item.path.relative_to(item.root).as_posix() for item in own]
        sentences += f" Passed over {own[0].passed_over}: {listed(names)}."
    return sentences


def _as_image(stack: Stack) -> Stack:
    """A figure is passed over among other files, but read if it is named alone."""
    if stack.map_name != FIGURE:
        return stack
    note = "Matplotlib made it, so it holds the colours of a display and not the detector's values."
    return replace(stack, map_name=None, notes=(*stack.notes, note))


def _notes(jobs: list[Job]) -> tuple[str, ...]:
    """Each note once. One that tells of recorded planes that are left out becomes a warning instead."""
    about: dict[str, list[str]] = {}
    for job in jobs:
        for note in job.content.notes if isinstance(job.content, Stack) else ():
            about.setdefault(note, []).append(job.name.as_posix())
    lines = {note: f"{listed(names)}: {note}" for note, names in about.items()}
    for note in filter(is_unfinished, about):
        warnings.warn(lines.pop(note), stacklevel=4)
    return tuple(lines.values())


def _opened(folder: list[Found], grouping: Grouping, claimed: set[Path]) -> list[Entry]:
    """Open each file that is not part of a set that was opened before."""
    entries = []
    incomplete: set[Path] = set()
    for path in sorted((item.path for item in folder), key=natural_key):
        if path in claimed:
            continue
        try:
            try:
                stacks = open_file(path, linked=grouping != "batch" and path not in incomplete)
            except IncompleteError as error:
                if grouping != "movie":
                    raise
                incomplete.update(error.files)  # The user asks to join what is there.
                stacks = open_file(path, linked=False)
            own = [Entry(stack.name, stack.files, stack) for stack in stacks]
        except PhotonBayesError as error:
            others = error.files if isinstance(error, IncompleteError) else ()
            own = [Entry(stem(path), tuple(dict.fromkeys((path, *others))), error)]
        claimed.update(file for entry in own for file in entry.files)
        entries += own
    return entries


def _joined(
    entries: list[Entry], grouping: Grouping, axes: str | None, shape: Sequence[int] | None, fewest: int
) -> list[Entry]:
    if grouping == "batch" or len(entries) == 1:
        return entries
    if grouping == "movie":
        return [join_all(entries)]

    def dimensions(entries: list[Entry]) -> set[int]:
        return {entry.content.ndim for entry in entries if isinstance(entry.content, Stack)}

    # Axes that fit the files themselves ask for a batch, and axes with one more for a movie.
    wanted = len(axes) if isinstance(axes, str) and shape is None else -1
    if dimensions(entries) == {wanted}:
        return entries
    joined = sorted(join_frames(entries, fewest), key=lambda entry: natural_key(entry.files[0]))
    if dimensions(joined) == {wanted - 1} and all(entry.is_frame for entry in joined):
        return [join_all(entries)]
    return joined


def _result_names(entries: list[tuple[Entry, Found]]) -> list[PurePath]:
    """Names that mirror the subfolders, and are lengthened as far as it takes to tell them apart."""
    roots = {origin.root for _, origin in entries}
    in_folder = Counter(origin.path.parent for _, origin in entries)
    choices = []
    for entry, origin in entries:
        folder = origin.path.parent
        base = origin.root.parent if len(roots) > 1 and not origin.named else origin.root
        path = folder / entry.stem
        if (
            len(entry.files) > 1
            and entry.files[-1].parent == folder
            and in_folder[folder] == 1
            and not origin.named
            and folder.name
        ):
            path = folder  # A folder that is one movie gives its name to it.
        short = PurePath(path.relative_to(base) if path != base else path.name)
        longer = [PurePath(*path.parts[-depth:]) for depth in range(len(short.parts) + 1, len(path.parts))]
        choices.append([short, *longer])
    # Windows and macOS do not tell upper from lower case.
    for clash in grouped(range(len(entries)), lambda index: str(choices[index][0]).casefold()):
        places = len({str(choices[index][-1]).casefold() for index in clash})
        depth = 0
        while len({str(choices[index][: depth + 1][-1]).casefold() for index in clash}) < places:
            depth += 1
        for index in clash:
            choices[index] = [choices[index][: depth + 1][-1]]
    names: dict[str, PurePath] = {}
    for (entry, _), (name,) in zip(entries, choices, strict=True):
        unique, number = name, 1
        while str(unique).casefold() in names:
            ending = entry.files[0].suffix[1:] + (str(number) if number > 1 else "")
            unique, number = name.with_name(f"{name.name}_{ending}"), number + 1
        names[str(unique).casefold()] = unique
    return list(names.values())


def _acquisition(entry: Entry) -> str:
    """The path with its numbers and wells blanked, and what else a shared fit must agree on."""
    stack, folder = entry.content, entry.files[0].parent
    if not isinstance(stack, Stack):
        return str(entry.files[0])
    if is_site(folder.name):  # Sibling folders count as one if they are wells or sites, not days or animals.
        folder = folder.with_name(Name.parse(folder.name).blanked())
    kind = (
        stack.axes,
        stack.dtype.name,
        stack.length("C"),
        stack.channel_names,
        f"{stack.pixel_size or 0:.3g}",
    )
    return f"{folder / entry.name.blanked()} {kind}"


def _summary(entries: list[Entry], jobs: list[Job]) -> str:
    if len(jobs) == 1:
        entry, stack = entries[0], jobs[0].content
        layout = f" ({stack.axes} {' x '.join(map(str, stack.shape))})" if isinstance(stack, Stack) else ""
        if len(entry.files) == 1:
            return f"One file, {entry.files[0].name}{layout}."
        order = entry.order or "in the order that their headers give"
        return f"One movie of {len(entry.files)} files{layout}, {order}. --batch takes each file on its own."
    movies = sum(len(entry.files) > 1 for entry in entries)
    joined = f", {movies} of them joined from several files" if movies else ""
    return (
        f"A batch of {len(jobs)} separate images or stacks{joined}, in natural order from {jobs[0].name} to "
        f"{jobs[-1].name}. --movie joins the files of each folder instead."
    )
