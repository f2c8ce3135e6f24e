"""Axis letters, and the part that each axis plays.

P is a position, well or series; T time; Z depth; C the channel; H the bins of a decay or a spectrum; Y and X
the plane. Q is a stack axis that has no name, and the only letter that may occur more than once.
"""

from __future__ import annotations

from dataclasses import dataclass

from .errors import InputError

LETTERS = "PQTZCHYX"


def checked_axes(axes: str | None, shape: tuple[int, ...]) -> str:
    """The axes of an array of this shape, in upper case.

    >>> checked_axes("yxc", (64, 64, 3)), checked_axes(None, (9, 64, 64))
    ('YXC', 'QYX')
    """
    if len(shape) < 2:
        raise InputError(f"An image needs at least two axes, Y and X, but the shape is {shape}.")
    if axes is None:
        if len(shape) > 3:
            example = "PTZCYX"[-len(shape) :]
            raise InputError(f"Name the axes of the shape {shape}, for example with axes={example!r}.")
        return "QYX"[-len(shape) :]
    if not isinstance(axes, str) or set(axes.upper()) - set(LETTERS):
        raise InputError(f"axes must be a string of the letters {', '.join(LETTERS)}, not {axes!r}.")
    axes = axes.upper()
    if len(axes) != len(shape):
        raise InputError(f"axes={axes!r} names {len(axes)} axes, but the shape {shape} has {len(shape)}.")
    if repeated := [letter for letter in "PTZCHYX" if axes.count(letter) > 1]:
        raise InputError(f"axes={axes!r} names {repeated[0]} more than once. Only Q may be repeated.")
    if "Y" not in axes or "X" not in axes:
        raise InputError(f"axes={axes!r} must include Y and X.")
    return axes


@dataclass(frozen=True)
class Roles:
    """Which dimension of a stack plays which part. None where there is no such dimension.

    Q stands in for T if there is none, else for Z. Any further Q before those is independent, like P.
    H takes a place that is still vacant after that, and is otherwise independent too.

    >>> Roles.of("CQYX")
    Roles(positions=(), t=1, z=None, c=0, y=2, x=3)
    >>> Roles.of("THYX").z, Roles.of("TZHYX").positions
    (1, (2,))
    """

    positions: tuple[int, ...]
    t: int | None
    z: int | None
    c: int | None
    y: int
    x: int

    @classmethod
    def of(cls, axes: str) -> Roles:
        named = {letter: dim for dim, letter in enumerate(axes)}
        unnamed = [dim for dim, letter in enumerate(axes) if letter == "Q"]
        vacant = [letter for letter in "TZ" if letter not in named]
        # With the spare ones first, as in `order`, axes that are put in order keep their roles.
        spare = max(len(unnamed) - len(vacant), 0)
        bins = [named["H"]] if "H" in named else []
        standing_in = unnamed[spare:] + bins
        named |= zip(vacant, standing_in, strict=False)
        positions = (*([named["P"]] if "P" in named else []), *unnamed[:spare], *standing_in[len(vacant) :])
        return cls(positions, named.get("T"), named.get("Z"), named.get("C"), named["Y"], named["X"])

    @property
    def volume(self) -> tuple[int | None, ...]:
        """The dimensions that become the T, Z, Y and X of a volume."""
        return self.t, self.z, self.y, self.x

    @property
    def order(self) -> tuple[int, ...]:
        """All dimensions in the order of their parts, P T Z C Y X."""
        rest = (self.t, self.z, self.c, self.y, self.x)
        return (*self.positions, *(dim for dim in rest if dim is not None))
