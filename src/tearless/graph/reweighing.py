"""New weights for a graph's edges, and new edges from a fit's weights."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from tearless.arrays import Bools
from tearless.context.clearing import cleared
from tearless.context.finding import with_context
from tearless.context.restoring import fitted_in_context, with_equations
from tearless.dag.claims import claimed
from tearless.dag.conditions import in_order
from tearless.dag.editing import lag_suffixes, with_links
from tearless.dag.equations import own_mechanism
from tearless.dag.equivalence import Pattern
from tearless.dag.hidden import factor_names, factor_notices
from tearless.dag.members import R, outdated, unweighted, without_interval
from tearless.dag.record import Edge, Record
from tearless.dag.rounding import round_to_dag
from tearless.errors import InputError, unknown
from tearless.graph.held import Held
from tearless.io.knowledge import Knowledge
from tearless.io.tables.encoding import starts_of
from tearless.io.tables.reading import names_in, read_table
from tearless.io.tables.survey import sample_size
from tearless.model.cells import indicators
from tearless.model.changes import refitted
from tearless.model.domain import check_values
from tearless.model.hidden import hidden_links, with_model
from tearless.model.sampling import Model
from tearless.options import Options, ReadOptions
from tearless.options.declare import declared, number
from tearless.scores.aims import check_conditions, with_targets
from tearless.table import missing
from tearless.table.table import Table, of_equal_weight, permuted


def refit(graph: R, data: Any, loss: str | None, reading: dict[str, Any]) -> tuple[R, Held]:
    given = graph.report.options
    straight = given.get("model") == "linear" or given.get("published") or given.get("transform")
    choose = loss is None and (graph.model == "nonlinear" or not straight)
    loss = loss or _loss(graph)
    table, options = table_for(graph, data, loss, reading)
    return _fitted(graph, table, loss, choose), Held(table, data, options)


def carried_over(graph: R, turned: R, table: Table | None) -> R:
    """`turned`, with the model of `graph`, if they differ only in how undecided edges point.

    The columns whose parents changed are fitted again: on the table or else, since all members of
    a class hold the same distribution, on rows drawn from the model.
    """
    edges = zip(graph.links, turned.links, strict=True)
    moved = [old for old, new in edges if old[:2] != new[:2]]
    # Equations count a context as noise, so what they imply of a turned edge would be pooled.
    if moved and table is None and any(map(graph.report.settings.get, ("group", "in_time"))):
        ends = {edge[1::-1] for edge in moved}
        links = (unweighted(e) if e[:2] in ends and not e.lag else e for e in turned.links)
        return outdated(replace(turned, links=tuple(links)))
    exact = turned.equations and (table is None or table.context.plain or not moved)
    if exact or not graph.equations or any(edge.reason for edge in moved):
        return turned
    if graph.hidden_factors:  # They tie all the columns' fits together.
        whole = _fitted(turned, table, "l2", bool(graph.mechanisms)) if table else turned
        return replace(whole, edits=turned.edits, report=turned.report)
    changed = {j for edge in moved for j in edge[:2]}
    part = replace(turned, links=tuple(edge for edge in turned.links if edge.target in changed))
    fit = _fitted(part, table or _drawn(graph), _loss(graph), bool(graph.mechanisms))
    assert fit.equations
    edges_by_ends = {graph.ends(edge): edge for edge in graph.links} | {
        graph.ends(edge): edge if table else edge._replace(std_error=None) for edge in fit.links
    }
    sources = [fit if j in changed else graph for j in range(len(graph.columns))]
    mechanisms = tuple(own_mechanism(source, j) for j, source in enumerate(sources))
    changes = [c for c in graph.changes if c.target not in changed]
    changes += [c for c in (fit if table else turned).changes if c.target in changed]
    return replace(
        turned,
        changes=in_order(graph, changes),
        links=tuple(edges_by_ends[graph.ends(e)]._replace(reason=e.reason) for e in turned.links),
        equations=tuple((source.equations or ())[j] for j, source in enumerate(sources)),
        mechanisms=mechanisms if any(mechanisms) else (),
        stale=False,
    )


def _drawn(graph: Record) -> Table:
    model, columns = Model(graph, "Turning an edge"), graph.columns * (graph.lags + 1)
    X = model.rows(sample_size(model.size), np.random.default_rng(0))
    rows = np.hstack([indicators(column, x) for column, x in zip(columns, X.T, strict=True)])
    starts = starts_of(graph.columns, graph.lags)
    moments = missing.estimate(rows, starts, np.diff(starts)[: model.d])
    return Table(graph.columns, moments, rows, graph.lags)


def _loss(graph: Record) -> str:
    return graph.model if graph.model in ("logistic", "poisson") else "l2"


def _fitted(graph: R, table: Table, loss: str, choose: bool) -> R:
    """With `choose`, each column gets the model that suits it, as in the default."""
    before, reasons = graph.links, {graph.ends(edge): edge.reason for edge in graph.links}
    rank, shared = len(factor_names(graph)), [graph.ends(edge) for edge in graph.hidden_links]
    if rank and loss != "l2":
        raise InputError("A graph with hidden factors needs the l2 loss.")
    graph = replace(graph, conditions=(), changes=())
    if len(table.context.conditions) > 1:
        graph = refitted(graph, reasons, of_equal_weight(cleared(table)), choose)
    elif rank:
        plain = of_equal_weight(cleared(table))
        graph = with_model(graph, plain, reasons, shared, rank, loss, None)
        graph = with_equations(graph, table) if plain.clearing else graph
    else:
        links, equations, laws = fitted_in_context(table, reasons, loss, choose and loss == "l2")
        graph = replace(graph, links=links, equations=equations, mechanisms=laws)
        if shared:
            plain = of_equal_weight(cleared(table))
            graph = replace(graph, hidden_links=hidden_links(plain, reasons, shared, None))
    rows = round(table.moments.n)
    model: Any = "linear" if loss == "l2" else loss
    return replace(
        graph,
        columns=table.columns,
        links=tuple(
            new._replace(
                confidence=without_interval(old.confidence),
                marks=old.marks,
                probability=old.probability,
                direction_probability=old.direction_probability,
            )
            for old, new in zip(before, graph.links, strict=True)
        ),
        model=model,
        report=replace(graph.report, rows=rows, notices=(*table.notices, *factor_notices(graph))),
        edits=(*graph.edits, f"Refitted the weights on {rows:,} rows."),
        stale=False,
    )


def rethreshold(graph: R, threshold: float) -> R:
    number()("threshold", threshold)
    report = graph.report
    if report.options.get("published") and report.raw_weights is not None and not graph.edits:
        return _cut_raw_weights(graph, threshold)
    required = _required(graph)
    kept = [e for e in graph.links if e.strength >= threshold or required[graph.ends(e)]]
    if len(kept) == len(graph.links):
        return graph
    edit = f"Dropped the edges of strength under {threshold:g}."
    return with_links(graph, kept if graph.is_ancestral else _still_compelled(graph, kept), edit)


def _still_compelled(graph: Record, edges: list[Edge]) -> list[Edge]:
    """The edges, undecided where only a collider that is now gone had directed them."""
    arrows = Pattern(graph.ends(edge) for edge in edges if edge.reason).parents
    before = Pattern(map(graph.ends, graph.links))
    pattern = Pattern(undecided=map(graph.ends, edges))

    def stands(edge: Edge) -> bool:
        i, j = graph.ends(edge)
        collides = any(k != i and not before.adjacent(i, k) for k in arrows[j])
        return collides if edge.reason == "structure" else bool(edge.reason)

    directed = set(pattern.orient(map(graph.ends, filter(stands, edges))))
    return [e if graph.ends(e) in directed else e._replace(reason=None) for e in edges]


def options_for(graph: Record, data: Any, loss: str, reading: dict[str, Any]) -> Options:
    """For the graph's columns of `data`, as the fit read them unless `reading` says otherwise."""
    given, known = graph.report.options, declared(ReadOptions)
    open_to_change = known.keys() - {"columns", "drop", "lags"}
    for name in reading.keys() - open_to_change:
        raise unknown("option for reading", name, sorted(open_to_change))
    is_file = isinstance(data, str | os.PathLike)
    inherited = {
        name: given[name]
        for name in open_to_change & given.keys()
        if is_file or known[name].topic != "Files"
    }
    types = (given.get("types") or {}).items()
    inherited["types"] = {name: kind for name, kind in types if name in graph.names}
    fixed = {"columns": graph.names, "lags": graph.lags, "loss": loss}
    return Options.checked(inherited | reading | fixed)


def table_for(
    graph: Record, data: Any, loss: str, reading: dict[str, Any], asking: bool = False
) -> tuple[Table, Options]:
    """For `asking` rather than fitting, it has every row, and lacks a column that is of no use."""
    given, options = graph.report.options, options_for(graph, data, loss, reading)
    keep_rows = (asking and not options.sample_size) or loss != "l2"
    as_given = bool(given.get("published")) or loss != "l2"
    seed = given.get("random_state", options.random_state)  # A long table gives the same sample.
    # The identifier that the fit took for the group is none of the graph's columns.
    found = None if options.group or "group" in reading else graph.report.settings.get("group")
    if found and found in names_in(data, [found, *graph.names], options):
        options = replace(options, group=found)
    table = read_table(
        data, options, seed=seed, keep_rows=keep_rows, keep_copies=asking, as_published=as_given
    )
    check_values(table, loss)
    check_conditions(table, options)
    table = with_targets(table, given.get("targets"))
    position = {name: k for k, name in enumerate(table.names)}
    for name in graph.names:
        if name not in position and not asking:
            raise InputError(f"The column {name!r} cannot be fitted. {' '.join(table.notices)}")
    order = np.array([position[name] for name in graph.names if name in position])
    if not np.array_equal(order, range(len(position))):
        table = permuted(table, order)
    if len(order):
        table = with_context(table, replace(options, published=bool(given.get("published"))))
    return table, options


def _cut_raw_weights(graph: R, threshold: float) -> R:
    """The graph that the same published fit gives with this threshold."""
    report, d = graph.report, len(graph.columns)
    layers = (report.raw_weights, report.raw_lagged_weights)
    W = np.vstack([layer.reshape(-1, d) for layer in layers if layer is not None])
    constraints = _knowledge(graph).constraints(graph.names, graph.lags, report.set_aside)
    spreads = np.array(report.spreads or [1.0] * len(W))
    kept, dropped = round_to_dag(W, threshold, constraints.required, spreads)
    old = {graph.ends(edge): edge._replace(confidence=None) for edge in graph.links}
    links = tuple(
        old.get((i, j)) or Edge(i % d, j, float(W[i, j]), reason, i // d)
        for (i, j), reason in claimed(kept, *constraints).items()
    )
    report = replace(
        report,
        options=report.options | {"threshold": float(threshold)},
        settings=report.settings | {"threshold": float(threshold)},
        dropped=tuple((graph.label(i), graph.label(j), float(W[i, j])) for i, j in dropped),
    )
    return replace(graph, links=links, equations=None, missed_links=(), report=report)


def _required(graph: Record) -> Bools:
    """Of the required edges, those that a part of the first graph still has room for."""
    nodes = {name + suffix for name in graph.names for suffix in lag_suffixes(graph.lags)}
    inside = Knowledge(required=filter(nodes.issuperset, _knowledge(graph).required))
    return inside.constraints(graph.names, graph.lags).required


def _knowledge(graph: Record) -> Knowledge:
    return Knowledge.from_dict(graph.report.options.get("knowledge") or {})
