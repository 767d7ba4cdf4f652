"""An effect, estimated from the rows under each way that the undecided edges can point."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import stdtr

from tearless.arrays import Floats, Ints
from tearless.dag.record import Record
from tearless.errors import InputError
from tearless.model.cells import labels, positions
from tearless.questions.asking import Question, described
from tearless.questions.choice import Way, chances, ways
from tearless.questions.context import setting_of
from tearless.questions.design import Study, Unidentified
from tearless.questions.estimator import POOR_OVERLAP, Estimate, estimate
from tearless.questions.result import Contrast, Effect, combined, preceded
from tearless.questions.rows import Rows
from tearless.scores.basis import FEW
from tearless.wording import counted, listed

_FEWEST_ROWS, _FEWEST_IN_ARM = 8, 2
_APART = 3.0  # standard errors, beyond which it matters whether a doubtful column is adjusted for


def estimated(graph: Record, rows: Rows, question: Question, adjust: list[int] | None) -> Effect:
    """`adjust` overrules the graph's choice."""
    x, y = question.x, question.y
    for node in x, y, *question.given, *(adjust or ()):
        if node not in rows.spans:
            raise InputError(f"{graph.name(node)!r} is not in the data, or is constant there.")
    if adjust is None:
        choices = ways(graph, question, rows.spans)
    elif x in adjust or (y in adjust and not question.lag):
        raise InputError("An effect cannot be adjusted for its own cause or outcome.")
    else:
        choices = [Way([], sorted({*adjust, *question.given} - {x}), set(adjust), [], True)]
    group = _Group(graph, rows, question)
    found = [group.effect(way) for way in choices]
    if len(found) == 1 and (way := choices[0]).doubtful and way.nodes is not None:
        try:
            other = group.effect(way._replace(nodes=sorted(way.nodes + way.doubtful)))
        except InputError:  # They copy the cause, so they cannot be its confounders.
            other = found[0]
        found += [other] * _differ(found[0], other)
    effect = combined(found, chances(graph, choices))
    notices = [*effect.notices, *rows.notices]
    if hidden := [
        repr(name)
        for j, (name, *_) in enumerate(graph.columns)
        if j not in rows.spans and not graph.columns[j].hidden
    ]:
        notices.append(
            f"Not in the data or constant there, so taken to be unmeasured: {listed(hidden)}."
        )
    return replace(effect, notices=tuple(notices))


class _Group:
    """The cases that a question is about, with their cause and outcome."""

    def __init__(self, graph: Record, rows: Rows, question: Question) -> None:
        self.graph, self.rows, self.question = graph, rows, question
        x, y, self.notices = rows.cells(question.x), rows.cells(question.y), list[str]()
        self.cause = graph.columns[question.x]
        cases = np.arange(len(x))
        if question.lag:
            width = (graph.lags + 1) * sum(c.width for c in rows.columns if not c.hidden)
            cases = _followed(rows.encoded[:, :width], graph.lags, question.lag)
            y = np.roll(y, -question.lag)
        self.at: dict[int, float] = {}  # the numbers that are given, and that few rows hold
        self.cases = cases = self._within(cases)
        x, y = x[cases], y[cases]
        whole = ~np.isnan(x + y)
        if whole.sum() < _FEWEST_ROWS:
            given = f" with {described(graph, question.given)}" * bool(question.given)
            apart = f", {question.lag} steps apart" * bool(question.lag)
            count = counted(int(whole.sum()), "row")
            raise InputError(f"Only {count}{given} hold both the cause and the outcome{apart}.")
        for node, cells in (question.x, x), (question.y, y):
            if np.ptp(cells[whole]) == 0:
                raise InputError(f"{graph.label(node)!r} does not vary among these rows.")
        events = np.array(question.events)[:, None]
        self.Y = np.where(np.isnan(y), np.nan, y == events) if len(events) else y[None]
        self.x, self.used, self.arms = x, int(whole.sum()), list[float]()
        values, counts = np.unique(x[whole], return_counts=True)
        pairs = self.question.pairs
        if positions(self.cause) or (pairs and len(values) <= FEW and np.isin(pairs, values).all()):
            self._take_arms(values[counts >= _FEWEST_IN_ARM].tolist())
        elif pairs and not values[0] <= min(pairs[0]) <= max(pairs[0]) <= values[-1]:
            raise InputError(_beyond(self.cause.name, values))
        own = question.given.get(question.x)
        if own and own.point not in self.arms:
            raise InputError(
                f"{self.cause.name!r} is the cause. It can be given only as one of its levels, for "
                "the effect on the rows that have that level."
            )
        self.among = self.arms.index(own.point) if own and own.point is not None else None

    def _within(self, cases: Ints) -> Ints:
        for node, condition in self.question.given.items():
            if node == self.question.x:
                continue
            cells = self.rows.cells(node)[cases]
            column = self.graph.columns[node % len(self.graph.columns)]
            values = np.unique(cells[~np.isnan(cells)])
            if condition.point is None or positions(column) or len(values) <= FEW:
                cases = cases[condition.holds(cells)]
            elif values[0] <= condition.point <= values[-1]:
                self.at[node] = condition.point
            else:
                raise InputError(_beyond(column.name, values))
        if self.at:
            # A line through the nearest rows. Their share shrinks fast enough for its bias to fade.
            offsets = np.array([self.rows.cells(i)[cases] - value for i, value in self.at.items()])
            far = np.square(offsets / np.nanstd(offsets, axis=1, keepdims=True)).sum(axis=0)
            size = min(max(2 * len(cases) ** 0.75, 200), np.isfinite(far).sum())
            cases = cases[far <= np.sort(far)[int(size) - 1]]
        return cases

    def _take_arms(self, arms: list[float]) -> None:
        pairs = [pair for pair in self.question.pairs if set(pair) <= set(arms)]
        lacking = sorted({cell for pair in self.question.pairs for cell in pair} - set(arms))
        words = (
            f"Fewer than {_FEWEST_IN_ARM} of these rows have {self.cause.name!r} at "
            f"{listed(list(map(repr, labels(self.cause, lacking))))}"
        )
        if not pairs:
            raise InputError(f"{words}, so there is nothing to compare.")
        self.notices += [f"{words}, which is left out."] * bool(lacking)
        kept = np.isin(self.x, arms) | np.isnan(self.x)
        self.question, self.arms = self.question._replace(pairs=pairs), arms
        self.cases, self.Y, x = self.cases[kept], self.Y[:, kept], self.x[kept]
        self.x = np.where(np.isnan(x), np.nan, np.searchsorted(arms, x))

    def effect(self, way: Way) -> Effect:
        graph, question, arms = self.graph, self.question, self.arms
        if way.nodes is None:
            return preceded(graph, question)
        Z, owners = self.rows.block(way.nodes, self.cases)
        pairs = [(arms.index(a), arms.index(b)) for a, b in question.pairs] if arms else None
        context, setting, weights, said = self.rows.context, None, np.ones(len(self.x)), list[str]()
        memory = question.lag + round(len(self.x) ** (1 / 3) / 2) if graph.lags else 0
        if not context.plain:
            others = np.vstack([self.rows.cells(question.y), self.rows.block(way.nodes)[0]])
            x = self.rows.cells(question.x)
            setting, weights, said = setting_of(
                context, self.rows.n, x, others, self.cases, graph.lags
            )
            memory = memory or round(len(self.x) ** 0.5) * context.in_time
        study = Study(
            self.x,
            self.Y,
            Z,
            np.isin(owners, [*way.linked, *self.at]),
            weights,
            len(arms),
            pairs or question.pairs,
            self.among,
            {int(owners.searchsorted(node)): value for node, value in self.at.items()},
            bool(question.events),
            self.rows.straight,
            memory,
            setting,
        )
        try:
            found = estimate(study)
        except Unidentified:
            raise InputError(
                f"{self.cause.name!r} is all but determined by the columns to adjust for "
                f"({listed([repr(graph.name(i)) for i in way.nodes])}). Rows that are alike do not "
                "overlap in it, so the data cannot show its effect."
            ) from None
        names = tuple(map(graph.name, np.unique(owners[found.lines]).tolist()))
        contrasts = _contrasts(found, question.names(graph), pairs)
        notices = *self.notices, *self._notices(found, way, len(names))
        notices += (f"It is also adjusted for {listed(said)}.",) * bool(said)
        outcome = question.outcome(graph)
        return Effect(self.cause.name, outcome, tuple(contrasts), names, self.used, notices)

    def _notices(self, found: Estimate, way: Way, adjusted: int) -> Iterable[str]:
        name = self.cause.name
        two = len(self.arms) == 2
        if (share := found.thin.sum() if two else found.thin.max(initial=0)) > POOR_OVERLAP:
            order = np.argsort(-found.thin)[: np.count_nonzero(found.thin > share / 10)]
            levels = labels(self.cause, np.take(self.arms, order))
            start = (
                f"The groups hardly overlap: {share:.0%} of the rows have next to no like with "
                f"{name!r} at {' or '.join(map(repr, levels[:4]))}."
            )
            end = "For those the effect is extrapolated, and may be further off than it says."
            end = "They are left out, and the effect is that on the others." if two else end
            advice = f" given={ {name: levels[0]}!r} asks for the effect on that group."
            yield f"{start} {end}" + advice * (self.among is None)
        if found.curved and not self.question.pairs:
            yield (
                f"The effect is curved in {name!r}, and this is a mean of its slopes. "
                "level and reference compare two values."
            )
        if not way.acts:
            yield "The graph has no such path. The estimate takes the cause to come first."
        if way.nodes and adjusted < len(way.nodes):
            yield (
                f"The rows are too few to adjust for all {len(way.nodes):,} columns. Those that "
                "foretell neither the cause nor the outcome were left out."
            )
        if lacking := len(self.x) - self.used:
            yield f"{counted(lacking, 'row')} lacked the cause or the outcome."
        if found.draws > 1:
            yield f"Other missing cells were drawn {found.draws} times. The interval allows for it."


def _contrasts(
    found: Estimate, names: list[tuple[object, str]], arms: Sequence[tuple[int, int]] | None
) -> Iterable[Contrast]:
    (values, variances, freedom), ratio = found.difference, found.log_ratio
    ends, errors = np.array(found.difference.interval), np.sqrt(variances)
    p = 2 * stdtr(freedom, -np.abs(values) / (errors + 1e-300))
    # Cinelli and Hazlett's robustness value, in a form that does not overflow.
    robustness = 2 / (1 + np.sqrt(1 + 4 / found.strength.clip(1e-100, 1e100) ** 2))
    with np.errstate(over="ignore"):
        ratios = np.exp([ratio.value, *ratio.interval]) if ratio else ends[:1] * np.nan
    for (key, words), (c, k) in zip(names, np.ndindex(values.shape), strict=True):
        value, (low, high), times = float(values[c, k]), ends[:, c, k].tolist(), ratios[:, c, k]
        known = bool(np.isfinite(times).all())
        yield Contrast(
            key,
            words,
            *(value, value, value),
            (low, high),
            float(errors[c, k]),
            float(p[c, k]),
            float(times[0]) if known else None,
            (float(times[1]), float(times[2])) if known else None,
            float(robustness[c, k]),
            max(1 - float(found.thin[list(arms[c])].sum()), 0.0) if arms else None,
        )


def _differ(one: Effect, other: Effect) -> bool:
    return any(
        abs(a.low - b.low) > _APART * max(a.std_error or 0, b.std_error or 0)
        for a, b in zip(one.contrasts, other.contrasts, strict=True)
    )


def _followed(rows: Floats, lags: int, steps: int) -> Ints:
    """The rows whose series goes on for so many steps: each next row holds this one as its past."""
    width = rows.shape[1] // (lags + 1)
    past, now = rows[1:, width:], rows[:-1, :-width]
    breaks = np.append(0, ((past != now) & ~(np.isnan(past) & np.isnan(now))).any(axis=1).cumsum())
    return np.flatnonzero(breaks[steps:] == breaks[:-steps])


def _beyond(name: str, values: Floats) -> str:
    return f"The data has {name!r} only from {values[0]:g} to {values[-1]:g}."
