"""GOLEM (Ng et al. 2020): the Gaussian likelihood, with h as a soft penalty."""

from dataclasses import replace

from tearless.continuous.acyclicity import chosen
from tearless.continuous.losses import GaussianLikelihood, LeastSquares
from tearless.continuous.outer import penalty_path
from tearless.continuous.problem import Point
from tearless.methods import linear
from tearless.methods.task import Fit, Method, Task


def _fit(task: Task) -> Fit:
    moments, inner = task.table.moments, linear.solver(task)
    equal = task.setting("noise", "equal" if task.options.published else "unequal") == "equal"
    # Before a refinement, a sparser start is as good and several times quicker.
    first, second = (0.02, 0.002) if task.options.published else (0.1, 0.1)
    lambda1 = task.setting("lambda1", first if equal else second)
    squares = LeastSquares(moments.C, moments.targets)
    problem = replace(
        linear.problem(task, chosen(task.setting("h", "exp")), lambda1),
        loss=GaussianLikelihood(squares, equal),
        slack=0.0,
    )
    # The likelihood with unequal variances is too rugged to start from zero.
    warm_up = replace(problem, loss=GaussianLikelihood(squares, equal=True), lambda1=first)
    stages = [problem] if equal else [warm_up, problem]

    def solve(point: Point, alpha: float, stage: int) -> Point:
        return inner(stages[stage], stages[stage].at(point.W, alpha), 0.0, alpha)

    alphas = [task.setting("lambda2", 5.0)] * len(stages)
    return linear.fit(
        moments, penalty_path(solve, linear.start(task, problem), alphas, task.monitor)
    )


GOLEM = Method(_fit, linear.OPTIONS | {"h", "lambda2", "noise"})
