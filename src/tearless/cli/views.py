"""Results laid out for a person at a terminal."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from tearless.cli.terminal import console
from tearless.dag.record import Edge, Record
from tearless.dag.text import number, printable, summary
from tearless.wording import listed

_MOST_ROWS = 200


def show_graph(graph: Record) -> None:
    screen = console()
    rows = f", from {graph.report.rows:,} rows" if graph.report.rows else ""
    screen.print(summary(graph) + rows, style="bold")
    if graph.links:
        screen.print("", _edges(graph, graph.links), "")
    if graph.missed_links:
        screen.print("Frequent among the resamples, yet not in this graph", style="bold")
        screen.print("", _edges(graph, graph.missed_links), "")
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
    for heading in headings:
        justify: Any = "left" if heading in ("source", "", "target", "direction") else "right"
        is_name = heading in ("source", "target")
        table.add_column(heading, justify=justify, overflow="fold", no_wrap=not is_name)
    for edge, row in zip(edges, rows, strict=True):
        cells = (Text(row[heading]) for heading in headings)
        table.add_row(*cells, style=None if edge.reason else "yellow")
    return table


def _edge_cells(graph: Record, edge: Edge) -> dict[str, str]:
    def figure(value: float | None, digits: int = 3) -> str:
        return "" if value is None or edge.measure == "mark" else number(value, digits)

    weight, rating = figure(edge.weight), edge.confidence
    cells = {
        "source": printable(graph.label(edge.source, edge.lag)),
        "": "->" if edge.reason else "--",
        "target": printable(graph.label(edge.target)),
        "weight": weight if graph.signed(edge) or not weight else f"({weight})",
        "std. error": figure(edge.std_error, 2),
        "standardized": "" if edge.standardized is None else f"{edge.standardized:.2f}",
        "95% interval": "",
        "support": "",
        "direction": edge.reason or "undecided",
    }
    if rating:  # These take the place of the two before them, so that 80 characters do.
        interval = "" if rating.low is None else f"{figure(rating.low)} to {figure(rating.high)}"
        cells |= {"95% interval": interval, "support": f"{rating.support:.0%}"}
        cells |= {"std. error": "", "standardized": ""}
    return cells


def _notes(graph: Record) -> Iterator[tuple[str, str]]:
    if any(edge.reason is None for edge in graph.links):
        yield "a -- b", "The data leaves the direction open. --tier or --require can settle it."
    if any(edge.measure != "mark" and not graph.signed(edge) for edge in graph.links):
        yield "(weight)", "A strength without a sign: the edge has no single coefficient."
    if graph.weak_links:
        links = [
            f"{' ~ '.join(graph.labels(link))} ({link.partial_correlation:.2f})"
            for link in graph.weak_links
        ]
        yield "weak", f"Significant, but left out by --min-correlation: {listed(links)}"
    linked = {node for edge in graph.links for node in edge[:2]}
    if graph.links and len(linked) < len(graph.columns):
        yield "unlinked", listed([name for j, name in enumerate(graph.names) if j not in linked])
    if graph.report.rows:
        kinds = defaultdict(list)
        for column in graph.columns:
            kinds[column.kind].append(column.name)
        yield from ((kind, listed(names)) for kind, names in kinds.items())
        chosen = {"method": graph.report.options.get("method", "notears")} | graph.report.settings
        yield "settings", ", ".join(f"{name}={_cell(value)}" for name, value in chosen.items())
