"""What one quick look at a matrix tells of each of its columns."""

from typing import NamedTuple

import numpy as np

from tearless.arrays import Floats
from tearless.jit import bare_kernel


class Extent(NamedTuple):
    """One entry per column, over the cells that are not NaN."""

    present: Floats  # how many there are
    low: Floats
    high: Floats
    mean: Floats
    spread: Floats  # the mean absolute deviation, which cannot overflow as a variance can
    fractions: Floats  # how many are not whole numbers
    ties: Floats  # how many equal the cell above, or an extreme that another cell has too

    @classmethod
    def of(cls, rows: Floats) -> "Extent":
        out = np.zeros((len(cls._fields), rows.shape[1]))
        rows = np.ascontiguousarray(rows, np.float64).view()
        rows.flags.writeable = False  # so that the kernel is compiled for one type of array
        _scan(rows, out)
        return cls(*out)

    def only(self, columns: list[int]) -> "Extent":
        return Extent(*np.array(self)[:, columns])


@bare_kernel
def _scan(X: Floats, out: Floats) -> None:
    n, d = X.shape
    share = 1.0 / max(n, 1)  # Terms are scaled first, lest the largest floats overflow.
    present, low, high, mean = out[0], out[1], out[2], out[3]
    spread, fractions, ties = out[4], out[5], out[6]
    for j in range(d):
        low[j], high[j], ties[j] = np.inf, -np.inf, -2.0
    for i in range(n):
        for j in range(d):
            x = X[i, j]
            present[j] += 1.0 if x == x else 0.0
            mean[j] += share * x if x == x else 0.0
            low[j] = x if x < low[j] else low[j]
            high[j] = x if x > high[j] else high[j]
    for j in range(d):
        centre = mean[j] * max(n / present[j], 1.0) if present[j] else 0.0
        # Rounding must not give a constant column a variance.
        mean[j] = low[j] if low[j] == high[j] else centre
    for i in range(n):
        above = i - 1 if i else n - 1
        for j in range(d):
            x = X[i, j]
            spread[j] += share * abs(x - mean[j]) if x == x else 0.0
            fractions[j] += 1.0 if np.floor(x) < x else 0.0
            ties[j] += 1.0 if (x == X[above, j]) | (x == low[j]) | (x == high[j]) else 0.0
    for j in range(d):
        spread[j] *= max(n / present[j], 1.0) if present[j] else 1.0
