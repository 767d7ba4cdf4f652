"""The functions of one column that effects are built from. Each is piecewise linear."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import log

import numpy as np
from scipy.special import ndtr, ndtri

from tearless.arrays import Floats, Ints
from tearless.mechanisms.predictors import Curve, frozen, locate

FEW = 12  # values, up to which a column is a set of levels
X, Z, CURVES = 0, 1, 2  # the rows of a number's basis
_KNOTS = 25
_CURVES = 9


@dataclass(frozen=True, eq=False)
class Basis:
    """Each function has mean 0 and variance 1 over the rows.

    A number has itself (X), its normal score (Z), and curves that are uncorrelated with X and with
    each other, the smoothest first. Two values have only X, and a category has contrasts.
    """

    knots: Floats
    values: Floats  # knots x functions
    rows: Floats  # functions x n
    prior: Floats  # the relative variance of each function's coefficient
    counts: Floats  # of the rows in each segment, where one on a knot counts half for each side
    nominal: bool

    @classmethod
    def of(cls, x: Floats, levels: tuple[Floats, Ints], nominal: bool = False) -> "Basis":
        """`levels` are x's distinct values, and their counts."""
        knots, ordered = levels[0], np.repeat(*levels)
        if len(knots) < 2:  # as in a resample
            knots, flat = knots + np.arange(2) * (1 + abs(knots)), np.zeros((1, len(x)))
            return cls(knots, np.zeros((2, 1)), flat, np.ones(1), np.full(1, float(len(x))), False)
        if len(knots) > _KNOTS and not nominal:
            knots = _knots(ordered)
        (at, along), k = locate(knots, x), len(knots)

        # The covariance of the hat functions, of which every other is a weighted sum.
        both = np.bincount(at, along * (1 - along), k - 1)
        mean = (np.bincount(at, 1 - along, k) + np.bincount(at + 1, along, k)) / len(x)
        H = np.diag(both / len(x), 1)
        H += H.T
        H += np.diag(mean - H.sum(axis=1)) - np.outer(mean, mean)

        def standard(v: Floats) -> Floats:
            v = (v - mean @ v) / np.ptp(v)
            return np.asarray(v / np.sqrt(v @ H @ v))

        ranks = np.interp(knots, levels[0], levels[1].cumsum() - levels[1] / 2)
        counts = np.diff([0, *ranks[1:-1], len(x)])
        nominal, straight = nominal and k > 2, standard(knots)
        if nominal:
            values, prior = _components(np.eye(k), H, k)
        elif k == 2:
            values, prior = straight[:, None], 2 * H[0, :1]
        else:
            score = standard(ndtri(ranks / len(x)))
            bent = np.eye(k) - np.outer(straight, H @ straight)
            K = bent @ _smoothness(straight, score) @ bent.T
            values, prior = _components(K, H, k if k <= FEW else _CURVES)
            values = np.column_stack([straight, score, values])
            prior = np.concatenate([[1.0, 1.0], prior / prior[:1]])
        values -= mean @ values
        rows = values.T.take(at, 1) + along * np.diff(values.T).take(at, 1)
        return cls(knots, values, rows, prior, counts, nominal)

    @cached_property
    def bends(self) -> bool:
        """Whether it is a number with more than two values."""
        return not self.nominal and len(self.rows) > 1

    @cached_property
    def straight(self) -> int:
        """How many of its functions a straight effect takes."""
        return len(self.rows) if self.nominal else 1

    @cached_property
    def axis(self) -> int:
        """The function that places a row: the number itself, or its rank if it is very skewed."""
        return Z if self.bends and self.rows[X] @ self.rows[Z] < 0.9 * self.rows.shape[1] else X

    @property
    def additive(self) -> Floats:
        """The axis and the smoothest curves, which are enough for a first search."""
        return (
            self.rows[[self.axis, *range(CURVES, min(5, len(self.rows)))]]
            if self.bends
            else self.rows
        )

    def curve(self, parent: int, weights: Floats) -> Curve:
        """The sums of its functions by each column of `weights`.

        Beyond the values that were seen, only X goes on.
        """
        knots, values = self.knots, self.values
        if self.bends and weights[Z:].any():
            reach = np.ptp(knots)
            knots = np.concatenate([knots[:1] - reach, knots, knots[-1:] + reach])
            values = np.vstack([values[:1], values, values[-1:]])
            values[[0, -1], X] += np.ptp(values[:, X]) * np.array([-1, 1])
        elif self.bends:
            knots, values = knots[[0, -1]], values[[0, -1]]
        return Curve(parent, tuple(knots.tolist()), frozen(values @ weights))


def _knots(ordered: Floats) -> Floats:
    """None is one row's value, as they are saved: each is a mean of three, or rounded outwards."""
    low, middle, high = ordered[_knot_ranks(len(ordered)) + np.array([[-1], [0], [1]])]
    inner = np.unique(np.where(low == high, middle, (low + middle + high) / 3))
    unit = np.ptp(inner) or abs(inner[0] - ordered.mean()) or 1.0
    reach = np.abs(ordered[[0, -1]] - inner[[0, -1]]) / unit
    reach = unit * (reach > 0) * 1.25 ** np.ceil(np.log(reach.clip(1e-300)) / log(1.25) - 1e-6)
    return np.unique([inner[0] - reach[0], *inner, inner[-1] + reach[1]])


@lru_cache(maxsize=8)
def _knot_ranks(n: int) -> Ints:
    """Evenly spaced in normal scores, so that the tails get their share, and the same from both
    ends."""
    lower = n * ndtr(np.linspace(ndtri(4 / max(n, 9)), 0, _KNOTS // 2)[:-1] + 0.05)
    ranks = lower.astype(np.int64).clip(1)
    return np.unique(np.concatenate([ranks, n - 1 - ranks]))


def _smoothness(x: Floats, z: Floats) -> Floats:
    """The prior covariance of a curve at the knots: smooth in the value, or in its rank."""
    K = np.outer(x * x, x * x) / max(10, (x * x).max()) + (len(x) <= FEW) * np.eye(len(x)) / 4
    for u in x, z:
        r = np.abs(u[:, None] - u) * 1.2
        K += (1 + r + r * r / 3) * np.exp(-r)  # Matérn's, of order 5/2
    return K


def _components(K: Floats, H: Floats, most: int) -> tuple[Floats, Floats]:
    """The principal functions of the prior K under the inner product H, and their variances."""
    spectrum, vectors = np.linalg.eigh(H)
    root = vectors * np.sqrt(spectrum.clip(0))
    variances, turn = np.linalg.eigh(root.T @ K @ root)
    kept = np.flatnonzero(variances > 1e-9 * max(variances[-1], 1e-3))[::-1][:most]
    return K @ root @ turn[:, kept] / variances[kept], variances[kept]
