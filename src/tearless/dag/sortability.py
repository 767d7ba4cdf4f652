"""How much a table gives its causal order away."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tearless.arrays import Floats
from tearless.dag.edge_list import as_numbers, edge_list, matched, names_of
from tearless.dag.equivalence import Pair, topological_order
from tearless.errors import InputError


def var_sortability(data: Any, truth: Any) -> float:
    """The share of the true graph's paths along which the variance grows (Reisach et al., 2021).

    Near 1, sorting the columns by variance gives the causal order. At 0.5 it tells nothing.
    """
    X, edges = _table_and_edges(data, truth)
    return _sortability(np.nanvar(X, axis=0), edges)


def r2_sortability(data: Any, truth: Any) -> float:
    """The same for the R² of each column on all the others, which no rescaling changes."""
    X, edges = _table_and_edges(data, truth)
    X = X[~np.isnan(X).any(axis=1)]
    if len(X) <= X.shape[1] or not X.std(axis=0).all():
        raise InputError("R² needs more complete rows than columns, and no constant column.")
    R = np.corrcoef(X, rowvar=False) + 1e-14 * np.eye(X.shape[1])
    inflation = np.linalg.inv(R).diagonal().astype(float)  # 1 / (1 - R²)
    return _sortability(inflation, edges)


def _sortability(score: Floats, edges: list[Pair]) -> float:
    """A pair of nodes counts once for each length that a path between them has."""
    growing = total = 0.0
    for i, j in _path_ends(len(score), edges):
        tied = np.isclose(score[i], score[j], rtol=1e-9, atol=0)
        growing += np.where(tied, 0.5, score[i] < score[j]).sum()
        total += len(i)
    return float(growing / total)


def _path_ends(d: int, edges: list[Pair]) -> Iterator[tuple[Any, ...]]:
    from scipy.sparse import csr_array

    sources, targets = np.transpose(edges)
    paths = A = csr_array((np.ones(len(edges), dtype=bool), (sources, targets)), shape=(d, d))
    while paths.nnz:
        yield paths.nonzero()
        paths = paths @ A


def _table_and_edges(data: Any, truth: Any) -> tuple[Floats, list[Pair]]:
    X, graph = as_numbers(data, "The table"), edge_list(truth)
    if X.ndim != 2 or np.isinf(X).any() or np.isnan(X).all(axis=0).any():
        raise InputError("The table must have two dimensions, no infinity and no empty column.")
    place, _ = matched(names_of(data), X.shape[1], graph)
    if graph.names and (absent := [i for i, k in enumerate(place) if k >= X.shape[1]]):
        raise InputError(f"The table has no column {graph.names[absent[0]]!r}.")
    edges = [(place[i], place[j]) for lag, i, j in graph.edges if lag == 0]
    if not edges:
        raise InputError("Sortability is not defined for a graph without edges.")
    topological_order(X.shape[1], edges)  # Paths must end.
    return X, edges
