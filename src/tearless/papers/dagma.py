"""DAGMA (Bello et al. 2022): the central path of μF + h, with the log-determinant h."""

from dataclasses import replace
from math import inf

from tearless.options.fitting import LOSSES
from tearless.papers import linear
from tearless.papers.task import Fit, Task
from tearless.solvers.acyclicity import chosen
from tearless.solvers.outer import penalty_path
from tearless.solvers.problem import Point

_MU = (1, 0.1, 0.01, 1e-3, 1e-4)
_S = (1.0, 0.9, 0.8, 0.7, 0.6)


def _fit(task: Task) -> Fit:
    h, inner = task.setting("h", "logdet"), linear.solver(task)
    lambda1 = task.setting("lambda1", 0.03 if task.options.published else 0.1)
    problem = linear.problem(task, chosen(h), lambda1)
    if task.options.published:  # With only five stages, each must follow the path closely.
        problem = replace(problem, tol=1e-4, slack=0.002)

    def solve(point: Point, alpha: float, stage: int) -> Point:
        # If the smaller s leaves the point outside h's domain, the stage falls back on a larger.
        for s in _S[stage::-1]:
            staged = replace(problem, h=chosen(h, s))
            if (start := staged.at(point.W, alpha)).h < inf:
                break
        return inner(staged, start, 0.0, alpha, inf)

    alphas = [1 / mu for mu in (_MU if task.options.published else _MU[:2])]
    run = penalty_path(solve, linear.start(task, problem), alphas, task.monitor)
    return linear.fit(task.table.moments, run)


DAGMA = linear.method(_fit, losses=LOSSES)
