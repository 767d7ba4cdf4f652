"""What the searches ask of a column's model, and the scores of a whole table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import log
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.dag.record import Shape
from tearless.mechanisms.laws import Law
from tearless.scores.gaussian import Gaussian
from tearless.scores.sample import Sample

Parents: TypeAlias = tuple[int, ...]  # in increasing order


def parents_of(dag: Bools, j: int) -> Parents:
    return tuple(np.flatnonzero(dag[:, j]).tolist())


class Family(NamedTuple):
    """A column given some parents."""

    cost: float  # twice the negative log evidence, up to a constant of the column's own
    # For each node, about how much of the cost it saves as a parent beside the others. The search
    # tries only the changes that this recommends, and judges them by their cost.
    worth: Floats
    work: float  # what it took, roughly in multiplications. Unlike time, this repeats exactly.
    log_variance: float = 0.0  # of the noise, where the cost is n times this plus a penalty
    straight: bool = False  # whether it is a number that is lines plus noise
    shaped: bool = False  # whether its noise is not Gaussian
    transformed: bool = False  # whether it is modelled on another scale than its own


class Fitted(NamedTuple):
    law: Law
    shapes: tuple[Shape, ...]  # of each parent's effect


class Score(Protocol):
    """One column's model."""

    def describe(self, parents: Parents) -> Family: ...

    def fit(self, parents: Parents) -> Fitted: ...


@dataclass(frozen=True, eq=False)
class Scores:
    """A DAG costs the sum of its families' costs and of its edges' prices. Lower is better.

    The columns in `own` have a score of their own. The others share the Gaussian one, which is
    compiled, and which also holds the constraints and the settings.
    """

    gaussian: Gaussian
    own: Mapping[int, Score] = field(default_factory=dict)
    sample: Sample | None = None  # the rows that those work on
    known: dict[tuple[int, Parents], Family] = field(default_factory=dict)

    def family(self, j: int, parents: Parents) -> Family:
        if (j, parents) not in self.known:
            self.known[j, parents] = self.own[j].describe(parents)
        return self.known[j, parents]

    @cached_property
    def is_gaussian(self) -> Bools:
        return ~np.isin(np.arange(self.gaussian.moments.d), list(self.own))

    @cached_property
    def prices(self) -> tuple[Floats, Ints]:
        """`table[row[j], i]` is the price of i -> j. Evidence has already charged for its size."""
        table, row = self.gaussian.costs
        if not self.own:
            return table, row
        row, own = row.copy(), list(self.own)
        row[own] = len(table) + np.arange(len(own))
        return np.vstack([table, self.gaussian.priors(own)]), row

    def own_cost(self, dag: Bools) -> float:
        """Of the families that have scores of their own."""
        prices, row = self.prices
        fits = (self.family(j, parents_of(dag, j)).cost for j in self.own)
        return float(sum(fits) + sum(prices[row[j]] @ dag[:, j] for j in self.own))

    def total(self, costs: Floats, log_dets: Floats, precision: float) -> float:
        """A DAG's cost from its nodes', which take the common noise to have this `precision`."""
        if not self.gaussian.equal_noise:
            return float(costs.sum())
        v, n = np.exp(log_dets[self.gaussian.pooled]), self.gaussian.moments.n
        return float(costs.sum() + n * (len(v) * log(v.mean()) - precision * v.sum()))
