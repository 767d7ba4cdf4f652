"""Where boxes and edges go, by Graphviz's dot. Causes are on the left, and lengths are points."""

from collections.abc import Mapping, Sequence
from math import sqrt
from typing import NamedTuple

from tearless.dag.equivalence import Pair

Point = tuple[float, float]  # y grows downwards

_MARGIN, _GAP = 14.0, 14.0
_INCH, _ARROW = 72, 10  # dot's units for sizes and for arrowheads


class Room(NamedTuple):
    """What an edge needs: the length of its arrowhead, and the size of its caption."""

    head: float
    caption: Point | None
    tail: float = 0.0  # the length of a mark at its start


class Route(NamedTuple):
    curve: list[Point]  # a start, then three points for each cubic Bézier piece
    tip: Point | None  # of the arrowhead, whose base is the curve's end
    caption: Point | None
    origin: Point | None = None  # the tip of the mark at its start


class Layout(NamedTuple):
    centres: dict[int, Point]
    routes: list[Route]
    width: float
    height: float


def arrange(sizes: Mapping[int, Point], edges: Mapping[Pair, Room]) -> Layout:
    """The boxes without an edge stand in rows below the others."""
    linked = {node for edge in edges for node in edge}
    layout = Layout({}, [], 0, 0)
    if edges:
        layout = _dot({node: sizes[node] for node in sorted(linked)}, edges)
    lone = [node for node in sizes if node not in linked]
    centres, width, height = in_rows([sizes[node] for node in lone], layout.width, layout.height)
    return Layout(
        layout.centres | dict(zip(lone, centres, strict=True)), layout.routes, width, height
    )


def in_rows(
    sizes: Sequence[Point], width: float, height: float
) -> tuple[list[Point], float, float]:
    """Set things like words, below a picture of this size. Their centres, and its new size."""
    page = max(width, 480, sqrt(2 * sum((w + _GAP) * (h + _GAP) for w, h in sizes)))
    centres, x, y = [], _MARGIN, max(height, _MARGIN)
    for w, h in sizes:
        if x + w + _MARGIN > page:
            x, y = _MARGIN, height - _MARGIN + _GAP / 2
        centres.append((x + w / 2, y + h / 2))
        width, height, x = max(width, x + w + _MARGIN), max(height, y + h + _MARGIN), x + w + _GAP
    return centres, max(width, _MARGIN), max(height, _MARGIN)


def _dot(sizes: Mapping[int, Point], edges: Mapping[Pair, Room]) -> Layout:
    """dot is given sizes and no text, so that the machine's fonts change nothing."""
    from pygraphviz import AGraph

    captioned = any(room.caption for room in edges.values())
    graph = AGraph(
        directed=True,
        rankdir="LR",
        ranksep=0.5 if captioned else max(0.6, sqrt(min(len(edges), 2 * len(sizes))) / 9),
        nodesep=0.2 if captioned else 0.14,
        # These three bound the time on a large graph. Routes through a tangle would take most.
        mclimit=min(1, 200 / len(edges)),
        nslimit=2,
        splines="spline" if len(edges) < 200 + 5 * len(sizes) else "line",
    )
    if not captioned:  # Packing would take away the captions' room.
        graph.graph_attr["pack"] = 10
    graph.node_attr.update(shape="box", style="rounded", label="", fixedsize=True)
    for node, (width, height) in sizes.items():
        graph.add_node(node, width=width / _INCH, height=height / _INCH)
    for pair, (head, caption, tail) in edges.items():
        blank = {"label": _blank(*caption)} if caption else {}
        way = "both" if tail else "forward" if head else "none"
        graph.add_edge(*pair, dir=way, arrowsize=head / _ARROW, **blank)
    graph.layout("dot")
    left, bottom, right, top = map(float, graph.graph_attr["bb"].split(","))
    left, bottom, right, top = left - _MARGIN, bottom - _MARGIN, right + _MARGIN, top + _MARGIN

    def point(text: str) -> Point:
        x, y = map(float, text.split(",")[-2:])
        return x - left, top - y

    def route(pair: Pair, room: Room) -> Route:
        found = graph.get_edge(*pair).attr
        texts = found["pos"].split()
        tips = {text[0]: point(text) for text in texts if text[0] in "se"}
        curve, caption = list(map(point, texts[len(tips) :])), room.caption and point(found["lp"])
        return Route(curve, tips.get("e"), caption, tips.get("s"))

    centres = {node: point(graph.get_node(node).attr["pos"]) for node in sizes}
    return Layout(centres, list(map(route, edges, edges.values())), right - left, top - bottom)


def _blank(width: float, height: float) -> str:
    size = f'WIDTH="{width:.0f}" HEIGHT="{height:.0f}" CELLPADDING="0" CELLSPACING="0"'
    return f'<<TABLE BORDER="0" FIXEDSIZE="TRUE" {size}><TR><TD></TD></TR></TABLE>>'
