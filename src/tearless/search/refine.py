"""From a method's weights to the best DAG that a search over orders finds."""

from math import inf, log
from typing import NamedTuple

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.dag.record import WeakLink
from tearless.monitor import Monitor
from tearless.scores.gaussian import Score
from tearless.search import starts
from tearless.search.exact import exact, is_quick
from tearless.search.search import Search
from tearless.search.starts import Start
from tearless.search.weak import weak_links

# Left to itself the search restarts until so many runs end at the best score, within these limits.
AGREEMENT = 3
MOST_RESTARTS = 20
MOST_WORK = 3e9  # about a second
MOST_ROUNDS = 20  # of kicks in one run, and of new estimates of equal noise

LOOSE = 0.25  # the share of an edge's cost at which the best DAG is tried again
MOST_LOOSENED = 256  # columns; among more, chance alone fills the regressions at that cost


class Refined(NamedTuple):
    parents: Bools  # m x d
    score: float
    weak: list[WeakLink]
    restarts: int


def refine(
    score: Score, start: Floats | None, *, restarts: int | None, seed: int, monitor: Monitor
) -> Refined:
    """Search from a method's m x d weights, if any, and from orders that the data suggest.

    With `restarts` left open, a small table is solved exactly instead.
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
    greedy, variance = starts.greedy(score)
    runs = _Runs(Search(score, variance, rng, monitor), monitor)
    if weights is not None:
        runs.run(starts.from_weights(weights))
    if not runs.over and (pruned := starts.pruned(score, greedy.order)):
        runs.run(pruned)
    # This start is the slowest on a large graph, and has little to add once two others agree.
    if not (runs.over or (runs.agreed > 1 and runs.search.work > MOST_WORK)):
        runs.run(greedy)
    runs.loosen()

    done = 0
    while not runs.over and (runs.unsettled(done) if restarts is None else done < restarts):
        done += 1
        # Pruning all the candidates finds parents that help only together, but costs more.
        prune = done % 2 == 0 and len(score.moments.C) <= 64
        support = score.constraints.allowed if prune else runs.best.support
        # A restart is a sign of a hard problem, where one round of kicks misses much.
        runs.run(Start(starts.shuffled(runs.best.order, rng), support), thorough=True)
        runs.loosen()
    return runs.best.support, runs.least, done


class _Runs:
    """The best DAG that the runs so far have reached, and how many of them did."""

    best: Start

    def __init__(self, search: Search, monitor: Monitor) -> None:
        self.search, self._monitor = search, monitor
        self.least, self.agreed, self._count = inf, 0, 0
        self._skeleton: Ints | None = None  # of the best DAG
        self._allowance = MOST_WORK / AGREEMENT  # for the kicks of one run
        self._loosened = inf  # the best score when it was last loosened

    @property
    def over(self) -> bool:
        return self._count > 0 and self._monitor.expired()

    def unsettled(self, restarts: int) -> bool:
        return self.agreed < AGREEMENT and restarts < MOST_RESTARTS and self.search.work < MOST_WORK

    def run(self, start: Start, thorough: bool = False) -> None:
        search = self.search
        self._count += 1
        self._monitor.report("Refining", f"run {self._count}")
        search.descend(start)
        self._follow_noise()
        if self._count == 1:  # The first descent shows how large the problem is.
            self._allowance = max(self._allowance, 2 * search.work)
        self._kick(None if thorough else self._skeleton)
        position = search.position
        value = search.score.total(position.support, search.log_dets)
        if value < self.least - search.tie:
            self.best, self._skeleton, self.least, self.agreed = position, search.skeleton, value, 0
        self.agreed += value < self.least + search.tie

    def loosen(self) -> None:
        """Run from a new best DAG with cheaper edges let in, which opens ways between optima.

        That start is so near the best DAG that coming back to it does not count as agreement.
        """
        search = self.search
        cheap = len(search.score.moments.C) <= MOST_LOOSENED and search.work < MOST_WORK
        if cheap and self.least < self._loosened and not self.over:
            self._loosened, agreed = self.least, self.agreed
            self.run(search.loosened(self.best, LOOSE))
            self.agreed = min(self.agreed, agreed)

    def _kick(self, tried: Ints | None) -> None:
        """Kick in rounds, each at the nodes whose links differ from the skeleton `tried` last."""
        search, moments = self.search, self.search.score.moments
        limit, most = search.work + self._allowance, max(2 * moments.d, 100)
        for _ in range(MOST_ROUNDS):
            nodes, times, skeleton = np.arange(moments.d), most, search.skeleton
            if tried is not None:
                nodes = np.intersect1d(np.divmod(np.setxor1d(skeleton, tried), moments.m), nodes)
                times = min(max(4 * len(nodes), 20), most)
            if self._monitor.timed_out or not len(nodes):
                return
            search.kick(nodes, times, limit)
            self._follow_noise()
            tried, best = skeleton, self._skeleton
            if search.work > limit or (best is not None and np.array_equal(search.skeleton, best)):
                return

    def _follow_noise(self) -> None:
        """Under equal noise, the tangent at each new variance can only lower the score further."""
        search = self.search
        for _ in range(MOST_ROUNDS):
            variance = search.pooled_variance
            if self._monitor.timed_out or abs(log(variance / search.variance)) < 1e-2:
                return
            search.assume(variance)
            search.descend(search.position)
