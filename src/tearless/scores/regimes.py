"""One column's regression over many conditions, compiled: which of them pay to change it.

It needs only each condition's means, and its sums of products about them. If all pairs of columns
in all conditions would not fit in memory, a pair's are made when they are first wanted.
"""

from math import exp, inf, log, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tearless.arrays import Floats, Ints
from tearless.jit import bare_kernel, bare_subroutine
from tearless.triangular import backward, cholesky, forward

# What a condition has of its own: nothing; an intercept; that and a variance; both, and no parents;
# or a whole equation.
SAME, SHIFT, NOISE, CUT, EQUATION = range(5)
STATES = 5
CANDIDATES = 16  # columns whose worth is worked out in full
_FAINT = 4.0  # χ², under which a column is no candidate
_ROUNDS = 8
_READY, _POOL = 2**22, 2**25  # sums that are made at once, and that are kept
_LEAST = 1e-11  # variance, where a column's is 1 within the conditions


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


def _rows(K: int) -> int:
    """Of the pool, that a regression on K columns may fill."""
    return (K + 2) * (K + 2 + CANDIDATES)


class Room(NamedTuple):
    """For the regression of a column on K others."""

    slots: Ints  # K + 1 x K + 1: its pairs' rows in the pool
    squares: Floats  # a Cholesky factor; room for another; β, and room for a vector
    D: Floats  # 2 x K + 1 x E: the means less the shared centre, and room for as much
    G: Floats  # K + 1 x K + 1 x E: each condition's own factor
    each: Floats  # 13 x E: what the names below stand for
    Z: Floats  # K + 3 x p

    @classmethod
    def of(cls, K: int, p: int, E: int) -> "Room":
        shapes = (3, K + 2, K + 1), (2, K + 1, E), (K + 1, K + 1, E), (13, E), (K + 3, p)
        return cls(np.empty((K + 1, K + 1), np.int64), *map(np.empty, shapes))


# A condition's rows; the weights of its sums and of its means in the shared fit, now and at the
# best; its residuals' sum of squares about their mean, and that mean; the sum under its own slopes;
# the leverage of its mean; its state now and next; its variance then; and a spare row.
M, WITHIN, BETWEEN, BEST, _, RSS, DELTA, OWN, LEVER, NOW, NEXT, VARIANCE, SPARE = range(13)


@bare_subroutine
def _pair(sums: Sums, a: int, b: int) -> int:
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


@bare_subroutine
def _centre(means: Floats, between: Floats, D: Floats) -> None:
    """A column's means, less their average under these weights."""
    top, bottom = 0.0, 1e-300
    for e in range(len(means)):
        top, bottom = top + between[e] * means[e], bottom + between[e]
    for e in range(len(means)):
        D[e] = means[e] - top / bottom


@bare_subroutine
def _product(S: Floats, within: Floats, x: Floats, y: Floats, between: Floats) -> float:
    total = 0.0
    for e in range(len(S)):
        total += within[e] * S[e] + between[e] * x[e] * y[e]
    return total


@bare_subroutine
def _middle(x: Floats, weights: Floats) -> float:
    """The weighted median. Each round keeps the values on the heavier side of their range."""
    low, high, half = inf, -inf, 0.0
    for e in range(len(x)):
        low, high, half = min(low, x[e]), max(high, x[e]), half + weights[e] / 2
    while high - low > 1e-12 * (abs(low) + abs(high)):
        cut, below, under, over = (low + high) / 2, 0.0, low, high
        for e in range(len(x)):
            below += weights[e] * (x[e] <= cut)
            under = max(under, x[e] if x[e] <= cut else low)
            over = min(over, high if x[e] <= cut else x[e])
        low, high = (low, under) if below >= half else (over, high)
    return float(low)


@bare_subroutine
def _own_fits(pool: Floats, room: Room) -> None:
    """What each condition's own regression leaves: `cholesky`, in all of them at once."""
    G, size, own = room.G, len(room.G), room.each[OWN]
    for a in range(size):
        for b in range(a + 1):
            S, left = pool[room.slots[a, b]], G[a, b]
            for e in range(len(S)):
                left[e] = S[e]
            for c in range(b):
                x, y = G[a, c], G[b, c]
                for e in range(len(S)):
                    left[e] -= x[e] * y[e]
            inverse = G[b, b]
            if b < a:
                for e in range(len(S)):
                    left[e] *= inverse[e]
            else:
                for e in range(len(S)):
                    own[e] = max(left[e], 0.0)
                    left[e] = 1 / sqrt(left[e]) if left[e] > 1e-12 * S[e] + 1e-18 else 0.0


@bare_subroutine
def _fit(sums: Sums, columns: Ints, room: Room) -> None:
    """The shared equation under the present weights, and each condition's residuals."""
    K, each, pool = len(columns) - 1, room.each, sums.pool
    L, beta, D, U = room.squares[0, : K + 1], room.squares[2, 0], room.D[0], room.D[1]
    within, between = each[WITHIN], each[BETWEEN]
    rss, delta, lever = each[RSS], each[DELTA], each[LEVER]
    for a in range(K + 1):
        _centre(sums.means[columns[a]], between, D[a])
        for b in range(a + 1):
            L[a, b] = _product(pool[room.slots[a, b]], within, D[a], D[b], between)
    cholesky(L)
    for a in range(K):
        beta[a] = L[K, a]
    backward(L, beta, K)
    beta[K], total = -1.0, 1e-300
    for e in range(len(rss)):
        total += between[e]
    for e in range(len(rss)):
        rss[e], delta[e], lever[e] = 0.0, 0.0, 1 / total
    for a in range(K + 1):
        x, u = D[a], U[a]
        for e in range(len(rss)):
            delta[e], u[e] = delta[e] - beta[a] * x[e], x[e]
        for b in range(a + 1):
            factor, S, before = beta[a] * beta[b] * (1 + (b < a)), pool[room.slots[a, b]], U[b]
            for e in range(len(rss)):
                rss[e] += factor * S[e]
            if b < a < K:
                for e in range(len(rss)):
                    u[e] -= L[a, b] * before[e]
        for e in range(len(rss) * (a < K)):
            u[e] *= L[a, a]
            lever[e] += u[e] * u[e]


@bare_subroutine
def _choose(
    each: Floats,
    total: Floats,
    K: int,
    prices: Floats,
    trust: Floats,
    v: float,
    fine: float,
    sharing: float,
) -> float:
    """Each condition's next state, if the others stayed as they are. Returns the present cost.

    So many rows are `sharing` the variance v, and none can have one of its own under `fine`.
    """
    cost, log_v, anchor, least = 0.0, log(v), 0, inf
    for e in range(len(total)):
        state, m, rss = int(each[NOW, e]), each[M, e], max(each[RSS, e], 0.0)
        shifted, shift = m * log_v + rss / v, m * each[DELTA, e] ** 2 / v
        cost += (shifted + shift) * (state == SAME)
        # A condition that is part of a fit looks better there than it would from outside.
        h = each[LEVER, e] * m / v
        shift /= 1 + h if state else max(1 - h, 1e-9)
        lever = sharing / (sharing + m if state > SHIFT else max(sharing - m, sharing / 4))
        best, most, variance = SAME, 0.0, v
        for s in range(SHIFT, STATES if K else CUT):
            left, price = total[e] if s == CUT else rss, prices[s, e]
            if s == EQUATION:
                left, price = each[OWN, e], (price + K * prices[STATES, e]) * m / max(m - K, 1)
            if price == inf or (s == EQUATION and m < 2 * K + 3):
                continue
            w = v if s == SHIFT else max(left / m, fine)
            value = m * (log_v + 1 - v / w) + left / w  # a bound, which spares most logarithms
            if s == state or shift + lever * (shifted - value) - price > most:
                value = shifted if s == SHIFT else m * log(w) + left / w
                cost += (value + price) * (s == state)
                gain = shift + lever * (shifted - value) - price
                if gain > most:
                    best, most, variance = s, gain, w
        each[NEXT, e], each[VARIANCE, e] = best, variance
        if most / trust[e] < least:
            anchor, least = e, most / trust[e]
    # Some condition keeps the shared equation.
    each[NEXT, anchor], each[VARIANCE, anchor] = SAME, v
    return cost


@bare_subroutine
def _settle(
    sums: Sums, columns: Ints, room: Room, prices: Floats, trust: Floats, states: Ints
) -> float:
    """Let the shared equation and the states take turns, and end at the best of both."""
    K, E, each, n = len(columns) - 1, len(trust), room.each, sums.bounds[-1]
    m, now, total = each[M], each[NOW], sums.pool[room.slots[K, K]]
    # The first slopes come from within the conditions, and the rest from a typical one.
    for e in range(E):
        m[e] = sums.bounds[e + 1] - sums.bounds[e]
        now[e], each[WITHIN, e], each[BETWEEN, e] = SHIFT, trust[e] / m[e], 0.0
    least, best_turn, turn = inf, 0, 0
    for turn in range(_ROUNDS):
        _fit(sums, columns, room)
        sharing, v = 0.0, 0.0
        for e in range(E):
            if now[e] <= SHIFT:
                sharing += m[e]
                v += each[RSS, e] + m[e] * each[DELTA, e] ** 2 * (now[e] == SAME)
        v = max(v / sharing, _LEAST)
        if turn == 0:
            for e in range(E):
                each[SPARE, e] = log(max(each[RSS, e] / max(m[e] - 1, 1), _LEAST))
            v, centre = exp(_middle(each[SPARE], trust)), _middle(each[DELTA], trust)
            for e in range(E):
                each[DELTA, e], each[LEVER, e] = each[DELTA, e] - centre, v / m[e]
        fine = max(min(v, sums.grain[columns[K]]), _LEAST)
        cost, moved = _choose(each, total, K, prices, trust, v, fine, sharing), False
        if turn and cost < least:
            least, best_turn = cost, turn
            for e in range(E):
                states[e] = now[e]
                each[BEST, e], each[BEST + 1, e] = each[WITHIN, e], each[BETWEEN, e]
        for e in range(E):
            moved, now[e] = moved or now[e] != each[NEXT, e], each[NEXT, e]
            each[WITHIN, e] = (now[e] <= NOISE) / each[VARIANCE, e]
            each[BETWEEN, e] = m[e] * each[WITHIN, e] * (now[e] == SAME)
        # A variance of a condition's own moves the slopes, so it takes a turn more to settle.
        if not moved and (turn > 1 or (turn and sharing == n)):
            break
    for e in range(E):
        each[WITHIN, e], each[BETWEEN, e] = each[BEST, e], each[BEST + 1, e]
    if best_turn < turn:
        _fit(sums, columns, room)
    return least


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
    _centre(sums.means[c], between, x)
    for a in range(K + 1):
        u[a] = _product(pool[_pair(sums, c, columns[a])], within, x, D[a], between)
        along -= beta[a] * u[a]
    size = _product(pool[_pair(sums, c, c)], within, x, x, between)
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
    if pool[0, 0] + (K + 2) * (K + 2 + CANDIDATES) >= len(pool):
        sums.slots[:], pool[0, 0] = 0, 0
    for a in range(K + 1):
        for b in range(a + 1):
            room.slots[a, b] = _pair(sums, columns[a], columns[b])
    _own_fits(pool, room)
    cost, rows, error = _settle(sums, columns, room, prices, trust, states), 0.0, 1e-300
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
