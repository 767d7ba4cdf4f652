"""Which edges of a DAG point the way they do for a reason, and which are undecided."""

from typing import NamedTuple

from tearless.arrays import Bools
from tearless.data.constraints import Constraints
from tearless.data.table import Table
from tearless.discrete.non_gaussian import orient_by_noise
from tearless.graph.equivalence import Pair, apply_knowledge, cpdag, pairs
from tearless.graph.record import Reason
from tearless.monitor import Monitor


class Orientation(NamedTuple):
    parents: Bools  # m x d: a DAG of the same class, with every decided edge pointing its way
    reasons: dict[Pair, Reason | None]  # for each of its edges; None if undecided


def orient(
    table: Table,
    parents: Bools,
    constraints: Constraints,
    *,
    equal_noise: bool,
    evidence: bool = True,
    monitor: Monitor | None = None,
) -> Orientation:
    """Give each edge of a DAG that obeys the constraints its reason.

    An arrow that follows from others takes their reason. Without `evidence` the shape of the
    noise is not consulted, and the DAG stays as it is.
    """
    d, edges = parents.shape[1], pairs(parents)
    allowed, required = constraints
    pattern = cpdag(d, edges)
    reasons: dict[Pair, Reason | None] = dict.fromkeys(pattern.directed(), "structure")
    reasons |= dict.fromkeys(apply_knowledge(pattern, allowed, required), "knowledge")
    for i, j in reasons:
        if i >= d:
            reasons[i, j] = "time"
        elif required[i, j] or not allowed[j, i]:
            reasons[i, j] = "knowledge"

    monitor = monitor or Monitor()
    if evidence and not equal_noise and (arrows := orient_by_noise(table, pattern, monitor)):
        reasons |= dict.fromkeys(arrows, "non-gaussian")
        edges = sorted([*reasons, *pattern.member()])
        parents = parents.copy()
        for i, j in edges:
            if i < d:
                parents[i, j], parents[j, i] = True, False
    otherwise: Reason | None = "equal noise" if equal_noise else None
    return Orientation(parents, {edge: reasons.get(edge, otherwise) for edge in edges})
