"""The report: one HTML file that needs no network, and can be read without its script."""

from collections.abc import Iterable
from html import escape
from importlib.resources import files
from string import Template

from tearless import __version__
from tearless.dag.record import Record
from tearless.dag.text import BENT, number, summary, why_empty
from tearless.errors import InputError
from tearless.report import pictures, style, svg
from tearless.report.page import repeat, tables, wording
from tearless.report.page.tables import Cell, prose, text
from tearless.report.scene import captioned, drawable, key_stroke
from tearless.wording import counted, natural


def write(graph: Record) -> str:
    page, css, script = (
        files(__name__).joinpath(f"report.{part}").read_text(encoding="utf-8")
        for part in ("html", "css", "js")
    )
    report = graph.report
    notices = [*report.notices, *wording.changes(graph)]
    rows = f", from {counted(report.rows, 'row')}" if report.rows else ""
    empty = f'<p id="empty" class="warning">No edges. {prose(why_empty(graph))}</p>'
    return Template(page).substitute(
        css=css,
        script=script,
        title=text("Causal graph" + (report.file and f" of {report.file}")),
        summary=summary(graph) + rows,
        origin=wording.origin(graph),
        reading=wording.DRAWING if drawable(graph) else wording.HEAT_MAP,
        empty="" if graph.all_links else empty,
        notice_count=counted(len(notices), "notice"),
        picture=pictures.inline(graph, legend=False),
        legend=_legend(graph),
        names=_names(graph),
        measures=_measures(graph),
        edges=_edges(graph),
        shapes=_shapes(graph),
        doubtful=_doubtful(graph),
        notices=_items(notices) or "<li>None.</li>",
        assumptions=_items(wording.assumptions(graph)),
        columns=tables.columns(graph),
        repeat=_repeat(graph),
        version=__version__,
    )


def _items(sentences: Iterable[str]) -> str:
    return "\n".join(f"<li>{prose(sentence)}</li>" for sentence in sentences)


def _section(name: str, title: str, meaning: str, content: str) -> str:
    return f'<section id="{name}"><h2>{title}</h2><p class="aside">{meaning}</p>{content}</section>'


def _legend(graph: Record) -> str:
    if not drawable(graph):
        return ""
    keys = "".join(
        f'<span><svg viewBox="0 -6 25 12">{svg.line(key_stroke(0, 0, look))}</svg>{meaning}</span>'
        for meaning, look in style.legend(graph)
    )
    return keys + f"<span>{wording.captions(graph)}</span>" * captioned(graph)


def _names(graph: Record) -> str:
    names = graph.names
    order = sorted(range(len(names)), key=lambda j: natural(names[j]))
    return "".join(f'<option data-node="{j}" value="{text(names[j])}"></option>' for j in order)


def _measures(graph: Record) -> str:
    rated = any(edge.confidence for edge in graph.links)
    support = f'<option value="support">{wording.TITLES["support"]}</option>'
    return support * rated + "<option>strength</option>"


def _edges(graph: Record) -> str:
    if not graph.all_links:
        return "<p>The graph has no edges.</p>"
    return f'<div id="edges">{tables.edges(graph, graph.all_links)}</div>'


def _shapes(graph: Record) -> str:
    bent = [edge for edge in graph.links if edge.shape in BENT]
    if not bent:
        return ""
    from tearless.report.plots import shape_panels

    try:
        panels = shape_panels(graph, bent)
    except InputError as error:  # An edit has left the graph without a model.
        return _section("shapes", wording.PLOTS[0], text(str(error)), "")
    images = "".join(
        pictures.image(panel, "svg+xml", f'alt="{text(wording.meaning(graph, edge))}"')
        for edge, panel in panels
    )
    title, meaning = wording.PLOTS
    if len(panels) < len(bent):
        meaning += f" These are the {len(panels)} strongest of {len(bent):,}."
    return _section("shapes", title, meaning, f'<div class="plots">{images}</div>')


def _doubtful(graph: Record) -> str:
    sections = ""
    if graph.conditions:
        found = tables.targets(graph) if graph.changes else "<p>Nothing that the data shows.</p>"
        sections += _section("targets", *wording.TARGETS, found)
    if graph.hidden_factors:
        sections += _section("factors", *wording.FACTORS, tables.factors(graph))
    if graph.missed_links:
        missed = tables.edges(graph, graph.missed_links, explained=not graph.links)
        sections += _section("missed", *wording.MISSED, missed)
    if graph.weak_links:
        sections += _section("weak", *wording.WEAK, tables.weak_links(graph))
    return sections


def _repeat(graph: Record) -> str:
    report = graph.report
    if not report.settings:
        return "<p>This graph was not learnt from a table.</p>"
    blocks = [f'<p class="aside">{wording.REPEAT[bool(report.file)]}</p>']
    calls = repeat.python_call(report), repeat.command(report)
    blocks += [f"<pre><code>{escape(call)}</code></pre>" for call in calls if call]
    if graph.edits:
        blocks.append("<p>Then make the changes that the notices list.</p>")
    settings = [
        {"setting": Cell(name), "value": Cell(number(x) if isinstance(x, float) else str(x))}
        for name, x in report.settings.items()
    ]
    heading = "<summary>The values that the fit used</summary>"
    return "".join(blocks) + f"<details>{heading}{tables.table(settings)}</details>"
