"""Stable linear time series: x(t) = x(t) W + Σ x(t - k) A[k - 1] + noise.

Nodes are in causal order, so W is strictly upper triangular.
"""

import numpy as np
from numpy.random import Generator

from tearless.arrays import Floats
from tearless.simulation.graphs import choose
from tearless.simulation.mechanisms import signed

_MAX_RADIUS = 0.9
_LAGGED_SIZES = (0.3, 0.5)


def burn_in(lags: int) -> int:
    """Rows after which a series has forgotten its start."""
    return 200 + 20 * lags


def lagged_weights(W: Floats, lags: int, degree: float, rng: Generator) -> Floats:
    """Random lagged edges, with as much feedback as leaves the series stable.

    Shrinking the weights instead would make them too small to find. So edges that run against
    the causal order are turned round, those on the strongest loops first.
    """
    d = len(W)
    A = np.zeros((lags, d, d))
    for layer in A:
        cells = choose(d * d, degree * d, rng)
        layer.flat[cells] = signed(*_LAGGED_SIZES, len(cells), rng)
    A[1:, range(d), range(d)] = 0.0  # With one own lag at most, only feedback can be unstable.
    T = np.linalg.inv(np.eye(d) - W)
    while np.tril(A, -1).any() and _spectral_radius(A @ T) > _MAX_RADIUS:
        k, i, j = np.tril(A, -1).nonzero()
        paths = np.linalg.inv(np.eye(d) - np.abs(W) - np.triu(np.abs(A).sum(axis=0), 1))
        worst = np.argsort(-np.abs(A[k, i, j]) * paths[j, i], kind="stable")[: len(k) // 4 + 1]
        k, i, j = k[worst], i[worst], j[worst]
        A[k, j, i], A[k, i, j] = A[k, i, j], 0.0
    return A


def run(W: Floats, A: Floats, noise: Floats) -> Floats:
    """The series that `noise` drives, from rest."""
    lags, d, _ = A.shape
    T = np.linalg.inv(np.eye(d) - W)
    B = (A @ T)[::-1].reshape(-1, d)  # the oldest lag first, like the rows
    X = np.vstack([np.zeros((lags, d)), noise @ T])
    for t in range(lags, len(X)):
        X[t] += X[t - lags : t].ravel() @ B
    return X[lags:]


def _spectral_radius(B: Floats) -> float:
    """Of the companion matrix of x(t) = Σ x(t - k) B[k - 1]."""
    if not np.isfinite(B).all():
        return np.inf
    lags, d, _ = B.shape
    companion = np.eye(lags * d, k=d)
    companion[:, :d] = B.reshape(-1, d)
    return float(np.abs(np.linalg.eigvals(companion)).max())
