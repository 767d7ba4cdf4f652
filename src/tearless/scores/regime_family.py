"""A family over many conditions, compiled: its cost, and what each column is worth to it."""

from math import inf, log

from tearless.arrays import Floats, Ints
from tearless.jit import bare_kernel, bare_subroutine
from tearless.scores.regimes import (
    BETWEEN,
    DELTA,
    NOISE,
    RSS,
    SHIFT,
    SPARE,
    WITHIN,
    M,
    Room,
    centre,
    own_fits,
    product,
    settle,
)
from tearless.scores.sums import CANDIDATES, Sums, make_room, pair
from tearless.triangular import backward, cholesky, forward

_FAINT = 4.0  # χ², under which a column is no candidate


@bare_subroutine
def _hopes(C: Floats, columns: Ints, room: Room, n: int) -> None:
    """Raise each column's hope to its χ² as one more regressor, under this covariance."""
    K = len(columns) - 1
    A, Z, rest, hope = room.squares[1, : K + 1], room.Z, room.Z[K + 1], room.Z[K + 2]
    for a in range(K + 1):
        for b in range(a + 1):
            A[a, b] = C[columns[a], columns[b]]
    left = cholesky(A) + 1e-300
    for c in range(len(C)):
        rest[c] = C[c, c]
    for a in range(K + 1):
        z, row, scale = Z[a], C[columns[a]], A[a, a] if a < K else 1.0
        for c in range(len(C)):
            z[c] = scale * row[c]
        for b in range(a):
            before, factor = Z[b], scale * A[a, b]
            for c in range(len(C)):
                z[c] -= factor * before[c]
        for c in range(len(C) * (a < K)):
            rest[c] -= z[c] * z[c]
    for c in range(len(C)):
        hope[c] = max(hope[c], n * Z[K, c] ** 2 / (left * max(rest[c], 1e-10)))


@bare_subroutine
def _gain(
    sums: Sums,
    columns: Ints,
    room: Room,
    c: int,
    prices: Floats,
    states: Ints,
    rows: float,
    error: float,
) -> float:
    """Of column c as one more regressor, where the weighted residuals of so many rows leave this
    `error`. It may also explain a shift, and so save its price."""
    K, each, D, pool = len(columns) - 1, room.each, room.D[0], sums.pool
    L, beta, u = room.squares[0], room.squares[2, 0], room.squares[2, 1]
    within, between, x, along = each[WITHIN], each[BETWEEN], each[SPARE], 0.0
    centre(sums.means[c], between, x)
    for a in range(K + 1):
        u[a] = product(pool[pair(sums, c, columns[a])], within, x, D[a], between)
        along -= beta[a] * u[a]
    size = product(pool[pair(sums, c, c)], within, x, x, between)
    size = max(size - forward(L, u, K), 1e-10 * size + 1e-300)
    backward(L, u, K)
    gain = -rows * log(max(1 - along * along / size / error, 1e-12))
    for e in range(len(x)):
        if SHIFT <= states[e] <= NOISE:
            y, w, delta = x[e], each[M, e] * within[e], each[DELTA, e]
            for a in range(K):
                y -= u[a] * D[a, e]
            joint = (along + w * y * delta) ** 2 / (size + w * y * y) - w * delta * delta
            gain = max(gain, joint + prices[SHIFT, e])
    return float(gain)


@bare_kernel
def regress(
    sums: Sums,
    columns: Ints,
    room: Room,
    prices: Floats,
    trust: Floats,
    states: Ints,
    worth: Floats,
) -> float:
    """The cost of the last of the `columns` given the K others, at the best `states` that it finds.

    `prices[s, e]` is that of state s in condition e, and `prices[STATES, e]` that of a slope of its
    own. `trust` weighs the conditions in a first guess at the shared equation. About what each
    column saves as a regressor is added to its `worth`, unless that is minus infinity.
    """
    K, p, pool, each = len(columns) - 1, len(worth), sums.pool, room.each
    make_room(sums, K)
    for a in range(K + 1):
        for b in range(a + 1):
            room.slots[a, b] = pair(sums, columns[a], columns[b])
    own_fits(pool, room)
    cost, rows, error = settle(sums, columns, room, prices, trust, states), 0.0, 1e-300
    for e in range(len(trust)):
        rows += each[M, e] * (each[WITHIN, e] > 0)
        error += each[WITHIN, e] * max(each[RSS, e], 0) + each[BETWEEN, e] * each[DELTA, e] ** 2

    beta, u, hope = room.squares[2, 0], room.squares[2, 1], room.Z[K + 2]
    for a in range(K):
        for b in range(K):
            u[b] = a == b
        share = beta[a] ** 2 / (forward(room.squares[0], u, K) + 1e-300)
        need = rows * log(1 + share / error)
        # Without this parent, the conditions that move it could pay for a shift instead.
        for e in range(len(trust)):
            need -= max(each[BETWEEN, e] * (beta[a] * room.D[0, a, e]) ** 2 - prices[SHIFT, e], 0.0)
        worth[columns[a]] += need

    # The pooled covariances name the candidates, and each is then tested under the weights.
    hope[:] = 0.0
    for k in range(len(sums.pooled)):
        _hopes(sums.pooled[k], columns, room, sums.bounds[-1])
    for c in range(p):
        hope[c] *= worth[c] > -inf
    for c in columns:
        hope[c] = 0.0
    for _ in range(CANDIDATES):
        best, most = -1, _FAINT
        for c in range(p):
            if hope[c] > most:
                best, most = c, hope[c]
        if best < 0:
            break
        hope[best] = 0.0
        worth[best] += _gain(sums, columns, room, best, prices, states, rows, error)
    return cost
