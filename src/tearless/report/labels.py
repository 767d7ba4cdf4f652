"""Fitting a name into a picture, without asking any font."""

import re
from unicodedata import east_asian_width

from tearless.dag.text import printable

_WIDTH, _LINES = 22, 3  # of a box, in characters
_PIECE = re.compile(rf"[^ _\-/.]{{0,{_WIDTH}}}[ _\-/.]|[^ _\-/.]{{1,{_WIDTH}}}")


def text_width(text: str, size: float) -> float:
    """A little more than the text takes in DejaVu Sans, which is among the widest of its kind."""
    return size * sum(map(_ems, text))


def shortened(name: str, most: int) -> str:
    """Long names often differ only at the end, so it is the middle that goes."""
    name = printable(name)
    return name if len(name) <= most else name[: most // 2] + "…" + name[-((most - 1) // 2) :]


def wrapped(name: str) -> list[str]:
    """A few lines, broken after spaces and the like. The last takes whatever is left."""
    lines = [""]
    for piece in _PIECE.findall(shortened(name, _WIDTH * _LINES)):
        if len(lines) < _LINES and lines[-1] and len(lines[-1] + piece.rstrip()) > _WIDTH:
            lines.append("")
        lines[-1] += piece
    return [shortened(line, _WIDTH + 4).strip() for line in lines]


def _ems(character: str) -> float:
    if character in "mwMW@%…" or east_asian_width(character) in "WF":
        return 1.0
    if character in " fijlrtI.,:;!|'()[]-/":
        return 0.36
    return 0.72 if character.isupper() else 0.63
