"""What the numbers and words in a file's name say about its place among the others."""

from __future__ import annotations

import re
from dataclasses import dataclass

WELL, SITE, UNKNOWN = "well", "site", "Q"

_LABELS = {
    "T": "t time tp timepoint frame frames fr frm",
    "Z": "z zs zpos zstep zstack slice plane",
    "C": "c ch chn chan channel wave wavelength cam camera",
    WELL: "well",
    SITE: "s site p pos position stage xy x y row col column fld field fov tile m series scene roi "
    "region area spot cell sample slide mouse animal fish embryo worm patient dish plate condition cond rep "
    "replicate exp experiment trial run day control ctrl treated wt ko",
}
_NEVER_TITLES = (
    "site",
    "pos",
    "position",
    "field",
    "fov",
    "tile",
    "series",
    "scene",
    "sample",
    "ch",
    "channel",
    "wavelength",
)
_ROLE_OF = {label: role for role, labels in _LABELS.items() for label in labels.split()}
_DYES = (
    r"dapi|hoechst|e?[bcgyr]fp|mcherry|tdtomato|fitc|tritc|cy[2357]|texas ?red|txred|red|green|blue|"
    r"bf|bright ?field|phase|dic|chan[a-d]"
)
_EDGE, _END = r"(?<![^\W_])", r"(?![^\W_])"
_FIELD = re.compile(
    rf"{_EDGE}(?P<well>(?!C\d{_END})(?:[A-P]|[abdegh](?=\d\d))(?:0?[1-9]|1\d|2[0-4])){_END}"
    rf"|{_EDGE}(?P<C>w\d(?!\d)(?:(?![-. ]?[tzs]\d)[^_])*|(?i:{_DYES}){_END})"
    r"|(?P<number>[0-9]+)"
)
_GUID = re.compile(r"[0-9A-F]{8}(-[0-9A-F]{4}){3}-[0-9A-F]{12}", re.IGNORECASE)
_PICTURE = re.compile(r"(?i)(.*[^a-z])?(img|image|im|f)[ _(-]*|")
_LABEL = re.compile(r"([A-Z]?[a-z]+|[A-Z]+)([ _=-]?)$")

# Makers whose names cannot be read by their labels: Micro-Manager 1.4, Opera and Operetta, ThorImage.
_CONVENTIONS = (
    (re.compile(r"img_(\d{9})_(.+)_(\d{3})"), ("T", "C", "Z")),
    (re.compile(r"(r\d+c\d+)f(\d+)p(\d+)-ch(\d+)sk(\d+)fk\d+fl\d+"), (WELL, SITE, "Z", "C", "T")),
    (re.compile(r"(Chan[A-D])_(\d+)_(\d+)_(\d+)_(\d+)"), ("C", SITE, SITE, "Z", "T")),
)
_ACCESSORY = re.compile(
    r"(?i:(^|[_ .-])(thumb(nail)?s?|preview)($|[_ .\d-]))|Cycle\d+.*(Source|Reference)$|_thumb"
)


@dataclass(frozen=True)
class Name:
    """Files of one series have the same `template` and `roles`, and differ in their `values`.

    >>> name = Name.parse("plate_B02_s1_w2_t007")
    >>> name.roles, name.values
    (('well', 'site', 'C', 'T'), ('B02', '1', 'w2', '007'))
    """

    template: tuple[str, ...]
    """The text before, between and after the fields."""
    roles: tuple[str, ...]
    values: tuple[str, ...]

    @classmethod
    def parse(cls, stem: str) -> Name:
        stem = _GUID.sub("", stem)
        for pattern, roles in _CONVENTIONS:
            if match := pattern.fullmatch(stem):
                return cls._cut(stem, [match.span(group + 1) for group in range(len(roles))], roles)
        fields = list(_FIELD.finditer(stem))
        return cls._cut(stem, [field.span() for field in fields], tuple(map(_role, fields)))

    @classmethod
    def _cut(cls, stem: str, spans: list[tuple[int, int]], roles: tuple[str, ...]) -> Name:
        edges = [0, *(edge for span in spans for edge in span), len(stem)]
        pieces = [stem[start:stop] for start, stop in zip(edges, edges[1:], strict=False)]
        return cls(tuple(pieces[::2]), roles, tuple(pieces[1::2]))

    @property
    def channel(self) -> tuple[str, ...]:
        return tuple(value for role, value in zip(self.roles, self.values, strict=True) if role == "C")

    def numbers_pictures(self, field: int) -> bool:
        """Whether the words around a number show that it is no setting, as in img2 and unlike 2ms."""
        return bool(_PICTURE.fullmatch(self.template[field])) and not self.template[field + 1][:1].isalpha()

    def blanked(self) -> str:
        """The name with a mark in place of each field but the channel."""
        values = [value if role == "C" else "#" for role, value in zip(self.roles, self.values, strict=True)]
        return "".join(text + value for text, value in zip(self.template, [*values, ""], strict=True))

    def text(self, without: list[int]) -> str:
        """The name without some of its fields and their labels."""
        text = ""
        for field, (before, value) in enumerate(zip(self.template, self.values, strict=False)):
            if field not in without:
                text += before + value
            else:
                labelled = self.roles[field] != UNKNOWN and value.isdecimal()
                text += (_LABEL.sub("", before) if labelled else before).rstrip("_ -.(")
        return (text + self.template[-1].removeprefix(")" if len(self.values) - 1 in without else "")).strip(
            "_ -."
        )


def _role(field: re.Match[str]) -> str:
    if field.lastgroup != "number":
        return str(field.lastgroup)
    match = _LABEL.search(field.string[: field.start()])
    if match is None:
        return UNKNOWN
    label, gap = match.groups()
    if label in ("W", "F") and not gap:  # In capitals only: w1 is a channel, and f1 may be a frame.
        return WELL if label == "W" else SITE
    role = _ROLE_OF.get(label.lower(), UNKNOWN)
    # In cell_0001 or a_c_0001 the word is a title, and the long number counts frames.
    title = role in (SITE, "C") and gap and len(field[0]) > 2 and label.lower() not in _NEVER_TITLES
    return UNKNOWN if title else role


def is_site(folder: str) -> bool:
    """Whether a folder's name is that of a well or a stage position."""
    return bool(
        re.fullmatch(r"(?i)(well[ _-]?)?[a-p]\d\d?|(\d+-)?(pos|position|site|field|xy|s|w)[\d _-]+", folder)
    )


def is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name in ("__MACOSX", "$RECYCLE.BIN", "@eaDir")


def is_accessory_folder(name: str) -> bool:
    """Only if that is its whole name: `thumb_injury` and `preview 20x` hold data."""
    return bool(re.fullmatch(r"(?i)_?(thumb(nail)?|preview)s?", name))


def is_accessory(stem: str) -> bool:
    """Thumbnails and previews, and the pictures that Prairie View saves beside its data."""
    return bool(_ACCESSORY.search(stem))
