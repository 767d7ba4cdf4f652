"""From a method's weights to the best DAG that a search over orders finds."""

from collections.abc import Iterator
from math import inf, log
from typing import NamedTuple

import numpy as np

from tearless.arrays import Bools, Floats, Ints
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
MOST_WORK = 3e9  # about a second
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
    skeleton: Ints | None = None  # of the best DAG

    def goes_on() -> bool:
        if restarts is not None:
            return done < restarts
        return agreed < AGREEMENT and done < MOST_RESTARTS and search.work < MOST_WORK

    def beginnings(greedy: Start) -> Iterator[Start]:
        nonlocal done
        if weights is not None:
            yield starts.from_weights(weights)
        yield greedy
        if pruned := starts.pruned(score, greedy.order):
            yield pruned
        while goes_on():
            done += 1
            # Pruning all the candidates finds parents that help only together, but costs more.
            prune = done % 2 == 0 and len(score.moments.C) <= 64
            support = score.constraints.allowed if prune else best.support
            yield Start(starts.shuffled(best.order, rng), support)

    for run, beginning in enumerate(beginnings(best), 1):
        monitor.report("Refining", f"run {run}")
        search.descend(beginning)
        _follow_noise(search, monitor)
        # A restart is a sign of a hard problem, where one round of kicks misses much.
        _kick(search, skeleton, everywhere=skeleton is None or done > 0, monitor=monitor)
        position = search.position
        value = score.total(position.support, search.log_dets)
        if value < least - search.tie:
            best, skeleton, least, agreed = position, search.skeleton, value, 0
        agreed += value < least + search.tie
        if monitor.expired():
            break
    return best.support, least, done


def _kick(search: Search, best: Ints | None, *, everywhere: bool, monitor: Monitor) -> None:
    """Kick in rounds, each at the nodes whose links have changed since they were last kicked.

    The `best` skeleton so far counts as kicked, and a run that reaches it is over.
    """
    d, m = search.score.moments.d, search.score.moments.m
    limit, most = search.work + MOST_WORK / AGREEMENT, max(2 * d, 100)
    tried = None if everywhere else best
    for _ in range(MOST_ROUNDS):
        nodes, times, skeleton = np.arange(d), most, search.skeleton
        if tried is not None:
            nodes = np.intersect1d(np.divmod(np.setxor1d(skeleton, tried), m), nodes)
            times = min(max(4 * len(nodes), 20), most)
        if monitor.timed_out or not len(nodes):
            return
        search.kick(nodes, times)
        tried = skeleton
        _follow_noise(search, monitor)
        if search.work > limit or (best is not None and np.array_equal(search.skeleton, best)):
            return


def _follow_noise(search: Search, monitor: Monitor) -> None:
    """Under equal noise, the tangent at each new variance can only lower the score further."""
    for _ in range(MOST_ROUNDS):
        variance = search.pooled_variance
        if monitor.timed_out or abs(log(variance / search.variance)) < 1e-2:
            return
        search.assume(variance)
        search.descend(search.position)
