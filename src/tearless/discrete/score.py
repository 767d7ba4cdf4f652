"""The l0 score: n log det of each node's residual covariance, plus a price on each edge."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import log, log1p
from statistics import NormalDist

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.data.constraints import Constraints
from tearless.data.moments import Moments

MIN_CORRELATION = 0.1
FALSE_EDGES = 0.15  # expected in pure noise, at most
# A residual variance under this share of the variances that cancel in it is rounding error.
RESOLUTION = 1e-14


def default_penalty(n: float, d: int, m: int) -> float:
    """The price of an edge in units of log n, for d children among m nodes."""
    pairs = max(d * (d - 1) / 2 + d * (m - d), 1)
    z = NormalDist().inv_cdf(FALSE_EDGES / pairs / 2)
    # Between independent columns, -(n - 2.5) log(1 - r²) is very nearly χ² with one degree.
    chance = z * z * n / max(n - 2.5, 1e-3)
    return max(2.0, chance / log(n))


@dataclass(frozen=True, eq=False)
class Score:
    """Lower is better. Build one with `Score.of`."""

    moments: Moments
    constraints: Constraints
    equal_noise: bool
    penalty: float
    min_correlation: float

    @classmethod
    def of(
        cls,
        moments: Moments,
        constraints: Constraints,
        equal_noise: bool = False,
        penalty: float | None = None,
        min_correlation: float | None = None,
    ) -> "Score":
        # A resample can leave a column constant. It is scored as noise that nothing explains.
        if (constant := moments.C.diagonal() <= 0).any():
            moments = replace(moments, C=moments.C + np.diag(constant))
        if penalty is None:
            penalty = default_penalty(moments.n, moments.d, moments.m)
        if min_correlation is None:
            min_correlation = MIN_CORRELATION
        return cls(moments, constraints, equal_noise, float(penalty), float(min_correlation))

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
    def pooled(self) -> Bools:
        """The nodes that share one noise variance. A category has no variance to share."""
        return np.asarray((self.moments.outputs == 1) & self.equal_noise)

    @cached_property
    def costs(self) -> tuple[Floats, Ints]:
        """`table[row[j], i]` is the cost of i -> j. Children that pay alike share a row."""
        outputs, seen = self.moments.outputs, self.moments.seen
        row = np.arange(len(outputs))
        if seen is None:
            outputs, row = np.unique(outputs, return_inverse=True)
        # Only an edge's first coefficient pays for having been picked among many pairs.
        further = min(self.penalty, 1) * log(self.moments.n)
        table = self.price + further * (np.outer(outputs, self.widths) - 1)
        if seen is not None:
            table /= seen[: len(outputs)]
        return np.maximum(table, self.floor), row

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
        if self.pooled.any():
            fit += self.pooled.sum() * log(np.exp(log_dets[self.pooled]).mean())
        return float(self.moments.n * fit + self.charge(parents))
