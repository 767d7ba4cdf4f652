"""Strengths and directions of the edges of an additive model, from its basis' moments."""

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.dag.equivalence import Pair
from tearless.scores.gaussian import Score
from tearless.table.moments import Moments


def strengths(moments: Moments, parents: Bools) -> Floats:
    """m x d: the standard deviation of each parent's term, over that of its child."""
    sizes = np.zeros(parents.shape)
    for j in np.flatnonzero(parents.any(axis=0)).tolist():
        inputs, B, _ = _regression(moments, parents[:, j], j)
        owner = moments.owner[inputs]
        own = moments.C[np.ix_(inputs, inputs)] * (owner[:, None] == owner)
        variances = np.bincount(owner, (own @ B * B).sum(axis=1), moments.m)
        sizes[:, j] = np.sqrt(np.abs(variances) / moments.C[moments.starts[j], moments.starts[j]])
    return sizes


def curved(score: Score, parents: Bools, edges: list[Pair]) -> list[Pair]:
    """Those of `edges` that a curve directs. A straight line fits as well either way round.

    An edge is directed if reversing it, given the parents that its ends share, would cost more
    than a coefficient must gain to be significant.
    """
    moments = score.moments

    def cost(i: int, j: int) -> float:
        shared = parents[:, i] & parents[:, j]
        with_i = shared | (np.arange(moments.m) == i)
        return moments.n * (_regression(moments, shared, i)[2] + _regression(moments, with_i, j)[2])

    return [(i, j) for i, j in edges if cost(j, i) - cost(i, j) > score.price]


def _regression(moments: Moments, parents: Bools, j: int) -> tuple[Ints, Floats, float]:
    """Node j on `parents`: their columns, the coefficients, and the residual's log-determinant."""
    C, inputs = moments.C, parents[moments.owner].nonzero()[0]
    outputs = moments.starts[j] + np.arange(moments.outputs[j])
    cross = C[np.ix_(inputs, outputs)]
    B = np.linalg.lstsq(C[np.ix_(inputs, inputs)], cross)[0]
    residual = np.linalg.eigvalsh(C[np.ix_(outputs, outputs)] - cross.T @ B)
    return inputs, B, float(np.log(residual.clip(1e-14)).sum())
