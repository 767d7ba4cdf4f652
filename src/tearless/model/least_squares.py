"""Every node's regression on its parents, from the second moments."""

from typing import NamedTuple

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.table.moments import Moments

# Added to the correlations' diagonal: collinear parents share their weight, with vast errors.
_RIDGE = 1e-13


class Regressions(NamedTuple):
    weights: Floats  # one per coefficient
    errors: Floats  # NaN where there is none
    intercepts: Floats  # one per predicted column
    variances: Floats


def deviations(moments: Moments) -> Floats:
    """Each column's standard deviation, or 1 where it is constant."""
    variance = moments.C.diagonal()
    return np.sqrt(np.where(variance > 0, variance, 1.0))


def least_squares(moments: Moments, sources: Ints, targets: Ints) -> Regressions:
    """Fit the coefficients (sources[k], targets[k]), which are between encoded columns."""
    C, mean, q = moments.C, moments.mean, moments.starts[moments.d]
    sd = deviations(moments)
    counts = np.bincount(targets, minlength=q)
    by_target, first = targets.argsort(kind="stable"), counts.cumsum() - counts
    beta, inflation, unexplained = np.empty(len(sources)), np.empty(len(sources)), np.ones(q)
    rows = np.full(q, float(moments.n))

    # The columns with k parents are solved as one stack.
    for k in set(counts.tolist()) - {0}:
        js = (counts == k).nonzero()[0]
        slots = by_target[first[js, None] + np.arange(k)]
        P = sources[slots]
        R = C[P[:, :, None], P[:, None]] / sd[P][:, :, None] / sd[P][:, None]
        r = C[P, js[:, None]] / sd[P] / sd[js, None]
        identity = np.broadcast_to(np.eye(k), R.shape)
        solved = np.linalg.solve(R + k * _RIDGE * identity, np.dstack([identity, r]))
        beta[slots], inflation[slots] = solved[:, :, k], solved.diagonal(0, 1, 2)
        unexplained[js] -= (r * solved[:, :, k]).sum(axis=1)
        if moments.seen is not None:
            rows[js] *= moments.seen[moments.owner[P], moments.owner[js, None]].min(
                axis=1, initial=1
            )

    unexplained = unexplained.clip(min=0)
    freedom = rows - counts - 1
    noise = unexplained / np.where(freedom > 0, freedom, np.nan)
    units = sd[targets] / sd[sources]
    weights, errors = beta * units, np.sqrt(np.abs(inflation) * noise[targets]) * units
    intercepts = mean[:q] - np.bincount(targets, weights * mean[sources], q)
    return Regressions(weights, errors, intercepts, unexplained * C.diagonal()[:q])
