"""Between the user's values and the cells that mechanisms take: numbers, or levels' positions."""

from collections.abc import Mapping, Sequence
from math import isfinite
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tearless.arrays import Floats
from tearless.dag.column import Column
from tearless.dag.record import Record
from tearless.errors import InputError, unknown


def cells(rows: Floats, columns: Sequence[Column]) -> Floats:
    """A table's encoded rows, with each category's indicators turned into one position."""
    widths = [column.width for column in columns]
    widths *= rows.shape[1] // sum(widths)
    if len(widths) == rows.shape[1]:
        return rows
    positions = np.concatenate([np.arange(1.0, width + 1) for width in widths])
    return np.add.reduceat(rows * positions, np.cumsum([0, *widths[:-1]]), axis=1)


def indicators(column: Column, x: Floats) -> Floats:
    """One column's cells as a table encodes them."""
    if column.kind != "category":
        return x[:, None]
    return np.where(np.isnan(x)[:, None], np.nan, x[:, None] == np.arange(1, column.width + 1))


def cell(column: Column, value: Any) -> float:
    if column.levels:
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
        return np.array(column.levels, dtype=object).take(x.astype(int), mode="clip")
    whole = column.kind != "continuous" and (x == x.round()).all()
    return x.astype(int) if whole else x
