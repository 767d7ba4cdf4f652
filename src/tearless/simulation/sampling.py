"""From options to a table and the graph behind it."""

from dataclasses import dataclass, replace
from functools import cached_property
from string import ascii_lowercase
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from tearless.arrays import Bools, Floats, Ints
from tearless.dag.column import Column, Kind
from tearless.dag.equivalence import pairs
from tearless.dag.record import Change, Edge, Record
from tearless.errors import InputError
from tearless.options.declare import checked
from tearless.options.simulating import SimulationOptions
from tearless.simulation import mechanisms, series
from tearless.simulation.context import Setting, population, surveyed
from tearless.simulation.graphs import GRAPHS, choose
from tearless.simulation.interventions import Plan
from tearless.simulation.mechanisms import NOISES, signed, spread

if TYPE_CHECKING:
    from pandas import DataFrame

_KINDS: dict[str, Kind] = {"logistic": "binary", "poisson": "count"}


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """A table and its true graph.

    A weight is the coefficient in the units of `X`. An edge that has none, at a category or in a
    nonlinear mechanism, has the weight 1.
    """

    X: Floats  # n x d; a category holds the position of its level; NaN where blank
    weights: Floats  # d x d
    lagged_weights: Floats  # lags x d x d
    columns: tuple[Column, ...]
    condition: NDArray[np.str_] | None = None  # each row's label
    changes: tuple[Change, ...] = ()
    group: Ints | None = None  # each row's
    sampling_weights: Floats | None = None

    @property
    def targets(self) -> dict[str, list[str]]:
        """What each condition aimed at, as `learn` takes it."""
        aimed: dict[str, list[str]] = {name: [] for name in self.truth.conditions}
        for change in self.changes:
            aimed[change.condition] += [self.columns[change.target].name] * change.stated
        return aimed

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def data(self) -> "DataFrame":
        """The table, with its names and with labels for the levels."""
        import pandas as pd

        frame = pd.DataFrame(self.X, columns=self.names, copy=True)
        for column in self.columns:
            name = column.name
            if column.kind == "category":
                codes = frame[name].fillna(-1).to_numpy(int)
                frame[name] = pd.Categorical.from_codes(codes, pd.Index(column.levels))
            elif column.kind != "continuous" and not column.missing:
                frame[name] = frame[name].astype(int)
        keys = {"condition": self.condition, "group": self.group, "weight": self.sampling_weights}
        return frame.assign(**{name: cells for name, cells in keys.items() if cells is not None})

    @cached_property
    def truth(self) -> Record:
        """The true graph, with its lagged edges."""
        links = (
            Edge(i, j, float(layer[i, j]), "given", lag)
            for lag, layer in enumerate([self.weights, *self.lagged_weights])
            for i, j in pairs(layer != 0)
        )
        labels = () if self.condition is None else tuple(dict.fromkeys(self.condition.tolist()))
        record = Record(self.columns, tuple(links), len(self.lagged_weights))
        return replace(record, conditions=labels, changes=self.changes)

    def __repr__(self) -> str:
        n, d = self.X.shape
        return f"<Simulation of {n} rows, {d} columns and {len(self.truth.links)} edges>"


def simulate(d: int = 10, n: int = 1000, **options: Any) -> Simulation:
    """Draw a random DAG over `d` columns, and `n` rows from it.

    The options are the fields of `SimulationOptions`. A seed gives the same graph whatever the
    number of rows, the noise and the scaling, and the same table under any share of blanks.
    """
    given = checked(SimulationOptions, {"d": d, "n": n} | options)
    with np.errstate(over="ignore", invalid="ignore"):  # What overflows is refused.
        if given.oversampling == 1:
            return _drawn(given)
        whole = _drawn(replace(given, n=population(given)))
    rows, weights = surveyed(whole.X, given.n, np.random.default_rng([given.random_state, 3]))
    blanks = np.isnan(whole.X[rows]).sum(axis=0).tolist()
    columns = tuple(c._replace(missing=k) for c, k in zip(whole.columns, blanks, strict=True))
    return replace(whole, X=whole.X[rows], columns=columns, sampling_weights=weights)


def _drawn(given: SimulationOptions) -> Simulation:
    d = given.d
    rng, row_rng = np.random.default_rng(given.random_state).spawn(2)

    # Nodes are in causal order until the shuffle.
    shuffle = rng.permutation(d)
    sources, targets = GRAPHS[given.graph](d, given.degree, rng)
    w = signed(given.min_weight, given.max_weight, len(sources), rng)
    A = np.zeros((0, d, d))
    if given.lags:
        W = _matrix(d, sources, targets, w)
        A = series.lagged_weights(W, given.lags, given.lag_degree, rng)
    scales = rng.uniform(0.5, 2.0, d)
    if given.variances == "equal":
        scales[:] = 1.0
    is_category = np.isin(np.arange(d), choose(d, given.categories * d, rng))
    plan = Plan(given, np.random.default_rng([given.random_state, 1]))
    setting = Setting(given, np.random.default_rng([given.random_state, 2]))

    if given.lags:
        offsets, runs = np.column_stack([setting.offset() for _ in range(d)]), []
        for own in np.split(offsets, np.flatnonzero(setting.time == 0)[1:]):
            shift = np.pad(own, ((series.burn_in(given.lags), 0), (0, 0)), "edge")
            noise = NOISES[given.noise](row_rng, shift.size).reshape(shift.shape) * scales
            runs.append(series.run(W, A, noise + shift)[-len(own) :])
        X = np.vstack(runs)
    else:
        edges = sources, targets, w
        X, w = _draw_rows(edges, scales, is_category, given, plan, setting, rng, row_rng)
    if not np.isfinite(X.var(axis=0)).all():
        other = "" if given.lags else ", or use scaling='internal'"
        raise InputError(f"The values overflow. Lower degree or max_weight{other}.")
    if given.scaling == "standardize":
        sd = np.where(is_category, 1.0, spread(X))
        X = (X - np.where(is_category, 0.0, X.mean(axis=0))) / sd
        w, A = w * sd[sources] / sd[targets], A * sd[:, None] / sd
    no_coefficient = is_category[sources] | is_category[targets]
    no_coefficient |= given.mechanism not in ("linear", *_KINDS)
    w[no_coefficient] = 1.0
    if given.missing:
        X[row_rng.random(X.shape) < given.missing] = np.nan

    place, X, A = shuffle.argsort(), X.take(shuffle, 1), A.take(shuffle, 1).take(shuffle, 2)
    W = _matrix(d, place[sources], place[targets], w)
    labels = np.array(plan.names)[plan.labels] if given.conditions else None
    changes = plan.changes(place.tolist())
    group = setting.group if given.groups else None
    return Simulation(X, W, A, _columns(X, is_category[shuffle], given), labels, changes, group)


def _matrix(d: int, sources: Ints, targets: Ints, w: Floats) -> Floats:
    W = np.zeros((d, d))
    W[sources, targets] = w
    return W


def _draw_rows(
    edges: tuple[Ints, Ints, Floats],
    scales: Floats,
    is_category: Bools,
    given: SimulationOptions,
    plan: Plan,
    setting: Setting,
    rng: Generator,
    row_rng: Generator,
) -> tuple[Floats, Floats]:
    """Independent rows, a column at a time, and the weights as they came to be used."""
    (sources, targets, weights), X = edges, np.empty((given.n, given.d), order="F")
    ends = np.bincount(targets, minlength=given.d).cumsum()
    used = weights.copy()
    for j, own in enumerate(np.split(np.lexsort((sources, targets)), ends[:-1])):
        parents = sources[own]
        P, w = X[:, parents], weights[own]
        for i in is_category[parents].nonzero()[0]:
            P[:, i] = mechanisms.level_effects(given.levels, rng)[P[:, i].astype(int)]
        if is_category[j]:
            x = plan.levels(
                j, mechanisms.category(*setting.beside(P, w, True), given.levels, row_rng)
            )
        elif given.mechanism == "logistic":
            x = plan.levels(j, mechanisms.logistic(*setting.beside(P, w), row_rng))
        elif given.mechanism == "poisson":
            x, w = mechanisms.poisson(*setting.beside(P, w), row_rng)
            x, w = plan.levels(j, x), w[: len(parents)]
        else:
            curved = given.mechanism != "linear" and len(parents)
            x = mechanisms.curve(P, given, rng) if curved else P @ w
            noise = setting.lasting(scales[j] * NOISES[given.noise](row_rng, given.n))
            x = plan.numbers(j, x + setting.offset(), noise)
            if given.scaling == "internal":
                x, w = (x - x.mean()) / x.std(), w / x.std()
        X[:, j], used[own] = x, w
    return X, used


def _columns(X: Floats, is_category: Bools, given: SimulationOptions) -> tuple[Column, ...]:
    kind, levels = _KINDS.get(given.mechanism, "continuous"), tuple(ascii_lowercase[: given.levels])
    return tuple(
        Column(f"x{j}", "category", levels, blanks)
        if is_category[j]
        else Column(f"x{j}", kind, (), blanks)
        for j, blanks in enumerate(np.isnan(X).sum(axis=0).tolist())
    )
