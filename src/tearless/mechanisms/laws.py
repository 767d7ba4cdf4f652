"""The distributions of a column given its parents. Each has `mean`, `sample` and `log_prob`."""

from math import log, pi
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.random import Generator

from tearless.arrays import Floats, Ints
from tearless.mechanisms.predictors import Matrix, Predictor, Vector, Warp

MAX_LOG_RATE = 34.0  # A Poisson draw overflows soon after.
_NODES = 24  # of the quadrature for a mean


class Number(NamedTuple):
    """transform(y) = location + exp(log_scale) ε, where noise(ε) is a standard Gaussian."""

    location: Predictor
    log_scale: Predictor
    transform: Warp | None = None
    noise: Warp | None = None
    kind: Literal["number"] = "number"

    def mean(self, P: Floats) -> Floats:
        if self.transform is None:  # The noise has mean 0.
            return self.location(P)[:, 0]
        z, weights = np.polynomial.hermite_e.hermegauss(_NODES)
        return self.at(P, z[None]) @ (weights / weights.sum())

    def sample(self, P: Floats, rng: Generator) -> Floats:
        return self.at(P, rng.standard_normal((len(P), 1)))[:, 0]

    def at(self, P: Floats, z: Floats) -> Floats:
        """The quantiles of y that match the Gaussian quantiles z, a row of them for each case."""
        e = self.noise.inverse(z) if self.noise else z
        t = self.location(P) + np.exp(self.log_scale(P)) * e
        return self.transform.inverse(t) if self.transform else t

    def log_prob(self, P: Floats, y: Floats) -> Floats:
        t, stretch = self.transform(y) if self.transform else (y, 1.0)
        log_scale = self.log_scale(P)[:, 0]
        e = (t - self.location(P)[:, 0]) * np.exp(-log_scale)
        z, slope = self.noise(e) if self.noise else (e, 1.0)
        return np.asarray(np.log(stretch * slope) - log_scale - (z * z + log(2 * pi)) / 2)


class Table(NamedTuple):
    """Probabilities for each cell, which is a combination of one interval from each parent."""

    cuts: Matrix  # between each parent's intervals
    cells: tuple[tuple[int, ...], ...]  # those that were seen
    shares: Matrix  # a row for each of them, and a last one for any other

    def __call__(self, P: Floats) -> Floats:
        codes = np.zeros(P.shape, np.int64)
        for k, cuts in enumerate(self.cuts):
            codes[:, k] = np.searchsorted(cuts, P[:, k])
        cells, which = np.unique(codes, axis=0, return_inverse=True)
        row = {cell: k for k, cell in enumerate(self.cells)}
        return np.array(self.shares)[[row.get(tuple(cell), -1) for cell in cells.tolist()]][which]


class Levels(NamedTuple):
    """One of a few `values`, by a table or else as the softmax of the `logits`."""

    values: Vector  # increasing
    logits: Predictor | None = None
    table: Table | None = None
    kind: Literal["levels"] = "levels"

    def probabilities(self, P: Floats) -> Floats:
        """A column for each of the values."""
        if self.table:
            return self.table(P)
        assert self.logits
        eta = self.logits(P)
        odds: Floats = np.exp(eta - eta.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def mean(self, P: Floats) -> Floats:
        return self.probabilities(P) @ np.array(self.values)

    def sample(self, P: Floats, rng: Generator) -> Floats:
        below = self.probabilities(P).cumsum(axis=1)[:, :-1]
        return np.array(self.values)[(below < rng.random((len(P), 1))).sum(axis=1)]

    def log_prob(self, P: Floats, y: Floats) -> Floats:
        """A number between the values counts as the nearest."""
        shares = self.probabilities(P)[np.arange(len(P)), nearest(np.array(self.values), y)]
        return np.log(np.maximum(shares, np.finfo(float).tiny))


def nearest(values: Floats, y: Floats) -> Ints:
    """The position of the value that is nearest to each y."""
    return (values[:-1] / 2 + values[1:] / 2).searchsorted(y)


class Count(NamedTuple):
    """y = origin + step k, where k is negative binomial: its variance is μ + dispersion μ²."""

    log_rate: Predictor
    dispersion: float = 0.0
    origin: float = 0.0
    step: float = 1.0
    kind: Literal["count"] = "count"

    def rate(self, P: Floats) -> Floats:
        return np.exp(np.minimum(self.log_rate(P)[:, 0], MAX_LOG_RATE))

    def mean(self, P: Floats) -> Floats:
        return self.origin + self.step * self.rate(P)

    def sample(self, P: Floats, rng: Generator) -> Floats:
        rate, a = self.rate(P), self.dispersion
        return self.origin + self.step * rng.poisson(rng.gamma(1 / a, a * rate) if a else rate)

    def log_prob(self, P: Floats, y: Floats) -> Floats:
        from scipy.special import betaln, gammaln, xlogy

        k, rate, a = np.rint((y - self.origin) / self.step).clip(0), self.rate(P), self.dispersion
        if not a:
            return np.asarray(xlogy(k, rate) - rate - gammaln(k + 1))
        ways = -betaln(1 / a, k + 1) - np.log(k + 1 / a)
        return np.asarray(ways + xlogy(k, a * rate) - (k + 1 / a) * np.log1p(a * rate))


class Hurdle(NamedTuple):
    """A number that often rests at a bound, such as a floor of zero."""

    bound: float
    side: float  # 1 if the other values lie above it, and -1 if below
    leaves: Levels  # 1 if it is off the bound, and else 0
    amount: Number  # where it is then
    kind: Literal["hurdle"] = "hurdle"

    def mean(self, P: Floats) -> Floats:
        return self.bound + self.leaves.mean(P) * self._beyond(self.amount.mean(P))

    def sample(self, P: Floats, rng: Generator) -> Floats:
        return self.bound + self.leaves.sample(P, rng) * self._beyond(self.amount.sample(P, rng))

    def log_prob(self, P: Floats, y: Floats) -> Floats:
        off = y != self.bound
        return self.leaves.log_prob(P, off * 1.0) + np.where(off, self.amount.log_prob(P, y), 0.0)

    def _beyond(self, y: Floats) -> Floats:
        """How far y is from the bound. The few amounts that would cross it are reflected."""
        return self.side * np.abs(y - self.bound)


Law: TypeAlias = Number | Levels | Count | Hurdle
