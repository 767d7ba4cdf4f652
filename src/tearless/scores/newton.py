"""The posterior mode of a logit or a count's regression, and its evidence by Laplace's method."""

from functools import lru_cache
from math import inf, log
from typing import NamedTuple

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.jit import bare_subroutine, kernel
from tearless.mechanisms.laws import MAX_LOG_RATE
from tearless.scores.lanes import exp, greater, log1p, padded, total
from tearless.scores.terms import sweep
from tearless.simd import LANES, aligned, load, spread, store

_MOST_STEPS = 100
_NONE = np.zeros(0)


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
    variances: Floats  # of B
    work: float


def posterior_mode(
    D: Floats, variance: Floats, outcome: Outcome, start: Mode | None = None, tolerance: float = 0.1
) -> Mode:
    """Regress on the rows of D, whose coefficients have a Gaussian prior of this `variance`.

    A `start` may lack the last of them.
    """
    (Y, S, outputs, dispersion, level_variance), (p, n) = outcome, D.shape
    (L, K), q = S.shape, S.shape[1] + p * outputs
    (theta, ridge), H, rows = np.zeros((2, q)), padded(q + 1, q + 1), padded(1 + p + 2 * L, n)
    B = theta[K:].reshape(outputs, p).T
    ridge[:K], ridge[K:].reshape(outputs, p)[:] = 1 / level_variance, 1 / variance
    if start:
        theta[:K], B[: len(start.B)] = start.intercepts, start.B
    rows[0, :n], rows[1 : 1 + p, :n], rows[1 + p : -L, :n] = 1.0, D, Y
    shares = Y.sum(axis=1) + 0.5
    shares /= max(shares.sum(), n)
    model = rows, S, _roles(K, outputs, p), dispersion, ridge
    cost, steps = _newton(*model, tolerance, _NONE if start else shares, theta, H)
    work = steps * ((n + 40) * (q * q / 3 + L * (30 + K * K / 2)) + q**3 / 4)
    variances = -H.diagonal()[K:q].reshape(outputs, p).T
    return Mode(cost, theta[:K], B, rows[-L:, :n], variances, work)


@lru_cache(maxsize=256)
def _roles(K: int, outputs: int, p: int) -> Ints:
    """Each parameter's predictor, and then its function, where 0 is the constant.

    After them comes one more, whose products with the others are the likelihood's gradient.
    """
    slopes = [(a, f) for a in range(outputs) for f in range(1, p + 1)]
    return np.array([*((a, 0) for a in range(K)), *slopes, (K, 0)]).T.copy()


@bare_subroutine
def _add_rows(
    rows: Floats,
    tile: int,
    S: Floats,
    roles: Ints,
    dispersion: float,
    theta: Floats,
    shares: Floats,
    room: Floats,
) -> None:
    """Write the means of Y in one vector of the rows, and add to the sums that `room` starts with.

    Those are a triangle of Fisher's information, then the gradient, and last the log likelihood.
    If there are `shares`, they are taken where each row's means are about its own Y plus those, and
    the gradient is that of the quadratic there, at θ = 0.
    """
    (L, K), q, stride = S.shape, len(theta), rows.shape[1] // LANES
    # The places of these vectors in `room`.
    means = (q + 1) * (q + 2) // 2
    etas, centres = means + L, means + 2 * L
    weights, X = centres + K, centres + K + (K + 1) * (K + 1)
    Y, zero, one, top = X + len(rows) - 2 * L, spread(0.0), spread(1.0), spread(-inf)
    for f in range(len(rows) - L):
        store(room, X + f, load(rows, f * stride + tile))

    for level in range(L):
        eta = zero
        if len(shares):
            eta = log1p(load(room, Y + level) / spread(shares[level])) + spread(log(shares[level]))
        for u in range(0 if len(shares) else q):
            slope = spread(S[level, roles[0, u]] * theta[u])
            eta += slope * load(room, X + roles[1, u])
        store(room, etas + level, eta)
        top = greater(top, eta)
    if L == 1:
        top = greater(top - spread(MAX_LOG_RATE), zero)
    fit = odds = size = zero
    for level in range(L):
        eta, y = load(room, etas + level) - top, load(room, Y + level)
        store(room, means + level, exp(eta))
        fit, size = fit + y * eta, size + y
        odds += load(room, means + level)

    # The information is `scale` times the means' moments, less `shared` times their products.
    if L > 1:
        excess, factor = odds - one, size / odds
        scale, shared = one, one / greater(size, spread(1e-300))
    else:  # A Poisson count is a negative binomial of hardly any dispersion.
        factor, extra = load(room, X), spread(max(dispersion, 1e-100))
        excess, size = extra * odds, size + factor / extra
        scale, shared = one / (one + excess), zero
    store(room, X - 1, fit - size * log1p(excess))
    common = zero
    for level in range(L):
        mean = factor * load(room, means + level)
        common += shared * mean * load(room, etas + level)
        store(room, means + level, mean)
        store(rows, (len(rows) - L + level) * stride + tile, mean)
    for level in range(len(shares)):
        shift = load(room, means + level) * (load(room, etas + level) - common)
        store(room, Y + level, load(room, Y + level) + shift)

    for a in range(K):
        centre = seen = zero
        for level in range(L):
            centre += spread(S[level, a]) * load(room, means + level)
            seen += spread(S[level, a]) * load(room, Y + level)
        store(room, centres + a, centre)
        store(room, weights + K * (K + 1) + a, scale * (seen - centre))
        for b in range(a + 1):
            w = zero
            for level in range(L):
                w += spread(S[level, a] * S[level, b]) * load(room, means + level)
            w = scale * w - shared * centre * load(room, centres + b)
            store(room, weights + a * (K + 1) + b, w)
            store(room, weights + b * (K + 1) + a, w)

    for u in range(q + 1):
        x, own = load(room, X + roles[1, u]), weights + roles[0, u] * (K + 1)
        first = u * (u + 1) // 2
        for v in range(u + 1):
            w, other = x * load(room, own + roles[0, v]), load(room, X + roles[1, v])
            store(room, first + v, load(room, first + v) + w * other)


@kernel
def _newton(
    rows: Floats,
    S: Floats,
    roles: Ints,
    dispersion: float,
    ridge: Floats,
    tolerance: float,
    shares: Floats,
    theta: Floats,
    H: Floats,
) -> tuple[float, int]:
    """Move θ to the posterior's mode. Returns the cost and the steps, and leaves H swept.

    The `rows` are a constant, the functions, Y, and room for Y's means.
    """
    q, cost, volume, length = len(theta), inf, 0.0, 0.0
    sums, K = (q + 1) * (q + 2) // 2, S.shape[1]
    room = aligned(np.empty((sums + (K + 1) * (K + 2) + len(rows) + len(S), LANES)))
    for step in range(_MOST_STEPS):
        for at in range(sums):
            store(room, at, spread(0.0))
        for tile in range(rows.shape[1] // LANES):
            _add_rows(rows, tile, S, roles, dispersion, theta, shares, room)
        trial = -2 * total(load(room, sums - 1))
        for u in range(q):
            trial += ridge[u] * theta[u] * theta[u]
        if trial < cost + 1e-12 * abs(trial):
            cost, volume, length = trial, 0.0, 1.0
            for u in range(q):
                for v in range(u + 1):
                    H[u, v] = H[v, u] = total(load(room, u * (u + 1) // 2 + v))
                H[u, q] = H[q, u] = total(load(room, sums - 1 - q + u)) - ridge[u] * theta[u]
            H[q, q] = 0.0
            for u in range(q):
                volume += log(max(sweep(H, u, ridge[u] + 1e-14 * H[u, u], q > 0) / ridge[u], 1.0))
            if len(shares):
                cost, shares = inf, shares[:0]
            elif -H[q, q] < tolerance:  # The gain that a step promises.
                return cost + H[q, q] + volume, step + 1
        else:
            length = -abs(length) / 2
        for u in range(q):
            theta[u] += length * H[q, u]
    return cost + volume, _MOST_STEPS
