"""Ratings and floored numbers as cuts of hidden Gaussian numbers.

If the hidden number is the cause, its cut tells only part of it, and its effects stay dependent
given the cut. The correlations of the hidden numbers have no such fault (Olsson, 1979).
"""

from dataclasses import replace
from math import log

import numpy as np
from scipy.special import ndtri

from tearless.arrays import Bools, Floats
from tearless.scores.gaussian import Gaussian
from tearless.table.missing import estimate
from tearless.table.table import Table

_TERMS = 16  # of Mehler's series


class Latent:
    """Two accounts of a table whose `cut` nodes may be cuts: `seen`, in which they act as they
    are, and `hidden`. In both, every number is taken by its normal score."""

    def __init__(self, table: Table, score: Gaussian, cut: Bools) -> None:
        old, rows = table.moments, table.rows.copy()
        self.series = np.zeros((_TERMS, len(old.C)))
        self.series[0] = 1.0
        for i in np.flatnonzero(np.diff(old.starts) == 1):
            x = rows[:, old.starts[i]]
            x[x == x], series = _normal_scores(x[x == x])
            if cut[i]:
                self.series[:, old.starts[i]] = series
        moments = estimate(rows, old.starts, old.outputs)
        sd = np.sqrt(moments.C.diagonal()).clip(1e-100)
        C = moments.C / sd / sd[:, None]
        np.fill_diagonal(C, 1.0)
        information = score.moments.information
        moments = replace(moments, n=score.moments.n, C=C, information=information)
        self.seen = replace(score, moments=moments)

        R = C.copy()
        for _ in range(12):
            seen, slope = self._observed(R)
            R = (R - (seen - C) / slope.clip(0.05)).clip(-0.999, 0.999)
            np.fill_diagonal(R, 1.0)
        # Pairs are estimated one by one, so their matrix may lack the variance of their errors.
        noise = 1 / self.series[0].clip(min=0.03) ** 2 - 1
        spectrum, vectors = np.linalg.eigh(R)
        least = 1e-9 + noise @ vectors**2 * np.sqrt(len(R) / moments.n)
        R = (vectors * np.maximum(spectrum, least)) @ vectors.T

        # A partial correlation is known only as far as its residuals stand out from that noise.
        K = np.linalg.inv(R)
        clear = np.minimum.reduceat(1 / (1 + K * K @ noise / K.diagonal()), old.starts[:-1])
        shares = np.sqrt(np.outer(clear, clear)) * (1.0 if moments.seen is None else moments.seen)
        self.hidden = replace(score, moments=replace(moments, C=R, seen=shares, information=None))

    def lead(self, seen: Bools, hidden: Bools) -> float:
        """By how much the hidden account's DAG explains the scores' covariance better."""
        implied = np.linalg.inv(self.hidden.moments.precision(hidden))
        sd = np.sqrt(implied.diagonal())
        K = np.linalg.inv(self._observed(implied / sd / sd[:, None])[0]).astype(float, copy=False)
        return self._cost(self.seen.moments.precision(seen), seen) - self._cost(K, hidden)

    def _cost(self, K: Floats, parents: Bools) -> float:
        moments, (prices, row) = self.seen.moments, self.seen.costs
        fit = (K * moments.C).sum() - np.linalg.slogdet(K)[1]
        return float(moments.n * fit + prices[row][parents.T].sum())

    def _observed(self, R: Floats) -> tuple[Floats, Floats]:
        """The scores' correlations where the hidden ones are R, and their derivatives in R."""
        total, slope = np.zeros((2, *R.shape))
        for a in self.series[::-1]:  # Horner's rule
            total += np.outer(a, a)
            slope = slope * R + total
            total *= R
        np.fill_diagonal(total, 1.0)
        return total, slope


def _normal_scores(x: Floats) -> tuple[Floats, Floats]:
    """The hidden number's mean at each value, and that function's series of Hermite polynomials."""
    _, which, counts = np.unique(x, return_inverse=True, return_counts=True)
    cuts = ndtri(counts.cumsum()[:-1] / len(x))
    heights = np.exp(-(cuts * cuts + log(2 * np.pi)) / 2)
    scores = -np.diff(heights, prepend=0, append=0) * len(x) / counts
    scores /= np.sqrt(counts @ scores**2 / len(x)) or 1.0
    roots = np.sqrt(np.arange(1.0, _TERMS + 1).cumprod())
    series = np.diff(scores) * heights @ np.polynomial.hermite_e.hermevander(cuts, _TERMS - 1)
    return scores[which], series / roots
