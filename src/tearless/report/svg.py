"""A scene as SVG, whose names stay text. It serves files, notebooks and the report."""

from collections.abc import Sequence
from html import escape

from tearless.dag.record import Record
from tearless.dag.text import arrow, measure, printable, summary
from tearless.report import style
from tearless.report.layout import Point
from tearless.report.scene import (
    CORNER,
    DASHES,
    NAME_SIZE,
    NOTE_HEIGHT,
    NOTE_SIZE,
    Box,
    Note,
    Scene,
    Stroke,
)

_PIXELS_PER_POINT = 4 / 3


def paint(graph: Record, scene: Scene) -> str:
    shapes = []
    for k, (edge, stroke) in enumerate(zip(graph.all_links, scene.edges, strict=True)):
        weight = "" if edge.measure == "mark" else f": {measure(graph, edge)}"
        title = f"<title>{escape(arrow(graph, edge))}{weight}</title>"
        shapes.append(f'<g class="edge" data-edge="{k}">{title}{line(stroke)}</g>')
    # Weights come after all the edges, so that none is struck through.
    for k, stroke in enumerate(scene.edges):
        if stroke.note:
            shapes.append(f'<g class="weight" data-edge="{k}">{_note(stroke.note)}</g>')
    shapes += [_box(graph, box) for box in scene.boxes]
    shapes += [line(key) + _note(key.note) for key in scene.legend if key.note]
    width, height = (round(side * _PIXELS_PER_POINT) for side in (scene.width, scene.height))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {scene.width:.1f} {scene.height:.1f}" fill="{style.INK}" '
        f'font-family="Helvetica Neue, Arial, DejaVu Sans, sans-serif" text-anchor="middle" '
        f'aria-label="A causal graph of {summary(graph)}">\n'
        '<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(shapes) + "\n</svg>\n"
    )


def line(stroke: Stroke) -> str:
    colour, width, opacity, dashed, *_ = stroke.look
    dashes = f' stroke-dasharray="{DASHES[0]} {DASHES[1]}"' * dashed
    shape = (
        f'<path d="M{_points(stroke.curve[:1])}C{_points(stroke.curve[1:])}" fill="none" '
        f'stroke="{colour}" stroke-width="{width:.1f}" stroke-opacity="{opacity:.2f}"{dashes}/>'
    )
    for head in stroke.heads:
        shape += f'<path d="M{_points(head)}Z" fill="{colour}" fill-opacity="{opacity:.2f}"/>'
    return shape


def _note(note: Note) -> str:
    left, top = note.x - note.width / 2, note.y - NOTE_HEIGHT / 2
    return (
        f'<rect x="{left:.1f}" y="{top:.1f}" width="{note.width:.1f}" height="{NOTE_HEIGHT}" '
        f'rx="3" fill="white"/><text x="{note.x:.1f}" y="{note.baseline:.1f}" '
        f'font-size="{NOTE_SIZE}">{escape(note.text)}</text>'
    )


def _box(graph: Record, box: Box) -> str:
    fill, ink = ("white", style.MUTED) if box.lag else (style.FILL, style.INK)
    lines = "".join(
        f'<text x="{box.x:.1f}" y="{y:.1f}">{escape(text)}</text>'
        for text, y in zip(box.lines, box.baselines(), strict=True)
    )
    return (
        f'<g class="node" data-node="{box.lag * len(graph.columns) + box.column}" '
        f'font-size="{NAME_SIZE}" fill="{ink}">'
        f"<title>{escape(printable(graph.label(box.column, box.lag)))}</title>"
        f'<rect x="{box.x - box.width / 2:.1f}" y="{box.y - box.height / 2:.1f}" '
        f'width="{box.width:.1f}" height="{box.height:.1f}" rx="{CORNER}" fill="{fill}" '
        f'stroke="{style.BORDER}" stroke-width="0.8"/>{lines}</g>'
    )


def _points(points: Sequence[Point]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
