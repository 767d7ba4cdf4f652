"""Which edges of a DAG point the way they do for a reason, and which are undecided."""

from tearless.arrays import Bools
from tearless.dag.equivalence import Pair, apply_knowledge, cpdag, pairs
from tearless.dag.record import Reason
from tearless.monitor import Monitor
from tearless.orient.non_gaussian import orient_by_noise
from tearless.table.constraints import Constraints
from tearless.table.table import Table


def orient(
    table: Table,
    parents: Bools,
    constraints: Constraints,
    *,
    equal_noise: bool,
    evidence: bool = True,
    monitor: Monitor | None = None,
) -> dict[Pair, Reason | None]:
    """Give each edge of a DAG that obeys the constraints its reason, or None if undecided.

    An arrow that follows from others takes their reason. The shape of the noise may turn edges,
    which gives another DAG of the same class. Without `evidence` it is not consulted.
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

    if equal_noise:
        noisy = table.with_units  # The other columns have no noise of the kind that could be equal.
        settled = [(i, j) for i, j in edges if i < d and noisy[i] and noisy[j]]
        reasons |= dict.fromkeys(pattern.orient(settled), "equal noise")
    elif evidence and (arrows := orient_by_noise(table, pattern, monitor or Monitor())):
        reasons |= dict.fromkeys(arrows, "non-gaussian")
        edges = sorted([*reasons, *pattern.member()])
    return {edge: reasons.get(edge) for edge in edges}
