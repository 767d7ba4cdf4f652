"""What an effect is adjusted for, under each way that the cause's undecided edges can point.

A learned graph lacks its weakest edges. So a column is adjusted for unless there is a reason not
to: that it may follow from the cause or from the outcome. What it is linked to does not count.
"""

from collections.abc import Collection, Iterator, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from tearless.dag.adjustment import BackDoors, downstream, joining_sets, open_ends
from tearless.dag.equivalence import Pair, Pattern, reach
from tearless.dag.members import doubted, pattern_of
from tearless.dag.record import Record
from tearless.errors import InputError
from tearless.io.knowledge import Knowledge
from tearless.questions.asking import Question
from tearless.wording import listed


class Way(NamedTuple):
    arrows: list[Pair]  # what it takes the cause's undecided edges to be
    nodes: list[int] | None  # to adjust for, or None if the outcome comes before the cause
    linked: set[int]  # the causes of either, by the graph
    doubtful: list[int]  # may be confounders, if the graph lacks a weak edge, or else effects
    acts: bool  # whether a path may lead from the cause to the outcome


def ways(graph: Record, question: Question, measured: Collection[int]) -> list[Way]:
    """Those under which the group that is given does not follow from the cause."""
    x, y, d, pattern = question.x, question.y, len(graph.columns), pattern_of(graph)
    given, seen = question.given.keys() - {x}, set(measured)
    goals = _goals(graph, pattern, question) | given
    ends = open_ends(pattern, x, goals)
    earlier, later, late_outcome = _by_tiers(graph, question)
    found, spoilt = [], set[int]()
    for arrows, turned in _directions(graph, pattern, x, ends, goals):
        before = reach([x], turned.parents)
        if following := given & (reach([x], turned.children) - earlier | later):
            spoilt |= following
            continue
        if not late_outcome and y in before | earlier:
            found.append(Way(arrows, None, set(), [], False))
            continue
        effects = downstream(turned, [x], before)
        outcomes = set() if question.lag else downstream(turned, [y], before)
        barred = (effects | outcomes | later) - earlier - before | {x} | outcomes & {y}
        nodes = set(range(d * (graph.lags + 1))) - barred | given
        doubtful = pattern.neighbours[x] - ends | (turned.neighbours[y] - effects) & outcomes
        if not turned.parents[x] <= seen:
            nodes, doubtful = measured_set(graph, turned, question, seen), set()
        linked = turned.parents[x] | turned.parents[y] | given
        acts = bool(effects & _goals(graph, turned, question))
        doubtful = (doubtful - nodes - later) & seen
        found.append(Way(arrows, sorted(nodes & seen), linked, sorted(doubtful), acts))
    if not found:
        raise InputError(
            f"{listed([repr(graph.name(i)) for i in sorted(spoilt)])} may follow from "
            f"{graph.label(x)!r}, so the cause would change who is in the group. Ask for a group "
            "that is settled before it, or use query() with both do and given."
        )
    return found


def _directions(
    graph: Record, pattern: Pattern, x: int, ends: set[int], goals: set[int]
) -> Iterator[tuple[list[Pair], Pattern]]:
    """The ways that x's edges can point in the class, and then with one doubted arrow turned."""
    doubts = {
        edge: other
        for edge in sorted(doubted(graph))
        if x in edge and downstream(pattern, [other := sum(edge) - x], {x}) & goals
    }
    for joining in joining_sets(graph, pattern, x, ends):
        arrows = [(i, x) if i in joining else (x, i) for i in sorted(pattern.neighbours[x])]
        turned = pattern_of(graph)
        turned.orient(arrows)
        yield [*arrows, *doubts], turned
    for i, j in doubts:
        turned = Pattern(
            (j, i) if edge == (i, j) else edge for edge in map(graph.ends, graph.links)
        )
        if j not in reach(turned.children[j], turned.children):
            others = [
                (k, x) if k in turned.parents[x] else (x, k)
                for k in [*pattern.neighbours[x], *doubts.values()]
            ]
            yield others, turned


def chances(graph: Record, found: Sequence[Way]) -> list[float] | None:
    """Of each way, from the probabilities of its arrows, which are taken to be independent."""
    forward: dict[Pair, float] = {}
    for edge in graph.links:
        if (p := edge.direction_probability) is not None:
            forward |= {graph.ends(edge): p, graph.ends(edge)[::-1]: 1 - p}
    varying = {
        arrow for way in found for arrow in way.arrows if any(arrow not in w.arrows for w in found)
    }
    if not varying or not varying <= forward.keys():
        return None
    weights = np.array(
        [prod(forward[a] for a in varying.intersection(way.arrows)) + 1e-12 for way in found]
    )
    return [*(weights / weights.sum()).tolist()]


def _by_tiers(graph: Record, question: Question) -> tuple[set[int], set[int], bool]:
    """The columns known to precede the cause, those known to follow, and if the outcome does."""
    fitted = (graph.report.options.get("knowledge") or {}).get("tiers")
    earlier, later = set[int](), set[int]()
    for tiers in filter(None, [fitted, *graph.tiers]):
        rank = Knowledge(tiers=tiers).ranks(graph.names, graph.lags, graph.report.set_aside)
        earlier.update(np.flatnonzero(rank < rank[question.x]).tolist())
        later.update(np.flatnonzero(rank > rank[question.x]).tolist())
    return earlier, later - earlier, question.y in later or question.lag > 0


def _goals(graph: Record, pattern: Pattern, question: Question) -> set[int]:
    """The nodes of the cause's own step through which it can reach the outcome."""
    d = len(graph.columns)
    steps = {j: pattern.parents[j] | pattern.neighbours[j] for j in range(d * (graph.lags + 1))}
    wanted = {question.lag: {question.y}}
    for t in range(question.lag, 0, -1):
        for lag, i in (divmod(node, d) for node in reach(wanted.pop(t, ()), steps) if node >= d):
            wanted.setdefault(t - lag, set()).add(i)
    return wanted.get(0, set())


def measured_set(
    graph: Record, pattern: Pattern, question: Question, measured: Collection[int]
) -> set[int]:
    """The measured ancestors, which are a valid set if there is any."""
    x, y = question.x, question.y
    doors = BackDoors(graph, pattern, x, y, question.given.keys() - {x})
    nodes = doors.ancestors.intersection(measured) - doors.forbidden
    if question.lag or not doors.are_closed_by(nodes):
        hidden = [repr(graph.name(i)) for i in sorted(doors.ancestors.difference(measured))]
        raise InputError(
            f"No columns of the data can remove the confounding of {graph.label(x)!r} and "
            f"{graph.label(y)!r}: it lacks {listed(hidden)}."
        )
    return nodes
