"""From whatever the user has to a typed table."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from tearless.data.table import Table, from_rows
from tearless.graph.column import Column
from tearless.monitor import Monitor
from tearless.options import ReadOptions


def read_table(
    data: Any,
    options: ReadOptions,
    *,
    seed: int = 0,
    keep_rows: bool = False,
    as_published: bool = False,
    client: Any = None,
    monitor: Monitor | None = None,
) -> Table:
    """Read a path, an array or a frame."""
    if isinstance(data, str | os.PathLike):
        import pandas as pd

        data = pd.read_csv(data)
    if hasattr(data, "columns"):
        columns, blocks = [], []
        for name in data.columns:
            values = data[name]
            if values.dtype.kind in "fiub":
                columns.append(Column(str(name)))
                blocks.append(values.to_numpy(float)[:, None])
            else:
                levels = tuple(values.value_counts().index)
                columns.append(Column(str(name), "category" if levels[2:] else "binary", levels))
                blocks.append(1.0 * (values.to_numpy(object)[:, None] == np.array(levels[1:])))
        rows = np.hstack(blocks)
    else:
        rows = np.ascontiguousarray(data, dtype=float)
        columns = [Column(f"x{j}") for j in range(rows.shape[1])]
    if lags := options.lags:
        rows = np.hstack([rows[lags - k : len(rows) - k] for k in range(lags + 1)])
    return from_rows(columns, rows, lags)


def encode(data: Any, columns: Sequence[Column], options: ReadOptions) -> Table:
    """Read `data` with the columns and levels of an existing graph."""
    return from_rows(columns, read_table(data, options).rows, options.lags)
