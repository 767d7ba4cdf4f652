"""The best DAG by dynamic programming over subsets of the nodes (Silander and Myllymäki 2006).

A subset is a bit mask. Every local score that adds up over nodes will do.
"""

from collections.abc import Callable
from math import inf

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.jit import bare_kernel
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
    best = np.full(2**d, inf)  # [S]: the best score of a DAG on S
    best[0] = 0.0
    for first in range(0, 2**d, _SLICE):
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


@bare_kernel
def least_over_subsets(scores: Floats) -> None:
    """Replace each set's score by the least of its subsets'."""
    for S in range(len(scores)):  # The lowest bits, whose blocks are too short to vectorise.
        scores[S] = min(scores[S], scores[S & ~8], scores[S & ~4], scores[S & ~2], scores[S & ~1])
    bit = 16
    while bit < len(scores):
        for block in range(0, len(scores), 2 * bit):
            without, with_it = scores[block : block + bit], scores[block + bit : block + 2 * bit]
            for S in range(bit):
                with_it[S] = min(with_it[S], without[S])
        bit *= 2


@bare_kernel
def _without(S: int, j: int) -> int:
    """S among the nodes other than j."""
    return S >> j + 1 << j | S & (1 << j) - 1


@bare_kernel
def _best_dags(within: Floats, best: Floats, first: int, last: int) -> None:
    """Every DAG has a sink, which is free to take its best parents.

    The sets come in blocks that share their high nodes. Such a sink serves a whole block at once.
    """
    low = min(len(within), 5)
    for start in range(first, last, 1 << low):
        block = best[start : start + (1 << low)]
        for j in range(low, len(within)):
            if start >> j & 1:
                rest, own = best[start ^ 1 << j :], within[j, _without(start, j) :]
                for k in range(len(block)):
                    block[k] = min(block[k], rest[k] + own[k])
        for S in range(start, start + len(block)):
            for j in range(low):
                if S >> j & 1:
                    best[S] = min(best[S], best[S ^ 1 << j] + within[j, _without(S, j)])
