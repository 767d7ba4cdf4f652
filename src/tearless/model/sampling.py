"""Rows drawn from a fitted model, left alone or under an intervention."""

from collections.abc import Mapping
from math import inf, isfinite
from numbers import Real
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from tearless.arrays import Floats
from tearless.dag.column import Column
from tearless.dag.record import Record
from tearless.errors import InputError, unknown
from tearless.families import response
from tearless.model.system import System
from tearless.options.declare import number
from tearless.wording import listed

_MAX_CELLS = 1_000_000_000
_MAX_COUNT = 1e15
_MAX_MEMORY = 5000  # steps
_GLM_MEMORY = 200


def sample(
    graph: Record, n: int, do: Mapping[str, Any] | None = None, random_state: int = 0
) -> dict[str, NDArray[Any]]:
    """`n` rows by column, with the columns in `do` held at the values or levels given there.

    With lags the rows are one series, past its start-up. An intervention whose result depends on
    undecided edges is refused.
    """
    system = System(graph, "Simulating")
    number(1, _MAX_CELLS // max(system.size, 1), whole=True)("n", n)
    number(whole=True)("random_state", random_state)
    if not isinstance(do, Mapping | None):
        raise InputError(f"do must map column names to values, not {do!r}.")
    values = {graph.position(name): value for name, value in (do or {}).items()}
    held = {j: _encoded(graph.columns[j], value) for j, value in values.items()}
    _refuse_open(graph, held)

    rng = np.random.default_rng(random_state)

    def draw(state: Floats) -> None:
        for j in system.order:
            block = system.blocks[j]
            if j in held:
                state[:, block] = held[j]
            else:
                eta = system.intercepts[block] + system.drive(j, state)
                state[:, block] = _noisy(eta, system.variances[block], graph, j, rng)

    X = np.zeros((n, system.q), order="F")
    if graph.lags:
        start_up = _memory(system, frozenset(held)) if graph.model == "linear" else _GLM_MEMORY
        if graph.model == "linear" and all(c.kind == "continuous" for c in graph.columns):
            X = _gaussian_series(system, held, start_up + n, rng)[start_up:]
        else:
            state = np.zeros((1, system.size))
            for t in range(-start_up, n):
                system.advance(state)
                draw(state)
                X[max(t, 0)] = state[0, : system.q]
    else:
        draw(X)
    return {
        column.name: _decoded(column, X[:, block])
        for column, block in zip(graph.columns, system.blocks, strict=True)
    }


def _refuse_open(graph: Record, held: Mapping[int, Floats]) -> None:
    """The result is one for the whole class unless an undecided edge leaves the held columns."""
    open_edges = [
        " - ".join(map(repr, graph.labels(edge)))
        for edge in graph.links
        if edge.reason is None and (edge.source in held) != (edge.target in held)
    ]
    if open_edges:
        raise InputError(
            f"The result depends on the direction of {listed(open_edges)}, which the data leaves "
            "undecided. Settle it with knowledge, or take one DAG of the class with member()."
        )


def _noisy(eta: Floats, variance: Floats, graph: Record, j: int, rng: Generator) -> Floats:
    """Encoded values of column j around its linear predictor. Levels and counts stay whole."""
    column = graph.columns[j]
    mean = eta if graph.model == "linear" else response(eta, graph.model)[1]
    counted = graph.model == "poisson" or column.kind == "count"
    if not np.abs(mean).max() < (_MAX_COUNT if counted else inf):
        raise InputError(f"The fitted model overflows at {column.name!r}.")
    if graph.model == "poisson":
        return rng.poisson(mean).astype(float)
    if graph.model == "logistic" or column.kind in ("binary", "category"):
        low, high = column.values or (0.0, 1.0)
        mean = (mean - low) / (high - low)
        shares = np.hstack([1 - mean.sum(axis=1, keepdims=True), mean]).clip(min=0).cumsum(axis=1)
        level = (shares < rng.random((len(mean), 1)) * shares[:, -1:]).sum(axis=1, keepdims=True)
        return np.where(level == np.arange(1, column.width + 1), high, low)
    if counted:
        # A gamma variable has the fitted mean and variance, and is never negative.
        mean, spread = mean.clip(min=1e-9), variance.clip(min=1e-9)
        amount: Floats = rng.gamma(mean**2 / spread, spread / mean)
        return (amount + rng.random(mean.shape)) // 1
    values = rng.normal(mean, np.sqrt(variance))
    return values.round().clip(0, len(column.levels) - 1) if column.levels else values


def _gaussian_series(
    system: System, held: Mapping[int, Floats], steps: int, rng: Generator
) -> Floats:
    """With nothing to round, a step of the series is one product, and not one for each column."""
    q, free = system.q, [j for j in system.order if j not in held]
    X = np.zeros((steps, q))
    X[:, free] = rng.normal(
        system.intercepts[free], system.variances[free] ** 0.5, X[:, free].shape
    )
    X[:, list(held)] = [value.item() for value in held.values()]
    responses = np.eye(system.size)  # to one unit of noise, and then of each lagged column
    system.propagate(responses, frozenset(held))
    X, B = X @ responses[:q, :q], responses[q:, :q].copy()
    past = np.zeros(len(B))
    for row in X:
        row += past @ B
        past = np.concatenate([row, past[:-q]])
    if not np.isfinite(X).all():
        raise InputError("The fitted series overflows.")
    return X


def _memory(system: System, held: frozenset[int]) -> int:
    """The steps that the linear series takes to forget where it started."""
    # Any start will do that lies in no special direction.
    state = np.sin(np.arange(1.0, system.size + 1))
    state *= np.resize(np.sqrt(system.variances) + np.abs(system.intercepts), system.size)
    peak = np.abs(state)
    with np.errstate(over="ignore", invalid="ignore"):
        for step in range(1, _MAX_MEMORY):
            system.advance(state)
            system.propagate(state, held)
            peak = np.maximum(peak, np.abs(state))
            if not np.isfinite(peak).all():
                break
            if (np.abs(state) <= 1e-9 * peak).all():
                return step
    raise InputError(
        "The fitted series does not settle: it has a trend or a unit root. Fit its differences."
    )


def _encoded(column: Column, value: Any) -> Floats:
    if column.levels:
        word = str(value)
        if isinstance(value, bool | np.bool_) and word not in column.levels:
            word = word.lower()
        if word not in column.levels:
            raise unknown(f"level of {column.name!r}:", value, column.levels)
        level = column.levels.index(word)
        return (
            np.eye(column.width + 1)[level, 1:]
            if column.kind == "category"
            else np.full(1, float(level))
        )
    if not isinstance(value, Real | np.bool_) or not isfinite(value):
        raise InputError(f"{column.name!r} must be held at a finite number, not {value!r}.")
    low, high = column.values or (0, 1)
    if column.kind == "binary" and value not in (low, high):
        raise InputError(
            f"{column.name!r} is binary, so it can be held at {low:g} or {high:g}, not {value!r}."
        )
    return np.full(1, float(value))


def _decoded(column: Column, X: Floats) -> NDArray[Any]:
    values = X @ np.arange(1.0, column.width + 1)
    if column.levels:
        return np.array(column.levels, dtype=object).take(values.astype(int), mode="clip")
    whole = column.kind in ("binary", "count") and (values == values.round()).all()
    return values.astype(int) if whole else values
