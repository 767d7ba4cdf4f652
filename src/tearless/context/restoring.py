"""From the table that the search saw back to the user's."""

from dataclasses import replace

import numpy as np

from tearless.arrays import Bools, Floats
from tearless.context.clearing import cleared
from tearless.context.timeline import follows, lagged, lasting
from tearless.dag.equations import coefficients
from tearless.dag.equivalence import Pair, cpdag, pairs
from tearless.dag.hidden import factor_names
from tearless.dag.members import R
from tearless.dag.record import Edge, Record
from tearless.model.fitting import Fitted, fitted, scores_for
from tearless.model.hidden import with_model, without_factors
from tearless.model.weights import Reasons, describe
from tearless.search.lookahead import descendants
from tearless.table.constraints import Constraints
from tearless.table.table import Table, of_equal_weight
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
    links = {record.ends(edge): edge for edge in record.links if not edge.lag}
    dag, stays, across = np.array(record.weights != 0), lasting(deep), []
    total = record.weights + record.lagged_weights.sum(axis=0)
    for edge in sorted(record.links, key=lambda edge: -edge.strength):
        i, j = edge.source, edge.target
        if i == j or dag[i, j] or dag[j, i]:
            continue
        # A treatment that stays on acts today as it did yesterday, so the search may take either.
        lasts = stays[i] and 2 * abs(total[i, j]) > abs(edge.weight)
        if lasts and not descendants(dag, j)[i]:
            links[i, j], dag[i, j] = edge._replace(lag=0), True
        else:
            across.append(" -> ".join(record.labels(edge)))
    for (i, j), edge in links.items():
        # The effect of what lasts adds up, through the column's own past.
        if stays[i] and abs(total[j, j]) < _SETTLES and edge.shape == "straight":
            links[i, j] = _scaled(edge, total[i, j] / (1 - total[j, j]) / edge.weight)
    # Which earlier values a column needs depends on the form of its noise, so they direct nothing.
    pattern = cpdag(len(dag), links)
    pattern.orient([ends for ends, e in links.items() if e.reason not in (None, "structure")])
    directed = set(pattern.directed())
    links = {
        ends: e if ends in directed or e.marks else e._replace(reason=None)
        for ends, e in links.items()
    }
    notices = [f"Links across time, which `lags` would show: {listed(across)}."] if across else []
    if record.is_ancestral:  # Nor do they show an arrowhead, or a hidden cause.
        links = _unmarked(record, links, dag, table, loss)
        record = replace(record, hidden_links=())
    if rank := len(factor_names(record)):
        plain = of_equal_weight(cleared(table))
        now = with_model(record, plain, dict.fromkeys(links), (), rank, loss, None)
        record = replace(record, hidden_factors=now.hidden_factors)
    d, report, laws = len(table.columns), record.report, list(record.mechanisms)
    record = replace(
        record,
        links=tuple(links[ends] for ends in sorted(links)),
        lags=0,
        weak_links=tuple(link for link in record.weak_links if not link.lag),
        missed_links=tuple(
            e for e in record.missed_links if not (e.lag or dag[e[:2]] or dag[e[1::-1]])
        ),
        report=replace(
            report,
            notices=(*report.notices, *notices),
            rows=max(report.rows, len(table.rows)),
            raw_lagged_weights=None,
            spreads=report.spreads[:d],
        ),
    )
    if loss != "l2":
        equations = fitted(of_equal_weight(table), dict.fromkeys(links), loss, None).equations
        return replace(record, equations=equations)
    if stale := [j for j, law in enumerate(laws) if law and max(law.parents, default=0) >= d]:
        static = replace(table, context=replace(table.context, memory=0))
        again = fitted_in_context(static, dict.fromkeys(links), loss, True)
        for j in stale:
            bent = any(e.shape != "straight" for e in record.links if e.target == j)
            own = again.mechanisms and (bent or table.columns[j].kind != "continuous")
            laws[j] = again.mechanisms[j] if own else None
    return with_equations(replace(record, mechanisms=tuple(laws) if any(laws) else ()), table)


def _unmarked(
    record: Record, links: dict[Pair, Edge], dag: Bools, table: Table, loss: str
) -> dict[Pair, Edge]:
    """The `links`, whose `dag` this is, and the hidden ones, with only the marks of knowledge."""
    for i, j in map(record.ends, record.hidden_links):
        if max(i, j) < len(dag):
            ends = (j, i) if descendants(dag, j)[i] else (i, j)
            dag[ends] = True
    kept = {ends: edge for ends, edge in links.items() if edge.reason == "knowledge"}
    edges = fitted_in_context(table, dict.fromkeys(pairs(dag)), loss, False).links
    return {record.ends(edge): edge._replace(marks="o-o") for edge in edges} | kept


def as_independent(table: Table) -> Table:
    """For what takes rows as they come: without their context, and what their past foretells."""
    if table.context.plain:
        return table
    plain = cleared(with_memory(table, Constraints.none(table.moments.m, table.moments.d))[0])
    now, past = np.split(plain.rows, [table.rows.shape[1]], axis=1)
    if past.size:
        past, centred = np.split(np.nan_to_num(plain.rows - plain.moments.mean), [now.shape[1]], 1)[
            ::-1
        ]
        numbers = np.array([column.kind == "continuous" for column in table.columns])
        now = now - past @ np.linalg.lstsq(past, centred)[0] * numbers[table.moments.owner]
    plain = of_equal_weight(replace(table, rows=now, context=plain.context))
    return replace(plain, moments=replace(table.moments, n=len(plain.rows)))


def fitted_in_context(table: Table, reasons: Reasons, loss: str, choose: bool) -> Fitted:
    """These edges' model of a table that may have a context. With `choose`, it may be curved."""
    plain = of_equal_weight(cleared(table))
    fit = fitted(plain, reasons, loss, scores_for(plain, reasons) if choose else None)
    if lags := table.context.memory:
        d, deep = len(table.columns), lagged(table, lags, follows(table.context))
        earlier = [(k * d + i, j) for k in range(1, lags + 1) for i, j in reasons]
        earlier += [(k * d + j, j) for k in range(1, lags + 1) for j in range(d)]
        links = fitted(
            of_equal_weight(cleared(deep)), {**reasons, **dict.fromkeys(earlier)}, loss, None
        ).links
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
