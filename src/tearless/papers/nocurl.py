"""NoCurl (Yu et al. 2021): two penalised solves, a projection onto an order, and a last fit."""

from dataclasses import replace

import numpy as np

from tearless.arrays import Bools, Ints
from tearless.dag.rounding import THRESHOLD
from tearless.papers import linear
from tearless.papers.task import Fit, Task
from tearless.solvers.acyclicity import chosen
from tearless.solvers.outer import Run


def potential(graph: Bools) -> Ints:
    """The Hodge projection: the p whose differences best fit "j is downstream of i", times d.

    On the complete graph that least-squares fit is each node's ancestors less its descendants.
    """
    reach = graph.astype(np.float32)
    while not np.array_equal(reach, longer := np.minimum(reach + reach @ reach, 1)):
        reach = longer
    return np.asarray(reach.sum(axis=0) - reach.sum(axis=1), dtype=np.int64)


def _fit(task: Task) -> Fit:
    moments, published = task.table.moments, task.options.published
    # The paper has no l1 penalty. By default one keeps wide tables sparse, and so quick.
    lambda1 = task.setting("lambda1", 0.0 if published else 0.1)
    problem = linear.problem(task, chosen(task.setting("h", "poly")), lambda1, centred=False)
    stages = [(problem, 10.0), (problem, 1000.0)]
    run = linear.follow(task, Run(linear.start(task, problem), [], converged=False), stages)

    d, edges = moments.d, problem.edges
    strong = np.abs(linear.fit(moments, run).weights) >= (THRESHOLD if published else 0.1)
    p = potential((strong | task.constraints.required)[:d])
    uphill = edges.allowed.copy()
    uphill[:d] &= p[:, None] < p
    ordered = replace(problem, edges=edges._replace(allowed=uphill | edges.required))
    run = linear.follow(task, run._replace(point=ordered.start()), [(ordered, 0.0)])
    return linear.fit(moments, run)


NOCURL = linear.method(_fit)
