"""One lasso per child, with a ridge of its own on each weight, by an active-set method.

Coordinate descent would crawl here, because the covariance is ill-conditioned. Instead the weights
in use are solved for exactly with a Cholesky factor, and a few others are admitted per call.

LANES children of about one size are solved side by side. Row a of a panel holds the a-th weight of
each, and a child with fewer fills up with weights that are not live.
"""

from collections.abc import Callable
from math import copysign
from typing import cast

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.jit import bare_subroutine, kernel, plain
from tearless.simd import aligned, exceeds, if_less, root, store
from tearless.solvers.factors import (
    LANES,
    backward,
    extend,
    forward,
    load,
    project,
    spread,
    triangle,
)

# The rows of the result, which has an entry per weight that was or is in use.
OLD, NEW, DRIFT, WALKS = range(4)
_MOST_LEAVING = 32  # per child and call

# A signed index is checked for counting from the end, at every use.
_index = cast(Callable[[int], int], np.uint64)


@kernel
def solve_lassos(
    first: int,
    last: int,
    order: Ints,
    starts: Ints,
    parents: Ints,
    values: Floats,
    basis: Floats,
    linear: Floats,
    scale: Floats,
    row_weights: Floats | None,
    parent_node: Ints,
    child_node: Ints,
    allowed: Bools,
    required: Bools,
    E: Floats,
    mu: float,
    lambda1: float,
    admit: int,
    negligible: float,
    sizes: Ints,
    index: Ints,
    result: Floats,
) -> None:
    """For these panels of children j, minimise the loss's model + λ|w|₁ + μ Σ E[j, i] w_i².

    `order` lists the children from the most weights to the fewest. The minimum is over the weights
    in use and up to `admit` others. From `starts[j] + j admit` on, child j fills `sizes[j]` entries
    of `index` and `result`: the OLD and the NEW weight, its DRIFT -dw/dμ, and WALKS, its E.
    """
    d, p, zero = _index(len(E)), len(parent_node), spread(0.0)
    room = starts[order[first * LANES] + 1] - starts[order[first * LANES]] + admit
    space = aligned(np.empty(((7 + _MOST_LEAVING) * room + triangle(room) + 1, LANES)))
    # A sign of 0 is free to take either. The ridges are per unit of μ. y is L⁻¹ times the pull.
    w, sign, live, ridges = space, space[room:], space[2 * room :], space[3 * room :]
    x, y, inverse = space[4 * room :], space[5 * room :], space[6 * room :]
    normals, L = space[7 * room :], space[(7 + _MOST_LEAVING) * room :]
    # Each weight's column, and its place in the result.
    S, place = np.empty((room, LANES), np.int64), np.empty((room, LANES), np.int64)
    g, gains, best = np.empty(p), np.empty(admit), np.empty(p, np.int64)
    for panel in range(first, last):
        children = order[panel * LANES : (panel + 1) * LANES]
        for a in range(starts[children[0] + 1] - starts[children[0]] + admit):
            store(w, a, zero), store(sign, a, zero), store(live, a, zero), store(y, a, zero)
            store(ridges, a, zero), store(inverse, a, zero), store(S, a, zero)
        k = plain(0)
        for admitting in range(2 if admit else 1):  # the weights in use, then the new ones
            factored = k
            for lane in range(len(children)):
                j = _index(children[lane])
                node, begin = _index(child_node[j]), starts[j] + children[lane] * admit
                unit = 1 / scale[j]
                lam, ridge, least = lambda1 * unit, 2 * mu * unit, negligible * unit
                count, end = starts[j + 1] - starts[j], _index(begin)
                if admitting:
                    _descent(basis, linear, row_weights, j, S, x, live, lane, factored, g)
                    count = _candidates(
                        basis,
                        row_weights,
                        j,
                        parent_node,
                        allowed[:, node],
                        E[node],
                        ridge,
                        lam,
                        least,
                        g,
                        best,
                        gains,
                    )
                    end += _index(sizes[j])

                a = _index(factored)
                for rank in range(count):
                    if admitting:
                        column, value, at = _index(best[rank]), 0.0, _index(begin)
                        way = g[column]
                        while at < end and index[at] != best[rank]:
                            at += _index(1)
                    else:
                        entry = _index(starts[j] + rank)
                        column, value, at = _index(parents[entry]), values[entry], end
                        way = value
                    i = _index(parent_node[column])
                    free, walks = required[i, node], E[node, i] if i < d else 0.0
                    if way == 0 and not free:
                        continue
                    if at == end:
                        index[at], result[OLD, at], result[WALKS, at] = column, value, walks
                        result[NEW, at] = result[DRIFT, at] = 0.0
                        end += _index(1)
                    # A weight that its ridge has crushed would cost time and change nothing.
                    held = ridge * walks
                    faint = held * value * value < least and not (admitting or free)
                    if faint and held > _curvature(basis, row_weights, j, column, column):
                        continue
                    way = 0.0 if free or lam == 0 else copysign(1.0, way)
                    S[a, lane], place[a, lane], w[a, lane], sign[a, lane] = column, at, value, way
                    y[a, lane], ridges[a, lane] = linear[j, column] - lam * way, 2 * walks * unit
                    live[a, lane], inverse[a, lane] = 1.0, way * admitting
                    a += _index(1)
                sizes[j], k = plain(end) - begin, max(k, plain(a))

            _gather(basis, row_weights, children, S, live, w, factored, k, L, y)
            extend(L, inverse, factored, k, mu, ridges, live, y)
            backward(L, inverse, y, x, k)

        left = _settle(L, inverse, normals, k, w, sign, live, x, y)
        for a in range(k):  # One more solve gives the drift.
            store(y, a, load(ridges, a) * load(w, a))
        forward(L, inverse, y, plain(0), k)
        project(y, normals, plain(0), left, k)
        backward(L, inverse, y, x, k)
        for a in range(k):
            for lane in range(len(children)):
                if live[a, lane]:
                    at = _index(place[a, lane])
                    result[NEW, at], result[DRIFT, at] = w[a, lane], x[a, lane]


@bare_subroutine
def _settle(
    L: Floats,
    inverse: Floats,
    normals: Floats,
    k: int,
    w: Floats,
    sign: Floats,
    live: Floats,
    x: Floats,
    y: Floats,
) -> int:
    """Move w to the minimum with its signs, from that without, which is x = L⁻ᵀy.

    A weight that reaches zero on the way leaves, and the others head for their new minimum. The
    factor stays: x_a = 0 says that y is orthogonal to L⁻¹e_a. Returns the count of such `normals`.
    """
    zero, one = spread(0.0), spread(1.0)
    for left in range(_MOST_LEAVING):
        t, leaving = one, spread(np.inf)
        for a in range(k):
            now, aim = load(w, a), load(x, a) * load(live, a)
            share = if_less(aim * load(sign, a), zero, now / (now - aim), one)
            t, leaving = if_less(share, t, share, t), if_less(share, t, spread(a), leaving)
        normal, low = normals[left * k :], k
        for a in range(k):
            gap = spread(a) - leaving
            gone = if_less(gap * gap, one, one, zero)
            alive = load(live, a) - gone
            moved = ((one - t) * load(w, a) + t * load(x, a)) * alive
            store(w, a, if_less(moved * load(sign, a), zero, zero, moved))
            store(live, a, alive), store(normal, a, gone)
            low = min(low, a if exceeds(gone, zero) else k)
        if low == k:
            return left
        forward(L, inverse, normal, low, k)
        project(normal, normals, plain(0), left, k)
        length = spread(1e-300)
        for a in range(k):
            length += load(normal, a) * load(normal, a)
        shrink = one / root(length)
        for a in range(k):
            store(normal, a, load(normal, a) * shrink)
        project(y, normals, left, left + 1, k)
        backward(L, inverse, y, x, k)
    return _MOST_LEAVING


@bare_subroutine
def _curvature(basis: Floats, row_weights: Floats | None, j: int, a: int, b: int) -> float:
    """H[a, b] of child j."""
    if row_weights is None:
        return basis[a, b]  # type: ignore[no-any-return]
    total = 0.0
    for row in range(basis.shape[1]):
        total += basis[a, row] * basis[b, row] * row_weights[j, row]
    return total


@bare_subroutine
def _gather(
    basis: Floats,
    row_weights: Floats | None,
    children: Ints,
    S: Ints,
    live: Floats,
    w: Floats,
    first: int,
    k: int,
    L: Floats,
    y: Floats,
) -> None:
    """Put rows `first` to k of each H in L. A model of the step from w adds Hw to y."""
    for a in range(_index(first), _index(k)):
        for b in range(a + _index(1)):
            at = _index(triangle(plain(a))) + b
            if row_weights is None:
                for lane in range(LANES):
                    L[at, lane] = basis[_index(S[a, lane]), _index(S[b, lane])]
            else:
                store(L, at, spread(0.0))
                for lane in range(LANES):
                    if live[a, lane] and live[b, lane]:
                        j = children[lane]
                        L[at, lane] = H = _curvature(basis, row_weights, j, S[a, lane], S[b, lane])
                        y[a, lane] += H * w[b, lane]
                        y[b, lane] += H * w[a, lane] if b < a else 0.0


@bare_subroutine
def _descent(
    basis: Floats,
    linear: Floats,
    row_weights: Floats | None,
    j: int,
    S: Ints,
    x: Floats,
    live: Floats,
    lane: int,
    k: int,
    g: Floats,
) -> None:
    """Set g to child j's way down from x, or where that is dear, from W. It is 0 on the active."""
    for column in range(len(g)):
        g[column] = linear[j, column]
    if row_weights is None:
        for a in range(k):
            weight, source = x[a, lane], _index(S[a, lane])
            if weight:
                for column in range(len(g)):
                    g[column] -= weight * basis[source, column]
    for a in range(k):
        if live[a, lane]:
            g[S[a, lane]] = 0.0


@bare_subroutine
def _candidates(
    basis: Floats,
    row_weights: Floats | None,
    j: int,
    parent_node: Ints,
    allowed: Bools,
    walks: Floats,
    ridge: float,
    lam: float,
    least: float,
    g: Floats,
    best: Ints,
    gains: Floats,
) -> int:
    """Rank in `best` the columns that violate the optimality condition |g| ≤ λ the most.

    Returns their number, which is at most that of `gains`.
    """
    violating = found = 0
    for column in range(len(g)):  # A branch here would often be mispredicted.
        best[_index(violating)] = column
        violating += abs(g[column]) > lam
    for each in range(violating):
        candidate = _index(best[each])
        i = _index(parent_node[candidate])
        held = ridge * walks[i] if i < _index(len(walks)) else 0.0
        pull = (abs(g[candidate]) - lam) * (abs(g[candidate]) - lam)
        if pull > 2 * least * held and allowed[i]:
            # The true gain is at most pull/held, and may be far above this one.
            gain = pull / (held + _curvature(basis, row_weights, j, candidate, candidate))
            if gain > (gains[-1] if found == len(gains) else 1e-3 * least):
                found = min(found + 1, len(gains))
                rank = found - 1
                while rank > 0 and gains[rank - 1] < gain:
                    gains[rank], best[rank] = gains[rank - 1], best[rank - 1]
                    rank -= 1
                gains[rank], best[rank] = gain, candidate
    return found
