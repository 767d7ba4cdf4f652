"""A local search over DAGs under the l0 score of the logistic or Poisson likelihood.

The Gaussian score only approximates that likelihood, and cannot tell apart the DAGs of one class.
"""

from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from tearless.arrays import Bools, Floats
from tearless.data.constraints import Constraints
from tearless.data.table import Table, filled
from tearless.estimation.glm import RIDGE, dispersion, fit_glm
from tearless.estimation.least_squares import deviations
from tearless.graph.equivalence import pairs, reach
from tearless.monitor import Monitor

Parents = frozenset[int]

_LEAST_GAIN = 1e-2  # above the error of a fit, so that the search cannot go round in circles
_LEAST_GROWTH = 1.1  # of a dispersion, to be worth another search
_KICKS = 20
_SHORTLIST = 3  # how many additions, and how many removals, are priced exactly at each step


class _Family(NamedTuple):
    """A node's regression on a set of parents."""

    score: float
    dispersion: float
    beta: dict[int, float]  # by parent; the intercept is at -1
    additions: list[int]  # the nodes that may be worth adding, the best first
    removals: list[int]


class _Families:
    """Fits each family once. Rao's and Wald's tests tell which changes deserve a fit."""

    def __init__(self, table: Table, constraints: Constraints, loss: str, penalty: float) -> None:
        X = (filled(table) - table.moments.mean) / deviations(table.moments)
        self.Z: Floats = np.vstack([X.T, np.ones(len(X))])
        self.squares = self.Z**2
        self.table, self.constraints, self.loss, self.penalty = table, constraints, loss, penalty
        self.known: dict[tuple[int, Parents], _Family] = {}
        self.scale = np.ones(table.moments.d)  # divides each node's deviance

    def get(self, j: int, parents: Parents, near: _Family | None = None) -> _Family:
        if (j, parents) not in self.known:
            self.known[j, parents] = self._fit(j, [-1, *sorted(parents)], near)
        return self.known[j, parents]

    def select(self, j: int, parents: Parents, barred: set[int]) -> Parents:
        """Add and remove parents of j, one at a time, for as long as the score falls."""
        while True:
            now = self.get(j, parents)
            additions = [i for i in now.additions if i not in barred]
            changes = [parents ^ {i} for i in now.removals[:_SHORTLIST] + additions[:_SHORTLIST]]
            for changed in changes:
                if self.get(j, changed, now).score < now.score - _LEAST_GAIN:
                    parents = changed
                    break
            else:
                return parents

    def rescale(self, parents: Sequence[Parents]) -> bool:
        """Allow for the dispersion that is left in this DAG. Returns whether a scale grew."""
        found = np.array([self.get(j, each).dispersion for j, each in enumerate(parents)])
        if not (grown := found > _LEAST_GROWTH * self.scale).any():
            return False
        self.scale[grown] = found[grown]
        self.known = {key: each for key, each in self.known.items() if not grown[key[0]]}
        return True

    def _fit(self, j: int, terms: list[int], near: _Family | None) -> _Family:
        y, everything, squares = self.table.rows[:, j], self.Z, self.squares
        if self.table.moments.seen is not None:
            seen = ~np.isnan(y)
            y, everything, squares = y[seen], everything[:, seen], squares[:, seen]
        Z = everything[terms]
        start = None if near is None else np.array([near.beta.get(i, 0.0) for i in terms])
        fit = fit_glm(Z, np.ascontiguousarray(y), self.loss, start, _LEAST_GAIN / 10)

        price = self.penalty * self.scale[j]
        cross = everything @ (Z * fit.variance).T
        information = squares @ fit.variance - (cross @ fit.covariance * cross).sum(axis=1)
        gain = (everything @ fit.residual) ** 2 / (information.clip(min=0) + RIDGE)
        gain[terms] = 0.0
        hopeful = ((gain[:-1] > price / 2) & self.constraints.allowed[:, j]).nonzero()[0]
        wald = fit.beta**2 / fit.covariance.diagonal()
        doubtful = [terms[k] for k in wald.argsort() if k and wald[k] < 2 * price]
        return _Family(
            (fit.cost + price * (len(terms) - 1)) / self.scale[j],
            dispersion(fit, self.loss),
            dict(zip(terms, fit.beta.tolist(), strict=True)),
            hopeful[np.argsort(-gain[hopeful])].tolist(),
            [i for i in doubtful if not self.constraints.required[i, j]],
        )


class _Dag:
    def __init__(self, mask: Bools, families: _Families) -> None:
        m, d = mask.shape
        self.families = families
        self.parents = [frozenset(mask[:, j].nonzero()[0].tolist()) for j in range(d)]
        self.children = [set(mask[i].nonzero()[0].tolist()) for i in range(m)]

    def score(self, nodes: Iterable[int]) -> float:
        return sum(self.families.get(j, self.parents[j]).score for j in nodes)

    def reselect(self, j: int) -> bool:
        """Give j the best parents that close no cycle. Returns whether they changed."""
        old = self.parents[j]
        self._set(j, self.families.select(j, old, reach([j], self.children)))
        return self.parents[j] != old

    def reverse(self, i: int, j: int, force: bool = False) -> bool:
        """Turn i -> j round and let both ends choose their parents anew, if that pays.

        Longer paths from i to j are cut at j, or the edge would close a cycle.
        """
        allowed, required = self.families.constraints
        if i not in self.parents[j] or i >= len(self.parents) or not allowed[j, i]:
            return False
        cut = self.parents[j] & reach([i], self.children)
        if any(required[k, j] for k in cut):
            return False
        before, old_i, old_j = self.score([i, j]), self.parents[i], self.parents[j]
        self._set(j, old_j - cut)
        self._set(i, old_i | {j})
        self.reselect(i)
        self.reselect(j)
        if force or self.score([i, j]) < before - _LEAST_GAIN:
            return True
        self._set(i, old_i)
        self._set(j, old_j)
        return False

    def _set(self, j: int, parents: Parents) -> None:
        for i in parents ^ self.parents[j]:
            self.children[i] ^= {j}
        self.parents[j] = parents

    def mask(self) -> Bools:
        mask = np.zeros((len(self.children), len(self.parents)), dtype=bool)
        for j, parents in enumerate(self.parents):
            mask[list(parents), j] = True
        return mask


def improve(
    table: Table,
    starts: Sequence[Bools],
    constraints: Constraints,
    loss: str,
    penalty: float,
    monitor: Monitor,
) -> Bools:
    """The best m x d DAG that adding, removing and reversing edges reaches from any of `starts`.

    The score is -2 log likelihood plus `penalty` per edge. The table holds the user's own values.
    A missing parent stands at its mean given the rest of its row. Counts that vary more than
    Poisson's law allows get a quasi-likelihood, or chance would pass for edges.
    """
    families = _Families(table, constraints, loss, penalty)
    monitor.report("Refining", f"{loss} likelihood")
    while True:
        score, best = min(
            (_descend(_Dag(start, families), monitor) for start in starts), key=itemgetter(0)
        )
        if monitor.expired() or not families.rescale(_Dag(best, families).parents):
            break
    # A node on the wrong side of several neighbours is a trap: turn all its edges outwards.
    for count, j in enumerate(np.argsort(-best.sum(axis=0), kind="stable")[:_KICKS].tolist(), 1):
        if monitor.expired():
            break
        monitor.report("Refining", f"{loss} likelihood, restart {count}")
        dag = _Dag(best, families)
        for i in sorted(dag.parents[j]):
            dag.reverse(i, j, force=True)
        if (found := _descend(dag, monitor))[0] < score - _LEAST_GAIN:
            score, best = found
    return best


def _descend(dag: _Dag, monitor: Monitor) -> tuple[float, Bools]:
    moves = 1
    while moves:
        moves = sum(not monitor.expired() and dag.reselect(j) for j in range(len(dag.parents)))
        moves += sum(not monitor.expired() and dag.reverse(i, j) for i, j in pairs(dag.mask()))
    return dag.score(range(len(dag.parents))), dag.mask()
