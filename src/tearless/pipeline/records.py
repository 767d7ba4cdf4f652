"""Steps that both kinds of fit take on their way to a `Record`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tearless.arrays import Bools, Floats
from tearless.dag.equivalence import Pair
from tearless.dag.record import Edge, Record, Report
from tearless.dag.rounding import round_to_dag
from tearless.model import Reasons
from tearless.papers.task import Fit, Task


def spreads(task: Task) -> Floats:
    """The standard deviation of each node, or of the first of its columns."""
    moments = task.table.moments
    return np.sqrt(moments.C.diagonal()[moments.starts[:-1]])


def rounded(task: Task, fit: Fit, threshold: float) -> tuple[Bools, list[Pair]]:
    """The fit as a DAG, at the user's threshold or else this one, and what cycles cost it."""
    threshold = task.setting("threshold", threshold)
    return round_to_dag(fit.weights, threshold, task.constraints.required, spreads(task))


def bare_record(task: Task, fit: Fit, dropped: Sequence[Pair], **reported: Any) -> Record:
    """The record of a fit, still without its edges."""
    table, d, loss = task.table, task.table.moments.d, task.options.loss
    names, last = table.names, fit.steps[-1] if fit.steps else None
    reported.setdefault("score", last.F if last else None)
    report = Report(
        settings=task.settings,
        rows=round(table.moments.n),
        raw_weights=fit.weights[:d],
        raw_lagged_weights=fit.weights[d:].reshape(-1, d, d) if table.lags else None,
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


def with_strengths(record: Record, reasons: Reasons, strengths: Floats) -> Record:
    """The record of a nonlinear model, whose edges have a strength and no coefficient."""
    d, least = len(record.columns), np.finfo(float).tiny  # A required edge may have no effect.
    links = tuple(
        Edge(i % d, j, float(max(abs(strengths[i, j]), least)), reason, i // d)
        for (i, j), reason in reasons.items()
    )
    return replace(record, links=links, model="nonlinear")
