"""The default of the neural methods: a search over orders, from the trained model's graph."""

from math import log

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.dag.equivalence import pairs, topological_order
from tearless.dag.rounding import THRESHOLD, round_to_dag
from tearless.neural.search.ordering import search
from tearless.neural.search.parents import Families
from tearless.papers.task import Fit, Task
from tearless.scores.gaussian import MIN_CORRELATION

OPTIONS = {"penalty", "min_correlation", "restarts"}
START_PARENTS = 8


def refined(task: Task, trained: Fit, rows: Floats, seen: Bools, rng: np.random.Generator) -> Fit:
    """The DAG that the search reaches on `rows`, of whose cells those `seen` were not missing."""
    layout, constraints, n = task.table.moments, task.constraints, len(rows)
    penalty = task.setting("penalty", 2 * (log(layout.m) + 2) / log(n))
    floor = -n * log(1 - task.setting("min_correlation", MIN_CORRELATION) ** 2)
    restarts = task.setting("restarts", min(10, 250 // layout.d))
    price = max(penalty * log(n), floor) / 2
    levels = _levels(task, rows, seen)
    families = Families(rows, layout, levels, constraints, price, rng, task.monitor)

    start = _start(trained.weights, constraints.required)
    graph = search(families, *start, restarts, rng)
    if task.options.noise == "equal":
        # Even a graph with reversed edges tells the common variance fairly well.
        families.share_variance(graph)
        graph = search(families, *start, restarts, rng)
    weights = np.column_stack([families.strengths(family) for family in graph])
    weights[(weights < task.setting("threshold", 0.0)) & ~constraints.required] = 0
    return trained._replace(weights=weights, curved=tuple(families.curved(graph)))


def _start(weights: Floats, required: Bools) -> tuple[list[int], Bools]:
    """The order of the model's graph, and each node's strongest parents in it."""
    dag = round_to_dag(weights, 0.01, required)[0]
    strongest = (-weights * dag).argsort(0, kind="stable").argsort(0) < START_PARENTS
    order = topological_order(dag.shape[1], pairs(dag))
    return order, dag & strongest & (weights >= THRESHOLD) | required


def _levels(task: Task, rows: Floats, seen: Bools) -> dict[int, Ints]:
    """The level of each row, for the discrete nodes. A filled cell takes the nearest."""
    starts, levels = task.table.moments.starts, {}
    for j, column in enumerate(task.table.columns):
        if column.kind in ("binary", "category"):
            block = rows[:, starts[j] : starts[j + 1]]
            points = np.unique(block[seen[:, starts[j]]].round(4), axis=0)
            if len(points) > 1:
                levels[j] = (np.square(points).sum(1) - 2 * block @ points.T).argmin(1)
    return levels
