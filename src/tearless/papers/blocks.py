"""The default's start on a wide table: the method on each block of related columns.

A step of any method visits every pair of columns. A start can do without the edges between blocks,
which the search adds, and then its time and memory grow only with the number of blocks.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from tearless.arrays import Ints
from tearless.dag.record import OuterStep
from tearless.papers.task import Fit, Task
from tearless.table.moments import Moments
from tearless.table.table import node_order, permuted

MOST_COLUMNS = 1000  # in a block


def in_blocks(fit: Callable[[Task], Fit], task: Task) -> Fit:
    """`fit(task)`, less the edges between blocks where the fit is only a start."""
    table, (m, d) = task.table, task.constraints.allowed.shape
    if task.options.published or d <= MOST_COLUMNS:
        return fit(task)
    weights, ends, converged = np.zeros((m, d)), [], True
    for block in _blocks(table.moments):
        constraints = task.constraints.permuted(block)
        part = fit(replace(task, table=permuted(table, block), constraints=constraints))
        i, j = part.weights.nonzero()
        weights[node_order(block, m, d)[i], block[j]] = part.weights[i, j]
        ends.append(part.steps[-1])
        converged &= part.converged
        if task.monitor.expired():
            break
    rho, alpha, h, F = zip(*ends, strict=True)
    end = OuterStep(max(rho), max(alpha), sum(h), sum(F))
    return Fit(weights, [end], converged and not task.monitor.timed_out)


def _blocks(moments: Moments) -> Iterator[Ints]:
    """Equal blocks. Each grows by the node that is most correlated with one of its own."""
    d, firsts = moments.d, moments.starts[: moments.d]
    scale = (moments.C.diagonal()[firsts] + 1e-300) ** -0.5
    left = np.arange(d)
    for remaining in range(-(-d // MOST_COLUMNS), 1, -1):
        columns, scales, tie = firsts[left], scale[left], np.zeros(len(left))
        for _ in range(len(left) // remaining):
            j = tie.argmax()
            tie[j] = -1.0
            correlations = np.abs(moments.C[columns[j]].take(columns)) * scale[left[j]]
            np.maximum(tie, correlations * scales, out=tie, where=tie >= 0)
        yield left[tie < 0]
        left = left[tie >= 0]
    yield left
