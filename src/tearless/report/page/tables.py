"""The page's tables, and text made safe to stand in it."""

import re
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

from tearless.dag.hidden import factor_names, standardized_loadings
from tearless.dag.record import Edge, Record, WeakLink
from tearless.dag.text import is_uncertain, number, printable, sign, sureness
from tearless.report import style
from tearless.report.page import wording

# Quoted text is the user's, and so are any backticks in it.
_CODE = re.compile(r"""(?<!\w)'[^']*'|"[^"]*"|`([^`]+)`""")

_SIGNS = {"->": "→", "--": "—", "<->": "↔", "o->": "o→", "o-o": "o—o"}


class Cell(NamedTuple):
    text: str
    value: float | None = None  # that it sorts by, if it is a number
    note: str = ""


Row = dict[str, Cell]


def text(value: str) -> str:
    return escape(printable(value))


def prose(sentence: str) -> str:
    """With `backticks` as code."""
    parts, done = [], 0
    for found in _CODE.finditer(sentence):
        if found[1]:
            parts += [text(sentence[done : found.start()]), f"<code>{text(found[1])}</code>"]
            done = found.end()
    return "".join(parts) + text(sentence[done:])


def edges(graph: Record, links: Sequence[Edge], explained: bool = True) -> str:
    """Strongest first. Each row also tells the script what it needs to know of its edge."""
    order = sorted(
        range(len(links)), key=lambda k: (links[k].measure == "mark", -links[k].strength)
    )
    rows = [_edge_row(graph, links[k]) for k in order]
    if all(row["shape"].text == "straight" for row in rows):
        rows = [row | {"shape": Cell("")} for row in rows]
    if any(edge.confidence for edge in links):  # Both pairs would not fit the page's width.
        rows = [row | {"probability": Cell(""), "direction_probability": Cell("")} for row in rows]
    facts = [_facts(graph, k, links[k]) for k in order]
    meanings = wording.headings(graph) if explained else {}
    terms = "".join(
        f"<div><dt>{_title(key).capitalize()}.</dt> <dd>{text(meanings[key])}</dd></div>"
        for key in _keys(rows)
        if meanings.get(key)
    )
    return f"<dl>{terms}</dl>{table(rows, 'links', facts)}"


def weak_links(graph: Record) -> str:
    rows = [
        _ends(graph, link, "—") | {"partial_correlation": _figure(link.partial_correlation, 2)}
        for link in graph.weak_links
    ]
    return table(rows, "links")


def targets(graph: Record) -> str:
    rows = [
        {
            "condition": Cell(change.condition),
            "column": Cell(graph.label(change.target)),
            "change": Cell(change.change),
            "shift": Cell("") if change.shift is None else _figure(change.shift),
            "spread": Cell("") if change.spread is None else _figure(change.spread, 2),
            "aimed_at": Cell("yes" * change.stated),
        }
        for change in graph.changes
    ]
    return table(rows)


def factors(graph: Record) -> str:
    names, rows = factor_names(graph), []
    for name, sizes in zip(graph.names, standardized_loadings(graph).tolist(), strict=True):
        cells = (Cell(f"{x:.2f}".replace("-", "−"), x) for x in sizes)
        rows.append({"column": Cell(name), **dict(zip(names, cells, strict=True))})
    return table(rows)


def columns(graph: Record) -> str:
    return table(
        [
            {
                "column": Cell(column.name),
                "type": Cell(column.kind),
                "levels": Cell(", ".join(column.levels)),
                "empty_cells": Cell(f"{column.missing:,}" * bool(column.missing), column.missing),
            }
            for column in graph.columns
        ]
    )


def table(rows: Sequence[Row], kind: str = "", facts: Sequence[str] = ()) -> str:
    """A sortable table. Columns that are empty throughout are left out."""
    titles = {key: _title(key) for key in _keys(rows)}
    classes = {
        key: key + " number" * any(row[key].value is not None for row in rows) for key in titles
    }
    headings = "".join(
        f'<th class="{classes[key]}">{title and f"<button>{title}</button>"}</th>'
        for key, title in titles.items()
    )

    def cell(key: str, content: Cell) -> str:
        if not content.text:
            return f'<td class="{classes[key]}"></td>'
        value = "" if content.value is None else f' data-value="{content.value:.8g}"'
        note = content.note and f" <small>{text(content.note)}</small>"
        start = f'<td class="{classes[key]}" data-title="{titles[key]}"{value}>'
        return f"{start}{text(content.text)}{note}</td>"

    body = "".join(
        f"<tr{facts[k] if facts else ''}>{''.join(cell(key, row[key]) for key in titles)}</tr>\n"
        for k, row in enumerate(rows)
    )
    head = f"<thead><tr>{headings}</tr></thead>"
    return f'<div class="scroll {kind}"><table>{head}\n<tbody>{body}</tbody></table></div>'


def _title(key: str) -> str:
    return wording.TITLES.get(key, key.replace("_", " "))


def _keys(rows: Sequence[Row]) -> list[str]:
    return [key for key in (rows[0] if rows else ()) if any(row[key].text for row in rows)]


def _ends(graph: Record, link: Edge | WeakLink, sign: str) -> Row:
    source, target = graph.labels(link)
    return {"source": Cell(source), "arrow": Cell(sign), "target": Cell(target)}


def _edge_row(graph: Record, edge: Edge) -> Row:
    rating, blank, size = edge.confidence, Cell(""), edge.strength
    forward = edge.direction_probability
    strength = _figure(size) if edge.standardized is None else Cell(f"{size:.2f}", size)
    return _ends(graph, edge, _SIGNS[sign(edge)]) | {
        "meaning": Cell(wording.meaning(graph, edge)),
        "strength": blank if edge.measure == "mark" else strength,
        "shape": Cell(graph.shape(edge) or ""),
        "weight": _weight(graph, edge) if graph.signed(edge) and edge.shape != "spread" else blank,
        "probability": blank if edge.probability is None else _share(edge.probability, ""),
        "direction_probability": blank if forward is None else _share(forward, ""),
        "support": _share(rating.support, "doubtful" * (rating.support < 0.5)) if rating else blank,
        "forward": _share(rating.forward, wording.votes(rating)) if rating else blank,
        "direction": Cell(wording.direction(edge)),
    }


def _share(value: float, note: str) -> Cell:
    return Cell(f"{value:.0%}", value, note)


def _weight(graph: Record, edge: Edge) -> Cell:
    rating, note = edge.confidence, ""
    if graph.shape(edge) != "straight":
        note = "mean slope"
    elif rating and rating.low is not None and rating.high is not None:
        note = f"{_figure(rating.low).text} to {_figure(rating.high).text}"
    elif edge.std_error is not None:
        note = f"± {number(edge.std_error, 2)}"
    return _figure(edge.weight)._replace(note=note)


def _figure(value: float, digits: int = 3) -> Cell:
    return Cell(number(value, digits).replace("-", "−"), value)


def _facts(graph: Record, k: int, edge: Edge) -> str:
    facts = {
        "edge": k,
        "source": graph.ends(edge)[0],
        "target": edge.target,
        "column": edge.source,
        "direction": edge.direction,
        "strength": f"{edge.strength:.6g}",
        "support": f"{sureness(edge):g}",
    }
    facts |= {"uncertain": "yes"} if is_uncertain(edge) else {}
    colour = f' style="--sign: {style.colour(graph, edge)}"'
    return "".join(f' data-{name}="{value}"' for name, value in facts.items()) + colour
