"""Steps that every kind of fit takes on its way to a `Record`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import coo_array

from tearless.arrays import Floats, Ints, cells
from tearless.dag.conditions import in_order, renumbered
from tearless.dag.equivalence import Pair
from tearless.dag.hidden import factors_of, hidden_links_of
from tearless.dag.record import Record, Report
from tearless.papers.task import Fit, Task
from tearless.table.table import node_order


def bare_record(task: Task, fit: Fit, dropped: Sequence[Pair], **reported: Any) -> Record:
    """The record of a fit, still without its edges and the method's weights."""
    table, loss = task.table, task.options.loss
    names, last = table.names, fit.steps[-1] if fit.steps else None
    reported.setdefault("score", last.F if last else None)
    report = Report(
        settings=task.settings,
        rows=round(table.moments.n),
        steps=tuple(fit.steps),
        h=last.h if last else 0.0,
        converged=fit.converged,
        timed_out=task.monitor.timed_out,
        dropped=tuple((names[i], names[j], float(fit.weights[i, j])) for i, j in dropped),
        set_aside=table.set_aside,
        **reported,
    )
    model: Any = "linear" if loss == "l2" else loss
    return Record(table.columns, (), table.lags, model, report=report)


def with_raw_weights(record: Record, weights: Floats) -> Record:
    d = len(record.columns)
    lagged = weights[d:].reshape(-1, d, d) if record.lags else None
    report = replace(record.report, raw_weights=weights[:d], raw_lagged_weights=lagged)
    return replace(record, report=report)


def sparse(weights: Floats) -> coo_array:
    nonzero = cells(weights != 0)
    return coo_array((weights[nonzero], nonzero), weights.shape)


def in_given_order(record: Record, raw: coo_array, order: Ints) -> Record:
    """The record's column k was column `order[k]` in all that the fit found, and in `raw`."""
    nodes, weights = node_order(order, *raw.shape), np.zeros(raw.shape)
    weights[nodes[raw.row], order[raw.col]] = raw.data
    back, places = nodes.tolist(), order.argsort().tolist()
    links = [e._replace(source=back[e.source], target=back[e.target]) for e in record.links]
    weak = [e._replace(source=back[e.source], target=back[e.target]) for e in record.weak_links]
    missed = [e._replace(source=back[e.source], target=back[e.target]) for e in record.missed_links]
    laws = [m and m._replace(parents=tuple(back[i] for i in m.parents)) for m in record.mechanisms]
    assert record.equations
    return replace(
        with_raw_weights(record, weights),
        links=tuple(sorted(links, key=record.ends)),
        weak_links=tuple(weak),
        missed_links=tuple(missed),
        hidden_links=hidden_links_of(record, places),
        hidden_factors=factors_of(record, places),
        equations=tuple(record.equations[k] for k in places),
        mechanisms=tuple(laws[k] for k in places) if laws else (),
        changes=in_order(record, renumbered(record.changes, back.__getitem__)),
    )
