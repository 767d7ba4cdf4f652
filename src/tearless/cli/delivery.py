"""Hands a result over: to the files asked for, and to a terminal or a pipe."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tearless.cli.terminal import is_terminal, pipe, say
from tearless.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame

    from tearless.dag.record import Record
    from tearless.graph import Graph


class GraphDelivery:
    """Made before the work starts, so that an output which cannot be written wastes no fit."""

    def __init__(
        self, outputs: list[Path] | None, kind: str | None, member: bool, *inputs: Any
    ) -> None:
        from tearless.graph.files import PICTURES, check_destination

        paths = outputs or []
        self.member = member
        self.kinds = {path: kind if path.suffix.lower() in PICTURES else None for path in paths}
        if kind and not any(self.kinds.values()):
            raise InputError(f"--kind chooses a picture, so it needs -o {' or '.join(PICTURES)}.")
        for path in paths:
            check_destination(path, filter(None, inputs), self.kinds[path])

    def deliver(self, graph: "Graph", quietly: bool = False) -> None:
        """Whichever file fails, the others are written and the edges printed."""
        graph = graph.member() if self.member else graph
        written, refusals = [], []
        try:
            for path, kind in self.kinds.items():
                try:
                    graph.save(path, kind=kind)
                    written.append(str(path))
                except InputError as error:
                    refusals.append(str(error))
        finally:
            if not quietly:
                _print(graph)
        if written:
            say(f"Wrote {', '.join(written)}.")
        if refusals:
            raise InputError(" ".join(refusals))


def _print(graph: "Record") -> None:
    if is_terminal():
        from tearless.cli.views import show_graph

        show_graph(graph)
    else:
        from tearless.io.graphs import edge_csv

        pipe(edge_csv.write(graph, isolated=False))
        if count := len(graph.missed_links):
            what = "Links that are possible, yet not in the graph"
            say(f"Notice: {what}: {count}. A json or html output lists them.", "yellow")
    for notice in graph.report.notices:
        say(f"Notice: {notice}", "yellow")
    if graph.report.rows and not graph.links:
        from tearless.dag.text import why_empty

        why = re.sub(r"`(\w+)`", lambda name: "--" + name[1].replace("_", "-"), why_empty(graph))
        say(f"No edges. {why}", "yellow")


def print_rows(headings: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """A few rows: laid out on a terminal, or else as CSV."""
    if is_terminal():
        from tearless.cli.views import show_rows

        show_rows(headings, rows)
    else:
        from tearless.io.csv_cells import guarded, line

        pipe("".join(line(map(guarded, row)) for row in [headings, *rows]))


def check_table_destination(path: Path | None, *inputs: Path | None) -> None:
    from tearless.graph.files import check_destination

    if path and path.suffix.lower() != ".csv":
        raise InputError(f"Cannot write {str(path)!r}. A table goes to a .csv file.")
    if path:
        check_destination(path, filter(None, inputs))


def deliver_table(frame: "DataFrame", path: Path | None) -> None:
    """Rows of data as CSV, in a file or on standard output."""
    from tearless.io import row_csv
    from tearless.io.atomic import write_file

    if path:
        write_file(path, row_csv.write(frame))
        say(f"Wrote {path}.")
    else:
        pipe(row_csv.write(frame))
