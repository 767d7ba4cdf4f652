"""A running order search: its memory, and the loop that keeps it interruptible."""

from copy import copy
from math import exp, inf, log

import numpy as np

from tearless.arrays import Floats, Ints, cells
from tearless.monitor import Monitor
from tearless.scores import memo as k
from tearless.scores.gaussian import Gaussian
from tearless.scores.memo import Memo
from tearless.scores.regression import Factor, Problem
from tearless.scores.score import Scores
from tearless.search.moves import Walk, advance
from tearless.search.recombination import Dag
from tearless.search.starts import Start, obeying
from tearless.simd import LANES

SLICE = 200_000_000  # of work between two returns to Python: some hundredths of a second
MEMO_WORDS = 2**23
MOST_ROUNDS = 20  # of kicks in one run, and of new estimates of equal noise
CALL = 200_000  # the work of a return to Python


class Search:
    """Stands at an order and a DAG, and moves downhill from there.

    Under equal noise it minimises the score's tangent at one `variance`, which is a sum over nodes.
    """

    def __init__(
        self, scores: Scores, variance: float, rng: np.random.Generator, monitor: Monitor
    ) -> None:
        self.scores, self.score, self._monitor = scores, scores.gaussian, monitor
        self._problem = _problem(scores, variance)
        self._required = cells(self.score.constraints.required)
        self.variance, self.tie = variance, k.TIE * self._problem.least_cost
        self._allocate(rng)

    def _allocate(self, rng: np.random.Generator) -> None:
        self._rng, self._memo = rng, _memo(self.score, rng)
        self._factor, self._walk = _factor(self.score), _walk(*self.score.constraints.allowed.shape)

    def twin(self, rng: np.random.Generator) -> "Search":
        """Another search of this problem, which shares only what neither changes."""
        twin = copy(self)
        twin._allocate(rng)
        return twin

    @property
    def dag(self) -> Dag:
        words, family = self._memo.words, self._walk.family
        sizes = words[family + k.SIZE]
        firsts = (family + k.HEADER - sizes.cumsum() + sizes).repeat(sizes)
        edges = [words[firsts + np.arange(len(firsts))], np.arange(len(sizes)).repeat(sizes)]
        return Dag(np.array(edges), self._memo.reals[family + k.COST])

    @property
    def position(self) -> Start:
        support = np.zeros(self.score.constraints.allowed.shape, bool)
        support[tuple(self.dag.edges)] = True
        return Start(self._walk.order.copy(), support)

    @property
    def log_dets(self) -> Floats:
        """Of each node's residual covariance."""
        return self._memo.reals[self._walk.family + k.LOG_DET]

    @property
    def cost(self) -> float:
        costs = self._memo.reals[self._walk.family + k.COST]
        return self.scores.total(costs, self.log_dets, 1 / self.variance)

    @property
    def pooled_variance(self) -> float:
        """The mean residual variance of the nodes that share one, if any do."""
        pooled = self.score.pooled
        return float(np.exp(self.log_dets[pooled]).mean()) if pooled.any() else 1.0

    @property
    def work(self) -> int:
        """The effort so far, roughly in multiplications. Unlike time, it repeats exactly."""
        return int(self._memo.counts[k.WORK])

    def descend(self, start: Start) -> None:
        """Select parents at `start`, then move nodes until no move gains."""
        self._stand_at(start)
        self._run()
        # A move wakes only its neighbours; now try them all.
        while not self._monitor.timed_out and self._move(self._walk.order):
            pass

    def resume(self, start: Start, nodes: Ints) -> None:
        """Stand at a DAG that only a move of these nodes is likely to improve, and move them."""
        self._stand_at(start)
        self._run(hurry=True)
        self._move(nodes)

    def _stand_at(self, start: Start) -> None:
        walk, (allowed, required) = self._walk, self.score.constraints
        walk.order[:] = obeying(start.order, required)
        walk.place[walk.order] = 2 * np.arange(len(walk.order))
        walk.links[:] = walk.family[:] = walk.kept_family[:] = 0
        i, j = cells(start.support)
        free = allowed[i, j] & ~required[i, j] & (walk.place[i] < walk.place[j])
        i, j = i[free], j[free]
        few = np.bincount(j, self.score.widths[i])[j] < self.score.moments.n / 2
        self._propose(*np.hstack([self._required, (i[few], j[few])]))
        self._memo.counts[k.FITTED] = 0

    def _move(self, nodes: Ints) -> bool:
        self._walk.queue[: len(nodes)] = self._rng.permutation(nodes)
        self._walk.queued[nodes] = True
        self._memo.counts[[k.HEAD, k.WAITING]] = 0, len(nodes)
        return self._run()

    def kick(self, nodes: Ints, times: int, limit: float) -> None:
        """Reverse a few edges into `nodes` by force, repair, and undo that if it is worse.

        This is done so many `times`, or until `work` passes the `limit`.
        """
        self._walk.targets[: len(nodes)], self._memo.counts[k.TARGETS] = nodes, len(nodes)
        self._run(times, limit)

    def loosened(self, start: Start, share: float) -> Start:
        """Where a descent ends at a `share` of the edges' costs. One at full cost must follow."""
        full = self._problem
        self._pose(full._replace(costs=share * full.costs, least_cost=share * full.least_cost))
        self.descend(start)
        self._pose(full)
        return self.position

    def assume(self, variance: float) -> None:
        """Change the common noise variance. The search must then `descend` anew."""
        self.variance = variance
        self._pose(self._problem._replace(precision=self.score.pooled / variance))

    def _pose(self, problem: Problem) -> None:
        self._problem = problem
        self._memo.table[:] = 0  # The families' scores are those of the last one.

    def _run(self, kicks: int = 0, limit: float = inf, hurry: bool = False) -> bool:
        """Empty the queue, and make so many kicks. Returns whether the score fell."""
        counts = self._memo.counts
        counts[k.KICKS], counts[k.GAINS], counts[k.HURRY] = (
            kicks,
            0,
            hurry or self._monitor.timed_out,
        )
        while not advance(self._problem, self._memo, self._factor, self._walk, SLICE):
            if counts[k.WANTED] >= 0:
                self._describe(*counts[k.WANTED : k.WANTED_KEY + 1].tolist())
            counts[k.HURRY] |= self._monitor.expired()
            counts[k.KICKS] *= self.work < limit
            self._make_room(0)
        self._monitor.expired()
        return bool(counts[k.GAINS])

    def _describe(self, j: int, size: int, key: int) -> None:
        """Enter the family that the compiled search has stopped for, by its own score."""
        problem, (words, reals, table, _, counts, chosen) = self._problem, self._memo
        known = len(self.scores.known)
        cost, worth, work, log_det, *_ = self.scores.family(
            j, tuple(sorted(chosen[:size].tolist()))
        )
        counts[k.WORK] += CALL + int(work) * (len(self.scores.known) > known)
        if problem.precision[j]:
            cost -= problem.n * log_det
            log_det += log(problem.C.diagonal()[problem.starts[j]])
            cost += problem.n * problem.precision[j] * exp(log_det)
        f, prices = counts[k.USED], problem.costs[problem.cost_row[j]]
        masks = problem.allowed[j], problem.required[j]
        cost += k.propose(
            words, table, counts, chosen[:size], key, worth, prices, *masks, problem.n
        )
        reals[f + k.COST], reals[f + k.LOG_DET] = cost, log_det

    def _propose(self, parents: Ints, children: Ints) -> None:
        """Give each node a family that lists these parents, and is yet to be described."""
        d, by_child = len(self._walk.order), children.argsort(kind="stable")
        parents, children = parents[by_child], children[by_child]
        self._make_room(k.HEADER * d + len(parents))
        words, keys, counts = self._memo.words, self._memo.keys, self._memo.counts
        sizes = np.bincount(children, minlength=d)
        f = counts[k.USED] + k.HEADER * np.arange(d) + sizes.cumsum() - sizes
        words[f + k.KEY], words[f + k.SIZE], words[f + k.PROPOSALS] = keys[-d:], sizes, -1
        np.bitwise_xor.at(words, f[children] + k.KEY, keys[parents])
        words[counts[k.USED] + k.HEADER * (children + 1) + np.arange(len(parents))] = parents
        counts[k.USED] += k.HEADER * d + len(parents)
        self._walk.family[:] = f

    def _make_room(self, needed: int) -> None:
        """Once the memo is half full, forget every family but those in use."""
        memo, walk = self._memo, self._walk
        if 2 * (memo.counts[k.USED] + needed) < len(memo.words):
            return
        live, which = np.unique([0, *walk.family, *walk.kept_family], return_inverse=True)
        sizes = k.HEADER + memo.words[live + k.SIZE] + memo.words[live + k.PROPOSALS].clip(0)
        homes, used = sizes.cumsum() - sizes, sizes.sum()
        words = memo.words
        if 4 * (used + needed) > len(words):
            words = np.empty(6 * (used + needed), np.int64)
        for old, new, size in zip(live, homes, sizes, strict=True):
            words[new : new + size] = memo.words[old : old + size]
        walk.family[:], walk.kept_family[:] = homes[which[1:]].reshape(2, -1)
        memo.table[:], memo.counts[k.USED] = 0, used
        self._memo = memo._replace(words=words, reals=words.view(float))


def _walk(m: int, d: int) -> Walk:
    order, *lists = np.zeros((8, d), np.int64)
    place, queued, words = np.full(m, -2), np.zeros(d, bool), d // 64 + 1
    links, stops = np.zeros((2, m, words), np.int64), np.zeros(words, np.int64)
    return Walk._make([order, place, *lists, queued, links, stops])


def _problem(scores: Scores, variance: float) -> Problem:
    score, (costs, cost_row) = scores.gaussian, scores.prices
    moments = score.moments
    # One type and layout for each array, or Numba would compile again.
    return Problem(
        C=np.require(moments.C, float, ["C", "W"]),
        starts=moments.starts.astype(np.int64),
        outputs=moments.outputs.astype(np.int64),
        allowed=score.constraints.allowed.T.copy(),
        required=score.constraints.required.T.copy(),
        bound=np.isin(np.arange(moments.d), cells(score.constraints.required)),
        costs=np.ascontiguousarray(costs),
        cost_row=cost_row,
        least_cost=float(score.costs[0].min()),
        crowding=score.crowding,
        precision=score.pooled / variance,
        n=float(moments.n),
        gaussian=scores.is_gaussian,
    )


def _memo(score: Gaussian, rng: np.random.Generator) -> Memo:
    """Most of this memory, and of the factor's, is never touched and so costs nothing."""
    d, m = score.moments.d, score.moments.m
    words = np.empty(MEMO_WORDS + 8 * d * min(m, 1000), np.int64)
    # Family 0 stands for one that there is no room to describe. Its score keeps it from being used.
    words[: k.HEADER], words.view(float)[k.COST] = 0, inf
    counts = np.zeros(k.COUNTERS, np.int64)
    counts[k.USED], counts[k.RANDOM] = k.HEADER, rng.integers(2**63)
    table = np.zeros(1 << (512 * d).bit_length(), np.int64)
    keys = rng.integers(1, 2**63, m + d)
    return Memo(words, words.view(float), table, keys, counts, np.empty(m, np.int64))


def _factor(score: Gaussian) -> Factor:
    moments, widest = score.moments, int(score.widths.max())
    p, most_required = len(moments.C), score.constraints.required.sum(0).max()
    rows = min(p, int(moments.n) + widest * (2 + most_required))
    Z, Q, M = np.empty((rows, p)), np.empty((rows + 2, p)), np.empty((rows, rows))
    Q[0] = moments.C.diagonal()
    held, wanted = np.empty(moments.m, np.int64), np.zeros(moments.m, bool)
    r2 = np.zeros(-(-p // LANES) * LANES)
    return Factor(held, wanted, Z, Q, M, np.empty(p), r2, np.empty((2, widest, widest)))
