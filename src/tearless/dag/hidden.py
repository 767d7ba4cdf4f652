"""A graph's hidden causes: their loadings, and the DAG in which they are nodes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np

from tearless.arrays import Floats
from tearless.dag.column import Column
from tearless.dag.equations import coefficients
from tearless.dag.members import R
from tearless.dag.record import Edge, Equation, Factors, Record, nonzero
from tearless.mechanisms import Mechanism
from tearless.wording import counted

SHOWN = 0.1  # the least standardised loading that pictures and other programs' files have


def starts(graph: Record) -> list[int]:
    """Where each node's encoded columns begin, lagged nodes too, and where the last ends."""
    return [0, *accumulate(column.width for column in graph.columns * (graph.lags + 1))]


def factors_of(graph: Record, columns: Sequence[int]) -> Factors | None:
    """The factors, for a graph of these columns in this order."""
    if not (factors := graph.hidden_factors):
        return None
    at, d = starts(graph), len(graph.columns)
    nodes = (lag * d + j for lag in range(graph.lags + 1) for j in columns)
    cells = [c for i in nodes for c in range(at[i], at[i + 1])]

    def taken(row: Sequence[float]) -> tuple[float, ...]:
        return tuple(row[c] for c in cells)

    means, deviations, *matrices = factors
    return Factors(taken(means), taken(deviations), *(tuple(map(taken, M)) for M in matrices))


def hidden_links_of(graph: Record, columns: Sequence[int]) -> tuple[Edge, ...]:
    """The hidden links, for a graph of these columns in this order."""
    new, links = {old: k for k, old in enumerate(columns)}, []
    for edge in graph.hidden_links:
        if edge.source in new and edge.target in new:
            i, j = sorted([new[edge.source], new[edge.target]])
            links.append(edge._replace(source=i, target=j))
    return tuple(sorted(links, key=graph.ends))


def factor_names(graph: Record) -> list[str]:
    rank = len(graph.hidden_factors.scores) // (graph.lags + 1) if graph.hidden_factors else 0
    return [_unused(graph, f"F{k + 1}") for k in range(rank)]


def loadings(graph: Record) -> Floats:
    """Each factor's direct effect on each encoded column, in its units. Lagged factors follow."""
    assert graph.hidden_factors
    at, B = starts(graph), np.array(graph.hidden_factors.covariances)
    G = B[:, : at[len(graph.columns)]].copy()
    for edge in graph.links:
        if edge.coefficients or graph.signed(edge):
            i, j = graph.ends(edge)
            G[:, at[j] : at[j + 1]] -= B[:, at[i] : at[i + 1]] @ coefficients(edge)
    return G


def standardized_loadings(graph: Record) -> Floats:
    """d x rank, in standard deviations. A category has the largest size of any of its levels."""
    d, rank = len(graph.columns), len(factor_names(graph))
    if not graph.hidden_factors:
        return np.zeros((d, 0))
    at, G = starts(graph)[:d], loadings(graph)[:rank]
    G /= graph.hidden_factors.deviations[: G.shape[1]]
    nominal = [column.kind == "category" for column in graph.columns]
    return np.where(nominal, np.maximum.reduceat(np.abs(G), at, axis=1), G[:, at]).T


def explicit(graph: R, least: float = 0.0, links: bool = True) -> R:
    """The DAG with a further column for each factor and, if `links`, for each hidden link.

    Factors act only on the columns whose standardised loading is at least `least` in size.
    """
    shared, names, d = graph.hidden_links if links else (), factor_names(graph), len(graph.columns)
    if not (shared or names):
        return graph
    edges, equations = _shared_causes(graph, shared, d + len(names))
    edges = [*graph.links, *_factor_edges(graph, least), *edges]
    names += [_unused(graph, "U_{}_{}".format(*graph.labels(link))) for link in shared]

    def moved(mechanism: Mechanism | None) -> Mechanism | None:
        parents = (i + i // d * len(names) for i in mechanism.parents) if mechanism else ()
        return mechanism and mechanism._replace(parents=tuple(parents))

    normal = [Equation((0.0,), (1.0,))] * len(names)
    return replace(
        graph,
        columns=graph.columns + tuple(Column(name, hidden=True) for name in names),
        links=tuple(edges),
        equations=graph.equations and (*equations, *normal),
        mechanisms=graph.mechanisms and (*map(moved, graph.mechanisms), *[None] * len(names)),
        hidden_links=() if links else graph.hidden_links,
        hidden_factors=None,
    )


def _factor_edges(graph: Record, least: float) -> Iterator[Edge]:
    """From the factors, which follow the columns. Their lags have no size to reach a `least`."""
    if not graph.hidden_factors:
        return
    at, sizes, G = starts(graph), standardized_loadings(graph), loadings(graph)
    d, rank = sizes.shape
    for row, effects in enumerate(G[:rank] if least else G):
        lag, k = divmod(row, rank)
        for j in np.flatnonzero(np.abs(sizes[:, k]) >= least).tolist():
            edge = _edge(graph, d + k, j, effects[at[j] : at[j + 1]])
            yield edge._replace(lag=lag, standardized=None if lag else float(sizes[j, k]))


def _shared_causes(
    graph: Record, links: Sequence[Edge], first: int
) -> tuple[list[Edge], list[Equation]]:
    """The edges from a node for each link, numbered from `first`, and the equations beside them.

    Such a node takes its share of each end's noise, and some noise must remain.
    """
    edges, equations, load = [], list(graph.equations or ()), np.zeros(len(graph.columns))
    for link in links:
        load[[link.source, link.target]] += abs(link.weight)
    for node, link in enumerate(links, first):
        for j, sign in (link.source, 1), (link.target, np.sign(link.weight)):
            if not graph.equations:
                edges.append(Edge(node, j, 1.0, "given", measure="mark"))
                continue
            share = abs(link.weight) / max(load[j] / 0.99, 1) * graph.signed(link)
            taken = share * np.array(graph.equations[j].variance)
            edges.append(_edge(graph, node, j, sign * taken**0.5))
            left = tuple((equations[j].variance - taken).tolist())
            equations[j] = equations[j]._replace(variance=left)
    return edges, equations


def _edge(graph: Record, source: int, j: int, weights: Floats) -> Edge:
    if graph.columns[j].kind != "category":
        return Edge(source, j, nonzero(weights[0]), "given")
    size = nonzero(np.linalg.norm(weights))
    return Edge(source, j, size, "given", coefficients=(tuple(weights.tolist()),))


def _unused(graph: Record, name: str) -> str:
    while name in graph.names:
        name += "_"
    return name


def factor_notices(graph: Record) -> list[str]:
    if not (rank := len(factor_names(graph))):
        return []
    return [
        f"The edges hold given {counted(rank, 'hidden factor')} of many columns, and are "
        "straight lines. `factors=0` fits the table without any."
    ]


def unexplained(graph: Record, missed: Sequence[Edge]) -> tuple[Edge, ...]:
    """The `missed` links, less those with which a DAG would imitate one of the hidden links."""
    both_ways = [pair for link in graph.hidden_links for pair in (link[:2], link[1::-1])]
    arrows = [graph.ends(edge) for edge in graph.links]
    imitations = {frozenset((a, y)) for x, y in both_ways for a, j in arrows if j == x}
    imitations |= set(map(frozenset, both_ways))
    return tuple(edge for edge in missed if frozenset(graph.ends(edge)) not in imitations)
