"""L-BFGS, the paper's solver for λ = 0. For λ > 0 it splits W = W⁺ - W⁻, as the authors do."""

from math import inf
from typing import Any

import numpy as np

from tearless.arrays import Floats
from tearless.solvers.problem import Point, Problem


def lbfgs(problem: Problem, point: Point, rho: float, alpha: float, goal: float = inf) -> Point:
    """Minimise F + αh + ρh²/2 from `point`. No one step tells whether h will miss the `goal`."""
    from scipy.optimize import Bounds, minimize

    allowed, mu = problem.allowed, alpha + rho * point.h
    lam, split = problem.penalties, problem.lambda1 > 0
    start = point.lagrangian(rho, alpha)

    def at(x: Floats) -> Point:
        return problem.at_vector(x[: len(lam)] - x[len(lam) :] if split else x, mu)

    def objective(x: Floats) -> tuple[float, Floats]:
        trial = at(x)
        value = trial.lagrangian(rho, alpha)
        if not value < inf:  # The line search needs a finite value to back away from.
            return start + 1e3 * (1 + abs(start)), np.zeros_like(x)
        g = problem.gradient(trial, rho, alpha)[allowed]
        if not split:
            return value, g
        norm = float(lam @ (x[: len(lam)] + x[len(lam) :]))
        return value - trial.F + trial.loss + norm, np.concatenate([lam + g, lam - g])

    def watch(intermediate_result: Any) -> None:
        if problem.monitor.expired():
            raise StopIteration

    w = problem.vector(point)
    if not len(w):
        return point
    result = minimize(
        objective,
        np.concatenate([w, -w]).clip(0) if split else w,
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(0, inf) if split else None,
        callback=watch,
        options={"ftol": 2.2e-4 * problem.tol, "gtol": problem.tol},  # SciPy's, at our default tol
    )
    return at(result.x)
