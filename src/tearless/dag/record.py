"""Everything that a fit found, as plain data. Row is cause, column is effect."""

import re
import sys
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, SupportsFloat, TypeVar, cast

import numpy as np

from tearless.arrays import Bools, Floats
from tearless.dag.column import Column
from tearless.errors import unknown
from tearless.mechanisms import Mechanism

A = TypeVar("A", bound=Floats | Bools)

# Why an edge points the way it does. An undecided edge has no reason. "method" is the word of a
# method that claims every direction, and "given" that of a graph which the user supplied.
# "arbitrary" is left by a request for one member of the class.
Reason = Literal[
    "structure",
    "non-gaussian",
    "nonlinear",
    "equal noise",
    "experiment",
    "knowledge",
    "time",
    "method",
    "given",
    "arbitrary",
]

# How an edge acts on its target. docs/models.md explains each.
Shape = Literal["straight", "curve", "interaction", "spread", "levels"]

# An edge's ends, where hidden causes are allowed for. An arrowhead says that this end is no cause
# of the other, a plain end that it is one, and a circle leaves that open.
Marks = Literal["-->", "o->", "o-o", "<->"]
DIRECTIONS: dict[Marks | None, str] = {
    None: "undecided",
    "o->": "cause or hidden cause",
    "o-o": "either way or hidden cause",
    "<->": "hidden cause",
}


class Confidence(NamedTuple):
    """What the resamples say of an edge. The three shares of directions add up to `support`."""

    support: float
    forward: float
    backward: float
    undecided: float
    low: float | None  # a 95% interval for the weight
    high: float | None


class Edge(NamedTuple):
    """`source` and `target` are positions among the columns.

    An undecided edge (`reason` is None) is stored the way it points in one best DAG.
    `weight` is a coefficient in the user's units, or an unsigned strength where the edge has no
    single coefficient: at a category, and in a nonlinear model.
    """

    source: int
    target: int
    weight: float
    reason: Reason | None
    lag: int = 0
    standardized: float | None = None
    std_error: float | None = None
    # At a category: a row per encoded column of the source, a column per one of the target.
    coefficients: tuple[tuple[float, ...], ...] | None = None
    confidence: Confidence | None = None
    # In a graph from elsewhere, a weight may be a strength, or a 1 that only marks the edge.
    measure: Literal["estimate", "strength", "mark"] = "estimate"
    shape: Shape | None = None  # None unless the default chose it
    probability: float | None = None  # that the two are linked, by the default's posterior
    direction_probability: float | None = None  # that it then points this way
    marks: Marks | None = None  # Only "-->" has a reason.

    @property
    def direction(self) -> str:
        return DIRECTIONS[self.marks] if self.reason is None else "directed"

    @property
    def has_head(self) -> bool:
        """Whether its target is known to be no cause of its source."""
        return self.reason is not None or self.marks in ("o->", "<->")

    @property
    def strength(self) -> float:
        """The weight's size, free of units where the fit has told them."""
        return abs(self.weight if self.standardized is None else self.standardized)


def nonzero(weight: SupportsFloat) -> float:
    """A weight for an edge that must stay, as 0 would say that there is none."""
    return float(weight) or sys.float_info.min


class WeakLink(NamedTuple):
    """A significant link that is too weak for the graph."""

    source: int
    target: int
    partial_correlation: float
    lag: int = 0


class Change(NamedTuple):
    """What a condition does to the column `target`. docs/experiments.md explains each field."""

    condition: str
    target: int
    change: Literal["shift", "noise", "cut", "equation"]
    stated: bool = False
    shift: float | None = None
    spread: float | None = None
    mechanism: Mechanism | None = None  # the column's, in that condition


class Factors(NamedTuple):
    """Hidden causes of many columns: standard normal, and uncorrelated.

    Each row has a cell for each encoded column, lagged ones too. The matrices have a row for each
    factor, and then for each factor at each lag. None of this changes when an edge is turned.
    """

    means: tuple[float, ...]
    deviations: tuple[float, ...]
    covariances: tuple[tuple[float, ...], ...]
    scores: tuple[tuple[float, ...], ...]  # times a centred row, the factors' expected values


class Equation(NamedTuple):
    """What a node adds to its parents' effects, per encoded column, in the user's units."""

    intercept: tuple[float, ...]
    variance: tuple[float, ...]


class OuterStep(NamedTuple):
    """One outer iteration: the solution under `rho` and `alpha` had this `h` and score `F`."""

    rho: float
    alpha: float
    h: float
    F: float


@dataclass(frozen=True, eq=False)
class Report:
    """How the graph came about."""

    options: dict[str, Any] = field(default_factory=dict)  # as given; JSON values only
    settings: dict[str, Any] = field(default_factory=dict)  # the values that the fit chose or used
    notices: tuple[str, ...] = ()
    rows: int = 0
    file: str = ""  # the table's, without its folder, which a shared graph must not give away
    raw_weights: Floats | None = None  # d x d: the method's matrix before any threshold
    raw_lagged_weights: Floats | None = None  # lags x d x d
    steps: tuple[OuterStep, ...] = ()
    h: float = 0.0
    converged: bool = True
    timed_out: bool = False
    score: float | None = None  # the l0 score after refinement, or else the method's F
    dropped: tuple[tuple[str, str, float], ...] = ()  # edges cut to break a cycle, with weights
    spreads: tuple[float, ...] = ()  # of each cause, lagged ones too: they rank a cycle's edges
    set_aside: tuple[str, ...] = ()  # columns of the table that are not nodes

    def __post_init__(self) -> None:
        for name in ("raw_weights", "raw_lagged_weights"):
            if (matrix := getattr(self, name)) is not None:
                object.__setattr__(self, name, _read_only(matrix))

    @property
    def outer_iterations(self) -> int:
        return len(self.steps)


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    """A DAG over typed columns. Its edges without a lag never form a cycle."""

    columns: tuple[Column, ...]
    links: tuple[Edge, ...]
    lags: int = 0
    model: Literal["linear", "logistic", "poisson", "nonlinear"] = "linear"
    equations: tuple[Equation, ...] | None = None  # None unless fitted to data, and not nonlinear
    # For each column, or for none. A column whose entry is None follows its equation.
    mechanisms: tuple[Mechanism | None, ...] = ()
    weak_links: tuple[WeakLink, ...] = ()
    missed_links: tuple[Edge, ...] = ()  # probable or often resampled, yet not in this graph
    # Pairs that share a hidden cause, and are no edges of the DAG. A fitted one's weight is the
    # correlation of their noises.
    hidden_links: tuple[Edge, ...] = ()
    hidden_factors: Factors | None = None  # The weights and equations hold these fixed.
    report: Report = field(default_factory=Report)
    edits: tuple[str, ...] = ()  # what the user has changed since the fit, in words
    tiers: tuple[tuple[tuple[str, ...], ...], ...] = ()  # of each knowledge that has settled it
    conditions: tuple[str, ...] = ()  # Weights and mechanisms are those without their changes.
    changes: tuple[Change, ...] = ()
    stale: bool = False  # whether the weights were fitted to other edges than these

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def all_links(self) -> tuple[Edge, ...]:
        """The DAG's edges, and then the links through a hidden cause."""
        return self.links + self.hidden_links

    @property
    def is_ancestral(self) -> bool:
        """Whether it is a partial ancestral graph, in which any edge may hide a common cause."""
        return any(edge.marks for edge in self.links)

    @property
    def weights(self) -> Floats:
        """d x d, always a DAG: `weights[i, j] != 0` means i -> j."""
        return self._layers[0]  # type: ignore[no-any-return]

    @property
    def lagged_weights(self) -> Floats:
        """lags x d x d: `[k - 1, i, j]` is the effect of column i on column j, k steps later."""
        return self._layers[1:]

    @cached_property
    def undecided(self) -> Bools:
        """d x d and symmetric: the edges whose direction the data leaves open."""
        marks = np.zeros((len(self.columns),) * 2, dtype=bool)
        for edge in self.links:
            if edge.reason is None and not edge.lag:
                marks[edge.source, edge.target] = marks[edge.target, edge.source] = True
        return _read_only(marks)

    def position(self, name: object) -> int:
        """Where the column of this name stands."""
        if str(name) not in self._positions:
            raise unknown("column", name, self._positions)
        return self._positions[str(name)]

    def label(self, node: int, lag: int = 0) -> str:
        """The name of a column, or that of its earlier value, such as "price[t-2]"."""
        return self.columns[node].name + (f"[t-{lag}]" if lag else "")

    def node(self, name: object) -> int:
        """The node of this name or label, where column i at lag k is node k d + i."""
        lagged = re.fullmatch(r"(?s)(.*)\[t-(\d+)\]", str(name))
        if lagged and 0 < int(lagged[2]) <= self.lags and str(name) not in self._positions:
            return int(lagged[2]) * len(self.columns) + self.position(lagged[1])
        return self.position(name)

    def name(self, node: int) -> str:
        """The label of such a node."""
        return self.label(node % len(self.columns), node // len(self.columns))

    def labels(self, edge: Edge | WeakLink) -> tuple[str, str]:
        """Those of the edge's source and target."""
        return self.label(edge.source, edge.lag), self.label(edge.target)

    def ends(self, edge: Edge | WeakLink) -> tuple[int, int]:
        """The edge as a pair of nodes, where column i at lag k is node k d + i."""
        return edge.lag * len(self.columns) + edge.source, edge.target

    def signed(self, edge: Edge) -> bool:
        """Whether the edge's weight is a coefficient."""
        ends = self.columns[edge.source].kind, self.columns[edge.target].kind
        return edge.measure == "estimate" and self.model != "nonlinear" and "category" not in ends

    def shape(self, edge: Edge) -> Shape | None:
        """How the edge acts, or None if the graph does not say."""
        if edge.shape or edge.coefficients:
            return edge.shape or "levels"
        return "straight" if self.signed(edge) else None

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def _layers(self) -> Floats:
        d = len(self.columns)
        layers = np.zeros((self.lags + 1, d, d))
        for edge in self.links:
            layers[edge.lag, edge.source, edge.target] = edge.weight
        return _read_only(layers)


def _read_only(array: A) -> A:
    view = array.view()
    view.flags.writeable = False
    return cast(A, view)
