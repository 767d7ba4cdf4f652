"""The default: start from the method, search, choose the columns' models, orient, and fit."""

from dataclasses import replace
from functools import partial

from scipy.sparse import coo_array

from tearless.arrays import Bools, Ints
from tearless.dag.equivalence import mask_of
from tearless.dag.record import Record
from tearless.dag.rounding import round_to_dag
from tearless.orient.reasons import orient
from tearless.papers.task import Method, Task
from tearless.pipeline.hidden import (
    given_factors,
    modelled,
    needs_factors,
    rated,
    with_hidden_causes,
)
from tearless.pipeline.records import bare_record, in_given_order, sparse
from tearless.scores.coarse import blurred
from tearless.scores.gaussian import Gaussian
from tearless.scores.misfit import discrete, doubtful
from tearless.scores.models import Models
from tearless.scores.score import Scores
from tearless.search import starts
from tearless.search.completion import completed
from tearless.search.effort import Effort, Refined
from tearless.search.refine import refine
from tearless.search.remodel import BRIEF_WORK, remodel
from tearless.search.starts import Start
from tearless.search.weak import weak_links
from tearless.table.canonical import canonical_order
from tearless.table.table import Table, permuted, standardized


def by_default(method: Method, given: Task) -> Record:
    """Work on standardised columns in an order of the data's own, so that neither can matter."""
    order = canonical_order(given.table.moments, given.table.rows)
    record, raw = _in_order(method, given, order)
    return in_given_order(record, raw, order)


def _in_order(method: Method, given: Task, order: Ints) -> tuple[Record, coo_array]:
    """The record and the method's weights, both for the columns in this order."""
    options, monitor = given.options, given.monitor
    table, constraints = permuted(given.table, order), given.constraints.permuted(order)
    task = replace(given, table=table, constraints=constraints)
    scaled = standardized(table, common=options.noise == "equal")

    # The search does more for the graph than the method, so half of any time limit is its own.
    half = monitor.part(0.5)
    # Binary and count columns have no units, and their losses need them as they are.
    fit = method.fit(replace(task, table=scaled if options.loss == "l2" else table, monitor=half))
    record, raw = bare_record(given, fit, ()), sparse(fit.weights)
    # A nonlinear method has seen curves that the Gaussian score has not.
    curved = [] if method.linear else [round_to_dag(fit.weights, 0.1, constraints.required)[0]]
    start = starts.from_weights(fit.weights)
    del fit  # Its square of weights would raise the peak of memory.
    scores, judges, found = _search(task, scaled, start, curved)
    weak = () if task.is_resample else tuple(weak_links(found.scores, found.parents, monitor))

    monitor.report("Orienting")
    reasons = orient(
        judges, found.parents, constraints, table.with_units, monitor, scores is judges
    )
    record = with_hidden_causes(task, scores, judges, reasons, record)
    record = _strong(task, scores, judges, record) if options.threshold else record
    monitor.timed_out |= half.timed_out
    record = record if task.is_resample else rated(task, found, record)
    score = None if options.threshold else found.score
    report = replace(record.report, timed_out=monitor.timed_out, score=score)
    return replace(record, weak_links=weak, report=report), raw


def _search(
    task: Task, scaled: Table, start: Start, curved: list[Bools]
) -> tuple[Scores, Scores, Refined]:
    """The scores that the search ends with, those that judge directions, and the best DAG."""
    table, options, monitor = task.table, task.options, task.monitor
    pooled = table.with_units & (options.noise == "equal")
    moments, prices = blurred(scaled.moments, scaled), (options.penalty, options.min_correlation)
    gaussian = Gaussian.of(moments, task.constraints, pooled, *prices)
    effort = Effort(
        monitor,
        options.random_state,
        options.restarts,
        exact=options.method == "exact",
        n_jobs=options.n_jobs,
    )
    scores = judges = Scores(gaussian)
    # Ranks ask for lines in the normal scores, whose rounding would pass for a misfit.
    linear_only = (options.model == "linear" or bool(options.transform)) and options.loss == "l2"
    # Where most columns are sure to get other models, the Gaussian DAG is only a start.
    brief = not linear_only and 2 * discrete(table).sum() > len(table.columns)
    first = effort._replace(work=BRIEF_WORK, restarts=0, exact=False) if brief else effort
    # A wide table's search gives way to factors early. If they are then refused, it goes on.
    for unless in partial(needs_factors, task, gaussian, effort), None:
        rough = refine(scores, [start], first._replace(unless=unless))
        found = completed(scaled, gaussian, rough, effort)
        own = doubtful(scaled, found.parents, gaussian.floor) | (options.loss != "l2")
        factored = given_factors(task, scaled, gaussian, found.parents, bool(own.any()), effort)
        if factored or not rough.abandoned or monitor.expired():
            break
        start = starts.from_dag(rough.parents)

    if factored:
        scores, found = factored
        judges = scores
    elif own.any() and not monitor.expired():
        models = Models(table, gaussian, options.loss, options.random_state)
        if linear_only:
            models.impute(found.parents)
            judges = models.scores(own, found.parents)
        else:
            scores, found = remodel(models, own, [found.parents, *curved], effort)
            judges = scores

    task.settings.update(
        refined=True, penalty=gaussian.penalty, min_correlation=gaussian.min_correlation
    )
    task.settings.update(
        {"certified": found.certified} if effort.exact else {"restarts": found.restarts}
    )
    return scores, judges, found


def _strong(task: Task, scores: Scores, judges: Scores, record: Record) -> Record:
    """Without the edges whose standardised weight is under the user's threshold."""
    threshold, constraints = task.setting("threshold", 0.0), task.constraints
    kept = {
        record.ends(edge): edge
        for edge in record.links
        if edge.strength >= threshold or constraints.required[record.ends(edge)]
    }
    if len(kept) == len(record.links):
        return record
    reasons = {ends: edge.reason for ends, edge in kept.items()}
    shared = [record.ends(link) for link in record.hidden_links]
    if not task.options.hidden:  # An arrow may have rested on an edge that is gone.
        dag = mask_of(kept, constraints.required.shape)
        ends_of_links = {j for pair in shared for j in pair}
        colliding = [(i, j) for (i, j), why in reasons.items() if why and j in ends_of_links]
        units, curves = task.table.with_units, scores is judges
        reasons = orient(judges, dag, constraints, units, task.monitor, curves, colliding=colliding)
    marks = {ends: edge.marks for ends, edge in kept.items() if edge.marks}
    return modelled(task, scores, reasons, shared, marks, record)
