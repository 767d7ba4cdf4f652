"""How far one graph is from another."""

from typing import Any, NamedTuple

from tearless.dag.conditions import as_parents
from tearless.dag.edge_list import EdgeList, edge_list, matched, unwrapped
from tearless.dag.equivalence import Pair, Pattern, cpdag
from tearless.dag.record import Record
from tearless.errors import InputError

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


def compare(estimate: Any, truth: Any) -> Comparison:
    """Count the errors of `estimate`.

    Each graph is a Record, a Simulation, a labelled square DataFrame, a d x d matrix, or a
    (lags + 1) x d x d stack of them. Columns match by name if both have names, or else by position.
    A pair that a matrix links both ways is one undecided edge, and its diagonal is ignored.
    The classes are those that the truth's conditions leave or, if it has none, the estimate's.
    """
    ours, theirs = edge_list(estimate), edge_list(truth)
    place, unmatched = matched(ours.names, ours.d, theirs)
    d, lags = max([ours.d - 1, *place]) + 1, max(ours.lags, theirs.lags)
    found, true = _marks(ours, list(range(ours.d)), d), _marks(theirs, place, d)

    shared = found.keys() & true.keys()
    extra, missing = len(found) - len(shared), len(true) - len(shared)
    differing = [link for link in shared if found[link] != true[link]]
    turned = sum(None not in (found[link], true[link]) for link in differing)
    false, right, total = extra + turned, len(shared) - turned, len(found) + len(true)
    unlinked = d * (d - 1) // 2 + lags * d * d - len(true)
    hits = _hits(truth, place, (lags + 1) * d) or _hits(estimate, list(range(d)), (lags + 1) * d)
    our_class = _class_marks(_marks(edge_list(estimate, True), list(range(ours.d)), d), d, hits)
    true_class = _class_marks(_marks(edge_list(truth, True), place, d), d, hits)
    return Comparison(
        shd=extra + missing + turned,
        errors=extra + missing + len(differing),
        cpdag_shd=len({link for link, _ in our_class.items() ^ true_class.items()}),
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


def _marks(graph: EdgeList, place: list[int], d: int) -> Marks:
    marks: Marks = {}
    for i, j in {(lag * d + place[i], place[j]) for lag, i, j in graph.edges}:
        link = (min(i, j), max(i, j))
        marks[link] = None if link in marks else (i, j)
    return marks


def _hits(graph: Any, place: list[int], first: int) -> list[Pair]:
    graph = unwrapped(graph)
    return as_parents(graph, place, first) if isinstance(graph, Record) else []


def _class_marks(marks: Marks, d: int, hits: list[Pair]) -> Marks:
    """The marks of the graph's equivalence class. One with a cycle has none, and stays as it is."""
    directed = [arrow for arrow in marks.values() if arrow]
    undecided = [link for link, arrow in marks.items() if not arrow]
    try:
        pattern = cpdag(d, hits + directed + Pattern(directed, undecided).member())
    except InputError:
        return marks
    arrows: Marks = {(min(arrow), max(arrow)): arrow for arrow in {*pattern.directed()} - {*hits}}
    return arrows | dict.fromkeys(pattern.undecided())
