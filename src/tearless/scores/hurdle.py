"""A number that often rests at a bound: whether it leaves, and where to (Cragg, 1971)."""

from typing import cast

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.mechanisms.laws import Hurdle, Levels, Number
from tearless.scores.levels import LevelsScore
from tearless.scores.number import NumberScore
from tearless.scores.score import Family, Fitted, Parents

_OFTEN = 0.05  # of the rows
_LEAST_ROWS = 20  # off the bound


def bound_of(values: Floats, counts: Ints) -> float | None:
    """A column's least or greatest value, if it is far commoner than any other but the opposite."""
    end, n = 0 if counts[0] >= counts[-1] else -1, counts.sum()
    often = len(values) > 2 and counts[end] >= max(_OFTEN * n, 4 * counts[1:-1].max())
    return float(values[end]) if often and n - counts[end] >= _LEAST_ROWS else None


class HurdleScore:
    def __init__(self, bound: float, leaves: LevelsScore, amount: NumberScore) -> None:
        self.bound, self.leaves, self.amount = bound, leaves, amount

    def describe(self, parents: Parents) -> Family:
        first, second = self.leaves.describe(parents), self.amount.describe(parents)
        worth = first.worth + np.maximum(second.worth, 0)
        return Family(
            first.cost + second.cost, np.maximum(worth, second.worth), first.work + second.work
        )

    def fit(self, parents: Parents) -> Fitted:
        (leaves, first), (amount, second) = self.leaves.fit(parents), self.amount.fit(parents)
        side = 1.0 if self.amount.mean > self.bound else -1.0
        law = Hurdle(self.bound, side, cast(Levels, leaves), cast(Number, amount))
        shapes = (
            b if a == "straight" and b != "spread" else a
            for a, b in zip(first, second, strict=True)
        )
        return Fitted(law, tuple(shapes))
