"""The rows that the columns' own scores work on, and what those scores share."""

from functools import cached_property
from math import log

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.scores.basis import FEW, Basis
from tearless.scores.gram import Gram

TERM_PRICE = 6.0  # of choosing a prior's scale by the evidence
MOST_LEVELS = 64  # A category with more is left to the Gaussian score.
_BINS = 4  # of a number in a table


class Sample:
    """`values` has a row for each node and no missing cell. A category holds level positions.

    Like an edge, a refinement of a model must be worth having and not merely significant, so its
    price is at least a third of the `floor`. That is for a term of the mean. A change to the noise
    pays twice: with enough of those, any effect fits nearly as well backwards.
    """

    def __init__(self, values: Floats, nominal: Bools, floor: float) -> None:
        self.values, self.nominal = values, nominal
        self.m, self.n = values.shape
        self.log_n, self.price = log(self.n), max(1.5 * log(self.n), floor / 3)
        self._bases: dict[int, Basis] = {}

    def basis(self, i: int) -> Basis:
        if i not in self._bases:
            self._bases[i] = Basis.of(self.values[i], self.levels[i], bool(self.nominal[i]))
        return self._bases[i]

    @cached_property
    def gram(self) -> Gram:
        return Gram(self.m)

    @cached_property
    def levels(self) -> list[tuple[Floats, Ints]]:
        """Each node's distinct values, and how often they occur."""
        return [np.unique(x, return_counts=True) for x in self.values]

    @cached_property
    def distinct(self) -> Ints:
        return np.array([len(values) for values, _ in self.levels])

    @cached_property
    def discrete(self) -> Bools:
        return self.nominal | (self.distinct <= FEW)

    @cached_property
    def bends(self) -> Bools:
        """The numbers of more than two values."""
        return ~self.nominal & (self.distinct > 2)

    @cached_property
    def usable(self) -> Bools:
        return ~self.nominal | (self.distinct <= MOST_LEVELS)

    def cuts(self, i: int) -> Floats:
        """Between the node's levels, or between the quarters of a number."""
        values, counts = self.levels[i]
        cuts = values[:-1] / 2 + values[1:] / 2
        if self.discrete[i]:
            return cuts
        below = counts.cumsum()[:-1]
        shares = np.arange(1, _BINS)[:, None] / _BINS
        return np.unique(cuts[np.abs(below - shares * self.n).argmin(axis=1)])
