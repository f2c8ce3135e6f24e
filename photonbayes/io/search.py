"""The image files that files, folders and wildcard patterns stand for."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from natsort import natsort_keygen, ns

from ..errors import FileError
from .formats import ARRAY_SUFFIXES, KNOWN, is_image_name, is_zarr, stem
from .limits import listed
from .names import is_accessory, is_accessory_folder, is_hidden

_natural = natsort_keygen(alg=ns.IGNORECASE)

THUMBNAIL = "as thumbnails, unless named alone"
ARRAY = "as arrays beside images, unless named"
EXCLUDED = "in a folder of results or regions, unless named"
UNREADABLE = "in formats that cannot be read"
_OTHER_IMAGES = "jpg jpeg jp2 bmp gif avi mp4 mov raw sbx dcimg cxd spe sif fits mrc dcm ics isxd lof spc"


@dataclass(frozen=True)
class Found:
    path: Path
    root: Path
    """The folder whose subfolders the results mirror."""
    named: bool
    """Whether the user named or matched this file, and not just a folder above it."""
    passed_over: str = ""
    """Why it is not read. It is listed nevertheless, so that a run can name it."""


def absolute(path: str | os.PathLike[str]) -> Path:
    """Links are not followed: the other files of a set lie beside the link."""
    return Path(os.path.normpath(Path(path).expanduser().absolute()))


def search(
    inputs: Sequence[str | os.PathLike[str]], exclude: Sequence[str | os.PathLike[str]]
) -> list[Found]:
    """Each file once, in natural order within each input."""
    excluded = {absolute(folder) for folder in exclude}
    found: dict[Path, Found] = {}
    for given in inputs:
        path = absolute(given)
        if not os.fspath(given) or not (os.path.lexists(path) or any(mark in str(given) for mark in "*?[")):
            raise FileError(f"There is no file or folder {os.fspath(given)!r}. Check the spelling.")
        if os.path.lexists(path):
            own = list(_within(path, path if _is_folder(path) else path.parent, excluded))
        else:
            own = list(_matching(path, excluded))
        if all(item.passed_over in (EXCLUDED, UNREADABLE) for item in own):
            others = (
                f" Passed over {own[0].passed_over}: {listed([item.path.name for item in own])}."
                if own
                else ""
            )
            raise FileError(f"Found no {KNOWN} file in {given}.{others} Check the path.")
        for item in sorted(own, key=lambda item: natural_key(item.path)):
            if item.path not in found or found[item.path].passed_over:
                found[item.path] = item
    return list(found.values())


def natural_key(path: Path) -> tuple[object, ...]:
    """2 comes before 10, and a folder's files before its subfolders."""
    return _natural(path.parent.parts), _natural(stem(path)), path.name


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not is_zarr(path)


def _found(path: Path, root: Path, named: bool, excluded: set[Path]) -> Found:
    folders = path.parents[: len(path.parts) - len(root.parts) - 1]
    reason = ""
    if not (is_image_name(path) or path.is_dir()):
        reason = UNREADABLE
    elif excluded.intersection(folders):
        reason = EXCLUDED
    elif is_accessory(stem(path)) or any(is_accessory_folder(folder.name) for folder in folders):
        reason = THUMBNAIL
    elif not named and path.suffix.lower() in ARRAY_SUFFIXES:
        reason = ARRAY
    return Found(path, root, named, reason)


def _could_be_data(path: Path) -> bool:
    return is_image_name(path) or path.suffix[1:].lower() in _OTHER_IMAGES.split()


def _within(path: Path, root: Path, excluded: set[Path]) -> Iterator[Found]:
    if not _is_folder(path):
        yield Found(path, root, True, THUMBNAIL if is_accessory(stem(path)) else "")
        return

    def refuse(error: OSError) -> None:
        raise FileError(
            f"Cannot list {error.filename}: {error.strerror}. Name the folders that you may read."
        )

    seen = set()
    for name, subfolders, files in os.walk(path, onerror=refuse, followlinks=True):
        folder = Path(name)
        seen.add(folder.resolve())
        below = [folder / sub for sub in subfolders]
        below = [sub for sub in below if not is_hidden(sub.name) and sub.resolve() not in seen]
        subfolders[:] = [sub.name for sub in below if not is_zarr(sub)]
        images = [folder / name for name in files if not is_hidden(name) and _could_be_data(Path(name))]
        images += filter(is_zarr, below)
        yield from (_found(image, root, False, excluded) for image in images if image not in excluded)


def _matching(pattern: Path, excluded: set[Path]) -> Iterator[Found]:
    """Windows shells pass patterns on as they are. Brackets are taken literally if that finds something."""
    root = next(folder for folder in pattern.parents if folder.is_dir() or folder == folder.parent)
    rest = re.sub(r"(?<=[^/\\])\*\*+|\*\*+(?=[^/\\])", "*", str(pattern.relative_to(root)))
    for path in list(root.glob(rest.replace("[", "[[]"))) or root.glob(rest):
        between = [folder for folder in (path, *path.parents) if root in folder.parents]
        if any(is_hidden(folder.name) for folder in between) or any(map(is_zarr, between[1:])):
            continue
        if _is_folder(path):
            yield from _within(path, root, excluded)
        elif path not in excluded and (path.is_dir() or _could_be_data(path)):
            yield _found(path, root, True, excluded)
