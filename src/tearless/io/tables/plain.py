"""A short way in for what papers fit: a small, complete matrix of real numbers.

Its whole fit takes a millisecond or two, so the survey and the typing would show.
"""

from functools import lru_cache

import numpy as np

from tearless.dag.column import Column
from tearless.io.sources.source import Source
from tearless.io.tables.bookkeeping import is_telling
from tearless.io.tables.copies import find_copies
from tearless.io.tables.survey import SAMPLE_ROWS, Scatter
from tearless.options import ReadOptions
from tearless.table.panels import BLOCK_CELLS
from tearless.table.table import Table


def plain_table(source: Source, options: ReadOptions) -> Table | None:
    """The table as published, or None if anything about it calls for a closer look."""
    n, d = source.n, len(source.names)
    asked = options.lags or options.types or options.transform or options.time or options.series
    if asked or not source.numeric or n > SAMPLE_ROWS or n * d > BLOCK_CELLS or d > 1000:
        return None
    (X,) = source.each(lambda block: block.numbers)
    if (np.rint(X[0]) == X[0]).any() or not (columns := _columns(tuple(source.names))):
        return None
    with np.errstate(all="ignore"):
        moments = Scatter.of(X).moments()
    if moments is None or (not source.bare and find_copies(moments, X)):
        return None
    return Table(columns, moments, X, set_aside=tuple(source.left_out))


@lru_cache(maxsize=8)
def _columns(names: tuple[str, ...]) -> tuple[Column, ...]:
    return () if any(map(is_telling, names)) else tuple(map(Column, names))
