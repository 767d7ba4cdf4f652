"""How other programs say which way an edge points, in a table's cells or an edge's attributes."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeVar

from tearless.dag.record import DIRECTIONS, Marks
from tearless.errors import InputError

End = TypeVar("End")
Way = Literal["forward", "backward", "undecided"]

WAYS: dict[str, Way] = {
    **dict.fromkeys(["directed", "->", "-->", "→"], "forward"),
    **dict.fromkeys(["<-", "<--", "←"], "backward"),
    **dict.fromkeys(["undecided", "undirected", "unoriented", "--", "---"], "undecided"),
}
_HIDDEN: dict[str, Marks] = {
    **{word: marks for marks in DIRECTIONS if marks for word in (marks, DIRECTIONS[marks])},
    **dict.fromkeys(["bidirected", "<-->", "↔"], "<->"),
}
# The last two speak of rows that were selected by value.
_CONFOUNDED = {*_HIDDEN, "<-o", "o--", "--o"}
UNKNOWN = "is neither an arrow, nor undecided in a graph without circles, nor of a hidden cause"
_NO, _YES = {"false", "f", "no", "n", "0", "0.0"}, {"true", "t", "yes", "y", "1", "1.0"}
# What says nothing without its heading. The last two headings are Graphviz's.
_ANSWERS: dict[str, dict[str, Way]] = {
    **dict.fromkeys(["directed", "oriented"], dict.fromkeys(_NO, "undecided")),
    **dict.fromkeys(["undirected", "undecided"], dict.fromkeys(_YES, "undecided")),
    "dir": {"none": "undecided", "both": "undecided", "back": "backward"},
    "arrowhead": {"none": "undecided"},
}


def pointed(source: End, target: End, facts: Mapping[Any, Any]) -> tuple[End, End, bool]:
    """The cause, the effect, and whether that direction is known.

    A mark counts under any heading, as each program has its own. Doubt outweighs an arrow.
    """
    found = set[Way | None]()
    for heading, value in facts.items():
        if (word := _word(value)) in _CONFOUNDED:
            raise InputError(f"An edge of {heading} {value!r} is neither an arrow nor undecided.")
        found.add(WAYS.get(word) or _ANSWERS.get(_word(heading).removeprefix("is_"), {}).get(word))
    ends = (target, source) if "backward" in found else (source, target)
    return *ends, "undecided" not in found


def ancestral(source: End, target: End, mark: object) -> tuple[End, End, Marks] | None:
    """The edge, if this mark speaks of a hidden cause."""
    word = _word(mark).replace("@", "o")
    if word == "<-o":
        return target, source, "o->"
    return (source, target, _HIDDEN[word]) if word in _HIDDEN else None


def without_dashes(rows: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Among numbers or notes, a cell of dashes is no mark, but stands for an empty one."""
    mixed = {heading for row in rows for heading, cell in row.items() if _word(cell) not in WAYS}
    return [
        {k: cell for k, cell in row.items() if not (k in mixed and _word(cell) in ("--", "---"))}
        for row in rows
    ]


def _word(value: object) -> str:
    return str(value).strip().lower()
