"""PNG files."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import PngImagePlugin

from ..blocks import Region
from ..errors import FileError
from .limits import MAX_COMPRESSION, MAX_PIECE_BYTES, absurd, cut_off
from .stack import FIGURE, Stack

_RGB, _PALETTE, _RGBA = 2, 3, 6
_MAKERS = {"photonbayes": "preview", "Matplotlib": FIGURE}


@dataclass(frozen=True)
class _Png:
    path: Path
    shape: tuple[int, ...]
    bits: int
    indexed: bool

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.uint16 if self.bits == 16 else np.uint8)

    def __getitem__(self, region: Region, /) -> np.ndarray:
        try:
            values = self._indices() if self.indexed else self._samples()
            return values.reshape(*self.shape[1:], -1).transpose(2, 0, 1)[region]
        except (OSError, ValueError, SyntaxError, RuntimeError) as error:
            raise FileError(
                f"Cannot read {self.path}: {error}. The file is damaged: copy it again."
            ) from error

    def _samples(self) -> np.ndarray:
        """Pillow would cut 16-bit colour to 8 bits. libpng stretches fewer bits to 8, which is undone."""
        values = imagecodecs.png_decode(self.path.read_bytes())
        return values // (255 // (2**self.bits - 1)) if self.bits < 8 else values

    def _indices(self) -> np.ndarray:
        """A coloured palette is for display. A grey one is how optimisers store the values themselves."""
        with PngImagePlugin.PngImageFile(self.path) as image:
            indices, palette = np.asarray(image), np.array(image.getpalette(), np.uint8).reshape(-1, 3)
        return palette[indices, 0] if np.all(palette == palette[:, :1]) else indices


def read_png(path: Path, linked: bool) -> list[Stack]:
    with PngImagePlugin.PngImageFile(path) as image:
        if image.n_frames > 1:
            raise FileError(f"{path} is an animated PNG. Export its frames as TIFF or as single PNG files.")
        software = str(image.info.get("Software", ""))
    size = path.stat().st_size
    with path.open("rb") as file:
        width, height, bits, colour = struct.unpack(">16xIIBB", file.read(26))
        file.seek(max(size - 4096, 0))
        ending = file.read()
    source = _Png(path, (3 if colour in (_RGB, _RGBA) else 1, height, width), bits, colour == _PALETTE)
    nbytes = source.shape[0] * height * width * source.dtype.itemsize
    if nbytes > size * MAX_COMPRESSION:
        raise absurd(path, f"{width} x {height} pixels, which its {size} bytes cannot hold")
    if nbytes > MAX_PIECE_BYTES:
        raise FileError(f"{path} unpacks to more than 1 GiB, the limit for PNG. Save it as a tiled TIFF.")
    if b"IEND" not in ending:
        raise cut_off(path, 0, 1)
    kind = next((kind for maker, kind in _MAKERS.items() if software.startswith(maker)), None)
    return [Stack.of(source, "CYX", files=(path,), format="PNG", map_name=kind).standard()]
