"""The l0 score: n log det of each node's residual covariance, plus a price on each edge."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import log, log1p
from statistics import NormalDist

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.table.constraints import Constraints
from tearless.table.moments import Moments

MIN_CORRELATION = 0.1
FALSE_EDGES = 0.15  # expected in pure noise, at most
# A residual variance under this share of the variances that cancel in it is rounding error.
RESOLUTION = 1e-14


def chance_level(d: int, m: int) -> float:
    """The z that all but `FALSE_EDGES` of the pairs stay under in Gaussian noise."""
    pairs = max(d * (d - 1) / 2 + d * (m - d), 1)
    return -NormalDist().inv_cdf(FALSE_EDGES / pairs / 2)


def default_penalty(n: float, d: int, m: int) -> float:
    """The price of an edge in units of log n, for d children among m nodes."""
    return max(2.0, chance_level(d, m) ** 2 * _gain_per_chi2(n) / log(n))


def _gain_per_chi2(n: float) -> float:
    """Between independent columns, -(n - 2.5) log(1 - r²) is very nearly χ² with one degree."""
    return n / max(n - 2.5, 1e-3)


def _further(freedom: Ints, price: float) -> Floats:
    """What an edge of so many coefficients costs beyond one: enough to be as rare by chance."""
    sizes, which = np.unique(freedom, return_inverse=True)
    chi2 = sizes + price + 2 * np.sqrt(sizes * price)
    for _ in range(8):  # Newton's method on Chernoff's bound, with its value at one coefficient
        excess = (
            chi2 - sizes - sizes * np.log(chi2 / sizes) - (max(price, 2) - 1 - log(max(price, 2)))
        )
        chi2 -= excess / (1 - sizes / chi2)
    return np.asarray((chi2 - max(price, 2))[which].reshape(freedom.shape))


@dataclass(frozen=True, eq=False)
class Gaussian:
    """Lower is better. Build one with `Gaussian.of`."""

    moments: Moments
    constraints: Constraints
    pooled: Bools  # the nodes that share one noise variance
    penalty: float
    min_correlation: float

    @classmethod
    def of(
        cls,
        moments: Moments,
        constraints: Constraints,
        equal_noise: bool | Bools = False,
        penalty: float | None = None,
        min_correlation: float | None = None,
    ) -> "Gaussian":
        """`equal_noise` may be given for each node. A category has no variance to share."""
        # A resample can leave a column constant. It is scored as noise that nothing explains.
        if (constant := moments.C.diagonal() <= 0).any():
            moments = replace(moments, C=moments.C + np.diag(constant))
        if penalty is None:
            penalty = default_penalty(moments.n, moments.d, moments.m)
        if min_correlation is None:
            min_correlation = MIN_CORRELATION
        pooled = np.asarray((moments.outputs == 1) & equal_noise)
        return cls(moments, constraints, pooled, float(penalty), float(min_correlation))

    @property
    def equal_noise(self) -> bool:
        return bool(self.pooled.any())

    @property
    def price(self) -> float:
        """What one coefficient must gain to be significant."""
        return self.penalty * log(self.moments.n)

    @property
    def floor(self) -> float:
        """What a link gains at a partial correlation of `min_correlation`."""
        return -self.moments.n * log1p(-(self.min_correlation**2))

    @property
    def least_gain(self) -> float:
        """What an edge between two Gaussian columns must gain."""
        return max(self.price, self.floor)

    @cached_property
    def widths(self) -> Ints:
        return np.diff(self.moments.starts)

    @cached_property
    def costs(self) -> tuple[Floats, Ints]:
        """`table[row[j], i]` is the cost of i -> j. Children that pay alike share a row."""
        outputs, seen, tails = self.moments.outputs, self.moments.seen, self._tails
        child = row = np.arange(len(outputs))
        if seen is None:
            traits = np.column_stack([outputs, tails[row], self._information[row]])
            _, child, row = np.unique(traits, True, True, axis=0)
        table = np.maximum(self.price, self._coincidence(np.outer(tails[child], tails)))
        if self.moments.m < len(self.moments.C):
            table += _further(np.outer(outputs[child], self.widths), self.price)
        return self._floored(table, child), row

    def priors(self, children: list[int]) -> Floats:
        """The price of each edge into these nodes, where their evidence has already paid log n."""
        table = self._floored(np.full((len(children), self.moments.m), self.price), children)
        return np.maximum(table - log(self.moments.n), 0.1)

    def _floored(self, table: Floats, children: Ints | list[int]) -> Floats:
        """A pair that is seldom seen pays more, and every edge at least the floor."""
        if self.moments.seen is not None:
            table = table / self.moments.seen[children]
        shares = self._information
        return np.maximum(table, self.floor * np.outer(shares[children], shares))

    @property
    def floored(self) -> bool:
        """Whether the floor keeps any significant link out."""
        return bool(self.floor * self._information.max() ** 2 > self.price)

    @property
    def _information(self) -> Floats:
        """The floor is meant for the number behind a discrete column, of which it shows a share."""
        shares = self.moments.information
        return np.ones(self.moments.m) if shares is None else shares

    @property
    def _tails(self) -> Floats:
        """The root of each node's excess kurtosis, coarsely, so that many nodes pay alike."""
        if (kurtosis := self.moments.kurtosis) is None:
            return np.zeros(self.moments.m)
        return np.where(kurtosis > 1, 1.1 ** np.round(np.log(kurtosis.clip(1)) / log(1.21)), 0.0)

    def _coincidence(self, tails: Floats) -> Floats:
        """What two independent columns with heavy tails gain when their large values meet.

        Their r √n has a skewness of at most about `tails`/√n, which moves its quantile by the first
        term of Cornish and Fisher's expansion.
        """
        n, z = self.moments.n, chance_level(self.moments.d, self.moments.m)
        square = (z + max(z * z - 1, 0) / 6 * tails / n**0.5) ** 2
        gain = -n * np.log1p(-np.minimum(square / n, 0.9))
        # On a handful of rows that r would exceed 1, so the quantile is read as a gain instead.
        return np.where(tails > 0, np.maximum(gain, square * _gain_per_chi2(n)), 0.0)

    @cached_property
    def crowding(self) -> Floats:
        """H, such that w columns regressed on K others pay H[K + w] - H[K] - H[w] on top.

        A coefficient that comes after k others has k fewer degrees of freedom to be judged on,
        and its price rises in proportion. This keeps a few rows from being fitted perfectly.
        """
        k = np.arange(len(self.moments.C))
        surcharge = self.price * k / np.maximum(self.moments.n - 2.5 - k, 1e-3)
        return np.concatenate([[0.0, 0.0], surcharge.cumsum().cumsum()])
