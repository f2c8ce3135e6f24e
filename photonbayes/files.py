"""Writing without harm: a file takes its name only when it is whole, and never that of an input."""

from __future__ import annotations

import contextlib
import errno
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from .errors import FileError


@contextlib.contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A path to write a file or folder to, which takes the place of `path` if the block ends well.

    It lies beside `path` with a leading dot and the same ending: writers that go by the extension work, and
    tools that collect a folder's images do not see it. What a killed run left there is cleared. Close the
    file within the block, since Windows cannot move an open file.
    """
    path = Path(path)
    partial, old = _scratch(path)
    try:
        with writing(path):
            clear_scratch(path)
            path.parent.mkdir(parents=True, exist_ok=True)
            yield partial
            if partial.is_dir() and path.exists():
                path.replace(old)
            partial.replace(path)
    finally:
        clear_scratch(path)


def clear_scratch(path: Path) -> None:
    """Remove what an unfinished `atomic_path` left beside `path`."""
    for leftover in _scratch(path):
        with contextlib.suppress(OSError):
            if leftover.is_dir():
                shutil.rmtree(leftover)
            else:
                leftover.unlink()


def _scratch(path: Path) -> tuple[Path, Path]:
    return path.with_name(f".part.{path.name}"), path.with_name(f".old.{path.name}")


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's errors into ones that name the file and the way out."""
    try:
        yield
    except OSError as error:
        if error.errno == errno.ENOSPC:
            advice = "Free some space and run again."
        elif isinstance(error, PermissionError):
            advice = "Close it in other programs, or choose a folder that you may write to."
        else:
            advice = "Choose another place for the output."
        raise FileError(f"Cannot write {path}: {error.strerror or error}. {advice}") from error


def write_json(path: str | os.PathLike[str], content: Any) -> None:
    """Write plain values as indented JSON, whole or not at all."""
    with atomic_path(path) as partial:
        partial.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def protect_inputs(targets: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse to write to an input, whatever link leads to it."""

    def identity(path: Path) -> tuple[int, int] | Path:
        status = path.stat()
        return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()

    if existing := [path for path in targets if path.exists()]:
        taken = {identity(path) for path in inputs if path.exists()}
        for path in existing:
            if identity(path) in taken:
                raise FileError(
                    f"{path} is an input, and is never replaced. Choose another place to write to."
                )
