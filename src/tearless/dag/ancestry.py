"""What a partial ancestral graph can say of an effect (Perković et al., 2018)."""

from collections.abc import Collection

from tearless.dag.adjustment import downstream
from tearless.dag.equivalence import Pattern, reach
from tearless.dag.members import pattern_of
from tearless.dag.record import Edge, Record
from tearless.dag.text import arrow
from tearless.errors import InputError
from tearless.wording import listed


def is_visible(graph: Record, edge: Edge) -> bool:
    """Whether an arrow x -> y surely has no hidden cause beside it (Zhang, 2008).

    That takes a node without a link to y, which points into x, or into parents of y that lead to x
    by hidden links.
    """
    if not edge.reason:
        return False
    (x, y), pattern = graph.ends(edge), pattern_of(graph)
    hidden = {j for j, column in enumerate(graph.columns) if column.hidden}
    pairs = [tuple(pattern.children[u]) for u in hidden if len(pattern.children[u]) == 2]
    pairs += map(graph.ends, graph.hidden_links)
    shared = Pattern(undecided=((a, b) for a, b in pairs)).neighbours
    causes = {graph.ends(e)[0] for e in graph.links if e.target == y and e.reason}
    chain = reach([x], {i: shared[i] & causes for i in causes})
    pointing = {k for i in chain for k in pattern.parents[i] | shared[i]} - hidden
    return any(k != y and not pattern.adjacent(k, y) and k not in shared[y] for k in pointing)


def refuse_unidentified(graph: Record, x: int, goals: Collection[int]) -> None:
    """Unless each path by which x may act on a goal starts with a visible arrow."""
    pattern, open_edges = pattern_of(graph), []
    avoid = reach([x], pattern.parents)
    for edge in graph.links:
        i, j = graph.ends(edge)
        if i == x or (j == x and edge.marks == "o-o"):
            leads = downstream(pattern, [i + j - x], avoid).intersection(goals)
            open_edges += [arrow(graph, edge)] * bool(leads and not is_visible(graph, edge))
    if open_edges:
        raise InputError(
            f"The effect of {graph.label(x)!r} is not identified: a hidden cause may lie behind "
            f"{listed(open_edges)}. It takes an experiment, a measured cause of "
            f"{graph.label(x)!r} alone, or the assumption that no cause is hidden."
        )


def may_act(graph: Record, x: int, y: int) -> bool:
    pattern = pattern_of(graph)
    return y in downstream(pattern, [x], reach([x], pattern.parents))
