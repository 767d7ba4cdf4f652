"""A small panel for each edge that is no straight line: how its target follows its source."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from tearless.arrays import Floats
from tearless.dag.column import Column
from tearless.dag.record import Edge, Record
from tearless.dag.text import arrow, number, printable
from tearless.errors import InputError
from tearless.mechanisms import Mechanism
from tearless.mechanisms.laws import Levels, Number
from tearless.model.sampling import Model
from tearless.report import style
from tearless.report.plots.canvas import PLAIN, Canvas, Margins

_MOST_PANELS, _MOST_LEVELS, _ACROSS = 24, 12, 4
_ROWS, _AVERAGED, _POINTS = 2000, 200, 60
_WIDTH, _HEIGHT, _FRAME = 215, 175, Margins(52, 46, 12, 24)  # of a panel, in points
_PLOT = _WIDTH - _FRAME.left - _FRAME.right, _HEIGHT - _FRAME.bottom - _FRAME.top
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # Okabe and Ito's
_TAIL = 1.2816  # 80% of a Gaussian lies within so many deviations.


class _Profile(NamedTuple):
    """The target along a grid of the source, averaged over rows of its other parents."""

    mechanism: Mechanism
    parents: Floats  # a row for each case
    source: int  # among them
    grid: Floats

    def cases(self) -> Floats:
        P = np.tile(self.parents, (len(self.grid), 1))
        P[:, self.source] = self.grid.repeat(len(self.parents))
        return P

    def averaged(self, values: Floats) -> Floats:
        return np.asarray(values.reshape(len(self.grid), len(self.parents), -1).mean(axis=1))

    def mean(self) -> Floats:
        return self.averaged(self.mechanism.law.mean(self.cases()))[:, 0]

    def holding(self, other: int, value: float) -> "_Profile":
        parents = self.parents.copy()
        parents[:, other] = value
        return self._replace(parents=parents)


def paint(graph: Record, canvas: Canvas) -> Axes:
    """Returns bare axes, whose `child_axes` are the panels."""
    model = Model(graph, "A plot of shapes")
    edges = [edge for edge in graph.links if graph.shape(edge) != "straight"]
    if not edges:
        raise InputError("Every edge is a straight line, so there is no shape to plot.")
    shown = sorted(edges, key=lambda edge: -edge.strength)[:_MOST_PANELS]
    across = min(len(shown), _ACROSS)
    down, cut = -(-len(shown) // across), len(shown) < len(edges)
    width, height = across * _WIDTH, down * _HEIGHT
    sheet, scale = canvas.axes(width, height, Margins(top=24 * cut))
    sheet.set_axis_off()
    if cut:
        sheet.set_title(f"The {len(shown)} strongest of {len(edges):,}", fontsize=10 * scale)
    X = model.rows(_ROWS, np.random.default_rng(0))
    for k, edge in enumerate(shown):
        left = k % across * _WIDTH + _FRAME.left
        bottom = (down - 1 - k // across) * _HEIGHT + _FRAME.bottom
        ax = sheet.inset_axes((left / width, bottom / height, _PLOT[0] / width, _PLOT[1] / height))
        _panel(ax, graph, edge, model.mechanisms[edge.target], X, 8 * scale)
    return sheet


def panels(graph: Record, edges: list[Edge], canvas: Canvas) -> Iterator[tuple[Edge, Axes]]:
    """The strongest of these edges, each in a figure of its own, which a page can lay out."""
    model = Model(graph, "A plot of shapes")
    X = model.rows(_ROWS, np.random.default_rng(0))
    for edge in sorted(edges, key=lambda edge: -edge.strength)[:_MOST_PANELS]:
        ax, _ = canvas.axes(*_PLOT, _FRAME)
        _panel(ax, graph, edge, model.mechanisms[edge.target], X, 9)
        yield edge, ax


def _panel(
    ax: Axes, graph: Record, edge: Edge, mechanism: Mechanism, X: Floats, font: float
) -> None:
    source, target, law = graph.columns[edge.source], graph.columns[edge.target], mechanism.law
    node = graph.ends(edge)[0]
    if node not in mechanism.parents:  # A required edge may have no effect.
        raise InputError(f"The edge {arrow(graph, edge)} plays no part in the model.")
    grid, P = _grid(source, X[:, node], _POINTS), X[:, mechanism.parents]
    profile = _Profile(mechanism, P[:: _ROWS // _AVERAGED], mechanism.parents.index(node), grid)
    x = np.arange(len(grid)) if _is_discrete(source) else grid
    marks = "o" if source.kind == "category" else "o-" if _is_discrete(source) else "-"

    name = _short(target.name)
    if target.levels and len(target.levels) > 2 and isinstance(law, Levels):
        shares = profile.averaged(law.probabilities(profile.cases()))
        commonest = np.sort(shares.mean(axis=0).argsort()[-len(_COLOURS) :])
        lines = [(_short(target.levels[k]), shares[:, k]) for k in commonest]
        name = f"probability of {name}"
    else:
        crossed = edge.shape == "interaction" and len(mechanism.parents) > 1
        lines = list(_crossed(graph, profile, P)) if crossed else [("mean", profile.mean())]
        if target.kind == "binary":
            low, high = target.values or (0.0, 1.0)
            lines = [(label, (y - low) / (high - low)) for label, y in lines]
            name = f"P({name} = {_spelled(target, high)})"
    keys = [
        (ax.plot(x, y, marks, color=colour, markersize=font / 2)[0], label)
        for (label, y), colour in zip(lines, _COLOURS, strict=False)
    ]
    if len(lines) == 1 and isinstance(law, Number):
        ends = profile.averaged(law.at(profile.cases(), np.array([[-_TAIL, _TAIL]]))).T
        band = ax.vlines if _is_discrete(source) else ax.fill_between
        shade = band(x, *ends, color=_COLOURS[0], alpha=0.18, linewidth=font * (band == ax.vlines))
        keys.append((shade, "80% of values"))  # type: ignore[arg-type]
    if len(keys) > 1:
        legend = ax.legend(*zip(*keys, strict=True), fontsize=0.85 * font, framealpha=0.6)
        legend.get_frame().set_linewidth(0)
        for text in legend.get_texts():
            text.set(**PLAIN)
    _label(ax, graph, edge, grid, name, font)


def _label(ax: Axes, graph: Record, edge: Edge, grid: Floats, name: str, font: float) -> None:
    source = graph.columns[edge.source]
    ax.yaxis.set_major_locator(MaxNLocator(5))
    ax.xaxis.set_major_locator(MaxNLocator(5))
    if _is_discrete(source):
        labels = [_spelled(source, value) for value in grid]
        tilt = 30 * (sum(map(len, labels)) > 24)
        ax.set_xticks(
            range(len(grid)), labels, rotation=tilt, ha="right" if tilt else "center", **PLAIN
        )
        ax.set_xlim(-0.5, len(grid) - 0.5)
    ax.set_xlabel(_short(graph.labels(edge)[0]), fontsize=font, **PLAIN)
    ax.set_ylabel(name, fontsize=font, **PLAIN)
    ax.set_title(_short(arrow(graph, edge), 34), fontsize=1.1 * font, loc="left", **PLAIN)
    ax.tick_params(labelsize=0.9 * font, color=style.BORDER)
    ax.spines[:].set_color(style.BORDER)
    ax.spines[["top", "right"]].set_visible(False)


def _crossed(graph: Record, profile: _Profile, P: Floats) -> Iterator[tuple[str, Floats]]:
    """A line for a few values of the parent that changes the source's effect most."""
    d, found = len(graph.columns), []
    for k, node in enumerate(profile.mechanism.parents):
        if k != profile.source:
            values = _grid(graph.columns[node % d], P[:, k], 3, tail=0.1)[: len(_COLOURS)]
            means = np.array([profile.holding(k, value).mean() for value in values])
            found.append(((means - means.mean(axis=0)).var(axis=1).mean(), node, values, means))
    _, node, values, means = max(found, key=lambda each: each[0])
    name = _short(graph.label(node % d, node // d), 14)
    for value, mean in zip(values, means, strict=True):
        yield f"{name} = {_spelled(graph.columns[node % d], value)}", mean


def _grid(column: Column, x: Floats, points: int, tail: float = 0.01) -> Floats:
    if not _is_discrete(column):
        low, high = np.quantile(x, [tail, 1 - tail])
        return np.linspace(low, high, points)
    values, counts = np.unique(x, return_counts=True)
    return np.sort(values[counts.argsort()[-_MOST_LEVELS:]])


def _is_discrete(column: Column) -> bool:
    return not column.has_units


def _spelled(column: Column, value: float) -> str:
    return _short(column.levels[int(value)], 12) if column.levels else number(value)


def _short(text: str, most: int = 22) -> str:
    text = printable(text)
    return text if len(text) <= most else text[: most - 1] + "…"
