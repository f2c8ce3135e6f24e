"""Models as files: a NumPy archive of arrays, with a JSON header for everything else."""

from __future__ import annotations

import json
import os
import pkgutil
import zipfile
import zlib
from pathlib import Path
from typing import Any, get_args

import numpy as np

from .. import __version__
from ..axes import checked_axes
from ..detector import Detector
from ..errors import FileError
from ..files import atomic_path
from ..model.channel import ChannelModel
from ..priors.base import Effort
from .model import Model

FORMAT = "photonbayes model"
VERSION = 1

_PRIORS = {
    "local": "photonbayes.priors.local:FittedLocalPrior",
    "patch": "photonbayes.priors.patch:FittedPatchPrior",
}
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, EOFError, zipfile.BadZipFile, zlib.error)


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    arrays: dict[str, Any] = {}

    def plain(state: dict[str, Any], prefix: str) -> dict[str, Any]:
        arrays.update({prefix + key: value for key, value in state.items() if isinstance(value, np.ndarray)})
        return {key: value for key, value in state.items() if prefix + key not in arrays}

    channels = [
        {
            "kind": channel.prior.kind,
            "detector": plain(channel.detector.state(), f"{number}.detector."),
            "prior": plain(channel.prior.state(), f"{number}.prior."),
        }
        for number, channel in enumerate(model.channels)
    ]
    header = {"format": FORMAT, "version": VERSION, "written_by": __version__}
    content = header | {"axes": model.axes, "effort": model.effort, "channels": channels}
    if Path(path).is_dir():
        raise FileError(f"Cannot write the model to {path}, which is a folder. Give a file name.")
    with atomic_path(path) as partial, partial.open("wb") as file:
        np.savez(file, header=json.dumps(content, default=np.generic.item), **arrays)


def load_model(path: str | os.PathLike[str]) -> Model:
    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        header = json.loads(arrays.pop("header").item())
        if header["format"] != FORMAT:
            raise KeyError("format")
        if header["version"] > VERSION:
            raise FileError(f"{path} was written by photonbayes {header['written_by']}. Update to read it.")
        if header["effort"] not in get_args(Effort) or not header["channels"]:
            raise KeyError("effort")
        channels = tuple(_channel(entry, arrays, number) for number, entry in enumerate(header["channels"]))
        return Model(channels, checked_axes(header["axes"], (1,) * len(header["axes"])), header["effort"])
    except OSError as error:
        raise FileError(f"Cannot read the model {path}: {error.strerror or error}.") from error
    except _DAMAGE as error:
        raise FileError(
            f"{path} is not a model file, or is damaged. Make one with model.save or --save-model."
        ) from error


def _channel(entry: dict[str, Any], arrays: dict[str, np.ndarray], number: int) -> ChannelModel:
    def state(part: str) -> dict[str, Any]:
        prefix = f"{number}.{part}."
        return entry[part] | {
            key.removeprefix(prefix): v for key, v in arrays.items() if key.startswith(prefix)
        }

    prior = pkgutil.resolve_name(_PRIORS[entry["kind"]]).from_state(state("prior"))
    return ChannelModel(Detector.from_state(state("detector")), prior)
