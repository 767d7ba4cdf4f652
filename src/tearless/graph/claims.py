"""The reasons of a method that claims to know every direction."""

from tearless.arrays import Bools
from tearless.graph.equivalence import Pair, pairs
from tearless.graph.record import Reason


def claimed(parents: Bools, allowed: Bools, required: Bools) -> dict[Pair, Reason | None]:
    d = parents.shape[1]
    return {
        (i, j): "time" if i >= d else "method" if allowed[j, i] > required[i, j] else "knowledge"
        for i, j in pairs(parents)
    }
