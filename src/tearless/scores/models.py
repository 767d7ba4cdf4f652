"""A table on its way from the Gaussian score to a model for each column."""

from dataclasses import replace
from functools import cached_property
from math import inf

import numpy as np
from scipy.sparse import csc_array

from tearless.arrays import Bools, Floats
from tearless.mechanisms import Mechanism
from tearless.scores.choice import Chooser
from tearless.scores.gaussian import MIN_CORRELATION, Gaussian
from tearless.scores.imputation import first_guess, redrawn
from tearless.scores.sample import Sample
from tearless.scores.score import Scores, parents_of
from tearless.table.constraints import Constraints
from tearless.table.table import Table, standardized, with_rows, with_values

# Rows are enough once the floor asks so many times more of an edge than chance does.
_AMPLE, _LEAST_ROWS, _MOST_ROWS = 5, 2000, 50_000
_WORTH_A_SEARCH = 2.5  # edges, that a surface must gain
_PATIENCE = 10  # families in a row that gain nothing by a surface
_REFITS = 2  # of the mechanisms, each time that missing cells are drawn


class Models:
    """The `table` is in the user's units, and `gaussian` is its Gaussian score.

    Of a long table only a sample is used. The Gaussian columns are then scored on the same rows,
    or an edge would gain more in one direction than in the other.
    """

    def __init__(self, table: Table, gaussian: Gaussian, loss: str, seed: int) -> None:
        self.loss, self._rng, self._whole = loss, np.random.default_rng(seed), gaussian
        shares = gaussian.moments.information
        floor = min(gaussian.min_correlation, MIN_CORRELATION) ** 2
        floor *= 1.0 if shares is None else np.sort(shares)[:2].prod()
        size = int(
            np.clip(_AMPLE * gaussian.price / floor if floor else inf, _LEAST_ROWS, _MOST_ROWS)
        )
        if size < len(table.rows):
            rows = np.sort(self._rng.choice(len(table.rows), size, replace=False))
            table = with_rows(table, rows)
        self.table, (values, self.gaps) = table, first_guess(table)
        kinds = [column.kind == "category" for column in table.columns]
        self.nominal = np.tile(kinds, table.lags + 1)
        self._take(values)

    def scores(self, own: Bools, dag: Bools, surfaces: bool = False) -> Scores:
        """With a score of its own for each of these columns, chosen at its parents in the `dag`.

        A category of very many levels and its neighbours are left to the Gaussian score.
        """
        wide, d = ~self.sample.usable, dag.shape[1]
        own = own & ~(wide[:d] | dag[wide].any(axis=0) | dag[:d, wide[:d]].any(axis=1))
        candidates = self._closest | (blankets(dag) & self.gaussian.constraints.allowed)
        chosen = {
            j: self.chooser.score(j, parents_of(dag, j), candidates[:, j], surfaces)
            for j in np.flatnonzero(own).tolist()
        }
        allowed, required = self.gaussian.constraints
        constraints = Constraints(allowed & ~np.outer(wide, own), required)
        return Scores(replace(self.gaussian, constraints=constraints), chosen, self.sample)

    def with_surfaces(self, scores: Scores, dag: Bools) -> Scores | None:
        """The scores with surfaces among their options, in and around the families of the DAG that
        gain by one. Those with most parents are tried first."""
        d, sizes = dag.shape[1], dag.sum(axis=0)
        numbers = ~scores.is_gaussian & ~self.sample.discrete[:d]
        richer, gains, patience = self.scores(numbers, dag, True), np.zeros(d, bool), _PATIENCE
        for j in sorted(richer.own, key=lambda j: -sizes[j]):
            if sizes[j] > 1 and patience:
                family = j, parents_of(dag, j)
                gain = scores.family(*family).cost - richer.family(*family).cost
                gains[j] = gain > _WORTH_A_SEARCH * scores.gaussian.least_gain
                patience = _PATIENCE if gains[j] else patience - 1
        if not gains.any():
            return None
        near = gains | dag[:d, gains].any(axis=1) | dag[:d][gains].any(axis=0)
        own = {
            j: (richer if near[j] & numbers[j] else scores).own.get(j, s)
            for j, s in scores.own.items()
        }
        known = {
            key: f
            for each in (scores, richer)
            for key, f in each.known.items()
            if each.own[key[0]] is own[key[0]]
        }
        return replace(scores, own=own, known=known)

    def impute(self, dag: Bools) -> None:
        """Draw any missing cells anew, under this DAG's mechanisms."""
        if not self.gaps.any():
            return
        # Each number is turned to a positive skew, so that its sign changes no draw.
        values = self.sample.values
        centred = values - values.mean(axis=1, keepdims=True)
        skew = ((centred / (np.abs(centred).max(axis=1, keepdims=True) + 1e-300)) ** 3).sum(axis=1)
        signs = np.where((skew < 0) & ~self.nominal & (self.loss == "l2"), -1.0, 1.0)[:, None]
        values, dag = values * signs, dag & self.sample.usable[:, None]
        gaps, d = self.gaps.sum(axis=1) > 0, dag.shape[1]
        involved = (gaps[:d] | dag[gaps].any(axis=0)) & self.sample.usable[:d]
        for _ in range(_REFITS):
            chooser = self._chooser(values)
            families = {j: parents_of(dag, j) for j in np.flatnonzero(involved).tolist()}
            laws = {
                j: Mechanism(P, chooser.score(j, P, dag[:, j]).fit(P).law)
                for j, P in families.items()
            }
            values = redrawn(values, self.gaps, laws, self._rng)
        self._take(values * signs)

    @cached_property
    def _closest(self) -> Bools:
        return self.chooser.functions.closest(self.gaussian.constraints.allowed)

    def _take(self, values: Floats) -> None:
        self.gaussian = whole = self._whole
        if self.gaps.any() or values.shape[1] != whole.moments.n:
            moments = standardized(with_values(self.table, values), whole.equal_noise).moments
            self.gaussian = replace(whole, moments=moments)
        self.chooser = self._chooser(values)
        self.sample = self.chooser.sample

    def _chooser(self, values: Floats) -> Chooser:
        gaussian = self.gaussian
        sample = Sample(values, self.nominal, gaussian.floor)
        return Chooser(sample, gaussian.pooled, self.loss)


def blankets(dag: Bools) -> Bools:
    """m x d: each column's parents, its children, and their other parents."""
    edges, d = csc_array(dag), dag.shape[1]
    near: Bools = dag | (edges @ edges[:d].T).toarray()
    near[:d] |= dag[:d].T
    return near
