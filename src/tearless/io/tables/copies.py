"""Finding the columns that copy, rescale or relabel an earlier one."""

import numpy as np

from tearless.arrays import Floats
from tearless.table.moments import Moments

# Six significant digits leave a copy this correlated. Deep simulated graphs stay just below it.
_EXACT = 1 - 1e-10
_NEARLY = 0.95  # what is left of that where missing cells were estimated
_PANEL = 256


def find_copies(moments: Moments, rows: Floats) -> dict[int, int]:
    """Each node that is a copy, with the first node that it copies."""
    if moments.n < 4:  # So few rows are on a line by chance.
        return {}
    starts, complete = moments.starts, moments.seen is None
    p = starts[moments.d]
    C = moments.C[:p, :p]
    scale = np.maximum(C.diagonal(), 1e-308) ** -0.5
    copies: dict[int, int] = {}
    for top in range(0, p, _PANEL):
        end = min(top + _PANEL, p)
        R = abs(C[top:end, :end] * scale[:end] * scale[top:end, None])
        alike = (_EXACT if complete else _NEARLY) < R
        if np.count_nonzero(alike) <= end - top:
            continue
        for b in np.flatnonzero(np.tril(alike, top - 1).any(axis=1)):
            j = int(moments.owner[top + b])
            for i in moments.owner[alike[b].nonzero()[0]].tolist():
                if i < j and i not in copies and j not in copies and _copies(moments, rows, i, j):
                    copies[j] = i
    return copies


def _copies(moments: Moments, rows: Floats, i: int, j: int) -> bool:
    """Whether each encoded column of node j is a linear function of node i's."""
    a, b = (np.arange(*moments.starts[k : k + 2]) for k in (i, j))
    if len(a) != len(b):
        return False
    both = np.concatenate([a, b])
    if moments.seen is None:
        C = moments.C[np.ix_(both, both)]
    else:
        X = rows[:, both]
        X = X[~np.isnan(X).any(axis=1)]
        if len(X) < 10:
            return False
        X = (X - X.mean(axis=0)) / np.sqrt(moments.C[both, both])
        C = X.T @ X
    spread, w = np.sqrt(C.diagonal()).clip(1e-300), len(a)
    R = C / spread / spread[:, None]
    explained = (np.linalg.lstsq(R[:w, :w], R[:w, w:])[0] * R[:w, w:]).sum(axis=0)
    return bool((explained > _EXACT**2).all())
