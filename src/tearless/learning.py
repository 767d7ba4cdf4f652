"""`learn`: from the user's data and options to a `Graph`."""

from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tearless.context.finding import with_context
from tearless.context.restoring import with_memory, without_memory
from tearless.dag.hidden import factor_notices
from tearless.dag.record import Record
from tearless.display import monitored
from tearless.graph import Graph
from tearless.graph.foreign import as_knowledge
from tearless.graph.held import Held
from tearless.io.sources.several import with_condition
from tearless.io.tables.derived import with_formulas
from tearless.io.tables.reading import read_table
from tearless.model.cells import with_labels
from tearless.model.domain import check_values
from tearless.monitor import Monitor
from tearless.options import Options
from tearless.papers.registry import method_for
from tearless.pipeline import fit_table
from tearless.pipeline.conditions import condition_notices
from tearless.scores.aims import check_conditions, with_targets
from tearless.solvers import blas
from tearless.table.constraints import Constraints
from tearless.table.table import Table
from tearless.wording import listed


def learn(data: Any, **options: Any) -> Graph:
    """Learn a causal graph from a table: a path, a 2-D array, or a pandas, polars or Dask frame.

    With no options, each column gets the model that suits it: lines, curves, interactions, tables
    or counts. NOTEARS gives a start, and a search over orders does the rest. Units and column order
    change nothing, and an edge whose direction the data leaves open is marked undecided. The
    commonest options are

    - `model="linear"`: straight lines only;
    - `method`: "notears", "dagma", "golem", "nocurl", "exact", "notears-sobolev", "notears-mlp",
      "dagma-mlp" or "dag-gnn";
    - `published=True`: the method as its paper states it, with `lambda1`, `threshold` and `loss`;
    - `noise="equal"`: assume one noise variance, which settles every direction;
    - `knowledge`: forbidden edges, required edges and tiers, as a `Knowledge` or a Tetrad file;
    - `lags`: for time series, how many earlier rows may be causes, or "auto";
    - `group`, `frequencies`, `sampling_weights`: columns that say how rows differ, and count;
    - `condition`: the column that names each row's experiment or batch, and `targets`, what each
      one aimed at. A list or a dict of tables also makes conditions;
    - `bootstrap`: how many resamples to rate the edges on.

    `tearless.options.Options` lists them all. Bad input raises `InputError`.
    """
    return learned(data, options)[0]


def learned(data: Any, options: dict[str, Any]) -> tuple[Graph, Table]:
    """The graph, and the table that it was learned from."""
    checked = with_condition(data, Options.checked(options))
    with monitored(checked) as monitor, blas.at_most():
        table, constraints, described = prepare(data, checked, options, monitor)
        checked = replace(checked, lags=table.lags)
        deep, constraints = with_memory(table, constraints)
        record = fit_table(deep, constraints, checked, monitor)
        if checked.bootstrap:
            from tearless.resample import bootstrap

            # Repeated rows look like a misfit, so no resample chooses its own number of factors.
            rank = record.report.settings.get("factors", 0)
            alone = replace(checked, client=None, n_jobs=1, factors=rank)
            if record.mechanisms and checked.restarts is None and checked.method != "exact":
                alone = replace(alone, restarts=0)  # One descent, as such columns are dear.
            record = bootstrap(record, deep, partial(_refit, constraints, alone), checked, monitor)
        record = finish(without_memory(record, table, deep, checked.loss), table, described, data)
    return Graph.of(record, Held(table, data, checked)), table


def prepare(
    data: Any, options: Options, given: dict[str, Any], monitor: Monitor
) -> tuple[Table, Constraints, dict[str, Any]]:
    """The table, the knowledge about it, and the `given` options as the report keeps them."""
    method = method_for(options)
    knowledge = None if options.knowledge is None else as_knowledge(options.knowledge)
    if options.client is not None:
        from tearless.workers import check_cluster

        check_cluster(options.client)
    table = read_table(
        data,
        options,
        seed=options.random_state,
        keep_rows=method.needs_rows or options.loss != "l2" or options.bootstrap > 0,
        as_published=options.published or options.loss != "l2",
        client=options.client,
        monitor=monitor,
    )
    check_values(table, options.loss)
    check_conditions(table := with_targets(table, options.targets), options)
    table = with_context(table, options)
    described = {name: _plain(getattr(options, name)) for name in given if name != "client"}
    if options.targets:
        described["targets"] = _plain(table.context.targets)
    constraints = Constraints.none(table.moments.m, table.moments.d)
    if knowledge is not None:
        knowledge = knowledge.renamed(table.preprocessing.dummies)
        constraints = knowledge.constraints(table.names, table.lags, table.set_aside)
        described["knowledge"] = knowledge.to_dict()
    if not options.published:
        table, constraints = with_formulas(table, constraints)
    return table, constraints, described


def finish(record: Record, table: Table, described: dict[str, Any], data: Any) -> Record:
    """Complete the report with the options, and with what the user should know of this fit."""
    report, notices = record.report, [*table.notices, *condition_notices(record, table)]
    if report.rows <= len(table.columns):
        notices.append(
            f"{report.rows} rows are few for {len(table.columns)} columns: "
            "expect edges to be missed, and others to be wrong."
        )
    if report.timed_out and "resamples" not in report.settings:
        notices.append("The time limit ended the fit. This is the best graph found until then.")
    elif not report.converged and not report.settings.get("refined"):
        notices.append(f"The optimisation stopped at h = {report.h:.1e}, short of its tolerance.")
    if report.settings.get("certified") is False and not report.timed_out:
        notices.append(
            "The columns need models that are too slow for an exact search, so this graph is not "
            'certified. With model="linear" it would be.'
        )
    if weak := [" - ".join(record.labels(link)) for link in record.weak_links]:
        notices.append(
            f"Significant, but too weak for the graph: {listed(weak)}. "
            "A lower `min_correlation` lets them in."
        )
    notices += factor_notices(record)
    if report.dropped:
        notices.append(
            f"Edges dropped to break cycles: {len(report.dropped)} (see report.dropped)."
        )
    settings = {name: _plain(value) for name, value in report.settings.items()}
    file = Path(data).name if isinstance(data, str | PathLike) and data != "-" else ""
    report = replace(
        report, options=described, settings=settings, notices=(*notices, *report.notices), file=file
    )
    return replace(record, columns=with_labels(record.columns, data), report=report)


def _refit(
    constraints: Constraints, options: Options, table: Table, seed: int, monitor: Monitor
) -> Record:
    return fit_table(table, constraints, replace(options, random_state=seed), monitor, True)


def _plain(value: Any) -> Any:
    """An option's value in JSON's terms. A function leaves only its name."""
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, np.generic):
        return value.item()
    if np.iterable(value):
        return [_plain(each) for each in (np.asarray(value) if hasattr(value, "shape") else value)]
    return getattr(value, "__name__", str(value))
