"""The pictures that Matplotlib paints. Each asks for axes of the size, in inches, that suits it."""

import io
from collections.abc import Callable
from math import sqrt

from matplotlib import rc_context, rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tearless.graph.record import Record
from tearless.output.plots import convergence, heatmap, layered

_PAINTERS: dict[str, Callable[[Record, Callable[[float, float], Axes]], Axes]] = {
    "graph": layered.paint,
    "heatmap": heatmap.paint,
    "convergence": convergence.paint,
}
_FILE_DPI, _MAX_PIXELS, _MAX_SIDE = 200, 9e6, 30_000
# Names stay text in an SVG file, and the same graph gives the same bytes.
_SVG = {"svg.fonttype": "none", "svg.hashsalt": "tearless"}


def plot(graph: Record, kind: str, ax: Axes | None) -> Axes:
    """Paint on `ax`, or else on a new figure of pyplot's."""
    from matplotlib import pyplot

    def make_axes(width: float, height: float) -> Axes:
        return ax or _axes(pyplot.figure, width, height, rcParams["figure.dpi"])

    return _PAINTERS[kind](graph, make_axes)


def rendered(graph: Record, kind: str, format: str) -> bytes:
    """The content of a file. pyplot never hears of the figure."""
    ax = _PAINTERS[kind](graph, lambda width, height: _axes(Figure, width, height, _FILE_DPI))
    assert isinstance(ax.figure, Figure)
    file = io.BytesIO()
    if format == "svg":
        with rc_context(_SVG):
            ax.figure.savefig(file, format="svg", metadata={"Date": None})
    else:
        ax.figure.savefig(file, format="png", dpi="figure", pil_kwargs={"compress_level": 2})
    return file.getvalue()


def _axes(new_figure: Callable[..., Figure], width: float, height: float, dpi: float) -> Axes:
    dpi = min(dpi, sqrt(_MAX_PIXELS / (width * height)), _MAX_SIDE / max(width, height))
    figure = new_figure(figsize=(width, height), dpi=dpi, layout="constrained", facecolor="white")
    return figure.add_subplot()
