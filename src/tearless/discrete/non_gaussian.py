"""Directions from the shape of the noise.

In a linear model the effect's residual is independent of the cause. Turned round, it is only
uncorrelated, unless all noise is Gaussian (Shimizu et al., 2006). But a curved or skewed effect can
look better backwards too. So an arrow is drawn only where its own residual passes for independent,
and no account of the opposite direction, straight or curved, comes close.
"""

from collections.abc import Iterator
from functools import cache, cached_property

import numpy as np

from tearless.arrays import Floats
from tearless.data.table import Table
from tearless.discrete.dependence import (
    jarque_bera,
    misfit,
    normal_scores,
    residual,
    shapes,
    standard,
)
from tearless.graph.equivalence import Pair, Pattern

_MIN_ROWS = 100
_MAX_ROWS = 50_000
_MAX_TIES = 0.2  # A value that fills more of a column marks it as censored or discrete.

# Bounds on the Jarque-Bera statistic.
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
_CURVE_FREEDOM = 3.0  # what fitting a curve takes off a misfit by chance


def orient_by_noise(table: Table, pattern: Pattern) -> list[Pair]:
    """Direct the undecided edges that the noise decides, the clearest first. Returns the arrows."""
    rows = table.rows[:: 1 + (len(table.rows) - 1) // _MAX_ROWS]
    starts = table.moments.starts.tolist()

    @cache
    def continuous(j: int) -> bool:
        if table.columns[j].kind != "continuous":
            return False
        x = np.sort(rows[~np.isnan(rows[:, starts[j]]), starts[j]])
        run = int(_MAX_TIES * len(x))
        return len(x) >= _MIN_ROWS and bool((x[run:] > x[:-run]).all())

    @cache
    def trial(i: int, j: int, given: frozenset[int]) -> "_Trial":
        columns = [c for k in (i, j, *sorted(given)) for c in range(starts[k], starts[k + 1])]
        return _Trial(rows, columns)

    def trials(i: int, j: int) -> Iterator["_Trial"]:
        known = frozenset(pattern.parents[i] | pattern.parents[j])
        yield trial(i, j, known)
        # A node that is undecided with both may confound them or be their common effect.
        if third := pattern.neighbours[i] & pattern.neighbours[j]:
            yield trial(i, j, known | third)

    def lead(i: int, j: int) -> float:
        """The lesser lead of the trials, if they agree."""
        leads = []
        for each in trials(i, j):
            leads.append(each.lead)
            if each.lead * leads[0] <= 0:
                return 0.0
        return min(leads, key=abs)

    arrows: list[Pair] = []
    while True:
        links = [link for link in pattern.undecided() if all(map(continuous, link))]
        settled = len(arrows)
        for i, j in sorted(links, key=lambda link: -abs(lead(*link))):
            if (
                j in pattern.neighbours[i]
                and lead(i, j)
                and all(t.beats_curves for t in trials(i, j))
            ):
                arrows += pattern.orient([(i, j) if lead(i, j) > 0 else (j, i)])
        # New arrows give other edges new parents to adjust for.
        if len(arrows) == settled:
            return arrows


class _Trial:
    """Two columns against each other, once the other columns are regressed out.

    `lead` is by how much the first fits better as the cause than as the effect. It is negative if
    the second does, and 0 unless one direction passes for independent and the other clearly fails.
    """

    def __init__(self, rows: Floats, columns: list[int]) -> None:
        self.rows, self.columns = rows, columns
        self.lead = self.misfit = 0.0
        if (parts := self._parts()) is None or jarque_bera(parts).max() < _PERHAPS_SHAPED:
            return
        forward, backward = map(misfit, map(shapes, parts[:2]), parts[2:])
        self.misfit, loser = sorted([forward, backward])
        if self.misfit < _INDEPENDENT and loser > _DEPENDENT and self._beats(loser, _MARGIN):
            self.lead = backward - forward

    @cached_property
    def beats_curves(self) -> bool:
        """Whether the leading direction still wins when the opposite one may bend."""
        parts = self._parts()
        assert parts is not None
        cause, effect, noise = parts[[0, 1, 2] if self.lead > 0 else [1, 0, 3]]
        # A sum of non-Gaussians is never Gaussian (Cramér): such an effect is more likely a cause.
        both = jarque_bera(np.array([cause, noise, effect])).min() > _SURELY_SHAPED
        if both and abs(self.lead) > _OVERWHELMING and self.misfit < 2 * _USUAL:
            return True
        margin = _CURVE_MARGIN_BOTH if both else _CURVE_MARGIN_ONE

        z_cause, z_effect = standard(np.array([normal_scores(cause), normal_scores(effect)]))
        F, Fz = shapes(effect), shapes(z_effect)
        hinges = np.abs(effect - np.quantile(effect, [0.05, 0.25, 0.5, 0.75, 0.95])[:, None])
        curve = np.vstack([F, hinges - hinges.mean(axis=1, keepdims=True)])
        rivals = (
            misfit(F, residual(cause, curve)) + _CURVE_FREEDOM,  # a curve, plus noise
            misfit(F, residual(z_cause, F[:1])),  # a line plus noise, seen on another scale
            misfit(Fz, residual(z_cause, Fz[:1])),  # both seen on other scales
        )
        return self._beats(min(rivals), margin)

    def _beats(self, rival: float, margin: float) -> bool:
        return rival - self.misfit > margin + max(0.0, self.misfit - _USUAL)

    def _parts(self) -> Floats | None:
        """Standard rows: x, y, what x leaves of y, and what y leaves of x. None if too little."""
        V = self.rows.T[self.columns]
        if np.isnan(V.sum()):
            V = V[:, ~np.isnan(V).any(axis=0)]
        if V.shape[1] < _MIN_ROWS + len(V):
            return None
        V = standard(V)
        pair = residual(V[:2], V[2:]) if len(V) > 2 else V
        (xx, xy), (_, yy) = (pair @ pair.T / V.shape[1]).tolist()
        if xx * yy - xy * xy <= 1e-16 + 1e-12 * xx * yy:  # Rounding is all the noise there is.
            return None
        return standard(np.array([[1, 0], [0, 1], [-xy / xx, 1], [1, -xy / yy]]) @ pair)
