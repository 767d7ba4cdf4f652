"""What the neural methods share: their rows and their device."""

from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tearless.arrays import Floats
from tearless.errors import InputError
from tearless.options.running import cores
from tearless.papers.task import Fit, Method, Task
from tearless.table.constraints import Constraints
from tearless.table.table import filled

if TYPE_CHECKING:
    import torch

MOST_ROWS = 2000  # to train on by default, where the model only starts the search
MAX_COLUMNS = 500  # encoded, lagged copies included
MAX_SIZE = 1e12  # of a cell: float32 has to hold sums of squares

_OPTIONS = {"lambda1", "threshold", "h", "hidden_units", "device"}


class Setup(NamedTuple):
    rows: Floats
    device: "torch.device"
    rng: np.random.Generator
    per_node: bool  # whether each column has a noise variance of its own


def method(train: Callable[[Task, Setup], Fit], options: set[str]) -> Method:
    """The method that trains a model by `train`."""

    def fit(task: Task) -> Fit:
        given = task.options
        if find_spec("torch") is None:
            raise InputError(
                f'method={given.method!r} needs PyTorch: run `pip install ".[torch]"` in a clone '
                "of tearless. method='notears-sobolev' is nonlinear too, and does without."
            )
        from tearless.neural.runtime import computing, device_for

        rng = np.random.default_rng(given.random_state)
        rows = _rows(task, rng)
        per_node = not given.published and given.noise != "equal"
        setup = Setup(rows, device_for(given.device, rows.size), rng, per_node)
        task.settings.update(device=str(setup.device), training_rows=len(rows))
        threads = cores(given.n_jobs)
        with computing(setup.device, threads), np.errstate(over="ignore", invalid="ignore"):
            return train(replace(task, constraints=_varying(task, rows)), setup)

    return Method(fit, frozenset(_OPTIONS | options), linear=False)


def _rows(task: Task, rng: np.random.Generator) -> Floats:
    """The rows to train on, with their blanks filled."""
    name, rows = task.options.method, filled(task.table)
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
        return rows
    if len(rows) > MOST_ROWS:
        rows = rows[rng.choice(len(rows), MOST_ROWS, replace=False)]
    # Turn each column to a positive skew, so that its sign changes nothing. Rounding to float32
    # then drops the last digits, which are all that units leave behind.
    rows = rows * np.where((rows * rows * rows).sum(0) < 0, -1, 1)
    return rows.astype(np.float32).astype(np.float64)


def _varying(task: Task, rows: Floats) -> Constraints:
    """The constraints, less the edges of constant columns, which would serve as intercepts."""
    layout, (allowed, required) = task.table.moments, task.constraints
    varies = np.bincount(layout.owner, np.ptp(rows, axis=0)) > 0
    return Constraints(allowed & np.outer(varies, varies[: layout.d]) | required, required)
