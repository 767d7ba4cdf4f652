"""NOTEARS (Zheng et al. 2018). With lags it is DYNOTEARS (Pamfil et al. 2020)."""

from dataclasses import replace
from functools import partial

from tearless.options.fitting import LOSSES
from tearless.papers import linear
from tearless.papers.task import Fit, Task
from tearless.solvers.acyclicity import chosen
from tearless.solvers.outer import Run, Schedule, augmented_lagrangian
from tearless.solvers.problem import Point, Problem


def solve(task: Task, problem: Problem) -> Run[Point]:
    """Algorithm 1, with the task's inner solver."""
    if task.options.published:
        schedule = task.schedule(rho_max=1e20) if task.table.lags else task.schedule()
        problem = replace(problem, slack=0.01)  # An edge that is about to turn gains little.
    else:  # The refinement needs only an order, which is settled long before h vanishes.
        schedule = task.schedule(h_tol=1e-3 * task.table.moments.d)
    inner = partial(linear.solver(task), problem)
    return augmented_lagrangian(inner, linear.start(task, problem), schedule, task.monitor)


def _fit(task: Task) -> Fit:
    lambda1 = task.setting("lambda1", 0.1)
    if task.options.published and task.table.lags:
        task.setting("threshold", 0.0)
    h = chosen(task.setting("h", "exp"))
    problem = linear.problem(task, h, lambda1, centred=not task.table.lags)
    return linear.fit(task.table.moments, solve(task, problem))


NOTEARS = linear.method(_fit, Schedule._fields, LOSSES)
