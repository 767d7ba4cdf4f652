"""Files and frames, all brought to one shape: blocks of rows whose cells are numbers or words."""

import io
import os
from typing import Any

from tearless.io.sources.memory import from_memory, is_instance
from tearless.io.sources.several import several, stacked
from tearless.io.sources.source import Source
from tearless.monitor import Monitor
from tearless.options import ReadOptions


def open_source(data: Any, options: ReadOptions, client: Any, monitor: Monitor) -> Source:
    if tables := several(data):
        return stacked(tables, options, lambda table, own: open_source(table, own, None, monitor))
    if isinstance(data, str | os.PathLike | io.IOBase):
        from tearless.io.sources.files import from_file

        return from_file(data, options, client, monitor)
    if is_instance(data, "dask.dataframe", "DataFrame"):
        from tearless.io.sources.dask_frame import from_dask

        return from_dask(data, options, client)
    return from_memory(data, options)
