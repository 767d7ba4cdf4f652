"""Files and frames, all brought to one shape: blocks of rows whose cells are numbers or words."""

import os
import sys
from typing import Any

from tearless.errors import InputError
from tearless.io.sources.memory import from_array, from_columns, from_pandas, from_table
from tearless.io.sources.source import Source
from tearless.monitor import Monitor
from tearless.options import ReadOptions


def open_source(data: Any, options: ReadOptions, client: Any, monitor: Monitor) -> Source:
    if isinstance(data, str | os.PathLike) or _is(data, "io", "IOBase"):
        from tearless.io.sources.files import from_file

        return from_file(data, options, client, monitor)
    if _is(data, "pandas", "DataFrame"):
        return from_pandas(data, options)
    if _is(data, "dask.dataframe", "DataFrame"):
        from tearless.io.sources.dask_frame import from_dask

        return from_dask(data, options, client)
    if _is(data, "polars", "LazyFrame"):
        raise InputError("A LazyFrame has no rows yet. Pass its `collect()`, or a Parquet file.")
    if _is(data, "polars", "DataFrame"):
        data = data.to_arrow()
    if _is(data, "pyarrow", "Table"):
        return from_table(data, options)
    if isinstance(data, dict):
        return from_columns(list(data), list(data.values()), options)
    return from_array(data, options)


def _is(data: Any, module: str, name: str) -> bool:
    """`isinstance`, without the import: a library that is not loaded has made no object."""
    return module in sys.modules and isinstance(data, getattr(sys.modules[module], name, ()))
