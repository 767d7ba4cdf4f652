"""The weights as a matrix: a row per cause, a column per effect, both in causal order."""

from math import ceil
from typing import Any

from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize, to_rgba
from matplotlib.lines import Line2D

from tearless.dag.equivalence import topological_order
from tearless.dag.hidden import SHOWN, explicit
from tearless.dag.record import Record
from tearless.errors import InputError
from tearless.report import style
from tearless.report.labels import shortened, text_width
from tearless.report.plots.canvas import PLAIN, Canvas, Margins

_MAX_NAMED, _SAMPLED = 240, 50  # With more rows than the first, only about the second are named.
_PALEST = 0.2  # so that the weakest edge still shows


def paint(graph: Record, canvas: Canvas) -> Axes:
    if not graph.columns:
        raise InputError("The graph has no columns to draw.")
    measured, graph = len(graph.columns), explicit(graph, SHOWN)
    d = len(graph.columns)
    effects = [j for j in topological_order(d, map(graph.ends, graph.links)) if j < measured]
    lagged = {graph.ends(edge)[0] for edge in graph.links if edge.lag}
    place = {j: k for k, j in enumerate(effects)}
    causes = [
        *range(measured, d),
        *effects,
        *sorted(lagged, key=lambda node: (node // d, place[node % d])),
    ]
    m = len(causes)
    named = m <= _MAX_NAMED
    cell = min(max(400 / m, 6), 36) if named else 700 / m  # in points
    size, step = (min(9, cell - 1), 1) if named else (9, ceil(m / _SAMPLED))
    names = {node: shortened(graph.label(node % d, node // d), 36) for node in causes}
    names |= {j: f"{names[j]} (hidden)" for j in range(measured, d)}
    d = measured
    margin = 6 + max(text_width(name, size) for name in names.values())
    ax, scale = canvas.axes(d * cell, m * cell, Margins(margin + 24, margin + 24, 90, 30))

    _cells(ax, graph, causes, effects, cell)
    ax.set(xlim=(-0.5, d - 0.5), ylim=(m - 0.5, -0.5), xticks=[], yticks=[], aspect="equal")
    # Not ticks, of which hundreds are slow.
    text: dict[str, Any] = dict(PLAIN, size=size * scale, color=style.INK, ha="right", va="center")
    for k in range(0, m, step):
        ax.text(-0.5 - 4 / cell, k, names[causes[k]], **text)
    for k in range(0, d, step):
        ax.text(
            k, m - 0.5 + 4 / cell, names[effects[k]], rotation=90, rotation_mode="anchor", **text
        )
    ax.set_xlabel("effect", labelpad=margin * scale)
    ax.set_ylabel("cause", labelpad=margin * scale)
    ax.spines[:].set_color(style.BORDER)
    every = 1 if m <= 60 else max(step, 10)
    rules: dict[str, Any] = {"color": "#e3e7ec", "linewidth": 0.5, "zorder": 0}
    ax.hlines([k - 0.5 for k in range(0, m, every)], -0.5, d - 0.5, **rules)
    ax.vlines([k - 0.5 for k in range(0, d, every)], -0.5, m - 0.5, **rules)
    _keys(ax, graph, d * cell, m * cell)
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
        for a, b in [(i, j)] if edge.has_head else [(i, j), (j, i)]:
            outline = square if edge.reason else diamond
            shapes.append([(column[b] + x, row[a] + y) for x, y in outline])
            colours.append(to_rgba(style.colour(graph, edge), depth))
    ax.add_collection(PolyCollection(shapes, facecolors=colours, linewidths=0), autolim=False)


def _keys(ax: Axes, graph: Record, width: float, height: float) -> None:
    colours = {style.colour(graph, edge) for edge in graph.links}
    if colours & {style.POSITIVE, style.NEGATIVE}:
        full = style.full_strength(graph)
        stops = [(0, style.NEGATIVE, 1), (0.5, style.NEGATIVE, _PALEST)]
        stops += [(0.5, style.POSITIVE, _PALEST), (1, style.POSITIVE, 1)]
        ramp = LinearSegmentedColormap.from_list("", [(x, to_rgba(c, a)) for x, c, a in stops])
        standardized = any(edge.standardized is not None for edge in graph.links)
        share = min(1, 200 / height)
        bar = ax.figure.colorbar(
            ScalarMappable(Normalize(-full, full), ramp),
            cax=ax.inset_axes((1 + 14 / width, 1 - share, 11 / width, share)),
            label="standardised weight" if standardized else "weight",
            extend="both",
        )
        bar.ax.spines["outline"].set_visible(False)
    marks = {
        "undecided, or a hidden cause" if graph.is_ancestral else "direction undecided": (
            "D",
            style.BORDER,
            any(e.reason is None for e in graph.links),
        ),
    }
    for colour in (style.EITHER, style.SPREAD, style.UNSIGNED):
        marks[style.MEANINGS[colour]] = "s", colour, colour in colours
    keys = [
        Line2D([], [], linestyle="", marker=marker, color=colour, label=meaning)
        for meaning, (marker, colour, used) in marks.items()
        if used
    ]
    if keys:
        ax.legend(
            handles=keys,
            loc="lower right",
            bbox_to_anchor=(1, 1),
            ncols=4,
            frameon=False,
            fontsize=9,
            handletextpad=0,
        )
