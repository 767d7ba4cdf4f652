"""Whether a few hidden factors explain a table better than edges do, and the DAG given them.

This is structural EM (Friedman, 1997): fit the factors beside a DAG, search on the moments that
they leave, and so on. A table whose DAG leaves no trace of a factor pays only for that one test.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from math import sqrt
from typing import NamedTuple

import numpy as np

from tearless.arrays import Bools, cells
from tearless.scores.factors import (
    Factored,
    Scoring,
    components,
    fit,
    is_a_curve,
    leading,
    past_scores,
)
from tearless.scores.gaussian import Gaussian
from tearless.scores.latent import Latent
from tearless.scores.lines import Lines
from tearless.scores.score import Scores
from tearless.search import starts
from tearless.search.effort import Effort, Refined
from tearless.search.refine import WIDE, refine
from tearless.search.search import Search
from tearless.table.table import Table

_COLUMNS_A_FACTOR = 4  # at least
_LEAST_COLUMNS, _MOST_FACTORS = 6, 12
_LEAST_ROWS = 50
_LEAST_GAIN, _MARGIN = 3.0, 4.0  # edges' worth, which the factors must save, and each one more
_DECISIVE = 0.25  # edges a column
_BESIDE_CURVES = 0.25  # of the edges that curves spare, which factors must spare too
_MOST_LEVERAGE = 0.8
_CROWDED = 3.5  # edges a column, from which a suspect DAG is worth the restarts
_ROUNDS = 10
# Dear edges at first leave the factors what is theirs. These are multiples of the price.
_COOLING = 8.0, 4.0, 2.0
_HOPS, _MOST_HOPPING = 16, 40  # restarts in vain, and the columns up to which any are needed


class Found(NamedTuple):
    rank: int
    score: Gaussian  # of the columns given the factors
    refined: Refined


def is_suspect(score: Gaussian, dag: Bools) -> bool:
    """Whether the DAG is too full to test, or its residuals are more correlated than by chance."""
    moments = score.moments
    if moments.d < _LEAST_COLUMNS or moments.n < _LEAST_ROWS:
        return False
    lines, q, total = Lines(moments, dag), moments.starts[moments.d], 0.0
    for _, own, r in lines.correlations_in_parts():
        squares = r[:, :q] ** 2
        if moments.seen is not None:
            squares *= moments.seen[np.ix_(moments.owner[own], moments.owner[:q])]
        total += squares.sum() - squares.trace(own.start)
    pairs = q * (q - 1) / 2
    free = pairs - (lines.sources < q).sum()
    excess = (moments.n - 1) * total / 2 - free
    return bool(2 * free < pairs or excess > max(3 * sqrt(2 * free), 2 * score.least_gain))


def is_overtaken(score: Gaussian, effort: Effort, dag: Bools) -> bool:
    """Whether factors save more edges than further search of this DAG ever would."""
    if not is_suspect(score, dag):
        return False
    explorer = _Explorer(score, effort)
    start = fit(explorer.empty, components(explorer.empty, explorer.likely_rank()), 3)
    return explorer.gain(explorer.step(start), dag) > _DECISIVE * score.moments.d


def with_factors(
    table: Table,
    score: Gaussian,
    dag: Bools,
    curved: Iterable[tuple[Gaussian, Bools]],
    rank: int | None,
    effort: Effort,
) -> Found | None:
    """With so many factors, or else as many as beat the `dag`, if any do.

    The `score` is that of the standardised `table`. Nothing is sought if one of the `curved`
    scores, with its own DAG, leaves no trace of a factor.
    """
    effort.monitor.report("Looking for hidden factors")
    explorer = _Explorer(score, effort)
    if rank:
        best = explorer.hopped(explorer.of_rank(rank, dag))
    else:
        best = explorer.of_best_rank(dag)
        hopeful = explorer.gain(best, dag) > _LEAST_GAIN or dag.sum() > _CROWDED * len(dag.T)
        if not hopeful:
            return None
        spared = 0  # edges, by curves, which a graph with factors must do without
        for bent, its_dag in curved:
            if not is_suspect(bent, its_dag):
                return None
            spared = max(spared, int(dag.sum() - its_dag.sum()))
        best = explorer.polished(best, dag)
        slight = dag.sum() - best.parents.sum() < _BESIDE_CURVES * spared
        if (spared and slight) or not explorer.wins(best, dag) or is_a_curve(table, best):
            return None
    rated = [column.kind in ("ordinal", "binary") for column in table.columns]
    if any(rated) and len(table.rows) and not score.equal_noise:
        # A cut hides part of a cause, and that part is no factor.
        cuts = Latent(table, score, np.tile(rated, table.lags + 1)).hidden
        explorer = _Explorer(cuts, effort)
        best = explorer.of_rank(len(best.G), best.parents)
        rival = refine(Scores(cuts), [starts.from_dag(dag)], effort).parents
        if not (rank or explorer.wins(best, rival)):
            return None
    if table.lags:
        explorer, best = explorer.without_past(best)
    moments = best.scoring.given(explorer.moments)
    given = replace(explorer.score, moments=moments, pooled=score.pooled)
    return Found(len(best.G), given, refine(Scores(given), [starts.from_dag(best.parents)], effort))


class _Explorer:
    """Models with factors under one score. Costs are counted in edges."""

    def __init__(self, score: Gaussian, effort: Effort) -> None:
        self.score = replace(score, pooled=np.zeros_like(score.pooled))
        self.moments, self.effort = score.moments, effort
        self.rng = np.random.default_rng(effort.seed)
        self.most = min(self.moments.d // _COLUMNS_A_FACTOR, _MOST_FACTORS)
        # Ranks differ by more on a wider table, and a search of the best one follows.
        self.tolerance = 0.1 * max(self.moments.d / _MOST_HOPPING, 1) ** 2
        self.cost = cache(self._cost)
        self.empty = Lines(self.moments, score.constraints.required)

    def likely_rank(self) -> int:
        """Where the spectrum drops most (Ahn and Horenstein, 2013). That takes many columns."""
        if self.moments.d <= WIDE:
            return 1
        values = leading(self.empty.correlations, self.most + 1)[0][::-1]
        return 1 + int(np.argmax(values[:-1] / values[1:]))

    def of_best_rank(self, dag: Bools) -> Factored:
        d, tried = self.moments.d, [self.of_rank(self.likely_rank(), dag)]
        while len(tried[0].G) > 1 and self.lead(fewer := self.narrowed(tried[0]), dag) > self.lead(
            tried[0], dag
        ):
            tried = [fewer]
        while (rank := len(tried[-1].G)) < self.most and not self.effort.monitor.expired():
            gains = [self.gain(model, dag) for model in tried]
            # The first of several factors may explain too little to show, but their edges do.
            crowded = rank < 3 and dag.sum() > (rank + 1) * d
            if not (crowded or gains[-1] > max([0, *gains[:-1]])):
                break
            tried.append(self.of_rank(rank + 1, tried[-1].parents))
        # A higher rank has more to gain from the restarts, so it pays only half its margin yet.
        return min(tried, key=lambda model: self.cost(model) + _MARGIN / 2 * len(model.G))

    def polished(self, best: Factored, dag: Bools) -> Factored:
        tried = [best := self.hopped(best)]
        while self.moments.d <= _MOST_HOPPING and len(best.G) < self.most and not self.fits(best):
            hopeful = self.lead(best, dag) > 0 or (
                len(best.G) < 3 and dag.sum() > _CROWDED * len(dag.T)
            )
            richer = self.hopped(self.widened(best)) if hopeful else best
            if self.gain(richer, dag) <= self.gain(best, dag):
                break
            tried.append(best := richer)
        if len(tried) > 1:  # A spare factor may only have opened the way.
            tried.append(self.hopped(self.narrowed(best)))
        return max(tried, key=lambda model: self.lead(model, dag))

    def narrowed(self, model: Factored) -> Factored:
        """Without the factor that the columns tell least of."""
        lines, (K, V) = Lines(self.moments, model.parents), model.scoring
        R = np.linalg.eigh(V)[1][:, :-1]
        return self.climbed(fit(lines, Scoring(K @ R, R.T @ V @ R)))

    def widened(self, model: Factored) -> Factored:
        """With one more factor, which starts from what the others leave."""
        K, V = components(Lines(model.scoring.given(self.moments), model.parents), 1)
        start = Scoring(np.hstack([model.scoring.K, K]), V.item() * np.eye(len(model.G) + 1))
        return self.climbed(fit(Lines(self.moments, model.parents), start), _COOLING)

    def of_rank(self, rank: int, dag: Bools) -> Factored:
        """The better of two starts: from no edges, and from this DAG."""
        lines = Lines(self.moments, dag)
        fresh = self.climbed(fit(self.empty, components(self.empty, rank), 3), _COOLING)
        return min(fresh, self.climbed(fit(lines, components(lines, rank))), key=self.cost)

    def hopped(self, best: Factored) -> Factored:
        """Few columns leave the factors loose, and EM many places to stop. So shake the best
        model, every other time without half its edges, until that stops helping."""
        r, patience = len(best.G), _HOPS * (self.moments.d <= _MOST_HOPPING)
        wider = components(self.empty, min(2 * r + 1, self.moments.d))
        for hop in range(5 * _HOPS):
            if hop >= patience or self.effort.monitor.expired() or self.fits(best):
                break
            K = wider.K @ self.rng.normal(size=(len(wider.V), r)) / sqrt(len(wider.V))
            kept = best.parents & (self.rng.random(best.parents.shape) < 0.5 * (hop % 2 + 1))
            lines = Lines(self.moments, kept | self.score.constraints.required)
            start = Scoring(best.scoring.K + 0.7 * K, wider.V[:r, :r])
            found = self.climbed(fit(lines, start, 2), _COOLING)
            if self.cost(found) < self.cost(best) - 0.5:
                best, patience = found, hop + 1 + _HOPS
        return best

    def without_past(self, best: Factored) -> tuple["_Explorer", Factored]:
        """A lagged cause carries the factors of its own step, which are taken out too."""
        for _ in range(2):
            moments = past_scores(self.moments, best.scoring).given(self.moments)
            rest = _Explorer(replace(self.score, moments=moments), self.effort)
            best = rest.climbed(fit(Lines(moments, best.parents), best.scoring), _COOLING)
        return rest, best

    def climbed(self, model: Factored, prices: Sequence[float] = ()) -> Factored:
        for price in prices:
            model = self.step(model, price)
        for done in range(_ROUNDS):
            if self.effort.monitor.expired():
                break
            last, model = model, self.step(model)
            if done and self.cost(model) > self.cost(last) - self.tolerance:
                break
        return model

    def step(self, model: Factored, price: float = 1.0) -> Factored:
        moments = model.scoring.given(self.moments)
        score = replace(self.score, moments=moments, penalty=price * self.score.penalty)
        search = Search(Scores(score), 1.0, self.rng, self.effort.monitor)
        search.descend(starts.from_dag(model.parents))
        return fit(Lines(self.moments, search.position.support), model.scoring)

    def _cost(self, model: Factored) -> float:
        """A loading pays as an edge does. If a factor takes them all, none is chosen, and each
        pays only the half of that price which is for its size."""
        unit = self.score.least_gain
        gains = self.moments.n * np.log1p(model.turned().G ** 2 / model.v) / unit
        loadings = gains.clip(max=1).sum(axis=1).clip(max=len(model.v) / 2).sum()
        # A factor that one column tells nearly alone is that column, and must pay for its edges.
        loadings += len(model.v) * (model.leverage.max() > _MOST_LEVERAGE)
        return float((model.deviance + self._price(model.parents)) / unit + loadings)

    def gain(self, model: Factored, dag: Bools) -> float:
        """Over the DAG without factors."""
        return (self._deviance(dag) + self._price(dag)) / self.score.least_gain - self.cost(model)

    def lead(self, model: Factored, dag: Bools) -> float:
        return self.gain(model, dag) - _LEAST_GAIN - _MARGIN * len(model.G)

    def wins(self, model: Factored, dag: Bools) -> bool:
        """A cheaper model that fits worse has only blurred a dense DAG."""
        spared = max(int(dag.sum() - model.parents.sum()) - model.G.size, 0)
        blur = model.deviance - self._deviance(dag) - spared
        if self.lead(model, dag) <= 2 * max(blur / self.score.least_gain, 0):
            return False
        # EM is slow to shrink a column's noise to nothing.
        settled = fit(Lines(self.moments, model.parents), model.scoring, 200)
        return bool(settled.leverage.max() < (1 + _MOST_LEVERAGE) / 2)

    def fits(self, model: Factored) -> bool:
        """Whether chance can account for all that the model leaves unexplained."""
        C, q, r = self.moments.C, len(model.v), len(model.G)
        least = np.linalg.slogdet(C)[1] - np.linalg.slogdet(C[q:, q:])[1]
        free = q * (len(C) - (q + 1) / 2 - r) + r * (r - 1) / 2 - model.parents.sum()
        return bool(model.deviance - self.moments.n * least - free < 2 * sqrt(2 * max(free, 1)))

    def _deviance(self, dag: Bools) -> float:
        return float(self.moments.n * np.log(Lines(self.moments, dag).v).sum())

    def _price(self, dag: Bools) -> float:
        prices, row = self.score.costs
        i, j = cells(dag)
        return float(prices[row[j], i].sum())
