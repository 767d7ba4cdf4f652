"""An allowance for columns so coarse, on rows so few, that they fit each other exactly by chance.

Eight tosses of a coin fall in only 256 ways, so among some dozens of such columns one is the sum of
others. The Gaussian score takes an exact fit for proof. Adding a little to the variance of those
columns makes it no better than a fit that is half a step off in one row.
"""

from dataclasses import replace

import numpy as np

from tearless.arrays import Floats
from tearless.scores.gaussian import chance_level
from tearless.table.moments import Moments
from tearless.table.table import Table

_MOST_ROWS = 200  # With more, only very rare events qualify, and they pay for their heavy tails.


def blurred(moments: Moments, table: Table) -> Moments:
    """The `moments` of the table's nodes, or of their basis functions, with that allowance."""
    if len(table.rows) > _MOST_ROWS:
        return moments
    log_orders, step = _grain(table)
    # Evidence is at most twice the log of the orders. Past three edges' worth, chance is harmless.
    few = 2 * log_orders < 3 * chance_level(moments.d, moments.m) ** 2
    share = (few * step**2 / (4 * moments.n))[moments.owner]
    if not share.any():
        return moments
    own = moments.owner[:, None] == moments.owner
    return replace(moments, C=moments.C * (1 + share * own))


def _grain(table: Table) -> tuple[Floats, Floats]:
    """For each node, the log of the number of distinct orders of its values, and their least step.

    The step is in standard deviations. A category's is taken to be a fair coin's.
    """
    moments, X = table.moments, table.rows
    firsts = moments.starts[:-1]
    mixed = (X - moments.mean) * np.sqrt(np.arange(len(moments.C)) - firsts[moments.owner] + np.pi)
    values = np.sort(np.add.reduceat(mixed, firsts, axis=1), axis=0)  # one number for each level
    seen = ~np.isnan(values)
    spread = np.sqrt(np.nansum(values**2, axis=0) / seen.sum(axis=0).clip(1) + 1e-300)
    gaps = np.diff(values, axis=0, prepend=-np.inf) / spread
    new, count = gaps > 1e-6, np.arange(len(X))[:, None]
    repeat = count - np.maximum.accumulate(count * new)
    log_orders = (np.log((count + 1) / (repeat + 1)) * seen).sum(axis=0)
    step = gaps[1:].min(axis=0, where=new[1:], initial=2 * len(X) ** 0.5)
    return log_orders, np.where(np.diff(moments.starts) > 1, 2.0, step)
