"""The rows that speak of one condition: its own, and those that differ in nothing that counts."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.context.projection import group_means
from tearless.dag.conditions import changes_under
from tearless.dag.equations import own_mechanism
from tearless.dag.equivalence import reach
from tearless.dag.members import pattern_of
from tearless.dag.record import Record
from tearless.errors import InputError
from tearless.table.table import Table, with_rows
from tearless.wording import listed


def rows_under(
    graph: Record, table: Table, condition: Any, nodes: Iterable[int], cause: int | None = None
) -> Table:
    """The rows that can answer a question about these nodes. The `graph` has all its edges.

    A condition counts if it changes nothing that may be a cause of them, or only the question's
    `cause`, which any experiment may set. Among straight lines a shift or other noise does no harm
    either, once the condition's means are taken out.
    """
    labels, d = table.context.condition, len(graph.columns)
    if labels is None or (not graph.conditions and len(table.context.conditions) < 2):
        return table
    pattern = pattern_of(graph)
    above = [{i % d for i in pattern.parents[j] | pattern.neighbours[j]} for j in range(d)]
    relevant = reach((i % d for i in nodes), above)
    straight = all(
        graph.columns[j].kind == "continuous" and not own_mechanism(graph, j) for j in relevant
    )
    # The mean slope of a curve hangs on where its cause is.
    if cause is not None and (straight or not graph.columns[cause].has_units):
        relevant.discard(cause)
    own = [change for change in changes_under(graph, condition) if change.target in relevant]
    others = [c for c in graph.changes if c.target in relevant and c.condition != str(condition)]

    names = np.array(table.context.conditions, object)
    if new := sorted(set(names) - set(graph.conditions)):
        raise InputError(
            f"The graph knows no condition {listed(list(map(repr, new)))}. Refit it first."
        )
    mild = ("shift", "noise") * straight
    alike = ~np.isin(names, [c.condition for c in others]) & (not own) | (names == str(condition))
    usable = ~np.isin(names, [c.condition for c in others if c.change not in mild])
    usable = alike | (usable & straight & all(change.change in mild for change in own))
    part = with_rows(table, np.flatnonzero(usable[labels]))
    if (usable & ~alike).any():
        part = replace(part, rows=_levelled(part, labels[usable[labels]], alike))
    return replace(part, moments=replace(table.moments, n=len(part.rows)))


def _levelled(table: Table, labels: Ints, alike: Bools) -> Floats:
    """The rows, where each condition's numbers have the means of those that are `alike`."""
    rows, usual = table.rows, table.moments.mean
    numbers = np.tile([c.kind == "continuous" for c in table.columns], table.lags + 1)
    model = rows[alike[labels]] if alike.any() else rows
    counts = (~np.isnan(model)).sum(axis=0)
    centre = np.where(counts > 0, np.nansum(model, axis=0) / counts.clip(1), usual)
    shifts = (centre - group_means(rows, labels)) * numbers[table.moments.owner]
    shifts[alike[: len(shifts)]] = 0.0
    return np.asarray(rows + shifts[labels])
