"""The layered drawing."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import to_rgba
from matplotlib.patches import BoxStyle
from matplotlib.path import Path

from tearless.dag.record import Record
from tearless.report import style
from tearless.report.plots.canvas import PLAIN, Canvas, Margins
from tearless.report.scene import CORNER, DASHES, NAME_SIZE, NOTE_HEIGHT, NOTE_SIZE, compose


def paint(graph: Record, canvas: Canvas) -> Axes:
    scene = compose(graph)
    ax, scale = canvas.axes(scene.width, scene.height, Margins())
    ax.set(xlim=(0, scene.width), ylim=(scene.height, 0), aspect="equal")
    ax.set_axis_off()

    def add_paths(paths: list[Path], zorder: int, **looks: Any) -> None:
        shapes = PathCollection(paths, zorder=zorder, transform=ax.transData, **looks)
        ax.add_collection(shapes, autolim=False)

    def add_text(x: float, y: float, text: str, size: float, colour: str) -> None:
        ax.text(x, y, text, size=size * scale, color=colour, ha="center", zorder=5, **PLAIN)

    if strokes := scene.edges + scene.legend:
        looks = [stroke.look for stroke in strokes]
        colours = [to_rgba(look.colour, look.opacity) for look in looks]
        add_paths(
            [Path(s.curve, [Path.MOVETO] + [Path.CURVE4] * (len(s.curve) - 1)) for s in strokes],
            zorder=1,
            facecolors="none",
            edgecolors=colours,
            linewidths=[look.width * scale for look in looks],
            # Matplotlib measures dashes in line widths.
            linestyles=[(0, [x / k.width for x in DASHES] if k.dashed else None) for k in looks],
        )
        heads = [Path(head) for stroke in strokes for head in stroke.heads]
        fills = [
            colour for stroke, colour in zip(strokes, colours, strict=True) for _ in stroke.heads
        ]
        add_paths(heads, zorder=2, facecolors=fills, linewidths=0)

    notes = [stroke.note for stroke in strokes if stroke.note]
    patches = [_rounded(note.x, note.y, note.width, NOTE_HEIGHT, 3) for note in notes]
    add_paths(patches, zorder=3, facecolors="white", linewidths=0)
    for note in notes:
        add_text(note.x, note.baseline, note.text, NOTE_SIZE, style.INK)

    add_paths(
        [_rounded(box.x, box.y, box.width, box.height, CORNER) for box in scene.boxes],
        zorder=4,
        facecolors=["white" if box.lag else style.FILL for box in scene.boxes],
        edgecolors=style.BORDER,
        linewidths=0.8 * scale,
    )
    for box in scene.boxes:
        for text, y in zip(box.lines, box.baselines(), strict=True):
            add_text(box.x, y, text, NAME_SIZE, style.MUTED if box.lag else style.INK)
    return ax


def _rounded(x: float, y: float, width: float, height: float, radius: float) -> Path:
    shape = BoxStyle.Round(pad=0, rounding_size=radius)
    return shape(x - width / 2, y - height / 2, width, height, 1)
