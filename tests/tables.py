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
