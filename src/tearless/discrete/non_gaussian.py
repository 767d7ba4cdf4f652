"""Directions from the shape of the noise.

In a linear model the effect's residual is independent of the cause. Turned round, it is only
uncorrelated, unless all noise is Gaussian (Shimizu et al., 2006). But a curved or skewed effect can
look better backwards too. So an arrow is drawn only where its own residual passes for independent,
and no account of the opposite direction, straight or curved, comes close.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from tearless.arrays import Bools, Floats
from tearless.data.basis import splines
from tearless.data.table import Table
from tearless.discrete.dependence import (
    backward_misfit,
    jarque_bera,
    misfit,
    residual,
    shapes,
    standard,
)
from tearless.graph.equivalence import Pair, Pattern
from tearless.monitor import Monitor

_MIN_ROWS = 100
_MAX_ROWS = 50_000
# A value that fills more of a column marks it as censored or discrete, whatever its type says.
# So a count is still known for one once a change of units has made fractions of it.
_MAX_TIES = 0.02
_SPLINES = 8  # per parent, in a curve

# Bounds on the Jarque-Bera statistic.
_NO_SIGN_OF_SHAPE = 5.0
_PERHAPS_SHAPED = 8.0
_SURELY_SHAPED = 20.0

# Bounds on misfits. A difference between two is twice a log likelihood ratio.
_USUAL = 12.0  # What a true model's misfit exceeds this by is added to the margins.
_INDEPENDENT = 40.0
_DEPENDENT = 28.0
_MARGIN = 14.0  # over the straight line the other way
# Over a curve the other way. A curved effect mimics a linear one far more easily where only one
# of cause and noise is non-Gaussian.
_CURVE_MARGIN_BOTH, _CURVE_MARGIN_ONE = 3.0, 12.0
# With both non-Gaussian, some lines have an exact curved twin the other way (Zhang and Hyvärinen,
# 2009): the difference of two exponentials does. Past this lead the simpler account stands.
_OVERWHELMING = 80.0


def orient_by_noise(table: Table, pattern: Pattern, monitor: Monitor) -> list[Pair]:
    """Direct the undecided edges that the noise decides, the clearest first. Returns the arrows."""
    evidence = _Evidence(table, pattern)
    arrows: list[Pair] = []
    while True:
        settled = len(arrows)
        links = (link for link in pattern.undecided() if not monitor.expired())
        for link in sorted(links, key=lambda link: -abs(evidence.trial(*link).lead)):
            for u, v in (link, link[::-1]):
                if v in pattern.neighbours[u] and not monitor.expired() and evidence.decides(u, v):
                    arrows += pattern.orient([(u, v)])
        # New arrows give other edges new parents to adjust for.
        if len(arrows) == settled:
            return arrows


def borne_out(table: Table, parents: Bools, edges: list[Pair]) -> list[Pair]:
    """Those of the DAG's `edges` that the noise lets a curve direct.

    Curves are compared under a Gaussian likelihood. But with a discrete end, or other noise, even a
    straight effect bends when seen backwards, and that likelihood then prefers the wrong way.
    So unless cause and noise pass for Gaussian, the opposite direction must clearly fit worse.
    """
    if table.moments.n < len(table.rows):  # a resample, whose copies of a row would look like ties
        _, first = np.unique(np.nan_to_num(table.rows), axis=0, return_index=True)
        table = replace(table, rows=table.rows[np.sort(first)])
    return [(i, j) for i, j in edges if _bears_out(table, parents, i, j)]


def _bears_out(table: Table, parents: Bools, i: int, j: int) -> bool:
    if not (_smooth(table, i) and _smooth(table, j)):
        return False
    rows, owner = _sample(table), table.moments.owner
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
    if jarque_bera(np.array([cause, noise])).max() < _NO_SIGN_OF_SHAPE:
        return True
    line = misfit(shapes(effect, given), residual(cause, effect[None]))
    backward = min(line, backward_misfit(cause, effect, given))
    return backward > max(_DEPENDENT, misfit(shapes(cause, given), noise) + _MARGIN)


def _sample(table: Table) -> Floats:
    return table.rows[:: 1 + (len(table.rows) - 1) // _MAX_ROWS]


def _smooth(table: Table, j: int) -> bool:
    x = _sample(table)[:, table.moments.starts[j]]
    x = np.sort(x[~np.isnan(x)])
    run = max(1, int(_MAX_TIES * len(x)))
    return table.columns[j].kind == "continuous" and bool((x[run:] > x[:-run]).all())


class _Evidence:
    """The trials of a pattern's edges, each given the parents that its ends have so far."""

    def __init__(self, table: Table, pattern: Pattern) -> None:
        self.table, self.pattern, self.rows = table, pattern, _sample(table)
        self.continuous = {
            j for j, ends in pattern.neighbours.items() if ends and _smooth(table, j)
        }
        self.trials: dict[tuple[int, ...], _Trial] = {}

    def decides(self, u: int, v: int) -> bool:
        """Whether u -> v. A third node, undecided with both, may be their cause or their effect.

        So the verdict must hold with and without those nodes, unless u also precedes them all, or
        v follows them all.
        """
        third = self.pattern.neighbours[u] & self.pattern.neighbours[v]
        if self._says(u, v, False):
            return self._says(u, v, True) or all(self._says(u, k, False) for k in third)
        return all(self._says(k, v, True) for k in (u, *third))

    def trial(self, i: int, j: int, with_third: bool = False) -> "_Trial":
        parents, neighbours = self.pattern.parents, self.pattern.neighbours
        given = parents[i] | parents[j] | (neighbours[i] & neighbours[j] if with_third else set())
        nodes = (i, j, *sorted(given)) if {i, j} <= self.continuous else ()
        if nodes not in self.trials:
            starts = self.table.moments.starts
            columns = [c for k in nodes for c in range(starts[k], starts[k + 1])]
            self.trials[nodes] = _Trial(self.rows, columns)
        return self.trials[nodes]

    def _says(self, u: int, v: int, with_third: bool) -> bool:
        trial = self.trial(min(u, v), max(u, v), with_third)
        return trial.lead * (v - u) > 0 and trial.beats_curves


class _Trial:
    """Two columns against each other, once the other columns are regressed out.

    `lead` is by how much the first fits better as the cause than as the effect. It is negative if
    the second does, and 0 unless one direction passes for independent and the other clearly fails.
    """

    def __init__(self, rows: Floats, columns: list[int]) -> None:
        self.rows, self.columns = rows, columns
        self.lead = self.misfit = 0.0
        parts, given = self._parts()
        if not len(parts) or jarque_bera(parts).max() < _PERHAPS_SHAPED:
            return
        forward, backward = (misfit(shapes(parts[k], given), parts[k + 2]) for k in (0, 1))
        self.misfit, loser = sorted([forward, backward])
        if self.misfit < _INDEPENDENT and loser > _DEPENDENT and self._beats(loser, _MARGIN):
            self.lead = backward - forward

    @cached_property
    def beats_curves(self) -> bool:
        """Whether the leading direction still wins when the opposite one may bend."""
        parts, given = self._parts()
        cause, effect, noise = parts[[0, 1, 2] if self.lead > 0 else [1, 0, 3]]
        # A sum of non-Gaussians is never Gaussian (Cramér): such an effect is more likely a cause.
        shaped = jarque_bera(np.array([cause, noise, effect]))
        both = shaped[:2].min() > _SURELY_SHAPED and shaped[2] > _PERHAPS_SHAPED
        lead = abs(self.lead)
        if both and lead > _OVERWHELMING and self.misfit < max(2 * _USUAL, lead / 10):
            return True
        margin = _CURVE_MARGIN_BOTH if both else _CURVE_MARGIN_ONE
        return self._beats(backward_misfit(cause, effect, given), margin)

    def _beats(self, rival: float, margin: float) -> bool:
        return rival - self.misfit > margin + max(0.0, self.misfit - _USUAL)

    def _parts(self) -> tuple[Floats, Floats]:
        """Standard rows: x, y, what x leaves of y, what y leaves of x; and the other columns.

        There are no rows if too little is left to judge by. They are not kept, to bound the memory.
        """
        V = self.rows.T[self.columns]
        if np.isnan(V.sum()):
            V = V[:, ~np.isnan(V).any(axis=0)]
        if not len(V) or V.shape[1] < _MIN_ROWS + len(V):
            return V[:0], V[:0]
        V = standard(V)
        pair = residual(V[:2], V[2:])
        (xx, xy), (_, yy) = (pair @ pair.T / V.shape[1]).tolist()
        if xx * yy - xy * xy <= 1e-16 + 1e-12 * xx * yy:  # Rounding is all the noise there is.
            return V[:0], V[:0]
        return standard(np.array([[1, 0], [0, 1], [-xy / xx, 1], [1, -xy / yy]]) @ pair), V[2:]
