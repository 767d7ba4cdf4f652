"""The default: standardise, run the method, refine, orient, and refit in the user's units."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.dag.equivalence import Pair, Pattern, pairs
from tearless.dag.record import Record, WeakLink
from tearless.dag.rounding import THRESHOLD, round_to_dag
from tearless.model import Reasons, estimate, improve
from tearless.orient import additive
from tearless.orient.curves import borne_out
from tearless.orient.lingam import second_opinion
from tearless.orient.reasons import orient
from tearless.papers.exact import l0_score
from tearless.papers.task import Fit, Method, Task
from tearless.pipeline.records import bare_record, rounded, with_strengths
from tearless.scores.gaussian import Score
from tearless.search.completion import completed
from tearless.search.refine import refine
from tearless.search.weak import added_links, weak_links
from tearless.table.canonical import canonical_order
from tearless.table.table import node_order, permuted, standardized


class Chosen(NamedTuple):
    parents: Bools
    score: float | None = None
    weak: Sequence[WeakLink] = ()
    dropped: Sequence[Pair] = ()


def by_default(method: Method, given: Task) -> Record:
    """Work on standardised columns in an order of the data's own, so that neither can matter."""
    options, equal_noise = given.options, given.options.noise == "equal"
    order = canonical_order(given.table.moments, given.table.rows)
    table = permuted(given.table, order)
    scaled = standardized(table, common=equal_noise)
    # Binary and count columns have no units, and their losses need them as they are.
    table = scaled if options.loss == "l2" else table
    task = replace(given, table=table, constraints=given.constraints.permuted(order))

    # The refinement does more for the graph than the method, so half of any time limit is its own.
    monitor = task.monitor.first_half() if method.refined else task.monitor
    fit = method.fit(replace(task, monitor=monitor))
    moments = fit.moments or scaled.moments
    score = l0_score(task, moments)
    chosen = (_refined if method.refined else _as_found)(method, task, fit, score)

    task.monitor.report("Orienting")
    reasons = _oriented(method, task, fit, score, chosen.parents)
    task.monitor.timed_out |= monitor.timed_out
    record, reasons = _in_given_order(given, order, fit, chosen, reasons)
    if method.linear:
        links, equations = estimate(given.table, reasons, options.loss)
        return replace(record, links=links, equations=equations)
    strengths = additive.strengths(moments, chosen.parents) if method.refined else fit.weights
    return with_strengths(record, reasons, strengths[_places(order, table.lags)])


def _refined(method: Method, task: Task, fit: Fit, score: Score) -> Chosen:
    options, monitor, required = task.options, task.monitor, task.constraints.required
    found = refine(
        score, fit.weights, restarts=options.restarts, seed=options.random_state, monitor=monitor
    )
    task.settings.update(
        refined=True,
        penalty=score.penalty,
        min_correlation=score.min_correlation,
        restarts=found.restarts,
    )
    if options.loss != "l2":
        starts = [found.parents, round_to_dag(fit.weights, THRESHOLD, required)[0]]
        chosen = _under_likelihood(task, score, starts)
    else:
        if method.linear:
            found = completed(task.table, score, found, options.random_state, monitor)
        if method.linear and not score.equal_noise:
            found = second_opinion(task.table, score, found, monitor)
        chosen = Chosen(found.parents, found.score, found.weak)
    if options.threshold:
        strong = _strengths(task, score, chosen.parents) >= task.setting("threshold", 0.0)
        chosen = Chosen((chosen.parents & strong) | required, weak=chosen.weak)
    return chosen


def _under_likelihood(task: Task, score: Score, starts: list[Bools]) -> Chosen:
    """Search on under the logistic or Poisson likelihood, with the same price and floor."""
    table, loss, monitor = task.table, task.options.loss, task.monitor
    parents = improve(table, starts, task.constraints, loss, max(score.price, score.floor), monitor)
    if score.floor <= score.price:
        return Chosen(parents)
    kept = task.constraints._replace(required=parents)
    fuller = improve(table, [parents], kept, loss, score.price, monitor)
    return Chosen(parents, weak=added_links(score.moments, parents, fuller))


def _strengths(task: Task, score: Score, parents: Bools) -> Floats:
    """m x d: the size of each edge's standardised weight."""
    if task.options.loss == "l2":
        return additive.strengths(score.moments, parents)
    sizes = np.zeros(parents.shape)
    links, _ = estimate(task.table, dict.fromkeys(pairs(parents)), task.options.loss)
    for edge, link in zip(pairs(parents), links, strict=True):
        sizes[edge] = abs(link.standardized or 0.0)
    return sizes


def _as_found(method: Method, task: Task, fit: Fit, score: Score) -> Chosen:
    """The graph of a method that does its own search."""
    parents, dropped = rounded(task, fit, 0.0)
    task.settings["refined"] = method.linear  # An exact search leaves no weights to cut again.
    if method.linear:
        return Chosen(parents, fit.steps[-1].F, weak_links(score, parents, task.monitor))
    return Chosen(parents, dropped=dropped)


def _oriented(method: Method, task: Task, fit: Fit, score: Score, parents: Bools) -> Reasons:
    evidence = method.linear and task.options.loss == "l2"
    reasons = orient(
        task.table,
        parents,
        task.constraints,
        equal_noise=score.equal_noise,
        evidence=evidence,
        monitor=task.monitor,
    )
    if method.linear:
        return reasons
    undecided = [edge for edge, reason in reasons.items() if reason is None]
    curved = additive.curved(score, parents, undecided) if method.refined else fit.curved
    arrows = borne_out(task.table, parents, [edge for edge in curved if edge in undecided])
    pattern = Pattern((edge for edge, reason in reasons.items() if reason), undecided)
    return reasons | dict.fromkeys(pattern.orient(arrows), "nonlinear")


def _in_given_order(
    given: Task, order: Ints, fit: Fit, chosen: Chosen, reasons: Reasons
) -> tuple[Record, Reasons]:
    back = node_order(order, given.table.lags).tolist()
    fit = fit._replace(weights=fit.weights[_places(order, given.table.lags)])
    dropped = [(back[i], back[j]) for i, j in chosen.dropped]
    weak = (
        link._replace(source=back[link.source], target=back[link.target]) for link in chosen.weak
    )
    record = replace(bare_record(given, fit, dropped, score=chosen.score), weak_links=tuple(weak))
    return record, dict(sorted(((back[i], back[j]), why) for (i, j), why in reasons.items()))


def _places(order: Ints, lags: int) -> tuple[Ints, ...]:
    """The index that takes an m x d matrix from this order back to the given one."""
    return np.ix_(node_order(order, lags).argsort(), order.argsort())
