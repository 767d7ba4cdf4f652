"""DAG-GNN (Yu et al. 2019)."""

import numpy as np

from tearless.neural.training import Point, Problem, best
from tearless.papers import networks
from tearless.papers.networks import Setup
from tearless.papers.task import Fit, Task
from tearless.solvers.acyclicity import chosen
from tearless.solvers.outer import Schedule, augmented_lagrangian

# The loss rewards a code that is distorted to hide the noise, so long training costs accuracy.
NETWORK_STEPS = 10
STARTS = 8


def _train(task: Task, setup: Setup) -> Fit:
    from tearless.neural.autoencoder import Autoencoder

    layout, monitor = task.table.moments, task.monitor
    units = task.setting("hidden_units", 64)
    model = Autoencoder(setup.rows, layout, units, setup.per_node, setup.device, setup.rng)
    h, tau = chosen(task.setting("h", "poly")), task.setting("lambda1", 0.0)
    problem = Problem(model, h, tau, task.constraints, monitor)

    def solve(point: Point, rho: float, alpha: float, goal: float) -> Point:
        return problem.solve(point, rho, alpha, 500, 1e-5 * model.gain)

    def train_and_solve(point: Point, rho: float, alpha: float, goal: float) -> Point:
        if point.theta.any():
            model.train(point.theta, NETWORK_STEPS, monitor)
        return solve(point, rho, alpha, goal)

    h_tol = 1e-8 if task.options.published else 1e-4 * layout.d
    schedule = task.schedule(rho_max=1e20, h_tol=h_tol)
    run = augmented_lagrangian(
        train_and_solve, Point(np.zeros(len(model.cells))), schedule, monitor
    )
    # Given the networks, a whole path costs little, and other starts often end lower.
    for _ in range(STARTS if task.options.published else 0):
        start = problem.start(0.5 * setup.rng.normal(size=len(model.cells)))
        run = best([run, augmented_lagrangian(solve, start, schedule, monitor)])
    return Fit(problem.strengths(run.point.theta), run.steps, run.converged)


DAG_GNN = networks.method(_train, set(Schedule._fields))
