"""Structural EM (Friedman, 1997), for a table with missing cells and few rows for its columns.

There the reader must place the missing cells by a crude model, whose errors pass for links. The DAG
that the search then finds is a better model. Cells are placed again under it, and the search goes
on. No pair without an edge gains evidence this way, so none pays extra for being seldom seen.
"""

from dataclasses import replace

import numpy as np

from tearless.arrays import Bools, Floats
from tearless.monitor import Monitor
from tearless.scores.coarse import blurred
from tearless.scores.gaussian import Score
from tearless.search.exact import is_quick
from tearless.search.refine import Refined, refine
from tearless.table.missing import expected_moments
from tearless.table.moments import Moments
from tearless.table.table import Table, regular

_ROUNDS = 2
_STEPS = 5  # of EM in each


def completed(table: Table, score: Score, found: Refined, seed: int, monitor: Monitor) -> Refined:
    """What becomes of `found` on the standardised `table`. Other tables leave it as it is."""
    moments = score.moments
    if moments.seen is None or table.lags or 2 * len(moments.C) < moments.n:
        return found
    for _ in range(_ROUNDS):
        for _ in range(_STEPS):
            if monitor.expired():
                return found
            monitor.report("Estimating missing cells", "under the graph")
            mean, C = expected_moments(table.rows, moments.mean, _precision(moments, found.parents))
            placed = regular(replace(moments, mean=mean, C=C, seen=None), table.moments)
            moments = blurred(placed, table)
        score, start = replace(score, moments=moments), found.parents.astype(float)
        restarts = None if is_quick(score) else 0
        again = refine(score, start, restarts=restarts, seed=seed, monitor=monitor)
        found = again._replace(restarts=found.restarts)
    return found


def _precision(moments: Moments, parents: Bools) -> Floats:
    """Of the Gaussian that the DAG fits: each family's precision, less that of its parents."""
    K = np.zeros_like(moments.C)
    for j, own in enumerate(parents.T):
        given = own[moments.owner]
        for sign, columns in (1, given | (moments.owner == j)), (-1, given):
            block = np.ix_(columns, columns)
            C = moments.C[block]
            K[block] += sign * np.linalg.inv(C + np.diag(1e-7 * C.diagonal()))
    return K
