"""Strengths and directions of the edges of an additive model, from its basis' moments."""

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.data.moments import Moments
from tearless.discrete.score import Score
from tearless.graph.equivalence import Pair, apply_knowledge, cpdag, pairs
from tearless.graph.record import Reason


def strengths(moments: Moments, parents: Bools) -> Floats:
    """m x d: the standard deviation of each parent's term, over that of its child."""
    sizes = np.zeros(parents.shape)
    for j in parents.any(axis=0).nonzero()[0]:
        inputs, B, _ = _regression(moments, parents[:, j], j)
        owner = moments.owner[inputs]
        own = moments.C[np.ix_(inputs, inputs)] * (owner[:, None] == owner)
        variances = np.bincount(owner, (own @ B * B).sum(axis=1), moments.m)
        sizes[:, j] = np.sqrt(np.abs(variances) / moments.C[moments.starts[j], moments.starts[j]])
    return sizes


def orient(score: Score, parents: Bools) -> dict[Pair, Reason | None]:
    """Each edge's reason. A curve tells its direction; a straight line leaves it undecided.

    An edge that the graph's structure leaves open is directed if turning it round, between nodes
    with the same other parents, would cost more than a coefficient must gain to be significant.
    """
    moments, (allowed, required), edges = score.moments, score.constraints, pairs(parents)
    pattern = cpdag(moments.d, edges)
    reasons: dict[Pair, Reason | None] = dict.fromkeys(pattern.directed(), "structure")
    reasons |= dict.fromkeys(apply_knowledge(pattern, allowed, required), "knowledge")

    def fit(i: int, j: int, others: Bools) -> float:
        both = others.copy()
        both[i] = True
        return _regression(moments, others, i)[2] + _regression(moments, both, j)[2]

    for i, j in edges:
        if i >= moments.d:
            reasons[i, j] = "time"
        elif required[i, j] or not allowed[j, i]:
            reasons[i, j] = "knowledge"
        elif (i, j) not in reasons:
            others = parents[:, i] & parents[:, j]
            margin = moments.n * (fit(j, i, others) - fit(i, j, others))
            if score.equal_noise or margin > score.price:
                reason: Reason = "equal noise" if score.equal_noise else "nonlinear"
                reasons |= dict.fromkeys(pattern.orient([(i, j)]), reason)
    return {edge: reasons.get(edge) for edge in edges}


def _regression(moments: Moments, parents: Bools, j: int) -> tuple[Ints, Floats, float]:
    """Node j on `parents`: their columns, the coefficients, and the residual's log-determinant."""
    C, inputs = moments.C, parents[moments.owner].nonzero()[0]
    outputs = moments.starts[j] + np.arange(moments.outputs[j])
    cross = C[np.ix_(inputs, outputs)]
    B = np.linalg.lstsq(C[np.ix_(inputs, inputs)], cross)[0]
    residual = np.linalg.eigvalsh(C[np.ix_(outputs, outputs)] - cross.T @ B)
    return inputs, B, float(np.log(residual.clip(1e-14)).sum())
