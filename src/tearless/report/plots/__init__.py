"""The pictures that Matplotlib paints."""

import io
from collections.abc import Callable
from typing import Any

from matplotlib import rc_context, rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tearless.dag.record import Edge, Record
from tearless.report.plots import convergence, heatmap, layered, shapes
from tearless.report.plots.canvas import Canvas

_PAINTERS: dict[str, Callable[[Record, Canvas], Axes]] = {
    "graph": layered.paint,
    "heatmap": heatmap.paint,
    "shapes": shapes.paint,
    "convergence": convergence.paint,
}
_FILE_DPI = 200
# Names stay text in an SVG file, and one graph gives the same bytes. Hinting is slow.
_FILE_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "0", "text.hinting": "no_hinting"}
_FILE_OPTIONS: dict[str, Any] = {
    "svg": {"metadata": {"Date": None}},
    "png": {"pil_kwargs": {"compress_level": 2}},
}


def plot(graph: Record, kind: str, ax: Axes | None) -> Axes:
    """Paint on `ax`, or else on a new figure of pyplot's."""
    from matplotlib import pyplot

    return _PAINTERS[kind](graph, Canvas(pyplot.figure, rcParams["figure.dpi"], ax))


def rendered(graph: Record, kind: str, format: str) -> bytes:
    """The content of a file. pyplot never hears of the figure."""
    return _saved(_PAINTERS[kind](graph, Canvas(Figure, _FILE_DPI)), format)


def shape_panels(graph: Record, edges: list[Edge]) -> list[tuple[Edge, bytes]]:
    """An SVG file for each of the strongest of these edges."""
    panels = shapes.panels(graph, edges, Canvas(Figure, _FILE_DPI))
    return [(edge, _saved(ax, "svg")) for edge, ax in panels]


def _saved(ax: Axes, format: str) -> bytes:
    assert isinstance(ax.figure, Figure)
    file = io.BytesIO()
    with rc_context(_FILE_STYLE):
        ax.figure.savefig(file, format=format, dpi="figure", **_FILE_OPTIONS[format])
    return file.getvalue()
