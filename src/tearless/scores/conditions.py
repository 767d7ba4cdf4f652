"""Rows from several conditions. A column keeps one equation, except where a condition pays to
change it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf, log, pi

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.scores.aims import Aims
from tearless.scores.gaussian import Gaussian
from tearless.scores.regime_family import regress
from tearless.scores.regimes import NOISE, SHIFT, STATES, Room
from tearless.scores.score import Family, Parents
from tearless.scores.sums import Sums
from tearless.table.panels import panels
from tearless.table.table import Table, regular, standardized

FALSE_TARGETS = 0.15  # expected where no condition changes anything, at most
_ROWS_A_LEVEL = 30
_MOST_KURTOSIS = 20.0


@dataclass(frozen=True, eq=False)
class Conditions:
    """The sums of a table whose rows are complete, and in the order of their conditions."""

    sums: Sums
    within: Table  # standardised, and then centred within each condition
    shares: Floats  # d x E: of the cells that were measured
    aims: Aims
    _workspaces: dict[int, tuple[Sums, Room]] = field(default_factory=dict)

    @classmethod
    def of(cls, table: Table, shares: Floats, aims: Aims) -> "Conditions":
        assert table.context.condition is not None
        scaled, sizes = standardized(table), np.bincount(table.context.condition)
        moments, bounds = scaled.moments, np.cumsum([0, *sizes])
        X = np.ascontiguousarray(scaled.rows.T)
        grain, means = _grain(X, table), np.add.reduceat(X, bounds[:-1], axis=1) / sizes
        excess = np.empty(len(X))
        for part in panels(*X.shape):
            X[part] -= means[part].repeat(sizes, axis=1)
            excess[part] = _excess_kurtosis(X[part], bounds)
        sums, kurtosis = (
            Sums.of(X, bounds, means, grain),
            np.add.reduceat(excess, moments.starts[:-1]),
        )
        inner = regular(
            replace(moments, n=X.shape[1], C=sums.pooled[0], kurtosis=kurtosis), moments
        )
        return cls(sums, replace(scaled, moments=inner, rows=X.T), shares, aims)

    def workspace(self, K: int) -> tuple[Sums, Room]:
        """For a regression on K columns."""
        if K not in self._workspaces:
            self._workspaces[K] = self.sums.with_room_for(K), Room.of(K, *self.sums.means.shape)
        return self._workspaces[K]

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


def _grain(X: Floats, table: Table) -> Floats:
    """For each encoded column, a variance so small that its steps could not show it."""
    grain = np.zeros(len(X))
    for c, i in enumerate(table.moments.owner.tolist()):
        if (kind := table.columns[i % table.moments.d].kind) == "category":
            grain[c] = inf
        elif kind != "continuous":
            steps = np.diff(np.unique(X[c]))
            grain[c] = steps[steps > 1e-9].min(initial=1.0) ** 2 / (2 * pi)
    return grain


def _excess_kurtosis(X: Floats, bounds: Ints) -> Floats:
    """Of each row within the conditions, over what a Gaussian would give on as many cells."""
    m, powers = np.diff(bounds), X * X
    variance = np.add.reduceat(powers, bounds[:-1], axis=1) / m
    powers *= powers
    varied = variance > 1e-12
    fourth = varied * np.add.reduceat(powers, bounds[:-1], axis=1) / variance.clip(1e-12) ** 2
    return np.asarray(
        fourth.sum(axis=1) / (varied @ (m * (m - 1) / (m + 1))).clip(1e-300) - 3
    ).clip(0)


class LineScore:
    """Column j as lines with Gaussian noise. A category's indicators are taken one by one."""

    def __init__(self, conditions: Conditions, j: int, gaussian: Gaussian) -> None:
        self._conditions, self._moments = conditions, gaussian.moments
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
        worth -= self._charge
        work = (len(parents) + 2) ** 2 * (40 * len(self._trust) + 4 * len(worth))
        return Family(cost, worth, work * len(self._outputs), straight=True)

    def states(self, parents: Parents) -> Ints:
        """What each condition does to the column."""
        return np.asarray(self._regress(parents)[2].max(axis=0))

    def _regress(self, parents: Parents) -> tuple[float, Floats, Ints]:
        """Each output on the parents and the outputs before it. The states have a row for each."""
        starts, H = self._moments.starts, self._crowding
        columns = [c for i in parents for c in range(*starts[i : i + 2])] if self._wide else parents
        K, w, worth = len(columns), len(self._outputs), self._open.copy()
        cost = K * w * self._log_n + H[K + w] - H[K] - H[w]
        family = np.array([*columns, *self._outputs], np.int64)
        states = np.empty((w, len(self._trust)), np.int64)
        for k in range(w):
            sums, room = self._conditions.workspace(K + k)
            cost += regress(
                sums, family[: K + k + 1], room, self.prices, self._trust, states[k], worth
            )
        return cost, worth, states
