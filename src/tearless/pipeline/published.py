"""A method as its paper states it. Only the guarantee of a DAG is added."""

from dataclasses import replace

from tearless.dag.claims import claimed
from tearless.dag.record import Record
from tearless.dag.rounding import THRESHOLD
from tearless.model import describe
from tearless.papers.task import Method, Task
from tearless.pipeline.records import bare_record, rounded, spreads, with_strengths


def as_published(method: Method, task: Task) -> Record:
    fit = method.fit(task)
    parents, dropped = rounded(task, fit, task.settings.get("threshold", THRESHOLD))
    reasons = claimed(parents, *task.constraints)
    record = bare_record(task, fit, dropped, spreads=tuple(spreads(task).tolist()))
    if fit.coefficients is None or not method.linear:
        return with_strengths(record, reasons, fit.weights)
    links, equations = describe(task.table, reasons, fit.coefficients, task.options.loss)
    return replace(record, links=links, equations=equations)
