"""Basis expansions, which make an additive model linear."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from tearless.arrays import Floats
from tearless.errors import InputError
from tearless.table.missing import estimate
from tearless.table.moments import Moments
from tearless.table.table import Table, filled

MOST_BASIS_FUNCTIONS = 20_000  # in all; their covariance then takes 3 GiB


def sines(x: Floats, size: int) -> Floats:
    """x, and then the paper's basis: μ sin(x/μ) with μ = 2/((2r + 1)π)."""
    mu = 2 / ((2 * np.arange(size) + 1) * np.pi)
    return np.column_stack([x, mu * np.sin(x[:, None] / mu)])


def splines(x: Floats, size: int) -> Floats:
    """x, and then the rest of a natural cubic spline basis, made uncorrelated: `size` at most.

    Knots at quantiles put the detail where the data is, whatever its units or its sign.
    """
    knots = np.unique(np.quantile(x, np.linspace(0.01, 0.99, size + 1)))
    # Differences of these truncated cubics are straight beyond the outer knots.
    cubics = np.maximum(x[:, None] - knots, 0) ** 3
    slopes = (cubics[:, :-1] - cubics[:, -1:]) / (knots[-1] - knots[:-1])
    Q, R = np.linalg.qr(np.column_stack([np.ones(len(x)), x, slopes[:, :-1] - slopes[:, -1:]]))
    new = np.abs(R.diagonal()[2:]) > 1e-6 * len(x) ** 0.5
    return np.column_stack([x, Q[:, 2:][:, new] * len(x) ** 0.5])


def expanded(table: Table, basis: Callable[[Floats, int], Floats], size: int) -> Moments:
    """The moments with each number replaced by its basis. A category is its own basis."""
    old, rows = table.moments, filled(table)
    if old.m * size > MOST_BASIS_FUNCTIONS:
        raise InputError(
            f"{old.m:,} columns with basis_size={size} pass the limit of "
            f"{MOST_BASIS_FUNCTIONS:,} basis functions."
        )
    blocks = [
        basis(rows[:, a], size) if b - a == 1 else rows[:, a:b] for a, b in pairwise(old.starts)
    ]
    starts = np.cumsum([0] + [block.shape[1] for block in blocks])
    moments = estimate(np.hstack(blocks), starts, old.outputs)
    return replace(old, mean=moments.mean, C=moments.C, starts=starts)
