"""Which edges of a DAG point the way they do for a reason, and which are undecided."""

from collections.abc import Iterable

from tearless.arrays import Bools
from tearless.dag.equivalence import Pair, apply_knowledge, cpdag, pairs
from tearless.dag.record import Reason
from tearless.monitor import Monitor
from tearless.orient.asymmetry import orient_by_fit
from tearless.scores.score import Scores
from tearless.table.constraints import Constraints


def orient(
    scores: Scores,
    parents: Bools,
    constraints: Constraints,
    with_units: Bools,
    monitor: Monitor,
    curves: bool = True,
    by_experiment: Iterable[Pair] = (),
    colliding: Iterable[Pair] = (),
) -> dict[Pair, Reason | None]:
    """Give each edge of a DAG that obeys the constraints its reason, or None if undecided.

    An arrow that follows from others takes their reason. The columns' own scores may turn edges,
    which gives another DAG of the same class. The `colliding` arrows meet a hidden cause's.
    """
    d, edges = parents.shape[1], pairs(parents)
    allowed, required = constraints
    pattern = cpdag(d, edges)
    pattern.orient(colliding)
    reasons: dict[Pair, Reason | None] = dict.fromkeys(pattern.directed(), "structure")
    reasons |= dict.fromkeys(apply_knowledge(pattern, allowed, required), "knowledge")
    for i, j in reasons:
        if i >= d:
            reasons[i, j] = "time"
        elif required[i, j] or not allowed[j, i]:
            reasons[i, j] = "knowledge"
    reasons |= dict.fromkeys(pattern.orient(by_experiment), "experiment")

    if scores.gaussian.equal_noise:
        # The other columns have no noise of the kind that could be equal.
        settled = [(i, j) for i, j in edges if i < d and with_units[i] and with_units[j]]
        arrows: dict[Pair, Reason] = dict.fromkeys(pattern.orient(settled), "equal noise")
    else:
        arrows = orient_by_fit(scores, parents, pattern, monitor, curves) if scores.own else {}
    reasons |= arrows
    if not all(parents[arrow] for arrow in reasons):
        edges = sorted([*reasons, *pattern.member()])
    return {edge: reasons.get(edge) for edge in edges}
