"""How well a small network predicts one column, by its Bayesian evidence (MacKay 1992).

The networks are so small that a device would only add delay, so this is NumPy.
"""

from math import log
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtri

from tearless.arrays import Floats

Singles: TypeAlias = NDArray[np.float32]

UNITS = 6
STEPS = 30
TOL = 0.2
FLOOR = 1e-6  # the least noise variance of a standardised column


class Regression(NamedTuple):
    """y = v·tanh(Wu) + c·u + noise, where u is the inputs followed by a 1."""

    cost: float  # minus the log evidence
    W: Floats
    v: Floats
    c: Floats
    priors: Floats  # the precisions of W and of v
    variance: float
    need: Floats  # per input: about how much the misfit would grow without it

    def without(self, kept: NDArray[np.bool_]) -> "Regression":
        """A start for a fit on fewer rows of u."""
        return self._replace(W=self.W[:, kept], c=self.c[kept])

    def hidden(self, U: Singles) -> Singles:
        return np.tanh(self.W.astype(np.float32) @ U)

    def slopes(self, U: Singles) -> Floats:
        """The mean square of the derivative in each input."""
        derivative = (self.W.T * self.v) @ (1 - self.hidden(U) ** 2) + self.c[:, None]
        return np.square(derivative[:-1]).mean(1)


def regress(
    U: Singles, y: Singles, variance: float | None, seed: int, start: Regression | None = None
) -> Regression:
    """Fit standardised y by Levenberg-Marquardt. The noise `variance` is learned unless given.

    The evidence is Laplace's approximation with the Gauss-Newton Hessian. It charges only for
    the parameters that the data determines, so a linear effect costs little more than one.
    """
    k, n = U.shape
    m = UNITS if k > 1 else 0
    if start is None or m == 0:
        rng = np.random.default_rng(seed)
        W, v, c = rng.normal(size=(m, k)) * 1.2 / k**0.5, np.zeros(m), np.zeros(k)
        priors = np.array([1.0, 4.0])
    else:
        W, v, c, priors = start.W, start.v, start.c, start.priors
    theta = np.concatenate([W.ravel(), v, c])
    group = np.repeat([0, 1, 2], [m * k, m, k])
    J = np.empty((len(theta), n), np.float32)
    J[m * k + m :] = U

    def residuals(theta: Floats) -> tuple[Singles, Singles, float]:
        single = theta.astype(np.float32)
        H = np.tanh(single[: m * k].reshape(m, k) @ U)
        r = y - single[m * k : m * k + m] @ H - single[m * k + m :] @ U
        return H, r, float(r @ r) + FLOOR * n

    H, r, rss = residuals(theta)
    damping, determined, diagonal = 3.0, 0.0, np.diag_indices(len(theta))
    history: list[float] = []
    for step in range(STEPS):
        slope = (1 - H * H) * theta[m * k : m * k + m, None].astype(np.float32)
        np.multiply(slope[:, None], U, out=J[: m * k].reshape(m, k, n))
        J[m * k : m * k + m] = H
        beta = 1 / variance if variance else max(n - determined, 1) / rss
        alpha = np.append(priors, 1.0)[group]
        A = beta * (J @ J.T).astype(np.float64)
        A[diagonal] += alpha + 1e-6 * A[diagonal]  # Rounding in float32 must not make it singular.
        L, failed = dpotrf(A, lower=True)
        if failed:
            break
        energy = beta * rss + alpha @ theta**2
        cost = (energy - n * log(beta) - np.log(alpha).sum()) / 2 + np.log(L.diagonal()).sum()
        root = dtrtri(L, lower=True)[0]
        if not history or cost < history[-1]:
            best = cost, theta, priors, 1 / beta, root
        history.append(best[0])
        if step >= 4 and history[-5] - history[-1] < 4 * TOL:
            break

        descent = beta * (J @ r) - alpha * theta
        for _ in range(6):
            damped = A.copy()
            damped[diagonal] += damping
            trial = theta + dpotrs(dpotrf(damped, lower=True)[0], descent, lower=True)[0]
            there = residuals(trial)
            if beta * there[2] + alpha @ trial**2 < energy:
                theta, (H, r, rss), damping = trial, there, damping / 3
                break
            damping = 5 * damping + 1
        shares = 1 - alpha * np.square(root).sum(0)
        determined = shares.sum()
        if step >= 3:
            # MacKay's update, tempered by one imagined weight of size 1/2 in each layer.
            size = np.bincount(group, theta**2, 3)[:2]
            priors = (np.bincount(group, shares, 3)[:2] + 1) / (size + 0.25)

    cost, theta, priors, noise, root = best
    W, v, c = np.split(theta, [m * k, m * k + m])
    return Regression(cost, W.reshape(m, k), v, c, priors, noise, _wald(theta, root, m, k))


def _wald(theta: Floats, root: Floats, m: int, k: int) -> Floats:
    """Half the Wald statistic of each input's weights. Their covariance is rootᵀ root."""
    index = np.arange(k - 1)[:, None] + np.append(k * np.arange(m), m * k + m)
    blocks, weights = root.T[index], theta[index]
    solved = np.linalg.solve(blocks @ blocks.mT, weights[..., None])[..., 0]
    need: Floats = (weights * solved).sum(1) / 2
    return need


def promise(fit: Regression, U: Singles, y: Singles, X: Singles) -> Floats:
    """About how much log likelihood each row of X would add as an input: a score test."""
    n = len(y)
    H = fit.hidden(U)
    Q = np.linalg.qr(np.vstack([U, H]).T)[0]
    r = y - fit.v.astype(np.float32) @ H - fit.c.astype(np.float32) @ U
    r -= Q @ (r @ Q)
    # Each row alone, a few bends of it, and its products with the inputs.
    x = X[:, None]
    F = np.concatenate([x, np.sin(x * _RATES + _PHASES), x * U[:-1]], axis=1)
    inside = F @ Q
    gram = (F @ F.mT - inside @ inside.mT).astype(np.float64) + 1e-3 * n * np.eye(F.shape[1])
    z = np.linalg.solve(np.linalg.cholesky(gram), (F @ r)[..., None])[..., 0]
    gains: Floats = (np.square(z) / fit.variance - 1.5).cumsum(1).max(1) / 2
    return gains


_RATES = np.array([[1], [1.5], [2.5], [3]], np.float32)
_PHASES = np.array([[1], [0], [1], [0]], np.float32) * np.float32(np.pi / 2)
