"""The Gaussian that stands in for the posterior of a small network's weights θ.

Its precision is βJJᵀ + diag(α), from the noise's precision β and the priors' α. G holds the lower
triangle of JJᵀ, and below it the row Jr. LAPACK would spend longer on the calls than on the work.
"""

import numpy as np

from tearless.arrays import Floats
from tearless.jit import kernel, subroutine

ROUNDING = 2e-7  # of G's float32 sums. As a ridge, it keeps the precision positive definite.


@kernel
def spread(G: Floats, beta: float, alpha: Floats) -> tuple[Floats, Floats, float]:
    """How far the data narrows the prior: R, with RᵀR the covariance, and two measures of it.

    They are the share of each weight that the data determines, and the log of the prior's
    volume over the posterior's.
    """
    R, size = _factor(G, beta, alpha, 0.0), len(alpha)
    shares, narrowing, row = np.ones(size), 0.0, np.zeros(size)
    for i in range(size):  # Each row of the factor gives way to that of its inverse.
        row[:] = 0
        row[i] = 1
        for j in range(i):
            weight = R[i, j]
            for t in range(j + 1):
                row[t] -= weight * R[j, t]
        pivot = R[i, i]
        narrowing += np.log(pivot / np.sqrt(alpha[i]))
        for t in range(i + 1):
            R[i, t] = row[t] / pivot
            shares[t] -= alpha[t] * R[i, t] ** 2
    return R, shares, narrowing


@kernel
def stepped(G: Floats, beta: float, alpha: Floats, theta: Floats, damping: float) -> Floats:
    """θ after a damped Gauss-Newton step."""
    L, x = _factor(G, beta, alpha, damping), np.zeros(len(theta))
    for i in range(len(x)):
        total = beta * G[-1, i] - alpha[i] * theta[i]
        for t in range(i):
            total -= L[i, t] * x[t]
        x[i] = total / L[i, i]
    for i in range(len(x) - 1, -1, -1):
        step = x[i] / L[i, i]
        for t in range(i):
            x[t] -= step * L[i, t]
        x[i] = theta[i] + step
    return x


@subroutine
def _factor(G: Floats, beta: float, alpha: Floats, damping: float) -> Floats:
    """The Cholesky factor of the precision plus `damping`."""
    size = len(alpha)
    L = np.zeros((size, size))
    for j in range(size):
        data = beta * G[j, j] * (1 + ROUNDING)
        for t in range(j):
            data -= L[j, t] ** 2
        L[j, j] = pivot = np.sqrt(max(data, 0.0) + alpha[j] + damping)
        for i in range(j + 1, size):
            total = beta * G[i, j]
            for t in range(j):
                total -= L[i, t] * L[j, t]
            L[i, j] = total / pivot
    return L
