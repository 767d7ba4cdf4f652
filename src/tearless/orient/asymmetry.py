"""Directions from the asymmetry of cause and effect.

A line with Gaussian noise fits as well backwards. Other noise (Shimizu et al., 2006) and curves
(Hoyer et al., 2009) do not. But a misfit can look better backwards too. So both directions get the
same flexible model, and one must win by a margin.
"""

from tearless.arrays import Bools
from tearless.dag.equivalence import Pair, Pattern
from tearless.dag.record import Reason
from tearless.monitor import Monitor
from tearless.scores.score import Scores
from tearless.search.member import Members

MARGIN = 2.0  # edges' worth
# A line that wins with noise of its own shape has already paid the rest for that shape.
LINGAM_MARGIN = 0.5


def orient_by_fit(
    scores: Scores, dag: Bools, pattern: Pattern, monitor: Monitor, curves: bool
) -> dict[Pair, Reason]:
    """Direct the undecided edges of the DAG's class that the fit decides, the clearest first.

    Without `curves`, an edge that is not straight stays undecided.
    """
    members, seen = Members(scores, pattern, monitor), scores.gaussian.moments.seen
    parents = members.best(dag)
    leads = {(i, j): members.lead(parents, i, j) for i, j in members.arrows}
    arrows: dict[Pair, Reason] = {}
    for i, j in [] if monitor.expired() else sorted(leads, key=lambda arrow: -leads[arrow]):
        family = scores.family(j, tuple(sorted(parents[i] & parents[j] | {i})))
        margin = LINGAM_MARGIN if family.straight and family.shaped else MARGIN
        margin *= 1 + family.transformed  # On a scale of its choosing, much else fits too.
        # Cells that were drawn under one direction are no evidence for it.
        share = 1.0 if seen is None else seen[i, j] ** 2
        if leads[i, j] * share > margin * scores.gaussian.least_gain and (
            curves or family.straight
        ):
            reason: Reason = "non-gaussian" if family.straight else "nonlinear"
            arrows |= dict.fromkeys(pattern.orient([(i, j)]), reason)
    return arrows
