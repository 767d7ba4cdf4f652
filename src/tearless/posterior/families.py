"""Each node's cost with every set of its candidates, and its weight given the nodes before it."""

from collections import defaultdict
from itertools import combinations
from math import exp, log, log1p
from typing import NamedTuple

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.dag.equivalence import Pair, cpdag, pairs
from tearless.jit import bare_kernel
from tearless.monitor import Monitor
from tearless.scores.gaussian import Gaussian
from tearless.scores.parent_sets import log_dets_of, subset_sums
from tearless.scores.score import Parents, Scores, parents_of

NEVER = 1e9  # a cost; infinities would not cancel
_CELLS = 2**15  # of the tables that are made at once, so that they stay in the cache
_CLOSE = 8.0  # of an edge's gain to its price


class Families(NamedTuple):
    """Set S holds candidate t if bit t of S is set."""

    candidates: Ints  # d x K
    fixed: Bools  # m x d: the parents that every set comes with
    best: Ints  # each node's set in the best DAG
    fits: Floats  # d x 2^K: the costs but for the edges' prices, with log n left to those
    prices: Floats  # d x K

    def gains(self) -> Floats:
        """Of each edge of the best DAG that may go."""
        j, t = np.nonzero(self.best[:, None] >> np.arange(self.prices.shape[1]) & 1)
        return np.asarray(self.fits[j, self.best[j] ^ 1 << t] - self.fits[j, self.best[j]])

    def log_weights(self, discounts: Floats, sharpness: float) -> Floats:
        """d x 2^K: the log of the summed weights of all the subsets of each set."""
        costs = self.fits + subset_sums(self.prices.T - discounts).T
        costs -= costs[np.arange(len(costs)), self.best, None]
        weights = np.ascontiguousarray(costs.clip(-NEVER, NEVER) * (-sharpness / 2))
        _add_subsets(weights)
        return weights

    def arrows(self, weights: Floats, nodes: Ints, sets: Ints, shares: Floats) -> dict[Pair, float]:
        """From the `shares` of the orders in which these `nodes` have these `sets` before them."""
        d, K = self.candidates.shape
        without = weights[nodes[:, None], sets[:, None] & ~(1 << np.arange(K))]
        inside = -np.expm1(without - weights[nodes, sets, None]) * shares[:, None]
        cells = nodes[:, None] * K + np.arange(K)
        P = np.bincount(cells.ravel(), inside.ravel(), d * K).reshape(d, K).clip(0, 1)
        j, t = np.nonzero(P)
        ends = zip(self.candidates[j, t].tolist(), j.tolist(), strict=True)
        return dict(zip(ends, P[j, t].tolist(), strict=True)) | dict.fromkeys(
            pairs(self.fixed), 1.0
        )


def families(
    scores: Scores, dag: Bools, candidates: Ints, fixed: Bools, monitor: Monitor
) -> Families:
    score, (d, K), (table, row) = scores.gaussian, candidates.shape, scores.prices
    nodes, log_n = np.arange(d)[:, None], log(score.moments.n)
    prices = table[row[:, None], candidates] + log_n * ~scores.is_gaussian[:, None]
    prices[candidates == nodes] = NEVER
    best, fits = dag[candidates, nodes] @ (1 << np.arange(K)), np.empty((d, 2**K))
    # Equal noise takes every node's variance, which only the Gaussian score has at once.
    _regressions(score, scores.is_gaussian | score.pooled, candidates, fixed, best, fits)
    sizes = subset_sums(np.ones(K))
    for j, own in _described(scores, dag, monitor).items():
        if not score.pooled[j]:
            fits[j] = _from_known(scores, j, own, candidates[j], fixed[:, j]) - log_n * sizes
    return Families(candidates, fixed, best, fits, prices)


def _regressions(
    score: Gaussian, wanted: Bools, candidates: Ints, fixed: Bools, best: Ints, fits: Floats
) -> None:
    """Write the rows of the `wanted` nodes. Those whose candidates are as wide go together."""
    moments, C, H, K = score.moments, score.moments.C, score.crowding, candidates.shape[1]
    members = np.column_stack([np.arange(len(fits)), candidates[:, ::-1]])
    alike: defaultdict[tuple[int, ...], list[int]] = defaultdict(list)
    for j, widths in zip(
        np.flatnonzero(wanted).tolist(), score.widths[members[wanted]].tolist(), strict=True
    ):
        alike[tuple(widths)].append(j)
    charges, held = np.zeros(fits.shape), score.widths @ fixed
    for widths, group in alike.items():
        ends, step = np.cumsum(widths), max(_CELLS >> K, 1)
        for nodes in (np.array(group[top : top + step]) for top in range(0, len(group), step)):
            columns = np.arange(ends[-1]) + (moments.starts[members[nodes]] - ends + widths).repeat(
                widths, 1
            )
            G = C[columns[:, :, None], columns[:, None]]
            for b in np.flatnonzero(held[nodes]):
                F = np.flatnonzero(fixed[moments.owner, nodes[b]])
                across, within = (
                    C[np.ix_(F, columns[b])],
                    C[np.ix_(F, F)] * (1 + 1e-12 * np.eye(len(F))),
                )
                G[b] -= across.T @ np.linalg.solve(within, across)
            fits[nodes] = log_dets_of(G, ends)
            k = (held[nodes, None] + subset_sums(np.array(widths[:0:-1]))).clip(
                max=len(H) - 1 - widths[0]
            )
            charges[nodes] = H[k + widths[0]] - H[k]
    if score.equal_noise:
        v = np.exp(fits[score.pooled])
        fits[score.pooled] = v / v[np.arange(len(v)), best[score.pooled]].mean()
    fits[wanted] = moments.n * fits[wanted] + charges[wanted]


def _described(scores: Scores, dag: Bools, monitor: Monitor) -> dict[int, list[Parents]]:
    """The families that the search has described, those of the best DAG's whole class, and the
    close calls among the best DAG's."""
    if not scores.own:
        return {}
    pattern, (prices, row) = cpdag(dag.shape[1], pairs(dag)), scores.prices
    for j in scores.own:
        allowed, required = (mask[:, j] for mask in scores.gaussian.constraints)
        best, ends = parents_of(dag, j), sorted(i for i in pattern.neighbours[j] if allowed[i])
        close = np.abs(scores.family(j, best).worth - prices[row[j]]) < _CLOSE
        wanted = [set(best) ^ {i} for i in np.flatnonzero(close & allowed & ~required).tolist()]
        for clique in (each for k in range(3) for each in combinations(ends, k)):
            if all(pattern.adjacent(*pair) for pair in combinations(clique, 2)):
                wanted.append({*pattern.parents[j], *clique})
        for each in wanted:
            if not monitor.expired():
                scores.family(j, tuple(sorted(each)))
    known: dict[int, list[Parents]] = {j: [] for j in scores.own}
    for j, parents in scores.known:
        known[j].append(parents)
    return known


def _from_known(
    scores: Scores, j: int, known: list[Parents], candidates: Ints, fixed: Bools
) -> Floats:
    """A column's own score is too dear for every set. The sets that it has described stand for it,
    also with one more parent, where a score test tells that this would gain little."""
    costs, bits = np.full(2 ** len(candidates), NEVER), 1 << np.arange(len(candidates))
    bit_of = dict(zip(candidates.tolist(), bits.tolist(), strict=True))
    always, exact = set(np.flatnonzero(fixed).tolist()), {}
    for parents in sorted(known, key=lambda parents: -scores.family(j, parents).cost):
        if always <= set(parents) <= always | bit_of.keys():
            family = scores.family(j, parents)
            S, worth = sum(bit_of.get(i, 0) for i in parents), family.worth[candidates]
            exact[S], little = family.cost, (worth < 0) & (S & bits == 0)
            costs[S | bits[little]] = family.cost - worth[little].clip(-NEVER)
    costs[list(exact)] = list(exact.values())
    return costs


@bare_kernel
def _add_subsets(weights: Floats) -> None:
    """In logs, replace each set's weight by the sum over its subsets."""
    for row in weights:
        bit = 1
        while bit < len(row):
            for low in range(0, len(row), 2 * bit):
                for S in range(low, low + bit):
                    a, b = row[S], row[S + bit]
                    gap = abs(a - b)
                    row[S + bit] = max(a, b) + (log1p(exp(-gap)) if gap < 16 else 0.0)
            bit *= 2
