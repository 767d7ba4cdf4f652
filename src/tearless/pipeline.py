"""From a typed table to a graph: the method, then rounding or refinement, then the weights."""

from dataclasses import replace
from typing import Any

import numpy as np

from tearless.arrays import Bools, Floats
from tearless.continuous.rounding import round_to_dag
from tearless.data.constraints import Constraints
from tearless.data.table import Table, node_order, permuted, standardized
from tearless.discrete import additive
from tearless.discrete.canonical import canonical_order
from tearless.discrete.orientation import orient
from tearless.discrete.refine import refine
from tearless.discrete.score import Score
from tearless.estimation import describe, estimate, improve
from tearless.graph.equivalence import Pair, pairs
from tearless.graph.record import Edge, Reason, Record, Report
from tearless.methods.registry import method_for
from tearless.methods.task import Fit, Method, Task
from tearless.monitor import Monitor
from tearless.options import Options

Reasons = dict[Pair, Reason | None]


def fit_table(table: Table, constraints: Constraints, options: Options, monitor: Monitor) -> Record:
    """Learn the graph of `table`."""
    run = _as_published if options.published else _by_default
    return run(method_for(options), Task(table, constraints, options, monitor))


def _as_published(method: Method, task: Task) -> Record:
    fit = method.fit(task)
    cut = task.settings.get("threshold", method.threshold)
    parents, dropped = _rounded(task, fit, task.setting("threshold", cut))
    reasons = _claimed(task, parents)
    record = _record(task, fit, dropped)
    if fit.coefficients is None or not method.linear:
        return _nonlinear(record, reasons, fit.weights)
    links, equations = describe(task.table, reasons, fit.coefficients, task.options.loss)
    return replace(record, links=links, equations=equations)


def _by_default(method: Method, given: Task) -> Record:
    """Work on standardised columns in an order of the data's own, so that neither can matter."""
    options, lags = given.options, given.table.lags
    equal_noise = options.noise == "equal"
    order = canonical_order(given.table.moments, given.table.rows)
    table = permuted(given.table, order)
    scaled = standardized(table, common=equal_noise)
    # Binary and count columns have no units, and their losses need them as they are.
    task = replace(
        given,
        table=scaled if options.loss == "l2" else table,
        constraints=given.constraints.permuted(order),
    )

    fit = method.fit(task)
    score = Score.of(
        fit.moments or scaled.moments,
        task.constraints,
        equal_noise,
        options.penalty,
        options.min_correlation,
    )
    dropped: list[Pair] = []
    if method.refined:
        parents, value, weak, restarts = refine(
            score,
            fit.weights,
            restarts=options.restarts,
            seed=options.random_state,
            monitor=task.monitor,
        )
        task.settings.update(
            refined=True,
            penalty=score.penalty,
            min_correlation=score.min_correlation,
            restarts=restarts,
        )
        if options.loss != "l2":
            starts = [parents, _rounded(task, fit, method.threshold)[0]]
            parents = improve(
                table, starts, task.constraints, options.loss, score.price, task.monitor
            )
            value, weak = None, []
        if options.threshold:
            sizes = additive.strengths(score.moments, parents)
            parents = (
                parents & (sizes >= task.setting("threshold", 0.0)) | task.constraints.required
            )
    else:
        parents, dropped = _rounded(task, fit, task.setting("threshold", 0.0))
        value, weak = None, []

    task.monitor.report("Orienting")
    if method.linear:
        evidence = options.loss == "l2"
        reasons = orient(
            task.table, parents, task.constraints, equal_noise=equal_noise, evidence=evidence
        ).reasons
    elif method.refined:
        reasons = additive.orient(score, parents)
    else:
        reasons = _claimed(task, parents)

    # Back to the user's order and units.
    node = node_order(order, lags)
    place, back = np.ix_(node.argsort(), order.argsort()), node.tolist()
    reasons = dict(sorted(((back[i], back[j]), reason) for (i, j), reason in reasons.items()))
    record = _record(
        given,
        fit._replace(weights=fit.weights[place]),
        [(back[i], back[j]) for i, j in dropped],
        score=task.settings.pop("score", value),
    )
    weak = [link._replace(source=back[link.source], target=back[link.target]) for link in weak]
    record = replace(record, weak_links=tuple(weak))
    if method.linear:
        links, equations = estimate(given.table, reasons, options.loss)
        return replace(record, links=links, equations=equations)
    sizes = additive.strengths(score.moments, parents) if method.refined else fit.weights
    return _nonlinear(record, reasons, sizes[place])


def _rounded(task: Task, fit: Fit, threshold: float) -> tuple[Bools, list[Pair]]:
    moments = task.table.moments
    spread = np.sqrt(moments.C.diagonal()[moments.starts[:-1]])
    return round_to_dag(fit.weights, threshold, task.constraints.required, spread)


def _claimed(task: Task, parents: Bools) -> Reasons:
    """The reasons of a method that claims to know every direction."""
    d, (allowed, required) = parents.shape[1], task.constraints
    return {
        (i, j): "time" if i >= d else "method" if allowed[j, i] > required[i, j] else "knowledge"
        for i, j in pairs(parents)
    }


def _nonlinear(record: Record, reasons: Reasons, sizes: Floats) -> Record:
    d = len(record.columns)
    links = tuple(
        Edge(i % d, j, max(abs(float(sizes[i, j])), 1e-300), reason, i // d)
        for (i, j), reason in reasons.items()
    )
    return replace(record, links=links, model="nonlinear")


def _record(task: Task, fit: Fit, dropped: list[Pair], **more: Any) -> Record:
    """The record of a fit, still without its edges."""
    table, d, loss = task.table, task.table.moments.d, task.options.loss
    names, last = table.names, fit.steps[-1] if fit.steps else None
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
        **{"score": last.F if last else None} | more,
    )
    model: Any = "linear" if loss == "l2" else loss
    return Record(table.columns, (), table.lags, model, report=report)
