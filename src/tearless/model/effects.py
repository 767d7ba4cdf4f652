"""The sum over the paths of a linear model, in all the DAGs that a graph stands for."""

from typing import NamedTuple

import numpy as np

from tearless.arrays import Floats
from tearless.dag.adjustment import joining_sets
from tearless.dag.equivalence import Pattern, reach
from tearless.dag.members import pattern_of
from tearless.dag.record import Record
from tearless.errors import InputError
from tearless.model.system import System

_ROUNDING = 1e-9


class Total(NamedTuple):
    """How far the effect moves when the cause is raised by one unit.

    The range is over the ways in which the undecided edges can point. It is no confidence interval.
    """

    value: float | None  # None if it depends on how they point
    low: float
    high: float
    undecided: bool


def total_effect(graph: Record, cause: str, effect: str, lag: int = 0) -> Total:
    """The effect along all paths in a linear graph, `lag` steps after the cause is raised once."""
    x, y = graph.position(cause), graph.position(effect)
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
        return Total(None, low, high, True)
    return Total(high, high, high, False)


def _possible_responses(graph: Record, system: System, pattern: Pattern, x: int) -> Floats:
    """A row per parent set that x may have: each column's coefficient on x given those parents.

    That is the total effect in any DAG which gives x those parents (Maathuis et al., 2009).
    """
    joining = joining_sets(graph, pattern, x, pattern.neighbours[x])
    parent_sets = [nodes | pattern.parents[x] for nodes in joining]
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
