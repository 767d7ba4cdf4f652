"""A column of a few levels: a table of counts or a logit, whichever has the better evidence.

A table holds any interaction. A logit needs fewer rows, and takes numbers as they are. Where the
levels have an order, one effect may move them all (the logit of adjacent categories).
"""

from functools import cached_property
from math import inf

import numpy as np

from tearless.arrays import Floats
from tearless.dag.record import Shape
from tearless.mechanisms.laws import Levels, Table
from tearless.mechanisms.predictors import frozen
from tearless.scores.design import Design
from tearless.scores.glm import MOST_COEFFICIENTS, Glm
from tearless.scores.newton import Outcome
from tearless.scores.probes import Probes
from tearless.scores.sample import Sample
from tearless.scores.score import Family, Fitted, Parents
from tearless.scores.tables import Cells, Codes, Dirichlet

_MOST_LINES = 200  # of a logit with many outputs
_MOST_COUNTS = 4096  # of a table that is counted against every other node
_OVERHEAD = 1e5


class LevelsScore:
    """y takes these `values`. With `straight`, it is always a logit of straight effects."""

    def __init__(
        self,
        sample: Sample,
        codes: Codes,
        y: Floats,
        values: Floats,
        probes: Probes,
        *,
        ordered: bool = False,
        straight: bool = False,
    ) -> None:
        self.sample, self.codes, self.probes, self.straight = sample, codes, probes, straight
        self.values = values
        self.y, L = self.values.searchsorted(y), len(self.values)
        self.tables, self.ordered = Dirichlet(codes, self.y), ordered and L > 2
        # Orthonormal contrasts, so that the prior treats all levels alike. The first is the trend.
        # Without an order the levels go by their sizes, so that their labels change nothing.
        places = (
            np.arange(L) if self.ordered else np.bincount(self.y).argsort(kind="stable").argsort()
        )
        trend = values / np.ptp(values) if self.ordered else np.arange(L)
        Q = np.linalg.qr(np.column_stack([np.ones(L), trend - trend.mean()]), "complete")[0]
        Q[:, 1:2] *= np.sqrt(L / 2) if self.ordered else 1.0  # as large as with two levels
        self.contrasts = np.ascontiguousarray(Q[places, 1:])
        self.forms = [1] * self.ordered + [L - 1] * (L > 1)
        # Counting finds the discrete parents, and a score test finds a trend.
        nodes = probes.nodes
        self.counted = np.flatnonzero(sample.discrete & sample.usable)
        self.trends = probes if self.ordered else probes.among(nodes[sample.bends[nodes]])

    def describe(self, parents: Parents) -> Family:
        sample, cells = self.sample, self.tables.cells(parents)
        logit, work = self._logit(parents, cells, inf if self.straight else cells.cost)
        winner = logit if logit and (self.straight or logit.cost < cells.cost) else None
        cost, on_rows = (winner or cells).cost, winner and winner.design.rows is None
        work += _OVERHEAD + sample.n * (10 + len(parents))

        counts = not on_rows and cells.counts.size <= _MOST_COUNTS
        worth, more = self._tests(self.trends if counts else self.probes, parents, cells, winner)
        if counts:
            costs, gains = self.tables.with_each(self.counted, cells)
            # One effect in all cells is to be had only by a logit.
            gains -= logit.cost - cost if logit else inf if len(parents) > 1 else 0.0
            worth[self.counted] = np.maximum(np.maximum(cost - costs, gains), worth[self.counted])
            more += self.codes.indicators.shape[1] * (sample.n / 20 + 8 * cells.counts.size)
        if winner:
            worth[list(parents)] = winner.needs()
        elif parents:
            worth[list(parents)] = self.tables.without_each(parents, cells) - cost
        return Family(cost, worth, work + more)

    def fit(self, parents: Parents) -> Fitted:
        cells, values = self.tables.cells(parents), tuple(self.values.tolist())
        logit, _ = self._logit(parents, cells, inf)
        if logit and (self.straight or logit.cost < cells.cost):
            return Fitted(Levels(values, logit.predictor()), logit.shapes())
        prior, N = self.tables.prior[cells.strength], cells.counts
        seen = list(map(tuple, self.codes.codes[list(parents)].T[cells.firsts].tolist()))
        order = sorted(range(len(seen)), key=seen.__getitem__)  # The rows' order must not show.
        shares = np.vstack([N[order], N.sum(axis=0)]) + prior
        shares /= shares.sum(axis=1, keepdims=True)
        cuts = tuple(tuple(self.codes.cuts[i].tolist()) for i in parents)
        law = Levels(values, table=Table(cuts, tuple(sorted(seen)), frozen(shares)))
        if logit and logit.cost < cells.cost + 2 * self.sample.price:
            return Fitted(law, logit.shapes())
        alone: Shape = "curve" if self.sample.bends[list(parents)].any() else "straight"
        return Fitted(law, ("interaction" if len(parents) > 1 else alone,) * len(parents))

    def _logit(self, parents: Parents, cells: Cells, bar: float) -> tuple[Glm | None, float]:
        """The best logit, unless none can cost less than `bar`, and the work of finding it."""
        sample, best, work, L = self.sample, None, 0.0, len(self.values)
        tabular = all(sample.discrete[i] for i in parents)
        trends = self.ordered or any(sample.bends[i] for i in parents)
        if not (self.straight or len(parents) > 1 or (parents and trends)):
            return None, 0.0  # It would be the table under another prior.
        design = Design(sample, parents, cells.firsts if tabular else None)
        lines = sum(basis.straight for basis in design.bases)
        for outputs in self.forms:
            # On its cells no logit fits better than the table, and each coefficient has a cost.
            hopeless = tabular and cells.closest + 3 * (outputs * lines + L - 1) > bar
            too_many = lines > (_MOST_LINES if outputs > 1 else MOST_COEFFICIENTS)
            if self.straight or not (hopeless or too_many):
                Y = cells.counts.T.astype(float) if tabular else self._indicators
                fit = Glm.straight(design, Outcome(Y, self.contrasts, outputs))
                best, work = best if best and best.cost < fit.cost else fit, work + fit.work
        if best and not (tabular or self.straight):
            best = best.refined()
            work += best.work
        return best, work

    @cached_property
    def _indicators(self) -> Floats:
        return np.eye(len(self.values)).take(self.y, axis=1)

    def _tests(
        self, probes: Probes, parents: Parents, cells: Cells, logit: Glm | None
    ) -> tuple[Floats, float]:
        """The `probes` of the residuals of the logit, or else of the table."""
        if not (len(probes.nodes) and self.forms):
            return np.full(self.sample.m, -inf), 0.0
        if logit and logit.design.rows is None:
            return probes.worth(logit.design, logit.residuals())
        S = self.contrasts.T[: logit.outcome.outputs if logit else self.forms[0]]
        means = logit.mean if logit else cells.counts.T
        R = S.take(self.y, axis=1) - (S @ means / means.sum(axis=0)).take(cells.of_row, axis=1)
        return probes.worth(Design(self.sample, parents), R)
