"""The distributions of a column given its parents. Each has `mean`, `draw` and `log_prob`.

`draw` turns standard Gaussian noise z into the column's values.
"""

from collections.abc import Callable
from math import log, pi
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.mechanisms.predictors import Matrix, Predictor, Vector, Warp

MAX_LOG_RATE = 34.0  # Soon after, floating point skips whole numbers.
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
        return np.asarray(self.at(P, z[None]) @ (weights / weights.sum()))

    def draw(self, P: Floats, z: Floats) -> Floats:
        return self.at(P, z[:, None])[:, 0]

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
        seen = np.array(self.cells, np.int64).reshape(len(self.cells), len(self.cuts))
        # The cells and the cases are numbered alike, and anew before the numbers could overflow.
        keys = np.zeros(len(seen) + len(P), np.int64)
        for k, cuts in enumerate(self.cuts):
            keys = keys * (len(cuts) + 1) + np.append(seen[:, k], np.searchsorted(cuts, P[:, k]))
            if keys.max(initial=0) > 4 * len(keys):
                keys = np.unique(keys, return_inverse=True)[1]
        row = np.full(keys.max(initial=0) + 1, -1)
        row[keys[: len(seen)]] = np.arange(len(seen))
        return np.array(self.shares)[row[keys[len(seen) :]]]


class Shares(NamedTuple):
    """A linear probability model: the mean of each later level's indicator, kept above a floor."""

    mean: Predictor
    low: float  # An indicator is this, or a step more.
    step: float
    floor: float
    kind: Literal["shares"] = "shares"

    def __call__(self, P: Floats) -> Floats:
        later = (self.mean(P) - self.low) / self.step
        shares: Floats = np.hstack([1 - later.sum(axis=1, keepdims=True), later]).clip(self.floor)
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))


class Rounded(NamedTuple):
    """The probabilities of a Gaussian number, once rounded to the nearest level's position."""

    mean: Predictor
    deviation: float
    levels: int
    kind: Literal["rounded"] = "rounded"

    def __call__(self, P: Floats) -> Floats:
        below = _uniform((np.arange(0.5, self.levels - 1) - self.mean(P)) / self.deviation)
        return np.diff(below, prepend=0.0, append=1.0)


class Levels(NamedTuple):
    """One of a few `values`, by a table or else as the softmax of the `logits`."""

    values: Vector  # increasing
    logits: Predictor | None = None
    table: Table | Shares | Rounded | None = None
    kind: Literal["levels"] = "levels"

    def probabilities(self, P: Floats) -> Floats:
        """A column for each of the values."""
        if self.table:
            return self.table(P)
        assert self.logits
        eta = self.logits(P)
        odds: Floats = np.exp(eta - eta.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def mean(self, P: Floats) -> Floats:
        return np.asarray(self.probabilities(P) @ np.array(self.values))

    def draw(self, P: Floats, z: Floats) -> Floats:
        below = self.probabilities(P).cumsum(axis=1)[:, :-1]
        return np.asarray(np.take(self.values, (below < _uniform(z)[:, None]).sum(axis=1)))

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

    def draw(self, P: Floats, z: Floats) -> Floats:
        from scipy.special import betainc, gammaincc

        rate, a = self.rate(P), self.dispersion

        def below(k: Floats, at: Ints) -> Floats:
            if a:
                return np.asarray(betainc(1 / a, k + 1, 1 / (1 + a * rate[at])))
            return np.asarray(gammaincc(k + 1, rate[at]))

        return self.origin + self.step * _whole_quantile(below, rate, rate + a * rate**2, z)

    def log_prob(self, P: Floats, y: Floats) -> Floats:
        from scipy.special import betaln, gammaln, xlogy

        k, rate, a = np.rint((y - self.origin) / self.step).clip(0), self.rate(P), self.dispersion
        if not a:
            return np.asarray(xlogy(k, rate) - rate - gammaln(k + 1))
        ways = -betaln(1 / a, k + 1) - np.log(k + 1 / a)
        return np.asarray(ways + xlogy(k, a * rate) - (k + 1 / a) * np.log1p(a * rate))


class Tally(NamedTuple):
    """A count by least squares: a gamma variable of this mean and variance, rounded at random."""

    location: Predictor
    variance: float
    kind: Literal["tally"] = "tally"

    def mean(self, P: Floats) -> Floats:
        return self.location(P)[:, 0].clip(1e-9)

    def draw(self, P: Floats, z: Floats) -> Floats:
        mean = self.mean(P)
        return _whole_quantile(lambda k, at: self._below(k, mean[at]), mean, self.variance + 1, z)

    def log_prob(self, P: Floats, y: Floats) -> Floats:
        mean, k = self.mean(P), np.rint(y)
        mass: Floats = (self._below(k, mean) - self._below(k - 1, mean)).clip(1e-12)
        return np.log(mass)

    def _below(self, k: Floats, mean: Floats) -> Floats:
        """The probability of at most k: the gamma's distribution, integrated from k to k + 1."""
        from scipy.special import gammainc

        scale = max(self.variance, 1e-9) / mean
        t = np.array([k, k + 1]).clip(0)
        area = t * gammainc(mean / scale, t / scale) - mean * gammainc(mean / scale + 1, t / scale)
        return np.asarray(area[1] - area[0])


class Hurdle(NamedTuple):
    """A number that often rests at a bound, such as a floor of zero."""

    bound: float
    side: float  # 1 if the other values lie above it, and -1 if below
    leaves: Levels  # 1 if it is off the bound, and else 0
    amount: Number  # where it is then
    kind: Literal["hurdle"] = "hurdle"

    def mean(self, P: Floats) -> Floats:
        return self.bound + self.leaves.mean(P) * self._beyond(self.amount.mean(P))

    def draw(self, P: Floats, z: Floats) -> Floats:
        from scipy.special import ndtri

        # The upper tail of the noise leaves the bound, and is stretched to make the amount's.
        within = _uniform(-z) / self.leaves.mean(P).clip(1e-300)
        amount = self.amount.draw(P, -self.side * ndtri(within.clip(1e-300, 1 - 1e-16)))
        return self.bound + np.where(within < 1, self._beyond(amount), 0.0)

    def log_prob(self, P: Floats, y: Floats) -> Floats:
        off = y != self.bound
        return self.leaves.log_prob(P, off * 1.0) + np.where(off, self.amount.log_prob(P, y), 0.0)

    def _beyond(self, y: Floats) -> Floats:
        """How far y is from the bound. The few amounts that would cross it are reflected."""
        return self.side * np.abs(y - self.bound)


Law: TypeAlias = Number | Levels | Count | Tally | Hurdle


def _uniform(z: Floats) -> Floats:
    from scipy.special import ndtr

    return np.asarray(ndtr(z))


def _whole_quantile(
    below: Callable[[Floats, Ints], Floats], mean: Floats, variance: Floats | float, z: Floats
) -> Floats:
    """The least whole k >= 0 at which `below(k, rows)` reaches the level of z, by bisection."""
    u = _uniform(z.clip(-7, 7))
    odds = u / (1 - u)
    low = np.floor(mean - np.sqrt(variance / odds)).clip(0)  # Cantelli's bounds
    high = np.ceil(mean + np.sqrt(variance * odds))
    while (at := (high - low > high * 1e-15).nonzero()[0]).size:
        middle = (low[at] + high[at]) // 2
        enough = below(middle, at) >= u[at]
        high[at[enough]], low[at[~enough]] = middle[enough], middle[~enough] + 1
    return np.asarray(high)
