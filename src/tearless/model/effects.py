"""The total effect of one column on another, over all the DAGs that a graph stands for."""

from typing import NamedTuple

import numpy as np

from tearless.arrays import Floats
from tearless.dag.equivalence import Pattern, reach
from tearless.dag.members import pattern_of
from tearless.dag.record import Record
from tearless.dag.sketch import MAX_LAG
from tearless.errors import InputError
from tearless.model.system import System
from tearless.options.declare import number

_MAX_PARENT_SETS = 4096
_ROUNDING = 1e-9


class Effect(NamedTuple):
    """How far the effect moves when the cause is raised by one unit.

    The range is over the ways in which the undecided edges can point. It is no confidence interval.
    """

    value: float | None  # None if it depends on how they point
    low: float
    high: float
    undecided: bool


def total_effect(graph: Record, cause: str, effect: str, lag: int = 0) -> Effect:
    """The effect along all paths in a linear graph, `lag` steps after the cause is raised once."""
    x, y = graph.position(cause), graph.position(effect)
    _check(graph, x, y, lag)
    system, pattern = System(graph, "A total effect"), pattern_of(graph)
    if pattern.neighbours[x]:
        response = _possible_responses(graph, system, pattern, x)
    else:
        response = np.zeros((1, system.size))
        response[0, system.blocks[x]] = 1.0
        system.propagate(response)
    with np.errstate(over="ignore", invalid="ignore"):
        for _ in range(lag):
            system.advance(response)
            system.propagate(response)
    values = response[:, system.blocks[y]]
    if not np.isfinite(values).all():
        raise InputError(f"The fitted series is unstable: the effect overflows by lag {lag}.")
    low, high = float(values.min()), float(values.max())
    if high - low > _ROUNDING * max(-low, high):
        return Effect(None, low, high, True)
    return Effect(high, high, high, False)


def _check(graph: Record, x: int, y: int, lag: int) -> None:
    number(0, MAX_LAG, whole=True)("lag", lag)
    if graph.model != "linear":
        raise InputError(
            f"In a {graph.model} graph an effect is no single number: it depends on the other "
            "columns." + " Compare simulations under interventions." * (graph.model != "nonlinear")
        )
    if lag and not graph.lags:
        raise InputError("lag needs a graph that was learnt with lags.")
    if x == y and not lag:
        raise InputError(f"{graph.label(x)!r} is both the cause and the effect.")
    for j in (x, y):
        if graph.columns[j].kind == "category":
            raise InputError(
                f"{graph.label(j)!r} is a category, so the effect is no single number. "
                "Compare simulations under interventions."
            )


def _possible_responses(graph: Record, system: System, pattern: Pattern, x: int) -> Floats:
    """A row per parent set that x may have: each column's coefficient on x given those parents.

    That is the total effect in any DAG which gives x those parents (Maathuis et al., 2009).
    """
    parent_sets = _parent_sets(pattern, x, system.order, graph.label(x))
    L, column = _loadings(graph, system, pattern, x), system.blocks[x].start
    sizes = np.linalg.norm(L, axis=0)
    unit = L / np.where(sizes > 0, sizes, 1.0)
    columns = np.arange(system.q)
    own = np.empty((len(parent_sets), len(L)))  # what is left of x, given each set
    for k, parents in enumerate(parent_sets):
        # Lagged parents load on none of the present noise, so they are adjusted for already.
        present = [i for i in parents if i < len(graph.columns)]
        P = unit[:, [c for i in present for c in columns[system.blocks[i]]]]
        own[k] = L[:, column] - P @ np.linalg.lstsq(P, L[:, column])[0]
    size = np.linalg.norm(own, axis=1, keepdims=True)
    if size.min() <= _ROUNDING * sizes[column]:
        raise InputError(f"{graph.label(x)!r} is an exact function of its neighbours.")
    correlations = own @ unit / size
    return np.where(np.abs(correlations) > _ROUNDING, correlations * sizes / size, 0.0)


def _parent_sets(pattern: Pattern, x: int, order: list[int], name: str) -> list[set[int]]:
    """Neighbours can join x's parents if that makes no collider at x and no triangle through it.

    So they are all linked, and each brings along its own parents among the neighbours.
    """
    neighbours, found = pattern.neighbours[x], [set[int]()]
    for i in filter(neighbours.__contains__, order):
        linked = pattern.neighbours[i] | pattern.parents[i]
        needed = pattern.parents[i] & neighbours
        found += [others | {i} for others in found if needed <= others <= linked]
        if len(found) > _MAX_PARENT_SETS:
            raise InputError(
                f"The undecided edges at {name!r} can point in over {_MAX_PARENT_SETS} ways. "
                "Settle some of them with knowledge."
            )
    return [joining | pattern.parents[x] for joining in found]


def _loadings(graph: Record, system: System, pattern: Pattern, x: int) -> Floats:
    """Each column in terms of independent unit noises, a row each, so that LᵀL is a covariance.

    Only the noises that reach x or its neighbours are needed.
    """
    stored = Pattern((edge.source, edge.target) for edge in graph.links if not edge.lag)
    sources = reach([x, *pattern.neighbours[x]], stored.parents)
    L, row = np.zeros((sum(graph.columns[j].width for j in sources), system.size)), 0
    means = np.pad(system.intercepts, (0, system.size - system.q))
    system.propagate(means)
    for j in system.order:
        block, width = system.blocks[j], graph.columns[j].width
        L[:, block] = system.drive(j, L)
        if j not in sources:
            continue
        noise = np.diag(system.variances[block])
        # The covariance of a category's indicators follows from their shares.
        if width > 1 and not graph.lags:
            p = means[block]
            noise = np.diag(p) - np.outer(p, p) - L[:, block].T @ L[:, block]
        elif width > 1 and pattern.neighbours[j]:
            raise InputError(
                f"In a time series, the undecided edges at the category {graph.label(j)!r} must be "
                "settled with knowledge before this effect can be found."
            )
        values, vectors = np.linalg.eigh(noise)
        L[row : row + width, block] = (vectors * np.sqrt(values.clip(min=0))).T
        row += width
    return L
