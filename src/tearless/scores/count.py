"""A count: negative binomial around a log-linear mean, or Poisson if that is enough."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaln, gammaln

from tearless.arrays import Floats
from tearless.mechanisms.laws import Count
from tearless.scores.design import Design
from tearless.scores.glm import Glm
from tearless.scores.newton import Outcome
from tearless.scores.probes import Probes
from tearless.scores.sample import Sample
from tearless.scores.score import Family, Fitted, Parents

_LEVEL_VARIANCE = 100.0  # A rate may be of any size.
_OVERHEAD = 2e6


class Lattice(NamedTuple):
    """The values origin + step k, for k = 0, 1, 2 and so on."""

    origin: float = 0.0
    step: float = 1.0

    @classmethod
    def of(cls, y: Floats, values: Floats) -> "Lattice | None":
        """The one that y's `values` lie on, in any units. It starts at y's shorter tail."""
        step = np.diff(values).min(initial=np.inf)
        k = (values - values[0]) / step
        if not 0 < k[-1] < 1e7 or np.abs(k - np.rint(k)).max() > 1e-3:
            return None
        step = np.ptp(values) / round(k[-1])
        rises = np.mean(((y - y.mean()) / np.ptp(y)) ** 3) >= 0
        return cls(float(values[0]), step) if rises else cls(float(values[-1]), -step)


class CountScore:
    """With `straight`, the log of the mean has only straight effects."""

    def __init__(
        self, sample: Sample, j: int, probes: Probes, lattice: Lattice, straight: bool = False
    ) -> None:
        self.sample, self.probes, self.lattice, self.straight = sample, probes, lattice, straight
        self.Y = np.rint((sample.values[j : j + 1] - lattice.origin) / lattice.step)
        self.values, self.counts = np.unique(self.Y, return_counts=True)
        mean = self.Y.mean() + 1e-9
        dispersion = max(self.Y.var() - mean, 0.0) / mean**2
        self.outcome = Outcome(self.Y, np.ones((1, 1)), 1, dispersion, _LEVEL_VARIANCE)

    def describe(self, parents: Parents) -> Family:
        fit = self._best(parents)
        worth, work = self.probes.worth(fit.design, fit.residuals())
        worth[list(parents)] = fit.needs()
        cost = fit.cost + self._rest(np.array([fit.outcome.dispersion]))[0]
        return Family(cost, worth, work + 4 * fit.work + 500 * self.sample.n + _OVERHEAD)

    def fit(self, parents: Parents) -> Fitted:
        fit = self._best(parents)
        law = Count(
            fit.predictor(), fit.outcome.dispersion, self.lattice.origin, float(self.lattice.step)
        )
        return Fitted(law, fit.shapes())

    def _best(self, parents: Parents) -> Glm:
        """The mean and the dispersion take turns. They hardly depend on each other."""

        def dispersed(fit: Glm) -> Glm:
            return fit.again(outcome=fit.outcome._replace(dispersion=self._dispersion(fit.mean[0])))

        fit = dispersed(Glm.straight(Design(self.sample, parents), self.outcome))
        return dispersed(fit if self.straight else fit.refined())

    def _dispersion(self, rate: Floats) -> float:
        """Of greatest evidence at these rates: from a grid, then a finer one, then a parabola."""
        y, centre = self.Y[0], -np.log(rate.mean() + 1e-9) / 2

        def costs(logs: Floats) -> Floats:
            a = np.exp(logs)
            growth = np.log1p(a[:, None] * rate)
            return np.asarray(self._rest(a) + 2 * (growth @ y + growth.sum(axis=1) / a))

        for step, reach in (1.5, 5), (0.3, 3):
            found = costs(grid := centre + step * np.arange(-reach, reach + 1))
            centre = grid[at := found[1:-1].argmin() + 1]
        low, least, high = found[at - 1 : at + 2]
        if least > self._rest(np.zeros(1))[0] + 2 * rate.sum():
            return 0.0
        shift = (low - high) / max(2 * (low + high - 2 * least), 1e-9)
        return float(np.exp(centre + step * np.clip(shift, -1, 1)))

    def _rest(self, a: Floats) -> Floats:
        """The part of the cost that the mean has no share in, at each dispersion."""
        k = self.values
        if not a.any():
            return np.full(1, 2 * self.counts @ gammaln(k + 1))
        a = a[:, None]
        ways = betaln(1 / a, k + 1) + np.log(k + 1 / a) - k * np.log(a)
        return np.asarray(2 * ways @ self.counts + self.sample.log_n)
