"""The layered picture as plain shapes, for Matplotlib or SVG to paint."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from tearless.dag.equivalence import Pattern, topological_order
from tearless.dag.record import Edge, Record
from tearless.dag.text import number
from tearless.errors import InputError
from tearless.report import style
from tearless.report.labels import text_width, wrapped
from tearless.report.layout import Point, arrange

# Past these a drawing is a tangle, and a heat map says more.
MAX_NODES, MAX_EDGES, MAX_CROSSED_LAYERS = 400, 1200, 30_000

NAME_SIZE, NOTE_SIZE, LINE_HEIGHT, CORNER = 10.0, 8.5, 12.0, 6.0
DASHES = (5.0, 3.5)

_MAX_WEIGHTS = 24  # With more edges than this, written weights hide the edges.
_BORDER = 14.0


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
    head: list[Point]  # empty where the direction is undecided
    look: style.Look
    note: Note | None = None


class Scene(NamedTuple):
    boxes: list[Box]
    edges: list[Stroke]  # in the order of the graph's links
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


def compose(graph: Record, legend: bool = True) -> Scene:
    if not drawable(graph):
        raise InputError(
            f"A drawing holds at most {MAX_NODES} nodes and {MAX_EDGES:,} edges, crossing "
            f"{MAX_CROSSED_LAYERS:,} layers in all. "
            "Use the heat map, or draw a part of the graph with graph.around(name)."
        )
    places = {node: divmod(node, len(graph.columns))[::-1] for node in _nodes(graph)}
    lines = {node: wrapped(graph.label(*place)) for node, place in places.items()}
    pairs = [graph.ends(edge) for edge in graph.links]
    outward, inward = Counter(i for i, _ in pairs), Counter(j for _, j in pairs)
    sizes = {node: _size(lines[node], max(outward[node], inward[node])) for node in places}
    captions = [_caption(edge) if len(pairs) <= _MAX_WEIGHTS else "" for edge in graph.links]
    room = max((text_width(caption, NOTE_SIZE) for caption in captions), default=0)
    layout = arrange(sizes, pairs, (44 + room, 26) if room else (50, 10))

    keys: list[Stroke] = []
    width, below = max(layout.width, 60), _BORDER + layout.height
    if legend and (meanings := style.legend(graph)):
        keys, width, below = _legend(meanings, width, below + 24)
    left = _BORDER + (width - layout.width) / 2
    boxes = [
        Box(*places[node], left + x, _BORDER + y, *sizes[node], lines[node])
        for node, (x, y) in sorted(layout.centres.items())
    ]
    routes = [[(left + x, _BORDER + y) for x, y in layout.routes[pair]] for pair in pairs]
    notes = _notes(captions, routes)
    edges = list(map(_stroke, routes, style.looks(graph), notes))
    return Scene(boxes, edges, keys, width + 2 * _BORDER, below + _BORDER)


def key_stroke(x: float, y: float, look: style.Look, note: Note | None = None) -> Stroke:
    """The sample of a look in a legend."""
    return _stroke([(x, y), (x + 25, y)], look, note)


def _nodes(graph: Record) -> list[int]:
    lagged = {graph.ends(edge)[0] for edge in graph.links if edge.lag}
    return [*range(len(graph.columns)), *sorted(lagged)]


def _size(lines: Sequence[str], edges: int) -> Point:
    """A box grows with its name, and with the edges that meet one of its sides."""
    width = 16 + max(16, *(text_width(line, NAME_SIZE) for line in lines))
    return width, max(12 + LINE_HEIGHT * len(lines), min(8 * edges, 64))


def _caption(edge: Edge) -> str:
    """The weight, and the support unless it is full."""
    parts = [number(edge.weight, 2).replace("-", "−")] * (edge.measure != "mark")
    if edge.confidence and edge.confidence.support < 0.995:
        parts.append(f"({edge.confidence.support:.0%})")
    return " ".join(parts)


def _stroke(route: Sequence[Point], look: style.Look, note: Note | None) -> Stroke:
    head: list[Point] = []
    if not look.dashed:
        (x, y), length, half = route[-1], 5.5 + 1.1 * look.width, 2.3 + 0.65 * look.width
        head = [(x, y), (x - length, y - half), (x - length, y + half)]
        route = [(min(u, x - length), v) for u, v in route]
    curve = [route[0]]
    for (x0, y0), (x1, y1) in pairwise(route):
        if x1 > x0 + 0.01:
            curve += [((x0 + x1) / 2, y0), ((x0 + x1) / 2, y1), (x1, y1)]
    return Stroke(curve, head, look, note)


def _notes(captions: Sequence[str], routes: Sequence[Sequence[Point]]) -> list[Note | None]:
    """Each weight goes where its edge is farthest from other edges and from other weights."""
    notes: list[Note | None] = [None] * len(routes)
    if not any(captions):
        return notes
    traces = [_trace(route) for route in routes]
    for k, caption in enumerate(captions):
        if not caption:
            continue
        others = [(x, y, 0.0) for trace in traces if trace is not traces[k] for _, x, y in trace]
        others += [(note.x, note.y, note.width) for note in notes if note]
        spots = {Note(x, y, caption): t for t, x, y in traces[k] if 0.2 < t < 0.65}
        notes[k] = min(spots, key=lambda note: _clutter(note, others) + abs(spots[note] - 0.5))
    return notes


def _clutter(note: Note, others: Sequence[tuple[float, float, float]]) -> float:
    """How much the note would cover: points of edges, and notes, which have a width."""
    reach = note.width / 2
    return sum(
        100 if width else 1
        for x, y, width in others
        if abs(y - note.y) < (11 if width else 7) and abs(x - note.x) < reach + width / 2
    )


def _trace(route: Sequence[Point]) -> list[tuple[float, float, float]]:
    """Points (t, x, y) along the edge, where t runs from 0 to 1 on each leg."""
    return [
        (t, x0 + (x1 - x0) * t * (1.5 - 1.5 * t + t * t), y0 + (y1 - y0) * t * t * (3 - 2 * t))
        for (x0, y0), (x1, y1) in pairwise(route[1:-1])
        for t in (step / 12 for step in range(1, 12))
    ]


def _legend(
    meanings: Sequence[tuple[str, style.Look]], width: float, y: float
) -> tuple[list[Stroke], float, float]:
    """The keys in rows from `y` down, then the picture's new width and the last row's level."""
    keys, x, page = [], 0.0, max(width, 440)
    for meaning, look in meanings:
        span = 30 + text_width(meaning, NOTE_SIZE)
        if x + span > page:
            x, y = 0.0, y + 16
        note = Note(_BORDER + x + 15 + span / 2, y, meaning)
        keys.append(key_stroke(_BORDER + x, y, look, note))
        width, x = max(width, x + span), x + span + 16
    return keys, width, y
