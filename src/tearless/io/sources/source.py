"""A table of any size, seen through passes over its blocks."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

from tearless.errors import InputError, unknown
from tearless.io.sources.block import Block, joined
from tearless.io.tables.limits import check_width
from tearless.options import ReadOptions

T = TypeVar("T")

JOINTS = "_=:. -"  # what stands between a category and a level, in the name of a dummy column


class Pass(Protocol):
    """Applies a function to every block, here or on a cluster. The results come in order."""

    def __call__(self, function: Callable[[Block], T], /) -> Iterable[T]: ...


class Declared(NamedTuple):
    """What a frame or a file says of a categorical column."""

    levels: tuple[str, ...]  # empty if their order is no choice of the user's
    ordered: bool


@dataclass
class Source:
    names: list[str]  # the chosen columns
    left_out: list[str]
    n: int  # 0 until the rows are `counted`
    each: Pass
    categorical: dict[int, Declared] = field(default_factory=dict)
    unit: str = "row"  # what `Block.places` counts
    notices: list[str] = field(default_factory=list)
    decimal: str = "."  # as a file of text has it
    counted: bool = True
    bare: bool = False  # a numeric array, whose columns are known by position alone
    remote: bool = False  # its rows are on a cluster, and must stay there
    sample_size: int | None = None  # as the file of a covariance matrix states it

    def whole(self, names: Sequence[object] | None = None) -> Block:
        """All rows, of these columns or else of all."""
        columns = None if names is None else [self.names.index(str(name)) for name in names]
        return joined(list(self.each(partial(_only, columns))))

    def mapped(self, change: Callable[[Block], Block]) -> "Source":
        """The same rows, of which each block is changed as it is read."""
        return replace(self, each=lambda function: self.each(partial(_after, change, function)))


def _after(change: Callable[[Block], Block], function: Callable[[Block], T], block: Block) -> T:
    return function(change(block))


def dummies_of(category: str, names: Sequence[str]) -> list[str]:
    """The columns that may spell out a category: "site_a" of "site", or "a" and "b" of "a|b"."""
    parts, start = category.split("|"), tuple(category + joint for joint in JOINTS)
    found = [name for name in names if name.startswith(start) or name in parts]
    return found if len(found) > 1 else []


def choose(
    given: Iterable[Any], options: ReadOptions
) -> tuple[Sequence[int], list[str], list[str]]:
    """The positions and the names of the columns to read, and the names of the others."""
    names = list(map(str, given))
    chosen: Sequence[int] = range(len(names))
    keys = options.key_columns
    left_out = []
    if options.columns is not None or options.drop is not None or options.types or keys:
        wanted = names if options.columns is None else list(map(str, options.columns))
        dropped = [] if options.drop is None else list(map(str, options.drop))
        known = set(names)
        for name in map(str, [*wanted, *dropped, *keys, *(options.types or ())]):
            if name not in known and (name not in wanted or not dummies_of(name, names)):
                raise unknown("column", name, names)
        wanted = wanted + [each for name in set(wanted) - known for each in dummies_of(name, names)]
        kept = set(wanted) - set(dropped) | set(map(str, keys))
        chosen = [j for j in chosen if names[j] in kept]
        left_out = [name for name in names if name not in kept]
        names = [names[j] for j in chosen]
    if not names:
        raise InputError("The table has no columns, or none was chosen.")
    check_width(len(names))
    if len(set(names)) < len(names):
        name, count = Counter(names).most_common(1)[0]
        raise InputError(f"{count} columns are named {name!r}. Give each a name of its own.")
    return chosen, names, left_out


def _only(columns: list[int] | None, block: Block) -> Block:
    return block if columns is None else block.only(columns)
