"""One lasso per child, with a ridge of its own on each weight, by an active-set method.

Coordinate descent would crawl here, because the covariance is ill-conditioned. Instead the weights
in use are solved for exactly with a Cholesky factor, and a few others are admitted per round.
"""

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.jit import kernel, subroutine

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
    rounds: int,
    admit: int,
    least_gain: float,
    sizes: Ints,
    index: Ints,
    result: Floats,
) -> None:
    """For these children j, minimise the loss's model + λ|w|₁ + μ Σ E[j, i] w_i², from `values`.

    Child j fills `sizes[j]` rows of `index` and `result`, from `starts[j] + j rounds admit` on:
    the OLD and the NEW weight, its DRIFT -dw/dμ, and WALKS, its entry of E.
    """
    d, p = len(E), len(parent_node)
    spare = rounds * admit
    room = spare
    for j in range(first, last):
        room = max(room, starts[j + 1] - starts[j] + spare)
    L, g, fitted = np.empty((room, room)), np.empty(p), np.empty(basis.shape[1])
    # Per active weight: its column, its row in the result, its sign (0 if free to take either).
    S, place, sign = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
    w, x, gains = np.empty(room), np.empty(room), np.empty(admit)
    best = np.empty(admit, np.int64)
    for j in range(first, last):
        node = child_node[j]
        lam, ridge = lambda1 / scale[j], 2 * mu / scale[j]
        begin = end = starts[j] + j * spare
        k = 0
        for entry in range(starts[j], starts[j + 1]):
            i = parent_node[parents[entry]]
            if values[entry] != 0 or required[node, i]:
                index[end], result[end, OLD] = parents[entry], values[entry]
                result[end, WALKS] = E[node, i] if i < d else 0.0
                S[k], place[k], w[k] = parents[entry], end, values[entry]
                sign[k] = 0.0 if required[node, i] or lam == 0 else 1.0 if w[k] > 0 else -1.0
                k, end = k + 1, end + 1

        factored = 0
        for turn in range(rounds + 1):
            # Head for the minimum with these signs. A weight that reaches zero first leaves.
            t = 0.0
            while t < 1:
                for a in range(factored, k):
                    for b in range(a + 1):
                        L[a, b] = _curvature(basis, row_weights, j, S[a], S[b])
                    _extend_factor(L, a, ridge * result[place[a], WALKS])
                for a in range(k):
                    x[a] = linear[j, S[a]] - lam * sign[a]
                _solve(L, x, k)
                t, kept, factored = 1.0, 0, k
                for a in range(k):
                    if x[a] * sign[a] < 0:
                        t = min(t, w[a] / (w[a] - x[a]))
                for a in range(k):
                    if x[a] * sign[a] < 0 and w[a] / (w[a] - x[a]) <= t:
                        factored = min(factored, kept)
                        t = min(t, 1 - 1e-16)
                    else:
                        w[kept] = x[a] if t == 1 else w[a] + t * (x[a] - w[a])
                        S[kept], place[kept], sign[kept] = S[a], place[a], sign[a]
                        kept += 1
                k = kept
            if turn == rounds:
                break

            # Admit the weights that violate the optimality condition |g| ≤ λ the most.
            _descent(basis, linear, row_weights, j, S, w, k, fitted, g)
            found = 0
            for column in range(p):
                if abs(g[column]) > lam and allowed[node, parent_node[column]]:
                    i = parent_node[column]
                    stiffness = _curvature(basis, row_weights, j, column, column)
                    stiffness += ridge * E[node, i] if i < d else 0.0
                    gain = (abs(g[column]) - lam) * (abs(g[column]) - lam) / stiffness
                    if gain * scale[j] > least_gain and (found < admit or gain > gains[found - 1]):
                        found = min(found + 1, admit)
                        rank = found - 1
                        while rank > 0 and gains[rank - 1] < gain:
                            gains[rank], best[rank] = gains[rank - 1], best[rank - 1]
                            rank -= 1
                        gains[rank], best[rank] = gain, column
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
        _solve(L, x, k)
        for a in range(k):
            result[place[a], NEW], result[place[a], DRIFT] = w[a], x[a]
        sizes[j] = end - begin


@subroutine
def _curvature(basis: Floats, row_weights: Floats | None, j: int, a: int, b: int) -> float:
    """H[a, b] of child j."""
    if row_weights is None:
        return basis[a, b]  # type: ignore[no-any-return]
    total = 0.0
    for row in range(basis.shape[1]):
        total += basis[a, row] * basis[b, row] * row_weights[j, row]
    return total


@subroutine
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


@subroutine
def _extend_factor(L: Floats, a: int, ridge: float) -> None:
    """Turn row a of H into row a of its Cholesky factor, whose diagonal is stored inverted."""
    rest = L[a, a] + ridge
    for b in range(a):
        entry = L[a, b]
        for c in range(b):
            entry -= L[a, c] * L[b, c]
        L[a, b] = entry * L[b, b]
        rest -= L[a, b] * L[a, b]
    # The floor lets a column in that the others predict exactly; one of them then leaves.
    L[a, a] = 1 / np.sqrt(max(rest, 1e-14 * L[a, a] + 1e-300))


@subroutine
def _solve(L: Floats, x: Floats, k: int) -> None:
    """Overwrite x with (L Lᵀ)⁻¹ x."""
    for a in range(k):
        entry = x[a]
        for b in range(a):
            entry -= L[a, b] * x[b]
        x[a] = entry * L[a, a]
    for a in range(k - 1, -1, -1):
        entry = x[a] = x[a] * L[a, a]
        for b in range(a):
            x[b] -= L[a, b] * entry
