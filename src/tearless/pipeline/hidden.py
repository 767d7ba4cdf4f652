"""The default's steps that allow for hidden causes."""

from collections.abc import Iterator
from dataclasses import replace

from tearless.arrays import Bools
from tearless.context.timeline import lasting
from tearless.dag.equivalence import Pair, mask_of
from tearless.dag.hidden import unexplained
from tearless.dag.record import Marks, Reason, Record
from tearless.errors import InputError
from tearless.model.hidden import with_model, without_factors
from tearless.model.weights import Reasons
from tearless.orient.ancestral import ancestral
from tearless.orient.confounding import confounded
from tearless.orient.independence import DataTests
from tearless.papers.task import Task
from tearless.pipeline.doubt import SURE, with_doubt
from tearless.scores.gaussian import Gaussian
from tearless.scores.models import Models
from tearless.scores.score import Scores
from tearless.search.effort import Effort, Refined
from tearless.search.factors import is_overtaken, is_suspect, with_factors
from tearless.search.remodel import curved_dags
from tearless.table.table import Table
from tearless.wording import counted


def needs_factors(task: Task, score: Gaussian, effort: Effort, dag: Bools) -> bool:
    """Whether a rough DAG without factors already shows that a better one would be no use."""
    if task.options.factors or effort.monitor.expired():
        return True
    return _seeks_factors(task) and is_overtaken(score, effort, dag)


def _seeks_factors(task: Task) -> bool:
    # Lines describe a table of categories so badly that anything would seem to beat them.
    nominal = [column.kind in ("binary", "category") for column in task.table.columns]
    return (
        task.options.factors is None
        and task.options.loss == "l2"
        and 2 * sum(nominal) < len(nominal)
    )


def given_factors(
    task: Task, table: Table, score: Gaussian, dag: Bools, bent: bool, effort: Effort
) -> tuple[Scores, Refined] | None:
    """The score and the best DAG given hidden factors, if the table has any.

    The `dag` is the best without them. The `table` is standardised, and `bent` says that lines
    may not suit some of its columns.
    """
    rank, d = task.options.factors, len(table.columns)
    if rank and ((d - rank) ** 2 < d + rank or rank >= min(d, table.moments.n - 2)):
        raise InputError(
            f"{counted(d, 'column')} and {counted(round(table.moments.n), 'row')} are too few to "
            f"tell {counted(rank, 'factor')} from their noise."
        )
    if not (
        rank or (_seeks_factors(task) and not effort.monitor.expired() and is_suspect(score, dag))
    ):
        return None

    def curved() -> Iterator[tuple[Gaussian, Bools]]:
        if bent:
            yield from curved_dags(Models(task.table, score, "l2", effort.seed), dag, effort)

    if not (found := with_factors(table, score, dag, curved(), rank, effort)):
        return None
    task.settings["factors"] = found.rank
    return Scores(found.score), found.refined


def with_hidden_causes(
    task: Task, scores: Scores, judges: Scores, reasons: Reasons, record: Record
) -> Record:
    """The record with its edges and its model, from the oriented DAG that the search found."""
    table, options, marks = task.table, task.options, dict[Pair, Marks]()
    shared: list[Pair] = []
    if options.hidden:
        dag = mask_of(reasons, task.constraints.allowed.shape)
        marks = ancestral(dag, task.constraints, DataTests(judges), task.monitor)
        shared = [edge for edge in marks if marks[edge] == "<->"]
        reasons = {e: _reason(task, e, marks[e]) for e in sorted(marks) if marks[e] != "<->"}
    elif options.loss == "l2" and not scores.gaussian.equal_noise:
        reasons, shared = confounded(judges, reasons, lasting(table) | bool(table.context.memory))
    return modelled(task, scores, reasons, shared, marks, record)


def modelled(
    task: Task,
    scores: Scores,
    reasons: Reasons,
    shared: list[Pair],
    marks: dict[Pair, Marks],
    record: Record,
) -> Record:
    """The record with these edges and hidden links, fitted beside any factors."""
    rank = task.settings.get("factors", 0)
    record = with_model(record, task.table, reasons, shared, rank, task.options.loss, scores)
    links = tuple(edge._replace(marks=marks.get(record.ends(edge))) for edge in record.links)
    return replace(record, links=links)


def rated(task: Task, found: Refined, record: Record) -> Record:
    """With probabilities. They come from DAGs, and so say nothing of a partial ancestral graph."""
    if task.options.hidden:
        return record
    table = without_factors(task.table, record.hidden_factors)
    links, missed = with_doubt(replace(task, table=table), found, record.links)
    # The evidence for a hidden link also directs the other edges at its ends.
    ends = {j for link in record.hidden_links for j in link[:2]}
    links = tuple(
        new._replace(reason=old.reason, direction_probability=SURE)
        if old.reason and not new.reason and ends & set(old[:2]) and not old.lag
        else new
        for old, new in zip(record.links, links, strict=True)
    )
    return replace(record, links=links, missed_links=unexplained(record, missed))


def _reason(task: Task, edge: Pair, marks: Marks) -> Reason | None:
    if marks != "-->":
        return None
    return "knowledge" if task.constraints.required[edge] else "structure"
