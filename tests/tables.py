"""Tables for the tests of later stages, made without the reader."""

import numpy as np

from tearless.io.tables.encoding import starts_of
from tearless.table.missing import estimate
from tearless.table.table import Table


def from_rows(columns, rows, lags=0):
    """The table of rows that are already encoded. They may have missing cells."""
    starts = starts_of(columns, lags)
    moments = estimate(rows, starts, np.diff(starts)[: len(columns)])
    return Table(tuple(columns), moments, rows, lags)


def white(n, d, seed=0):
    """Gaussian columns in which chance has left no mean, no correlation and no odd variance."""
    noise = np.random.default_rng(seed).standard_normal((n, d))
    return np.linalg.qr(noise - noise.mean(axis=0))[0] * n**0.5
