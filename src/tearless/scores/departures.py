"""How well the rows of each condition fit a law: as it is, and after each kind of change.

Costs are -2 log likelihood, less log 2π for a density. `regimes` names the states.
"""

from math import inf, log, pi

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.mechanisms import Mechanism
from tearless.mechanisms.laws import Count, Hurdle, Law, Levels, Number, nearest
from tearless.mechanisms.predictors import Curve, Predictor
from tearless.scores.regimes import CUT, EQUATION, NOISE, SAME, SHIFT, STATES

_TILTS = 4  # rounds of proportional fitting
_FINEST = 1e-7  # of a standard deviation, as a step between values


class Departures:
    """Of one column y, whose rows are in the order of their conditions, which `labels` has."""

    def __init__(self, y: Floats, labels: Ints, count: int) -> None:
        self.y, self.labels, self.count = y, labels, count
        self.values, self.codes = np.unique(y, return_inverse=True)
        self._m = np.bincount(labels, minlength=count)
        unit = float(y.std()) if len(self.values) > 1 else 1.0
        self._step = max(np.diff(self.values).min(initial=unit), _FINEST * unit)

    def costs(self, law: Law, P: Floats, prices: Floats) -> Floats:
        """States x conditions, with the `prices` of `Conditions`."""
        return self._unpriced(law, P, prices[STATES]) + prices[:STATES]

    def moved(self, law: Number, P: Floats) -> tuple[Floats, Floats]:
        """Each condition's shift of the law's location, and the factor on its scale."""
        _, _, e, w = self._standardised(law, P)
        shift = self._sum(e * w) / self._sum(w * w).clip(1e-300)
        return shift, np.sqrt(self._variance(e - shift[self.labels] * w, centred=False))

    def _unpriced(self, law: Law, P: Floats, number: Floats) -> Floats:
        """Only the numbers that `prices` does not count are charged, each at this price."""
        if isinstance(law, Levels):
            return self._levels(law, P, number)
        if isinstance(law, Number):
            return self._number(law, P, number)
        if isinstance(law, Count):
            return self._count(law, P)
        assert isinstance(law, Hurdle)
        off = self.y != law.bound
        leaves = Departures(1.0 * off, self.labels, self.count)._levels(law.leaves, P, number)
        leaves[[NOISE, EQUATION]] = leaves[SHIFT]
        leaves[SHIFT:] += number
        amounts = Departures(self.y[off], self.labels[off], self.count)
        return leaves + amounts._number(law.amount, P[off], number)

    def _number(self, law: Number, P: Floats, number: Floats) -> Floats:
        def noise(e: Floats) -> Floats:
            z, slope = law.noise(e) if law.noise else (e, 1.0)
            return self._sum(z * z - 2 * np.log(slope))

        def gaussian(variance: Floats) -> Floats:
            return np.asarray(m * (np.log(variance.clip(1e-300)) + 1))

        (t, stretch, e, w), m, costs = self._standardised(law, P), self._m, self._none()
        costs[SAME] = noise(e)
        shifted = e - (self._sum(e * w) / self._sum(w * w).clip(1e-300))[self.labels] * w
        costs[SHIFT], variance = noise(shifted), self._variance(shifted, centred=False)
        costs[NOISE] = gaussian(variance)
        if law.noise:
            kept = noise(shifted / np.sqrt(variance.clip(1e-300))[self.labels])
            costs[NOISE] = np.minimum(costs[NOISE], kept + costs[NOISE] - m)
        if k := P.shape[1]:
            # Its own equation rescales the law's effect, and adds a line in each parent that the
            # law has a use for. So no edge rests on changed conditions alone.
            used = P[:, sorted({curve.parent for curve in Mechanism((), law).parts(Curve)})]
            A = np.array([w, *(used - used.mean(axis=0)).T * w, t * w - e, t * w])
            G = np.array([B @ B.T for B in np.split(A, m.cumsum()[:-1], axis=1)])
            unit = np.sqrt(G.diagonal(0, 1, 2)).clip(1e-150)
            R = G / unit[:, None] / unit[:, :, None] + 1e-12 * np.eye(len(A))
            left = (np.linalg.cholesky(R)[:, -1, -1] * unit[:, -1]) ** 2
            own = gaussian(left / m.clip(1)) + (k + 1) * number * m / (m - k).clip(1)
            costs[EQUATION] = np.where(m > 2 * k + 4, own, inf)
        costs -= stretch + 2 * self._sum(np.log(w))
        if k:
            costs[CUT] = np.minimum(
                gaussian(self._variance(self.y)), gaussian(self._variance(t)) - stretch
            )
        # No density can say more than that a value is the one seen, and not its neighbour.
        return np.asarray(np.maximum(costs, m * log(self._step**2 / (2 * pi))))

    def _standardised(self, law: Number, P: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """y's transform, twice the log of its stretch in each condition, ε, and 1/σ."""
        t, slope = law.transform(self.y) if law.transform else (self.y, np.ones(len(self.y)))
        w = np.exp(-law.log_scale(P)[:, 0].clip(-300, 300))
        return t, 2 * self._sum(np.log(slope)), (t - law.location(P)[:, 0]) * w, w

    def _levels(self, law: Levels, P: Floats, number: Floats) -> Floats:
        """A shift multiplies the odds of each level, alike in all of a condition's rows."""
        L, known, costs = len(self.values), np.array(law.values), self._none()
        at, rows = nearest(known, self.values), np.arange(len(self.y))
        p = np.where(known[at] == self.values, law.probabilities(P)[:, at], 0.0) + 1e-6
        counts = np.bincount(self.labels * L + self.codes, minlength=self.count * L).reshape(-1, L)
        costs[SAME] = -2 * self._sum(np.log(p[rows, self.codes]))
        for _ in range(_TILTS):
            expected = np.column_stack([self._sum(shares) for shares in p.T])
            p *= (counts / expected.clip(1e-300))[self.labels]
            p /= p.sum(axis=1, keepdims=True)
        costs[SHIFT] = -2 * self._sum(np.log(p[rows, self.codes])) + max(L - 2, 0) * number
        if P.shape[1]:  # It has as many numbers as a shift, and wins where both fit perfectly.
            own = counts * np.log(counts.clip(1) / self._m.clip(1)[:, None])
            costs[CUT] = -2 * own.sum(axis=1) + max(L - 2, 0) * number - 1.25 * number
        return costs

    def _count(self, law: Count, P: Floats) -> Floats:
        """A shift multiplies the rate."""
        k = (self.y - law.origin) / law.step
        stray = (k < -0.01) | (abs(k - np.rint(k)) > 0.01)
        of_rate, costs = law._replace(log_rate=Predictor((0.0,), slopes=((1.0,),))), self._none()

        def cost(rate: Floats) -> Floats:
            log_prob = of_rate.log_prob(np.log(rate.clip(1e-9))[:, None], self.y)
            return -2 * self._sum(np.where(stray, log(1e-6), log_prob))

        rate, total = law.rate(P), self._sum(k.clip(0))
        costs[SAME] = cost(rate)
        costs[SHIFT] = cost(rate * (total / self._sum(rate).clip(1e-300))[self.labels])
        rounded = self._m * (np.log(2 * pi * self._variance(k).clip(1e-300)) + 1).clip(0)
        own = np.minimum(cost((total / self._m.clip(1))[self.labels]), rounded)
        costs[CUT if P.shape[1] else NOISE] = own
        return costs

    def _none(self) -> Floats:
        return np.full((STATES, self.count), inf)

    def _sum(self, x: Floats) -> Floats:
        return np.asarray(np.bincount(self.labels, x, self.count), float)

    def _variance(self, x: Floats, centred: bool = True) -> Floats:
        m = self._m.clip(1)
        x = x - (self._sum(x) / m)[self.labels] if centred else x
        return np.asarray(self._sum(x * x) / m)
