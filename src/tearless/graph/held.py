"""The table that a graph keeps in memory, to estimate effects from. No file or pickle gets it."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from tearless.errors import InputError
from tearless.io.tables.reading import encode
from tearless.options import ReadOptions
from tearless.table.table import Table

_MOST_CELLS = 2**27


class Held:
    """Of a long table the fit keeps a sample, and the rest is read again when it is wanted."""

    def __init__(
        self, table: Table | None = None, data: Any = None, options: ReadOptions | None = None
    ) -> None:
        # The rows may be the user's own array, which is theirs to change.
        self.sample = table and replace(table, rows=table.rows.copy())
        cells = table.moments.n * len(table.moments.C) if table else 0
        sampled = table and table.context.plain and 0 < table.rows.size < cells <= _MOST_CELLS
        self._data: Any = data if sampled else None
        self._options: ReadOptions | None = options if sampled else None

    @cached_property
    def table(self) -> Table | None:
        """With all its rows, unless they are too many, gone, or no longer those of the fit."""
        sample = self.sample
        if sample is None or self._options is None:
            return sample
        moments, steps = sample.moments, sample.preprocessing
        if moments.seen is None:  # Nothing was wild, so nothing need be looked for.
            steps = replace(steps, blanks_wild=False)
        try:
            rows = encode(self._data, sample.columns, self._options, steps)
        except InputError:
            return sample
        moved = np.abs(rows.mean(axis=0) - moments.mean) > 1e-6 * np.sqrt(moments.C.diagonal())
        if len(rows) != moments.n or moved.any():
            return sample
        return replace(sample, rows=rows if rows.flags.owndata else rows.copy())

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        return type(self), ()

    def __deepcopy__(self, memo: object) -> Self:
        return self
