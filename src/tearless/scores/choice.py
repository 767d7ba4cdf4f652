"""Which score each column gets."""

from dataclasses import dataclass
from functools import cached_property
from math import log, pi

import numpy as np

from tearless.arrays import Bools
from tearless.scores.count import CountScore, Lattice
from tearless.scores.hurdle import HurdleScore, bound_of
from tearless.scores.levels import LevelsScore
from tearless.scores.number import NumberScore
from tearless.scores.probes import Functions, Probes
from tearless.scores.sample import Sample
from tearless.scores.score import Parents, Score
from tearless.scores.tables import Codes


@dataclass(frozen=True, eq=False)
class Chooser:
    sample: Sample
    pooled: Bools  # the columns that share one Gaussian noise
    loss: str = "l2"

    def score(self, j: int, parents: Parents, candidates: Bools, surfaces: bool = False) -> Score:
        """By the column's values and, where they leave a choice, by its fit to these parents.

        It will look out for further parents among the `candidates`.
        """
        sample, y, (values, counts) = self.sample, self.sample.values[j], self.sample.levels[j]
        probes = Probes(self.functions, np.flatnonzero(candidates & sample.usable))
        if self.loss == "poisson":
            return CountScore(sample, j, probes, Lattice(), straight=True)
        if self.pooled[j]:
            return NumberScore(sample, j, probes, plain=True, surfaces=surfaces)
        if sample.discrete[j]:
            form = {"ordered": not sample.nominal[j], "straight": self.loss == "logistic"}
            return LevelsScore(sample, self._codes, y, values, probes, **form)

        number = NumberScore(sample, j, probes, surfaces=surfaces)
        if number.smooth:
            return number
        other: Score = number
        if (bound := bound_of(values, counts)) is not None:
            leaves = LevelsScore(sample, self._codes, 1.0 * (y != bound), np.arange(2.0), probes)
            rows = np.flatnonzero(y != bound)
            number = NumberScore(sample, j, probes, surfaces=surfaces, rows=rows)
            other = HurdleScore(bound, leaves, number)
        if (lattice := Lattice.of(y, values)) is None:
            return other
        # A density times the step is about the probability of one value.
        rest = number.n * (log(2 * pi) + 1 + 2 * log(number.sd / abs(lattice.step)))
        count = CountScore(sample, j, probes, lattice)
        lead = other.describe(parents).cost + rest - count.describe(parents).cost
        return count if lead > sample.price else other  # A rounded number is on a lattice too.

    @cached_property
    def functions(self) -> Functions:
        return Functions(self.sample)

    @cached_property
    def _codes(self) -> Codes:
        return Codes(self.sample)
