"""The rows and columns by which the shape of the noise can be judged."""

from dataclasses import replace

import numpy as np

from tearless.arrays import Floats
from tearless.table.table import Table

MIN_ROWS = 100
_MAX_ROWS = 50_000
# A value that fills more of a column marks it as censored or discrete, whatever its type says.
# So a count is still known for one once a change of units has made fractions of it.
_MAX_TIES = 0.02


def sample(table: Table, most: int = _MAX_ROWS) -> Floats:
    return table.rows[:: 1 + max(len(table.rows) - 1, 0) // most]


def is_smooth(table: Table, j: int) -> bool:
    x = sample(table)[:, table.moments.starts[j]]
    x = np.sort(x[~np.isnan(x)])
    run = max(1, int(_MAX_TIES * len(x)))
    return table.columns[j].kind == "continuous" and bool((x[run:] > x[:-run]).all())


def without_copies(table: Table) -> Table:
    """In a resample, the copies of a row would pass for ties and for dependence."""
    if table.moments.n >= len(table.rows):
        return table
    _, first = np.unique(np.nan_to_num(table.rows), axis=0, return_index=True)
    return replace(table, rows=table.rows[np.sort(first)])
