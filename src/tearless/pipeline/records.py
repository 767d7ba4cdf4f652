"""The step that both kinds of fit take on their way to a `Record`."""

from collections.abc import Sequence
from typing import Any

from tearless.dag.equivalence import Pair
from tearless.dag.record import Record, Report
from tearless.papers.task import Fit, Task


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
