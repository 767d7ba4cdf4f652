"""Several completions of a table that has missing cells."""

from collections.abc import Iterator

import numpy as np

from tearless.arrays import Floats
from tearless.table.missing import completed, estimate
from tearless.table.precision import precision

_DRAWS, _FEWEST_DRAWS, _WORK = 10, 4, 4e9


def completions(V: Floats) -> Iterator[Floats]:
    """V has a row for each standardised term. If it is complete, it comes once.

    Otherwise the terms are taken to be jointly Gaussian, curves and products too, since a
    regression needs only their covariance (von Hippel, 2009). The cells and the Gaussian's own
    parameters are drawn in turn, so that the completions differ by all that is unknown.
    """
    if not np.isnan(V.sum()):
        yield V
        return
    X, (p, n), rng = np.ascontiguousarray(V.T), V.shape, np.random.default_rng(0)
    start = estimate(X, np.arange(p + 1), np.ones(p, np.int64))
    mean, C, lacking = start.mean, start.C, np.isnan(X)
    work = n * (3 * p * p + (p * lacking.mean()) ** 3)
    for _ in range(int(np.clip(_WORK / work, _FEWEST_DRAWS, _DRAWS))):
        # Bartlett's factor of a Wishart matrix turns the estimate into a draw from its posterior.
        A = np.tril(rng.standard_normal((p, p)), -1)
        A.flat[:: p + 1] = np.sqrt(rng.chisquare((n - 1 - np.arange(p)).clip(1)))
        L = np.linalg.cholesky(precision(C, n) / n) @ A
        root = np.linalg.inv(L)
        mean = mean + rng.standard_normal(p) @ root / n**0.5
        # A free draw, moved by the conditional mean of its distance from the cells that are seen.
        free = rng.standard_normal((n, p)) @ root + mean
        whole = free + completed(np.zeros(p), np.ones(p), L @ L.T, X - free)[0]
        mean = whole.mean(axis=0)
        C = whole.T @ whole / n - np.outer(mean, mean)
        yield np.ascontiguousarray(whole.T)
