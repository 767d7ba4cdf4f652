"""What the neural methods share: their rows, their device, and the default's refinement."""

from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from math import log
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.continuous.rounding import round_to_dag
from tearless.data.constraints import Constraints
from tearless.data.table import filled
from tearless.discrete.score import MIN_CORRELATION
from tearless.errors import InputError
from tearless.graph.equivalence import Pair, pairs, topological_order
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
    seen: Bools  # which cells were not missing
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
        setup = Setup(*_rows(task, rng), device, rng, per_node)
        task.settings.update(device=str(device), training_rows=len(setup.rows))
        threshold = task.setting("threshold", 0.3 if given.published else 0.0)
        # The refinement does more for the graph than the model, so half of the time is its own.
        monitor = task.monitor if given.published else task.monitor.first_half()
        with session(given.n_jobs), np.errstate(over="ignore", invalid="ignore"):
            trained = train(
                replace(task, monitor=monitor, constraints=_varying(task, setup)), setup
            )
        if given.published:
            return trained
        weights, curved = _refined(task, setup, trained.weights)
        task.monitor.timed_out |= monitor.timed_out
        weights[(weights < threshold) & ~task.constraints.required] = 0
        return trained._replace(weights=weights, curved=tuple(curved))

    served = frozenset(_OPTIONS | _REFINEMENT | options)
    return Method(fit, served, linear=False, refined=False)


def _rows(task: Task, rng: np.random.Generator) -> tuple[Floats, Bools]:
    name, rows, seen = task.options.method, filled(task.table), ~np.isnan(task.table.rows)
    if rows.shape[1] > MAX_COLUMNS:
        raise InputError(
            f"method={name!r} takes at most {MAX_COLUMNS} columns, counting each level of a "
            f"category and each lag, not {rows.shape[1]}. Try method='notears-sobolev'."
        )
    if not 1 / MAX_SIZE <= (size := abs(rows).max()) <= MAX_SIZE:
        raise InputError(
            f"method={name!r} needs a largest value from {1 / MAX_SIZE:g} to {MAX_SIZE:g}, "
            f"not {size:g}. "
            "Rescale the table, or leave out published=True and noise='equal'."
        )
    if task.options.published:
        return rows, seen
    if len(rows) > DEFAULT_ROWS:
        sample = rng.choice(len(rows), DEFAULT_ROWS, replace=False)
        rows, seen = rows[sample], seen[sample]
    # Turn each column to a positive skew, so that its sign changes nothing. Rounding to float32
    # then drops the last digits, which are all that units leave behind.
    rows = rows * np.where((rows * rows * rows).sum(0) < 0, -1, 1)
    return rows.astype(np.float32).astype(np.float64), seen


def _varying(task: Task, setup: Setup) -> Constraints:
    """The constraints, less the edges of constant columns, which would serve as intercepts."""
    layout, (allowed, required) = task.table.moments, task.constraints
    varies = np.bincount(layout.owner, np.ptp(setup.rows, axis=0)) > 0
    return Constraints(allowed & np.outer(varies, varies[: layout.d]) | required, required)


def _levels(task: Task, setup: Setup) -> dict[int, Ints]:
    """The level of each row, for the discrete nodes. A filled cell takes the nearest."""
    starts, levels = task.table.moments.starts, {}
    for j, column in enumerate(task.table.columns):
        if column.kind in ("binary", "category"):
            block = setup.rows[:, starts[j] : starts[j + 1]]
            points = np.unique(block[setup.seen[:, starts[j]]].round(4), axis=0)
            if len(points) > 1:
                levels[j] = (np.square(points).sum(1) - 2 * block @ points.T).argmin(1)
    return levels


def _refined(task: Task, setup: Setup, weights: Floats) -> tuple[Floats, list[Pair]]:
    """The strengths of the DAG that the order search reaches from the model's `weights`.

    With them come the edges whose direction a curve settles.
    """
    layout, constraints, n = task.table.moments, task.constraints, len(setup.rows)
    penalty = task.setting("penalty", 2 * (log(layout.m) + 2) / log(n))
    floor = -n * log(1 - task.setting("min_correlation", MIN_CORRELATION) ** 2)
    restarts = task.setting("restarts", min(20, 400 // layout.d))

    dag = round_to_dag(weights, 0.01, constraints.required)[0]
    order = topological_order(layout.d, pairs(dag))
    strongest = (-weights * dag).argsort(0, kind="stable").argsort(0) < START_PARENTS
    start = dag & strongest & (weights >= 0.3) | constraints.required
    price = max(penalty * log(n), floor) / 2
    levels = _levels(task, setup)
    families = Families(setup.rows, layout, levels, constraints, price, setup.rng, task.monitor)
    graph = search(families, order, start, restarts, setup.rng)
    if not setup.per_node:
        # Even a graph with reversed edges tells the common variance fairly well.
        families.share_variance(graph)
        graph = search(families, order, start, restarts, setup.rng)
    strengths = np.column_stack([families.strengths(family) for family in graph])
    return strengths, families.curved(graph)
