"""Which blocks of a regression's columns earn their place, by their evidence.

A block's coefficients have a Gaussian prior whose scale the evidence chooses, so a curve costs only
as much as it bends (MacKay, 1992). All of it works on the Gram matrix, by sweeps (Goodnight, 1979).
"""

from math import inf, log

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.jit import bare_kernel, bare_subroutine
from tearless.simd import LANES, load, multiply_add, spread, store

_PASSES = 4
_EXACT = 1e-13  # of a sum of squares, under which what is left of it is rounding error


def square(size: int) -> Floats:
    """A matrix to `sweep`, whose rows are padded to whole vectors."""
    return np.zeros((size, -(-size // LANES) * LANES))


@bare_subroutine
def sweep(S: Floats, c: int, ridge: float, enter: bool) -> float:
    """Regress the other columns on column c, under this ridge, or undo that. Returns the pivot."""
    pivot, width = S[c, c] + ridge * enter, S.shape[1] // LANES
    inverse, sign = 1 / pivot, 1.0 if enter else -1.0
    for a in range(len(S)):
        if a != c:
            factor = spread(-S[c, a] * inverse)
            for b in range(width):
                at = a * width + b
                store(S, at, multiply_add(factor, load(S, c * width + b), load(S, at)))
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
    for c in range(len(sizes)):
        top = max(top, prior[c] * sizes[c])
    scale = 1 / top
    for _ in range(12):
        scale *= 4
        explained, volume, product = 0.0, 0.0, 1.0
        for c in range(len(sizes)):
            growth = 1 + scale * prior[c] * sizes[c]
            explained, product = (
                explained + squares[c] * scale * prior[c] / growth,
                product * growth,
            )
            if product > 1e200 or c == len(sizes) - 1:  # That spares most logs.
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
    S: Floats, blocks: Ints, prices: Floats, prior: Floats, n: float, ridge: Floats, gains: Floats
) -> float:
    """Choose blocks for the regression of S's last column, and sweep them in. Returns the cost.

    Block b is the columns `blocks[b, 0]` up to `blocks[b, 1]`, and it begins in the regression if
    `blocks[b, 2]`. A column whose `prior` is infinite is not shrunk. `ridge` gets each column's
    prior precision, infinite if it is out, and `gains` what each block gains beyond its price.
    """
    cost, p = n * log(max(S[-1, len(S) - 1] / n, _EXACT)), len(prior)
    squares, sizes = ridge[p : 2 * p], ridge[2 * p :]
    for c in range(p):
        ridge[c] = inf
    for sweeps in range(_PASSES + 1):
        changed = sweeps < 2
        for b in range(len(blocks)):
            first, last, was_in = blocks[b, 0], blocks[b, 1], sweeps > 0 and gains[b] > 0
            gains[b] = 0.0
            if prices[b] == inf or not (sweeps or blocks[b, 2]):
                continue
            if was_in:
                cost += _toggle(S, ridge, first, last, sweeps < 0, n) - prices[b]
            left, scale = max(S[-1, len(S) - 1], _EXACT * n), 1.0
            for c in range(first, last):
                squares[c], sizes[c] = S[-1, c] ** 2, max(S[c, c], _EXACT * n)
            if prior[first] < inf:
                own = slice(first, last)
                scale, gain = best_scale(squares[own], sizes[own], prior[own], left, n)
            else:
                gain = -n * log(max(1 - squares[first] / sizes[first] / left, _EXACT))
            if gain > prices[b] or not sweeps:
                for c in range(first, last):
                    ridge[c] = 1 / (scale * prior[c]) if scale * prior[c] * sizes[c] > 0.05 else inf
                gain = _toggle(S, ridge, first, last, sweeps >= 0, n) - prices[b]
                if gain > 0 or not sweeps:
                    cost, gains[b] = cost - gain, max(gain, 1e-9)
                else:
                    _toggle(S, ridge, first, last, sweeps < 0, n)
            changed |= was_in != (gains[b] > 0)
        if not changed:
            break
    return cost


def shrunk_gain(chi2: Floats, freedom: Floats | float) -> Floats:
    """What coefficients with this χ² gain under the best prior that treats them alike."""
    ratio = np.maximum(chi2 / freedom, 1)
    return np.asarray(freedom * (ratio - 1 - np.log(ratio)))
