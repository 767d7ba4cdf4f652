"""Parents that help only together, such as those of an effect that needs all its causes at once."""

from collections.abc import Iterator
from math import log

import numpy as np

from tearless.arrays import Bools, Ints
from tearless.monitor import Monitor
from tearless.scores.score import Parents, Scores, parents_of

_TRIES, _STEPS = 3, 5
_CHEAP = 1e6  # the work of a table of counts
_RISE = 1.0  # of a candidate's worth, by which the last parent must have helped it


def with_joint_parents(scores: Scores, dag: Bools, monitor: Monitor) -> Bools | None:
    """The DAG with more parents for the columns with scores of their own, if any gain by them."""
    (prices, row), fuller = scores.prices, dag.copy()
    for j in scores.own:
        if monitor.expired():
            break
        parents, price = parents_of(dag, j), prices[row[j]]
        open_to = scores.gaussian.constraints.allowed[:, j] & ~dag[:, j] & ~descendants(fuller, j)
        tried = [parents, *_at_a_loss(scores, j, parents, np.flatnonzero(open_to))]
        costs = [scores.family(j, each).cost + price[list(each)].sum() for each in tried]
        fuller[list(tried[np.argmin(costs)]), j] = True
    return fuller if (fuller != dag).any() else None


def _at_a_loss(scores: Scores, j: int, start: Parents, candidates: Ints) -> Iterator[Parents]:
    """Forward selection from each of the best few, while a parent makes the next more promising."""
    first, tries = (
        scores.family(j, start).worth,
        _TRIES if scores.family(j, start).work < _CHEAP else 1,
    )
    faint = -0.4 * log(scores.gaussian.moments.n)  # Evidence charges a line log n.
    best = candidates[(-first[candidates]).round(3).argsort(kind="stable")[:tries]]
    for i in best[first[best] > faint].tolist():
        parents, before, rest = start, first, candidates
        for _ in range(_STEPS):
            yield (parents := tuple(sorted((*parents, i))))
            worth, rest = scores.family(j, parents).worth, rest[rest != i]
            if not len(rest) or not worth[i := int(rest[worth[rest].argmax()])] > before[i] + _RISE:
                break
            before = worth


def descendants(dag: Bools, j: int) -> Bools:
    found, new = np.zeros(len(dag), bool), np.array([j])
    while len(new):
        found[new] = True
        new = np.flatnonzero(dag[new].any(axis=0) & ~found[: dag.shape[1]])
    return found
