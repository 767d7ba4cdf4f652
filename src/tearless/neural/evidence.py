"""How well a small network predicts one column, by its Bayesian evidence (MacKay 1992).

The networks are so small that a device would only add delay, so this is NumPy.
"""

from math import inf, log
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtri

from tearless.arrays import Bools, Floats
from tearless.neural.targets import FLOOR, Misfit, Singles, Target

UNITS = 8
MAX_WEIGHTS = 160  # in the first layer: many inputs, as from a category, get fewer units
MAX_PRODUCTS = 8  # how many inputs a candidate is tried in interaction with
PATIENCE, PROGRESS = 4, 0.8  # A fit ends once so many steps gain less than so much.

_RATES = np.array([[1], [1.5], [2.5], [3]], np.float32)
_PHASES = np.array([[np.pi / 2], [0], [np.pi / 2], [0]], np.float32)


class Regression(NamedTuple):
    """f = v·tanh(Wu) + c·u, where u is the inputs followed by a 1."""

    W: Floats
    v: Floats
    c: Floats
    priors: Floats  # the precisions of W and of v
    cost: float = inf  # minus the log evidence
    variance: float = 1.0
    need: Floats = np.zeros(0)  # per input: about how much the misfit would grow without it

    @classmethod
    def random(cls, k: int, seed: int) -> "Regression":
        """A start for k rows of u."""
        m = max(min(UNITS, MAX_WEIGHTS // k), 1) if k > 1 else 0
        W = np.random.default_rng(seed).normal(size=(m, k)) * 1.2 / k**0.5
        return cls(W, np.zeros(m), np.zeros(k), np.array([1.0, 4.0]))

    def without(self, kept: Bools) -> "Regression":
        """A start for a fit on fewer rows of u."""
        units = slice(None if kept.sum() > 1 else 0)
        return self._replace(W=self.W[units, kept], v=self.v[units], c=self.c[kept])

    def forward(self, U: Singles) -> tuple[Singles, Singles]:
        """The hidden units and f."""
        H = np.tanh(self.W.astype(np.float32) @ U)
        return H, self.v.astype(np.float32) @ H + self.c.astype(np.float32) @ U

    def slopes(self, U: Singles, target: Target) -> Floats:
        """The mean square of the target's derivative in each input."""
        H, f = self.forward(U)
        derivative = ((self.W.T * self.v) @ (1 - H * H) + self.c[:, None]) * target.rate(f)
        squares: Floats = np.square(derivative[:-1]).mean(1)
        return squares


def regress(U: Singles, target: Target, start: Regression, steps: int) -> Regression:
    """Fit the target by Levenberg-Marquardt, and the priors with it.

    The evidence is Laplace's approximation with the Gauss-Newton Hessian. It charges only for
    the parameters that the data determines, so a linear effect costs little more than one.
    """
    k, n = U.shape
    m, priors = len(start.v), start.priors
    theta = np.concatenate([start.W.ravel(), start.v, start.c])
    group = np.repeat([0, 1, 2], [m * k, m, k])
    J = np.empty((len(theta), n))

    def unpacked(theta: Floats) -> Regression:
        return Regression(theta[: m * k].reshape(m, k), theta[m * k : -k], theta[-k:], priors)

    def evaluated(theta: Floats) -> tuple[Singles, Misfit]:
        H, f = unpacked(theta).forward(U)
        return H, target.misfit(f)

    H, misfit = evaluated(theta)
    damping, determined, diagonal = 3.0, 0.0, np.diag_indices(len(theta))
    history: list[float] = []
    for step in range(steps):
        slopes = (1 - H * H) * theta[m * k : -k, None]
        np.multiply(slopes[:, None], U, out=J[: m * k].reshape(m, k, n))
        J[m * k : -k], J[-k:] = H, U
        if misfit.slope is not None:
            J *= misfit.slope
        beta = 1 / max(target.variance or misfit.deviance / max(n - determined, 1), FLOOR)
        alpha = np.append(priors, 1.0)[group]
        A = beta * (J @ J.T)
        A[diagonal] += alpha + 1e-12 * A[diagonal]
        L = dpotrf(A, lower=True)[0]
        energy = beta * misfit.deviance + alpha @ theta**2
        cost = (energy - n * log(beta) - np.log(alpha).sum()) / 2 + np.log(L.diagonal()).sum()
        root = dtrtri(L, lower=True)[0]
        if not history or cost < history[-1]:
            best, its_root = unpacked(theta)._replace(cost=cost, variance=1 / beta), root
        history.append(best.cost)
        if step >= PATIENCE and history[-1 - PATIENCE] - history[-1] < PROGRESS:
            break

        descent = beta * (J @ misfit.r) - alpha * theta
        for _ in range(6):
            damped = A.copy()
            damped[diagonal] += damping
            trial = theta + dpotrs(dpotrf(damped, lower=True)[0], descent, lower=True)[0]
            there = evaluated(trial)
            if beta * there[1].deviance + alpha @ trial**2 < energy:
                theta, (H, misfit), damping = trial, there, damping / 3
                break
            damping = 5 * damping + 1
        shares = 1 - alpha * np.square(root).sum(0)
        determined = shares.sum()
        if step >= 3:
            # MacKay's update, tempered by one imagined weight of size 1/2 in each layer.
            size = np.bincount(group, theta**2, 3)[:2]
            priors = (np.bincount(group, shares, 3)[:2] + 1) / (size + 0.25)

    return best._replace(need=_wald(best, its_root))


def _wald(fit: Regression, root: Floats) -> Floats:
    """Half the Wald statistic of each input's weights. Their covariance is rootᵀ root."""
    m, k = fit.W.shape
    index = np.arange(k - 1)[:, None] + np.append(k * np.arange(m), m * k + m)
    blocks, weights = root.T[index], np.vstack([fit.W, fit.c]).T[:-1]
    solved = np.linalg.solve(blocks @ blocks.mT, weights[..., None])[..., 0]
    need: Floats = (weights * solved).sum(1) / 2
    return need


def promise(fit: Regression, U: Singles, target: Target, X: Singles) -> Floats:
    """About how much log likelihood each row of X would add as an input: a score test."""
    H, f = fit.forward(U)
    _, r, slope = target.misfit(f)
    Q = np.linalg.qr((np.vstack([U, H]) * (1 if slope is None else slope)).T)[0]
    r = r - Q @ (r @ Q)
    # Each row alone, a few bends of it, and its products with the inputs.
    x, others = X[:, None].clip(-4, 4), U[:-1][:MAX_PRODUCTS].clip(-4, 4)
    F = np.concatenate([x, np.sin(x * _RATES + _PHASES), x * others], axis=1)
    if slope is not None:
        F *= slope
    inside = F @ Q
    gram = (F @ F.mT - inside @ inside.mT).astype(np.float64) + 1e-3 * len(r) * np.eye(F.shape[1])
    z = np.linalg.solve(np.linalg.cholesky(gram), (F @ r)[..., None])[..., 0]
    # The best of the nested tests, each charged a little more than its features gain by chance.
    gains: Floats = (np.square(z) / fit.variance - 1.5).cumsum(1).max(1) / 2
    return gains
