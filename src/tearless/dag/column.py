"""A column of the user's table, which is a node of the graph."""

import re
from typing import Literal, NamedTuple

Kind = Literal["continuous", "count", "binary", "ordinal", "category"]
_SPELLINGS = {
    "text": "(?s).*",
    "bool": "True|False",
    "int": "-?[0-9]{1,18}",
    "float": r"-?[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?",
}


class Column(NamedTuple):
    """A category is encoded as indicators of all its levels but the first.

    Every other kind is one number. Where it has `levels`, the number is the level's position.
    """

    name: str
    kind: Kind = "continuous"
    levels: tuple[str, ...] = ()
    missing: int = 0  # how many of its cells are empty
    values: tuple[float, ...] = ()  # the two numbers of a binary column, unless they are 0 and 1
    reference: int = 0  # the level that effects compare the others with, unless one is chosen
    labels: Literal["text", "bool", "int", "float"] = "text"  # what its levels were in memory
    hidden: bool = False  # whether it stands for a cause that nobody measured

    @property
    def has_units(self) -> bool:
        """Whether its numbers measure something, rather than stand for levels or for yes and no."""
        return self.kind != "binary" and not self.levels

    @property
    def is_sound(self) -> bool:
        """Whether its reference is one of its levels, and those spell what they are said to be."""
        spelt = all(re.fullmatch(_SPELLINGS[self.labels], level) for level in self.levels)
        return spelt and 0 <= self.reference < max(len(self.levels), 1)

    @property
    def width(self) -> int:
        """How many encoded columns stand for it."""
        return len(self.levels) - 1 if self.kind == "category" else 1
