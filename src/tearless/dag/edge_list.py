"""Records, simulations and matrices in one shape, so that they can be held against each other."""

from typing import Any, NamedTuple

import numpy as np

from tearless.arrays import Floats
from tearless.dag.equivalence import pairs
from tearless.dag.members import doubted
from tearless.dag.record import Record
from tearless.errors import InputError


class EdgeList(NamedTuple):
    """Any graph as (lag, source, target). An undecided edge is there both ways."""

    d: int
    names: list[str] | None
    lags: int
    edges: list[tuple[int, int, int]]


def unwrapped(graph: Any) -> Any:
    """A simulation stands for its truth. A frame may have a column of that name."""
    return graph if hasattr(graph, "shape") else getattr(graph, "truth", graph)


def edge_list(graph: Any, best: bool = False) -> EdgeList:
    """With `best`, an arrow that is merely in doubt counts as it points in the best DAG."""
    if isinstance(graph := unwrapped(graph), Record):
        edges = [(edge.lag, edge.source, edge.target) for edge in graph.links]
        kept = doubted(graph) if best else ()
        edges += [
            (0, e.target, e.source) for e in graph.links if not e.has_head and e[:2] not in kept
        ]
        return EdgeList(len(graph.columns), graph.names, graph.lags, edges)
    names, labels = names_of(graph), [str(label) for label in getattr(graph, "axes", [[]])[0]]
    A = as_numbers(graph, "A graph")
    if A.ndim not in (2, 3) or A.shape[-1] != A.shape[-2] or not np.isfinite(A).all():
        raise InputError(f"A graph's matrix must be square and finite; this has shape {A.shape}.")
    if names and set(labels) == set(names):
        row = {label: k for k, label in enumerate(labels)}
        A = A[[row[name] for name in names]]
    layers = A if A.ndim == 3 else A[None]
    edges = [
        (lag, i, j) for lag, layer in enumerate(layers) for i, j in pairs(layer) if lag or i != j
    ]
    return EdgeList(A.shape[-1], names, len(layers) - 1, edges)


def as_numbers(values: Any, what: str) -> Floats:
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold only numbers: {error}.") from error


def names_of(frame: Any) -> list[str] | None:
    """A frame's column names. pandas' default numbering is not a naming."""
    labels = list(getattr(frame, "columns", ()))
    return None if labels == list(range(len(labels))) else [str(label) for label in labels]


def matched(names: list[str] | None, d: int, other: EdgeList) -> tuple[list[int], tuple[str, ...]]:
    """Where the other's nodes lie among these d, or after them; and the names of one side only."""
    if names is None or other.names is None:
        if d != other.d:
            raise InputError(f"Without names, {d} columns cannot be matched with {other.d}.")
        return list(range(d)), ()
    if names and other.names and set(names).isdisjoint(other.names):
        raise InputError(
            f"No column name is shared: one side has {names[0]!r}, the other {other.names[0]!r}."
        )
    place = {name: k for k, name in enumerate(dict.fromkeys([*names, *other.names]))}
    return [place[name] for name in other.names], tuple(sorted({*names} ^ {*other.names}))
