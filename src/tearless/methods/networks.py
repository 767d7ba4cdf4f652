"""What the neural methods share: their rows, their device, and the default's refinement."""

from collections.abc import Callable
from importlib.util import find_spec
from math import log
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tearless.arrays import Floats
from tearless.continuous.rounding import round_to_dag
from tearless.data.table import filled
from tearless.discrete.score import MIN_CORRELATION
from tearless.errors import InputError
from tearless.graph.equivalence import pairs, topological_order
from tearless.methods.task import Fit, Method, Task
from tearless.neural.ordering import search
from tearless.neural.parents import Families

if TYPE_CHECKING:
    import torch

DEFAULT_ROWS = 10_000
MAX_COLUMNS = 500  # encoded, lagged copies included
MAX_SIZE = 1e12  # of a cell: float32 has to hold sums of squares
START_PARENTS = 8

_OPTIONS = {"lambda1", "threshold", "h", "hidden_units", "device"}
_REFINEMENT = {"penalty", "min_correlation", "restarts"}


class Setup(NamedTuple):
    rows: Floats
    device: "torch.device"
    rng: np.random.Generator
    per_node: bool  # whether each column has a noise variance of its own


def method(train: Callable[[Task, Setup], Fit], options: set[str]) -> Method:
    """The method that trains a model by `train`. Unless published, the result is then refined."""

    def fit(task: Task) -> Fit:
        given = task.options
        if find_spec("torch") is None:
            raise InputError(
                f'method={given.method!r} needs PyTorch: run `pip install ".[torch]"` in a clone '
                "of tearless. method='notears-sobolev' is nonlinear too, and does without."
            )
        from tearless.neural.runtime import device_named, session

        device, rng = device_named(given.device), np.random.default_rng(given.random_state)
        per_node = not given.published and given.noise != "equal"
        setup = Setup(_rows(task, rng), device, rng, per_node)
        task.settings.update(device=str(device), training_rows=len(setup.rows))
        with session(given.n_jobs), np.errstate(over="ignore", invalid="ignore"):
            trained = train(task, setup)
        if given.published:
            return trained
        return trained._replace(weights=_refined(task, setup, trained.weights))

    served = frozenset(_OPTIONS | _REFINEMENT | options)
    return Method(fit, served, linear=False, refined=False)


def _rows(task: Task, rng: np.random.Generator) -> Floats:
    name, rows = task.options.method, filled(task.table)
    if rows.shape[1] > MAX_COLUMNS:
        raise InputError(
            f"method={name!r} takes at most {MAX_COLUMNS} columns, counting each level of a "
            f"category and each lag, not {rows.shape[1]}. Try method='notears-sobolev'."
        )
    if task.options.published:
        if (size := abs(rows).max()) > MAX_SIZE:
            raise InputError(
                f"method={name!r} as published takes values up to {MAX_SIZE:g}, not {size:g}. "
                "Rescale the table, or leave out published=True."
            )
        return rows
    if len(rows) > DEFAULT_ROWS:
        rows = rows[rng.choice(len(rows), DEFAULT_ROWS, replace=False)]
    # Turn each column to a positive skew, so that its sign changes nothing. Rounding to float32
    # then drops the last digits, which are all that units leave behind.
    rows = rows * np.where((rows * rows * rows).sum(0) < 0, -1, 1)
    return rows.astype(np.float32).astype(np.float64)


def _refined(task: Task, setup: Setup, weights: Floats) -> Floats:
    """The strengths of the DAG that the order search reaches from the model's `weights`."""
    layout, constraints, n = task.table.moments, task.constraints, len(setup.rows)
    penalty = task.setting("penalty", 2 * (log(layout.m) + 2) / log(n))
    floor = -n * log(1 - task.setting("min_correlation", MIN_CORRELATION) ** 2)
    restarts = task.setting("restarts", min(20, 400 // layout.d))
    task.settings["refined"] = True

    dag = round_to_dag(weights, 0.01, constraints.required)[0]
    order = topological_order(layout.d, pairs(dag))
    strongest = (-weights * dag).argsort(0, kind="stable").argsort(0) < START_PARENTS
    start = dag & strongest & (weights >= 0.3) | constraints.required
    price = max(penalty * log(n), floor) / 2
    families = Families(setup.rows, layout, constraints, price, setup.rng, task.monitor)
    graph = search(families, order, start, restarts, setup.rng)
    if not setup.per_node:
        # Even a graph with reversed edges tells the common variance fairly well.
        variance = families.typical_variance(graph)
        families = Families(
            setup.rows, layout, constraints, price, setup.rng, task.monitor, variance
        )
        graph = search(families, order, start, restarts, setup.rng)
    return np.column_stack([families.strengths(family) for family in graph])
