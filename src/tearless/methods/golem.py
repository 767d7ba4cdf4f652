"""GOLEM (Ng et al. 2020): the Gaussian likelihood, with h as a soft penalty."""

from dataclasses import replace

from tearless.continuous.acyclicity import chosen
from tearless.continuous.losses import GaussianLikelihood, LeastSquares
from tearless.continuous.outer import Run, penalty_path
from tearless.continuous.problem import Point, Problem
from tearless.methods import linear
from tearless.methods.task import Fit, Method, Task


def _fit(task: Task) -> Fit:
    moments, inner, published = task.table.moments, linear.solver(task), task.options.published
    equal = task.setting("noise", "equal" if published else "unequal") == "equal"
    # Before a refinement, a sparser start is as good and several times quicker.
    first, second = (0.02, 0.002) if published else (0.1, 0.1)
    lambda1, lambda2 = (
        task.setting("lambda1", first if equal else second),
        task.setting("lambda2", 5.0),
    )
    squares = LeastSquares(moments.C, moments.targets)
    problem = linear.problem(task, chosen(task.setting("h", "exp")), lambda1)
    # Between equivalent graphs the likelihood is flat, and only small gains lead across.
    problem = replace(problem, slack=0.0, tol=1e-7 if published else problem.tol)
    pooled = replace(
        problem, loss=GaussianLikelihood(squares, True), lambda1=lambda1 if equal else first
    )

    def follow(problem: Problem, start: Point, factors: tuple[int, ...]) -> Run[Point]:
        return penalty_path(
            lambda point, alpha, _: inner(problem, point, 0.0, alpha),
            problem.at(start.W),
            [factor * lambda2 for factor in factors],
            task.monitor,
        )

    # Coming down from a stronger penalty on cycles often ends in a lower minimum.
    start, routes = linear.start(task, pooled), [(1,), (20, 4, 1)] if published else [(1,)]
    runs = (follow(pooled, start, factors) for factors in routes)
    run = min(runs, key=lambda run: run.point.lagrangian(0.0, lambda2))
    if not equal:  # This likelihood is too rugged to start from zero.
        last = follow(replace(problem, loss=GaussianLikelihood(squares, False)), run.point, (1,))
        run = last._replace(steps=run.steps + last.steps)
    return linear.fit(moments, run)


GOLEM = Method(_fit, linear.OPTIONS | {"h", "lambda2", "noise"})
