"""The posterior mode of a logit or a count's regression, and its evidence by Laplace's method."""

from math import exp, inf, log, log1p
from typing import NamedTuple

import numpy as np

from tearless.arrays import Floats
from tearless.jit import kernel, subroutine
from tearless.mechanisms.laws import MAX_LOG_RATE
from tearless.scores.terms import square, sweep

_MOST_STEPS = 100


class Outcome(NamedTuple):
    """What is predicted: counts of L levels in each row, or with L = 1 a count itself.

    Each linear predictor moves the levels' logits along one column of `contrasts`. The parents
    act on the first `outputs`, and the rest have only intercepts.
    """

    Y: Floats  # L x n
    contrasts: Floats
    outputs: int
    dispersion: float = 0.0  # of a negative binomial count
    level_variance: float = 6.0  # of the prior on an intercept


class Mode(NamedTuple):
    cost: float  # For a count it lacks the terms that the mean has no share in.
    intercepts: Floats
    B: Floats  # terms x outputs
    mean: Floats  # of Y
    covariance: Floats  # of the intercepts, and then of each output's coefficients
    work: float


def posterior_mode(
    D: Floats, variance: Floats, outcome: Outcome, start: Mode | None = None, tolerance: float = 0.1
) -> Mode:
    """Regress on the rows of D, whose coefficients have a Gaussian prior of this `variance`.

    A `start` may lack the last of them.
    """
    (Y, S, outputs, dispersion, level_variance), (p, n) = outcome, D.shape
    K = S.shape[1]
    q = K + p * outputs
    theta, ridge = np.zeros(q), np.full(q, 1 / level_variance)
    B = theta[K:].reshape(outputs, p).T
    ridge[K:].reshape(outputs, p)[:] = 1 / variance
    if start:
        theta[:K], B[: len(start.B)] = start.intercepts, start.B
    else:
        theta[:K] = np.log((Y.sum(axis=1) + 0.5) / (n + 0.5)) @ S
    H, mean = square(q + 1), np.empty(Y.shape)
    cost, steps = _newton(D, Y, S, outputs, dispersion, ridge, tolerance, theta, H, mean)
    work = steps * ((n + 40) * (q * q / 3 + len(Y) * (30 + K * K / 2)) + q**3 / 4)
    return Mode(cost, theta[:K], B, mean, -H[:q, :q], work)


@subroutine
def _deviance(
    D: Floats, Y: Floats, S: Floats, outputs: int, dispersion: float, theta: Floats, mean: Floats
) -> float:
    """-2 log likelihood, less a count's terms that lack its mean. Writes the means of Y."""
    (L, n), K, p = Y.shape, S.shape[1], len(D)
    for level in range(L):
        eta, base = mean[level], 0.0
        for a in range(K):
            base += S[level, a] * theta[a]
        for t in range(n):
            eta[t] = base
        for f in range(p):
            slope, x = 0.0, D[f]
            for a in range(outputs):
                slope += S[level, a] * theta[K + a * p + f]
            for t in range(n):
                eta[t] += slope * x[t]
    total = 0.0
    for t in range(n):
        if L == 1:
            y, log_rate = Y[0, t], min(mean[0, t], MAX_LOG_RATE)
            rate = mean[0, t] = exp(log_rate)
            rest = (y + 1 / dispersion) * log1p(dispersion * rate) if dispersion else rate
            total += y * log_rate - rest
            continue
        top, odds, size = -inf, 0.0, 0.0
        for level in range(L):
            top = max(top, mean[level, t])
        for level in range(L):
            total += Y[level, t] * (mean[level, t] - top)
            mean[level, t] = exp(mean[level, t] - top) if mean[level, t] < top else 1.0
            odds, size = odds + mean[level, t], size + Y[level, t]
        total -= size * log(odds)
        for level in range(L):
            mean[level, t] *= size / odds
    return -2 * total


@subroutine
def _information(
    D: Floats, Y: Floats, S: Floats, outputs: int, dispersion: float, mean: Floats, H: Floats
) -> None:
    """Fisher's information, with the likelihood's gradient in the last row and column."""
    (L, n), K, p = Y.shape, S.shape[1], len(D)
    room = np.zeros((K + 4, n))
    centres, share, w, wx, ones = room[:K], room[K], room[K + 1], room[K + 2], room[K + 3]
    for t in range(n):
        ones[t] = 1.0
        for level in range(L):
            share[t] += Y[level, t]
        share[t] = 1 / (1 + dispersion * mean[0, t]) if L == 1 else 1 / max(share[t], 1e-300)
    for a in range(K):
        for level in range(L):
            for t in range(n):
                centres[a, t] += S[level, a] * mean[level, t]
        for b in range(-1, a + 1):  # -1 stands for the gradient.
            for t in range(n):
                w[t] = -centres[a, t] * (1.0 if b < 0 else centres[b, t] * share[t] * (L > 1))
            for level in range(L):
                factor, x = (
                    S[level, a] * (1.0 if b < 0 else S[level, b]),
                    (Y if b < 0 else mean)[level],
                )
                for t in range(n):
                    w[t] += factor * x[t]
            for t in range(n * (L == 1)):
                w[t] *= share[t]
            for f in range(-1, p if a < outputs else 0):  # and -1 for the intercept.
                x, row = ones if f < 0 else D[f], a if f < 0 else K + a * p + f
                for t in range(n):
                    wx[t] = w[t] * x[t]
                for g in range(-1, (f + 1 if a == b else p) if 0 <= b < outputs else 0):
                    x, total = ones if g < 0 else D[g], 0.0
                    for t in range(n):
                        total += wx[t] * x[t]
                    column = len(H) - 1 if b < 0 else b if g < 0 else K + b * p + g
                    H[row, column] = H[column, row] = total


@kernel
def _newton(
    D: Floats,
    Y: Floats,
    S: Floats,
    outputs: int,
    dispersion: float,
    ridge: Floats,
    tolerance: float,
    theta: Floats,
    H: Floats,
    mean: Floats,
) -> tuple[float, int]:
    """Move θ to the posterior's mode. Returns the cost and the steps, and leaves H swept."""
    q, cost, volume, length = len(theta), inf, 0.0, 0.0
    for step in range(_MOST_STEPS):
        trial = _deviance(D, Y, S, outputs, dispersion, theta, mean)
        for a in range(q):
            trial += ridge[a] * theta[a] ** 2
        if trial < cost + 1e-12 * abs(trial):
            cost, volume, length, H[q, q] = trial, 0.0, 1.0, 0.0
            _information(D, Y, S, outputs, dispersion, mean, H)
            for a in range(q):
                H[a, q] = H[q, a] = H[a, q] - ridge[a] * theta[a]
            for a in range(q):
                volume += log(max(sweep(H, a, ridge[a] + 1e-14 * H[a, a], q > 0) / ridge[a], 1.0))
            if -H[q, q] < tolerance:  # The gain that a step promises.
                return cost + H[q, q] + volume, step + 1
        else:
            length = -abs(length) / 2
        for a in range(q):
            theta[a] += length * H[q, a]
    return cost + volume, _MOST_STEPS
