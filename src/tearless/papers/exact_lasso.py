"""The global minimum over DAGs of the NOTEARS score F: least squares with an l1 penalty."""

from itertools import combinations
from math import inf

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.errors import InputError
from tearless.monitor import Monitor
from tearless.search.subsets import OutOfTime, best_order, least_over_subsets, other_bits
from tearless.table.constraints import Constraints
from tearless.table.moments import Moments

MAX_COLUMNS = 14  # encoded and lagged ones included; the work triples with each


def exact_lasso(
    moments: Moments, constraints: Constraints, lambda1: float, monitor: Monitor
) -> tuple[Floats, float]:
    """The p x q coefficients that minimise F, and F. Required edges bear no penalty."""
    C, d, owner, targets = moments.C, moments.d, moments.owner, moments.targets
    if len(C) > MAX_COLUMNS:
        raise InputError(
            f"method='exact' with published=True takes at most {MAX_COLUMNS} columns, "
            f"not {len(C)} (each category level and each lag counts)."
        )
    allowed, required = constraints
    lassos = [
        _lassos(C, c, allowed[owner, j], lambda1 * ~required[owner, j], monitor)
        for c, j in zip(targets, owner[targets], strict=True)
    ]

    def local(j: int, scores: Floats) -> None:
        bits, total = other_bits(j, np.arange(moments.m), d), np.zeros(len(scores))
        for t in (owner[targets] == j).nonzero()[0]:
            W, values = lassos[t]
            least = np.full(len(scores), inf)
            np.minimum.at(least, np.bitwise_or.reduce((W != 0) * bits[owner], axis=1), values)
            least_over_subsets(least)
            total += least
        needed = bits @ required[:, j]
        scores[:] = np.where(np.arange(len(scores)) & needed == needed, total, inf)

    place = np.full(moments.m, -1)
    place[best_order(d, local, 0.0, monitor)] = np.arange(d)
    coefficients, F = np.empty((len(C), len(targets))), 0.0
    for t, (W, values) in enumerate(lassos):
        too_late = W[:, place[owner] >= place[owner[targets[t]]]].any(1)
        best = np.where(too_late, inf, values).argmin()
        coefficients[:, t], F = W[best], F + values[best]
    return coefficients, float(F)


def _lassos(
    C: Floats, c: int, allowed: Bools, penalties: Floats, monitor: Monitor
) -> tuple[Floats, Floats]:
    """For each support, column c's best stationary point with that support, and its objective.

    A lasso's solution is C⁻¹(c - λs) on its support, for its signs s. Trying all supports and all
    signs needs no iteration, and no tolerance.
    """
    candidates = allowed.nonzero()[0].tolist()
    scale = np.sqrt(np.where(C.diagonal() > 0, C.diagonal(), 1))
    weights, values = [np.zeros((1, len(C)))], [np.array([C[c, c] / 2])]
    for k in range(1, len(candidates) + 1):
        if monitor.expired():
            raise OutOfTime
        S: Ints = np.array(list(combinations(candidates, k)))
        signs = 2 * (np.arange(2**k) >> np.arange(k)[:, None] & 1) - 1
        block, cross, price = C[S[:, :, None], S[:, None]], C[S, c, None], penalties[S, None]
        units = scale[S[:, :, None]] * scale[S[:, None]]
        w = np.linalg.pinv(block / units, hermitian=True) / units @ (cross - price * signs)
        F = C[c, c] / 2 + (w * (block @ w / 2 - cross) + price * np.abs(w)).sum(1)
        each, best = np.arange(len(S)), F.argmin(1)
        weights.append(np.zeros((len(S), len(C))))
        weights[-1][each[:, None], S] = w[each, :, best]
        values.append(F[each, best])
    return np.vstack(weights), np.concatenate(values)
