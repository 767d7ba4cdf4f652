"""GOLEM (Ng et al. 2020): the Gaussian likelihood, with h as a soft penalty."""

from dataclasses import replace

from tearless.papers import linear
from tearless.papers.task import Fit, Task
from tearless.solvers.acyclicity import LogDet, chosen
from tearless.solvers.losses import GaussianLikelihood, LeastSquares
from tearless.solvers.outer import Run
from tearless.solvers.problem import Problem


def _fit(task: Task) -> Fit:
    moments, published = task.table.moments, task.options.published
    equal = task.setting("noise", "equal" if published else "unequal") == "equal"
    # Before a refinement, a sparser start is as good and several times quicker.
    first, second = (0.02, 0.002) if published else (0.1, 0.1)
    lambda1 = task.setting("lambda1", first if equal else second)
    lambda2 = task.setting("lambda2", 5.0)
    squares = LeastSquares(moments.C, moments.targets)
    problem = replace(linear.problem(task, chosen(task.setting("h", "exp")), lambda1), slack=0.0)
    pooled = replace(
        problem, loss=GaussianLikelihood(squares, True), lambda1=lambda1 if equal else first
    )

    run = Run(linear.start(task, pooled), [], converged=False)
    if published and task.options.initial_weights is None:
        runs = (linear.follow(task, run, route) for route in _routes(task, pooled, lambda2))
        run = min(runs, key=lambda run: run.point.lagrangian(0.0, lambda2))
    stages = [pooled]
    if not equal:  # This likelihood is too rugged to start from zero.
        stages.append(replace(problem, loss=GaussianLikelihood(squares, False)))
    tol = 1e-7 if published else problem.tol  # Only small gains lead across a flat valley.
    run = linear.follow(task, run, [(replace(stage, tol=tol), lambda2) for stage in stages])
    return linear.fit(moments, run)


def _routes(task: Task, pooled: Problem, lambda2: float) -> list[list[linear.Stage]]:
    """Two ways from zero to a minimum, each of which ends lower than a plain descent as a rule.

    Between equivalent graphs the likelihood is flat, and a descent stops in the first hollow. So
    one way comes down from a stronger penalty on cycles. The other is DAGMA's, on least squares.
    """
    C, targets = task.table.moments.C, task.table.moments.targets
    noise = min((v for v in C.diagonal()[targets] if v > 0), default=1.0)  # that of a root
    central = replace(
        pooled, loss=LeastSquares(C / noise, targets), h=LogDet(), tol=1e-4, slack=0.002
    )
    return [
        [(pooled, factor * lambda2) for factor in (20, 4, 1)],
        [(central, 1.0), (central, 10.0), (central, 100.0), (pooled, lambda2)],
    ]


GOLEM = linear.method(_fit, ["lambda2", "noise"])
