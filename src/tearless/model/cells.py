"""Between the user's values and the cells that mechanisms take: numbers, or levels' positions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import inf, isfinite
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tearless.arrays import Bools, Floats
from tearless.dag.column import Column
from tearless.dag.record import Record
from tearless.errors import InputError, unknown
from tearless.io.sources.memory import is_instance

_LABELS: dict[str, Callable[[str], Any]] = {
    "text": str,
    "bool": "True".__eq__,
    "int": int,
    "float": float,
}
_ORDERED = "continuous", "count", "ordinal"


def cells(rows: Floats, columns: Sequence[Column]) -> Floats:
    """A table's encoded rows, with each category's indicators turned into one position."""
    widths = [column.width for column in columns]
    widths *= rows.shape[1] // sum(widths)
    if len(widths) == rows.shape[1]:
        return rows
    places = np.concatenate([np.arange(1.0, width + 1) for width in widths])
    return np.add.reduceat(rows * places, np.cumsum([0, *widths[:-1]]), axis=1)


def indicators(column: Column, x: Floats) -> Floats:
    """One column's cells as a table encodes them."""
    if column.kind != "category":
        return x[:, None]
    return np.where(np.isnan(x)[:, None], np.nan, x[:, None] == np.arange(1, column.width + 1))


def cell(column: Column, value: Any) -> float:
    if column.levels:
        whole = isinstance(value, float) and value.is_integer() and str(value) not in column.levels
        value = int(value) if whole else value
        for fold in (str, str.casefold):
            levels = list(map(fold, column.levels))
            if levels.count(word := fold(str(value))) == 1:
                return float(levels.index(word))
        raise unknown(f"level of {column.name!r}:", value, column.levels)
    if not isinstance(value, Real | np.bool_) or not isfinite(value):
        raise InputError(f"{column.name!r} takes a finite number, not {value!r}.")
    low, high = column.values or (0, 1)
    if column.kind == "binary" and value not in (low, high):
        raise InputError(f"{column.name!r} is binary, so it is {low:g} or {high:g}, not {value!r}.")
    return float(value)


def interventions(graph: Record, do: Mapping[str, Any] | None) -> dict[int, float]:
    if not isinstance(do, Mapping | None):
        raise InputError(f"do must map column names to values, not {do!r}.")
    values = {graph.position(name): value for name, value in (do or {}).items()}
    return {j: cell(graph.columns[j], value) for j, value in values.items()}


def written(column: Column, x: Floats) -> NDArray[Any]:
    """Cells as the user writes them."""
    if column.levels:
        levels = list(map(_LABELS[column.labels], column.levels))
        return np.array(levels, object if column.labels == "text" else None).take(
            x.astype(int), mode="clip"
        )
    whole = column.kind != "continuous" and (x == x.round()).all()
    return x.astype(int) if whole else x


class Condition(NamedTuple):
    """A cell is one of these `values` or, if there are none, lies from `low` to `high`."""

    values: tuple[float, ...] = ()
    low: float = -inf
    high: float = inf

    @property
    def point(self) -> float | None:
        return self.values[0] if len(self.values) == 1 else None

    def holds(self, x: Floats) -> Bools:
        return np.isin(x, self.values) if self.values else (self.low <= x) & (x <= self.high)


def conditions(graph: Record, given: Mapping[str, Any] | None) -> dict[int, Condition]:
    """By node. Each is a value, a list of values, or a pair (low, high) with None for no end."""
    if not isinstance(given, Mapping | None):
        raise InputError(f"given must map column names to values, not {given!r}.")
    found = {}
    for name, value in (given or {}).items():
        node = graph.node(name)
        column = graph.columns[node % len(graph.columns)]
        if isinstance(value, tuple) and len(value) == 2 and column.kind in _ORDERED:
            ends = zip(value, (-inf, inf), strict=True)
            found[node] = Condition((), *(far if v is None else cell(column, v) for v, far in ends))
        else:
            values = value if isinstance(value, list | tuple | set | frozenset) else [value]
            found[node] = Condition(tuple(sorted({cell(column, each) for each in values})))
        if found[node].low > found[node].high or found[node] == Condition():
            raise InputError(f"{value!r} is no condition on {name!r}.")
    return found


def with_labels(columns: Sequence[Column], data: Any) -> tuple[Column, ...]:
    """Levels are kept as text. This notes those that a pandas frame held as something else."""
    dtypes = dict(data.dtypes.rename(str)) if is_instance(data, "pandas", "DataFrame") else {}

    def noted(column: Column) -> Column:
        if not column.levels or (dtype := dtypes.get(column.name)) is None:
            return column
        held = dtype.categories.dtype if hasattr(dtype, "categories") else dtype
        kinds: Any = {"b": "bool", "i": "int", "u": "int", "f": "float"}
        typed = column._replace(labels=kinds.get(held.kind, "text"))
        return typed if typed.is_sound else column

    return tuple(map(noted, columns))


def labels(column: Column, x: Iterable[float]) -> list[Any]:
    """A few cells as the user writes them, for an index or a message."""
    return list(written(column, np.array(list(x), float)).tolist())


def positions(column: Column) -> tuple[float, ...]:
    """The cells that a binary column or one with levels can hold. Any other has none."""
    if column.levels:
        return tuple(map(float, range(len(column.levels))))
    return (column.values or (0.0, 1.0)) if column.kind == "binary" else ()
