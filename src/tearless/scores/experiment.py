"""A table of several conditions on its way from lines to a model for each column."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import TypeAlias, cast

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.mechanisms.laws import nearest
from tearless.scores.aims import aims_of
from tearless.scores.choice import Chooser
from tearless.scores.conditions import Conditions, LineScore
from tearless.scores.departures import Departures
from tearless.scores.gaussian import Gaussian
from tearless.scores.misfit import LEAST_ROWS, doubtful
from tearless.scores.models import blankets
from tearless.scores.regimes import SAME, SHIFT
from tearless.scores.sample import Sample
from tearless.scores.score import Family, Parents, Score, Scores, parents_of
from tearless.table.constraints import Constraints
from tearless.table.missing import conditional_means, estimate
from tearless.table.table import Table, regular, values_of, with_rows

_ROWS, _LEAST_EACH = 8000, 200  # that the columns' own models see: in all, and of a condition
_MOST_CELLS = 1_500_000  # of the columns with models of their own, on those rows
_NOTICEABLE = 4.0  # χ² of a shift, which one in twenty reach by chance
_RETRIALS = 8  # changes of one column that a curve might explain


class LawScore:
    """Column j by its own model, which is fitted to the conditions that are `kept`.

    Under the law that results, any condition may then pay for a change. It knows only the `nodes`,
    which hold j, and looks out for parents among the `candidates`.
    """

    def __init__(
        self,
        experiment: "Experiment",
        j: int,
        nodes: Ints,
        candidates: Bools,
        kept: Bools,
        parents: Parents,
    ) -> None:
        self._values, self._nodes = experiment.values, nodes
        self._place = {i: k for k, i in enumerate(nodes.tolist())}
        self.kept, self._departures = kept, experiment.departures(j)
        self.prices = experiment.conditions.prices(j, experiment.gaussian.min_correlation)
        chooser = experiment.chooser(self._nodes, kept)
        self.sample, self.child = chooser.sample, self._place[j]
        self.score = chooser.score(
            self.child, self._local(parents), candidates[nodes] & (nodes != j)
        )
        self.smooth = getattr(self.score, "smooth", False)

    def describe(self, parents: Parents) -> Family:
        local, costs = self._local(parents), self.costs(parents)
        family, worth = self.score.describe(local), np.full(len(self._values), -np.inf)
        worth[list(parents)] = 0.0
        worth[self._nodes] = family.worth
        # The kept rows are in the family's cost already, as if no condition changed them.
        cost = family.cost + costs.min(axis=0).sum() - costs[SAME, self.kept].sum()
        work = 2 * family.work + self._values.shape[1] * (100 + 50 * len(local))
        return family._replace(cost=cost, worth=worth, work=work)

    def costs(self, parents: Parents) -> Floats:
        """Of each state in each condition."""
        local = self._local(parents)
        P = self._values[self._nodes[list(local)]].T
        return self._departures.costs(self.score.fit(local).law, P, self.prices)

    def states(self, parents: Parents) -> Ints:
        """What each condition does to the column."""
        return np.asarray(self.costs(parents).argmin(axis=0))

    def _local(self, parents: Parents) -> Parents:
        return tuple(self._place[i] for i in parents if i in self._place)


Changing: TypeAlias = LineScore | LawScore


def with_shifts_at(scores: Scores, price: float, where: Bools | bool = True) -> Scores:
    """With another price for a shift in these conditions. At 0, their means speak for no edge."""
    own = {j: copy(score) for j, score in scores.own.items()}
    for score in cast(Mapping[int, Changing], own).values():
        score.prices = score.prices.copy()
        shifts = score.prices[SHIFT]
        shifts[where & (shifts > 0) & (shifts < np.inf)] = price
    return replace(scores, own=own, known={})


class Experiment:
    """`table` is in the user's units, with its rows by condition and the cells in `gaps` drawn.

    Build one with `Experiment.of`.
    """

    def __init__(
        self,
        table: Table,
        gaps: Bools | None,
        constraints: Constraints,
        seed: int,
        prices: tuple[float | None, float | None],
    ) -> None:
        table = replace(table, rows=np.asfortranarray(table.rows))  # It is used column by column.
        assert table.context.condition is not None
        self.table, self.labels, self._prices = table, table.context.condition, prices
        self._gaps, self._seed, sizes = gaps, seed, np.bincount(self.labels)
        d, starts = table.moments.d, table.moments.starts
        shares = np.ones((d, len(sizes)))
        if gaps is not None:
            shares = np.add.reduceat(1.0 * ~gaps[:, starts[:d]], sizes.cumsum() - sizes).T / sizes
        self.conditions = Conditions.of(table, shares, aims_of(table))
        self.gaussian = Gaussian.of(self.conditions.within.moments, constraints, False, *prices)
        self.lines = {j: LineScore(self.conditions, j, self.gaussian) for j in range(d)}
        self.nominal = np.tile([c.kind == "category" for c in table.columns], table.lags + 1)

    @classmethod
    def of(
        cls,
        table: Table,
        constraints: Constraints,
        seed: int = 0,
        prices: tuple[float | None, float | None] = (None, None),
    ) -> "Experiment":
        """`prices` are the user's penalty and least correlation."""
        labels, gaps = table.context.condition, None
        assert labels is not None
        if (np.diff(labels) < 0).any():
            table = with_rows(table, labels.argsort(kind="stable"))
        if table.moments.seen is not None:
            gaps = np.isnan(table.rows)
            # The plain stream of a small seed may well be the one that simulated the table.
            rng = np.random.default_rng([seed, len(labels)])
            table = _completed(table, np.bincount(labels), rng)
        return cls(table, gaps, constraints, seed, prices)

    def scores(self, laws: Mapping[int, LawScore] = {}) -> Scores:
        """For a search, which asks no score for its fit."""
        return Scores(self.gaussian, cast(dict[int, Score], self.lines | dict(laws)))

    def states(self, scores: Scores, dag: Bools) -> Ints:
        """d x E: what each condition does to each column."""
        own = cast(Mapping[int, Changing], scores.own)
        return np.array([own[j].states(parents_of(dag, j)) for j in range(dag.shape[1])])

    def batches(self, dag: Bools) -> Bools:
        """The conditions that move many columns, if only a little.

        Under some DAG a few of those shifts vanish by chance, which is no evidence for that DAG.
        """
        moved = self.states(with_shifts_at(self.scores(), _NOTICEABLE), dag) > SAME
        unforeseen = ~self.conditions.aims.stated & (self.conditions.shares > 0)
        counts, d = (moved & unforeseen).sum(axis=0), len(moved)
        many = max(3, min(d / 2, 4 + 0.15 * d))
        found: Bools = counts >= many
        return counts >= many / 2 if 3 * found.sum() >= len(found) else found

    @cached_property
    def sampled(self) -> "Experiment":
        """With few enough rows for the columns' own models. The large conditions give them up."""
        sizes, rng = self.conditions.sizes, np.random.default_rng(self._seed)
        most = sizes.max()
        while most > _LEAST_EACH and np.minimum(sizes, most).sum() > _ROWS:
            most = int(0.95 * most)
        if most == sizes.max():
            return copy(self)  # Not itself, which only the cycle collector could then free.
        first = self.conditions.sums.bounds
        rows = [first[e] + np.sort(rng.permutation(m)[:most]) for e, m in enumerate(sizes)]
        table, old = with_rows(self.table, kept := np.concatenate(rows)), self.table.moments
        moments = regular(estimate(table.rows, old.starts, old.outputs), old)
        table = replace(table, moments=replace(moments, seen=old.seen))
        gaps = None if self._gaps is None else self._gaps[kept]
        return Experiment(table, gaps, self.gaussian.constraints, self._seed, self._prices)

    def affords(self, own: Bools) -> bool:
        """Whether these columns can have models of their own."""
        rows = max(min(len(self.labels), _ROWS), self.conditions.sizes.clip(0, _LEAST_EACH).sum())
        return bool(own.sum() * rows <= _MOST_CELLS)

    def doubtful(self, dag: Bools, states: Ints) -> Bools:
        """The columns that lines may not describe, where the conditions at most shift them."""
        within, (m, d) = self.conditions.within, dag.shape
        moments, some = within.moments, slice(None, None, -(-len(self.labels) // _ROWS))
        labels, sizes = self.labels[some], self.conditions.sizes
        rows = within.rows[some] * np.sqrt(sizes / (sizes - 1).clip(1))[labels, None]
        width = moments.starts[d]
        rows[:, :width][(states > SHIFT).T[:, moments.owner[:width]][labels]] = np.nan
        rows[sizes[labels] < 2] = np.nan
        if self._gaps is not None:
            rows[self._gaps[some]] = np.nan
        table = replace(within, moments=replace(moments, seen=np.ones((m, m))), rows=rows)
        return doubtful(table, dag, self.gaussian.floor * len(rows) / moments.n)

    def laws(self, own: Bools, dag: Bools, states: Ints, search: bool) -> dict[int, LawScore]:
        """Scores for those of these columns that enough rows leave alone. Unless they are for a
        `search`, they know only of their parents in the `dag`."""
        usable, allowed = self._everything.sample.usable, self.gaussian.constraints.allowed
        near, found = dag, {}
        if search:
            near = self._everything.functions.closest(allowed) | (blankets(dag) & allowed)
        for j in np.flatnonzero(own & usable[: len(own)]).tolist():
            parents, kept = parents_of(dag, j), states[j] == SAME
            if usable[list(parents)].all() and self.conditions.sizes[kept].sum() >= LEAST_ROWS:
                kept, candidates = self._left_alone(j, parents, kept), near[:, j] & usable
                # Columns that keep all rows share their functions. Others need their own, of few.
                nodes = np.union1d(np.flatnonzero(candidates | (search and kept.all())), j)
                found[j] = LawScore(self, j, nodes, candidates, kept, parents)
        return found

    def chooser(self, nodes: Ints, kept: Bools) -> Chooser:
        """For these nodes, on the rows of these conditions."""
        if kept.all() and len(nodes) == len(self.values):
            return self._everything
        return self._chooser(self.values[nodes].compress(kept[self.labels], axis=1), nodes)

    @cached_property
    def _everything(self) -> Chooser:
        return self._chooser(self.values, np.arange(len(self.values)))

    def _chooser(self, values: Floats, nodes: Ints) -> Chooser:
        floor = self.gaussian.floor * values.shape[1] / len(self.labels)
        return Chooser(Sample(values, self.nominal[nodes], floor), np.zeros(len(nodes), bool))

    @cached_property
    def settings(self) -> Bools:
        """The nodes that vary only between conditions, such as a dose."""
        within = self.conditions.sums.pooled[0].diagonal()
        return np.asarray(np.add.reduceat(within, self.table.moments.starts[:-1]) < 1e-12)

    def departures(self, j: int) -> Departures:
        return Departures(self.values[j], self.labels, len(self.conditions.sizes))

    @cached_property
    def values(self) -> Floats:
        return values_of(self.table, self.table.rows)

    def _left_alone(self, j: int, parents: Parents, kept: Bools) -> Bools:
        """The conditions that the column's own model explains, from those that a line does.

        One that moves a parent beyond the others' range looks changed until it is part of the fit.
        """

        def tried(kept: Bools) -> tuple[float, Bools]:
            nodes, none = np.array(sorted([*parents, j])), np.zeros(len(self.values), bool)
            costs = LawScore(self, j, nodes, none, kept, parents).costs(parents)
            return costs.min(axis=0).sum(), costs.argmin(axis=0) == SAME

        (least, same), sizes = tried(kept), self.conditions.sizes
        reach = np.zeros(len(sizes))
        for i in parents:
            x = self.values[i]
            low, high = np.quantile(x[kept[self.labels]], [0.02, 0.98])
            reach += np.bincount(self.labels, (x < low) | (x > high)) / sizes > 0.15
        doubted = np.flatnonzero(~same & ~self.conditions.aims.stated[j] & (reach > 0))
        for e in doubted[np.argsort(-sizes[doubted], kind="stable")][:_RETRIALS]:
            if not same[e]:
                cost, others = tried(same | (np.arange(len(sizes)) == e))
                if others[e] and cost < least:
                    least, same = cost, others
        return same if sizes[same].sum() >= LEAST_ROWS else kept


def _completed(table: Table, sizes: Ints, rng: np.random.Generator) -> Table:
    """With each missing cell drawn from a Gaussian, given its condition and the rest of its row.

    Mere means would pass for a change of the noise.
    """
    old, firsts, gaps = table.moments, sizes.cumsum() - sizes, np.isnan(table.rows)
    counts = np.add.reduceat(1.0 * ~gaps, firsts)
    sums = np.add.reduceat(np.where(gaps, 0.0, table.rows - old.mean), firsts)
    means = np.where(counts > 0, sums / counts.clip(1), np.nan)
    centred = table.rows - old.mean - means.repeat(sizes, axis=0)
    within = regular(estimate(centred, old.starts, old.outputs), old)
    # A column that a condition lacks is taken to have followed the others.
    means = (old.mean + conditional_means(means, within)).repeat(sizes, axis=0)
    unit = np.sqrt(within.C.diagonal()).clip(1e-300)
    values, vectors = np.linalg.eigh(within.C / unit / unit[:, None])
    Z = rng.standard_normal(gaps.shape) @ (vectors * np.sqrt(values.clip(0))).T * unit + means
    rows = np.where(gaps, Z + conditional_means(table.rows - Z, within), table.rows)
    for i, (low, high) in enumerate(zip(old.starts, old.starts[1:], strict=False)):
        lost, seen = gaps[:, low], np.unique(table.rows[~gaps[:, low], low])
        drawn = rows[lost, low:high]
        if high - low > 1:
            level = np.column_stack([1 - drawn.sum(axis=1), drawn]).argmax(axis=1)
            rows[lost, low:high] = level[:, None] == np.arange(1, high - low + 1)
        elif table.columns[i % old.d].kind != "continuous" and len(seen):
            rows[lost, low] = seen[nearest(seen, drawn[:, 0])]
    return replace(table, rows=rows)
