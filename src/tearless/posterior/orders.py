"""The posterior over orders of the nodes: summed exactly, or sampled.

Given an order the nodes choose their parents independently, and those choices are summed out. So a
node that moves takes with it any change of parents that the move calls for, and the chain crosses
from one equivalence class to another.
"""

from math import exp
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from tearless.arrays import Floats, Ints
from tearless.jit import bare_kernel
from tearless.monitor import Monitor
from tearless.posterior.families import NEVER, Families

MOST_EXACT = 12  # nodes
_MOVES = 2**16  # between two returns to Python
_BURN_IN = 0.1

# Each node, a set of its candidates, and the probability that just those come before it.
Visits = tuple[Ints, Ints, Floats]


def summed(local: Families, weights: Floats) -> Visits:
    """By dynamic programming over the sets of nodes that come first (Koivisto and Sood, 2004)."""
    d, bits = len(weights), _bits(local)
    firsts, nodes = np.arange(2**d)[:, None], np.arange(d)
    members = firsts >> nodes & 1
    sets = (1.0 * members @ bits[:d]).astype(np.int64) + bits[d:].sum(axis=0)
    ready = (members == 0) & ((1 << nodes) @ local.fixed[:d] & ~firsts == 0)
    steps, toggled = np.where(ready, weights[nodes, sets], -10 * d * NEVER), firsts ^ 1 << nodes
    before, after, sizes = np.zeros(2**d), np.zeros(2**d), members.sum(axis=1)
    for size in range(1, d + 1):
        A, B = np.flatnonzero(sizes == size), np.flatnonzero(sizes == d - size)
        before[A] = _log_sum(before[toggled[A]] + steps[toggled[A], nodes])
        after[B] = _log_sum(after[toggled[B]] + steps[B])
    logs = before[:, None] + steps + after[toggled] - after[0]
    A, j = np.nonzero(logs > -30)
    return _visits(np.bincount(j * weights.shape[1] + sets[A, j], np.exp(logs[A, j])), weights)


def sampled(
    local: Families,
    weights: Floats,
    order: list[int],
    sweeps: int,
    rng: Generator,
    monitor: Monitor,
) -> Visits:
    """By a Gibbs sampler, from this order. Each node has a place between 0 and 1."""
    d, K = local.candidates.shape
    place = np.append((np.argsort(order) + 0.5) / d, np.full(len(local.fixed) - d, -1.0))
    sets = (place[local.candidates] < place[:d, None]) @ (1 << np.arange(K))
    ties, counts = _ties(local), np.zeros(weights.shape)
    starts, room = ties[:, 0].searchsorted(np.arange(d + 1)), np.empty(2 * d + 2)
    for length in max(int(_BURN_IN * sweeps), 1), sweeps:
        counts[:] = 0.0
        while length > 0:
            lots = rng.random((min(length, _MOVES // d + 1), d, 2))
            _sweep(weights, ties, starts, place, sets, lots, counts, room)
            length = 0 if monitor.expired() else length - len(lots)
    return _visits(counts.ravel() / counts[0].sum(), weights)


def _visits(shares: NDArray[Any], weights: Floats) -> Visits:
    cells = np.flatnonzero(shares)
    return cells // weights.shape[1], cells % weights.shape[1], shares[cells]


def _log_sum(logs: Floats) -> Floats:
    top = logs.max(axis=1)
    return np.asarray(top + np.log(np.exp((logs - top[:, None]).clip(-50)).sum(axis=1)))


def _bits(local: Families) -> Ints:
    """m x d: the bit of each node in each column's sets."""
    (d, K), bits = local.candidates.shape, np.zeros(local.fixed.shape, np.int64)
    bits[local.candidates, np.arange(d)[:, None]] = 1 << np.arange(K)
    np.fill_diagonal(bits, 0)
    return bits


def _ties(local: Families) -> Ints:
    """A row for each node v and each node u whose place matters to it: v, u, the bit of u in v's
    sets, the bit of v in u's sets, and 1 or -1 if u must come before or after."""
    d = len(local.candidates)
    j, t = np.nonzero((local.candidates < d) & (local.candidates != np.arange(d)[:, None]))
    i, (parents, children) = local.candidates[j, t], np.nonzero(local.fixed[:d])
    parts: list[tuple[Ints, Ints, int, Ints | int]] = [
        (j, i, 2, 1 << t),
        (i, j, 3, 1 << t),
        (children, parents, 4, 1),
        (parents, children, 4, -1),
    ]
    keys = np.unique(np.concatenate([v * d + u for v, u, _, _ in parts]))
    ties = np.zeros((len(keys), 5), np.int64)
    ties[:, 0], ties[:, 1] = np.divmod(keys, d)
    for v, u, column, value in parts:
        ties[keys.searchsorted(v * d + u), column] = value
    return ties


@bare_kernel
def _sweep(
    weights: Floats,
    ties: Ints,
    starts: Ints,
    place: Floats,
    sets: Ints,
    lots: Floats,
    counts: Floats,
    room: Floats,
) -> None:
    """Draw each node's place given the others', once for each row of `lots`, and count its sets."""
    d = len(sets)
    for sweep in range(len(lots)):
        for v in range(d):
            own, low, high, S = ties[starts[v] : starts[v + 1]], 0.0, 1.0, sets[v]
            logs, widths = room[: len(own) + 1], room[d + 1 :]
            for a in range(len(own)):
                at, S = place[own[a, 1]], S & ~own[a, 2]
                low, high = max(low, at * own[a, 4]), min(high, at if own[a, 4] < 0 else 1.0)
                while a and place[own[a - 1, 1]] > at:  # They are nearly in order already.
                    for c in range(1, 5):
                        own[a - 1, c], own[a, c] = own[a, c], own[a - 1, c]
                    a -= 1
            # The weight of each stretch between two of those nodes, as v passes them in turn.
            others, left, top, first = 0.0, low, -1e300, S
            for a in range(len(own) + 1):
                right = min(max(place[own[a, 1]], low), high) if a < len(own) else high
                logs[a], widths[a], left = others + weights[v, S], right - left, right
                top = max(top, logs[a]) if widths[a] > 0 else top
                if a < len(own):
                    u, bit, S = own[a, 1], own[a, 3], S | own[a, 2]
                    others += weights[u, sets[u] & ~bit] - weights[u, sets[u] | bit]
            total = 0.0
            for a in range(len(logs)):
                total += widths[a] * exp(min(logs[a] - top, 0.0)) if logs[a] > top - 20 else 0.0
                logs[a] = total
            lot, left, chosen = lots[sweep, v, 0] * total, low, 0
            while chosen < len(own) and logs[chosen] <= lot:
                left, chosen = left + widths[chosen], chosen + 1
            if total > 0:
                place[v], sets[v] = (
                    left + (1e-6 + 0.999998 * lots[sweep, v, 1]) * widths[chosen],
                    first,
                )
                for a in range(len(own)):
                    u, bit = own[a, 1], own[a, 3]
                    sets[v] |= own[a, 2] * (a < chosen)
                    sets[u] = sets[u] & ~bit if a < chosen else sets[u] | bit
        for v in range(d):
            counts[v, sets[v]] += 1.0
