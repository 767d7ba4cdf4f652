"""Rows from several conditions. A column keeps one equation, except where a condition pays to
change it."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, log, pi

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.scores.aims import Aims
from tearless.scores.gaussian import Gaussian
from tearless.scores.regimes import CANDIDATES, NOISE, SHIFT, STATES, Room, Sums, regress
from tearless.scores.score import Family, Parents
from tearless.table.panels import panels
from tearless.table.table import Table, regular, standardized

FALSE_TARGETS = 0.15  # expected where no condition changes anything, at most
_POOL = 2**25  # numbers
_ROWS_A_LEVEL = 30
_MOST_KURTOSIS = 20.0


@dataclass(frozen=True, eq=False)
class Conditions:
    """The sums of a table whose rows are complete, and in the order of their conditions."""

    sums: Sums
    within: Table  # standardised, and then centred within each condition
    shares: Floats  # d x E: of the cells that were measured
    aims: Aims

    @classmethod
    def of(cls, table: Table, shares: Floats, aims: Aims) -> "Conditions":
        assert table.context.condition is not None
        scaled, sizes = standardized(table), np.bincount(table.context.condition)
        moments, (n, p), bounds = scaled.moments, scaled.rows.shape, np.cumsum([0, *sizes])
        grain = np.zeros(p)
        for c, i in enumerate(moments.owner.tolist()):
            if (kind := table.columns[i % moments.d].kind) == "category":
                grain[c] = inf
            elif kind != "continuous":
                steps = np.diff(np.unique(scaled.rows[:, c]))
                grain[c] = steps[steps > 1e-9].min(initial=1.0) ** 2 / (2 * pi)
        X, means, fourth = np.empty((p, n)), np.empty((p, len(sizes))), np.zeros((2, p))
        for e, rows in enumerate(np.split(scaled.rows, bounds[1:-1])):
            means[:, e] = rows.mean(axis=0)
            rows -= means[:, e]
            for part in panels(len(rows), p):
                X[:, bounds[e] : bounds[e + 1]][:, part] = rows[part].T
            rows *= rows
            varied, m = (variance := rows.mean(axis=0)) > 1e-12, len(rows)
            # Kurtosis within a condition, and what a Gaussian would give on as many rows.
            fourth[0] += varied * np.einsum("ij,ij->j", rows, rows) / variance.clip(1e-12) ** 2
            fourth[1] += varied * m * (m - 1) / (m + 1)
        W, between = X @ X.T / n, (means - (means @ sizes / n)[:, None]) * np.sqrt(sizes / n)
        pooled, pairs = np.array([W, W + between @ between.T]), 2 * (p + 2 + CANDIDATES) ** 2
        pool = np.zeros((min(pairs, _POOL // len(sizes)), len(sizes)))
        sums = Sums(X, bounds, means, pooled, grain, np.zeros((p, p), np.int32), pool)
        excess = (fourth[0] / fourth[1].clip(1e-300) - 3).clip(0)
        kurtosis = np.add.reduceat(excess, moments.starts[:-1])
        inner = regular(replace(moments, n=n, C=W, kurtosis=kurtosis), moments)
        return cls(sums, replace(scaled, moments=inner, rows=X.T), shares, aims)

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.sums.bounds)

    def prices(self, j: int, floor: float, tails: float = 1.0) -> Floats:
        """Of each state of column j in each condition, and then of a slope, as `regress` has them.

        Unless it was aimed at, a change must be rarer by chance than `FALSE_TARGETS` allows, and as
        large as a shift that would give two columns the correlation `floor`. Heavy `tails` make a
        variance so many times less certain than a Gaussian's.
        """
        m, (stated, base) = self.sizes, self.aims
        number = np.log(m.clip(8))  # the price of one
        tests = stated.size * self.within.moments.outputs[j]
        chance = 2 * log(tests / FALSE_TARGETS) - number
        prior = np.where(stated[j], 0.0, np.maximum(chance, m * floor))
        prices = np.zeros((STATES + 1, len(m)))
        prices[SHIFT], prices[STATES] = prior + number, number
        varying = np.maximum(prior + 2 * number, tails * (chance * ~stated[j] + 2 * number))
        prices[NOISE:STATES] = np.where(m > 3, varying * m / (m - 2).clip(1), inf)
        with np.errstate(divide="ignore"):
            prices[SHIFT:STATES] /= self.shares[j]
        if base is not None:
            prices[SHIFT:STATES, base] = inf
        prices[SHIFT, self.shares[j] == 0] = 0.0  # Where nothing was measured, the mean is a guess.
        return prices

    def trust(self, j: int) -> Floats:
        """How likely each condition is to show column j's shared equation. Ties go to the first."""
        (stated, base), trust = self.aims, self.sizes.astype(float)
        trust[0] = trust.max() + 0.5
        trust *= np.where(stated[j], 1e-3, 1.0) * (self.shares[j] + 1e-6)
        if base is not None and self.shares[j, base]:
            trust[base] = 2 * trust.sum()
        return trust


class LineScore:
    """Column j as lines with Gaussian noise. A category's indicators are taken one by one."""

    def __init__(self, conditions: Conditions, j: int, gaussian: Gaussian) -> None:
        self._sums, self._moments = conditions.sums, gaussian.moments
        assert self._moments.kurtosis is not None
        tails = 1 + min(self._moments.kurtosis[j], _MOST_KURTOSIS) / 2
        self.prices = conditions.prices(j, gaussian.min_correlation, tails)
        self._trust, width = conditions.trust(j), self._moments.outputs[j]
        if width > 1:  # The indicators of rare levels are too unlike Gaussians for anything more.
            self.prices[NOISE:STATES, conditions.sizes < _ROWS_A_LEVEL * width] = inf
        starts, self._crowding = self._moments.starts, gaussian.crowding
        self._outputs = list(range(starts[j], starts[j + 1]))
        self._open = np.where(gaussian.constraints.allowed[:, j], 0.0, -inf)[self._moments.owner]
        self._wide = self._moments.m < len(self._open)
        self._log_n = log(self._moments.n)
        self._charge = self._log_n * len(self._outputs) * gaussian.widths

    def describe(self, parents: Parents) -> Family:
        cost, worth, _ = self._regress(parents)
        if self._wide:
            worth = np.add.reduceat(worth, self._moments.starts[:-1])
        work = (len(parents) + 2) ** 2 * (40 * len(self._trust) + 4 * len(worth))
        return Family(cost, worth - self._charge, work * len(self._outputs), straight=True)

    def states(self, parents: Parents) -> Ints:
        """What each condition does to the column."""
        return self._regress(parents)[2]

    def _regress(self, parents: Parents) -> tuple[float, Floats, Ints]:
        starts, H = self._moments.starts, self._crowding
        columns = [c for i in parents for c in range(*starts[i : i + 2])] if self._wide else parents
        K, w, worth = len(columns), len(self._outputs), self._open.copy()
        cost, states = (
            K * w * self._log_n + H[K + w] - H[K] - H[w],
            np.empty((w, len(self._trust)), np.int64),
        )
        sums, pairs = self._sums, (K + w + 2 + CANDIDATES) ** 2
        if pairs > len(sums.pool):  # This one family is too wide for it.
            pool = np.zeros((pairs, len(self._trust)))
            sums = sums._replace(slots=np.zeros_like(sums.slots), pool=pool)
        for k in range(w):
            family = np.array([*columns, *self._outputs[: k + 1]], np.int64)
            room = Room.of(K + k, len(worth), len(self._trust))
            cost += regress(sums, family, room, self.prices, self._trust, states[k], worth)
        return cost, worth, states[0] if w == 1 else states.max(axis=0)
