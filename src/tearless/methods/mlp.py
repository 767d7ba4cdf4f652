"""NOTEARS-MLP (Zheng et al. 2020) and DAGMA's MLP (Bello et al. 2022): one model, two paths."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from tearless.arrays import Bools
from tearless.continuous.acyclicity import chosen
from tearless.continuous.outer import Run, Schedule, augmented_lagrangian, penalty_path
from tearless.methods import networks
from tearless.methods.networks import Setup
from tearless.methods.task import Fit, Task
from tearless.neural.training import Point, Problem, best

STEPS = 300
LOOSE = 3e-3  # per node: the default's tolerance. Its search needs only a start.
CENTRAL_PATH = (10.0, 100.0, 1e3, 1e4)  # 1/μ


def _notears(task: Task, setup: Setup) -> Fit:
    published, d = task.options.published, task.table.moments.d
    # The refinement needs only an order, which is settled long before h vanishes.
    schedule = task.schedule() if published else task.schedule(h_tol=1e-4 * d)

    def path(problem: Problem, start: Point) -> Run[Point]:
        def solve(point: Point, rho: float, alpha: float) -> Point:
            return problem.solve(point, rho, alpha, STEPS, (3e-4 if published else LOOSE) * d)

        return augmented_lagrangian(solve, start, schedule, task.monitor)

    lambdas = (0.01, 0.01) if published else (0.003, 0.001)
    return _fit(task, setup, path, "exp", lambdas, starts=3, dagma=False)


def _dagma(task: Task, setup: Setup) -> Fit:
    published, d = task.options.published, task.table.moments.d

    def path(problem: Problem, start: Point) -> Run[Point]:
        def solve(point: Point, alpha: float, stage: int) -> Point:
            return problem.solve(point, 0.0, alpha, STEPS, (1e-4 if published else LOOSE) * d)

        alphas = CENTRAL_PATH if published else (1.0, *CENTRAL_PATH[:-1])
        return penalty_path(solve, start, alphas, task.monitor)

    lambdas = (0.02, 0.005) if published else (0.003, 0.001)
    return _fit(task, setup, path, "logdet", lambdas, starts=6, dagma=published)


def _fit(
    task: Task,
    setup: Setup,
    path: Callable[[Problem, Point], Run[Point]],
    h: str,
    lambdas: tuple[float, float],
    starts: int,
    dagma: bool,
) -> Fit:
    """Follow `path` from random networks. As published, the best score of a few `starts` wins."""
    from tearless.neural.mlp import Loss, Networks

    layout, published = task.table.moments, task.options.published
    columns = np.arange(len(layout.targets))
    noise = columns if setup.per_node else None if published and not dagma else 0 * columns
    loss = Loss(task.setting("lambda2", lambdas[1]), noise, decay_biases=dagma)
    model = Networks(setup.rows, layout, task.setting("hidden_units", 10), loss, setup.device)
    function, lambda1 = chosen(task.setting("h", h)), task.setting("lambda1", lambdas[0])
    problem = Problem(model, function, lambda1, task.constraints, task.monitor)

    runs = []
    for dag in islice(_start_graphs(layout.m, layout.d, setup.rng), starts if published else 1):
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
