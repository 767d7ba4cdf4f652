"""Results laid out for a person at a terminal."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from tearless.cli.terminal import console
from tearless.dag.record import Edge, Record, Report
from tearless.dag.tables import target_table
from tearless.dag.text import (
    BENT,
    MARKS,
    SHAPES,
    factor_lines,
    is_uncertain,
    is_unsure,
    measure,
    number,
    printable,
    sign,
    summary,
    sureness,
    two_levels,
)
from tearless.wording import listed

_MOST_ROWS = 200
_DECISIVE = ("penalty", "min_correlation", "certified", "device", "block_length")


def show_graph(graph: Record) -> None:
    screen = console()
    rows = f", from {graph.report.rows:,} rows" if graph.report.rows else ""
    screen.print(summary(graph) + rows, style="bold")
    if graph.all_links:
        screen.print("", _edges(graph, graph.all_links), "")
    if graph.missed_links:
        screen.print("Possible, yet not in this graph", style="bold")
        screen.print("", _edges(graph, graph.missed_links), "")
    if graph.changes:
        count, shown = len(graph.changes), target_table(graph)
        some = f": {_MOST_ROWS} of {count:,}. For all, use -o" * (count > _MOST_ROWS)
        screen.print(f"What the conditions changed{some}\n", style="bold")
        shown["stated"] = ["yes" * stated for stated in shown["stated"]]
        show_rows(list(shown), list(zip(*shown.values(), strict=True))[:_MOST_ROWS])
        screen.print()
    notes = Table.grid(padding=(0, 2))
    notes.add_column(style="dim", no_wrap=True)
    notes.add_column(overflow="fold")
    for heading, text in _notes(graph):
        notes.add_row(heading, printable(text))
    screen.print(notes)


def show_rows(headings: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    table = _table()
    for heading, value in zip(headings, rows[0], strict=True):
        justify: Any = "left" if isinstance(value, str) else "right"
        table.add_column(heading, justify=justify, overflow="fold")
    for row in rows:
        table.add_row(*map(_cell, row))
    console().print(table)


def _table() -> Table:
    return Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return number(value, 6 if abs(value) >= 1000 else 3)
    return "" if value is None else printable(str(value))


def _edges(graph: Record, edges: Sequence[Edge]) -> Table:
    """In the order of the columns. Of very many, only the strongest."""
    table = _table()
    if len(edges) > _MOST_ROWS:
        table.caption = f"The {_MOST_ROWS} strongest of {len(edges):,}. For all, pipe or use -o."
        strongest = sorted(edges, key=lambda edge: -edge.strength)
        edges = sorted(strongest[:_MOST_ROWS], key=lambda edge: (edge.lag, *edge[:2]))
    rows = [_edge_cells(graph, edge) for edge in edges]
    headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    width = sum(2 + max(len(heading), *(len(row[heading]) for row in rows)) for heading in headings)
    if "95% interval" in headings and width - 2 > console().width:  # Better than broken names.
        headings = [heading for heading in headings if heading != "strength"]
    for heading in headings:
        justify: Any = "left" if heading in ("source", "", "target", "direction") else "right"
        is_name = heading in ("source", "target")
        table.add_column(heading, justify=justify, overflow="fold", no_wrap=not is_name)
    for edge, row in zip(edges, rows, strict=True):
        cells = (Text(row[heading]) for heading in headings)
        table.add_row(*cells, style=None if edge.reason and not is_uncertain(edge) else "yellow")
    return table


def _edge_cells(graph: Record, edge: Edge) -> dict[str, str]:
    def figure(value: float | None, digits: int = 3) -> str:
        return "" if value is None or edge.measure == "mark" else number(value, digits)

    shape, rating = graph.shape(edge), edge.confidence
    straight, weight = shape == "straight", "" if edge.measure == "mark" else measure(graph, edge)
    cells = {
        "source": printable(graph.label(edge.source, edge.lag)),
        "": sign(edge),
        "target": printable(graph.label(edge.target)),
        "weight": weight if shape or not weight else f"({weight})",
        "std. error": figure(edge.std_error, 2) * straight,
        "95% interval": "",
        "strength": "" if edge.standardized is None else f"{edge.strength:.2f}",
        "support": "",
        "probability": f"{sureness(edge):.0%}" * (not rating and is_unsure(edge)),
        "direction": edge.reason or edge.direction,
    }
    if edge.reason is None and edge.direction_probability is not None:
        cells["direction"] = f"undecided ({edge.direction_probability:.0%})"
    if rating:
        cells |= {"std. error": "", "support": f"{rating.support:.0%}"}
        if rating.low is not None and (straight or not shape):
            cells["95% interval"] = f"{figure(rating.low)} to {figure(rating.high)}"
        if is_uncertain(edge):
            cells["direction"] = f"{rating.forward:.0%} agree"
    return cells


def _notes(graph: Record) -> Iterator[tuple[str, str]]:
    edges = graph.all_links + graph.missed_links
    yield from factor_lines(graph)
    used = {edge.marks for edge in edges}
    yield from ((f"a {marks} b", words) for marks, words in MARKS.items() if marks in used)
    if any(edge.direction == "undecided" for edge in edges):
        odds = " In brackets, the probability of a -> b." * any(e.probability for e in edges)
        yield (
            "a -- b",
            f"The data leaves the direction open.{odds} --tier or --require can settle it.",
        )
    if any(is_unsure(edge) and not edge.confidence for edge in edges):
        yield "probability", "That the link exists, where that is under 100%."
    if any(map(is_uncertain, edges)):
        yield "n% agree", "The direction is uncertain: only these resamples point this way."
    shapes = {graph.shape(edge) for edge in edges if edge.measure != "mark"}
    yield from (
        (shape, words.capitalize())
        for shape, words in SHAPES.items()
        if shape in shapes - {"straight"}
    )
    if shapes.intersection(BENT):
        yield "", "To see these shapes, add -o report.html."
    if None in shapes:
        yield "(weight)", "A strength without a sign: the edge has no single coefficient."
    linked = {node for edge in graph.all_links for node in edge[:2]}
    if graph.links and len(linked) < len(graph.columns):
        yield "unlinked", listed([name for j, name in enumerate(graph.names) if j not in linked])
    if graph.report.rows:
        kinds = defaultdict(list)
        for column in graph.columns:
            pair = two_levels(column) if column.levels else ()
            kinds[column.kind].append(column.name + (f" ({pair[1]} vs {pair[0]})" if pair else ""))
        yield from ((kind, listed(names)) for kind, names in kinds.items())
        yield "settings", ", ".join(_settings(graph.report))


def _settings(report: Report) -> Iterator[str]:
    """What the user chose, and the values that decide which edges there are."""
    decisive = _DECISIVE + ("lambda1", "threshold") * bool(report.options.get("published"))
    used = {name: report.settings[name] for name in decisive if name in report.settings}
    for name, value in ({"method": "notears"} | report.options | used).items():
        if isinstance(value, list | dict):
            yield f"{name} as given"
        elif value is not None and name not in ("progress", "n_jobs"):
            yield f"{name}={_cell(value)}"
