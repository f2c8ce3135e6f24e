"""Tables as CSV."""

from __future__ import annotations

import contextlib
import csv
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from ...files import atomic_path, protect_other_kinds
from .estimates import Columns

_BATCH = 2**14
_FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r", "\n")


def ratios_path(path: Path) -> Path:
    return path.with_name(f"{path.stem}_ratios{path.suffix}")


@contextlib.contextmanager
def sheet(path: Path) -> Iterator[Callable[[Columns], None]]:
    """A function that appends rows to a CSV file, which appears when the block ends well."""
    protect_other_kinds(path, "table")
    with (
        atomic_path(path) as partial,
        partial.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file,
    ):
        writer, header = csv.writer(file), list[str]()

        def append(columns: Columns) -> None:
            if not header:
                header.extend(columns)
                writer.writerow(header)
            for first in range(0, len(columns[header[0]]), _BATCH):
                writer.writerows(
                    zip(*(_cells(columns[name][first : first + _BATCH]) for name in header), strict=True)
                )

        yield append


def _cells(values: np.ndarray) -> list:
    cells = values.tolist()
    if values.dtype.kind == "f":
        return ["" if number != number else f"{number:.10g}" for number in cells]
    if values.dtype.kind == "O":  # A spreadsheet would run such a name as a formula.
        safe = {
            text: f"'{text}" if text.lstrip(" ").startswith(_FORMULA_MARKS) else text for text in set(cells)
        }
        return [safe[text] for text in cells]
    return cells
