"""Axes of the size that a picture asks for, or else the user's with the picture scaled to fit."""

from collections.abc import Callable
from math import sqrt
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# A name is neither mathematics nor TeX, whatever it holds.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}

_POINTS_PER_INCH, _MAX_PIXELS, _MAX_SIDE = 72, 8e6, 30_000


class Margins(NamedTuple):
    left: float = 0
    bottom: float = 0
    right: float = 0
    top: float = 0


class Canvas(NamedTuple):
    new_figure: Callable[..., Figure]
    dpi: float
    given: Axes | None = None

    def axes(self, width: float, height: float, margins: Margins) -> tuple[Axes, float]:
        """Axes of this size in points, and the factor that text and lines must be scaled by.

        Pictures state their margins, because a layout engine would measure each name many times.
        """
        if self.given:
            pixels = min(self.given.bbox.width / width, self.given.bbox.height / height)
            return self.given, pixels * _POINTS_PER_INCH / self.given.figure.dpi
        left, bottom, right, top = margins
        across, down = left + width + right, bottom + height + top
        size = across / _POINTS_PER_INCH, down / _POINTS_PER_INCH
        dpi = min(self.dpi, sqrt(_MAX_PIXELS / (size[0] * size[1])), _MAX_SIDE / max(size))
        figure = self.new_figure(figsize=size, dpi=dpi, layout="none", facecolor="white")
        return figure.add_axes((left / across, bottom / down, width / across, height / down)), 1.0
