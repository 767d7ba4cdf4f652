"""How far one graph is from another, and how much a table gives its causal order away."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tearless.arrays import Floats
from tearless.errors import InputError
from tearless.graph.equivalence import Pair, Pattern, cpdag, pairs, topological_order
from tearless.graph.record import Record

# A link is a pair of nodes, the lower first. Its mark is the arrow, or None if it is undecided.
Marks = dict[Pair, Pair | None]


class Comparison(NamedTuple):
    """Each pair of columns is one link at most, and so is each lagged edge."""

    shd: int  # extra + missing + reversed
    errors: int  # shd + undecided
    cpdag_shd: int  # links that differ between the two equivalence classes
    fdr: float  # (extra + reversed) / estimated_edges
    tpr: float  # (true_edges - missing - reversed) / true_edges
    fpr: float  # (extra + reversed) / the pairs that the truth leaves unlinked, at most 1
    f1: float  # the harmonic mean of 1 - fdr and tpr
    skeleton_f1: float  # the same, blind to direction
    extra: int
    missing: int
    reversed: int
    undecided: int  # links of both graphs that only one of them directs
    estimated_edges: int
    true_edges: int
    unmatched: tuple[str, ...]  # columns of one graph only: the other counts them as isolated


class _Edges(NamedTuple):
    """Any graph as (lag, source, target). An undecided edge is there both ways."""

    d: int
    names: list[str] | None
    lags: int
    edges: list[tuple[int, int, int]]


def compare(estimate: Any, truth: Any) -> Comparison:
    """Count the errors of `estimate`.

    Each graph is a Record, a Simulation, a labelled square DataFrame, a d x d matrix, or a
    (lags + 1) x d x d stack of them. Columns match by name if both have names, or else by position.
    A pair that a matrix links both ways is one undecided edge, and its diagonal is ignored.
    """
    ours, theirs = _read(estimate), _read(truth)
    place, unmatched = _match(ours.names, ours.d, theirs)
    d, lags = max([ours.d - 1, *place]) + 1, max(ours.lags, theirs.lags)
    found, true = _marks(ours, list(range(ours.d)), d), _marks(theirs, place, d)

    shared = found.keys() & true.keys()
    extra, missing = len(found) - len(shared), len(true) - len(shared)
    differing = [link for link in shared if found[link] != true[link]]
    turned = sum(None not in (found[link], true[link]) for link in differing)
    false, right, total = extra + turned, len(shared) - turned, len(found) + len(true)
    unlinked = d * (d - 1) // 2 + lags * d * d - len(true)
    classes = _class_marks(found, d).items() ^ _class_marks(true, d).items()
    return Comparison(
        shd=extra + missing + turned,
        errors=extra + missing + len(differing),
        cpdag_shd=len({link for link, _ in classes}),
        fdr=false / max(len(found), 1),
        tpr=right / max(len(true), 1),
        fpr=min(false / max(unlinked, 1), 1.0),
        f1=2 * right / total if total else 1.0,
        skeleton_f1=2 * len(shared) / total if total else 1.0,
        extra=extra,
        missing=missing,
        reversed=turned,
        undecided=len(differing) - turned,
        estimated_edges=len(found),
        true_edges=len(true),
        unmatched=unmatched,
    )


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
    X, graph = _numbers(data, "The table"), _read(truth)
    if X.ndim != 2 or np.isinf(X).any() or np.isnan(X).all(axis=0).any():
        raise InputError("The table must have two dimensions, no infinity and no empty column.")
    place, _ = _match(_names(data), X.shape[1], graph)
    if graph.names and (absent := [i for i, k in enumerate(place) if k >= X.shape[1]]):
        raise InputError(f"The table has no column {graph.names[absent[0]]!r}.")
    edges = [(place[i], place[j]) for lag, i, j in graph.edges if lag == 0]
    if not edges:
        raise InputError("Sortability is not defined for a graph without edges.")
    topological_order(X.shape[1], edges)  # Paths must end.
    return X, edges


def _read(graph: Any) -> _Edges:
    graph = graph if hasattr(graph, "shape") else getattr(graph, "truth", graph)
    if isinstance(graph, Record):
        edges = [(edge.lag, edge.source, edge.target) for edge in graph.links]
        edges += [(0, edge.target, edge.source) for edge in graph.links if edge.reason is None]
        return _Edges(len(graph.columns), graph.names, graph.lags, edges)
    names, labels = _names(graph), [str(label) for label in getattr(graph, "axes", [[]])[0]]
    A = _numbers(graph, "A graph")
    if A.ndim not in (2, 3) or A.shape[-1] != A.shape[-2] or not np.isfinite(A).all():
        raise InputError(f"A graph's matrix must be square and finite; this has shape {A.shape}.")
    if names and set(labels) == set(names):
        row = {label: k for k, label in enumerate(labels)}
        A = A[[row[name] for name in names]]
    layers = A if A.ndim == 3 else A[None]
    edges = [
        (lag, i, j) for lag, layer in enumerate(layers) for i, j in pairs(layer) if lag or i != j
    ]
    return _Edges(A.shape[-1], names, len(layers) - 1, edges)


def _numbers(values: Any, what: str) -> Floats:
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold only numbers: {error}.") from error


def _names(frame: Any) -> list[str] | None:
    """A frame's column names. pandas' default numbering is not a naming."""
    labels = list(getattr(frame, "columns", ()))
    return None if labels == list(range(len(labels))) else [str(label) for label in labels]


def _match(names: list[str] | None, d: int, other: _Edges) -> tuple[list[int], tuple[str, ...]]:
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


def _marks(graph: _Edges, place: list[int], d: int) -> Marks:
    marks: Marks = {}
    for i, j in {(lag * d + place[i], place[j]) for lag, i, j in graph.edges}:
        link = (min(i, j), max(i, j))
        marks[link] = None if link in marks else (i, j)
    return marks


def _class_marks(marks: Marks, d: int) -> Marks:
    """The marks of the graph's equivalence class. One with a cycle has none, and stays as it is."""
    directed = [arrow for arrow in marks.values() if arrow]
    undecided = [link for link, arrow in marks.items() if not arrow]
    try:
        pattern = cpdag(d, directed + Pattern(directed, undecided).member())
    except InputError:
        return marks
    arrows: Marks = {(min(arrow), max(arrow)): arrow for arrow in pattern.directed()}
    return arrows | dict.fromkeys(pattern.undecided())
