"""Directions from what the conditions change (Hauser and Bühlmann, 2012; Yang et al., 2018).

A change of a cause reaches its effect through an equation that stays as it was. Backwards, both
equations would have to change.
"""

from tearless.arrays import Bools
from tearless.dag.equivalence import Pair, cpdag, pairs
from tearless.scores.score import Scores, parents_of

LEAD = 6.0  # odds of 20 to 1


def directed_by_changes(scores: Scores, dag: Bools, changed: Bools) -> list[Pair]:
    """The undecided edges of the DAG's class of which some condition changes one end alone, if they
    fit clearly worse backwards. `changed` has a row for each column."""

    def cost(j: int, parents: set[int]) -> float:
        return scores.family(j, tuple(sorted(parents))).cost

    leads = {}
    for link in cpdag(dag.shape[1], pairs(dag)).undecided():
        i, j = link if dag[link] else link[::-1]
        if (changed[i] != changed[j]).any():
            # Each end keeps its other parents, or their absence would pass for changes.
            others = {*parents_of(dag, i), *parents_of(dag, j)} - {i}
            lead = cost(j, others) + cost(i, others | {j}) - cost(i, others) - cost(j, others | {i})
            leads[i, j] = lead - LEAD
    return sorted((arrow for arrow in leads if leads[arrow] > 0), key=lambda arrow: -leads[arrow])
