"""From each row's influence on an estimate to its variance and its interval."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from tearless.arrays import Floats


class Spread(NamedTuple):
    value: Floats
    variance: Floats
    freedom: Floats  # the degrees of freedom of the variance

    def times(self, unit: Floats) -> "Spread":
        return Spread(self.value * unit, self.variance * unit**2, self.freedom)

    @property
    def interval(self) -> tuple[Floats, Floats]:
        """Of 95%."""
        half = stdtrit(self.freedom, 0.975) * np.sqrt(self.variance)
        return self.value - half, self.value + half


def spread(
    value: Floats, influence: Floats, freedom: float, memory: int, floor: Floats | float = 0.0
) -> Spread:
    """`influence` has a row for each value. Cases that are `memory` apart may be correlated.

    Where a few cases make most of the variance, it has few degrees of freedom (Satterthwaite).
    """
    squares = influence**2
    variance = squares.sum(axis=1)
    doubt = np.vecdot(squares, squares) / (variance**2 + 1e-300) - 1 / squares.shape[1]
    for k in range(1, memory + 1):  # Newey and West's weights
        variance += 2 * (1 - k / (memory + 1)) * np.vecdot(influence[:, k:], influence[:, :-k])
    doubt += 4 / 3 * memory / squares.shape[1]
    return Spread(value, np.maximum(variance, floor), (2 / doubt.clip(2 / freedom)).clip(1))


def pooled(fits: Sequence[Spread]) -> Spread:
    """Of several completions of the missing cells, by Rubin's rules."""
    if (m := len(fits)) == 1:
        return fits[0]
    values, variances, freedoms = np.array(fits).swapaxes(0, 1)
    within, between = variances.mean(axis=0), values.var(axis=0, ddof=1) * (1 + 1 / m)
    doubt = within**2 / freedoms.mean(axis=0) + between**2 / (m - 1)
    return Spread(values.mean(axis=0), within + between, (within + between) ** 2 / (doubt + 1e-300))
