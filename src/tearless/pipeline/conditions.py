"""The default on rows from several conditions: lines within them, then what each one changes."""

from dataclasses import replace
from math import copysign, expm1

import numpy as np

from tearless.arrays import Bools
from tearless.dag.equivalence import pairs
from tearless.dag.record import Factors, Record, WeakLink
from tearless.errors import InputError
from tearless.model.changes import with_model
from tearless.model.hidden import within_conditions
from tearless.monitor import Monitor
from tearless.orient.experiments import directed_by_changes
from tearless.orient.reasons import orient
from tearless.papers.task import Fit, Method, Task
from tearless.pipeline.doubt import with_doubt
from tearless.pipeline.hidden import given_factors
from tearless.pipeline.records import bare_record, in_given_order, sparse
from tearless.scores.experiment import Experiment, with_shifts_at
from tearless.scores.score import Scores, parents_of
from tearless.search import starts
from tearless.search.effort import Effort, Refined
from tearless.search.exact import is_feasible
from tearless.search.lookahead import descendants
from tearless.search.refine import refine
from tearless.search.remodel import BRIEF_WORK, OWN_WORK
from tearless.search.weak import weak_links
from tearless.table.canonical import canonical_order
from tearless.table.constraints import Constraints
from tearless.table.table import Table, permuted
from tearless.wording import listed

_SEARCHES = 3


def by_conditions(method: Method, given: Task) -> Record:
    """As `by_default`, where each column's score lets a condition pay to change it."""
    options, monitor = given.options, given.monitor
    if options.hidden:
        raise InputError("hidden=True needs rows of one condition, as its tests pool them all.")
    order = canonical_order(given.table.moments, given.table.rows)
    constraints = given.constraints.permuted(order)
    effort = Effort(monitor, options.random_state, restarts=0, n_jobs=options.n_jobs)
    halves: list[Monitor] = []

    def begun(table: Table) -> tuple[Experiment, Fit, Bools]:
        """The compiled score of the covariance within conditions finds most of the DAG."""
        prices = options.penalty, options.min_correlation
        experiment = Experiment.of(table, constraints, options.random_state, prices)
        within = experiment.conditions.within
        halves.append(half := monitor.part(0.5))
        fit = method.fit(replace(given, table=within, constraints=constraints, monitor=half))
        start = starts.from_weights(fit.weights)
        return experiment, fit, refine(Scores(experiment.gaussian), [start], effort).parents

    (experiment, fit, first), factors = begun(permuted(given.table, order)), None
    if cleared := _without_factors(given, experiment, first):
        (experiment, fit, first), factors = begun(cleared[0]), cleared[1]
    within = experiment.conditions.within
    scores, own, found = _search(given, experiment, first)
    dag = found.parents
    weak = () if given.is_resample else _weak(with_shifts_at(scores, 0.0), dag, monitor)

    score = None if options.threshold else found.score
    record = bare_record(given, fit, (), score=score)
    if options.threshold:
        threshold, dag = given.setting("threshold", 0.0), constraints.required.copy()
        for edge in with_model(record, dict.fromkeys(pairs(found.parents)), experiment, own).links:
            dag[record.ends(edge)] |= edge.strength >= threshold

    monitor.report("Orienting")
    arrows = directed_by_changes(scores, dag, experiment.states(scores, dag) > 0)
    reasons = orient(scores, dag, constraints, within.with_units, monitor, by_experiment=arrows)
    record = with_model(record, reasons, experiment, own)
    if not given.is_resample:
        links, missed = with_doubt(replace(given, table=within), found, record.links)
        record = replace(record, links=links, missed_links=missed)
    monitor.timed_out |= any(half.timed_out for half in halves)
    report = replace(record.report, timed_out=monitor.timed_out)
    record = replace(record, weak_links=weak, hidden_factors=factors, report=report)
    return in_given_order(record, sparse(fit.weights), order)


def _without_factors(
    task: Task, experiment: Experiment, dag: Bools
) -> tuple[Table, Factors] | None:
    """The table without the hidden factors that vary within its conditions, and those, if any."""
    table, within, score = experiment.table, experiment.conditions.within, experiment.gaussian
    if any(column.kind != "continuous" for column in table.columns):
        if task.options.factors:
            raise InputError("With conditions, factors needs all columns to be continuous numbers.")
        return None
    brief = Effort(task.monitor, task.options.random_state, restarts=0, work=BRIEF_WORK)
    found = given_factors(replace(task, table=within), within, score, dag, True, brief)
    if not found:
        return None
    reasons, rank = dict.fromkeys(pairs(found[1].parents)), task.settings["factors"]
    return within_conditions(table, within, reasons, rank)


def _search(task: Task, experiment: Experiment, within: Bools) -> tuple[Scores, Bools, Refined]:
    """From the DAG `within` the conditions: the scores that the search ends with, the columns that
    have models of their own, and the best DAG."""
    options, monitor, gaussian = task.options, task.monitor, experiment.gaussian
    effort = Effort(monitor, options.random_state, options.restarts, OWN_WORK)
    scores, batches = experiment.scores(), np.zeros(len(experiment.conditions.sizes), bool)
    effort = effort._replace(exact=options.method == "exact" and is_feasible(scores))
    # A search hides some of a batch's shifts, so one batch may bring another to light.
    for left in reversed(range(_SEARCHES)):
        scores = with_shifts_at(scores, 0.0, batches) if batches.any() else scores
        found = refine(scores, [starts.from_dag(within)], effort)
        kept = _borne_out(scores, found.parents, experiment.settings, effort)
        if not left or monitor.expired():
            break
        if not (more := experiment.batches(_unswayed(scores, kept, within)) & ~batches).any():
            break
        batches |= more

    own, richer = _own_models(task, experiment, found.parents, batches)
    if richer:
        scores, effort = richer, effort._replace(restarts=options.restarts or 0, exact=False)
        found = refine(scores, [starts.from_dag(found.parents)], effort)
        kept = _borne_out(scores, found.parents, experiment.settings, effort)
    if (kept != found.parents).any():
        found = _among(scores, _either_way(kept, gaussian.constraints), kept, effort)
        found = found._replace(certified=False)
    task.settings.update(
        refined=True, penalty=gaussian.penalty, min_correlation=gaussian.min_correlation
    )
    task.settings.update(
        {"certified": found.certified}
        if options.method == "exact"
        else {"restarts": found.restarts}
    )
    return scores, own, found


def _unswayed(scores: Scores, found: Bools, within: Bools) -> Bools:
    """The DAG `found`, unless only the conditions' means make it better than that `within` them."""
    free = with_shifts_at(scores, 0.0)
    swayed = free.own_cost(found) > free.own_cost(within) + 2 * scores.gaussian.least_gain
    return within if swayed else found


def _either_way(dag: Bools, constraints: Constraints) -> Constraints:
    """Those that allow only its links."""
    linked, d = dag.copy(), dag.shape[1]
    linked[:d] |= dag[:d].T
    return constraints._replace(allowed=constraints.allowed & linked)


def _own_models(
    task: Task, experiment: Experiment, dag: Bools, batches: Bools
) -> tuple[Bools, Scores | None]:
    """The columns that get models of their own and, if any do, the scores with those."""
    none = np.zeros(dag.shape[1], bool)
    if task.options.model == "linear" or task.monitor.expired():
        return none, None
    states = experiment.states(experiment.scores(), dag)
    if not (own := experiment.doubtful(dag, states)).any():
        return none, None
    if not experiment.affords(own):
        task.settings["model"] = "linear"
        return none, None
    task.monitor.report("Choosing models")
    laws = experiment.sampled.laws(own, dag, states, search=True)
    scores = with_shifts_at(experiment.sampled.scores(laws), 0.0, batches)
    return (none, None) if all(_is_line(scores, dag, j) for j in laws) else (own, scores)


def _is_line(scores: Scores, dag: Bools, j: int) -> bool:
    """Whether the column's own score finds lines with Gaussian noise, and wants no other parent."""
    (table, row), parents = scores.prices, parents_of(dag, j)
    family, prices = scores.family(j, parents), table[row[j]]
    hopeful = np.flatnonzero((family.worth > prices) & ~dag[:, j] & ~descendants(dag, j)).tolist()
    costs = (scores.family(j, tuple(sorted((*parents, i)))).cost + prices[i] for i in hopeful)
    return family.straight and not family.shaped and all(cost > family.cost for cost in costs)


def _borne_out(scores: Scores, dag: Bools, settings: Bools, effort: Effort) -> Bools:
    """Without the edges that only the conditions' means speak for.

    A condition may move several columns, and one edge would cost less than a shift of its own. The
    `settings` have nothing but their means, and keep their edges.
    """
    free, (prices, row) = with_shifts_at(scores, 0.0), scores.prices
    spare = (free.family(j, parents_of(dag, j)).worth < 2 * prices[row[j]] for j in free.own)
    if not any(doubt[dag[:, j]].any() for j, doubt in zip(free.own, spare, strict=True)):
        return dag
    required = scores.gaussian.constraints.required | (dag & settings[:, None])
    once = effort._replace(restarts=0, work=0, exact=False)
    return _among(free, Constraints(dag, required), dag, once).parents


def _among(scores: Scores, constraints: Constraints, start: Bools, effort: Effort) -> Refined:
    scores = replace(scores, gaussian=replace(scores.gaussian, constraints=constraints))
    return refine(scores, [starts.from_dag(start)], effort)


def _weak(scores: Scores, dag: Bools, monitor: Monitor) -> tuple[WeakLink, ...]:
    """Each with the partial correlation that would gain as much as it does."""
    links, d, n = [], dag.shape[1], scores.gaussian.moments.n
    for link in weak_links(scores, dag, monitor):
        j, parents = link.target, parents_of(dag, link.target)
        fuller = tuple(sorted((*parents, link.lag * d + link.source)))
        gain = scores.family(j, parents).cost - scores.family(j, fuller).cost + np.log(n)
        if gain > scores.gaussian.price:
            size = copysign((-expm1(-gain / n)) ** 0.5, link.partial_correlation)
            links.append(link._replace(partial_correlation=size))
    return tuple(sorted(links, key=lambda link: -abs(link.partial_correlation)))


def condition_notices(record: Record, table: Table) -> list[str]:
    if not record.conditions:
        return []
    notices, found = [], {(c.condition, record.label(c.target)) for c in record.changes}
    aimed = [(label, name) for label, names in table.context.targets.items() for name in names]
    if idle := [f"{name!r} in {label!r}" for label, name in aimed if (label, name) not in found]:
        notices.append(f"Aimed at, but not seen to change: {listed(idle)}.")
    if len({label for label, _ in found}) == len(record.conditions):
        notices.append(
            "Every condition changes some column, so the weights are those that most of them "
            "share. To name the unperturbed one, give it an empty list in `targets`."
        )
    if record.report.settings.get("model") == "linear":
        notices.append(
            "Lines do not describe all columns, but with conditions the table is too large for "
            "other models. Take logs of skewed columns, or keep fewer columns."
        )
    return notices
