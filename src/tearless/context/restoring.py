"""From the table that the search saw back to the user's."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from tearless.arrays import Bools, Floats
from tearless.context.clearing import cleared
from tearless.context.projection import zeroed
from tearless.context.timeline import follows, lagged, lasting
from tearless.dag.equations import coefficients
from tearless.dag.equivalence import Pair, Pattern, cpdag, reach
from tearless.dag.hidden import factor_names
from tearless.dag.members import R
from tearless.dag.record import Edge, Record
from tearless.mechanisms import Mechanism
from tearless.model.fitting import Fitted, fitted, scores_for
from tearless.model.hidden import with_model, without_factors
from tearless.model.weights import Reasons, describe, estimate
from tearless.table.constraints import Constraints
from tearless.table.table import Table, of_equal_weight
from tearless.table.weights import effective_size, stand_ins
from tearless.wording import listed

_SETTLES = 0.8  # Under this weight on its own past, a column soon finds a new level.


def with_memory(table: Table, constraints: Constraints) -> tuple[Table, Constraints]:
    """With the earlier rows that its context asks for, as parents that the user will not see."""
    if not (lags := table.context.memory):
        return table, constraints
    allowed, required = constraints
    earlier = allowed | np.eye(len(allowed), dtype=bool)
    return lagged(table, lags, follows(table.context)), Constraints(
        np.vstack([allowed, *[earlier] * lags]),
        np.pad(required, ((0, lags * len(allowed)), (0, 0))),
    )


def without_memory(record: Record, table: Table, deep: Table, loss: str) -> Record:
    """The record of `table`, from that of the `deep` one that `with_memory` made of it."""
    if deep.lags == table.lags:
        return record
    links, across = _folded(record, lasting(deep))
    if record.is_ancestral:
        links = _unmarked(record, links, table, loss)
        record = replace(record, hidden_links=())
    if rank := len(factor_names(record)):
        plain = of_equal_weight(cleared(table))
        now = with_model(record, plain, dict.fromkeys(links), (), rank, loss, None)
        record = replace(record, hidden_factors=now.hidden_factors)
    report, linked = record.report, set(map(frozenset, links))
    notices = [f"Links across time, which `lags` would show: {listed(across)}."] if across else []
    missed = (e for e in record.missed_links if not e.lag and frozenset(e[:2]) not in linked)
    record = replace(
        record,
        links=tuple(links[ends] for ends in sorted(links)),
        lags=0,
        weak_links=tuple(link for link in record.weak_links if not link.lag),
        missed_links=tuple(missed),
        report=replace(
            report,
            notices=(*report.notices, *notices),
            rows=max(report.rows, len(table.rows)),
            raw_lagged_weights=None,
            spreads=report.spreads[: len(table.columns)],
        ),
    )
    if loss != "l2":
        equations = estimate(of_equal_weight(table), dict.fromkeys(links), loss)[1]
        return replace(record, equations=equations)
    return with_equations(replace(record, mechanisms=_present_mechanisms(record, table)), table)


def _folded(record: Record, stays: Bools) -> tuple[dict[Pair, Edge], list[str]]:
    """The edges within a step, and in words the others. Some columns `stay` as they last were."""
    links = {record.ends(edge): edge for edge in record.links if not edge.lag}
    dag, across, total = Pattern(links), [], defaultdict[Pair, float](float)
    for edge in record.links:
        total[edge.source, edge.target] += edge.weight
    for edge in sorted(record.links, key=lambda edge: -edge.strength):
        i, j = edge.source, edge.target
        if i == j or (i, j) in links or (j, i) in links:
            continue
        # A treatment that stays on acts today as it did yesterday, so the search may take either.
        if (
            stays[i]
            and 2 * abs(total[i, j]) > abs(edge.weight)
            and i not in reach([j], dag.children)
        ):
            links[i, j] = edge._replace(lag=0)
            dag.children[i].add(j)
        else:
            across.append(" -> ".join(record.labels(edge)))
    for (i, j), edge in links.items():
        # The effect of what lasts adds up, through the column's own past.
        if stays[i] and abs(total[j, j]) < _SETTLES and edge.shape == "straight":
            links[i, j] = _scaled(edge, total[i, j] / (1 - total[j, j]) / edge.weight)
    # Which earlier values a column needs depends on the form of its noise, so they direct nothing.
    pattern = cpdag(len(record.columns), links)
    pattern.orient([ends for ends, e in links.items() if e.reason not in (None, "structure")])
    for (i, j), edge in links.items():
        if i not in pattern.parents[j] and not edge.marks:
            links[i, j] = edge._replace(reason=None)
    return links, across


def _unmarked(record: Record, links: dict[Pair, Edge], table: Table, loss: str) -> dict[Pair, Edge]:
    """The `links` and the hidden ones, with only the marks of knowledge: earlier values that the
    user does not see can show no arrowhead, and no hidden cause."""
    children = Pattern(links).children
    for i, j in map(record.ends, record.hidden_links):
        if max(i, j) < len(record.columns):
            source, target = (j, i) if i in reach([j], children) else (i, j)
            children[source].add(target)
    dag = sorted((i, j) for i in children for j in children[i])
    edges = fitted_in_context(table, dict.fromkeys(dag), loss, False).links
    kept = {ends: edge for ends, edge in links.items() if edge.reason == "knowledge"}
    return {record.ends(edge): edge._replace(marks="o-o") for edge in edges} | kept


def _present_mechanisms(record: Record, table: Table) -> tuple[Mechanism | None, ...]:
    """The record's, where those that rest on earlier values are fitted again without them."""
    d, laws = len(record.columns), list(record.mechanisms)
    if stale := [j for j, law in enumerate(laws) if law and max(law.parents, default=0) >= d]:
        static = replace(table, context=replace(table.context, memory=0))
        again = fitted_in_context(static, dict.fromkeys(map(record.ends, record.links)), "l2", True)
        bent = {edge.target for edge in record.links if edge.shape != "straight"}
        for j in stale:
            own = again.mechanisms and (j in bent or table.columns[j].kind != "continuous")
            laws[j] = again.mechanisms[j] if own else None
    return tuple(laws) if any(laws) else ()


def as_independent(table: Table) -> tuple[Table, Floats]:
    """For what takes rows as they come: without their context, and what their past foretells.

    Also the share of those rows that is evidence on each pair of encoded columns.
    """
    moments, width = table.moments, table.rows.shape[1]
    deep = with_memory(table, Constraints.none(moments.m, moments.d))[0]
    plain, shares = cleared(deep), np.ones((width, width))
    rows, pairs = plain.rows[:, :width], np.ix_(moments.owner, moments.owner)
    if plain.moments.seen is not None:  # Missing cells are there for all to see.
        measured = 1.0 if deep.moments.seen is None else deep.moments.seen
        shares = (plain.moments.seen / measured)[pairs].clip(max=1)
    if table.context.memory:
        now, past = np.split(zeroed(plain.rows - plain.moments.mean), [width], axis=1)
        numbers = np.array([column.kind == "continuous" for column in table.columns])
        rows = rows - past @ np.linalg.lstsq(past, now)[0] * numbers[moments.owner]
    if (weight := plain.context.weight) is not None:  # Some rows stand in more than once.
        copies = np.bincount(stand_ins(weight))
        repeats = max(moments.n / effective_size(weight), 1)
        shares *= min(repeats * copies.sum() / (copies @ copies), 1)
    plain = of_equal_weight(replace(table, rows=rows, context=plain.context))
    return replace(plain, moments=replace(moments, n=len(plain.rows))), shares


def fitted_in_context(table: Table, reasons: Reasons, loss: str, choose: bool) -> Fitted:
    """These edges' model of a table that may have a context. With `choose`, it may be curved."""
    plain = of_equal_weight(cleared(table))
    fit = fitted(plain, reasons, loss, scores_for(plain, reasons) if choose else None)
    if lags := table.context.memory:
        d, deep = len(table.columns), lagged(table, lags, follows(table.context))
        earlier = [(k * d + i, j) for k in range(1, lags + 1) for i, j in reasons]
        earlier += [(k * d + j, j) for k in range(1, lags + 1) for j in range(d)]
        links = estimate(
            of_equal_weight(cleared(deep)), {**reasons, **dict.fromkeys(earlier)}, loss
        )[0]
        both = zip(fit.links, links, strict=False)
        fit = fit._replace(links=tuple(new._replace(shape=old.shape) for old, new in both))
    if plain.clearing and loss == "l2":
        equations = with_equations(Record(table.columns, fit.links, table.lags), table).equations
        fit = fit._replace(equations=equations or ())
    return fit


def restored(record: Record, table: Table, constraints: Constraints, loss: str) -> Record:
    """The record of a cleared `table`, to which the user gave only these `constraints`."""
    rows = len(table.rows) if table.context.weight is not None or table.clearing else 0
    report = replace(record.report, rows=max(record.report.rows, rows))
    if table.context.group is not None:
        report = replace(report, settings=report.settings | {"group": table.context.grouped_by})
    if (table.context.in_time and not table.lags) or table.context.memory:
        report = replace(report, settings=report.settings | {"in_time": True})
    record = replace(record, report=report)
    if table.clearing is None or table.clearing.allowed is None:
        return record
    d = len(table.columns)
    if not constraints.required.any() and constraints.allowed[:d].sum() == d * (d - 1):
        # The user gave no knowledge, so it was the context that ruled out the other direction.
        record = replace(record, links=tuple(map(_by_structure, record.links)))
    raw = replace(table, moments=table.clearing.raw)
    return with_equations(record, raw) if loss == "l2" and not record.conditions else record


def with_equations(record: R, table: Table) -> R:
    """A new row comes without its context, which therefore counts as noise."""
    starts = table.moments.starts
    W: Floats = np.zeros((starts[-1], starts[table.moments.d]))
    for edge in record.links:
        i, j = record.ends(edge)
        W[starts[i] : starts[i + 1], starts[j] : starts[j + 1]] = coefficients(edge)
    reasons = dict.fromkeys(map(record.ends, record.links))
    return replace(
        record, equations=describe(without_factors(table, record.hidden_factors), reasons, W)[1]
    )


def _scaled(edge: Edge, factor: float) -> Edge:
    rated = edge.confidence
    if rated and rated.low is not None and rated.high is not None:
        low, high = sorted([rated.low * factor, rated.high * factor])
        rated = rated._replace(low=low, high=high)
    return edge._replace(
        weight=edge.weight * factor,
        standardized=edge.standardized and edge.standardized * factor,
        std_error=edge.std_error and edge.std_error * abs(factor),
        confidence=rated,
    )


def _by_structure(edge: Edge) -> Edge:
    return edge._replace(reason="structure") if edge.reason == "knowledge" else edge
