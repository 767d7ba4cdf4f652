"""The links that are significant, but under the floor that the graph asks of an edge."""

from dataclasses import replace

import numpy as np

from tearless.arrays import Bools
from tearless.dag.record import WeakLink
from tearless.monitor import Monitor
from tearless.scores.score import Scores
from tearless.search.exact import exact, is_quick
from tearless.search.search import Search
from tearless.search.starts import Start
from tearless.table.constraints import Constraints
from tearless.table.moments import Moments


def weak_links(scores: Scores, parents: Bools, monitor: Monitor) -> list[WeakLink]:
    """What a search without the floor adds to the DAG `parents`, strongest first."""
    score, d = scores.gaussian, parents.shape[1]
    if not score.floored:
        return []
    kept = score.constraints._replace(required=parents)
    unfloored = replace(score, constraints=kept, min_correlation=0.0)
    fuller = _best_around(replace(scores, gaussian=unfloored), monitor)
    added = fuller & ~parents
    links = [
        WeakLink(i % d, j, r, lag=i // d)
        for j in np.flatnonzero(added.any(0)).tolist()
        for i, r in _partial_correlations(score.moments, fuller[:, j], j).items()
        if added[i, j]
    ]
    return sorted(links, key=lambda link: -abs(link.partial_correlation))


def _best_around(scores: Scores, monitor: Monitor) -> Bools:
    """The best DAG that keeps the required edges, by the least effort that will do."""
    if not scores.own and is_quick(scores):
        return exact(scores, Monitor()).parents
    score, rng, variance = scores.gaussian, np.random.default_rng(0), 1.0
    required = score.constraints.required
    start = Start(np.arange(score.moments.d), required)
    if score.equal_noise:
        fixed = replace(score, constraints=Constraints(required, required))
        only = Search(replace(scores, gaussian=fixed), 1.0, rng, monitor)
        only.descend(start)
        variance = only.pooled_variance
    search = Search(scores, variance, rng, monitor)
    search.descend(start)
    return search.position.support


def _partial_correlations(moments: Moments, parents: Bools, j: int) -> dict[int, float]:
    """Of j with each parent, given the others. For groups it is √(1 - Wilks' Λ), with no sign."""
    own = moments.starts[j] + np.arange(moments.outputs[j])
    columns = np.concatenate([parents[moments.owner].nonzero()[0], own])
    C, owner = moments.C[np.ix_(columns, columns)], moments.owner[columns]
    P = np.linalg.inv(C + np.diag(1e-12 * C.diagonal() + np.finfo(float).tiny))
    child = slice(-len(own), None)
    correlations = {}
    for i in parents.nonzero()[0].tolist():
        group = owner == i
        across = P[group, child]
        shared = np.linalg.solve(P[child, child], across.T) @ np.linalg.solve(
            P[np.ix_(group, group)], across
        )
        size = np.sqrt(max(1 - np.linalg.det(np.eye(len(own)) - shared), 0))
        correlations[i] = float(np.copysign(size, -across.item()) if across.size == 1 else size)
    return correlations
