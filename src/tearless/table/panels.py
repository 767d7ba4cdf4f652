"""Working through a large matrix in parts, whose temporaries stay small and in the cache."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tearless.arrays import Ints

BLOCK_CELLS = 2**19
_CELLS = 2**16


def panels(rows: int, width: int) -> list[slice]:
    step = max(_CELLS // max(width, 1), 1)
    return [slice(top, top + step) for top in range(0, rows, step)]


def taken(A: NDArray[Any], rows: Ints, columns: Ints) -> NDArray[Any]:
    """`A[np.ix_(rows, columns)]`, several times as fast."""
    out = np.empty((len(rows), len(columns)), A.dtype)
    for part in panels(len(rows), A.shape[1]):
        A[rows[part]].take(columns, 1, out[part], "wrap")  # The default mode writes twice.
    return out


def block_rows(width: int) -> int:
    """Rows in a block: few enough to stay small, yet enough for matrix products to run well."""
    return max(BLOCK_CELLS // max(width, 1), 2000)
