"""From a user's question and data to the modules that answer it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from tearless.context.restoring import as_independent
from tearless.dag import editing
from tearless.dag.adjustment import valid_sets
from tearless.dag.ancestry import refuse_unidentified
from tearless.dag.conditions import cut_under, model_under
from tearless.dag.equivalence import Pair, Pattern
from tearless.dag.hidden import explicit, factor_names
from tearless.dag.record import Record
from tearless.errors import InputError
from tearless.graph import reweighing
from tearless.graph.held import Held
from tearless.io.tables.reading import names_in, states
from tearless.model.cells import cells, interventions, labels, written
from tearless.model.sampling import Model
from tearless.options.declare import number
from tearless.questions import hidden, queries
from tearless.questions.asking import Question
from tearless.questions.check import Check, check
from tearless.questions.conditions import rows_under
from tearless.questions.implied import implied
from tearless.questions.result import Effect
from tearless.questions.rows import Rows
from tearless.table.table import Preprocessing, Table

if TYPE_CHECKING:
    from pandas import DataFrame, Series


def effect(
    graph: Record,
    held: Held,
    asked: Mapping[str, Any],
    adjust: Iterable[str] | None,
    data: Any,
    reading: dict[str, Any],
    under: Any = None,
) -> Effect:
    """`asked` holds the arguments of a `Question`."""
    if isinstance(adjust, str):
        raise InputError(f"adjust must be a list, such as [{adjust!r}].")
    nodes = None if adjust is None else [graph.node(name) for name in adjust]
    cause = graph.position(asked["cause"])
    # Only the names can be read yet: a graph that was drawn gets its levels from the data.
    given = asked["given"] if isinstance(asked["given"], Mapping) else ()
    about = [cause, graph.position(asked["outcome"]), *map(graph.node, given), *(nodes or ())]
    table, measured = _table(graph, held, data, reading)
    if table and (table := rows_under(graph, table, under, about, cause)).moments.n:
        rows = Rows.of(graph, table, measured)
        graph = replace(cut_under(graph, under), columns=rows.columns)
        return hidden.estimated_beside(graph, rows, asked, nodes)
    graph = model_under(graph, under)
    if nodes is not None:
        raise InputError("adjust needs the data, which this graph does not hold.")
    question = Question.of(graph, **asked)
    if (nothing := hidden.no_effect(graph, question)) is not None:
        return nothing
    if graph.is_ancestral:
        refuse_unidentified(graph, question.x, {question.y})
        raise InputError("With hidden causes allowed for, an effect needs the data.")
    graph = explicit(graph)
    return implied(graph, Question.of(graph, **asked), partial(_turned, graph))


def checked(graph: Record, held: Held, data: Any, reading: dict[str, Any]) -> Check:
    whole, measured = _table(graph, held, data, reading)
    if whole is None:
        raise InputError("A check needs the data, which this graph does not hold.")
    if not (table := rows_under(graph, whole, None, range(len(graph.columns)))).moments.n:
        raise InputError("A check needs rows of the unperturbed condition, and there are none.")
    table, shares = (table, None) if table.context.plain else as_independent(table)
    rows = Rows.of(graph, table, measured)._replace(shares=shares)
    found, factors = (
        check(explicit(graph), hidden.with_factor_cells(graph, rows)),
        factor_names(graph),
    )
    return replace(
        found, idle=tuple(e for e in found.idle if e.source.split("[")[0] not in factors)
    )


def adjustment_sets(
    graph: Record, table: Table | None, cause: str, outcome: str, most: int
) -> list[set[str]]:
    number(1, whole=True)("most", most)
    if (full := explicit(graph)) is not graph:
        graph, table = full, None
    x, y, *_ = Question.of(graph, cause, outcome, 0, None, None, None)
    if graph.is_ancestral:
        refuse_unidentified(graph, x, {y})
    found = list(dict.fromkeys(map(frozenset, islice(valid_sets(graph, x, y), 10 * most))))
    if table is None:  # The cause's own causes take the most out of it, and come last.
        found[1:] = sorted(found[1:], key=frozenset(_parents(graph, x)).__eq__)
    else:
        found[1:] = sorted(found[1:], key=partial(_variance, table, x, y))
    return [set(map(graph.name, nodes)) for nodes in found[:most]]


def predicted(
    graph: Record,
    table: Table | None,
    rows: Any,
    name: str,
    do: Mapping[str, Any] | None,
    probabilities: bool,
    reading: dict[str, Any],
) -> "Series[Any] | DataFrame":
    import pandas as pd

    j, d = graph.position(name), len(graph.columns)
    if isinstance(rows, Mapping | pd.Series) and not any(np.ndim(x) for _, x in rows.items()):
        rows = [dict(rows)]
    if isinstance(rows, list) and rows and isinstance(rows[0], Mapping):
        rows = pd.DataFrame(rows)
    if graph.report.options.get("transform") and table is None:
        raise InputError("The graph was fitted to ranks, and has lost their scale. Refit it first.")
    scales = table.preprocessing.scales if table else {}
    renamed = dict(zip(table.names, graph.names, strict=True)) if table else {}
    preprocessing = Preprocessing(scales={renamed[old]: scales[old] for old in scales})
    options = reweighing.options_for(graph, rows, "l2", reading | {"condition": None})
    held, dag = interventions(graph, do), Pattern(map(graph.ends, graph.links))
    families = [dag.parents[i] | {i} for i in dag.children[j] | {j}]
    # Where the columns beside it are complete, no other tells anything more.
    full, near = explicit(graph), {i % d for i in set().union(*families)}
    for wanted in [near] * (full is graph) + [set(range(d))]:
        wanted -= set() if graph.lags else {j, *held}
        present, encoded = states(rows, graph.columns, options, preprocessing, wanted)
        if wanted <= set(present) and not np.isnan(encoded).any():
            break
    graph, d = full, len(full.columns)
    X = np.full((len(encoded), d * (graph.lags + 1)), np.nan, order="F")
    nodes = [lag * d + i for lag in range(graph.lags + 1) for i in present]
    X[:, nodes] = cells(encoded, [graph.columns[i] for i in present])
    model = Model(graph, "A prediction", held, {j, *present})
    found = queries.predict(model, X, j)
    column, levels = graph.columns[j], queries.levels_of(model, j)
    index = rows.index if isinstance(rows, pd.DataFrame) and len(rows) == len(X) else None
    if probabilities:
        if not levels:
            raise InputError(f"{name!r} is a number, so it has no probabilities by level.")
        return pd.DataFrame(found, index, pd.Index(labels(column, levels), name=column.name))
    if not levels:
        return pd.Series(found[:, 0], index, name=column.name)
    likeliest = written(column, np.take(levels, found.argmax(axis=1)))
    return pd.Series(likeliest, index, name=column.name).where(~np.isnan(found[:, 0]))


def _table(
    graph: Record, held: Held, data: Any, reading: dict[str, Any]
) -> tuple[Table | None, Sequence[int]]:
    """That of the `data`, or else the one that is held, and which of the graph's columns it has."""
    if data is None:
        for name in reading:
            raise InputError(f"{name} says how to read the data, so it needs data.")
        return held.table, range(len(graph.columns))
    part = graph
    if not graph.report.rows:  # It was drawn, and may name what nobody measured.
        present = names_in(data, graph.names, reweighing.options_for(graph, data, "l2", reading))
        part = replace(graph, columns=tuple(graph.columns[graph.position(n)] for n in present))
    table = reweighing.table_for(part, data, "l2", reading, asking=True)[0]
    return table, list(map(graph.position, table.names))


def _turned(graph: Record, arrows: list[Pair]) -> Record:
    names = ((graph.label(i), graph.label(j)) for i, j in arrows)
    turned = reduce(lambda each, ends: editing.orient(each, *ends), names, graph)
    return reweighing.carried_over(graph, turned, None)


def _parents(graph: Record, j: int) -> list[int]:
    return [graph.ends(edge)[0] for edge in graph.links if edge.target == j and edge.reason]


def _variance(table: Table, x: int, y: int, nodes: frozenset[int]) -> float:
    """The log variance of least squares with this set, up to a constant."""
    C, owner = table.moments.C, table.moments.owner
    unit = np.sqrt(C.diagonal()).clip(1e-300)

    def volume(*more: int) -> float:
        own = np.isin(owner, [*nodes, *more])
        R = C[np.ix_(own, own)] / unit[own] / unit[own, None]
        return float(np.linalg.slogdet(R + 1e-12 * np.eye(len(R)))[1])

    widths = np.bincount(owner)
    return float((volume(x, y) - volume(x)) / widths[y] - (volume(x) - volume()) / widths[x])
