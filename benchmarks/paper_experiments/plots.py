"""The grid's scores against d, a panel for each kind of graph and table."""

from io import BytesIO
from itertools import product

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from paper_experiments.contestants import CONTESTANTS
from paper_experiments.grid import GRAPHS, NOISES, ROWS, SCALINGS, Cell

# Okabe and Ito's colours. Each method has its own marker too, and the peers are dashed.
STYLES = {
    "empty": {"color": "#BBBBBB", "linewidth": 5},
    "ges": {"color": "#E69F00", "marker": "v", "linestyle": "--"},
    "pc": {"color": "#CC79A7", "marker": "^", "linestyle": "--"},
    "lingam": {"color": "#009E73", "marker": "P", "linestyle": "--"},
    "flop": {"color": "#777777", "marker": "X", "linestyle": "--"},
    "notears": {"color": "#56B4E9", "marker": "s"},
    "notears-l1": {"color": "#0072B2", "marker": "D"},
    "equal": {"color": "#000000", "marker": "*"},
    "default": {"color": "#D55E00", "marker": "o", "linewidth": 2.2},
}
AXES = {"shd": "mean SHD", "fdr": "mean FDR", "errors": "mean errors"}


def draw_all(grid, folder):
    tables = {f"n = {n}, {s}": (n, s, NOISES) for n, s in product(ROWS, SCALINGS)}
    noises = {f"{noise.capitalize()} noise": (1000, "raw", [noise]) for noise in NOISES}
    folder.mkdir(parents=True, exist_ok=True)
    for name, metric, rows in [
        ("shd", "shd", tables),
        ("fdr", "fdr", tables),
        ("noises", "errors", noises),
    ]:
        _save(_figure(grid, metric, rows), folder / f"paper-{name}.png")


def _figure(grid, metric, rows):
    figure = Figure(figsize=(11, 2.4 * len(rows) + 1), layout="constrained")
    panels = figure.subplots(len(rows), len(GRAPHS), sharex=True, sharey="row")
    for line, (title, (n, scaling, noises)) in zip(panels, rows.items(), strict=True):
        for ax, graph in zip(line, GRAPHS, strict=True):
            _panel(ax, grid, metric, [Cell(graph, d, n, scaling) for d in grid.sizes], noises)
        line[0].set_ylabel(f"{title}\n{AXES[metric]}")
        if metric == "fdr":
            line[0].set_ylim(-0.04, 1.04)
    for top, bottom, graph in zip(panels[0], panels[-1], GRAPHS, strict=True):
        top.set_title(graph)
        bottom.set_xlabel("columns, d")
    keys = [Line2D([], [], label=CONTESTANTS[m].label, **style) for m, style in STYLES.items()]
    figure.legend(handles=keys, loc="outside upper center", ncols=5, frameon=False, handlelength=3)
    figure.supxlabel(
        "Lower is better. A point is left out where a run failed or timed out.", fontsize="medium"
    )
    return figure


def _panel(ax, grid, metric, cells, noises):
    for method, style in STYLES.items():
        means = [grid.mean(method, cell, metric, noises) for cell in cells]
        values = [np.nan if isinstance(mean, str) else mean for mean in means]
        ax.plot(grid.sizes, values, **{"linewidth": 1.2, "markersize": 5} | style)
    ax.set_xscale("log")
    ax.set_xticks(grid.sizes, map(str, grid.sizes))
    if metric != "fdr":
        ax.set_yscale("symlog", linthresh=1, linscale=0.4)
        ax.yaxis.set_major_formatter("{x:g}")
    ax.minorticks_off()
    ax.grid(axis="y", color="#EEEEEE")
    ax.spines[["top", "right"]].set_visible(False)


def _save(figure, path):
    """With a palette, which keeps the file small."""
    figure.savefig(picture := BytesIO(), dpi=100)
    Image.open(picture).convert("RGB").quantize().save(path, optimize=True)
