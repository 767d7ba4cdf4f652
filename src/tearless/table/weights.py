"""Rows of unequal weight: their moments, and rows of equal weight that stand for them."""

from dataclasses import replace

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.table.missing import estimate
from tearless.table.moments import Moments

_COPIES, _MOST_CELLS = 8, 2**24
_DISTINCT = 0.75  # the least share of evidence that copies may leave among stand-ins


def effective_size(weight: Floats) -> float:
    """How many rows of equal weight would estimate a mean as well (Kish, 1965)."""
    weight = weight / weight.max()
    return float(weight.sum() ** 2 / (weight @ weight))


def moments_of(rows: Floats, weight: Floats | None, like: Moments, n: float) -> Moments:
    """Of these rows, which count as n, and have the nodes of `like`."""
    if weight is None:
        return replace(estimate(rows, like.starts, like.outputs), n=n)
    if np.isnan(rows).any():  # EM takes no weights, so it gets copies in their proportion.
        size = max(min(_COPIES * len(rows), _MOST_CELLS // rows.shape[1]), len(rows))
        return moments_of(rows[in_proportion(weight, size)], None, like, n)
    share = weight / weight.sum()
    mean = share @ rows
    Z = (rows - mean) * np.sqrt(share)[:, None]
    return Moments(n, mean, Z.T @ Z, like.starts, like.outputs)


def in_proportion(weight: Floats, size: int) -> Ints:
    """So many rows, each as often as its weight asks, to within one."""
    ends = weight.cumsum()
    return np.asarray(ends.searchsorted((np.arange(size) + 0.5) * ends[-1] / size))


def stand_ins(weight: Floats) -> Ints:
    """As many rows in proportion as can be had without many copies, which would pass for links."""
    size = effective_size(weight)
    while True:
        rows = in_proportion(weight, max(round(size), 2))
        if size < 4 or len(rows) >= _DISTINCT * np.square(np.bincount(rows)).sum():
            return rows
        size *= 0.9
