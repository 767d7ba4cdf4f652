"""From a method's weights to the best DAG that a search over orders finds."""

from collections.abc import Iterator
from math import inf, log
from typing import NamedTuple

import numpy as np

from tearless.arrays import Bools, Floats
from tearless.discrete import starts
from tearless.discrete.score import Score
from tearless.discrete.search import Search
from tearless.discrete.starts import Start
from tearless.discrete.weak import weak_links
from tearless.graph.record import WeakLink
from tearless.monitor import Monitor

AGREEMENT = 3
MOST_RESTARTS = 20
P = dict(agree=3, kicks=2, least=100, swaps=1, work=1e6)


class Refined(NamedTuple):
    parents: Bools  # m x d
    score: float
    weak: list[WeakLink]
    restarts: int


class _Optimum(NamedTuple):
    score: float
    position: Start
    variance: float


def refine(
    score: Score, start: Floats | None, *, restarts: int | None, seed: int, monitor: Monitor
) -> Refined:
    """Search from a method's m x d weights, if any, and from orders that the data suggest."""
    rng = np.random.default_rng(seed)
    greedy, variance = starts.greedy(score)
    search = Search(score, variance, rng, monitor)
    best, agreed, done = _Optimum(inf, greedy, variance), 0, 0
    d = score.moments.d

    def beginnings() -> Iterator[Start]:
        nonlocal done
        if start is not None:
            yield starts.from_weights(start)
        yield greedy
        if backward := starts.backward(score):
            yield backward
        while (
            done < restarts
            if restarts is not None
            else agreed < P["agree"] and done < MOST_RESTARTS and search.work < 3e9 + 1e7 * d
        ):
            done += 1
            order = best.position.order.copy()
            some = rng.permutation(d)[: max(4, round(P["swaps"] * 2 * log(d)))]
            order[some] = order[np.roll(some, 1)]
            yield Start(order, best.position.support)

    for count, beginning in enumerate(beginnings(), 1):
        monitor.report("Refining", f"start {count}")
        found = _climb(search, beginning, monitor)
        P.setdefault("log", []).append((found.score, search.work))
        if found.score < best.score - search.tie:
            best, agreed = found, 1
        elif found.score < best.score + search.tie:
            agreed += 1
        if monitor.expired():
            break
    parents = best.position.support
    return Refined(parents, best.score, weak_links(score, parents, best.variance, monitor), done)


def _climb(search: Search, start: Start, monitor: Monitor) -> _Optimum:
    score = search.score
    for _ in range(20):
        search.descend(start)
        while not monitor.timed_out and search.kick(
            max(int(P["kicks"] * score.moments.d), P["least"])
        ):
            pass
        start = search.position
        variance = np.exp(search.log_dets[score.pooled]).mean() if score.pooled.any() else 1.0
        if monitor.timed_out or abs(log(variance / search.variance)) < 1e-3:
            break
        search.assume(variance)
    return _Optimum(score.total(start.support, search.log_dets), start, variance)
