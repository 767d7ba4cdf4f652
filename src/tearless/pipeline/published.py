"""A method as its paper states it. Only the guarantee of a DAG is added."""

from dataclasses import replace

import numpy as np

from tearless.arrays import Floats
from tearless.dag.claims import claimed
from tearless.dag.record import Edge, Record
from tearless.dag.rounding import THRESHOLD, round_to_dag
from tearless.model import Reasons, describe
from tearless.papers.task import Method, Task
from tearless.pipeline.records import bare_record, with_raw_weights


def as_published(method: Method, task: Task) -> Record:
    fit, moments = method.fit(task), task.table.moments
    threshold = task.setting("threshold", task.settings.get("threshold", THRESHOLD))
    spreads = np.sqrt(moments.C.diagonal()[moments.starts[:-1]])  # of each node's first column
    parents, dropped = round_to_dag(fit.weights, threshold, task.constraints.required, spreads)
    reasons = claimed(parents, *task.constraints)
    record = bare_record(task, fit, dropped, spreads=tuple(spreads.tolist()))
    record = with_raw_weights(record, fit.weights)
    if fit.coefficients is None or not method.linear:
        return _with_strengths(record, reasons, fit.weights)
    links, equations = describe(task.table, reasons, fit.coefficients, task.options.loss)
    return replace(record, links=links, equations=equations)


def _with_strengths(record: Record, reasons: Reasons, strengths: Floats) -> Record:
    """The record of a nonlinear model, whose edges have a strength and no coefficient."""
    d, least = len(record.columns), np.finfo(float).tiny  # A required edge may have no effect.
    links = tuple(
        Edge(i % d, j, float(max(abs(strengths[i, j]), least)), reason, i // d)
        for (i, j), reason in reasons.items()
    )
    return replace(record, links=links, model="nonlinear")
