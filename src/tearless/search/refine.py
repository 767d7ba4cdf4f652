"""From some starts to the best DAG that a search over orders finds."""

from collections.abc import Sequence
from math import inf, log

import numpy as np

from tearless.arrays import Ints
from tearless.monitor import Monitor
from tearless.scores.score import Scores
from tearless.search import starts
from tearless.search.effort import MOST_WORK, Effort, Refined
from tearless.search.exact import exact, is_quick
from tearless.search.lookahead import with_joint_parents
from tearless.search.paired import paired
from tearless.search.recombination import relinked
from tearless.search.search import MOST_ROUNDS, Search
from tearless.search.starts import Start
from tearless.search.subsets import OutOfTime

# Left to itself the search restarts until so many runs end at the best score, within these limits.
AGREEMENT = 3
MOST_RESTARTS = 20
OWN_KICKS = 0.5  # descents' work, granted to kicks under own scores for as long as they gain

LOOSE = 0.25  # the share of an edge's cost at which the best DAG is tried again
WIDE = 256  # columns; among more, chance alone fills the regressions at that cost


def refine(scores: Scores, given: Sequence[Start], effort: Effort) -> Refined:
    """Search from the `given` starts, the best first, and from orders that the data suggest."""
    monitor, seed, restarts, work, must_be_exact, *_ = effort
    monitor.report("Refining")
    quick = restarts is None and is_quick(scores)
    if quick or must_be_exact:
        try:
            parents, value, _ = exact(scores, Monitor() if quick and not scores.own else monitor)
            return Refined(parents, value, 0, scores, certified=not monitor.expired())
        except OutOfTime:
            pass

    score, rng = scores.gaussian, np.random.default_rng(seed)
    compiled_sum = not (scores.own or score.equal_noise)
    if given and compiled_sum and score.moments.d > WIDE and work >= MOST_WORK:
        found = paired(scores, given[0], effort)
        if found.abandoned or not restarts:
            return found
        given = [starts.from_dag(found.parents)]
    greedy, variance = starts.greedy(score)
    runs = _Runs(Search(scores, variance, rng, monitor), work, monitor)
    for start in given:
        if not (runs.over or runs.spent):
            runs.run(start)
    if scores.own:
        runs.look_ahead()
    elif work >= MOST_WORK:
        if not runs.over and (pruned := starts.pruned(score, greedy.order)):
            runs.run(pruned)
        # This start is the slowest on a large graph, and has little to add once two others agree.
        if not (runs.over or (runs.agreed > 1 and runs.spent)):
            runs.run(greedy)
    runs.loosen()

    done = 0
    while not runs.over and (runs.unsettled(done) if restarts is None else done < restarts):
        done += 1
        # Pruning all the candidates finds parents that help only together, but costs more.
        prune = done % 2 == 0 and len(score.moments.C) <= 64 and not scores.own
        support = score.constraints.allowed if prune else runs.best.support
        # A restart is a sign of a hard problem, where one round of kicks misses much.
        runs.run(Start(starts.shuffled(runs.best.order, rng), support), thorough=True)
        runs.loosen()
    return Refined(runs.best.support, runs.least, done, scores)


class _Runs:
    """The best DAG that the runs so far have reached, and how many of them did."""

    best: Start

    def __init__(self, search: Search, work: float, monitor: Monitor) -> None:
        self.search, self._most, self._monitor = search, work, monitor
        self.least, self.agreed, self._count = inf, 0, 0
        self._edges: Ints | None = None  # of the best DAG
        self._allowance = work / AGREEMENT  # for the kicks of one run
        self._grant, self._ceiling = 0.0, work
        self._loosened = inf  # the best score when it was last loosened

    @property
    def over(self) -> bool:
        return self._count > 0 and self._monitor.expired()

    @property
    def spent(self) -> bool:
        return self.search.work > self._most

    def unsettled(self, restarts: int) -> bool:
        return self.agreed < AGREEMENT and restarts < MOST_RESTARTS and not self.spent

    def run(self, start: Start, thorough: bool = False) -> None:
        search = self.search
        self._count += 1
        self._monitor.report("Refining", f"run {self._count}")
        search.descend(start)
        self._follow_noise()
        if self._count == 1:  # The first descent shows how large the problem is.
            if self._most >= MOST_WORK:
                self._allowance = max(self._allowance, 2 * search.work)
            elif search.scores.own:
                self._grant = OWN_KICKS * search.work
                self._most = min(self._most, search.work + self._grant)
        before = search.cost
        self._kick(None if thorough else self._edges)
        while self._grant and search.cost < before - search.tie and search.work < self._ceiling:
            before, self._most = search.cost, min(search.work + self._grant, self._ceiling)
            self._kick(None)
        position, value = search.position, search.cost
        if value < self.least - search.tie:
            self.best, self._edges, self.least, self.agreed = position, search.dag.edges, value, 0
        self.agreed += value < self.least + search.tie

    def loosen(self) -> None:
        """Run from a new best DAG with cheaper edges let in, which opens ways between optima.

        That start is so near the best DAG that coming back to it does not count as agreement.
        """
        search = self.search
        cheap = len(search.score.moments.C) <= WIDE and not (self.spent or search.scores.own)
        if cheap and self.least < self._loosened and not self.over:
            self._loosened, agreed = self.least, self.agreed
            self.run(search.loosened(self.best, LOOSE))
            self.agreed = min(self.agreed, agreed)

    def look_ahead(self) -> None:
        """Run again if some node gains by several more parents, of which none would pay alone."""
        search = self.search
        if (
            not self.over
            and (fuller := with_joint_parents(search.scores, self.best.support, self._monitor))
            is not None
        ):
            self.run(starts.from_dag(fuller))

    def _kick(self, tried: Ints | None) -> None:
        """Kick in rounds, each at the nodes whose links differ from the edges `tried` last."""
        search, moments = self.search, self.search.score.moments
        limit, most = search.work + self._allowance, max(2 * moments.d, 100)
        if self._most < MOST_WORK:  # A brief search keeps to its budget, however large the table.
            limit = min(limit, self._most)
        for _ in range(MOST_ROUNDS):
            nodes, times, edges = np.arange(moments.d), most, search.dag.edges
            if tried is not None:
                nodes = relinked(tried, edges, moments.d)
                times = min(max(4 * len(nodes), 20), most)
            if self._monitor.timed_out or not len(nodes) or search.work > limit:
                return
            search.kick(nodes, times, limit)
            self._follow_noise()
            tried, best = edges, self._edges
            if best is not None and not len(relinked(best, search.dag.edges, moments.d)):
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
