"""Tests that a residual is independent of its predictor, beyond being uncorrelated with it.

A variable is expanded into four orthonormal *shapes*: itself, then three Hermite polynomials of
its normal scores. Between independent variables, √n times each correlation of shapes is a standard
normal. Sums of their squares ignore the scale, the shift and the sign of both variables.
"""

from functools import lru_cache
from statistics import NormalDist

import numpy as np

from tearless.arrays import Floats

# A shape that nearly repeats the earlier ones differs from them in a few extreme rows, which
# would spoil the normal limit. This much ridge damps it.
_DAMPING = np.diag([0.0, 0.01, 0.01, 0.01])


def standard(V: Floats) -> Floats:
    """Each row at mean 0 and variance 1."""
    V = V - V.mean(axis=-1, keepdims=True)
    return V / np.sqrt((V * V).mean(axis=-1, keepdims=True))  # type: ignore[no-any-return]


def residual(V: Floats, predictors: Floats) -> Floats:
    """What least squares on the centred rows `predictors` leaves of the rows V."""
    G = predictors @ predictors.T
    G.flat[:: len(G) + 1] += 1e-14 * G.trace() + 1e-300
    return V - np.linalg.solve(G, predictors @ V.T).T @ predictors


def jarque_bera(V: Floats) -> Floats:
    """How far each standard row is from Gaussian: chi-squared with 2 degrees of freedom."""
    squares = V * V
    skewness, kurtosis = (
        np.vecdot(squares, V) / V.shape[-1],
        np.vecdot(squares, squares) / V.shape[-1],
    )
    return V.shape[-1] * (skewness**2 / 6 + (kurtosis - 3) ** 2 / 24)  # type: ignore[no-any-return]


def normal_scores(v: Floats) -> Floats:
    """The Gaussian quantile of each value's rank. Ties share their middle rank."""
    n, order = len(v), v.argsort()
    ordered, scores, quantiles = v[order], np.empty(n), _quantiles(n)
    new = ordered[1:] - ordered[:-1] > 1e-10  # Rounding must not split a tie.
    if new.all():
        scores[order] = quantiles[::2]
    else:
        bounds = np.concatenate([[0], new.nonzero()[0] + 1, [n]])
        scores[order] = quantiles[bounds[:-1] + bounds[1:] - 1].repeat(np.diff(bounds))
    return scores


def shapes(V: Floats) -> Floats:
    """For each standard row, its 4 x n shapes, of length 1."""
    F = np.empty((len(V), 4, V.shape[1]))
    F[:, 0], F[:, 1] = V, [normal_scores(v) for v in V]
    z = F[:, 1]
    F[:, 2] = z * z / 2**0.5
    F[:, 3] = (z * z - 3) * z / 6**0.5
    F -= F.mean(axis=2, keepdims=True)
    L = np.linalg.cholesky(F @ F.mT + V.shape[1] * _DAMPING)
    return np.linalg.inv(L) @ F


def misfit(predictor: Floats, e: Floats) -> float:
    """How much a least-squares residual depends on the predictor, which comes as its shapes.

    Under independence this is about chi-squared with 9 degrees of freedom. Least squares is not efficient where the noise is far from Gaussian, and its error would look
    like dependence. So a second slope is tried, and the best on the line through both counts.
    """
    n, e = len(e), standard(e)
    M = n**0.5 * predictor @ shapes(np.array([e, e + 2 * predictor[0]])).mT
    change = M[1] - M[0]
    return float((M[0] ** 2).sum() - (M[0] * change).sum() ** 2 / (change**2).sum())


@lru_cache(maxsize=4)
def _quantiles(n: int) -> Floats:
    """Of the ranks 0, ½, 1, ..., n - 1."""
    quantile = NormalDist().inv_cdf
    return np.array([quantile((k + 1) / (2 * n)) for k in range(2 * n - 1)])
