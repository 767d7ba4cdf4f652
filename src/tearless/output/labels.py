"""Fitting a name into a picture, without asking any font."""

import re
from unicodedata import east_asian_width

from tearless.output.text import printable

_PIECE = re.compile(r"[^ _\-/.]{0,22}[ _\-/.]|[^ _\-/.]{1,22}")


def text_width(text: str, size: float) -> float:
    """A little more than the text takes in DejaVu Sans, which is among the widest of its kind."""
    return size * sum(map(_ems, text))


def shortened(name: str, most: int) -> str:
    """Long names often differ only at the end, so it is the middle that goes."""
    name = printable(name)
    return name if len(name) <= most else name[: most // 2] + "…" + name[-((most - 1) // 2) :]


def wrapped(name: str, width: int = 22, most: int = 3) -> list[str]:
    """At most `most` lines, broken after spaces and the like."""
    lines = [""]
    for piece in _PIECE.findall(shortened(name, width * most)):
        if lines[-1] and len(lines[-1] + piece.rstrip()) > width:
            lines.append("")
        lines[-1] += piece
    lines[most - 1 :] = [shortened("".join(lines[most - 1 :]), width + 4)] * (len(lines) >= most)
    return [line.strip() for line in lines]


def _ems(character: str) -> float:
    if character in "mwMW@%…" or east_asian_width(character) in "WF":
        return 1.0
    if character in " fijlrtI.,:;!|'()[]-/":
        return 0.36
    return 0.72 if character.isupper() else 0.63
