"""NOTEARS-MLP (Zheng et al. 2020) and DAGMA's MLP (Bello et al. 2022): one model, two paths."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from tearless.arrays import Bools
from tearless.neural.training import Point, Problem, best
from tearless.papers import networks
from tearless.papers.networks import Setup
from tearless.papers.task import Fit, Task
from tearless.solvers.acyclicity import chosen
from tearless.solvers.outer import Run, Schedule, augmented_lagrangian, penalty_path

CENTRAL_PATH = (10.0, 100.0, 1e3, 1e4)  # 1/μ


class Recipe(NamedTuple):
    lambda1: float
    lambda2: float
    starts: int
    steps: int  # of one solve, at most
    tolerance: float  # of one solve, per node
    likelihood: bool  # the log of the squared error, rather than the error itself
    decay_biases: bool


NOTEARS = Recipe(0.01, 0.01, 3, 300, 3e-4, likelihood=False, decay_biases=False)
DAGMA = Recipe(0.02, 0.005, 6, 300, 1e-4, likelihood=True, decay_biases=True)
DEFAULT = Recipe(0.003, 0.001, 1, 80, 3e-3, likelihood=True, decay_biases=False)


def _notears(task: Task, setup: Setup) -> Fit:
    published, d = task.options.published, task.table.moments.d
    recipe = NOTEARS if published else DEFAULT
    # The refinement needs only an order, which is settled long before h vanishes.
    schedule = task.schedule() if published else task.schedule(h_tol=1e-4 * d)

    def path(problem: Problem, start: Point) -> Run[Point]:
        def solve(point: Point, rho: float, alpha: float, goal: float) -> Point:
            return problem.solve(point, rho, alpha, recipe.steps, recipe.tolerance * d)

        return augmented_lagrangian(solve, start, schedule, task.monitor)

    return _fit(task, setup, recipe, "exp", path)


def _dagma(task: Task, setup: Setup) -> Fit:
    published, d = task.options.published, task.table.moments.d
    recipe = DAGMA if published else DEFAULT
    alphas = CENTRAL_PATH if published else (1.0, *CENTRAL_PATH[:-1])

    def path(problem: Problem, start: Point) -> Run[Point]:
        def solve(point: Point, alpha: float, stage: int) -> Point:
            return problem.solve(point, 0.0, alpha, recipe.steps, recipe.tolerance * d)

        return penalty_path(solve, start, alphas, task.monitor)

    return _fit(task, setup, recipe, "logdet", path)


def _fit(
    task: Task, setup: Setup, recipe: Recipe, h: str, path: Callable[[Problem, Point], Run[Point]]
) -> Fit:
    """Follow `path` from random networks. The best score wins."""
    from tearless.neural.mlp import Loss, Networks

    layout = task.table.moments
    noise = np.arange(len(layout.targets)) * setup.per_node if recipe.likelihood else None
    loss = Loss(task.setting("lambda2", recipe.lambda2), noise, recipe.decay_biases)
    model = Networks(setup.rows, layout, task.setting("hidden_units", 10), loss, setup.device)
    function, lambda1 = chosen(task.setting("h", h)), task.setting("lambda1", recipe.lambda1)
    problem = Problem(model, function, lambda1, task.constraints, task.monitor)

    runs = []
    for dag in islice(_start_graphs(layout.m, layout.d, setup.rng), recipe.starts):
        runs.append(path(problem, problem.start(model.initial(setup.rng, dag))))
        if task.monitor.expired():
            break
    run = best(runs)
    return Fit(problem.strengths(run.point.theta), run.steps, run.converged)


def _start_graphs(m: int, d: int, rng: np.random.Generator) -> Iterator[Bools | None]:
    """No graph, then all the edges along a random order, then those against it; and again."""
    while True:
        yield None
        rank = rng.permutation(d)
        for way in (rank, -rank):
            yield np.append(way, np.full(m - d, -d))[:, None] < way


NOTEARS_MLP = networks.method(_notears, {"lambda2", *Schedule._fields})
DAGMA_MLP = networks.method(_dagma, {"lambda2"})
