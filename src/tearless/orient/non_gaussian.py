"""Directions from the shape of the noise.

In a linear model the effect's residual is independent of the cause. Turned round, it is only
uncorrelated, unless all noise is Gaussian (Shimizu et al., 2006). But a curved or skewed effect can
look better backwards too. So an arrow is drawn only where its own residual passes for independent,
and no account of the opposite direction, straight or curved, comes close.
"""

from functools import cached_property

import numpy as np

from tearless.arrays import Floats
from tearless.dag.equivalence import Pair, Pattern
from tearless.monitor import Monitor
from tearless.orient.dependence import (
    DEPENDENT,
    FAR_SHAPED,
    INDEPENDENT,
    MARGIN,
    PERHAPS_SHAPED,
    SURELY_SHAPED,
    USUAL,
    backward_misfit,
    jarque_bera,
    misfit,
    residual,
    shapes,
    standard,
)
from tearless.orient.rows import MIN_ROWS, is_smooth, sample
from tearless.table.table import Table

# The lead over a curve the other way. A curved effect mimics a linear one far less easily where
# cause, noise and effect are all surely non-Gaussian.
_CURVE_MARGIN, _CURVE_MARGIN_SURE = 12.0, 3.0
# Far from Gaussian, some lines have an exact curved twin the other way (Zhang and Hyvärinen,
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


class _Evidence:
    """The trials of a pattern's edges, each given the parents that its ends have so far."""

    def __init__(self, table: Table, pattern: Pattern) -> None:
        self.table, self.pattern, self.rows = table, pattern, sample(table)
        self.continuous = {
            j for j, ends in pattern.neighbours.items() if ends and is_smooth(table, j)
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
        if not len(parts) or jarque_bera(parts).max() < PERHAPS_SHAPED:
            return
        forward, backward = (misfit(shapes(parts[k], given), parts[k + 2]) for k in (0, 1))
        self.misfit, loser = sorted([forward, backward])
        if self.misfit < INDEPENDENT and loser > DEPENDENT and self._beats(loser, MARGIN):
            self.lead = backward - forward

    @cached_property
    def beats_curves(self) -> bool:
        """Whether the leading direction still wins when the opposite one may bend."""
        parts, given = self._parts()
        cause, effect, noise = parts[[0, 1, 2] if self.lead > 0 else [1, 0, 3]]
        # A sum of non-Gaussians is never Gaussian (Cramér), so all three should show a shape.
        shaped, lead = jarque_bera(np.array([cause, noise, effect])).min(), abs(self.lead)
        if shaped > FAR_SHAPED and lead > _OVERWHELMING and self.misfit < max(2 * USUAL, lead / 10):
            return True
        rival = backward_misfit(cause, effect, given)
        if shaped > SURELY_SHAPED:
            return self._beats(rival, _CURVE_MARGIN_SURE)
        # What may be Gaussian may be the true cause or noise of a curve, which must then fail.
        return self._beats(rival, _CURVE_MARGIN) and (shaped > PERHAPS_SHAPED or rival > DEPENDENT)

    def _beats(self, rival: float, margin: float) -> bool:
        return rival - self.misfit > margin + max(0.0, self.misfit - USUAL)

    def _parts(self) -> tuple[Floats, Floats]:
        """Standard rows: x, y, what x leaves of y, what y leaves of x; and the other columns.

        There are no rows if too little is left to judge by. They are not kept, to bound the memory.
        """
        V = self.rows.T[self.columns]
        if np.isnan(V.sum()):
            V = V[:, ~np.isnan(V).any(axis=0)]
        if not len(V) or V.shape[1] < MIN_ROWS + len(V):
            return V[:0], V[:0]
        V = standard(V)
        pair = residual(V[:2], V[2:])
        (xx, xy), (_, yy) = (pair @ pair.T / V.shape[1]).tolist()
        if xx * yy - xy * xy <= 1e-16 + 1e-12 * xx * yy:  # Rounding is all the noise there is.
            return V[:0], V[:0]
        return standard(np.array([[1, 0], [0, 1], [-xy / xx, 1], [1, -xy / yy]]) @ pair), V[2:]
