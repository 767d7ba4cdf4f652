"""Structural EM (Friedman, 1997), for a table with missing cells and few rows for its columns.

There the reader must place the missing cells by a crude model, whose errors pass for links. The DAG
that the search then finds is a better model. Cells are placed again under it, and the search goes
on. No pair without an edge gains evidence this way, so none pays extra for being seldom seen.
"""

from dataclasses import replace

from tearless.scores.coarse import blurred
from tearless.scores.gaussian import Gaussian
from tearless.scores.score import Scores
from tearless.search.effort import Effort, Refined
from tearless.search.exact import is_quick
from tearless.search.refine import refine
from tearless.search.starts import from_weights
from tearless.table.missing import expected_moments
from tearless.table.table import Table, regular

_ROUNDS = 2
_STEPS = 5  # of EM in each


def completed(table: Table, score: Gaussian, found: Refined, effort: Effort) -> Refined:
    """What becomes of `found` on the standardised `table`. Other tables leave it as it is."""
    moments, monitor = score.moments, effort.monitor
    if moments.seen is None or table.lags or 2 * len(moments.C) < moments.n:
        return found
    for _ in range(_ROUNDS):
        for _ in range(_STEPS):
            if monitor.expired():
                return found
            monitor.report("Estimating missing cells", "under the graph")
            mean, C = expected_moments(table.rows, moments.mean, moments.precision(found.parents))
            placed = regular(replace(moments, mean=mean, C=C, seen=None), table.moments)
            moments = blurred(placed, table)
        score, start = replace(score, moments=moments), found.parents.astype(float)
        restarts = None if is_quick(Scores(score)) else 0
        again = refine(Scores(score), [from_weights(start)], effort._replace(restarts=restarts))
        found = again._replace(restarts=found.restarts)
    return found
