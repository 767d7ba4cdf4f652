"""The posterior mode of a logit with too many coefficients for Newton's method.

Among many levels no two compete for the same rows much, so Fisher's information is nearly a block
for each level. Those blocks give the evidence, and guide L-BFGS (Nocedal, 1980) to the mode.
"""

from math import inf

import numpy as np
from scipy.linalg import block_diag

from tearless.arrays import Floats, Ints
from tearless.jit import bare_kernel
from tearless.scores.design import Design
from tearless.scores.lanes import exp, greater, greatest, padded, total
from tearless.scores.newton import Mode, Outcome
from tearless.simd import LANES, load, spread, store

_MOST_STEPS = 60
_ROWS = 32
_TOLERANCE = 1.0  # of the gain that a step promises
_RENEWED = 0, 2  # the steps at which the blocks are made anew


def wide_mode(design: Design, variance: Floats, outcome: Outcome) -> Mode:
    """As `posterior_mode` of the design's lines, where the parents act on every contrast.

    The contrasts must be orthogonal, and the prior takes them to have length 1.
    """
    (Y, S, *_, level_variance), rows = outcome, _Rows(design, outcome.Y)
    ridge = 1 / np.append(level_variance, variance)
    theta = np.zeros((len(Y), len(ridge)))  # a row for each level
    theta[:, 0] = np.log(Y.sum(axis=1) + 0.5)
    theta[:, 0] -= theta[:, 0].mean()

    cost, step, gradient, steps = inf, 0 * theta, 0 * theta, 0
    history: list[tuple[Floats, Floats, float]] = []
    for _ in range(_MOST_STEPS):
        trial, slope = rows.fit(theta + step)
        trial += float(np.square(theta + step).sum(axis=0) @ ridge)
        if not trial < cost:
            step /= 2
            continue
        theta, cost = theta + step, trial
        slope -= theta * ridge
        if steps:
            history.append((step, gradient - slope, float(np.vdot(step, gradient - slope))))
        if steps in _RENEWED:
            inverse = np.linalg.inv(rows.information() + np.diag(ridge))
        gradient, steps = slope, steps + 1
        step = _direction(gradient, inverse, history)
        if (promised := float(np.vdot(step, gradient))) < _TOLERANCE:
            cost -= promised
            break

    H, share = rows.information() + np.diag(ridge), 1 - 1 / len(Y)  # The levels' sum is idle.
    roots = np.linalg.cholesky(H).diagonal(0, 1, 2)
    cost += share * float(np.log(roots**2 / ridge).sum())
    spreads = share * inverse.diagonal(0, 1, 2).mean(axis=0)[1:, None]
    B, mean = theta.T @ S / (S * S).sum(axis=0), rows.mean[:, : len(Y)].T
    return Mode(cost, B[0], B[1:], mean, spreads, steps * Y.size * (10 + len(design.parents)))


def _direction(
    gradient: Floats, inverse: Floats, history: list[tuple[Floats, Floats, float]]
) -> Floats:
    """L-BFGS's two loops over the steps, the gradient's changes, and their products."""
    step, shares = gradient.copy(), []
    for s, y, curvature in reversed(history):
        shares.append(np.vdot(s, step) / curvature)
        step -= shares[-1] * y
    step = (inverse @ step[..., None])[..., 0]
    step -= step.mean(axis=0)
    for s, y, curvature in history:
        step += (shares.pop() - np.vdot(y, step) / curvature) * s
    return step


class _Rows:
    """A design in which a category is one entry a row, however many levels it has.

    T takes the coefficients of the constant and the lines to those of the entries' places.
    """

    def __init__(self, design: Design, Y: Floats) -> None:
        n, k = design.n, len(design.parents)
        self.places, self.entries = np.zeros((n, k + 1), np.int64), np.ones((n, k + 1))
        blocks, at = [np.ones((1, 1))], 1
        rows = slice(None) if design.rows is None else design.rows
        for a, (i, basis) in enumerate(zip(design.parents, design.bases, strict=True), 1):
            self.places[:, a] = at
            if basis.nominal:
                self.places[:, a] += basis.knots.searchsorted(design.sample.values[i, rows])
            else:
                self.entries[:, a] = basis.rows[0, rows]
            blocks.append(basis.values if basis.nominal else blocks[0])
            at += len(blocks[-1])
        self.T, self.sizes, self.mean = block_diag(*blocks), Y.sum(axis=0), padded(n, len(Y))
        self.seen = np.column_stack([Y.sum(axis=1), Y @ design.lines.T])

    def fit(self, theta: Floats) -> tuple[float, Floats]:
        """-2 log likelihood, and the likelihood's gradient. It sets `mean`."""
        L, (B, expected) = len(theta), (padded(len(self.T), len(theta)) for _ in range(2))
        B[:, :L], B[0, L:] = self.T @ theta.T, -1e9
        wholes = np.empty(len(self.sizes))
        logs = _predict(self.places, self.entries, self.sizes, B, self.mean, expected, wholes)
        logs += float(self.sizes @ np.log(wholes))
        return 2 * (logs - float(np.vdot(theta, self.seen))), self.seen - expected[:, :L].T @ self.T

    def information(self) -> Floats:
        """A block for each level, at the last fit."""
        P, L = len(self.T), len(self.seen)
        _inform(self.places, self.entries, self.sizes, self.mean, H := padded(P * P, L))
        half = self.T.T @ H[:, :L].T.reshape(L, P, P) @ self.T
        return np.asarray(half + half.mT)


@bare_kernel
def _predict(
    places: Ints,
    entries: Floats,
    sizes: Floats,
    B: Floats,
    mean: Floats,
    expected: Floats,
    wholes: Floats,
) -> float:
    """Write Y's means, and add up their products with the entries. A vector holds some levels.

    `wholes` gets each row's sum of odds over its greatest, and it returns the sum of those logits.
    """
    width, logs = B.shape[1] // LANES, 0.0
    # Each stage takes a few rows, as one row's steps would all wait for each other.
    for first in range(0, len(places), _ROWS):
        last = min(first + _ROWS, len(places))
        for t in range(first, last):
            top = spread(-inf)
            for c in range(width):
                eta = spread(0.0)
                for a in range(places.shape[1]):
                    eta += spread(entries[t, a]) * load(B, places[t, a] * width + c)
                store(mean, t * width + c, eta)
                top = greater(top, eta)
            wholes[t] = greatest(top)
            logs += sizes[t] * wholes[t]
        for t in range(first, last):
            for at in range(t * width, (t + 1) * width):
                store(mean, at, exp(load(mean, at) - spread(wholes[t])))
        for t in range(first, last):
            odds = spread(0.0)
            for at in range(t * width, (t + 1) * width):
                odds += load(mean, at)
            wholes[t] = total(odds)
        for t in range(first, last):
            for c in range(width):
                share = load(mean, t * width + c) * spread(sizes[t] / wholes[t])
                store(mean, t * width + c, share)
                for a in range(places.shape[1]):
                    at = places[t, a] * width + c
                    store(expected, at, load(expected, at) + spread(entries[t, a]) * share)
    return logs


@bare_kernel
def _inform(places: Ints, entries: Floats, sizes: Floats, mean: Floats, H: Floats) -> None:
    """Add up the lower triangle of each level's information, with half of its diagonal."""
    width, P = H.shape[1] // LANES, int(len(H) ** 0.5 + 0.5)
    for t in range(len(places)):
        for c in range(width):
            share = load(mean, t * width + c)
            w = share + share * spread(-1 / sizes[t]) * share
            for a in range(places.shape[1]):
                for b in range(a + 1):
                    product = entries[t, a] * entries[t, b] * (0.5 if a == b else 1.0)
                    at = (places[t, a] * P + places[t, b]) * width + c
                    store(H, at, load(H, at) + spread(product) * w)
