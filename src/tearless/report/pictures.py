"""Which picture to make, and in what form. Matplotlib is imported only where it paints."""

import base64
from html import escape

from tearless.dag.record import Record
from tearless.dag.text import summary
from tearless.errors import unknown
from tearless.report import svg
from tearless.report.scene import compose, drawable

KINDS = ("graph", "heatmap", "shapes", "convergence")


def checked(kind: str) -> str:
    if kind not in KINDS:
        raise unknown("kind of picture", kind, KINDS)
    return kind


def chosen(graph: Record, kind: str | None) -> str:
    return ("graph" if drawable(graph) else "heatmap") if kind is None else checked(kind)


def write(graph: Record, format: str, kind: str | None = None) -> str | bytes:
    kind = chosen(graph, kind)
    if (kind, format) == ("graph", "svg"):
        return svg.paint(graph, compose(graph))
    from tearless.report.plots import rendered

    return rendered(graph, kind, format)


def inline(graph: Record, legend: bool = True) -> str:
    """The default picture as an HTML element that needs no other file."""
    if drawable(graph):
        return svg.paint(graph, compose(graph, legend))
    from tearless.report.plots import rendered

    return image(
        rendered(graph, "heatmap", "png"), "png", 'alt="Heat map of the weights" width="1200"'
    )


def image(content: bytes, kind: str, attributes: str) -> str:
    return f'<img {attributes} src="data:image/{kind};base64,{base64.b64encode(content).decode()}">'


def for_notebook(graph: Record) -> str:
    frame = '<div style="max-height: 720px; overflow: auto">'
    return f"<div><p>Graph of {escape(summary(graph))}</p>{frame}{inline(graph)}</div></div>"
