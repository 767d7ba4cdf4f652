"""A DAG's model of several conditions: the unperturbed mechanisms, and each change to them."""

from dataclasses import replace
from math import log
from typing import Any

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.dag.conditions import in_order
from tearless.dag.equations import mechanisms_of
from tearless.dag.equivalence import mask_of
from tearless.dag.hidden import factor_names
from tearless.dag.members import R
from tearless.dag.record import Change, Record
from tearless.errors import InputError
from tearless.mechanisms import Mechanism
from tearless.mechanisms.laws import Law, Levels, Number
from tearless.mechanisms.predictors import Predictor
from tearless.model.fitting import Fitted, fitted
from tearless.model.hidden import within_conditions
from tearless.model.weights import Reasons, estimate
from tearless.scores.departures import Departures
from tearless.scores.experiment import Experiment, LawScore
from tearless.scores.misfit import LEAST_ROWS
from tearless.scores.regimes import CUT, EQUATION, NOISE, SAME, SHIFT
from tearless.scores.sample import Sample
from tearless.scores.score import Parents, Score, Scores
from tearless.table.constraints import Constraints
from tearless.table.moments import Moments
from tearless.table.table import Table, values_of

_NAMES: dict[int, Any] = {SHIFT: "shift", NOISE: "noise", CUT: "cut", EQUATION: "equation"}
_FIXED = 1e-6  # of its usual spread, under which a column was held at a value


def refitted(record: R, reasons: Reasons, table: Table, choose: bool) -> R:
    """The record with these edges, and what the table's conditions change. With `choose`, each
    column gets the model that suits it. Its hidden factors are fitted anew, and need all edges."""
    dag = mask_of(reasons, (table.moments.m, table.moments.d))
    experiment, own = Experiment.of(table, Constraints(dag, dag)), np.zeros(dag.shape[1], bool)
    if rank := len(factor_names(record)):
        if any(column.kind != "continuous" for column in table.columns):
            raise InputError("With conditions, factors need all columns to be continuous numbers.")
        within = experiment.conditions.within
        table, factors = within_conditions(experiment.table, within, reasons, rank)
        record = replace(record, hidden_factors=factors)
        experiment = Experiment.of(table, Constraints(dag, dag))
    if choose:
        own = experiment.doubtful(dag, experiment.states(experiment.scores(), dag))
    return with_model(record, reasons, experiment, own & experiment.affords(own))


def with_model(record: R, reasons: Reasons, experiment: Experiment, own: Bools) -> R:
    """The record with these edges, fitted. The columns in `own` may get models of their own."""
    table, d = experiment.table, len(own)
    dag = mask_of(reasons, (table.moments.m, d))
    states = experiment.states(experiment.scores(), dag)
    laws = experiment.sampled.laws(own, dag, states, search=False) if own.any() else {}
    links, equations = estimate(table, reasons)  # right for the lines that nothing changes
    edges, families = dict(zip(reasons, links, strict=True)), [list[int]() for _ in range(d)]
    for i, j in sorted(reasons):
        families[j].append(i)
    stated, mechanisms, changes = list(equations), list[Mechanism | None]([None] * d), []
    for j, parents in enumerate(map(tuple, families)):
        if j in laws or states[j].any():
            rows = experiment.sampled if j in laws else experiment
            family = _Family(rows, j, parents, laws.get(j))
            fit, law = family.unperturbed(states[j])
            for i, edge in zip(parents, fit.links, strict=True):
                edges[i, j] = edge._replace(
                    source=i % d, target=j, reason=reasons[i, j], lag=i // d
                )
            stated[j] = fit.equations[family.child]
            mechanisms[j] = Mechanism(parents, law) if fit.mechanisms else None
            changes += family.changes(law, laws[j].states(parents) if j in laws else states[j])
    record = replace(record, conditions=table.context.conditions)
    return replace(
        record,
        links=tuple(edges.values()),
        equations=tuple(stated),
        mechanisms=tuple(mechanisms) if any(mechanisms) else (),
        changes=in_order(record, changes),
    )


class _Family:
    """Column j and its parents, as a table of their own."""

    def __init__(
        self, experiment: Experiment, j: int, parents: Parents, score: LawScore | None
    ) -> None:
        self.experiment, self.j, self.parents, self.score = experiment, j, parents, score
        self.nodes, table = np.array(sorted([*parents, j])), experiment.table
        self.child, old = int(self.nodes.searchsorted(j)), table.moments
        self.local = tuple(k for k in range(len(self.nodes)) if k != self.child)
        self.encoded = np.concatenate([np.arange(*old.starts[i : i + 2]) for i in self.nodes])
        self.columns = tuple(table.columns[i % old.d] for i in self.nodes.tolist())
        self.widths = np.diff(old.starts)[self.nodes]
        self.seen = None if old.seen is None else old.seen[np.ix_(self.nodes, self.nodes)]
        self.bounds = experiment.conditions.sums.bounds

    def unperturbed(self, states: Ints) -> tuple[Fitted, Law]:
        """A line also learns its slopes from the conditions that only shift it."""
        if self.score:
            states = np.where(self.score.kept, SAME, EQUATION)
        cells = self.experiment.table.rows.T[self.encoded]
        same = cells.compress((states == SAME)[self.experiment.labels], axis=1)
        centre = same.mean(axis=1, keepdims=True)
        parts = (cells[:, slice(*self.bounds[e : e + 2])] for e in np.flatnonzero(states == SHIFT))
        shifted = (part - part.mean(axis=1, keepdims=True) + centre for part in parts)
        scores = self._scores(self.score.score, self.score.sample) if self.score else None
        return self._fit(self._table(np.hstack([same, *shifted]).T), self.local, scores)

    def changes(self, law: Law, states: Ints) -> list[Change]:
        found, table = [], self.experiment.table
        for e in np.flatnonzero(states * self.experiment.conditions.shares[self.j]).tolist():
            part = self._table(table.rows[slice(*self.bounds[e : e + 2]), self.encoded])
            values = values_of(part, part.rows)
            P, y = values[list(self.local)].T, values[self.child]
            state, mechanism = self._changed(law, int(states[e]), part, e, P, y)
            shift, spread = _sizes(law, mechanism, P, y, self.columns[self.child].kind)
            aimed = bool(self.experiment.conditions.aims.stated[self.j, e])
            name = table.context.conditions[e]
            found.append(Change(name, self.j, _NAMES[state], aimed, shift, spread, mechanism))
        return found

    def _changed(
        self, law: Law, state: int, part: Table, e: int, P: Floats, y: Floats
    ) -> tuple[int, Mechanism]:
        """A number's law is moved where that is all it takes. Any other is fitted anew."""
        moments, price = self.experiment.table.moments, self.experiment.gaussian.price
        if len(y) > 3 and np.ptp(y) <= _FIXED * moments.C.diagonal()[moments.starts[self.j]] ** 0.5:
            return CUT, Mechanism((), _fixed(float(y[0]), law))
        if isinstance(law, Number) and state <= NOISE:
            (shift,), (factor,) = Departures(y, np.zeros(len(y), int), 1).moved(law, P)
            log_factor = log(max(factor, 1e-100)) if state == NOISE else 0.0
            location, log_scale = _plus(law.location, shift), _plus(law.log_scale, log_factor)
            return state, Mechanism(
                self.parents, law._replace(location=location, log_scale=log_scale)
            )
        scores, parents = None, () if state == CUT else self.local
        if self.score and len(y) >= LEAST_ROWS:
            chooser = self.experiment.chooser(self.nodes, np.arange(len(self.bounds) - 1) == e)
            score = chooser.score(self.child, self.local, np.zeros(len(self.nodes), bool))
            # Levels have no state for an equation, and one that is far off passes for a cut.
            if state == CUT and score.describe(self.local).cost + price < score.describe(()).cost:
                state, parents = EQUATION, self.local
            scores = self._scores(score, chooser.sample)
        return state, Mechanism(
            self.parents if parents else (), self._fit(part, parents, scores)[1]
        )

    def _scores(self, score: Score, sample: Sample) -> Scores:
        return Scores(self.experiment.gaussian, {self.child: score}, sample)

    def _fit(self, table: Table, parents: Parents, scores: Scores | None) -> tuple[Fitted, Law]:
        fit = fitted(
            table, dict.fromkeys(((k, self.child) for k in parents), "given"), "l2", scores
        )
        record = Record(self.columns, fit.links, equations=fit.equations, mechanisms=fit.mechanisms)
        return fit, mechanisms_of(record, "A change")[self.child].law

    def _table(self, rows: Floats) -> Table:
        mean, starts = rows.mean(axis=0), np.cumsum([0, *self.widths])
        centred = rows - mean
        C = centred.T @ centred / len(rows)
        return Table(
            self.columns, Moments(len(rows), mean, C, starts, self.widths, self.seen), rows
        )


def _fixed(value: float, like: Law) -> Law:
    if isinstance(like, Levels):
        return Levels((value,), Predictor((0.0,)))
    return Number(Predictor((value,)), Predictor((log(1e-12 * abs(value) + 1e-100),)))


def _plus(predictor: Predictor, amount: float) -> Predictor:
    return predictor._replace(intercept=(float(predictor.intercept[0] + amount),))


def _sizes(law: Law, new: Mechanism, P: Floats, y: Floats, kind: str) -> tuple[float, float | None]:
    """How far y is from what the unperturbed law expects, and the ratio of the noises' spreads.

    For a category the first is the share of the rows that changed their level, at least.
    """
    if kind == "category":
        assert isinstance(law, Levels)
        levels = np.array(law.values)
        seen = (y[:, None] == levels).mean(axis=0)
        return float(1 - np.minimum(seen, law.probabilities(P).mean(axis=0)).sum()), None
    shift = float(np.mean(y - law.mean(P)))
    if not isinstance(law, Number):
        return shift, None
    now = _spread(new.law, P if new.parents else P[:, :0])
    return shift, round(now / max(_spread(law, P), 1e-300), 6)


def _spread(law: Law, P: Floats) -> float:
    """How far a standard deviation of noise moves the column, in the root mean square."""
    z = np.ones(len(P))
    return float(np.sqrt(np.mean((law.draw(P, z) - law.draw(P, -z)) ** 2)) / 2)
