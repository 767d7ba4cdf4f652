"""From a typed table to a graph: the method, then rounding or refinement, then the weights."""

from functools import partial

from tearless.context.clearing import cleared
from tearless.context.restoring import restored
from tearless.dag.record import Record
from tearless.jit.ahead import rehearsing
from tearless.monitor import Monitor
from tearless.options import Options
from tearless.papers.registry import method_for
from tearless.papers.task import Task
from tearless.pipeline.conditions import by_conditions
from tearless.pipeline.default import by_default
from tearless.pipeline.published import as_published
from tearless.pipeline.rehearsal import rehearsals
from tearless.table.constraints import Constraints
from tearless.table.table import Table, of_equal_weight


def fit_table(
    table: Table,
    constraints: Constraints,
    options: Options,
    monitor: Monitor,
    is_resample: bool = False,
) -> Record:
    """Learn the graph of `table`."""
    run = as_published if options.published else by_default
    if len(table.context.conditions) > 1:
        run = by_conditions
    table, narrowed = cleared(table, constraints), constraints
    if table.clearing and table.clearing.allowed is not None:
        allowed = constraints.allowed & table.clearing.allowed | constraints.required
        narrowed = constraints._replace(allowed=allowed)
    task = Task(of_equal_weight(table), narrowed, options, monitor, is_resample=is_resample)
    with rehearsing(partial(rehearsals, table, options)):
        record = run(method_for(options), task)
    return restored(record, table, constraints, options.loss)
