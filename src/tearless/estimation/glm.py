"""Logistic and Poisson regressions with intercepts, by Newton's method."""

from typing import NamedTuple

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.data.table import Table
from tearless.estimation.least_squares import Regressions, deviations

# A Gaussian prior of deviation 10 on standardised weights keeps them finite under separation.
# Elsewhere it moves them by a tiny fraction of their standard error.
RIDGE = 0.01
_MAX_STEPS = 100
_MAX_LOG_RATE = 300.0


class GlmFit(NamedTuple):
    beta: Floats
    cost: float  # -2 log likelihood, up to a term in y alone, plus the prior's
    mean: Floats  # of each row's y
    variance: Floats
    covariance: Floats  # of beta


def response(eta: Floats, loss: str) -> tuple[Floats, Floats, Floats]:
    """The log partition function at the linear predictor, and its first two derivatives."""
    if loss == "poisson":
        rate = np.exp(np.minimum(eta, _MAX_LOG_RATE))
        return rate, rate, rate
    odds = np.exp(-np.abs(eta))
    rarer = odds / (1 + odds)
    return (
        np.maximum(eta, 0) + np.log1p(odds),
        np.where(eta > 0, 1 - rarer, rarer),
        rarer / (1 + odds),
    )


def fit_glm(
    Z: Floats, y: Floats, loss: str, start: Floats | None = None, tolerance: float = 1e-10
) -> GlmFit:
    """Regress y on the rows of Z: first ones, then standardised predictors."""
    prior = np.full(len(Z), RIDGE)
    prior[0] *= 1e-4

    def evaluate(beta: Floats) -> tuple[float, Floats, Floats]:
        eta = beta @ Z
        A, mean, variance = response(eta, loss)
        return float(2 * (A.sum() - y @ eta) + prior @ beta**2), mean, variance

    if (beta := start) is None:
        beta, level = np.zeros(len(Z)), (y.sum() + 0.5) / (len(y) + 1)
        beta[0] = np.log(level if loss == "poisson" else level / (1 - level))
    cost, mean, variance = evaluate(beta)
    for _ in range(_MAX_STEPS):
        H = (Z * variance) @ Z.T
        H.flat[:: len(Z) + 1] += prior + 1e-14 * H.diagonal()
        covariance, gradient = np.linalg.inv(H), Z @ (y - mean) - prior * beta
        step = covariance @ gradient
        # The gain that the step promises, against what rounding lets the cost show.
        least = tolerance + 1e-15 * abs(cost)
        while gradient @ step > least and (trial := evaluate(beta + step))[0] >= cost:
            step /= 2
        if not gradient @ step > least:
            break
        beta, (cost, mean, variance) = beta + step, trial
    return GlmFit(beta, cost, mean, variance, covariance)


def glm_regressions(table: Table, sources: Ints, targets: Ints, loss: str) -> Regressions:
    """Each column on its parents, over the rows where none of them is missing."""
    mean, sd, d = table.moments.mean, deviations(table.moments), table.moments.d
    out = Regressions(np.empty(len(sources)), np.empty(len(sources)), np.empty(d), np.empty(d))
    for j in range(d):
        slots = (targets == j).nonzero()[0]
        P, y = sources[slots], table.rows[:, j]
        Z = np.vstack([np.ones(len(y)), ((table.rows[:, P] - mean[P]) / sd[P]).T])
        complete = ~np.isnan(Z.sum(axis=0) + y)
        fit = fit_glm(Z[:, complete], y[complete], loss)
        out.weights[slots] = fit.beta[1:] / sd[P]
        out.errors[slots] = np.sqrt(fit.covariance.diagonal()[1:]) / sd[P]
        out.intercepts[j] = fit.beta[0] - out.weights[slots] @ mean[P]
        out.variances[j] = ((y[complete] - fit.mean) ** 2).sum() / max(complete.sum(), 1)
    return out
