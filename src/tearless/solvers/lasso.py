"""One lasso per child, with a ridge of its own on each weight, by an active-set method.

Coordinate descent would crawl here, because the covariance is ill-conditioned. Instead the weights
in use are solved for exactly with a Cholesky factor, and a few others are admitted per call.
"""

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.jit import bare_subroutine, kernel, plain
from tearless.triangular import backward, forward

# The columns of the result, which has a row per weight that was or is in use.
OLD, NEW, DRIFT, WALKS = range(4)


@kernel
def solve_lassos(
    first: int,
    last: int,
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
    """For these children j, minimise the loss's model + λ|w|₁ + μ Σ E[j, i] w_i².

    The minimum is over the weights in use and up to `admit` others. Child j fills `sizes[j]` rows
    of `index` and `result`, from `starts[j] + j admit` on: the OLD and the NEW weight, its DRIFT
    -dw/dμ, and WALKS, its entry of E.
    """
    d, p, room = len(E), len(parent_node), admit
    for j in range(first, last):
        room = max(room, min(starts[j + 1] - starts[j] + admit, p))
    L, g, fitted = np.zeros((room + 3, room)), np.empty(p), np.empty(basis.shape[1])
    # Per active weight: its column, its row in the result, its sign (0 if free to take either).
    S, place, sign = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
    w, x = np.empty(room), np.empty(room)
    best, gains = np.empty(admit, np.int64), np.empty(admit)
    for j in range(first, last):
        node = child_node[j]
        lam, ridge, least = lambda1 / scale[j], 2 * mu / scale[j], negligible / scale[j]
        begin = end = starts[j] + j * admit
        k = plain(0)
        for entry in range(starts[j], starts[j + 1]):
            column, value = parents[entry], values[entry]
            i = parent_node[column]
            if value != 0 or required[node, i]:
                index[end], result[end, OLD] = column, value
                result[end, WALKS] = E[node, i] if i < d else 0.0
                # A weight that its ridge has crushed would cost time and change nothing.
                held = ridge * result[end, WALKS]
                faint = held * value * value < least and not required[node, i]
                if not (faint and held > _curvature(basis, row_weights, j, column, column)):
                    S[k], place[k], w[k] = column, end, value
                    sign[k] = 0.0 if required[node, i] or lam == 0 else 1.0 if value > 0 else -1.0
                    k += 1
                end += 1

        factored = plain(0)
        for turn in range(2):  # before and after the admissions
            for a in range(factored, k):
                for b in range(a + 1):
                    L[a, b] = _curvature(basis, row_weights, j, S[a], S[b])
                # A ridge just above rounding error keeps H definite when rows are few.
                x[a] = 1e-13 * L[a, a] + 1e-300
                L[a, a] += x[a] + ridge * result[place[a], WALKS]
            _extend_factor(L, factored, k, x)
            k = factored = _minimise(L, linear, j, lam, S, place, sign, w, k, x)
            if turn == 1:
                break

            # Admit the weights that violate the optimality condition |g| ≤ λ the most.
            _descent(basis, linear, row_weights, j, S, w, k, fitted, g)
            found = plain(0)
            for column in range(p):
                if abs(g[column]) > lam and allowed[node, parent_node[column]]:
                    i = parent_node[column]
                    held = ridge * E[node, i] if i < d else 0.0
                    pull = (abs(g[column]) - lam) * (abs(g[column]) - lam)
                    # The true gain is at most pull/held, and may be far above this one.
                    gain = pull / (held + _curvature(basis, row_weights, j, column, column))
                    if pull > 2 * least * held and gain > 1e-3 * least:
                        found = _shortlist(best, gains, found, column, gain)
            if found == 0:
                break
            for rank in range(found):
                column, row = best[rank], begin
                while row < end and index[row] != column:
                    row += 1
                if row == end:
                    i = parent_node[column]
                    index[row], result[row, OLD] = column, 0.0
                    result[row, WALKS] = E[node, i] if i < d else 0.0
                    end += 1
                S[k], place[k], w[k] = column, row, 0.0
                sign[k] = 0.0 if lam == 0 else 1.0 if g[column] > 0 else -1.0
                k += 1

        for row in range(begin, end):
            result[row, NEW] = result[row, DRIFT] = 0.0
        for a in range(k):
            x[a] = 2 * result[place[a], WALKS] * w[a] / scale[j]
        forward(L, x, k)
        backward(L, x, k)
        for a in range(k):
            result[place[a], NEW], result[place[a], DRIFT] = w[a], x[a]
        sizes[j] = end - begin


@bare_subroutine
def _minimise(
    L: Floats,
    linear: Floats,
    j: int,
    lam: float,
    S: Ints,
    place: Ints,
    sign: Floats,
    w: Floats,
    k: int,
    x: Floats,
) -> int:
    """Move w to the minimum with its signs, and return how many weights are left.

    A weight that reaches zero on the way leaves, and the others head for their new minimum.
    """
    leaving = 0
    while leaving >= 0:
        for a in range(k):
            x[a] = linear[j, S[a]] - lam * sign[a]
        forward(L, x, k)
        backward(L, x, k)
        t, leaving = 1.0, plain(-1)
        for a in range(k):
            if x[a] * sign[a] < 0 and w[a] / (w[a] - x[a]) <= t:
                t, leaving = w[a] / (w[a] - x[a]), a
        for a in range(k):
            w[a] = x[a] if leaving < 0 else w[a] + t * (x[a] - w[a])
            w[a] = w[a] if w[a] * sign[a] >= 0 else 0.0
        if leaving >= 0:
            _shrink_factor(L, leaving, k, x)
            k -= 1
            for a in range(leaving, k):
                S[a], place[a], sign[a], w[a] = S[a + 1], place[a + 1], sign[a + 1], w[a + 1]
    return k


@bare_subroutine
def _shortlist(best: Ints, gains: Floats, found: int, column: int, gain: float) -> int:
    """Put a column in its place among the `found` best so far, and return their new number."""
    if found < len(best) or gain > gains[found - 1]:
        found = min(found + 1, len(best))
        rank = found - 1
        while rank > 0 and gains[rank - 1] < gain:
            gains[rank], best[rank] = gains[rank - 1], best[rank - 1]
            rank -= 1
        gains[rank], best[rank] = gain, column
    return found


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
def _descent(
    basis: Floats,
    linear: Floats,
    row_weights: Floats | None,
    j: int,
    S: Ints,
    w: Floats,
    k: int,
    fitted: Floats,
    g: Floats,
) -> None:
    """Set g = linear[j] - H w, but zero on the active set."""
    for column in range(len(fitted)):
        fitted[column] = 0.0
    for a in range(k):
        weight, source = w[a], S[a]
        for column in range(len(fitted)):
            fitted[column] += weight * basis[source, column]
    for column in range(len(g)):
        if row_weights is None:
            g[column] = linear[j, column] - fitted[column]
        else:
            total = 0.0
            for row in range(len(fitted)):
                total += basis[column, row] * fitted[row] * row_weights[j, row]
            g[column] = linear[j, column] - total
    for a in range(k):
        g[S[a]] = 0.0


@bare_subroutine
def _extend_factor(L: Floats, first: int, k: int, floor: Floats) -> None:
    """Turn rows `first` to k of H into those of its Cholesky factor, with the diagonal inverted.

    No pivot is taken as less than its `floor`.
    """
    for b in range(k if first < k else 0):
        if b >= first:
            rest = L[b, b]
            for c in range(b):
                rest -= L[b, c] * L[b, c]
            L[b, b] = 1 / np.sqrt(max(rest, floor[b]))
        # Four rows share each load of row b. L has rows to spare, so the last four may overrun.
        for row in range(max(first, b + 1), k, 4):
            a = np.uint64(row)
            a1, a2, a3 = a + np.uint64(1), a + np.uint64(2), a + np.uint64(3)
            s0 = s1 = s2 = s3 = 0.0
            for c in range(b):
                s0 += L[a, c] * L[b, c]
                s1 += L[a1, c] * L[b, c]
                s2 += L[a2, c] * L[b, c]
                s3 += L[a3, c] * L[b, c]
            L[a, b], L[a1, b] = (L[a, b] - s0) * L[b, b], (L[a1, b] - s1) * L[b, b]
            L[a2, b], L[a3, b] = (L[a2, b] - s2) * L[b, b], (L[a3, b] - s3) * L[b, b]


@bare_subroutine
def _shrink_factor(L: Floats, gone: int, k: int, spare: Floats) -> None:
    """Take row and column `gone` out of the factor, rotating the column into those after it."""
    for a in range(gone + 1, k):
        spare[a] = L[a, gone]
        for b in range(gone):
            L[a - 1, b] = L[a, b]
    for b in range(gone + 1, k):
        ratio = spare[b] * L[b, b]
        cosine = 1 / np.sqrt(1 + ratio * ratio)
        sine = ratio * cosine
        L[b - 1, b - 1] = L[b, b] * cosine
        for a in range(b + 1, k):
            L[a - 1, b - 1] = cosine * L[a, b] + sine * spare[a]
            spare[a] = cosine * spare[a] - sine * L[a, b]
