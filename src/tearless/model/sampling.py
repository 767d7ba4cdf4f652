"""Rows drawn from a fitted model, left alone or under an intervention."""

from collections.abc import Container, Iterable, Mapping
from itertools import product
from math import prod
from weakref import WeakKeyDictionary

import numpy as np
from numpy.random import Generator

from tearless.arrays import Floats
from tearless.dag.adjustment import open_ends
from tearless.dag.ancestry import refuse_unidentified
from tearless.dag.equations import mechanisms_of
from tearless.dag.equivalence import reach, topological_order
from tearless.dag.members import pattern_of
from tearless.dag.record import Record
from tearless.errors import InputError
from tearless.mechanisms import Mechanism
from tearless.mechanisms.laws import Levels, Number, Tally
from tearless.mechanisms.predictors import Curve
from tearless.wording import listed

MAX_CELLS = 1_000_000_000
_MAX_MEMORY, _USUAL_MEMORY = 5000, 200  # steps
_STRETCHES = 1024  # of a series, which are drawn side by side
_SETTLED = 1e-9
# What every question to one graph needs. A graph never changes, and takes its entry with it.
_PREPARED: WeakKeyDictionary[Record, tuple[list[Mechanism], list[int], dict[int, Floats]]]
_PREPARED = WeakKeyDictionary()


class Model:
    """A graph's mechanisms, ready to be run, with some columns `held` at a value.

    A state has a row for each case and a cell for each node, lagged ones too.
    """

    def __init__(
        self,
        graph: Record,
        purpose: str,
        held: Mapping[int, float] = {},
        asked: set[int] | None = None,
    ) -> None:
        """Only the nodes that are `asked` for, by default all, must not hang on undecided edges."""
        if graph not in _PREPARED:
            order = topological_order(len(graph.columns), map(graph.ends, graph.links))
            _PREPARED[graph] = mechanisms_of(graph, purpose), order, {}
        self.graph, self.held = graph, held
        self.mechanisms, self.order, self._tables = _PREPARED[graph]
        self.d = len(graph.columns)
        self.size = self.d * (graph.lags + 1)
        self.parents = [set[int]() for _ in range(self.size)]  # that a node's value hangs on
        for j, mechanism in enumerate(self.mechanisms):
            self.parents[j].update(() if j in held else mechanism.parents)
        _refuse_open(graph, held, set(range(self.d)) if asked is None or graph.lags else asked)

    def table(self, j: int, most: int) -> Floats | None:
        """Column j's probabilities, with an axis for each parent's levels and a last for its own.

        There is none unless they all have named levels, in at `most` so many combinations.
        """
        parents, law = self.mechanisms[j]
        if j not in self._tables:
            shape = [len(self.graph.columns[i % self.d].levels) for i in (*parents, j)]
            if not (isinstance(law, Levels) and 0 < prod(shape) <= most):
                return None
            P = np.array(list(product(*map(range, shape[:-1]))), float)
            table = law.probabilities(P) @ np.equal.outer(law.values, range(shape[-1]))
            self._tables[j] = table.reshape(shape)
        return self._tables[j]

    def run(self, state: Floats, nodes: Iterable[int], noise: Iterable[Floats]) -> None:
        """Fill in these nodes, in this order, each from its standard Gaussian noise."""
        for j, z in zip(nodes, noise, strict=False):
            with np.errstate(over="ignore", invalid="ignore"):
                state[:, j] = self.held[j] if j in self.held else self.mechanisms[j].draw(state, z)
            if not np.isfinite(state[:, j]).all():
                raise InputError(f"The fitted model overflows at {self.graph.label(j)!r}.")

    def rows(self, n: int, rng: Generator) -> Floats:
        """Independent states or, with lags, those of one series, past its start-up."""
        if self.graph.lags:
            series = self._series(self._memory() + self.graph.lags + n, rng)
            return np.hstack([series[-n - k : len(series) - k] for k in range(self.graph.lags + 1)])
        state = np.zeros((n, self.d), order="F")
        self.run(state, self.order, (rng.standard_normal(n) for _ in self.order))
        return state

    def steady(self, nodes: list[int]) -> tuple[Floats, Floats] | None:
        """The means and the covariance of these earlier values, once the series has settled.

        There are none unless all that leads to them is straight lines with Gaussian noise.
        """
        d, lags = self.d, self.graph.lags
        causes = [{i % d for i in parents} for parents in self.parents[:d]]
        columns = sorted(reach((i % d for i in nodes), causes))
        q, place = len(columns), {j: k for k, j in enumerate(columns)}
        W, drive, noise = np.zeros((q, q * (lags + 1))), np.zeros(q), np.zeros(q)
        for k, j in enumerate(columns):
            if j in self.held:
                drive[k] = self.held[j]
            elif law := linear_law(self.mechanisms[j]):
                drive[k], noise[k] = law.location.intercept[0], np.exp(law.log_scale.intercept[0])
                for i, (slope,) in zip(
                    self.mechanisms[j].parents, law.location.slopes, strict=False
                ):
                    W[k, i // d * q + place[i % d]] = slope
            else:
                return None
        # With s for the last rows, the next are A s plus fresh noise. Each round doubles the steps.
        T, A, V = (
            np.linalg.inv(np.eye(q) - W[:, :q]),
            np.eye(q * lags, k=-q),
            np.zeros((q * lags,) * 2),
        )
        A[:q], V[:q, :q] = T @ W[:, q:], T * noise**2 @ T.T
        mean = np.pad(T @ drive, (0, len(A) - q))
        for _ in range(self._memory().bit_length()):
            mean, V, A = mean + A @ mean, V + A @ V @ A.T, A @ A
        at = [(i // d - 1) * q + place[i % d] for i in nodes]
        return mean[at], V[np.ix_(at, at)]

    def _series(self, steps: int, rng: Generator) -> Floats:
        """All stretches advance at once, and again from each other's ends until these agree.

        The noise is fixed, so this is the series that one step after another would give. But it
        takes only about as many rounds as the series remembers.
        """
        lags, length = self.graph.lags, -(-steps // _STRETCHES)
        series = np.tile(self._typical(), (lags + steps + length, 1))
        noise, first = rng.standard_normal(series.shape), 0
        while first < steps:
            before = series.copy()
            for t in range(length):
                now = np.arange(first, steps, length) + lags + t
                state = series[now[:, None] - np.arange(lags + 1)].reshape(len(now), -1)
                self.run(state, self.order, noise[now].T[self.order])
                series[now] = state[:, : self.d]
            # Up to the first stretch that changed, and in that one, the series is final.
            moved = (np.abs(series - before) > _SETTLED * series.std(axis=0)).any(axis=1)
            first = ((moved.argmax() - lags) // length + 1) * length if moved.any() else steps
        return series[: lags + steps]

    def _typical(self) -> Floats:
        """A row to start from, within the range that the curves were fitted on."""
        row = np.zeros(self.d)
        for mechanism in self.mechanisms:
            for curve in mechanism.parts(Curve):
                row[mechanism.parents[curve.parent] % self.d] = curve.knots[len(curve.knots) // 2]
        return row

    def _memory(self) -> int:
        """The steps that the series takes to forget where it started, by its mean slopes."""
        graph, d = self.graph, self.d
        linear = [
            isinstance(mechanism.law, Number | Tally) and j not in self.held
            for j, mechanism in enumerate(self.mechanisms)
        ]
        W = np.zeros((self.size, d))
        for edge in graph.links:
            W[graph.ends(edge)] = edge.weight * (linear[edge.target] and graph.signed(edge))
        B = np.linalg.solve(np.eye(d) - W[:d].T, W[d:].T)
        past = np.sin(np.arange(1.0, self.size - d + 1))  # It lies in no special direction.
        peak = np.zeros(len(past))
        with np.errstate(over="ignore", invalid="ignore"):
            for step in range(1, _MAX_MEMORY):
                past = np.concatenate([B @ past, past[:-d]])
                if not np.isfinite(peak := np.maximum(peak, np.abs(past))).all():
                    break
                if (np.abs(past) <= _SETTLED * peak).all():
                    return max(step, _USUAL_MEMORY)
        raise InputError(
            "The fitted series does not settle: it has a trend or a unit root. Fit its differences."
        )


def linear_law(mechanism: Mechanism, among: Container[int] | None = None) -> Number | None:
    """Its law, if that is Gaussian noise and lines in the parents: in all, or `among` these."""
    law = mechanism.law
    if not isinstance(law, Number) or law.transform or law.noise:
        return None
    bent = (mechanism.parents[curve.parent] for curve in mechanism.parts(Curve))
    uneven = law.log_scale.terms or law.log_scale.slopes
    return None if uneven or any(among is None or i in among for i in bent) else law


def _refuse_open(graph: Record, held: Mapping[int, float], asked: set[int]) -> None:
    """The result is one for the whole class unless an undecided edge leads from held to asked."""
    if not held:
        return
    for x in held if graph.is_ancestral else ():
        refuse_unidentified(graph, x, asked)
    pattern = pattern_of(graph)
    open_edges = [
        f"{graph.label(x)!r} - {graph.label(i)!r}"
        for x in held
        for i in sorted(open_ends(pattern, x, asked, held))
    ]
    if open_edges:
        raise InputError(
            f"The result depends on the direction of {listed(open_edges)}, which the data leaves "
            "undecided. Settle it with knowledge, or take one DAG of the class with member()."
        )
