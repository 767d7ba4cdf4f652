"""A graph's numbers as pandas objects."""

from typing import TYPE_CHECKING

from tearless.dag import hidden
from tearless.dag.column import Column
from tearless.dag.record import Edge, Record
from tearless.dag.tables import Cells
from tearless.dag.text import arrow
from tearless.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame, Series

_TYPES = dict.fromkeys(("source", "target", "direction", "reason", "shape", "marks"), "object")
_TYPES |= dict.fromkeys(("condition", "column", "change"), "object")
_TYPES |= {"lag": "int64", "signed": "bool", "stated": "bool"}


def frame(cells: Cells) -> "DataFrame":
    """Each column has one type, even where it is empty."""
    import pandas as pd

    columns = {key: pd.Series(cells[key], dtype=_TYPES.get(key, "float64")) for key in cells}
    return pd.DataFrame(columns).infer_objects()


def intercepts(graph: Record) -> "Series[float]":
    import pandas as pd

    if graph.equations is None:
        raise InputError("Only a graph with fitted linear weights has intercepts. Use refit(data).")
    values = [value for equation in graph.equations for value in equation.intercept]
    labels = [label for column in graph.columns for label in _encoded_names(column)]
    return pd.Series(values, labels, dtype=float, name="intercept")


def factors(graph: Record) -> "DataFrame":
    import pandas as pd

    names = pd.Index(graph.names), pd.Index(hidden.factor_names(graph))
    return pd.DataFrame(hidden.standardized_loadings(graph), *names)


def coefficients(graph: Record, edge: Edge) -> "DataFrame":
    import pandas as pd

    if edge.coefficients is None and not graph.signed(edge):
        raise InputError(f"The edge {arrow(graph, edge)} has no coefficients. Use refit(data).")
    rows, columns = (pd.Index(_encoded_names(graph.columns[end])) for end in edge[:2])
    return pd.DataFrame(list(edge.coefficients or [(edge.weight,)]), rows, columns)


def _encoded_names(column: Column) -> list[str]:
    """Such as "site=north", for each level that is set against the first."""
    if column.kind in ("category", "binary") and column.levels:
        return [f"{column.name}={level}" for level in column.levels[1:]]
    return [column.name]
