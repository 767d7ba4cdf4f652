"""The layered picture as plain shapes, for Matplotlib or SVG to paint."""

from collections import Counter
from collections.abc import Sequence
from math import comb
from typing import NamedTuple

from tearless.dag.equivalence import Pattern, topological_order
from tearless.dag.hidden import SHOWN, factor_names, standardized_loadings
from tearless.dag.record import Edge, Record
from tearless.dag.text import is_unsure, measure, sureness, two_levels
from tearless.errors import InputError
from tearless.report import style
from tearless.report.labels import shortened, text_width, wrapped
from tearless.report.layout import Point, Room, Route, arrange, in_rows

# Past these a drawing is a tangle, and a heat map says more.
MAX_NODES, MAX_EDGES, MAX_CROSSED_LAYERS = 400, 1200, 30_000

NAME_SIZE, NOTE_SIZE, LINE_HEIGHT, CORNER = 10.0, 8.5, 12.0, 6.0
NOTE_HEIGHT = 10.0
DASHES = (5.0, 3.5)

_KEY = 30.0  # the width of a legend's sample, with the gap after it
_MAX_WEIGHTS = 24  # With more edges than this, written weights hide the edges.


class Box(NamedTuple):
    """`x` and `y` are its centre."""

    column: int
    lag: int
    x: float
    y: float
    width: float
    height: float
    lines: list[str]

    def baselines(self) -> list[float]:
        first = self.y - (len(self.lines) - 1) * LINE_HEIGHT / 2 + 0.35 * NAME_SIZE
        return [first + k * LINE_HEIGHT for k in range(len(self.lines))]


class Note(NamedTuple):
    """Small text, centred on a patch of background."""

    x: float
    y: float
    text: str

    @property
    def width(self) -> float:
        return text_width(self.text, NOTE_SIZE) + 3

    @property
    def baseline(self) -> float:
        return self.y + 0.35 * NOTE_SIZE


class Stroke(NamedTuple):
    curve: list[Point]  # a start, then three points for each cubic Bézier piece
    heads: list[list[Point]]  # the outlines of its arrowheads and circles
    look: style.Look
    note: Note | None = None


class Scene(NamedTuple):
    boxes: list[Box]
    edges: list[Stroke]  # in the order of the graph's `all_links`
    legend: list[Stroke]
    width: float
    height: float


def drawable(graph: Record) -> bool:
    if len(graph.links) > MAX_EDGES or len(_nodes(graph)) > MAX_NODES:
        return False
    pairs = [graph.ends(edge) for edge in graph.links]
    parents, depth = Pattern(pairs).parents, Counter[int]()
    for j in topological_order(len(graph.columns), pairs):
        depth[j] = max((depth[i] + 1 for i in parents[j]), default=0)
    return sum(depth[j] - depth[i] for i, j in pairs) <= MAX_CROSSED_LAYERS


def captioned(graph: Record) -> bool:
    """Whether the drawing writes anything on its edges."""
    edges = graph.all_links
    return len(edges) <= _MAX_WEIGHTS and any(_caption(graph, edge) for edge in edges)


def compose(graph: Record, legend: bool = True) -> Scene:
    if not drawable(graph):
        raise InputError(
            f"A drawing holds at most {MAX_NODES} nodes and {MAX_EDGES:,} edges, crossing "
            f"{MAX_CROSSED_LAYERS:,} layers in all. "
            "Use the heat map, or draw a part of the graph with graph.around(name)."
        )
    places = {node: divmod(node, len(graph.columns))[::-1] for node in _nodes(graph)}
    lines = {node: _lines(graph, *place) for node, place in places.items()}
    for j, row in enumerate(standardized_loadings(graph)):
        acting = zip(factor_names(graph), row, strict=True)
        signs = "+−" if graph.columns[j].kind != "category" else ("", "")
        tags = " ".join(signs[int(x < 0)] + name for name, x in acting if abs(x) >= SHOWN)
        lines[j] += wrapped(tags) if tags else []
    pairs = [graph.ends(edge) for edge in graph.links]
    # A hidden link beside an edge runs the other way, as the layout has one route for each.
    pairs += [(j, i) if (i, j) in pairs else (i, j) for i, j, *_ in graph.hidden_links]
    sizes = {node: _size(lines[node]) for node in places}
    looks, noted = style.looks(graph), captioned(graph)
    captions = [_caption(graph, edge) if noted else "" for edge in graph.all_links]
    rooms = [
        Room(
            look.head, (text_width(caption, NOTE_SIZE), NOTE_HEIGHT) if caption else None, look.tail
        )
        for look, caption in zip(looks, captions, strict=True)
    ]
    layout = arrange(sizes, dict(zip(pairs, rooms, strict=True)))

    meanings = style.legend(graph) if legend else []
    spans = [(_KEY + text_width(meaning, NOTE_SIZE), NOTE_HEIGHT) for meaning, _ in meanings]
    centres, width, height = in_rows(spans, layout.width, layout.height)
    keys = [_key(centres[k], spans[k][0], *meaning) for k, meaning in enumerate(meanings)]
    boxes = [
        Box(*places[node], *layout.centres[node], *sizes[node], lines[node]) for node in places
    ]
    return Scene(boxes, list(map(_stroke, layout.routes, looks, captions)), keys, width, height)


def key_stroke(x: float, y: float, look: style.Look) -> Stroke:
    """The sample of a look in a legend."""
    start, end = (x + look.tail, y), (x + 25 - look.head, y)
    tip, origin = (x + 25, y) if look.head else None, (x, y) if look.tail else None
    return _stroke(Route([start, start, end, end], tip, None, origin), look)


def _nodes(graph: Record) -> list[int]:
    lagged = {graph.ends(edge)[0] for edge in graph.links if edge.lag}
    return [*range(len(graph.columns)), *sorted(lagged)]


def _lines(graph: Record, column: int, lag: int) -> list[str]:
    """The name, and of two words the one that "raises" and "lowers" speak of."""
    lines = wrapped(graph.label(column, lag))
    if graph.columns[column].levels and (pair := two_levels(graph.columns[column])):
        lines.append(f"({shortened(pair[1], 14)} vs {shortened(pair[0], 14)})")
    return lines


def _size(lines: Sequence[str]) -> Point:
    width = 16 + max(16, *(text_width(line, NAME_SIZE) for line in lines))
    return width, 12 + LINE_HEIGHT * len(lines)


def _caption(graph: Record, edge: Edge) -> str:
    """The measure, and the link's support or probability unless it is full."""
    parts = [measure(graph, edge, 2).replace("-", "−")] * (edge.measure != "mark")
    if is_unsure(edge):
        parts.append(f"({sureness(edge):.0%})")
    return " ".join(parts)


def _stroke(route: Route, look: style.Look, caption: str = "") -> Stroke:
    ends = zip(
        route.curve[:: len(route.curve) - 1],
        (route.origin, route.tip),
        (look.marks or "-->")[::2],
        strict=True,
    )
    heads = [_head(complex(*base), complex(*tip), mark) for base, tip, mark in ends if tip]
    note = Note(*_nearest(route.curve, route.caption), caption) if route.caption else None
    return Stroke(route.curve, heads, look, note)


def _head(base: complex, tip: complex, mark: str) -> list[Point]:
    """A triangle, or a ring as one outline: round its outside, and back round its inside."""
    outline = [tip, base + 0.45j * (tip - base), base - 0.45j * (tip - base)]
    if mark == "o":
        turns = [(tip - base) / 2 * 1j ** (k / 4) for k in range(17)]
        outline = [(base + tip) / 2 + z for z in turns + [0.62 * z for z in turns[::-1]]]
    return [(z.real, z.imag) for z in outline]


def _nearest(curve: Sequence[Point], point: Point) -> Point:
    """The curve's point that is nearest. A caption beside its edge might be taken for another's."""
    z = [complex(*each) for each in curve]
    trace = [
        sum(comb(3, i) * t**i * (1 - t) ** (3 - i) * z[k + i] for i in range(4))
        for k in range(0, len(z) - 1, 3)
        for t in (step / 40 for step in range(41))
    ]
    best = min(trace, key=lambda each: abs(each - complex(*point)))
    return best.real, best.imag


def _key(centre: Point, width: float, meaning: str, look: style.Look) -> Stroke:
    x, y = centre
    return key_stroke(x - width / 2, y, look)._replace(note=Note(x + _KEY / 2, y, meaning))
