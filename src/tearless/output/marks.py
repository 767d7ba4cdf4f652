"""How other programs say which way an edge points, in a table's cells or an edge's attributes."""

from collections.abc import Mapping
from typing import Any, Literal

from tearless.errors import InputError

Way = Literal["forward", "backward", "undecided"]

WAYS: dict[str, Way] = {
    **dict.fromkeys(["directed", "->", "-->", "→"], "forward"),
    **dict.fromkeys(["<-", "<--", "←"], "backward"),
    **dict.fromkeys(["undecided", "undirected", "unoriented", "--", "---"], "undecided"),
}
# These speak of hidden causes, which a DAG over the columns cannot hold.
_CONFOUNDED = {"bidirected", "<->", "<-->", "↔", "o->", "<-o", "o-o", "o--", "--o"}
_NO, _YES = {"false", "f", "no", "n", "0", "0.0"}, {"true", "t", "yes", "y", "1", "1.0"}
# By heading, the answers that leave an edge without a direction. The last two are Graphviz's.
_OPEN = {
    **dict.fromkeys(["directed", "oriented"], _NO),
    **dict.fromkeys(["undirected", "undecided"], _YES),
    "dir": {"none", "both"},
    "arrowhead": {"none"},
}


def way(facts: Mapping[Any, Any]) -> Way:
    """A mark counts under any heading, as each program has its own. Doubt outweighs an arrow."""
    found = set[Way | None]()
    for heading, value in facts.items():
        word = str(value).strip().lower()
        if word in _CONFOUNDED:
            raise InputError(f"An edge of {heading} {value!r} is neither an arrow nor undecided.")
        is_open = word in _OPEN.get(str(heading).lower().removeprefix("is_"), ())
        found.add("undecided" if is_open else WAYS.get(word))
    return "undecided" if "undecided" in found else "backward" if "backward" in found else "forward"
