"""Parents that help only together, such as those of an effect that needs all its causes at once."""

from math import inf, log

import numpy as np

from tearless.arrays import Bools
from tearless.monitor import Monitor
from tearless.scores.score import Scores, parents_of

_STEPS = 5
_RISE = 1.0  # of a candidate's worth, by which the last parent must have helped it


def with_joint_parents(scores: Scores, dag: Bools, monitor: Monitor) -> Bools | None:
    """The DAG with more parents for the columns with scores of their own, if any gain by them.

    Forward selection goes on at a loss for as long as each parent makes the next more promising.
    """
    (prices, row), fuller = scores.prices, dag.copy()
    faint = -log(scores.gaussian.moments.n) / 2  # half of what evidence charges for a line
    for j in scores.own:
        if monitor.expired():
            break
        parents, price = parents_of(dag, j), prices[row[j]]
        open_to = scores.gaussian.constraints.allowed[:, j] & ~dag[:, j] & ~descendants(fuller, j)
        family, before, spent = scores.family(j, parents), np.full(len(dag), -inf), 0.0
        least = family.cost
        for _ in range(_STEPS):
            hopeful = open_to & (family.worth > np.maximum(before + _RISE, faint))
            if not hopeful.any():
                break
            i = int(np.where(hopeful, family.worth - price, -inf).argmax())
            parents, before, open_to[i] = tuple(sorted((*parents, i))), family.worth, False
            family, spent = scores.family(j, parents), spent + price[i]
            if family.cost + spent < least:
                fuller[list(parents), j], least = True, family.cost + spent
    return fuller if (fuller != dag).any() else None


def descendants(dag: Bools, j: int) -> Bools:
    found, new = np.zeros(len(dag), bool), np.array([j])
    while len(new):
        found[new] = True
        new = np.flatnonzero(dag[new].any(axis=0) & ~found[: dag.shape[1]])
    return found
