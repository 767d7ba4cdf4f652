"""NOTEARS-Sobolev (Zheng et al. 2020): each column is a sum of smooth functions of its parents.

On a basis the model is linear, so it runs from second moments like the others.
"""

from dataclasses import replace

import numpy as np

from tearless.errors import InputError
from tearless.papers import linear, notears
from tearless.papers.task import Fit, Task
from tearless.solvers.acyclicity import chosen
from tearless.solvers.losses import LeastSquares
from tearless.solvers.outer import Schedule
from tearless.solvers.problem import Edges
from tearless.table.basis import expanded, sines, splines


def _fit(task: Task) -> Fit:
    published, h = task.options.published, chosen(task.setting("h", "exp"))
    if published and any(column.kind == "category" for column in task.table.columns):
        raise InputError("method='notears-sobolev' as published cannot serve categories.")
    intercept = task.setting("intercept", not published)
    if not published and not intercept:
        raise InputError("intercept=False needs published=True: by default no shift matters.")
    size = task.setting("basis_size", 10 if published else 5)
    moments = expanded(task.table, sines if published else splines, size)
    task = replace(task, table=replace(task.table, moments=moments))
    lambda1 = task.setting("lambda1", 0.01 if published else 0.05)
    problem = linear.problem(task, h, lambda1, centred=intercept)

    assert isinstance(problem.loss, LeastSquares)
    shrink = task.setting("lambda2", 0.01 if published else 0.0)
    problem = replace(problem, loss=LeastSquares(problem.loss.C, moments.targets, shrink))
    if published:  # The paper's basis lacks x itself, which goes to a node that is nobody's parent.
        parent_node, child_node, *masks = problem.edges
        parent_node = parent_node.copy()
        parent_node[moments.starts[:-1]] = moments.m
        masks = [np.pad(mask, ((0, 1), (0, 0))) for mask in masks]
        problem = replace(problem, edges=Edges(parent_node, child_node, *masks))
    return linear.fit(moments, notears.solve(task, problem))


_METHOD = linear.method(_fit, ["lambda2", "basis_size", "intercept", *Schedule._fields])
NOTEARS_SOBOLEV = replace(
    _METHOD, options=_METHOD.options - {"initial_weights"}, linear=False, needs_rows=True
)
