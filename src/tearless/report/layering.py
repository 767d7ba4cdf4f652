"""The layers of a drawing and the order within each, as Graphviz's dot chooses them."""

from collections.abc import Iterator, Sequence
from itertools import count, groupby, pairwise
from typing import NamedTuple

from tearless.dag.equivalence import Pair, Pattern, reach


class Layering(NamedTuple):
    """An edge is cut into legs by a bend in each layer that it crosses. Bends are negative."""

    layers: list[list[int]]
    legs: list[Pair]


def layerings(edges: Sequence[Pair]) -> Iterator[Layering]:
    """One for each connected part of a DAG."""
    neighbours = Pattern(undecided=edges).neighbours
    while edges:
        part = reach(edges[0], neighbours)
        yield _layering([edge for edge in edges if edge[0] in part])
        edges = [edge for edge in edges if edge[0] not in part]


def _layering(edges: Sequence[Pair]) -> Layering:
    # dot keeps its own bends to itself, so it is asked twice: for the layers, and then the order.
    depth = {node: k for k, nodes in enumerate(_dot(edges, effort=0.01)) for node in nodes}
    bends, legs = count(-1, -1), list[Pair]()
    for i, j in edges:
        legs += pairwise([i, *(next(bends) for _ in range(depth[i] + 1, depth[j])), j])
    return Layering(_dot(legs, effort=min(1.0, 1000 / len(legs))), legs)


def _dot(edges: Sequence[Pair], effort: float) -> list[list[int]]:
    """The nodes by layer. `effort` scales the work against crossings."""
    from pygraphviz import AGraph

    # Spacing and routing would take most of the time, and are left undone.
    graph = AGraph(directed=True, mclimit=effort, nslimit=0, splines="none")
    graph.node_attr.update(shape="box", label="")
    graph.add_edges_from(edges)
    graph.layout("dot")
    places = {int(node): [float(z) for z in node.attr["pos"].split(",")] for node in graph}
    ordered = sorted(places, key=lambda node: (-places[node][1], places[node][0]))
    return [list(layer) for _, layer in groupby(ordered, lambda node: places[node][1])]
