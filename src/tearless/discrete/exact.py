"""The certified global optimum of the l0 score."""

from functools import partial
from math import exp, inf, log
from typing import NamedTuple

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.discrete.score import RESOLUTION, Score
from tearless.discrete.subsets import OutOfTime, best_order, other_bits
from tearless.errors import InputError
from tearless.jit import kernel
from tearless.monitor import Monitor

MAX_COLUMNS = 24  # The tables then take 1.7 GiB.
MAX_WORK = 2**31  # parent sets, each counted by the square of a node's mean width
QUICK_WORK = 2**20


class Optimum(NamedTuple):
    parents: Bools  # m x d
    score: float
    log_dets: Floats  # of each node's residual covariance


def exact(score: Score, monitor: Monitor) -> Optimum:
    """The DAG of least score. Raises `OutOfTime` if the monitor's time runs out first."""
    d = score.moments.d
    if d > MAX_COLUMNS:
        raise InputError(f"method='exact' takes at most {MAX_COLUMNS} columns, not {d}.")
    if _work(score) > MAX_WORK:
        raise InputError(
            "method='exact' would have too many parent sets to score. "
            "Use fewer columns, lags or category levels, or forbid some edges."
        )
    return _pooled(score, monitor) if score.pooled.any() else _at(score, 1.0, monitor)


def is_quick(score: Score) -> bool:
    """Whether `exact` takes no longer than a search would: up to 16 plain columns."""
    solves = 16 if score.pooled.any() else 1
    return score.moments.d <= 16 and solves * _work(score) <= QUICK_WORK


def _work(score: Score) -> float:
    candidates = score.constraints.allowed.sum(0).clip(max=100)
    return float(np.exp2(candidates).sum() * score.widths.mean() ** 2)


class _Tangent(NamedTuple):
    """The best DAG at one precision τ. At any other it would score `slope` τ + `rest`."""

    precision: float
    slope: float
    rest: float


def _pooled(score: Score, monitor: Monitor) -> Optimum:
    """Branch and bound on the common noise precision τ.

    With N = n × the pooled nodes, N log(mean v) is the least over τ of N (τ mean v - log τ - 1).
    For a fixed τ the score adds up over nodes. Its optimum over DAGs is a minimum of lines in τ,
    so between two solved values it lies above their chord, which bounds all the DAGs in between.
    """
    N, found = score.moments.n * score.pooled.sum(), []

    def solve(precision: float) -> _Tangent:
        found.append(dag := _at(score, precision, monitor))
        v = np.exp(dag.log_dets[score.pooled]).mean()
        return _Tangent(precision, N * v, dag.score - N * log(v))

    # No DAG leaves more variance than the empty one, or less than regressions on everything.
    C, own = score.moments.C, score.moments.starts[: score.moments.d][score.pooled]
    inverse = np.linalg.inv(C + np.diag(RESOLUTION * C.diagonal())).diagonal()[own]
    least = np.maximum(1 / inverse, RESOLUTION * C.diagonal()[own]).mean()
    spans = [(solve(1 / C.diagonal()[own].mean()), solve(2 / least))]
    while spans:
        a, b = spans.pop()
        if not a.slope > b.slope:
            continue
        at_a, at_b = a.slope * a.precision + a.rest, b.slope * b.precision + b.rest
        chord = (at_b - at_a) / (b.precision - a.precision)
        tau = np.clip(N / max(chord, b.slope), a.precision, b.precision)
        bound = at_a + chord * (tau - a.precision) - N * (log(tau) + 1)
        if bound < min(dag.score for dag in found) - 1e-6 * score.price:
            crossing = (b.rest - a.rest) / (a.slope - b.slope)
            if a.precision < crossing < b.precision:
                middle = solve(crossing)
                spans += [(a, middle), (middle, b)]
    return min(found, key=lambda dag: dag.score)


def _at(score: Score, precision: float, monitor: Monitor) -> Optimum:
    """The best DAG when the pooled nodes' noise precision is taken as known."""
    m, d = score.moments.m, score.moments.d
    tie = 1e-6 * score.price
    scan = partial(_scan, score, precision, tie, monitor)
    available, parents, log_dets = np.ones(m, bool), np.zeros((m, d), bool), np.empty(d)

    def local(j: int, scores: Floats) -> None:
        scan(j, available, scores)

    for j in best_order(d, local, tie, monitor)[::-1]:
        available[j] = False
        chosen, log_dets[j] = scan(j, available, np.empty(0))
        parents[chosen, j] = True
    return Optimum(parents, score.total(parents, log_dets), log_dets)


def _scan(
    score: Score,
    precision: float,
    tie: float,
    monitor: Monitor,
    j: int,
    available: Bools,
    scores: Floats,
) -> tuple[Ints, float]:
    """Score j on each set of available parents. Returns the best set, and its log-determinant."""
    moments, (allowed, required), (costs, row) = score.moments, score.constraints, score.costs
    nodes = (allowed[:, j] & available).nonzero()[0]
    bits = 1 << np.arange(len(nodes))
    blocks = [moments.starts[j] + np.arange(moments.outputs[j])]
    blocks += [np.arange(moments.starts[i], moments.starts[i + 1]) for i in nodes]
    columns, ends = np.concatenate(blocks), np.cumsum([len(block) for block in blocks])
    stack = np.empty((len(nodes) + 2, 2, len(columns), len(columns)))
    stack[0, 0] = moments.C[np.ix_(columns, columns)]
    stack[0, 1] = np.diag(stack[0, 0].diagonal())
    constants = np.array([moments.n, precision * score.pooled[j], tie])
    slots, needed = other_bits(j, nodes, moments.d), int(bits @ required[nodes, j])
    prices, totals = costs[row[j], nodes], np.zeros((len(nodes) + 1, 3))
    best = np.array([inf, 0, 0])
    step = 1 + int(2**21 / score.widths.mean() ** 3)
    for first in range(0, 2 ** len(nodes), step):
        sets = first, min(first + step, 2 ** len(nodes)), needed
        _score_sets(
            stack, ends, prices, slots, score.crowding, constants, *sets, totals, scores, best
        )
        if monitor.expired():
            raise OutOfTime
    return nodes[int(best[1]) & bits > 0], float(best[2])


@kernel
def _score_sets(
    stack: Floats,
    ends: Ints,
    prices: Floats,
    slots: Ints,
    H: Floats,
    constants: Floats,
    first: int,
    last: int,
    needed: int,
    totals: Floats,
    scores: Floats,
    best: Floats,
) -> None:
    """Count through the parent sets. Each is an earlier one plus its own lowest node.

    `stack[k]` holds, for the current set's k highest nodes, the residual covariance of the child
    and of all lower nodes, and the same for the residuals' rounding error. `totals[k]` holds their
    price, columns and slot. Half the sets need only the child's block, so a set costs O(1).
    """
    n, precision, tie, w = constants[0], constants[1], constants[2], ends[0]
    for S in range(first, last):
        k, low, rest = 0, 0, S
        while rest:
            k, rest = k + 1, rest & rest - 1
        if S:
            while not S >> low & 1:
                low += 1
            _eliminate(stack, k - 1, k, ends[low + 1], ends[low])
            totals[k, 0] = totals[k - 1, 0] + prices[low]
            totals[k, 1] = totals[k - 1, 1] + ends[low + 1] - ends[low]
            totals[k, 2] = totals[k - 1, 2] + slots[low]
        if S & needed != needed:
            continue
        log_det, level = 0.0, k
        for c in range(w - 1, -1, -1):
            log_det += log(max(stack[level, 0, c, c], RESOLUTION * stack[level, 1, c, c]))
            if c:
                _eliminate(stack, level, len(stack) - 1, c + 1, c)
                level = len(stack) - 1
        K, slot = int(totals[k, 1]), int(totals[k, 2])
        value = n * (precision * exp(log_det) if precision else log_det)
        value += totals[k, 0] + H[K + w] - H[K] - H[w]
        if len(scores):
            scores[slot] = min(scores[slot], value)
        if value < best[0] - tie:
            best[0], best[1], best[2] = value, S, log_det


@kernel
def _eliminate(stack: Floats, source: int, target: int, high: int, low: int) -> None:
    """Regress the columns before `low` on those from `low` to `high`. Lower triangles only."""
    for c in range(high - 1, low - 1, -1):
        v, noise = stack[source, 0, c, c], stack[source, 1, c, c]
        inverse = 1 / v if v > RESOLUTION * noise else 0.0
        for a in range(c):
            f = stack[source, 0, c, a] * inverse
            g = stack[source, 1, c, a] - f * noise
            for b in range(a + 1):
                x, y = stack[source, 0, c, b], stack[source, 1, c, b]
                stack[target, 0, a, b] = stack[source, 0, a, b] - f * x
                stack[target, 1, a, b] = stack[source, 1, a, b] - f * y - g * x * inverse
        source = target
