"""The experiments of Zheng et al. (2018), with our other modes and today's peers beside them."""

from harness import main, seeds  # isort: skip

import argparse
import sys
from functools import cache, partial
from itertools import product
from math import inf
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from paper_experiments.contestants import CONTESTANTS
from paper_experiments.grid import NOISES, ROWS, SCALINGS, Cell, Grid, attempt
from paper_experiments.plots import draw_all

import tearless

ROOT = Path(__file__).parents[1]


def _setting():
    """This script's own flags, taken off the command line before the harness reads it."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--budget", type=float, default=inf)
    parser.add_argument("--cache", type=Path, default=ROOT / "build/paper")
    setting, sys.argv[1:] = parser.parse_known_args()
    return setting


def _seed_count(arguments):
    return arguments.seeds or (10 if SETTING.full else 2)


@cache
def _grid(seed_count):
    grid = Grid(SETTING.cache, (10, 20, 50, 100) if SETTING.full else (10, 20), seed_count)
    for method in CONTESTANTS:
        grid.fill(method, SETTING.budget)
    return grid


def recovery(arguments):
    """Mean SHD over the three noises. In brackets, the number of seeds where it is not all."""
    grid = _grid(_seed_count(arguments))
    draw_all(grid, ROOT / "docs/images" if SETTING.full else SETTING.cache)

    def entry(method, cell):
        mean, count = grid.mean(method, cell, "shd"), len(grid.runs(method, cell)) // len(NOISES)
        if isinstance(mean, str):
            return mean
        return f"{mean:.{int(mean < 100)}f}" + f" ({count})" * (count < len(grid.seeds))

    for cell in grid.cells():
        entries = {each.label: entry(method, cell) for method, each in CONTESTANTS.items()}
        yield {"n": cell.n, "table": cell.scaling, "graph": cell.graph, "d": cell.d} | entries


def iterations(arguments):
    """Outer iterations of published NOTEARS, over the runs of the grid."""
    grid = _grid(_seed_count(arguments))
    for method, scaling, n in product(["notears", "notears-l1"], SCALINGS, ROWS):
        cells = (cell for cell in grid.cells([scaling]) if cell.n == n)
        runs = [run for cell in cells for run in grid.runs(method, cell) if "problem" not in run]
        counts = [run["iterations"] for run in runs]
        yield {
            "method": CONTESTANTS[method].label,
            "table": scaling,
            "n": n,
            "runs": len(runs),
            "median": median(counts),
            "range": f"{min(counts)} to {max(counts)}",
            "under ten": f"{np.mean(np.less(counts, 10)):.0%}",
            "ended with h > 1e-8": sum(not run["converged"] for run in runs),
        }


def _distances(X, lambda1):
    def F(W):
        centred = X - X.mean(axis=0)
        return ((centred - centred @ W) ** 2).sum() / (2 * len(X)) + lambda1 * np.abs(W).sum()

    fit = partial(tearless.learn, X, published=True, lambda1=lambda1, n_jobs=1)
    graph, best = fit(), fit(method="exact").report.raw_weights
    raw, cut = graph.report.raw_weights, graph.weights
    return {
        "F(W*)": F(best),
        "F(W) − F(W*)": F(raw) - F(best),
        "F(Ŵ) − F(W*)": F(cut) - F(best),
        "‖W − W*‖": np.linalg.norm(raw - best),
        "‖Ŵ − W*‖": np.linalg.norm(cut - best),
        "mean entry of abs(Ŵ − W*)": np.abs(cut - best).mean(),
    }


def optimum(arguments):
    """Medians at d = 10. W is published NOTEARS, Ŵ is W thresholded, W* is the global optimum."""
    for n, graph, lambda1 in product(ROWS, ["ER2", "SF4"], [0.0, 0.1]):
        tables = (Cell(graph, 10, n).simulate("gaussian", s) for s in seeds(_seed_count(arguments)))
        runs = pd.DataFrame(_distances(table.X, lambda1) for table in tables)
        reached = runs["F(W) − F(W*)"] < 1e-3 * runs["F(W*)"]
        yield (
            {"n": n, "graph": graph, "λ": lambda1}
            | (runs.median().round(3) + 0.0).to_dict()  # The sum turns -0 into 0.
            | {"F(W) within 0.1%": f"{reached.sum()} of {len(runs)}"}
        )


def sachs(arguments):
    """All 7466 cells against the 20-edge reference, and SHD on the other common pairings."""
    if not arguments.data:
        print("This needs --data.")
        return

    def read(folder, reference):
        table = pd.read_csv(arguments.data / folder / "data.csv")
        edges = pd.read_csv(arguments.data / "sachs" / reference)
        truth = pd.crosstab(edges.source, edges.target)
        names = table.columns
        return table.to_numpy(), truth.reindex(names, columns=names, fill_value=0).to_numpy()

    main_case = read("sachs", "truth_20.csv")
    others = {
        "SHD, 17-edge reference": read("sachs", "truth.csv"),
        "SHD, 853 observational cells, 17 edges": read("sachs-observational", "truth.csv"),
    }
    fits = {each.label: each.fit for each in CONTESTANTS.values()}
    fits["default, min_correlation=0"] = partial(fits["default"], min_correlation=0)
    for label, fit in fits.items():
        run = attempt(fit, *main_case)
        counts = {"edges": "estimated_edges", "SHD": "shd"}
        counts |= {name: name for name in ("extra", "missing", "reversed", "undecided")}
        row = {title: run.get("problem") or run[name] for title, name in counts.items()}
        runs = {title: attempt(fit, *case) for title, case in others.items()}
        yield {"method": label} | row | {t: r.get("problem") or r["shd"] for t, r in runs.items()}


if __name__ == "__main__":
    SETTING = _setting()
    main(recovery, optimum, iterations, sachs)
