"""The certified global optimum of the l0 score."""

from collections.abc import Iterator
from math import inf, log
from typing import NamedTuple

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.errors import InputError
from tearless.monitor import Monitor
from tearless.scores.gaussian import RESOLUTION
from tearless.scores.parent_sets import Batch, every_family, subset_sums
from tearless.scores.score import Scores
from tearless.search.subsets import OutOfTime, best_order, other_bits

MAX_COLUMNS = 24  # The tables then take 1.7 GiB.
MAX_WORK = 2**31  # parent sets, each counted by the square of a node's mean width
MOST_QUICK, QUICK_WORK = 16, 2**20  # columns, and their work
OWN_WORK = 2**12  # of one family on 1000 rows, under a column's own score


class Optimum(NamedTuple):
    parents: Bools  # m x d
    score: float
    log_dets: Floats  # of each node's residual covariance


def exact(scores: Scores, monitor: Monitor) -> Optimum:
    """The DAG of least score. Raises `OutOfTime` if the monitor's time runs out first."""
    d = scores.gaussian.moments.d
    if d > MAX_COLUMNS:
        raise InputError(f"method='exact' takes at most {MAX_COLUMNS} columns, not {d}.")
    if work(scores) > MAX_WORK:
        raise InputError(
            "method='exact' would have too many parent sets to score. "
            "Use fewer columns, lags or category levels, or forbid some edges."
        )
    return _pooled(scores, monitor) if scores.gaussian.equal_noise else _at(scores, 1.0, monitor)


def is_quick(scores: Scores) -> bool:
    """Whether `exact` takes only a moment: up to 16 Gaussian columns, or 6 others."""
    score = scores.gaussian
    solves = 16 if score.equal_noise else 1
    return score.moments.d <= MOST_QUICK and solves * work(scores) <= QUICK_WORK


def is_feasible(scores: Scores) -> bool:
    """Whether `exact` takes about a minute at most, where columns have scores of their own."""
    return work(scores) <= MAX_WORK / 8


def work(scores: Scores) -> float:
    score = scores.gaussian
    each = np.where(
        scores.is_gaussian, score.widths.mean() ** 2, OWN_WORK * max(score.moments.n / 1000, 1)
    )
    return float(np.exp2(score.constraints.allowed.sum(0).clip(max=100)) @ each)


class _Tangent(NamedTuple):
    """The best DAG at one precision τ. At any other it would score `slope` τ + `rest`."""

    precision: float
    slope: float
    rest: float


def _pooled(scores: Scores, monitor: Monitor) -> Optimum:
    """Branch and bound on the common noise precision τ.

    With N = n × the pooled nodes, N log(mean v) is the least over τ of N (τ mean v - log τ - 1).
    For a fixed τ the score adds up over nodes. Its optimum over DAGs is a minimum of lines in τ,
    so between two solved values it lies above their chord, which bounds all the DAGs in between.
    """
    score = scores.gaussian
    N, found = score.moments.n * score.pooled.sum(), []

    def solve(precision: float) -> _Tangent:
        found.append(dag := _at(scores, precision, monitor))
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


def _at(scores: Scores, precision: float, monitor: Monitor) -> Optimum:
    """The best DAG when the pooled nodes' noise precision is taken as known."""
    score = scores.gaussian
    moments, (allowed, required) = score.moments, score.constraints
    m, d, tie = moments.m, moments.d, 1e-6 * score.price

    def scored(j: int, candidates: Ints) -> Iterator[tuple[Batch, Floats]]:
        needed = required[candidates, j] @ (1 << np.arange(len(candidates)))
        for batch in every_family(scores, j, candidates):
            if monitor.expired():
                raise OutOfTime
            fit = precision * np.exp(batch.log_dets) if score.pooled[j] else batch.log_dets
            values = moments.n * fit + batch.charges
            if needed:
                values[(batch.first + np.arange(len(values))) & needed != needed] = inf
            yield batch, values

    def local(j: int, out: Floats) -> None:
        candidates = allowed[:, j].nonzero()[0]
        bits = other_bits(j, candidates, d)
        for batch, values in scored(j, candidates):
            if len(out) == 2 ** len(bits) and bits.all():  # Sets and places are numbered alike.
                out[batch.first : batch.first + len(values)] = values
            else:
                places = subset_sums(bits[: len(values).bit_length() - 1])
                np.minimum.at(out[bits @ _members(batch.first, bits) :], places, values)

    available, parents, log_dets = np.ones(m, bool), np.zeros((m, d), bool), np.empty(d)
    costs = np.full(d, inf)
    for j in best_order(d, local, tie, monitor)[::-1]:
        available[j] = False
        candidates = (allowed[:, j] & available).nonzero()[0]
        for batch, values in scored(j, candidates):
            if values[S := (values <= values.min() + tie).argmax()] < costs[j] - tie:
                costs[j], log_dets[j] = values[S], batch.log_dets[S]
                parents[candidates, j] = _members(batch.first + S, candidates)
    return Optimum(parents, scores.total(costs, log_dets, precision), log_dets)


def _members(S: int, candidates: Ints) -> Ints:
    return S >> np.arange(len(candidates)) & 1
