"""Many columns: two searches side by side, which pool what they have found after each round.

Neither sees the other within a round, so the graph is the same on one thread as on two.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import nullcontext
from math import inf

import numpy as np

from tearless.arrays import Ints
from tearless.monitor import Monitor
from tearless.options.running import cores
from tearless.scores.score import Scores
from tearless.search import starts
from tearless.search.effort import Effort, Refined
from tearless.search.recombination import Dag, in_triangles, recombined, relinked
from tearless.search.search import MOST_ROUNDS, Search
from tearless.search.starts import Start

_DESCENTS = 4  # whose work a search may spend on aimed kicks, however large the table


def paired(scores: Scores, start: Start, effort: Effort) -> Refined:
    """From this start, and from those that the data suggest."""
    both = effort.monitor.part()
    with ThreadPoolExecutor(1) if cores(effort.n_jobs) > 1 else nullcontext() as pool:
        try:
            pair = _Pair(scores, effort.work / 3, effort.seed, both, pool)
            pair.descend(start)
            if not (abandoned := bool(effort.unless and effort.unless(pair.position.support))):
                pair.settle()
        finally:
            both.deadline = -inf  # After an interrupt, the other thread must end too.
    effort.monitor.expired()
    return Refined(pair.position.support, pair.cost, 0, scores, abandoned=abandoned)


class _Pair:
    best: Dag

    def __init__(
        self,
        scores: Scores,
        work: float,
        seed: int,
        monitor: Monitor,
        pool: ThreadPoolExecutor | None,
    ) -> None:
        self._work, self._monitor, self._pool = work, monitor, pool
        self._shape = scores.gaussian.constraints.allowed.shape
        one, other = np.random.default_rng(seed).spawn(2)
        first = Search(scores, 1.0, one, monitor)
        self._searches, self._limits, self._tie = (first, first.twin(other)), [inf, inf], first.tie

    @property
    def position(self) -> Start:
        return starts.from_edges(self.best.edges, *self._shape)

    @property
    def cost(self) -> float:
        return float(self.best.costs.sum())

    def descend(self, start: Start) -> None:
        """One from this start, and the other from each that the data suggest in turn."""
        score, d = self._searches[0].score, self._shape[1]

        def descend(k: int, search: Search) -> None:
            work, own = search.work, start
            if k and not self._monitor.expired():
                own = pruned or starts.greedy(score)[0]
            search.descend(own)
            self._limits[k] = search.work + max(self._work, _DESCENTS * (search.work - work))

        def again(k: int, search: Search) -> None:
            if k:
                descend(k, search)
            else:
                search.resume(self.position, relinked(search.dag.edges, self.best.edges, d))

        pruned = None if self._monitor.expired() else starts.pruned(score, start.order)
        self._round(descend)
        if pruned:
            pruned = None
            self._round(again)

    def settle(self) -> None:
        """Kick where the two differ, then at triangles, which a wrong order makes, then anywhere.

        Blind kicks seldom gain, so their allowance does not grow with the table.
        """
        (one, other), d, before = self._searches, self._shape[1], inf
        apart = relinked(one.dag.edges, other.dag.edges, d)
        times = min(2 * len(apart), d // 2)
        self._round(
            lambda k, search: search.kick(apart, times, (search.work + self._limits[k]) / 2)
        )
        self._kick(in_triangles(self.best.edges, *self._shape), self._limits)
        limits = [each.work + self._work for each in self._searches]
        while self.cost < before - self._tie:
            before = self.cost
            self._kick(np.arange(d), limits)

    def _kick(self, nodes: Ints, limits: list[float]) -> None:
        """Each search kicks half of these nodes of the best DAG, then of those with new links."""
        d = self._shape[1]

        def kick(k: int, search: Search) -> None:
            search.resume(start, relinked(search.dag.edges, edges, d))
            search.kick(nodes[k::2], min(max(2 * len(nodes), 10), d) * (len(nodes) > k), limits[k])

        for _ in range(MOST_ROUNDS):
            spent = np.greater([each.work for each in self._searches], limits).all()
            if spent or not len(nodes) or self._monitor.expired():
                return
            start, edges = self.position, self.best.edges
            self._round(kick)
            nodes = relinked(edges, self.best.edges, d)

    def _round(self, job: Callable[[int, Search], None]) -> None:
        one, other = self._searches
        if self._pool:
            second = self._pool.submit(job, 1, other)
            job(0, one)
            while not second.done():  # On Windows, Ctrl-C cannot end a wait.
                wait([second], 0.1)
            second.result()
        else:
            job(0, one)
            job(1, other)
        self.best = recombined(one.dag, other.dag, self._shape[0], self._tie)
