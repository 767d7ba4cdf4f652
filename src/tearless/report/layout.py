"""Where boxes and edges go. Causes are on the left, y grows downwards, and lengths are points."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from math import sqrt
from typing import NamedTuple

from tearless.dag.equivalence import Pair
from tearless.report.layering import layerings
from tearless.report.spacing import levels

Point = tuple[float, float]

_MARGIN = 22.0  # between unconnected parts


class Layout(NamedTuple):
    centres: dict[int, Point]
    # From the source's right side to the target's left. Legs cross a gap and a layer by turns.
    routes: dict[Pair, list[Point]]
    width: float
    height: float


def arrange(sizes: Mapping[int, Point], edges: Sequence[Pair], gap: Point) -> Layout:
    """Lay out a DAG of boxes, with at least this gap between layers and between neighbours."""
    parts = [_spaced(*layering, sizes, gap) for layering in layerings(edges)]
    parts.sort(key=lambda part: (-len(part.centres), min(part.centres)))
    linked = {node for edge in edges for node in edge}
    for node, (width, height) in sizes.items():
        if node not in linked:
            parts.append(Layout({node: (width / 2, height / 2)}, {}, width, height))
    return _shelved(parts)


def _spaced(
    layers: Sequence[Sequence[int]], legs: Sequence[Pair], sizes: Mapping[int, Point], gap: Point
) -> Layout:
    """Place one connected part. Negative nodes are bends."""
    layer = {node: k for k, nodes in enumerate(layers) for node in nodes}
    widths = {node: sizes[node][0] if node >= 0 else 0.0 for node in layer}
    heights = {node: sizes[node][1] if node >= 0 else 0.0 for node in layer}
    y = levels(layers, heights, legs, gap[1])

    breadth = [max(widths[node] for node in nodes) for nodes in layers]
    climb = [0.0] * len(layers)
    for a, b in legs:
        climb[layer[a]] = max(climb[layer[a]], abs(y[a] - y[b]))
    # Steep edges get a wider gap, or they would run together.
    steps = (w + gap[0] + min(0.13 * rise, 170) for w, rise in zip(breadth, climb, strict=True))
    left = list(accumulate(steps, initial=0.0))
    x = {node: left[layer[node]] + breadth[layer[node]] / 2 for node in layer}

    leaving, entering = _ports(legs, y, heights), _ports([(b, a) for a, b in legs], y, heights)
    after = {a: b for a, b in legs if a < 0}
    routes = {}
    for source, first in (leg for leg in legs if leg[0] >= 0):
        path = [source, first]
        while path[-1] < 0:
            path.append(after[path[-1]])
        level = [y[node] for node in path]
        level[0], level[-1] = leaving[source, first], entering[path[-1], path[-2]]
        route = [(x[source] + widths[source] / 2, level[0])]
        for (a, ya), (b, yb) in pairwise(zip(path, level, strict=True)):
            route += [(left[layer[a]] + breadth[layer[a]], ya), (left[layer[b]], yb)]
        routes[source, path[-1]] = [*route, (x[path[-1]] - widths[path[-1]] / 2, level[-1])]
    centres = {node: (x[node], y[node]) for node in layer if node >= 0}
    bottom = max(y[node] + heights[node] / 2 for node in layer)
    return Layout(centres, routes, left[-2] + breadth[-1], bottom)


def _ports(
    legs: Sequence[Pair], y: Mapping[int, float], heights: Mapping[int, float]
) -> dict[Pair, float]:
    """Spread a node's edges along its side, in the order of their far ends."""
    far: dict[int, list[int]] = defaultdict(list)
    for node, other in sorted(legs, key=lambda leg: y[leg[1]]):
        far[node].append(other)
    pitch = {node: min(10, 0.9 * heights[node] / len(others)) for node, others in far.items()}
    return {
        (node, other): y[node] + (k - (len(others) - 1) / 2) * pitch[node]
        for node, others in far.items()
        for k, other in enumerate(others)
    }


def _shelved(parts: Sequence[Layout]) -> Layout:
    """Put unconnected parts in rows, like words on a page."""
    area = sum((part.width + _MARGIN) * (part.height + _MARGIN) for part in parts[1:])
    page = max(420, sqrt(1.6 * area), *(part.width for part in parts))
    centres: dict[int, Point] = {}
    routes: dict[Pair, list[Point]] = {}
    x = y = right = bottom = 0.0
    for part in parts:
        if x + part.width > page:
            x, y = 0.0, bottom + _MARGIN
        centres |= {node: (x + u, y + v) for node, (u, v) in part.centres.items()}
        routes |= {edge: [(x + u, y + v) for u, v in way] for edge, way in part.routes.items()}
        right, bottom = max(right, x + part.width), max(bottom, y + part.height)
        x += part.width + _MARGIN
    return Layout(centres, routes, right, bottom)
