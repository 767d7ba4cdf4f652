"""How well a small network predicts one column, by its Bayesian evidence (MacKay 1992).

The networks are so small that a device would only add delay, so they run on the CPU.
"""

from math import inf, log
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from tearless.arrays import Bools, Floats
from tearless.neural.search.laplace import spread, stepped
from tearless.neural.search.passes import feature_products, forward, normal_equations
from tearless.neural.search.targets import FLOOR, Singles, Target

UNITS = 8
MAX_WEIGHTS = 160  # in the first layer: many inputs, as from a category, get fewer units
MAX_PRODUCTS = 8  # how many inputs a candidate is tried in interaction with
PATIENCE, PROGRESS = 4, 0.8  # A fit ends once so many steps gain less than so much.
CLIP = 4.0  # standard deviations: no single row may decide a score test


class Regression(NamedTuple):
    """f = v·tanh(Wu) + c·u, where u is the inputs followed by a 1."""

    W: Floats
    v: Floats
    c: Floats
    priors: Floats = np.array([1.0, 4.0, 1.0])  # the precisions of W, v and c
    cost: float = inf  # minus the log evidence
    variance: float = 1.0
    need: Floats = np.zeros(0)  # per input: about how much the misfit would grow without it

    @classmethod
    def random(cls, k: int, seed: int) -> "Regression":
        """A start for k rows of u."""
        m = max(min(UNITS, MAX_WEIGHTS // k), 1) if k > 1 else 0
        W = np.random.default_rng(seed).normal(size=(m, k)) * 1.2 / k**0.5
        return cls(W, np.zeros(m), np.zeros(k))

    @property
    def theta(self) -> Floats:
        return np.concatenate([self.W.ravel(), self.v, self.c])

    def without(self, kept: Bools) -> "Regression":
        """A start for a fit on fewer rows of u."""
        units = slice(None if kept.sum() > 1 else 0)
        return self._replace(W=self.W[units, kept], v=self.v[units], c=self.c[kept])

    def slopes(self, U: Singles, target: Target) -> Floats:
        """The mean square of the target's derivative in each input."""
        H, f = forward(self.theta, U)
        derivative = ((self.W.T * self.v) @ (1 - H * H) + self.c[:, None]) * target.rate(f)
        squares: Floats = np.square(derivative[:-1]).mean(1)
        return squares


def regress(U: Singles, target: Target, start: Regression, steps: int) -> Regression:
    """Fit the target by Levenberg-Marquardt, and the priors with it.

    The evidence is Laplace's approximation with the Gauss-Newton Hessian. It charges only for
    the parameters that the data determines, so a linear effect costs little more than one.
    """
    (k, n), m = U.shape, len(start.v)
    theta, priors, layer = start.theta, start.priors, np.repeat([0, 1, 2], [m * k, m, k])
    H, f = forward(theta, U)
    misfit, damping, determined = target.misfit(f), 3.0, 0.0
    history: list[float] = []
    for step in range(steps):
        beta = 1 / max(target.variance or misfit.deviance / max(n - determined, 1), FLOOR)
        alpha, G = priors[layer], normal_equations(theta, U, H, misfit.r, misfit.slope)
        root, shares, narrowing = spread(G, beta, alpha)
        energy = beta * misfit.deviance + alpha.dot(theta * theta)
        cost = (energy - n * log(beta)) / 2 + narrowing
        if not history or cost < history[-1]:
            best = theta, priors, cost, 1 / beta, root
        history.append(best[2])
        if step >= PATIENCE and history[-1 - PATIENCE] - history[-1] < PROGRESS:
            break

        for _ in range(6):
            trial = stepped(G, beta, alpha, theta, damping)
            units, f = forward(trial, U)
            there = target.misfit(f)
            if beta * there.deviance + alpha.dot(trial * trial) < energy:
                theta, H, misfit, damping = trial, units, there, damping / 3
                break
            damping = 5 * damping + 1
        counts = np.bincount(layer, shares)
        determined = sum(counts.tolist())
        if step >= 3:
            # MacKay's update, tempered by one imagined weight of size 1/2 in each layer.
            priors = (counts + 1) / (np.bincount(layer, theta * theta) + 0.25)
            priors[2] = 1

    theta, priors, cost, variance, root = best
    W, v, c = theta[: m * k].reshape(m, k), theta[m * k : -k], theta[-k:]
    return Regression(W, v, c, priors, cost, variance, _wald(W, c, root))


def _wald(W: Floats, c: Floats, root: Floats) -> Floats:
    """Half the Wald statistic of each input's weights. Their covariance is rootᵀ root."""
    m, k = W.shape
    index = np.arange(k - 1)[:, None] + np.append(k * np.arange(m), m * k + m)
    blocks, weights = root.T[index], np.vstack([W, c]).T[:-1]
    solved = np.linalg.solve(blocks @ blocks.mT, weights[..., None])[..., 0]
    need: Floats = (weights * solved).sum(1) / 2
    return need


def bends(X: Singles) -> Singles:
    """For `promise`: each row of X, and a few curves of it."""
    x = X.clip(-CLIP, CLIP)
    return np.stack([x, np.cos(x), np.sin(1.5 * x), np.cos(2.5 * x), np.sin(3 * x)], axis=1)


def promise(fit: Regression, U: Singles, target: Target, candidates: Singles) -> Floats:
    """About how much log likelihood each candidate would add as an input: a score test.

    It tests the candidate's `bends`, and its products with the inputs.
    """
    H, f = forward(fit.theta, U)
    _, r, slope = target.misfit(f)
    # Q is an orthonormal basis of what the fit can do as it is.
    B = np.vstack([U, H]) * slope.astype(np.float64)
    Q = dtrtri(dpotrf(B @ B.T + 1e-9 * len(r) * np.eye(len(B)), lower=True)[0], lower=True)[0] @ B
    shared = np.vstack([Q, r - (Q @ r) @ Q], dtype=np.float32)
    G = feature_products(shared, candidates, U[:-1][:MAX_PRODUCTS].clip(-CLIP, CLIP), slope)
    inside, scores, gram = np.split(G, [len(Q), len(shared)], axis=2)
    gram = gram - inside @ inside.mT + 1e-3 * len(r) * np.eye(G.shape[1])
    z = np.linalg.solve(np.linalg.cholesky(gram), scores)[..., 0]
    # The best of the nested tests, each charged a little more than its features gain by chance.
    gains: Floats = (np.square(z) / fit.variance - 1.5).cumsum(1).max(1) / 2
    return gains


def joint_promise(fit: Regression, U: Singles, target: Target, X: Singles) -> Singles:
    """The same for the product of each two rows of X, which may help where neither does alone."""
    _, r, slope = target.misfit(forward(fit.theta, U)[1])
    squares = np.square(X)
    scores, sizes = (X * (slope * r)) @ X.T, (squares * slope**2) @ squares.T + 1e-3 * len(r)
    gains: Singles = np.triu(np.square(scores) / sizes, 1) / (2 * float(fit.variance))
    return gains
