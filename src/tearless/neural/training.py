"""A neural model under the constraint h = 0, in the form that the outer loops drive.

A model reads the rows on its device. Its parameters, which are few beside the rows, stay on the
host as one vector θ, and so do the solver and h.
"""

from math import inf
from typing import NamedTuple, Protocol

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.monitor import Monitor
from tearless.neural.descent import Local, descend
from tearless.solvers.acyclicity import Acyclicity
from tearless.solvers.outer import Run
from tearless.table.constraints import Constraints


class Model(Protocol):
    """θ begins with the weights on edges: entry k lies on the flat m x d cell `cells[k]`."""

    cells: Ints

    def __call__(self, theta: Floats) -> tuple[float, Floats, Floats]:
        """The smooth loss, its gradient, and a guess at its Hessian's diagonal."""


class Point(NamedTuple):
    theta: Floats
    F: float = inf
    h: float = inf


def best(runs: list[Run[Point]]) -> Run[Point]:
    """The run with the lowest score. One that stopped short owes its score to cycles."""
    return min(runs, key=lambda run: (0, run.point.F) if run.converged else (1, run.point.h))


class Problem:
    """F = loss + λ₁|weights on edges|. An edge's strength is the 2-norm of its weights."""

    def __init__(
        self,
        model: Model,
        h: Acyclicity,
        lambda1: float,
        constraints: Constraints,
        monitor: Monitor,
    ) -> None:
        self.model, self.h, self.monitor = model, h, monitor
        self.required: Bools = constraints.required
        self.allowed: Bools = constraints.allowed.ravel()[model.cells]
        self.l1 = lambda1 * ~constraints.required.ravel()[model.cells]

    def start(self, theta: Floats) -> Point:
        """θ without its forbidden edges."""
        theta = theta.copy()
        theta[: len(self.allowed)] *= self.allowed
        return Point(theta)

    def strengths(self, theta: Floats) -> Floats:
        """m x d."""
        w = theta[: len(self.allowed)]
        squares = np.bincount(self.model.cells, w * w, self.required.size)
        return np.sqrt(squares).reshape(self.required.shape)

    def solve(self, point: Point, rho: float, alpha: float, steps: int, tolerance: float) -> Point:
        """Minimise F + αh + ρh²/2."""
        l1 = np.pad(self.l1, (0, len(point.theta) - len(self.l1)))
        theta = descend(
            lambda theta: self.smooth(theta, rho, alpha),
            point.theta,
            l1,
            steps,
            tolerance,
            self.monitor,
        )
        F = self.model(theta)[0] + float(l1 @ abs(theta))
        return Point(theta, F, self._cycles(theta)[0])

    def smooth(self, theta: Floats, rho: float, alpha: float) -> Local:
        h, E = self._cycles(theta)
        if not h < 1e100:  # outside h's domain, or about to overflow
            return Local(inf, theta, theta, theta)
        loss, gradient, curvature = self.model(theta)
        edges = slice(len(self.allowed))
        mu = rho * h + alpha
        bend = 2 * E.ravel()[self.model.cells]
        dh = np.zeros_like(theta)
        dh[edges] = bend * theta[edges]
        gradient += mu * dh
        gradient[edges] *= self.allowed
        curvature[edges] += mu * bend
        return Local(loss + (alpha + rho * h / 2) * h, gradient, curvature, rho**0.5 * dh)

    def _cycles(self, theta: Floats) -> tuple[float, Floats]:
        """h, and its m x d derivative E in the squared strengths."""
        d = self.required.shape[1]
        # A required edge counts however weak its weights, so no path may lead back across it.
        h, walks = self.h(self.strengths(theta)[:d] ** 2 + self.required[:d])
        E = np.zeros(self.required.shape)
        E[:d] = walks.T
        return h, E
