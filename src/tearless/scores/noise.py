"""Monotone transforms towards a Gaussian: of a number's noise, and of the number itself."""

from functools import lru_cache
from math import log

import numpy as np
from scipy.special import ndtr, ndtri

from tearless.arrays import Floats
from tearless.jit import bare_kernel, bare_subroutine
from tearless.mechanisms.predictors import Warp
from tearless.scores.terms import sweep

_KNOTS = 19


def shape_gain(r: Floats, step: float) -> float:
    """By how much the residuals cost less as a transform of Gaussian noise than as they are.

    It is about as efficient as the transform of a column. Were either better, the direction that
    can use it would win for no reason. A segment gains about a half by chance.
    """
    _, _, gain = _normal_scores(r, step)
    return gain


def normalising(r: Floats, step: float) -> Warp:
    """The function that takes noise like r to a standard Gaussian."""
    knots, z, _ = _normal_scores(r, step)
    inner = slice(1, -1) if len(z) > 3 else slice(None)  # An end is one row's, and would be saved.
    return Warp(tuple(knots[inner].tolist()), tuple(z[inner].tolist()))


def _normal_scores(r: Floats, step: float) -> tuple[Floats, Floats, float]:
    """Knots, their scores, which have variance 1 over the rows, and the transform's gain."""
    ordered, (weights, z, rows) = np.sort(r), _grid(len(r))
    variance, stretch = _stretch(ordered, knots := weights @ ordered, z, rows, step)
    gain = len(r) * log(float(r @ r) / len(r) / variance) + 2 * stretch - len(rows) / 2
    return knots, z / variance**0.5, gain


@bare_kernel
def _stretch(
    ordered: Floats, knots: Floats, z: Floats, rows: Floats, step: float
) -> tuple[float, float]:
    """The variance of the rows' scores, and the sum of the logs of their slopes.

    For the slopes, the knots are moved apart to the `step` to which the column was rounded.
    """
    squares, stretch, t, low, added = 0.0, 0.0, 0, knots[0], 0.0
    for k in range(len(rows)):
        high, rise = knots[k + 1], z[k + 1] - z[k]
        slope = rise / max(high - low, 1e-300)
        while t < len(ordered) and ordered[t] < high:
            score = z[k] + max(ordered[t] - low, 0.0) * slope
            squares, t = squares + score * score, t + 1
        gap = max(high - low, step)
        knots[k + 1], added, low = knots[k] + gap, added + gap - (high - low), high
        stretch += rows[k] * log(rise / gap)
    for k in range(len(knots)):
        knots[k] -= added / 2
    return (squares + (len(ordered) - t) * z[-1] * z[-1]) / len(ordered), stretch


@lru_cache(maxsize=32)
def _grid(n: int) -> tuple[Floats, Floats, Floats]:
    """Each knot is a mean of the sorted residuals near it. A single one would jump with a useless
    parent, and that would pass for a gain."""
    scores = ndtri((np.arange(n) + 0.5) / n)
    centres, width = np.linspace(scores[0], scores[-1], min(_KNOTS, n // 8 + 2), retstep=True)
    weights = np.maximum(1 - np.abs(scores - centres[:, None]) / width, 0)
    weights[0, 1:] = weights[-1, :-1] = 0.0
    weights /= weights.sum(axis=1, keepdims=True)
    z = weights @ scores
    return weights, z, np.diff([0, *n * ndtr(z[1:-1]), n])


@bare_kernel
def straighten(R: Floats, slopes: Floats, shares: Floats, theta: Floats, H: Floats) -> None:
    """Move θ to the monotone transform of greatest likelihood, by Newton's method.

    It minimises θᵀRθ/2 - Σ shares log(slopes θ), where R is the residual covariance of the child's
    functions. That is convex, and its logs keep every slope positive. H is room for a step.
    """
    q = len(theta)
    for _ in range(10):
        for a in range(q):
            H[a, q] = 0.0
            for b in range(q):
                H[a, b] = R[a, b] + 1e-6 * (a == b)
                H[a, q] -= R[a, b] * theta[b]
        for t in range(len(shares)):
            slope = _dot(slopes[t], theta)
            for a in range(q):
                H[a, q] += shares[t] * slopes[t, a] / slope
                for b in range(q):
                    H[a, b] += shares[t] * slopes[t, a] * slopes[t, b] / slope**2
        H[q, q] = 0.0
        for a in range(q):
            H[q, a] = H[a, q]
        for a in range(q):
            sweep(H, a, 0.0, q > 0)
        loss = 0.5  # No slope may lose more than half.
        for t in range(len(shares)):
            loss = max(loss, -_dot(slopes[t], H[q]) / _dot(slopes[t], theta))
        for a in range(q):
            theta[a] += H[q, a] / (2 * loss)
        if -H[q, q] < 1e-4:
            return


@bare_subroutine
def _dot(x: Floats, y: Floats) -> float:
    total = 0.0
    for a in range(len(x)):
        total += x[a] * y[a]
    return total
