"""Counts weighted walks in a sparse graph: every acyclicity function is such a count.

With A = W∘W, (A^k)_ij sums the walks of length k from i to j, and tr A^k the closed ones. The
functions differ only in how they discount length. Their derivative is E = Σ T_k, with
T_k = T_(k-1) A (a/k + b), and their value is h = Σ tr(T_(k-1) A)/k. No term is negative, so tiny
entries keep their relative accuracy.
"""

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.jit import kernel
from tearless.simd import aligned, exceeds, if_less, store, vectors

LANES = 32
load, spread = vectors(LANES)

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
    its size plus `absolute`, and gives up with an infinite h once it passes `ceiling`. It
    has the precision of A.
    """
    d, number = len(E), A.dtype.type
    start, a, b = series
    T = aligned(np.empty((3 * d + 1, LANES), number))
    total, zero = 2 * d, spread(number(0))
    share, amount = spread(number(relative)), spread(number(absolute))
    least = spread(number(1e-10 * absolute))  # Near underflow, many processors crawl.
    for panel in range(first, last):
        node = panel * LANES
        width = min(LANES, d - node)
        old, new = 0, d
        for j in range(d):
            store(T, j, zero), store(T, total + j, zero)
        for lane in range(width):
            T[node + lane, lane] = T[total + node + lane, lane] = start
        closed = 0.0
        for k in range(1, _MOST_TERMS + 1):
            # T_k is stored before its discount, which the next pass folds into A.
            carried = spread(number(1.0 if k == 1 else a / (k - 1) + b))
            discount, moving = spread(number(a / k + b)), False
            for j in range(d):
                walks = zero
                for entry in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
                    walks += spread(A[entry]) * load(T, old + parents[entry])
                walks = if_less(walks, least, zero, carried * walks)
                summed = discount * walks + load(T, total + j)
                store(T, new + j, walks), store(T, total + j, summed)
                moving = moving or exceeds(walks, share * summed + amount)
            for lane in range(width):
                closed += T[new + node + lane, lane] / k
            old, new = new, old
            if not moving or not closed <= ceiling:
                break
        h[panel] = closed if closed <= ceiling and not moving else np.inf
        for lane in range(np.uint64(width)):
            for j in range(np.uint64(d)):
                E[np.uint64(node) + lane, j] = T[np.uint64(total) + j, lane]
