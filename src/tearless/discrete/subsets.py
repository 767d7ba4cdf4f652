"""The best DAG by dynamic programming over subsets of the nodes (Silander and Myllymäki 2006).

A subset is a bit mask. Every local score that adds up over nodes will do.
"""

from collections.abc import Callable
from math import inf

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.jit import kernel
from tearless.monitor import Monitor

_SLICE = 2**20


class OutOfTime(Exception):
    """The time limit passed before the optimum was proved."""


def other_bits(j: int, nodes: Ints, d: int) -> Ints:
    """Each node's bit among the d - 1 nodes other than j. A lagged node has none."""
    return np.where(nodes < d, 1 << np.minimum(nodes - (nodes > j), d), 0)


def best_order(d: int, local: Callable[[int, Floats], None], tie: float, monitor: Monitor) -> Ints:
    """An order in which the nodes' best parents make the best DAG.

    `local(j, scores)` writes j's score for each set of parents, at the sum of their `other_bits`.
    Scores within `tie` are equal, so that rounding error does not choose among equivalent DAGs.
    """
    within = np.empty((d, 2 ** (d - 1)))  # [j, S]: j's best score with parents in S
    for j in range(d):
        monitor.report("Scoring parent sets", f"column {j + 1} of {d}")
        within[j] = inf
        local(j, within[j])
        least_over_subsets(within[j])
    best = np.zeros(2**d)  # [S]: the best score of a DAG on S
    for first in range(1, 2**d, _SLICE):
        _best_dags(within, best, first, min(first + _SLICE, 2**d))
        if monitor.expired():
            raise OutOfTime
    order, S = np.empty(d, np.int64), 2**d - 1
    for place in reversed(range(d)):
        order[place] = next(
            j
            for j in reversed(range(d))
            if S >> j & 1 and best[S ^ 1 << j] + within[j, _without(S, j)] <= best[S] + tie
        )
        S ^= 1 << int(order[place])
    return order


@kernel
def least_over_subsets(scores: Floats) -> None:
    """Replace each set's score by the least of its subsets'."""
    bit = 1
    while bit < len(scores):
        for block in range(0, len(scores), 2 * bit):
            for S in range(block, block + bit):
                scores[S + bit] = min(scores[S + bit], scores[S])
        bit *= 2


@kernel
def _without(S: int, j: int) -> int:
    """S among the nodes other than j."""
    return S >> j + 1 << j | S & (1 << j) - 1


@kernel
def _best_dags(within: Floats, best: Floats, first: int, last: int) -> None:
    """Every DAG has a sink, which is free to take its best parents."""
    for S in range(first, last):
        least = inf
        for j in range(len(within)):
            if S >> j & 1:
                least = min(least, best[S ^ 1 << j] + within[j, _without(S, j)])
        best[S] = least
