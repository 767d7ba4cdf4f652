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


@dataclass(frozen=True, eq=False)
class Score:
    """Lower is better. Build one with `Score.of`."""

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
    ) -> "Score":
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

    @cached_property
    def widths(self) -> Ints:
        return np.diff(self.moments.starts)

    @cached_property
    def costs(self) -> tuple[Floats, Ints]:
        """`table[row[j], i]` is the cost of i -> j. Children that pay alike share a row."""
        outputs, seen, tails = self.moments.outputs, self.moments.seen, self._tails
        child = row = np.arange(len(outputs))
        if seen is None:
            _, child, row = np.unique(outputs + 1j * tails[row], True, True)
        # Only an edge's first coefficient pays for having been picked among many pairs.
        further = min(self.penalty, 1) * log(self.moments.n)
        first = np.maximum(self.price, self._coincidence(np.outer(tails[child], tails)))
        table = first + further * (np.outer(outputs[child], self.widths) - 1)
        if seen is not None:
            table /= seen[: len(outputs)]
        return np.maximum(table, self.floor), row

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

    def charge(self, parents: Bools) -> float:
        """The penalty part of the score of a DAG, which is m x d."""
        (table, row), H = self.costs, self.crowding
        i, j = parents.nonzero()
        w = self.moments.outputs
        K = np.bincount(j, self.widths[i], len(w)).astype(np.int64)
        return float(table[row[j], i].sum() + (H[K + w] - H[K] - H[w]).sum())

    def total(self, parents: Bools, log_dets: Floats) -> float:
        """The score of a DAG whose nodes' residual covariances have these log-determinants."""
        fit = log_dets[~self.pooled].sum()
        if self.equal_noise:
            fit += self.pooled.sum() * log(np.exp(log_dets[self.pooled]).mean())
        return float(self.moments.n * fit + self.charge(parents))
