"""The weights of `loss="logistic"` and `loss="poisson"`: regressions with intercepts."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.families import response
from tearless.model.least_squares import Regressions, deviations
from tearless.scores.newton import Outcome, posterior_mode
from tearless.table.table import Table

# A Gaussian prior of this variance on standardised weights keeps them finite under separation.
# Elsewhere it moves them by a tiny fraction of their standard error.
PRIOR_VARIANCE = 100.0


class GlmFit(NamedTuple):
    beta: Floats
    cost: float  # -2 log likelihood, up to a term in y alone
    residual: Floats
    variance: Floats  # of each row's y
    errors: Floats  # the standard errors of the slopes


def fit_glm(Z: Floats, y: Floats, loss: str) -> GlmFit:
    """Regress y on an intercept and the standardised rows of Z."""
    Y, contrasts = ([1 - y, y], [[0.0], [1.0]]) if loss == "logistic" else ([y], [[1.0]])
    outcome = Outcome(np.array(Y), np.array(contrasts), 1, level_variance=1e4 * PRIOR_VARIANCE)
    mode = posterior_mode(Z, np.full(len(Z), PRIOR_VARIANCE), outcome, tolerance=1e-10)
    beta = np.append(mode.intercepts, mode.B)
    eta = beta[0] + beta[1:] @ Z
    A, mean, variance = response(eta, loss)
    cost = float(2 * (A.sum() - y @ eta))
    return GlmFit(beta, cost, y - mean, variance, np.sqrt(mode.variances[:, 0]))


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
        Z = ((table.rows[:, P] - mean[P]) / sd[P]).T
        complete = ~np.isnan(Z.sum(axis=0) + y)
        yield slots, fit_glm(np.ascontiguousarray(Z[:, complete]), y[complete], loss)


def glm_regressions(table: Table, sources: Ints, targets: Ints, loss: str) -> Regressions:
    """Those fits in the units of the table."""
    mean, sd, d = table.moments.mean[sources], deviations(table.moments)[sources], table.moments.d
    out = Regressions(np.empty(len(sources)), np.empty(len(sources)), np.empty(d), np.empty(d))
    for j, (slots, fit) in enumerate(glm_fits(table, sources, targets, loss)):
        out.weights[slots] = fit.beta[1:] / sd[slots]
        out.errors[slots] = dispersion(fit, loss) ** 0.5 * fit.errors / sd[slots]
        out.intercepts[j] = fit.beta[0] - out.weights[slots] @ mean[slots]
        out.variances[j] = fit.residual @ fit.residual / max(len(fit.residual), 1)
    return out
