"""The report: one HTML file that needs no network, and can be read without its script."""

from collections.abc import Callable, Iterable, Mapping
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from tearless import __version__
from tearless.dag import tables
from tearless.dag.record import Record
from tearless.dag.text import number, printable, summary
from tearless.report import pictures, style, svg
from tearless.report.page import repeat, wording
from tearless.report.scene import drawable, key_stroke
from tearless.wording import counted


def write(graph: Record) -> str:
    page, css, script = (
        files(__name__).joinpath(f"report.{part}").read_text(encoding="utf-8")
        for part in ("html", "css", "js")
    )
    report = graph.report
    notices = [*report.notices, *wording.changes(graph)]
    rows = f", from {counted(report.rows, 'row')}" if report.rows else ""
    return Template(page).substitute(
        css=css,
        script=script,
        summary=summary(graph) + rows,
        notice_count=counted(len(notices), "notice"),
        picture=pictures.inline(graph, legend=False),
        legend=_legend(graph),
        nodes=_node_choices(graph),
        measures=_measure_choices(graph),
        edges=_edges(graph),
        doubtful=_doubtful(graph),
        notices=_items(notices) or "<li>None.</li>",
        assumptions=_items(wording.assumptions(graph)),
        columns=_table(_column_cells(graph)),
        repeat=_repeat(graph),
        version=__version__,
    )


def _text(value: object) -> str:
    return escape(printable(str(value)))


def _items(sentences: Iterable[str]) -> str:
    return "\n".join(f"<li>{_text(sentence)}</li>" for sentence in sentences)


def _legend(graph: Record) -> str:
    if not drawable(graph):
        return "<span>The graph is too large to draw. Choose a column to list its edges.</span>"
    return "".join(
        f'<span><svg viewBox="0 -6 25 12">{svg.line(key_stroke(0, 0, look))}</svg>{meaning}</span>'
        for meaning, look in style.legend(graph)
    )


def _node_choices(graph: Record) -> str:
    by_name = sorted(enumerate(graph.names), key=lambda pair: pair[1].casefold())
    return "".join(f'<option value="{node}">{_text(name)}</option>' for node, name in by_name)


def _measure_choices(graph: Record) -> str:
    rated = any(edge.confidence for edge in graph.links)
    return "".join(f"<option>{name}</option>" for name in ["support"] * rated + ["strength"])


def _edges(graph: Record) -> str:
    """Each row also tells the script what it needs to know of the edge."""
    cells = tables.edge_table(graph)
    cells["reason"] = [wording.REASONS[edge.reason] for edge in graph.links]
    cells.pop("signed", None)
    facts = [
        f' data-edge="{k}" data-source="{graph.ends(edge)[0]}" data-target="{edge.target}"'
        f' data-column="{edge.source}" data-lag="{edge.lag}"'
        f' data-direction="{edge.direction}" data-strength="{edge.strength:.6g}"'
        f' data-support="{edge.confidence.support if edge.confidence else 1:g}"'
        f' style="--sign: {style.colour(graph, edge)}"'
        for k, edge in enumerate(graph.links)
    ]
    return _table(cells, facts.__getitem__) if facts else "<p>The graph has no edges.</p>"


def _doubtful(graph: Record) -> str:
    sections = [
        (graph.weak_links, tables.weak_table, *wording.WEAK),
        (graph.missed_links, tables.missed_table, *wording.MISSED),
    ]
    return "".join(
        f'<h3>{title}</h3><p class="aside">{meaning}</p>{_table(cells(graph))}'
        for links, cells, title, meaning in sections
        if links
    )


def _column_cells(graph: Record) -> tables.Cells:
    return {
        "column": list(graph.names),
        "type": [column.kind for column in graph.columns],
        "levels": [", ".join(column.levels) or None for column in graph.columns],
        "empty_cells": [column.missing or None for column in graph.columns],
    }


def _repeat(graph: Record) -> str:
    report = graph.report
    if not report.settings:
        return "<p>This graph was not learnt from a table.</p>"
    calls = repeat.python_call(report.options), repeat.command(report.options)
    blocks = [f"<pre><code>{escape(call)}</code></pre>" for call in calls if call]
    if graph.edits:
        blocks.append("<p>Then make the changes that the notices list.</p>")
    settings: tables.Cells = {"setting": [*report.settings], "value": []}
    settings["value"] = [
        number(value) if isinstance(value, float) else str(value)
        for value in report.settings.values()
    ]
    details = (
        f"<details><summary>The values that the fit used</summary>{_table(settings)}</details>"
    )
    return "".join(blocks) + details


def _table(cells: Mapping[str, list[Any]], facts: Callable[[int], str] = lambda row: "") -> str:
    """A sortable table. Columns that are empty throughout are left out."""
    shown = {key: column for key, column in cells.items() if any(c is not None for c in column)}
    headings = []
    for key, column in shown.items():
        title, meaning = wording.HEADINGS.get(key, (key.replace("_", " "), ""))
        numeric = ' class="number"' * any(isinstance(cell, int | float) for cell in column)
        headings.append(f'<th{numeric}><button title="{meaning}">{title}</button></th>')
    rows = [
        f"<tr{facts(k)}>{''.join(map(_cell, shown, row))}</tr>\n"
        for k, row in enumerate(zip(*shown.values(), strict=True))
    ]
    return (
        f'<div class="scroll"><table><thead><tr>{"".join(headings)}</tr></thead>\n'
        f"<tbody>{''.join(rows)}</tbody></table></div>"
    )


def _cell(key: str, value: Any) -> str:
    if not isinstance(value, int | float):
        return f'<td class="{key}">{"" if value is None else _text(value)}</td>'
    if key.startswith("support"):
        text = f"{value:.0%}"
    else:
        text = f"{value:,}" if isinstance(value, int) else number(value).replace("-", "−")
    return f'<td class="number {key}" data-value="{value:.8g}">{text}</td>'
