"""Writing without harm: one writer for a name, a file only when it is whole, and never over the wrong one."""

from __future__ import annotations

import contextlib
import errno
import json
import os
import re
import shutil
import warnings
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from .errors import FileError, PhotonBayesWarning

_RECORD = rb'\{\s*"version": "[^"]*",.*"%s": '
_KINDS = {
    "model": rb"PK.*" + "photonbayes model".encode("utf-32-le"),  # As NumPy stores text.
    "camera": rb"PK.*" + "photonbayes camera".encode("utf-32-le"),
    "map": rb'(II|MM).*photonbayes \d|\{.*"photonbayes": \{',
    "preview": rb"\x89PNG.*Software\0photonbayes",
    "plot": rb"(\x89PNG|<\?xml).*Matplotlib|%PDF",
    "table": rb"[^\0]*\Z",
    "page": rb"(?i)[^\0]*?<(!doctype )?html",
    "record of a run": rb"[^\0]*\Z",
    "record of a measurement": _RECORD % b"regions",
    "record of a check": _RECORD % b"verdict",
}
"""How each kind of file that photonbayes writes starts, so that even a cut-off one is known again."""
_HEAD_BYTES = 2**16

_held: ContextVar[frozenset[Path]] = ContextVar("held", default=frozenset())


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


def protect_other_kinds(path: Path, kind: str) -> None:
    """Refuse to replace anything but an empty file, or one of the kind that is about to be written."""
    start = path / "zarr.json" if kind == "map" and path.is_dir() else path
    head = b"\0"
    with writing(path):
        if not path.exists():
            return
        if start.is_file():
            with start.open("rb") as file:
                head = file.read(_HEAD_BYTES)
    if head and not re.match(_KINDS[kind], head, re.DOTALL):
        raise FileError(
            f"{path} exists and is no {kind} by photonbayes, so it is never replaced. "
            "Move it away, or choose another name."
        )


@contextlib.contextmanager
def locked(*paths: Path, wait: bool = False) -> Iterator[None]:
    """Be the only one to write these names, among threads and processes. A killed process holds no lock."""
    from filelock import FileLock, Timeout

    wanted = {path.absolute() for path in paths} - _held.get()
    with contextlib.ExitStack() as locks:
        for path in sorted(wanted):
            marker = scratch(path, "lock")
            with writing(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                try:
                    locks.enter_context(FileLock(marker).acquire(-1 if wait else 0))
                except Timeout:
                    raise FileError(
                        f"Another run is writing {path}. Wait for it to end, or choose another place for the "
                        "output. Inputs of the same name need one run, or an output folder each."
                    ) from None
                except (NotImplementedError, OSError) as error:
                    if getattr(error, "errno", errno.ENOLCK) not in (errno.ENOLCK, errno.ENOTSUP):
                        raise
                    text = "This file system has no locks. Never let two runs write the same name at once."
                    warnings.warn(text, PhotonBayesWarning, stacklevel=1)
            locks.callback(remove, marker)  # While it is held: whoever locks the removed file tries again.
        locks.callback(_held.reset, _held.set(_held.get() | wanted))
        yield


@contextlib.contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A path to write a file or folder to, which takes the place of `path` if the block ends well.

    It lies beside `path` with a leading dot and the same ending: writers that go by the extension work, and
    tools that collect a folder's images do not see it. What a killed run left there is cleared. Close the
    file within the block, since Windows cannot move an open file.
    """
    path = Path(path)
    partial = scratch(path, "part")
    with locked(path, wait=True), writing(path):
        try:
            clear_scratch(path)
            yield partial
            if partial.is_dir() and path.exists():  # A folder cannot take the place of another in one step.
                path.replace(scratch(path, "old"))
            partial.replace(path)
        finally:
            clear_scratch(path)


def clear_scratch(path: Path) -> None:
    """Undo an unfinished `atomic_path`. The caller holds the lock."""
    old = scratch(path, "old")
    remove(scratch(path, "part"))
    remove(scratch(path, "token"))
    with writing(path):
        if old.exists() and not path.exists():
            old.replace(path)
    remove(old)


def scratch(path: Path, purpose: str) -> Path:
    return path.with_name(f".{purpose}.{path.name}")


def remove(path: Path) -> None:
    """A file or folder of our own, as far as it is there and can be removed."""
    with contextlib.suppress(OSError):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink()


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's errors into ones that name the file and the way out."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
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
