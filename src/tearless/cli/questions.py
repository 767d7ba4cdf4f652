"""The commands that put a question to a saved graph."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import tearless
from tearless.cli import flags
from tearless.cli.delivery import check_table_destination, deliver_table, print_rows
from tearless.cli.graphs import Data, GraphFile, Loss, refitted
from tearless.cli.terminal import console, is_terminal, say
from tearless.options import ReadOptions

if TYPE_CHECKING:
    from tearless.graph import Graph

Cause = Annotated[str, Argument(metavar="CAUSE", help="The column that is set.")]
Outcome = Annotated[str, Argument(metavar="OUTCOME", help="The column that responds.")]
Asked = Annotated[str, Argument(metavar="COLUMN", help="The column that is asked for.")]
Do = Annotated[
    list[str] | None, flags.repeatable("NAME=VALUE", "Set a column to a value or a level.")
]
Given = Annotated[
    list[str] | None,
    flags.repeatable(
        "NAME=VALUE", "Only cases with this value, with one of A|B, or in the range LOW..HIGH."
    ),
]
Under = Annotated[
    str | None, Option(metavar="CONDITION", help="In this condition, and not the unperturbed one.")
]


@flags.with_options(ReadOptions)
def effect(
    file: GraphFile,
    cause: Cause,
    outcome: Outcome,
    data: Annotated[
        Path | None,
        Option(metavar="FILE", help="Estimate it from this table, and not by the graph's model."),
    ] = None,
    given: Given = None,
    level: Annotated[
        str | None, Option(metavar="VALUE", help="Set the cause to this. By default each level.")
    ] = None,
    reference: Annotated[
        str | None, Option(metavar="VALUE", help="Compare it with this. By default the first.")
    ] = None,
    adjust: Annotated[
        list[str] | None, flags.repeatable("NAMES", "Adjust for these, whatever the graph says.")
    ] = None,
    lag: Annotated[int, Option(metavar="N", help="In a time series, so many steps later.")] = 0,
    under: Under = None,
    **reading: Any,
) -> None:
    """Estimate the effect of one column on another, with its 95% interval."""
    graph = tearless.load(file)
    found = graph.effect(
        cause,
        outcome,
        lag,
        given=_conditions(graph, given),
        level=level and _value(graph, cause, level),
        reference=reference and _value(graph, cause, reference),
        adjust=adjust and flags.items(adjust),
        under=under,
        data=data,
        **reading,
    )
    if is_terminal():
        _show(found.lines())
    else:
        rest = {"adjusted_for": _joined(found.adjusted_for), "rows": found.rows or None}
        rows = [
            {"cause": cause, "outcome": outcome, "value": row["value"]}
            | {"low": row["low"], "high": row["high"], "undecided": row["value"] is None}
            | row
            | rest
            for row in found.records()
        ]
        print_rows(list(rows[0]), [list(row.values()) for row in rows])
    _tell(found.notices)


def adjustment_sets(
    file: GraphFile,
    cause: Cause,
    outcome: Outcome,
    most: Annotated[int, Option(metavar="N", help="List no more than so many.")] = 20,
) -> None:
    """List the sets of columns that remove all confounding, the most efficient first."""
    graph = tearless.load(file)
    found = graph.adjustment_sets(cause, outcome, most)
    rows = [(len(names), _joined(sorted(names, key=graph.node))) for names in found]
    if rows or not is_terminal():
        print_rows(["size", "columns"], rows)
    _tell(["No set will do: by the graph, the outcome causes the cause."] * (not found))


@flags.with_options(ReadOptions)
def check(
    file: GraphFile,
    table: Annotated[Path, Argument(metavar="TABLE", help="The data to hold it against.")],
    **reading: Any,
) -> None:
    """Say whether the data contradicts a graph, and which of its edges the data does not need."""
    found = tearless.load(file).check(table, **reading)
    if is_terminal():
        _show(found.lines(most=200))
    else:
        kinds = {"missing": found.failed, "unneeded": found.idle}
        print_rows(
            ["finding", "source", "target", "p_value", "partial_correlation", "shape", "given"],
            [(kind, *each[:-1], _joined(each.given)) for kind in kinds for each in kinds[kind]],
        )
        say(found.verdict)
    _tell(found.notices)


@flags.with_options(ReadOptions)
def query(
    file: GraphFile,
    column: Asked,
    given: Given = None,
    do: Do = None,
    under: Under = None,
    member: flags.Member = False,
    data: Data = None,
    loss: Loss = None,
    **reading: Any,
) -> None:
    """Give a column's probabilities by level, or a number's mean and quantiles."""
    graph = _model(file, member, data, loss, reading)
    found = graph.query(column, _conditions(graph, given), _settings(graph, do), under=under)
    headings = ["statistic", column] if found.index.name is None else [column, "probability"]
    print_rows(headings, [(str(key), float(value)) for key, value in found.items()])


@flags.with_options(ReadOptions)
def predict(
    file: GraphFile,
    table: Annotated[Path, Argument(metavar="TABLE", help="The rows. They may lack columns.")],
    column: Asked,
    do: Do = None,
    under: Under = None,
    probabilities: Annotated[
        bool, Option("--probabilities", metavar=" ", help="Give a column for each level.")
    ] = False,
    output: flags.TableOutput = None,
    member: flags.Member = False,
    data: Data = None,
    **reading: Any,
) -> None:
    """Predict a column in each row of a table, from the row's other cells."""
    import pandas as pd

    check_table_destination(output, file, table, data)
    graph = _model(file, member, data, None, reading if data else {})
    held = _settings(graph, do)
    found = graph.predict(
        table, column, do=held, under=under, probabilities=probabilities, **reading
    )
    deliver_table(pd.DataFrame(found).rename(columns=str), output)


@flags.with_options(ReadOptions)
def sample(
    file: GraphFile,
    n: Annotated[int, Option(metavar="N", help="Number of rows.")] = 1000,
    do: Do = None,
    given: Given = None,
    under: Under = None,
    random_state: Annotated[int, Option(metavar="N", help="The seed.")] = 0,
    output: flags.TableOutput = None,
    member: flags.Member = False,
    data: Data = None,
    loss: Loss = None,
    **reading: Any,
) -> None:
    """Draw rows from a fitted graph, with or without an intervention."""
    check_table_destination(output, file, data)
    graph = _model(file, member, data, loss, reading)
    rows = graph.simulate(
        n, _settings(graph, do), random_state, given=_conditions(graph, given), under=under
    )
    deliver_table(rows, output)


def _model(
    file: Path, member: bool, data: Path | None, loss: str | None, reading: dict[str, Any]
) -> "Graph":
    graph = refitted(tearless.load(file), data, loss, reading)
    return graph.member() if member else graph


def _settings(graph: "Graph", texts: list[str] | None) -> dict[str, float | str]:
    return {
        name: _value(graph, name, text) for name, text in flags.assignments(texts or []).items()
    }


def _conditions(graph: "Graph", texts: list[str] | None) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, text in flags.assignments(texts or []).items():
        if text in _levels(graph, name):
            found[name] = text
        elif len(ends := text.split("..")) == 2:
            found[name] = tuple(_value(graph, name, end) if end else None for end in ends)
        else:
            found[name] = [_value(graph, name, each) for each in text.split("|")]
    return found


def _levels(graph: "Graph", name: str) -> tuple[str, ...]:
    return graph.columns[graph.node(name) % len(graph.columns)].levels


def _value(graph: "Graph", name: str, text: str) -> float | str:
    """A level stays text even if it looks like a number. What is neither is refused later."""
    try:
        return text if _levels(graph, name) else float(text)
    except ValueError:
        return text


def _joined(names: Iterable[str]) -> str:
    """As the flags take a list."""
    return ",".join('"' + n.replace('"', '""') + '"' if {*n} & {*',"\n'} else n for n in names)


def _show(lines: Iterable[str]) -> None:
    from tearless.dag.text import printable

    console().print("\n".join(map(printable, lines)))


def _tell(notices: Iterable[str]) -> None:
    for notice in notices:
        say(f"Notice: {notice}", "yellow")
