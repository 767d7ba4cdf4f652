"""The search over causal orders that refines a neural model's graph.

Each node in turn moves to its best place, as in BOSS (Andrews et al. 2023). A move is a chain of
exchanges with neighbours, of which only those across a dependence cost a fit.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from tearless.arrays import Bools
from tearless.neural.search.parents import Families, Family

HOPELESS = 60.0  # A node goes no further once its move has lost this much per 1000 rows.
WORTHWHILE = 0.5  # Smaller gains are the noise of the fits.
KICKS = 3  # nodes thrown to random places at each restart


class State(NamedTuple):
    cost: float
    order: list[int]
    graph: list[Family]  # by node


def search(
    families: Families, order: list[int], parents: Bools, restarts: int, rng: np.random.Generator
) -> list[Family]:
    """The best family of each node, from a DAG `parents` (m x d) that follows `order`."""
    graph, d = [], len(order)
    for j, place in enumerate(np.argsort(order)):
        families.monitor.report("Refining", f"column {j + 1} of {d}")
        start = families.of(j, frozenset(parents[:, j].nonzero()[0].tolist()))
        earlier = _candidates(families, order[:place])
        # Of the three nodes of a pure interaction, the last in any order sees the other two.
        graph.append(families.add_pair(families.select(start, earlier), earlier))
    best = _settle(families, State(sum(family.cost for family in graph), order, graph))
    for restart in range(restarts):
        if families.monitor.expired():
            break
        families.monitor.report("Refining", f"restart {restart + 1} of {restarts}")
        state = best
        for node, place in rng.integers(d, size=(KICKS, 2)).tolist():
            distance = place - state.order.index(node)
            path = _slide(families, state, node, 1 if distance > 0 else -1)
            state = [state, *islice(path, abs(distance))][-1]
        state = _settle(families, state)
        if state.cost < best.cost:
            best = state
    return best.graph


def _settle(families: Families, state: State) -> State:
    """Move the nodes in turn until none gains."""
    d, resting, node = len(state.order), 0, 0
    hopeless = HOPELESS * max(families.X.shape[1] / 1000, 1)
    while resting < d and not families.monitor.expired():
        best = state
        for way in (-1, 1):
            for moved in _slide(families, state, node, way):
                if moved.cost < best.cost - WORTHWHILE:
                    best = moved
                elif moved.cost > state.cost + hopeless:
                    break
        resting = resting + 1 if best is state else 0
        state, node = best, (node + 1) % d
    return state


def _slide(families: Families, state: State, node: int, way: int) -> Iterator[State]:
    """The states that moving `node` one way passes through, until a required edge stops it."""
    cost, order, graph = state
    place = order.index(node)
    while 0 <= place + way < len(order) and not families.monitor.expired():
        left = min(place, place + way)
        a, b = order[left : left + 2]
        if families.constraints.required[a, b]:
            return
        order, graph, place = [*order[:left], b, a, *order[left + 2 :]], list(graph), place + way
        cost -= graph[a].cost + graph[b].cost
        options = [families.add(graph[a], b)]
        if a in graph[b].parents:
            options.append(families.inherit(graph[a], graph[b]))
            orphan = families.of(b, graph[b].parents - {a})
            graph[b] = families.select(orphan, _candidates(families, order[:left]))
        for option in filter(None, options):
            found = families.select(option, _candidates(families, order[: left + 1]))
            graph[a] = min(graph[a], found, key=lambda family: family.cost)
        cost += graph[a].cost + graph[b].cost
        yield State(cost, order, graph)


def _candidates(families: Families, earlier: list[int]) -> Bools:
    """The earlier nodes, and all lagged ones."""
    candidates = np.arange(families.layout.m) >= families.layout.d
    candidates[earlier] = True
    return candidates
