"""A record stores one member of its equivalence class. This moves it to another."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import product
from typing import TypeVar

from tearless.dag.equations import own_mechanism
from tearless.dag.equivalence import Pair, Pattern, cpdag, reach, topological_order
from tearless.dag.record import Confidence, Edge, Equation, Record
from tearless.errors import InputError

R = TypeVar("R", bound=Record)


def pattern_of(graph: Record, told: Collection[Pair] = ()) -> Pattern:
    """The class of the graph's DAG, which directs the `doubted` edges too.

    Some of those may be `told` how to point. The others give way if they would close a cycle.
    """
    arrows, doubts = {graph.ends(edge) for edge in graph.links if edge.has_head}, doubted(graph)
    for i, j in told:
        stored = Pattern(map(graph.ends, graph.links))
        between = reach([j], stored.children) & reach([i], stored.parents)
        doubts.difference_update(product(between, between))
    arrows |= doubts.union(told)
    ends = map(graph.ends, graph.links)
    return Pattern(sorted(arrows), (e for e in ends if e not in arrows and e[::-1] not in arrows))


def doubted(graph: Record) -> set[Pair]:
    """The arrows of the best DAG's class that are undecided because other classes are likely."""
    rated = {graph.ends(e) for e in graph.links if e.reason is None and e.probability is not None}
    if not rated or _cycle(graph.links):
        return set()
    return rated.intersection(cpdag(len(graph.columns), map(graph.ends, graph.links)).directed())


def refuse_cycle(graph: Record, edges: Iterable[Edge]) -> None:
    if cycle := _cycle(edges):
        path = " -> ".join(repr(graph.label(node)) for node in cycle)
        raise InputError(f"The edges form a cycle: {path}.")


def as_member(graph: R) -> R:
    """The same graph, with its undecided edges stored so that they add no cycle or collider."""
    refuse_cycle(graph, (edge for edge in graph.links if edge.has_head))
    pattern, stored = pattern_of(graph), Pattern(map(graph.ends, graph.links))
    shielded = all(
        k == i or pattern.adjacent(i, k)
        for i, j in map(graph.ends, graph.links)
        if i in pattern.neighbours[j]
        for k in stored.parents[j]
    )
    return graph if shielded and not _cycle(graph.links) else pointed(graph, pattern.member())


def pointed(graph: R, arrows: Iterable[Pair]) -> R:
    """Turn edges until they point like `arrows`, which must leave no cycle.

    Within a class, linear equations over numbers turn exactly: the new weights are those that a
    fit would give. Any other turn leaves the edge without a coefficient, and the weights stale.
    """
    edges = {graph.ends(edge): edge for edge in graph.links}
    wrong = [(j, i) for i, j in arrows if (j, i) in edges]
    if not wrong:
        return graph
    equations = list(graph.equations or ())
    if equations and graph.model == "linear":
        wrong = _turn_covered(graph, edges, equations, wrong)
    for i, j in wrong:
        edge = _turned(edges.pop((i, j)))
        if graph.signed(edge):
            edge = unweighted(edge)
        edges[j, i] = edge
    links = tuple(edges.get(ends) or edges[ends[::-1]] for ends in map(graph.ends, graph.links))
    if wrong:
        return outdated(replace(graph, links=links))
    return replace(graph, links=links, equations=tuple(equations))


def outdated(graph: R) -> R:
    """The graph once its edges have changed: what was fitted to the old ones no longer holds."""
    stale = graph.stale or graph.report.rows > 0
    changes = tuple(change._replace(mechanism=None) for change in graph.changes)
    return replace(graph, equations=None, mechanisms=(), changes=changes, stale=stale)


def unweighted(edge: Edge) -> Edge:
    return edge._replace(weight=1.0, standardized=None, std_error=None, measure="mark", shape=None)


def without_interval(confidence: Confidence | None) -> Confidence | None:
    """What still holds of an edge once its weight has changed."""
    return confidence and confidence._replace(low=None, high=None)


def _turn_covered(
    graph: Record, edges: dict[Pair, Edge], equations: list[Equation], wrong: list[Pair]
) -> list[Pair]:
    """Reverse, in place, edges whose ends share all other parents. Returns those that are left.

    Such reversals lead from any member of a class to any other (Chickering, 1995), and this order
    finds them in few passes.
    """
    place = {j: k for k, j in enumerate(topological_order(len(graph.columns), edges))}
    parents: dict[int, set[int]] = defaultdict(set)
    for i, j in edges:
        parents[j].add(i)

    def turn(x: int, y: int) -> bool:
        if parents[y] != parents[x] | {x} or own_mechanism(graph, x) or own_mechanism(graph, y):
            return False
        if any(change.target in (x, y) for change in graph.changes):
            return False
        if not all(graph.signed(edges[z, y]) for z in parents[y]):
            return False
        _regress_other_way(edges, equations, x, y, parents[x])
        parents[y].remove(x)
        parents[x].add(y)
        return True

    wrong = sorted(wrong, key=lambda edge: (place[edge[1]], -place[edge[0]]))
    while len(left := [edge for edge in wrong if not turn(*edge)]) < len(wrong):
        wrong = left
    return wrong


def _regress_other_way(
    edges: dict[Pair, Edge], equations: list[Equation], x: int, y: int, Z: set[int]
) -> None:
    """From x ~ Z and y ~ x + Z to y ~ Z and x ~ y + Z."""
    ((x0,), (vx,)), ((y0,), (vy,)) = equations[x], equations[y]
    edge = edges.pop((x, y))
    b = edge.weight
    variance = vy + b * b * vx
    back = b * vx / variance
    equations[y] = Equation((y0 + b * x0,), (variance,))
    equations[x] = Equation((x0 - back * (y0 + b * x0),), (vx * vy / variance,))
    for z in Z:
        edges[z, y] = _reweighted(edges[z, y], edges[z, y].weight + b * edges[z, x].weight)
        edges[z, x] = _reweighted(edges[z, x], edges[z, x].weight - back * edges[z, y].weight)
    edges[y, x] = _turned(edge)._replace(
        weight=back,
        standardized=edge.standardized and back * b / edge.standardized,
        std_error=edge.std_error and edge.std_error * abs(back / b),  # The t statistic is the same.
    )


def _reweighted(edge: Edge, weight: float) -> Edge:
    return edge._replace(
        weight=weight,
        standardized=edge.standardized and edge.standardized * weight / edge.weight,
        std_error=None,
        confidence=without_interval(edge.confidence),
    )


def _turned(edge: Edge) -> Edge:
    forward = edge.direction_probability
    if shares := without_interval(edge.confidence):
        shares = shares._replace(forward=shares.backward, backward=shares.forward)
    return edge._replace(
        source=edge.target,
        target=edge.source,
        std_error=None,
        coefficients=None,
        confidence=shares,
        direction_probability=None if forward is None else round(1 - forward, 4),
    )


def _cycle(edges: Iterable[Edge]) -> list[int]:
    sorter: TopologicalSorter[int] = TopologicalSorter()
    for edge in edges:
        if not edge.lag:
            sorter.add(edge.target, edge.source)
    try:
        sorter.prepare()
    except CycleError as error:
        return list(error.args[1])
    return []
