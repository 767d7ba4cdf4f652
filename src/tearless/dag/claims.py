"""The reasons of a method that claims to know every direction."""

from tearless.arrays import Bools
from tearless.dag.equivalence import Pair, pairs
from tearless.dag.record import Reason


def claimed(parents: Bools, allowed: Bools, required: Bools) -> dict[Pair, Reason | None]:
    """Each edge is the method's choice, unless time or the knowledge left it none."""

    def reason(i: int, j: int) -> Reason:
        if i >= parents.shape[1]:
            return "time"
        return "knowledge" if required[i, j] or not allowed[j, i] else "method"

    return {edge: reason(*edge) for edge in pairs(parents)}
