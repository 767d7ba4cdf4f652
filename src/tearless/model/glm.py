"""Logistic and Poisson regressions with intercepts, by Newton's method."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.families import response
from tearless.model.least_squares import Regressions, deviations
from tearless.table.table import Table

# A Gaussian prior of deviation 10 on standardised weights keeps them finite under separation.
# Elsewhere it moves them by a tiny fraction of their standard error.
RIDGE = 0.01
_MAX_STEPS = 100


class GlmFit(NamedTuple):
    beta: Floats
    cost: float  # -2 log likelihood, up to a term in y alone, plus the prior's
    residual: Floats
    variance: Floats  # of each row's y
    covariance: Floats  # of beta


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
        covariance = np.linalg.inv(H).astype(float, copy=False)
        gradient = Z @ (y - mean) - prior * beta
        step = covariance @ gradient
        # The gain that the step promises, against what rounding lets the cost show.
        promised, least = float(gradient @ step), tolerance + 1e-15 * abs(cost)
        while promised > least and (trial := evaluate(beta + step))[0] >= cost:
            step, promised = step / 2, promised / 2
        if not promised > least:
            cost -= max(0.0, promised)
            break
        beta, (cost, mean, variance) = beta + step, trial
    return GlmFit(beta, cost, y - mean, variance, covariance)


def dispersion(fit: GlmFit, loss: str) -> float:
    """By what factor counts vary more than Poisson's law allows, or 1 if chance may explain it."""
    freedom = len(fit.residual) - len(fit.beta)
    if loss != "poisson" or freedom < 1:
        return 1.0
    # Rows of a tiny rate would each swing Pearson's statistic, so the rates have a floor.
    pearson = float((fit.residual**2 / fit.variance.clip(min=0.5)).sum()) / freedom
    return pearson if pearson > 1 + 4 * (2 / freedom) ** 0.5 else 1.0


def glm_fits(
    table: Table, sources: Ints, targets: Ints, loss: str
) -> Iterator[tuple[Ints, GlmFit]]:
    """For each column, its coefficients' places and its fit to the rows that lack none of them."""
    mean, sd = table.moments.mean, deviations(table.moments)
    for j in range(table.moments.d):
        slots = (targets == j).nonzero()[0]
        P, y = sources[slots], table.rows[:, j]
        Z = np.vstack([np.ones(len(y)), ((table.rows[:, P] - mean[P]) / sd[P]).T])
        complete = ~np.isnan(Z.sum(axis=0) + y)
        yield slots, fit_glm(Z[:, complete], y[complete], loss)


def glm_regressions(table: Table, sources: Ints, targets: Ints, loss: str) -> Regressions:
    """Those fits in the units of the table."""
    mean, sd, d = table.moments.mean[sources], deviations(table.moments)[sources], table.moments.d
    out = Regressions(np.empty(len(sources)), np.empty(len(sources)), np.empty(d), np.empty(d))
    for j, (slots, fit) in enumerate(glm_fits(table, sources, targets, loss)):
        out.weights[slots] = fit.beta[1:] / sd[slots]
        out.errors[slots] = (
            np.sqrt(dispersion(fit, loss) * fit.covariance.diagonal()[1:]) / sd[slots]
        )
        out.intercepts[j] = fit.beta[0] - out.weights[slots] @ mean[slots]
        out.variances[j] = fit.residual @ fit.residual / max(len(fit.residual), 1)
    return out
