"""Tests that a residual is independent of its predictor, beyond being uncorrelated with it.

A variable is expanded into four orthonormal *shapes*: itself, then three curves of its ranks.
Between independent variables, √n times each correlation of shapes is a standard normal. The sum of
their squares ignores the scale, the shift and the sign of both variables.
"""

from functools import lru_cache
from math import sqrt
from statistics import NormalDist

import numpy as np

from tearless.arrays import Floats, Ints

# Bounds on the Jarque-Bera statistic.
NO_SIGN_OF_SHAPE, PERHAPS_SHAPED, SURELY_SHAPED, FAR_SHAPED = 5.0, 8.0, 20.0, 30.0

# Bounds on misfits. A difference between two is twice a log likelihood ratio.
INDEPENDENT = 40.0  # A winner must stay under this,
DEPENDENT = 28.0  # a loser must exceed this,
MARGIN = 14.0  # and they must be this far apart.
USUAL = 12.0  # What a winner's misfit exceeds this by is added to the margin.

# A shape that nearly repeats the earlier ones differs from them in a few extreme rows, which
# would spoil the normal limit. This much ridge damps it.
_DAMPING = np.diag([0.0, 0.01, 0.01, 0.01])
_HOPELESS = 100.0  # a misfit that is not worth refining
_CURVE_FREEDOM = 3.0  # what fitting a curve takes off a misfit by chance


def standard(V: Floats) -> Floats:
    """Each row at mean 0 and variance 1. A constant row becomes 0."""
    n = V.shape[-1]
    Z: Floats = V - V.sum(axis=-1, keepdims=True) / n
    Z /= np.sqrt(np.vecdot(Z, Z) / n + 1e-300)[..., None]
    return Z


def residual(V: Floats, predictors: Floats) -> Floats:
    """What least squares on the centred rows `predictors` leaves of the rows V."""
    if not len(predictors):
        return V
    G = predictors @ predictors.T
    G.flat[:: len(G) + 1] += 1e-14 * G.trace() + 1e-300
    return V - np.linalg.solve(G, predictors @ V.T).T @ predictors


def jarque_bera(V: Floats) -> Floats:
    """How far each standard row is from Gaussian: chi-squared with 2 degrees of freedom."""
    n, squares = V.shape[-1], V * V
    skewness, kurtosis = np.vecdot(squares, V) / n, np.vecdot(squares, squares) / n
    return n * (skewness**2 / 6 + (kurtosis - 3) ** 2 / 24)  # type: ignore[no-any-return]


def normal_scores(v: Floats) -> Floats:
    """The Gaussian quantile of each value's rank."""
    return _curves(len(v))[:, 1].take(_ranks(v))


def log_scale(v: Floats) -> Floats:
    """The log of a standard variable's distance from just beyond the end of its short tail."""
    v = v * np.copysign(1.0, (v * v) @ v)
    lowest = np.sort(v)[:4]
    distance: Floats = v - lowest[0] + max(lowest[3] - lowest[0], 1e-9)
    return np.log(distance)


def shapes(v: Floats, given: Floats | None = None) -> Floats:
    """The 4 x n shapes of a standard variable, each of length 1.

    Where the rows `given` were regressed out of two variables, the error of that regression is in
    both. Regressing them out of one variable's shapes too keeps it from passing for dependence.
    """
    F = _curves(len(v)).take(_ranks(v), axis=0)
    F[:, 0] = v
    mean = np.full(len(v), 1 / len(v)) @ F  # Only ties move it from 0.
    L = np.linalg.cholesky(F.T @ F + len(v) * (_DAMPING - np.outer(mean, mean)))
    whiten = np.linalg.inv(L)
    white: Floats = whiten @ F.T - (whiten @ mean)[:, None]
    return white if given is None else residual(white, given)


def misfit(predictor: Floats, e: Floats) -> float:
    """How much the least-squares residual e depends on the predictor, which comes as its shapes.

    Under independence this is about chi-squared with 10 degrees of freedom. Far from Gaussian
    noise, the error of the least-squares slope would itself look like dependence, so the slope
    moves to where the misfit is least.
    """
    e = standard(e)

    def correlations(shift: float) -> Floats:
        """With the slope moved by `shift` standard errors."""
        return np.ravel(predictor @ shapes(e + shift * predictor[0]).T) * sqrt(len(e))

    low, high = correlations(-1.0), correlations(1.0)
    change = (high - low) / np.linalg.norm(high - low)

    def least(M: Floats) -> float:
        return float(M @ M - (M @ change) ** 2)

    if least(low) > _HOPELESS:
        return least(low)
    best = -1 - 2 * float(low @ change / ((high - low) @ change))
    return least(correlations(min(max(best, -6.0), 6.0)))


def backward_misfit(cause: Floats, effect: Floats, given: Floats) -> float:
    """The least misfit of several accounts in which `effect` is the cause after all."""
    z_cause, z_effect = standard(np.array([normal_scores(cause), normal_scores(effect)]))
    F, Fz = shapes(effect, given), shapes(z_effect, given)
    hinges = np.abs(effect - np.quantile(effect, [0.05, 0.25, 0.5, 0.75, 0.95])[:, None])
    curve = np.vstack([F, hinges - hinges.mean(axis=1, keepdims=True)])
    rivals = (
        misfit(F, residual(cause, curve)) + _CURVE_FREEDOM,  # a curve, plus noise
        misfit(F, residual(z_cause, F[:1])),  # a line plus noise, seen on another scale
        misfit(F, residual(standard(log_scale(cause)), F[:1])),  # a line times noise
        misfit(Fz, residual(z_cause, Fz[:1])),  # both seen on other scales
    )
    return min(rivals)


def _ranks(v: Floats) -> Ints:
    """Twice each value's rank, from 0. Ties share their middle rank."""
    n, order = len(v), v.argsort()
    ordered, ranks = v.take(order), np.empty(n, np.int64)
    new = ordered[1:] - ordered[:-1] > 1e-10  # Rounding must not split a tie.
    if new.all():
        ranks[order] = np.arange(0, 2 * n, 2)
    else:
        bounds = np.concatenate([[0], new.nonzero()[0] + 1, [n]])
        ranks[order] = (bounds[:-1] + bounds[1:] - 1).repeat(np.diff(bounds))
    return ranks


@lru_cache(maxsize=4)
def _curves(n: int) -> Floats:
    """By doubled rank: a free slot, the normal score, and two bounded Hermite curves of it."""
    lower = np.fromiter(map(NormalDist().inv_cdf, (np.arange(1, n) / (2 * n)).tolist()), float)
    z = np.concatenate([lower, [0.0], -lower[::-1]])
    w = standard(np.tanh(z / 2))
    return np.column_stack([z, z, (w * w - 1) / 2**0.5, (w * w - 3) * w / 6**0.5])
