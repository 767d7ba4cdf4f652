"""Values for missing cells that follow the columns' own models.

A Gaussian's guess would put them off a curve, and the misfit would pass for links.
"""

from collections.abc import Mapping

import numpy as np
from numpy.random import Generator

from tearless.arrays import Bools, Floats
from tearless.mechanisms import Mechanism
from tearless.mechanisms.laws import nearest
from tearless.table.table import Table, filled, values_of

_DRAWS, _SWEEPS = 12, 3


def first_guess(table: Table) -> tuple[Floats, Bools]:
    """A row of values for each node, and which were missing.

    Such a cell gets the value of its column that is nearest to its mean given the rest of its row.
    """
    values = values_of(table, table.rows)
    gaps, starts = np.isnan(values), table.moments.starts
    means = filled(table) if gaps.any() else table.rows
    for i in np.flatnonzero(gaps.any(axis=1)):
        mean, seen = means[gaps[i], starts[i] : starts[i + 1]], np.unique(values[i, ~gaps[i]])
        if mean.shape[1] > 1:
            values[i, gaps[i]] = np.column_stack([1 - mean.sum(axis=1), mean]).argmax(axis=1)
        else:
            values[i, gaps[i]] = seen[nearest(seen, mean[:, 0])] if len(seen) else 0.0
    return values, gaps


def redrawn(
    values: Floats, gaps: Bools, mechanisms: Mapping[int, Mechanism], rng: Generator
) -> Floats:
    """The values after some sweeps of a Gibbs sampler over the gaps. Lagged cells stay.

    A cell's own mechanism proposes values, and its children's choose among them and the last one.
    """
    X = values.T.copy()
    children = {j: [k for k, m in mechanisms.items() if j in m.parents] for j in mechanisms}
    for j in [j for j in mechanisms if gaps[j].any()] * _SWEEPS:
        rows = np.flatnonzero(gaps[j])
        trials, seen = np.tile(X[rows], (_DRAWS + 1, 1)), values[j, ~gaps[j]]
        drawn = mechanisms[j].sample(trials[len(rows) :], rng)
        trials[len(rows) :, j] = (
            drawn.clip(seen.min(initial=np.inf), seen.max(initial=-np.inf)) if len(seen) else drawn
        )
        lots = rng.gumbel(size=len(trials))
        for k in children[j]:
            lots += mechanisms[k].log_prob(trials, trials[:, k])
        chosen = lots.reshape(-1, len(rows)).argmax(axis=0)
        X[rows, j] = trials[chosen * len(rows) + np.arange(len(rows)), j]
    return np.ascontiguousarray(X.T)
