"""The edge table as CSV. A row without a target is a node without edges."""

import csv
import io
from collections.abc import Iterable, Mapping
from typing import Any, get_args

from tearless.dag.record import Confidence, Marks, Reason, Record, Shape
from tearless.dag.sketch import Sketch, finite
from tearless.dag.tables import CONFIDENCE, PROBABILITIES, edge_table
from tearless.errors import InputError, unknown
from tearless.io.csv_cells import guarded, line, unguarded
from tearless.io.graphs import marks

_SYNONYMS = {"from": "source", "cause": "source", "to": "target", "effect": "target"}
_OURS = {
    "source",
    "target",
    "weight",
    "standardized",
    "std_error",
    "lag",
    *CONFIDENCE,
    *PROBABILITIES,
}


def write(graph: Record, isolated: bool = True) -> str:
    table = edge_table(graph)
    rows = [list(row) for row in zip(*table.values(), strict=True)]
    if isolated:
        linked = {*table["source"], *table["target"]}
        rows += [[name] + [""] * (len(table) - 1) for name in graph.names if name not in linked]
    lines = [line(table)]
    lines += [line([guarded(source), guarded(target), *rest]) for source, target, *rest in rows]
    return "".join(lines)


def read(text: str) -> Sketch:
    lines = io.StringIO(text, newline="")
    heading = lines.readline()
    delimiter = max(",;\t", key=heading.count)
    lines.seek(0)
    try:
        header, *rows = [*csv.reader(lines, delimiter=delimiter, strict=True)] or [[]]
    except csv.Error as error:
        raise InputError(f"It is not valid CSV: {error}.") from None
    return from_table(header, ([unguarded(cell) for cell in row] for row in rows))


def is_edge_table(header: Iterable[object]) -> bool:
    return {"source", "target"} <= set(_headings(header))


def from_table(header: Iterable[object], rows: Iterable[Iterable[Any]]) -> Sketch:
    """Read an edge table whose empty cells are "" or None. Only two columns are needed."""
    headings = _headings(header)
    if not is_edge_table(headings):
        raise InputError("An edge table needs a header with the columns source and target.")
    table = [
        {k: v for k, v in zip(headings, row, strict=False) if v is not None and v != ""}
        for row in rows
    ]
    others = marks.without_dashes([{k: row[k] for k in row if k not in _OURS} for row in table])
    sketch = Sketch()
    for count, (cells, facts) in enumerate(zip(table, others, strict=True), 1):
        try:
            _add(sketch, cells, facts)
        except InputError as error:
            raise InputError(f"Row {count}: {error}") from None
    return sketch


def _add(sketch: Sketch, cells: Mapping[str, Any], facts: Mapping[str, Any]) -> None:
    def value(heading: str) -> float | None:
        return finite(heading, cells[heading]) if heading in cells else None

    ends = [cells[end] for end in ("source", "target") if end in cells]
    for name in ends:
        sketch.node(name)
    if len(ends) < 2:
        return
    direction, reason = cells.get("direction", "directed"), cells.get("reason", "given")
    ends_marked: Marks | None = "-->" if cells.get("marks") == "-->" else None
    if hidden := next(
        filter(None, (marks.ancestral(ends[0], ends[1], x) for x in facts.values())), None
    ):
        (source, target, ends_marked), known = hidden, False
    else:
        source, target, known = marks.pointed(cells["source"], cells["target"], facts)
        if str(direction).strip().lower() not in marks.WAYS:
            raise unknown("direction", direction, ["directed", "undecided"])
    if reason not in get_args(Reason):
        raise unknown("reason", reason, get_args(Reason))
    confidence: list[Any] = [value(heading) for heading in CONFIDENCE]
    sketch.edge(
        source,
        target,
        cells.get("weight"),
        reason=reason if known else None,
        marks=ends_marked,
        lag=cells.get("lag", 0),
        signed=str(cells.get("signed")).lower() != "false",
        standardized=value("standardized"),
        std_error=value("std_error"),
        shape=cells.get("shape") if cells.get("shape") in get_args(Shape) else None,
        probability=value("probability") if "direction_probability" in cells else None,
        direction_probability=value("direction_probability"),
        confidence=None if None in confidence[:4] else Confidence(*confidence),
    )


def _headings(header: Iterable[object]) -> list[str]:
    headings = [str(heading).strip().lower() for heading in header]
    synonyms = {old: new for old, new in _SYNONYMS.items() if new not in headings}
    return [synonyms.get(heading, heading) for heading in headings]
