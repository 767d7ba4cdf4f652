"""Which blocks of a regression's columns earn their place, by their evidence.

A block's coefficients have a Gaussian prior whose scale the evidence chooses, so a curve costs only
as much as it bends (MacKay, 1992). All of it works on the Gram matrix, by sweeps (Goodnight, 1979).
"""

from math import inf, log

from tearless.arrays import Floats, Ints
from tearless.jit import bare_kernel, bare_subroutine
from tearless.simd import LANES, load, spread, store

_PASSES = 4
_SLIGHT = 0.1  # A new scale must gain this much.
_EXACT = 1e-13  # of a sum of squares, under which what is left of it is rounding error


@bare_subroutine
def sweep(S: Floats, c: int, ridge: float, enter: bool) -> float:
    """Regress the other columns on column c, under this ridge, or undo that. Returns the pivot.

    S is square but for its `padded` rows.
    """
    pivot, stride = S[c, c] + ridge * enter, S.shape[1] // LANES
    inverse, sign = 1 / pivot, 1.0 if enter else -1.0
    for a in range(len(S)):
        if a != c:
            factor = spread(-S[c, a] * inverse)
            for b in range(-(-len(S) // LANES)):
                at = a * stride + b
                store(S, at, factor * load(S, c * stride + b) + load(S, at))
    for a in range(len(S)):
        S[a, c] = S[c, a] = sign * S[c, a] * inverse
    S[c, c] = -inverse - ridge * (not enter)
    return float(pivot if enter else -inverse)


@bare_kernel
def best_scale(
    squares: Floats, sizes: Floats, prior: Floats, left: float, n: float
) -> tuple[float, float]:
    """The scale of the prior under which uncorrelated columns gain most, and that gain.

    `squares` are their squared products with a target whose sum of squares is `left`, and `sizes`
    their own. With `left` at 0 the noise is known to have variance 1.
    """
    best, most, top = 0.0, -inf, 1e-300
    for c in range(len(prior)):
        top = max(top, prior[c] * sizes[c])
    scale = 1 / top
    for _ in range(12):
        scale *= 4
        explained, volume, product = 0.0, 0.0, 1.0
        for c in range(len(prior)):
            growth = 1 + scale * prior[c] * sizes[c]
            explained, product = (
                explained + squares[c] * scale * prior[c] / growth,
                product * growth,
            )
            if product > 1e200 or c == len(prior) - 1:  # That spares most logs.
                volume, product = volume + log(product), 1.0
        gain = (-n * log(max(1 - explained / left, _EXACT)) if left else explained) - volume
        if gain < most - 10:
            break
        if gain > most:
            best, most = scale, gain
    return best, most


@bare_subroutine
def _toggle(S: Floats, ridge: Floats, first: int, last: int, enter: bool, n: float) -> float:
    """Sweep a block in or out. Returns what it gains by being in."""
    volume, before = 0.0, max(S[-1, len(S) - 1], _EXACT * n)
    for c in range(first, last):
        if enter and S[c, c] + ridge[c] < 100 * _EXACT * n:
            ridge[c] = inf  # It is a sum of the others.
        if ridge[c] < inf:
            pivot = sweep(S, c, ridge[c], enter)
            volume += log(max(pivot / ridge[c], 1.0)) if ridge[c] else 0.0
            ridge[c] = ridge[c] if enter else inf
    return n * abs(log(before / max(S[-1, len(S) - 1], _EXACT * n))) - volume


@bare_kernel
def select(
    S: Floats, ends: Ints, prices: Floats, prior: Floats, n: float, room: Floats, gains: Floats
) -> float:
    """Choose blocks for the regression of S's last column, and sweep them in. Returns the cost.

    The blocks lie between the `ends`, and those that have no price begin in the regression. A lone
    column is not shrunk, and costs log n: that is the Gaussian score's rule. `gains` gets what each
    block gains beyond its price, and the last row of `room` each column's prior precision, infinite
    if it is out. That is as wide as S, and has five more rows than the widest block.

    A block is tried on a copy of its own part of S, and most trials change nothing.
    """
    cost, y = n * log(max(S[-1, len(S) - 1] / n, _EXACT)), len(S) - 1
    ridge, tried, squares, sizes = room[-1], room[-2], room[-3], room[-4]
    for c in range(y):
        ridge[c] = inf
    for sweeps in range(_PASSES + 1):
        changed, enter, leave = sweeps < 2, sweeps >= 0, sweeps < 0  # Constants compile twice.
        for b in range(len(prices)):
            first, last, was_in = ends[b], ends[b + 1], sweeps > 0 and gains[b] > 0
            gains[b], w = 0.0, last - first
            if prices[b] == inf or (prices[b] and not sweeps):
                continue
            price = prices[b] + log(n) * (w == 1)
            T, own, zero = room[: w + 1], prior[first:last], w - w
            for a in range(w + 1):
                row, tried[a] = S[first + a if a < w else y], ridge[first + a]
                for c in range(w + 1):
                    T[a, c] = row[first + c if c < w else y]
            held = _toggle(T, tried, zero, w, leave, n) - price if was_in else -inf
            left, scale = max(T[w, w], _EXACT * n), inf
            for c in range(w):
                squares[c], sizes[c] = T[w, c] ** 2, max(T[c, c], _EXACT * n)
            if w > 1:
                scale, gain = best_scale(squares, sizes, own, left, n)
            else:
                gain = -n * log(max(1 - squares[0] / sizes[0] / left, _EXACT))
            gain -= price
            if gain > 0 or not sweeps:
                for c in range(w):
                    tried[c] = 1 / (scale * own[c]) if scale * own[c] * sizes[c] > 0.05 else inf
                gain = _toggle(T, tried, zero, w, enter, n) - price
            if held > max(gain - _SLIGHT, 0.0):
                gains[b] = held
                continue
            if was_in:
                cost += _toggle(S, ridge, first, last, leave, n) - price
            if gain > 0 or not sweeps:
                for c in range(w):
                    ridge[first + c] = tried[c]
                cost -= _toggle(S, ridge, first, last, enter, n) - price
                gains[b] = max(gain, 1e-9)
            changed |= was_in != (gains[b] > 0)
        if not changed:
            break
    return cost


@bare_subroutine
def shrunk_gain(chi2: float, freedom: int) -> float:
    """What coefficients with this χ² gain under the best prior that treats them alike."""
    ratio = max(chi2 / freedom, 1.0)
    return freedom * (ratio - 1 - log(ratio))
