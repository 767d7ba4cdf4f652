"""The best of two DAGs, part by part.

On many columns each local optimum is wrong in a few places, and two are seldom wrong in the same.
"""

from typing import Literal, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tearless.arrays import Floats, Ints


class Dag(NamedTuple):
    edges: Ints  # 2 rows: parents, and children
    costs: Floats  # of each child's family


def relinked(before: Ints, after: Ints, d: int) -> Ints:
    """The nodes below d whose links differ between two lists of edges, directions aside."""
    nodes = np.unique(_difference(np.sort(before, axis=0), np.sort(after, axis=0)))
    return nodes[nodes < d]


def in_triangles(edges: Ints, m: int, d: int) -> Ints:
    """The nodes below d that have two linked neighbours."""
    linked = (graph := _graph(edges, m)) + graph.T
    return np.flatnonzero((linked[:d] @ linked * linked[:d]).sum(axis=1))


def recombined(a: Dag, b: Dag, m: int, tie: float) -> Dag:
    """Each group of families that differ together, from the DAG in which it costs less.

    A group is held together by the edges that differ, and by any cycle that its choice would close.
    """
    ties = _difference(a.edges, b.edges)
    differing = np.unique(ties[1])
    ties = ties[:, np.isin(ties[0], differing)]
    while True:
        group = _components(ties, m, "weak")[: len(a.costs)]
        from_b = np.bincount(group, a.costs - b.costs)[group] > tie
        edges = np.hstack([a.edges[:, ~from_b[a.edges[1]]], b.edges[:, from_b[b.edges[1]]]])
        cycle = _components(edges, m, "strong")
        if cycle.max() + 1 == m:
            return Dag(edges, np.where(from_b, b.costs, a.costs))
        member = np.empty(m, np.int64)
        member[cycle[differing]] = differing
        ties = np.hstack([ties, [differing, member[cycle[differing]]]])


def _difference(a: Ints, b: Ints) -> Ints:
    """The edges that only one of two lists has."""
    return np.array(np.divmod(np.setxor1d(a[0] << 32 | a[1], b[0] << 32 | b[1], True), 1 << 32))


def _graph(edges: Ints, m: int) -> csr_array:
    return csr_array((np.ones(edges.shape[1]), tuple(edges)), (m, m))


def _components(edges: Ints, m: int, connection: Literal["weak", "strong"]) -> Ints:
    from scipy.sparse.csgraph import connected_components  # A narrow table is spared the import.

    return connected_components(_graph(edges, m), connection=connection)[1].astype(np.int64)
