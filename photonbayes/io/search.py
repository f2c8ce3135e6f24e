"""The image files that files, folders and wildcard patterns stand for."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from natsort import natsort_keygen, ns

from ..errors import FileError
from .formats import is_image_name, is_zarr, stem
from .names import is_accessory, is_hidden

_natural = natsort_keygen(alg=ns.IGNORECASE)


@dataclass(frozen=True)
class Found:
    path: Path
    root: Path
    """The folder whose subfolders the results mirror."""
    named: bool
    """Whether the user named or matched this file, and not just a folder above it."""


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
        if not own:
            raise FileError(f"Found no TIFF, PNG, OME-Zarr, CZI, ND2 or LIF file in {given}. Check the path.")
        for item in sorted(own, key=lambda item: natural_key(item.path)):
            found.setdefault(item.path, item)
    return list(found.values())


def natural_key(path: Path) -> tuple[object, ...]:
    """2 comes before 10, and a folder's files before its subfolders."""
    return _natural(path.parent.parts), _natural(stem(path)), path.name


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not is_zarr(path)


def _is_data(path: Path) -> bool:
    """Files that are named like thumbnails are kept here, so that a run can say that it skips them."""
    return not is_hidden(path.name) and not (is_accessory(stem(path)) and path.is_dir())


def _within(path: Path, root: Path, excluded: set[Path]) -> Iterator[Found]:
    if not _is_folder(path):
        yield Found(path, root, named=True)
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
        below = [sub for sub in below if _is_data(sub) and sub not in excluded and sub.resolve() not in seen]
        subfolders[:] = [sub.name for sub in below if not is_zarr(sub)]
        here = (folder / name for name in files)
        images = (file for file in here if is_image_name(file) and _is_data(file) and file not in excluded)
        yield from (
            Found(image, root, named=False) for image in itertools.chain(images, filter(is_zarr, below))
        )


def _matching(pattern: Path, excluded: set[Path]) -> Iterator[Found]:
    """Windows shells pass patterns on as they are. Brackets are taken literally if that finds something."""
    root = next(folder for folder in pattern.parents if folder.is_dir() or folder == folder.parent)
    rest = re.sub(r"(?<=[^/\\])\*\*+|\*\*+(?=[^/\\])", "*", str(pattern.relative_to(root)))
    for path in list(root.glob(rest.replace("[", "[[]"))) or root.glob(rest):
        between = [folder for folder in (path, *path.parents) if root in folder.parents]
        if any(folder in excluded or is_hidden(folder.name) for folder in between) or any(
            map(is_zarr, between[1:])
        ):
            continue
        if _is_data(path) and (path.is_dir() or is_image_name(path)):
            yield from _within(path, root, excluded)
