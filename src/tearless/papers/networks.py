"""What the neural methods share: their rows, their device, and the default's refinement."""

from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.dag.rounding import THRESHOLD
from tearless.errors import InputError
from tearless.options.running import cores
from tearless.papers import network_search
from tearless.papers.task import Fit, Method, Task
from tearless.table.constraints import Constraints
from tearless.table.table import filled

if TYPE_CHECKING:
    import torch

SEARCH_ROWS, MODEL_ROWS = 10_000, 2000  # at most, by default. The model only starts the search.
MAX_COLUMNS = 500  # encoded, lagged copies included
MAX_SIZE = 1e12  # of a cell: float32 has to hold sums of squares

_OPTIONS = {"lambda1", "threshold", "h", "hidden_units", "device"}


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
        from tearless.neural.runtime import computing, device_for

        rng = np.random.default_rng(given.random_state)
        rows, seen = _rows(task, rng)
        training = rows if given.published else rows[_sample(len(rows), MODEL_ROWS, rng)]
        per_node = not given.published and given.noise != "equal"
        setup = Setup(training, device_for(given.device, training.size), rng, per_node)
        task.settings.update(device=str(setup.device), training_rows=len(rows))
        # The refinement does more for the graph than the model, so half of the time is its own.
        monitor = task.monitor if given.published else task.monitor.first_half()
        threads = cores(given.n_jobs)
        with computing(setup.device, threads), np.errstate(over="ignore", invalid="ignore"):
            trained = train(
                replace(task, monitor=monitor, constraints=_varying(task, training)), setup
            )
        if given.published:
            task.setting("threshold", THRESHOLD)
            return trained
        refined = network_search.refined(task, trained, rows, seen, rng)
        task.monitor.timed_out |= monitor.timed_out
        return refined

    served = frozenset(_OPTIONS | network_search.OPTIONS | options)
    return Method(fit, served, linear=False, refined=False)


def _rows(task: Task, rng: np.random.Generator) -> tuple[Floats, Bools]:
    """The rows with their blanks filled, and which cells were not blank."""
    name, rows, seen = task.options.method, filled(task.table), ~np.isnan(task.table.rows)
    if rows.shape[1] > MAX_COLUMNS:
        raise InputError(
            f"method={name!r} takes at most {MAX_COLUMNS} columns, counting each level of a "
            f"category and each lag, not {rows.shape[1]}. Try method='notears-sobolev'."
        )
    if not 1 / MAX_SIZE <= (size := abs(rows).max()) <= MAX_SIZE:
        raise InputError(
            f"method={name!r} needs a largest value from {1 / MAX_SIZE:g} to {MAX_SIZE:g}, "
            f"not {size:g}. Rescale the table, or leave out published=True and noise='equal'."
        )
    if task.options.published:
        return rows, seen
    sample = _sample(len(rows), SEARCH_ROWS, rng)
    rows, seen = rows[sample], seen[sample]
    # Turn each column to a positive skew, so that its sign changes nothing. Rounding to float32
    # then drops the last digits, which are all that units leave behind.
    rows = rows * np.where((rows * rows * rows).sum(0) < 0, -1, 1)
    return rows.astype(np.float32).astype(np.float64), seen


def _sample(n: int, most: int, rng: np.random.Generator) -> Ints:
    return rng.choice(n, most, replace=False) if n > most else np.arange(n)


def _varying(task: Task, rows: Floats) -> Constraints:
    """The constraints, less the edges of constant columns, which would serve as intercepts."""
    layout, (allowed, required) = task.table.moments, task.constraints
    varies = np.bincount(layout.owner, np.ptp(rows, axis=0)) > 0
    return Constraints(allowed & np.outer(varies, varies[: layout.d]) | required, required)
