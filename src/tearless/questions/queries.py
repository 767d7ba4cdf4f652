"""A model's answers under conditions and interventions: distributions, predictions and rows."""

from collections.abc import Iterator, Mapping
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from tearless.arrays import Floats, Ints
from tearless.dag.record import Record
from tearless.errors import InputError
from tearless.mechanisms.laws import Levels
from tearless.model.cells import Condition, conditions, interventions, labels, positions, written
from tearless.model.sampling import MAX_CELLS, Model
from tearless.options.declare import number
from tearless.questions.asking import described
from tearless.questions.posterior import Posterior, effective

QUANTILES = 0.025, 0.25, 0.5, 0.75, 0.975
_DRAWS, _FEWEST_DRAWS, _CELLS = 2**16, 50, 2**25
_DRAWS_A_NODE = 48  # for each row that is predicted


def query(
    graph: Record, name: str, given: Mapping[str, Any] | None, do: Mapping[str, Any] | None
) -> dict[Any, float]:
    """The column's probabilities by level, or a number's mean, deviation and quantiles."""
    j, group = graph.position(name), conditions(graph, given)
    model = Model(graph, "A query", interventions(graph, do), {j, *group})
    if j in model.held or (j in group and group[j].point is not None):
        raise InputError(f"{name!r} is asked for, so it cannot be set or given too.")
    posterior, X = _posed(model, [j], group)
    levels, law = levels_of(model, j), model.mechanisms[j].law
    names = ["mean", "std", *(f"{100 * share:g}%" for share in QUANTILES)]
    if (linear := posterior.gaussian(X, j)) is not None:
        mean, sd = float(linear[0][0]), linear[1]
        quantiles = [mean + sd * NormalDist().inv_cdf(share) for share in QUANTILES]
        return dict(zip(names, [mean, sd, *quantiles], strict=True))
    if isinstance(law, Levels) and (table := posterior.exact(X, j)) is not None:
        values, weights = np.array(law.values), table[0]
        _require_some(model, group, _FEWEST_DRAWS * weights.any())
    else:
        ((drawn, W),) = posterior.particles(X, _DRAWS, _DRAWS / 10, np.random.default_rng(0))
        values, weights = drawn[j][0], W[0]
        _require_some(model, group, float(effective(weights)))
    weights = weights / weights.sum()
    if levels:
        shares = np.equal.outer(levels, values) @ weights
        return dict(zip(labels(graph.columns[j], levels), shares.tolist(), strict=True))
    mean = float(values @ weights)
    sd = float(np.square(values - mean) @ weights) ** 0.5
    quantiles = np.quantile(values, QUANTILES, weights=weights, method="inverted_cdf").tolist()
    return dict(zip(names, [mean, sd, *quantiles], strict=True))


def levels_of(model: Model, j: int) -> tuple[float, ...]:
    """The cells by which a column's answers are given. A number has none."""
    column, law = model.graph.columns[j], model.mechanisms[j].law
    rating = column.kind == "ordinal" and isinstance(law, Levels)
    return positions(column) or (law.values if rating and isinstance(law, Levels) else ())


def predict(model: Model, X: Floats, j: int) -> Floats:
    """Column j's mean in each row, or its levels' probabilities, given the row's other cells.

    X holds states, with NaN for a cell that is not known. A row without an answer gets NaN.
    """
    if j in model.held:
        raise InputError(f"{model.graph.label(j)!r} is asked for, so it cannot be set too.")
    X[:, list(model.held)], X[:, j] = list(model.held.values()), np.nan
    levels, (parents, law) = levels_of(model, j), model.mechanisms[j]
    found = np.full((len(X), len(levels) or 1), np.nan)

    def summary(values: Floats) -> Floats:
        return 1.0 * (values[..., None] == levels) if levels else values[..., None]

    for rows, known in _alike(model, np.isnan(X), j):
        posterior = Posterior(model, [j], known)
        if posterior.past:
            continue
        part = X if len(rows) == len(X) else X[rows]
        if isinstance(law, Levels) and (table := posterior.exact(part, j)) is not None:
            with np.errstate(invalid="ignore"):
                found[rows] = table @ summary(np.array(law.values)) / table.sum(axis=1)[:, None]
        elif posterior.families == [j]:
            found[rows, 0] = law.mean(part[:, parents])
        elif (linear := posterior.gaussian(part, j)) is not None:
            found[rows, 0] = linear[0]
        else:
            k = len(posterior.hidden)
            size = int(max(min(_DRAWS / len(X), 2**12), _DRAWS_A_NODE * k * min(k, 8)))
            batches = posterior.particles(
                part, size, min(size / (2 + 2 * k), 200), np.random.default_rng(0)
            )
            sums = [((W[:, None] @ summary(V[j]))[:, 0], W.sum(axis=1) > 0) for V, W in batches]
            found[rows] = np.vstack([np.where(some[:, None], x, np.nan) for x, some in sums])
    return found


def _alike(model: Model, lacking: NDArray[np.bool_], j: int) -> Iterator[tuple[Ints, set[int]]]:
    """Groups of rows that lack the same cells among those that bear on j, and their known nodes."""
    blankets: list[set[int]] = [set() for _ in range(model.size)]
    for child in range(model.d):
        for i in (family := {child, *model.parents[child]}):
            blankets[i] |= family
    stack = [(np.arange(len(lacking)), set[int](), set[int](), {j})]
    while stack:
        rows, known, seen, hidden = stack.pop()
        rim = sorted(set().union(*(blankets[i] for i in hidden)) - seen)
        if not rim:
            yield rows, known
            continue
        marks = lacking[rows[:, None], rim]
        packed = np.ascontiguousarray(np.packbits(marks, axis=1))
        keys = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_inverse=True)[1]
        order = keys.argsort(kind="stable")
        for same in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
            hidden = set(np.compress(marks[same[0]], rim).tolist())
            stack.append((rows[same], known | (set(rim) - hidden), seen.union(rim), hidden))


def sample(
    graph: Record,
    n: int,
    do: Mapping[str, Any] | None = None,
    random_state: int = 0,
    given: Mapping[str, Any] | None = None,
) -> dict[str, NDArray[Any]]:
    """`n` rows by column, with the columns in `do` held, and among those that meet `given`."""
    model = Model(graph, "Simulating", interventions(graph, do))
    number(1, MAX_CELLS // max(model.size, 1), whole=True)("n", n)
    number(whole=True)("random_state", random_state)
    if given and graph.lags:
        raise InputError("With lags the rows are one series, so they cannot be chosen by given.")
    X = conditioned(model, conditions(graph, given), n, np.random.default_rng(random_state))
    return {
        column.name: written(column, X[:, j])
        for j, column in enumerate(graph.columns)
        if not column.hidden
    }


def conditioned(model: Model, given: Mapping[int, Condition], n: int, rng: Generator) -> Floats:
    """States that meet the conditions. Their causes are drawn by weight, and then all the rest."""
    if not given:
        return model.rows(n, rng)
    if model.graph.lags:
        raise InputError("In a time series, an effect within a group needs the data.")
    ranges = {i for i, condition in given.items() if condition.point is None}
    causes = set().union(*(model.parents[i] for i in given), ranges) - model.held.keys()
    posterior, X = _posed(model, causes - (given.keys() - ranges), given)
    state = np.asfortranarray(X.repeat(n, axis=0))
    if posterior.hidden:
        size = max(min(5 * n, _CELLS // len(posterior.nodes)), _DRAWS)
        ((drawn, W),) = posterior.particles(X, size, size / 5, rng)
        _require_some(model, given, float(effective(W[0])))
        # Evenly spaced lots repeat no draw needlessly.
        chosen = W[0].cumsum().searchsorted(rng.permutation(np.arange(n) + rng.random()) / n)
        for j in posterior.hidden:
            state[:, j] = drawn[j][0].take(chosen, mode="clip")
    rest = [j for j in model.order if j not in {*given, *posterior.hidden}]
    model.run(state, rest, (rng.standard_normal(n) for _ in rest))
    return state


def _posed(model: Model, targets: Any, given: Mapping[int, Condition]) -> tuple[Posterior, Floats]:
    graph, X = model.graph, np.zeros((1, model.size))
    points = {i: each.point for i, each in given.items() if each.point is not None}
    for i in given.keys() & model.held.keys():
        raise InputError(f"{graph.name(i)!r} is both set by do and given.")
    for i, value in points.items():
        law = model.mechanisms[i % model.d].law
        if isinstance(law, Levels) and value not in law.values:
            raise InputError(
                f"No row that the graph was fitted on has {described(graph, {i: given[i]})}."
            )
    X[0, [*points, *model.held]] = [*points.values(), *model.held.values()]
    posterior = Posterior(model, targets, set(points), {i: given[i] for i in given.keys() - points})
    if posterior.past and max(given, default=0) >= model.d:
        names = ", ".join(repr(graph.name(i)) for i in posterior.past[:12])
        raise InputError(f"Give a value for every earlier cell that matters, or none: {names}.")
    return posterior, X


def _require_some(model: Model, given: Mapping[int, Condition], draws: float) -> None:
    if draws < _FEWEST_DRAWS:
        what = f"{described(model.graph, given)} is" if given else "a finite answer is"
        raise InputError(f"By the model, {what} impossible, or too unlikely to be followed up.")
