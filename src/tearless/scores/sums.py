"""Each condition's means, and its sums of products about them.

If all pairs of columns in all conditions would not fit in memory, a pair's are made when they are
first wanted.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tearless.arrays import Floats, Ints
from tearless.jit import bare_kernel, bare_subroutine

CANDIDATES = 16  # columns that a regression may test beside its own
_READY, _POOL = 2**22, 2**25  # sums that are made at once, and that are kept


class Sums(NamedTuple):
    """The rows of E conditions, in p columns."""

    X: Floats  # p x n, by condition, and centred within each
    bounds: Ints  # E + 1
    means: Floats  # p x E
    pooled: Floats  # 2 x p x p: the covariance within the conditions, and overall
    grain: Floats  # p: a variance so small that the column's steps could not show it
    slots: NDArray[np.int32]  # p x p: a pair's row in the pool, or 0
    pool: Floats  # pairs x E. The first cell counts the rows in use.

    @classmethod
    def of(cls, X: Floats, bounds: Ints, means: Floats, grain: Floats) -> "Sums":
        (p, n), sizes = X.shape, np.diff(bounds)
        slots, pairs = np.zeros((p, p), np.int32), p * (p + 1) // 2
        if pairs * len(sizes) > _READY:
            within, pool = X @ X.T, np.zeros((min(2 * _rows(p), _POOL // len(sizes)), len(sizes)))
        else:  # They cost no more than their sum does.
            (a, b), pool = np.tril_indices(p), np.zeros((1 + pairs + _rows(p), len(sizes)))
            parts = np.split(X, bounds[1:-1], axis=1)
            pool[1 : 1 + pairs] = np.array([(part @ part.T)[a, b] for part in parts]).T
            slots[a, b] = slots[b, a] = np.arange(1, 1 + pairs)
            within, pool[0, 0] = pool[: 1 + pairs].sum(axis=1)[slots], pairs
        between = (means - (means @ sizes / n)[:, None]) * np.sqrt(sizes)
        pooled = np.array([within, within + between @ between.T]) / n
        return cls(X, bounds, means, pooled, grain, slots, pool)

    def with_room_for(self, K: int) -> "Sums":
        """A regression on K columns that is too wide for the pool gets one of its own."""
        if _rows(K) < len(self.pool):
            return self
        pool = np.zeros((_rows(K) + 1, self.pool.shape[1]))
        return self._replace(slots=np.zeros_like(self.slots), pool=pool)


@bare_kernel
def _rows(K: int) -> int:
    """Of the pool, that a regression on K columns may fill."""
    return (K + 2) * (K + 2 + CANDIDATES)


@bare_subroutine
def make_room(sums: Sums, K: int) -> None:
    """Forget every pair, if a regression on K columns might overflow the pool."""
    if sums.pool[0, 0] + _rows(K) >= len(sums.pool):
        sums.slots[:], sums.pool[0, 0] = 0, 0


@bare_subroutine
def pair(sums: Sums, a: int, b: int) -> int:
    """The row of the pool that holds the sums of columns a and b."""
    if not sums.slots[a, b]:
        sums.pool[0, 0] += 1
        slot = sums.slots[a, b] = sums.slots[b, a] = int(sums.pool[0, 0])
        for e in range(len(sums.bounds) - 1):
            low, high, total = sums.bounds[e], sums.bounds[e + 1], 0.0
            x, y = sums.X[a, low:high], sums.X[b, low:high]
            for t in range(len(x)):
                total += x[t] * y[t]
            sums.pool[slot, e] = total
    return int(sums.slots[a, b])
