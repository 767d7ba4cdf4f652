"""The weights as a matrix: a row per cause, a column per effect, both in causal order."""

from collections.abc import Callable
from math import ceil
from typing import Any

from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize, to_rgba
from matplotlib.lines import Line2D

from tearless.graph.equivalence import topological_order
from tearless.graph.record import Record
from tearless.output import style
from tearless.output.labels import shortened, text_width

_MAX_NAMES, _MAX_NAMED = 40, 220  # Up to _MAX_NAMED rows all have their name; past it, a sample.
_PALEST = 0.2  # so that the weakest edge still shows


def paint(graph: Record, make_axes: Callable[[float, float], Axes]) -> Axes:
    d = len(graph.columns)
    effects = topological_order(d, map(graph.ends, graph.links))
    lagged = {graph.ends(edge)[0] for edge in graph.links}
    causes = [
        lag * d + j
        for lag in range(graph.lags + 1)
        for j in effects
        if not lag or lag * d + j in lagged
    ]
    named = len(causes) <= _MAX_NAMED
    cell = min(34, max(380 / max(d, 1), 6 if named else 0), 1400 / max(len(causes), 1))  # points
    size = min(9, cell - 1) if named else 8
    step = 1 if named else ceil(max(len(causes) / _MAX_NAMES, 11 / cell))
    names = {node: shortened(graph.label(node % d, node // d), 36) for node in causes}
    margin = max((text_width(name, size) for name in names.values()), default=0)
    ax = make_axes((d * cell + margin + 130) / 72, (len(causes) * cell + margin + 80) / 72)

    _cells(ax, graph, causes, effects, cell)
    plain: dict[str, Any] = {"size": size, "parse_math": False, "usetex": False}
    ax.set_yticks(range(0, len(causes), step), [names[node] for node in causes[::step]], **plain)
    ax.set_xticks(range(0, d, step), [names[j] for j in effects[::step]], rotation=90, **plain)
    ax.set(xlim=(-0.5, d - 0.5), ylim=(len(causes) - 0.5, -0.5), aspect="equal")
    ax.set(xlabel="effect", ylabel="cause")
    ax.tick_params(length=0, colors=style.INK)
    ax.spines[:].set_color(style.BORDER)
    if named:
        every = 1 if d <= 60 else 10
        rules: dict[str, Any] = {"color": "#e3e7ec", "linewidth": 0.5, "zorder": 0}
        ax.hlines([k - 0.5 for k in range(0, len(causes), every)], -0.5, d - 0.5, **rules)
        ax.vlines([k - 0.5 for k in range(0, d, every)], -0.5, len(causes) - 0.5, **rules)
    _keys(ax, graph)
    return ax


def _cells(ax: Axes, graph: Record, causes: list[int], effects: list[int], cell: float) -> None:
    """An arrow is a square. An undecided edge is a diamond on both sides of the diagonal."""
    row, column = ({node: k for k, node in enumerate(nodes)} for nodes in (causes, effects))
    r = max(0.5, 1 / cell)  # A cell that would be too small to see overlaps its neighbours.
    square, diamond = [(-r, -r), (r, -r), (r, r), (-r, r)], [(0, -r), (r, 0), (0, r), (-r, 0)]
    full = style.full_strength(graph)
    shapes, colours = [], []
    for edge in graph.links:
        i, j = graph.ends(edge)
        depth = _PALEST + (1 - _PALEST) * min(edge.strength / full, 1)
        for a, b in [(i, j)] if edge.reason else [(i, j), (j, i)]:
            outline = square if edge.reason else diamond
            shapes.append([(column[b] + x, row[a] + y) for x, y in outline])
            colours.append(to_rgba(style.colour(graph, edge), depth))
    ax.add_collection(PolyCollection(shapes, facecolors=colours, linewidths=0), autolim=False)


def _keys(ax: Axes, graph: Record) -> None:
    if any(map(graph.signed, graph.links)):
        full = style.full_strength(graph)
        stops = [(0, style.NEGATIVE, 1), (0.5, style.NEGATIVE, _PALEST)]
        stops += [(0.5, style.POSITIVE, _PALEST), (1, style.POSITIVE, 1)]
        ramp = LinearSegmentedColormap.from_list("", [(x, to_rgba(c, a)) for x, c, a in stops])
        standardized = any(edge.standardized is not None for edge in graph.links)
        bar = ax.figure.colorbar(
            ScalarMappable(Normalize(-full, full), ramp),
            cax=ax.inset_axes((1.03, 0.25, 0.03, 0.5)),
            label="standardised weight" if standardized else "weight",
            extend="both",
        )
        bar.outline.set_visible(False)  # type: ignore[operator]
    marks = {
        "direction undecided": ("D", style.BORDER, any(e.reason is None for e in graph.links)),
        "no sign": ("s", style.UNSIGNED, not all(map(graph.signed, graph.links))),
    }
    keys = [
        Line2D([], [], linestyle="", marker=marker, color=colour, label=meaning)
        for meaning, (marker, colour, used) in marks.items()
        if used
    ]
    if keys:
        ax.legend(handles=keys, loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
