"""A column of the user's table, which is a node of the graph."""

from typing import Literal, NamedTuple

Kind = Literal["continuous", "count", "binary", "ordinal", "category"]


class Column(NamedTuple):
    """A category is encoded as indicators of all its levels but the first, the reference.

    Every other kind is one number. Where it has `levels`, the number is the level's position.
    """

    name: str
    kind: Kind = "continuous"
    levels: tuple[str, ...] = ()
    missing: int = 0  # how many of its cells are empty
    values: tuple[float, ...] = ()  # the two numbers of a binary column, unless they are 0 and 1

    @property
    def has_units(self) -> bool:
        """Whether its numbers measure something, rather than stand for levels or for yes and no."""
        return self.kind != "binary" and not self.levels

    @property
    def width(self) -> int:
        """How many encoded columns stand for it."""
        return len(self.levels) - 1 if self.kind == "category" else 1
