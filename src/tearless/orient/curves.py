"""Which of the arrows that a curve suggests can be trusted, given the shape of the noise.

Curves are compared under a Gaussian likelihood. But with a discrete end, or other noise, even a
straight effect bends when seen backwards, and that likelihood then prefers the wrong way.
So unless cause and noise pass for Gaussian, the opposite direction must clearly fit worse.
"""

import numpy as np

from tearless.arrays import Bools, Floats
from tearless.dag.equivalence import Pair
from tearless.orient.dependence import (
    DEPENDENT,
    MARGIN,
    NO_SIGN_OF_SHAPE,
    backward_misfit,
    jarque_bera,
    misfit,
    residual,
    shapes,
    standard,
)
from tearless.orient.rows import is_smooth, sample, without_copies
from tearless.table.basis import splines
from tearless.table.table import Table

_SPLINES = 8  # per parent


def borne_out(table: Table, parents: Bools, edges: list[Pair]) -> list[Pair]:
    """Those of the DAG's `edges` that the noise lets a curve direct."""
    table = without_copies(table)
    return [(i, j) for i, j in edges if _bears_out(table, parents, i, j)]


def _bears_out(table: Table, parents: Bools, i: int, j: int) -> bool:
    if not (is_smooth(table, i) and is_smooth(table, j)):
        return False
    rows, owner = sample(table), table.moments.owner
    inputs = parents[owner][:, [i, j]]
    rows = rows[~np.isnan(rows[:, inputs.any(axis=1) | (owner == j)]).any(axis=1)]
    if len(rows) <= _SPLINES * inputs.sum() + 2:
        return False

    def curves(columns: Bools) -> Floats:
        bases = [splines(v, _SPLINES).T for v in standard(rows.T[columns])]
        return standard(np.vstack([np.empty((0, len(rows))), *bases]))

    ends, given = standard(rows.T[table.moments.starts[[i, j]]]), curves(inputs[:, 0])
    cause, effect = standard(residual(ends, given))
    noise = standard(residual(ends[1], curves(inputs[:, 1])))
    if jarque_bera(np.array([cause, noise])).max() < NO_SIGN_OF_SHAPE:
        return True
    line = misfit(shapes(effect, given), residual(cause, effect[None]))
    backward = min(line, backward_misfit(cause, effect, given))
    return backward > max(DEPENDENT, misfit(shapes(cause, given), noise) + MARGIN)
