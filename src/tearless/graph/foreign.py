"""Graphs and knowledge as users have them: files, tables, pairs and NetworkX's graphs."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from tearless.dag import metrics
from tearless.dag.sketch import Sketch
from tearless.errors import InputError
from tearless.graph import files as formats
from tearless.io.graphs import digraph, edge_csv
from tearless.io.knowledge import Knowledge


def compare(estimate: Any, truth: Any) -> metrics.Comparison:
    """Count the errors of `estimate`: its structural Hamming distance, F1 and more.

    Either may be a `Graph`, a file that `load` reads, a simulation, a NetworkX graph, an edge
    table, a list of (cause, effect) pairs, or a matrix whose rows are causes (also as a .npy file).
    Columns are matched by name where both have names. A pair that is linked both ways is one
    undecided edge.
    """
    return metrics.compare(_comparable(estimate), _comparable(truth))


def sketched(edges: Any, undecided: Iterable[Any] = ()) -> Sketch:
    """Read a NetworkX graph, an edge table, or tuples of two names and perhaps a weight."""
    if _is_networkx(edges):
        sketch = digraph.from_digraph(edges)
    elif hasattr(edges, "columns"):
        cells = [_cells(edges[heading]) for heading in edges.columns]
        sketch = edge_csv.from_table(edges.columns, zip(*cells, strict=True))
    else:
        sketch = Sketch()
        for edge in _tuples(edges):
            sketch.edge(*edge)
    for edge in _tuples(undecided):
        sketch.edge(*edge, reason=None)
    return sketch


def as_knowledge(knowledge: Any) -> Knowledge:
    if isinstance(knowledge, str | os.PathLike):
        return Knowledge.read(knowledge)
    if not isinstance(knowledge, Knowledge):
        raise InputError(
            f"knowledge must be a Knowledge or a path, not {type(knowledge).__name__}."
        )
    return knowledge


def _is_networkx(graph: Any) -> bool:
    return hasattr(type(graph), "is_directed")  # A frame may have a column of that name.


def _cells(column: Any) -> list[Any]:
    import pandas as pd

    return [None if pd.isna(cell) else cell for cell in column]


def _tuples(edges: Any) -> list[tuple[Any, ...]]:
    listed = list(edges) if np.iterable(edges) else [edges]
    for edge in listed:
        if not isinstance(edge, tuple | list) or len(edge) not in (2, 3):
            raise InputError(
                f"An edge is (cause, effect) or (cause, effect, weight), not {edge!r}."
            )
    return [tuple(edge) for edge in listed]


def _comparable(graph: Any) -> Any:
    if isinstance(graph, str | os.PathLike):
        graph = _matrix(graph) if Path(graph).suffix.lower() == ".npy" else formats.read(graph)
    elif _is_networkx(graph) and set(graph) == set(range(len(graph))):
        numbered = sketched(graph).ordered(range(len(graph))).unchecked()
        return (numbered.weights != 0) | numbered.undecided
    elif _lists_edges(graph):
        graph = sketched(graph)
    return graph.unchecked() if isinstance(graph, Sketch) else graph


def _lists_edges(graph: Any) -> bool:
    if _is_networkx(graph):
        return True
    if isinstance(graph, list | tuple | set):  # A matrix holds no text.
        first = next(iter(graph), ("",))
        return isinstance(first, tuple | list) and any(isinstance(end, str) for end in first)
    return hasattr(graph, "shape") and edge_csv.is_edge_table(getattr(graph, "columns", ()))


def _matrix(path: Any) -> Any:
    try:
        return np.load(path, allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"Cannot read a matrix from {os.fspath(path)!r}: {error}") from None
