"""The links of a DAG that the data shows to come from a hidden cause.

If a -> x <- hidden -> y <- b, the best DAG has x -> y, and an edge a -> y that just cancels the
path through x. Real effects cancel so well only by a coincidence, whose odds this weighs.
"""

from collections.abc import Mapping
from math import log

from tearless.arrays import Bools
from tearless.dag.equivalence import Pair, Pattern, reach
from tearless.dag.record import Reason
from tearless.orient.independence import DataTests
from tearless.scores.score import Scores

_ODDS = 4.0  # against a hidden cause, for each place in the table where one could show

Reasons = dict[Pair, Reason | None]


def confounded(
    scores: Scores, reasons: Mapping[Pair, Reason | None], lasting: Bools
) -> tuple[Reasons, list[Pair]]:
    """The edges that remain, and the pairs that share a hidden cause instead.

    Between two columns whose noise is `lasting`, a real effect cancels their past by no accident.
    """
    dag, (allowed, required) = Pattern(reasons), scores.gaussian.constraints
    pattern = Pattern((e for e in reasons if reasons[e]), (e for e in reasons if not reasons[e]))
    d, tests = scores.gaussian.moments.d, DataTests(scores)
    suspects = {}
    for x, y in reasons:
        causes = dag.parents[y] - {x}
        shared = causes & (pattern.parents[x] | pattern.neighbours[x])
        # Where the noises have memory, a lagged edge cancels a path as a matter of course.
        shared = {a for a in shared if a < d}
        private = any(not pattern.adjacent(x, b) for b in causes)
        open_ = x < d and reasons[x, y] == "structure" and allowed[y, x] and not required[x, y]
        open_ = open_ and not (lasting[x] and lasting[y])
        if open_ and shared and private and not causes & reach([x], pattern.children):
            suspects[x, y] = shared
    # An undecided a - x makes suspects of both x -> y and a -> y, but they are one place.
    places = {frozenset({*edge, *shared}) for edge, shared in suspects.items()}
    bar, gone, hidden = 2 * log(_ODDS * max(len(places), 1)), set[Pair](), list[Pair]()
    for (x, y), shared in suspects.items():
        if {x, y} & {i for pair in hidden for i in pair} or not _are_lines(scores, dag, x, y):
            continue
        given, evidence, cancelled = dag.parents[y] - {x} | pattern.parents[x], 0.0, []
        if all(_cancels(tests, a, x, y, given) <= 0 for a in shared):
            continue
        for a in sorted(a for a in shared | pattern.parents[x] if a < d):
            odds = _cancels(tests, a, x, y, given)
            if a not in shared:  # If x acts on y, so do its causes.
                evidence += min(odds, 0)
            elif odds > 0 and not required[a, y]:
                evidence, given = evidence + odds, given - {a}
                cancelled.append((a, y))
        if cancelled and evidence > bar:
            gone |= {(x, y), *cancelled}
            hidden.append((x, y))
            pattern.orient((a, x) for a in sorted(shared))
    if not hidden:
        return dict(reasons), []
    arrows: Reasons = {
        e: reasons.get(e) or "structure" for e in pattern.directed() if e not in gone
    }
    loose = [edge for edge in pattern.member() if edge not in gone]
    return dict(sorted((arrows | dict.fromkeys(loose)).items())), hidden


def _cancels(tests: DataTests, a: int, x: int, y: int, given: set[int]) -> float:
    """Twice the log Bayes factor that a has no total effect on y, against one of about the size
    that it has given x."""
    total, direct = tests.squares(a, y, given - {a}, [x])
    return float(log(1 + direct) - total)


def _are_lines(scores: Scores, dag: Pattern, *nodes: int) -> bool:
    own = (j for j in nodes if j in scores.own)
    return all(scores.family(j, tuple(sorted(dag.parents[j]))).straight for j in own)
