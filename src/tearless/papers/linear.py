"""What the linear methods share: from a task to a `Problem`, and from its solution to a `Fit`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from tearless.arrays import Bools, Floats
from tearless.errors import InputError
from tearless.papers.blocks import in_blocks
from tearless.papers.task import Fit, Method, Task
from tearless.solvers.acyclicity import Acyclicity, square_matrix
from tearless.solvers.lbfgs import lbfgs
from tearless.solvers.losses import ExponentialFamily, LeastSquares, Loss
from tearless.solvers.newton import newton
from tearless.solvers.outer import Run, penalty_path
from tearless.solvers.pqn import pqn
from tearless.solvers.problem import Edges, Point, Problem
from tearless.solvers.threads import Threads
from tearless.table.moments import Moments
from tearless.table.table import filled

Solver = Callable[[Problem, Point, float, float, float], Point]
Stage = tuple[Problem, float]  # and the α under which to minimise its F + αh

_OPTIONS = frozenset({"lambda1", "threshold", "h", "solver", "initial_weights"})
_SOLVERS: dict[str, Solver] = {"newton": newton, "lbfgs": lbfgs, "pqn": pqn}


def method(
    fit: Callable[[Task], Fit], options: Iterable[str] = (), losses: tuple[str, ...] = ("l2",)
) -> Method:
    """The method that `fit` makes, which serves these options beside the usual ones."""
    return Method(partial(in_blocks, fit), _OPTIONS.union(options), losses)


def solver(task: Task) -> Solver:
    return _SOLVERS[task.setting("solver", "newton")]


def problem(task: Task, h: Acyclicity, lambda1: float, *, centred: bool = True) -> Problem:
    """The task's loss and allowed edges, under this h and penalty."""
    moments, options = task.table.moments, task.options
    parent_node, targets = moments.owner, moments.targets
    allowed, required = map(np.ascontiguousarray, task.constraints)
    loss: Loss
    if options.loss == "l2":
        # A paper that does not centre its data is followed in that too.
        raw = options.published and not centred
        loss = LeastSquares(uncentred(moments) if raw else moments.C, targets)
    else:
        X = filled(task.table).T
        if not options.published:  # An intercept is one more parent, which every node requires.
            X, parent_node = np.vstack([X, np.ones(X.shape[1])]), np.append(parent_node, moments.m)
            allowed, required = _with_intercept(allowed), _with_intercept(required)
        loss = ExponentialFamily(options.loss, np.array(X, order="C"), targets)
    edges = Edges(parent_node, moments.owner[targets], allowed, required)
    threads = Threads(options.n_jobs)
    posed = Problem(loss, h, lambda1, edges, monitor=task.monitor, threads=threads)
    return posed if options.published else replace(posed, tol=1e-3)  # Refinement follows.


def uncentred(moments: Moments) -> Floats:
    """The second moments about zero."""
    return moments.C + np.outer(moments.mean, moments.mean)


def _with_intercept(mask: Bools) -> Bools:
    return np.vstack([mask, np.ones_like(mask[0])])


def start(task: Task, problem: Problem) -> Point:
    """The user's W0, or zero."""
    if task.options.initial_weights is None:
        return problem.start()
    W0, moments = square_matrix("initial_weights", task.options.initial_weights), task.table.moments
    if len(W0) != moments.d or moments.starts[moments.d] != moments.d:
        raise InputError(
            f"initial_weights needs a table of {len(W0)} numeric columns, as it has {len(W0)} rows."
        )
    W = np.zeros(problem.free.shape)
    W[:, : len(W0)] = W0.T
    point = problem.start(W)
    if not np.isfinite(point.F + point.h):
        raise InputError("initial_weights is too large: h or the loss is infinite there.")
    return point


def follow(task: Task, run: Run[Point], stages: Sequence[Stage]) -> Run[Point]:
    """Continue the run through these stages, each from the solution of the one before."""

    def solve(point: Point, alpha: float, stage: int) -> Point:
        problem, _ = stages[stage]
        return solver(task)(problem, problem.at(point.W, alpha), 0.0, alpha, np.inf)

    rest = penalty_path(solve, run.point, [alpha for _, alpha in stages], task.monitor)
    return rest._replace(steps=run.steps + rest.steps)


def fit(moments: Moments, run: Run[Point]) -> Fit:
    """The run's coefficients, and a weight for each edge: a norm, where it has several."""
    p = len(moments.C)
    coefficients = run.point.W.dense(p + 1)[:, :p].T  # less the intercepts
    return Fit(edge_weights(moments, coefficients), run.steps, run.converged, coefficients)


def edge_weights(moments: Moments, coefficients: Floats) -> Floats:
    if coefficients.shape == (moments.m, moments.d):
        return coefficients
    rows, columns = moments.starts[:-1], moments.outputs.cumsum() - moments.outputs
    norms = np.sqrt(np.add.reduceat(np.add.reduceat(coefficients**2, rows), columns, axis=1))
    single = np.outer(np.diff(moments.starts) == 1, moments.outputs == 1)
    return np.where(single, coefficients[rows][:, columns], norms)
