"""The proximal quasi-Newton method, the paper's solver for λ > 0. It needs no Hessian."""

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.jit import kernel
from tearless.solvers.problem import Point, Problem

_MEMORY = 10
_PASSES = 10
_MOST_STEPS = 5000
_WINDOW = 10  # So many steps together are held to the standard of one Newton step.


class Curvature:
    """The L-BFGS matrix in compact form, B = γI - Q R Qᵀ with Q = [γS, Y]."""

    S: Floats
    Y: Floats
    Q: Floats
    R: Floats

    def __init__(self, size: int, gamma: float) -> None:
        self.gamma = gamma
        self.S, self.Y = np.empty((0, size)), np.empty((0, size))  # a pair per row
        self.Q, self.R = np.empty((0, size)), np.empty((0, 0))  # Q likewise

    def times(self, s: Floats) -> Floats:
        return self.gamma * s - (self.R @ (self.Q @ s)) @ self.Q

    def update(self, s: Floats, y: Floats) -> None:
        Bs = self.times(s)
        sBs, sy = s @ Bs, s @ y
        if not sBs > 0:
            return
        if sy < 0.2 * sBs:  # Powell's damping keeps B positive definite where h is not convex.
            theta = 0.8 * sBs / (sBs - sy)
            y = theta * y + (1 - theta) * Bs
        S = self.S = np.concatenate([self.S[1 - _MEMORY :], s[None]])
        Y = self.Y = np.concatenate([self.Y[1 - _MEMORY :], y[None]])
        self.gamma = float(y @ y / (s @ y))
        m, SY = len(S), S @ Y.T
        middle = np.empty((2 * m, 2 * m))
        middle[:m, :m], middle[m:, m:] = self.gamma * (S @ S.T), -np.diag(SY.diagonal())
        middle[:m, m:] = np.tril(SY, -1)
        middle[m:, :m] = middle[:m, m:].T
        self.Q, self.R = np.concatenate([self.gamma * S, Y]), np.linalg.inv(middle).astype(float)


def pqn(problem: Problem, point: Point, rho: float, alpha: float, goal: float = np.inf) -> Point:
    """Minimise F + αh + ρh²/2 from `point`. No one step tells whether h will miss the `goal`."""
    allowed, mu = problem.allowed, alpha + rho * point.h
    # Weights are measured in units that give the Hessian a unit diagonal at the start, so that
    # the few pairs in memory are not spent on scale.
    units = problem.stiffness(point, mu)[allowed] ** -0.5
    lam, w = problem.penalties * units, problem.vector(point) / units
    g = problem.gradient(point, rho, alpha)[allowed] * units
    B, values = Curvature(len(w), gamma=1.0), [point.lagrangian(rho, alpha)]
    for _ in range(_MOST_STEPS):
        # The subgradient is checked at every coordinate, but only these can move.
        active = np.flatnonzero((w != 0) | (np.abs(g) > lam))
        Q = B.Q.T.take(active, axis=0)
        d = _direction(active, w, g, lam, B.gamma, Q, Q @ B.R, np.zeros(len(w)))
        slope = g @ d + lam @ (np.abs(w + d) - np.abs(w))
        if not slope < 0:
            break
        for t in 0.5 ** np.arange(40):
            trial = problem.at_vector((w + t * d) * units, mu)
            if trial.lagrangian(rho, alpha) <= values[-1] + 1e-4 * t * slope:
                break
        else:
            break
        point, w, previous = trial, w + t * d, g
        g = problem.gradient(point, rho, alpha)[allowed] * units
        B.update(t * d, g - previous)
        values.append(point.lagrangian(rho, alpha))
        gain = values[-1 - _WINDOW] - values[-1] if len(values) > _WINDOW else np.inf
        if gain <= 0.1 * problem.enough(point, rho, alpha) or problem.monitor.expired():
            break
    return point


@kernel
def _direction(
    active: Ints, w: Floats, g: Floats, lam: Floats, gamma: float, Q: Floats, QR: Floats, d: Floats
) -> Floats:
    """Minimise gᵀd + dᵀBd/2 + λ|w + d|₁ by coordinates. Q and QR hold the active rows."""
    rank = Q.shape[1]
    diagonal, RQd = np.empty(len(active)), np.empty(rank)  # Keeping R Qᵀd makes an update O(m).
    for r in range(rank):
        RQd[r] = 0.0
    for row in range(len(active)):
        a = gamma
        for r in range(rank):
            a -= Q[row, r] * QR[row, r]
        diagonal[row] = max(a, 1e-12 * gamma)
    for _ in range(_PASSES):
        for row in range(len(active)):
            j, a = active[row], diagonal[row]
            b = g[j] + gamma * d[j]
            for r in range(rank):
                b -= Q[row, r] * RQd[r]
            z = w[j] + d[j] - b / a
            soft = max(z - lam[j] / a, 0.0) + min(z + lam[j] / a, 0.0)
            change = soft - w[j] - d[j]
            d[j] = soft - w[j]
            for r in range(rank):
                RQd[r] += change * QR[row, r]
    return d
