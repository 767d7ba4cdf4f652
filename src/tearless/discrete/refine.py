"""From a method's weights to the best DAG that a search over orders finds."""

from collections.abc import Iterator
from math import inf, log
from typing import NamedTuple

import numpy as np

from tearless.arrays import Bools, Floats
from tearless.discrete import starts
from tearless.discrete.exact import exact, is_quick
from tearless.discrete.score import Score
from tearless.discrete.search import Search
from tearless.discrete.starts import Start
from tearless.discrete.weak import weak_links
from tearless.graph.record import WeakLink
from tearless.monitor import Monitor

# Left to itself the search restarts until so many runs end at the best score, within these limits.
AGREEMENT = 3
MOST_RESTARTS = 20
MOST_WORK = 4e9  # a second or two
MOST_ROUNDS = 20  # of kicks in one run, and of new estimates of equal noise


class Refined(NamedTuple):
    parents: Bools  # m x d
    score: float
    weak: list[WeakLink]
    restarts: int


def refine(
    score: Score, start: Floats | None, *, restarts: int | None, seed: int, monitor: Monitor
) -> Refined:
    """Search from a method's m x d weights, if any, and from orders that the data suggest.

    With `restarts` left open, a small table is solved exactly, which is quicker than searching it.
    """
    monitor.report("Refining")
    if restarts is None and is_quick(score):
        (parents, value, _), restarts = exact(score, Monitor()), 0
        monitor.expired()
    else:
        parents, value, restarts = _search(score, start, restarts, seed, monitor)
    return Refined(parents, value, weak_links(score, parents, monitor), restarts)


def _search(
    score: Score, weights: Floats | None, restarts: int | None, seed: int, monitor: Monitor
) -> tuple[Bools, float, int]:
    rng = np.random.default_rng(seed)
    best, variance = starts.greedy(score)
    search = Search(score, variance, rng, monitor)
    least, agreed, done = inf, 0, 0

    def goes_on() -> bool:
        if restarts is not None:
            return done < restarts
        return agreed < AGREEMENT and done < MOST_RESTARTS and search.work < MOST_WORK

    def beginnings(greedy: Start) -> Iterator[Start]:
        nonlocal done
        if weights is not None:
            yield starts.from_weights(weights)
        yield greedy
        if backward := starts.backward(score):
            yield backward
        while goes_on():
            done += 1
            # Pruning all the candidates finds parents that help only together, but costs more.
            prune = done % 2 == 0 and len(score.moments.C) <= 64
            support = score.constraints.allowed if prune else best.support
            yield Start(starts.shuffled(best.order, rng), support)

    for run, beginning in enumerate(beginnings(best), 1):
        monitor.report("Refining", f"run {run}")
        value = _run(search, beginning, monitor)
        if value < least - search.tie:
            best, least, agreed = search.position, value, 0
        agreed += value < least + search.tie
        if monitor.expired():
            break
    return best.support, least, done


def _run(search: Search, start: Start, monitor: Monitor) -> float:
    """Descend from `start`, and kick until that stops paying. Returns the score."""
    score, d = search.score, search.score.moments.d
    for _ in range(MOST_ROUNDS):
        search.descend(start)
        for _ in range(MOST_ROUNDS):
            if monitor.timed_out or search.kick(max(2 * d, 100)) <= d // 200:
                break
        start, variance = search.position, search.pooled_variance
        # Under equal noise, the tangent at the new variance can only lower the score further.
        if monitor.timed_out or abs(log(variance / search.variance)) < 1e-3:
            break
        search.assume(variance)
    return score.total(start.support, search.log_dets)
