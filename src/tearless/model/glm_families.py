"""The logistic or Poisson regressions that a search over DAGs asks for, each fitted once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tearless.arrays import Floats
from tearless.model.glm import RIDGE, dispersion, fit_glm
from tearless.model.least_squares import deviations
from tearless.table.constraints import Constraints
from tearless.table.table import Table, filled

Parents = frozenset[int]

LEAST_GAIN = 1e-2  # above the error of a fit
_ROUGHLY = 0.1  # Newton's method ends at a step that promises less, and takes its word for it.
_LEAST_GROWTH = 1.1  # of a dispersion, to be worth another search
_SHORTLIST = 3  # how many additions, and how many removals, are priced exactly at each step


class _Family(NamedTuple):
    """A node's regression on a set of parents."""

    score: float
    dispersion: float
    beta: dict[int, float]  # by parent; the intercept is at -1
    additions: list[int]  # the nodes that may be worth adding, the best first
    removals: list[int]


class Families:
    """Rao's and Wald's tests tell which changes deserve a fit."""

    def __init__(self, table: Table, constraints: Constraints, loss: str, penalty: float) -> None:
        X = (filled(table) - table.moments.mean) / deviations(table.moments)
        self.Z: Floats = np.ascontiguousarray(np.vstack([X.T, np.ones(len(X))]))
        # Rao's test only draws up a shortlist, and single precision halves its cost.
        self.rough = self.Z.astype(np.float32)
        self.squares = self.rough**2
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
                if self.get(j, changed, now).score < now.score - LEAST_GAIN:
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
        y, Z, price = self.table.rows[:, j].copy(), self.Z[terms], self.penalty * self.scale[j]
        seen = ~np.isnan(y) if self.table.moments.seen is not None else slice(None)
        start = None if near is None else np.array([near.beta.get(i, 0.0) for i in terms])
        fit = fit_glm(Z[:, seen], y[seen], self.loss, start, _ROUGHLY)

        # Rao's test of every other node. Rows that lack y weigh nothing.
        weighted = np.zeros((len(terms) + 1, len(y)), np.float32)
        weighted[0, seen], weighted[1:, seen] = fit.residual, Z[:, seen] * fit.variance
        products = (self.rough @ weighted.T).astype(float)
        slope, cross = products[:, 0], products[:, 1:]
        total = self.squares @ weighted[1]  # The intercept's row holds the variances.
        information = total - (cross @ fit.covariance * cross).sum(axis=1)
        gain = slope**2 / (np.maximum(information, 1e-6 * total) + RIDGE)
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
