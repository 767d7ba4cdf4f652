"""Names for the array types, and the true cells of a mask."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]


def cells(mask: Bools) -> tuple[Ints, Ints]:
    """`mask.nonzero()`, which NumPy does ten times as fast in one dimension."""
    if mask.flags.fnc:  # Transposing it would take longer than sorting the answer.
        columns, rows = cells(mask.T)
        return rows[order := rows.argsort(kind="stable")], columns[order]
    return np.divmod(np.flatnonzero(mask), mask.shape[1] or 1)
