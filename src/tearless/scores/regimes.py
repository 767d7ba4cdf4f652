"""One column's regression over many conditions, compiled: which of them pay to change it."""

from math import exp, inf, log, sqrt
from typing import NamedTuple

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.jit import bare_subroutine
from tearless.scores.sums import Sums
from tearless.triangular import backward, cholesky

# What a condition has of its own: nothing; an intercept; that and a variance; both, and no parents;
# or a whole equation.
SAME, SHIFT, NOISE, CUT, EQUATION = range(5)
STATES = 5
_ROUNDS = 8
_LEAST = 1e-11  # variance, where a column's is 1 within the conditions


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
def centre(means: Floats, between: Floats, D: Floats) -> None:
    """A column's means, less their average under these weights."""
    top, bottom = 0.0, 1e-300
    for e in range(len(means)):
        top, bottom = top + between[e] * means[e], bottom + between[e]
    for e in range(len(means)):
        D[e] = means[e] - top / bottom


@bare_subroutine
def product(S: Floats, within: Floats, x: Floats, y: Floats, between: Floats) -> float:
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
def own_fits(pool: Floats, room: Room) -> None:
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
        centre(sums.means[columns[a]], between, D[a])
        for b in range(a + 1):
            L[a, b] = product(pool[room.slots[a, b]], within, D[a], D[b], between)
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
def settle(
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
            v, typical = exp(_middle(each[SPARE], trust)), _middle(each[DELTA], trust)
            for e in range(E):
                each[DELTA, e], each[LEVER, e] = each[DELTA, e] - typical, v / m[e]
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
