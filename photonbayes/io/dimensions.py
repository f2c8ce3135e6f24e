"""Axis letters for the dimensions of an array, from their names or their lengths."""

from __future__ import annotations

from typing import Any

from ..errors import InputError

_DIMENSION_NAMES = {
    "P": "p position positions pos series scene well site field fov tile angle phase view",
    "T": "t time times frame frames timepoint",
    "Z": "z depth plane planes slice slices",
    "C": "c ch channel channels band wavelength rgb",
    "H": "h bin bins decay lifetime tau dtime spectrum lambda",
    "Y": "y row rows height",
    "X": "x col cols column columns width",
}
_PICTURE = 16
"""So many planes of so many rows, but 4 columns at most, are rather a picture with its colours last."""
_LETTER_OF = {name: letter for letter, names in _DIMENSION_NAMES.items() for name in names.split()}


def axes_from_names(names: Any) -> str:
    """Letters for named dimensions. If Y and X are not named, they are the last two unknown ones.

    >>> axes_from_names(["time", "dim_1", "dim_2", "channel"])
    'TYXC'
    """
    words = [str(name).lower() for name in names]
    known = _LETTER_OF | ({"h": "Y", "w": "X"} if "w" in words and "y" not in words else {})
    letters = [known.get(word, "Q") for word in words]
    letters = [letter if letters.index(letter) == dim else "Q" for dim, letter in enumerate(letters)]
    for letter in "XY":
        if letter not in letters:
            if "Q" not in letters:
                raise InputError(
                    f"Cannot tell which of the dimensions {tuple(names)} are Y and X. Pass axes."
                )
            letters["".join(letters).rindex("Q")] = letter
    return "".join(letters)


def axes_from_shape(shape: tuple[int, ...]) -> str:
    """Letters for dimensions without names.

    >>> axes_from_shape((64, 64, 3)), axes_from_shape((3, 5, 64, 64))
    ('YXC', 'QQYX')
    """
    return (
        "YXC"
        if len(shape) == 3 and shape[2] <= 4 and min(shape[:2]) >= _PICTURE
        else "YX".rjust(len(shape), "Q")
    )
