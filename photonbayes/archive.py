"""Models and cameras as files: versioned NumPy archives without pickles.

Flat content is stored entry by entry. Nested content is a JSON header, with each array under its path.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from . import __version__
from .errors import FileError
from .files import atomic_path, protect_other_kinds

Result = TypeVar("Result")

_MAKERS = {"model": "model.save or --save-model", "camera": "`photonbayes calibrate`"}


def write_archive(path: str | os.PathLike[str], kind: str, version: int, content: dict[str, Any]) -> None:
    """Write arrays and JSON values under exactly this name."""
    path, entries = Path(path).expanduser(), dict[str, Any]()

    def lifted(value: Any, *keys: str) -> Any:
        if isinstance(value, dict):
            return {key: lifted(item, *keys, key) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [lifted(item, *keys, str(place)) for place, item in enumerate(value)]
        if not isinstance(value, np.ndarray):
            return value
        entries["/".join(keys)] = value
        return None

    content = {"format": f"photonbayes {kind}", "version": version} | content
    if any(isinstance(value, dict | list) for value in content.values()):
        header = json.dumps(lifted(content) | {"written_by": __version__}, default=np.generic.item)
        entries = {"header": header} | entries
    else:
        entries = {key: value for key, value in content.items() if value is not None}
    protect_other_kinds(path, kind)
    with atomic_path(path) as partial, partial.open("wb") as file:
        np.savez(file, **entries)


def read_archive(
    path: str | os.PathLike[str], kind: str, newest: int, build: Callable[[dict[str, Any], int], Result]
) -> Result:
    """What `build` makes of a file's content and format version."""
    try:
        file = Path(path).expanduser().open("rb")  # noqa: SIM115
    except OSError as error:
        raise FileError(f"Cannot read the {kind} {path}: {error.strerror or error}.") from error
    try:
        with file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            content = _content(dict(archive))
        if content.pop("format") != f"photonbayes {kind}":
            raise KeyError("format")
        if (version := content.pop("version")) <= newest:
            return build(content, version)
    except Exception as error:  # The zip and NumPy parsers fail in countless ways on damaged bytes.
        raise FileError(
            f"{path} is not a {kind} file, or is damaged. Make one with {_MAKERS[kind]}."
        ) from error
    raise FileError(f"{path} is a {kind} file of version {version}. Update photonbayes to read it.")


def _content(entries: dict[str, np.ndarray]) -> dict[str, Any]:
    if "header" not in entries:
        return {key: value if value.ndim else value.item() for key, value in entries.items()}
    content = json.loads(entries.pop("header").item())
    for path, array in entries.items():
        # The first models named an array "0.prior.weights".
        keys = ["channels", *path.split(".", 2)] if content["version"] == 1 else path.split("/")
        owner = content
        for key in keys[:-1]:
            owner = owner[int(key) if isinstance(owner, list) else key]
        owner[int(keys[-1]) if isinstance(owner, list) else keys[-1]] = array
    return content
