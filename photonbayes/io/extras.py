"""Libraries that are not part of the base install."""

from __future__ import annotations

import importlib
from typing import Any

from ..errors import FileError


def optional(module: str, purpose: str, packages: str) -> Any:
    """Import a module, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise FileError(
            f"{purpose} needs packages that are not installed. Run: pip install {packages}"
        ) from error
