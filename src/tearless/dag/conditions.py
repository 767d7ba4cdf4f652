"""A graph of several conditions, as it is in one of them."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from tearless.dag.equations import require_equations
from tearless.dag.equivalence import Pair
from tearless.dag.members import R
from tearless.dag.record import Change, Record
from tearless.errors import InputError, unknown


def changes_under(graph: Record, condition: Any) -> list[Change]:
    """None stands for the unperturbed condition."""
    if condition is None:
        return []
    if not graph.conditions:
        raise InputError("`under` names a condition, and this graph was not fitted to any.")
    if str(condition) not in graph.conditions:
        raise unknown("condition", condition, graph.conditions)
    return [change for change in graph.changes if change.condition == str(condition)]


def cut_under(graph: R, condition: Any) -> R:
    """Without the edges that the condition cuts."""
    cut = {change.target for change in changes_under(graph, condition) if change.change == "cut"}
    return (
        replace(graph, links=tuple(e for e in graph.links if e.target not in cut)) if cut else graph
    )


def model_under(graph: R, condition: Any) -> R:
    """With the mechanisms of that condition."""
    if not (changes := changes_under(graph, condition)):
        return graph
    require_equations(graph, "A condition")
    mechanisms = list(graph.mechanisms or [None] * len(graph.columns))
    for change in changes:
        if change.mechanism is None:
            raise InputError(
                f"The edges of {graph.label(change.target)!r} have changed since {condition!r} was "
                "fitted. Refit the graph on its data first."
            )
        mechanisms[change.target] = change.mechanism
    return replace(cut_under(graph, condition), mechanisms=tuple(mechanisms))


def renumbered(changes: Iterable[Change], new: Callable[[int], int]) -> list[Change]:
    """Where node i has become `new(i)`."""
    return [
        change._replace(
            target=new(change.target),
            mechanism=(m := change.mechanism) and m._replace(parents=tuple(map(new, m.parents))),
        )
        for change in changes
    ]


def in_order(graph: Record, changes: Iterable[Change]) -> tuple[Change, ...]:
    """By condition, and then by column."""
    place = {name: e for e, name in enumerate(graph.conditions)}
    return tuple(sorted(changes, key=lambda change: (place[change.condition], change.target)))


def as_parents(graph: Record, place: list[int], first: int) -> list[Pair]:
    """Each change as an edge from its condition, which is a node from `first` on that nothing
    causes. The class of the DAG with those edges is the one that the conditions leave."""
    nodes = {name: first + e for e, name in enumerate(graph.conditions)}
    return [(nodes[change.condition], place[change.target]) for change in graph.changes]
