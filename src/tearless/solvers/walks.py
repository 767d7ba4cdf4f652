"""Counts weighted walks in a sparse graph: every acyclicity function is such a count.

With A = W∘W, (A^k)_ij sums the walks of length k from i to j, and tr A^k the closed ones. The
functions differ only in how they discount length. Their derivative is E = Σ T_k, with
T_k = T_(k-1) A (a/k + b), and their value is h = Σ tr(T_(k-1) A)/k. No term is negative, so tiny
entries keep their relative accuracy.
"""

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.jit import kernel
from tearless.simd import LANES, exceeds, load, multiply_add, spread, store

# A series this long is at the edge of its domain, or about to overflow.
_MOST_TERMS = 2000


@kernel
def sum_walks(
    first: int,
    last: int,
    starts: Ints,
    parents: Ints,
    A: Floats,
    series: tuple[float, float, float],
    relative: float,
    absolute: float,
    ceiling: float,
    E: Floats,
    h: Floats,
) -> None:
    """Fill the rows of E, and the shares of h, for these panels of LANES starting nodes each.

    `series` is (T_0, a, b). A panel's sum ends once no entry changes by more than `relative` times
    its size plus `absolute`, and gives up with an infinite h once it passes `ceiling`.
    """
    d = len(E)
    start, a, b = series
    space = np.empty(3 * d * LANES + 8)
    skip = (64 - space.ctypes.data % 64) % 64 // 8  # Rows that straddle cache lines load slowly.
    panels = space[skip : skip + 3 * d * LANES]
    total, zero = 2 * d, spread(0.0)
    for panel in range(first, last):
        node = panel * LANES
        width = min(LANES, d - node)
        old, new = 0, d
        for j in range(3 * d):
            store(panels, j, zero)
        for lane in range(width):
            panels[(node + lane) * LANES + lane] = start
            panels[(total + node + lane) * LANES + lane] = start
        closed = 0.0
        for k in range(1, _MOST_TERMS + 1):
            # T_k is stored before its discount, which the next pass folds into A.
            carried = 1.0 if k == 1 else a / (k - 1) + b
            discount, moving = spread(a / k + b), False
            for j in range(d):
                walks = zero
                for entry in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
                    walks = multiply_add(
                        spread(A[entry]), load(panels, old + parents[entry]), walks
                    )
                walks = multiply_add(spread(carried), walks, zero)
                store(panels, new + j, walks)
                summed = multiply_add(discount, walks, load(panels, total + j))
                store(panels, total + j, summed)
                if not moving:
                    moving = exceeds(
                        walks, multiply_add(spread(relative), summed, spread(absolute))
                    )
            for lane in range(width):
                closed += panels[(new + node + lane) * LANES + lane] / k
            old, new = new, old
            if not moving or not closed <= ceiling:
                break
        h[panel] = closed if closed <= ceiling and not moving else np.inf
        for lane in range(width):
            for j in range(d):
                E[node + lane, j] = panels[(total + j) * LANES + lane]
