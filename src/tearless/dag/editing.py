"""Changes that a user makes to a graph. Each gives a new record, which lists it among its edits."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from tearless.arrays import Bools
from tearless.dag.equivalence import Pair, Pattern, apply_knowledge, pairs
from tearless.dag.hidden import hidden_links_of
from tearless.dag.members import R, as_member, doubted, outdated, pattern_of, pointed, refuse_cycle
from tearless.dag.record import Edge, Reason, Record
from tearless.dag.sketch import Sketch
from tearless.errors import InputError
from tearless.options.declare import number

_ANCESTRAL = (
    "This graph allows for hidden causes, and what follows from an arrow then takes new tests. "
    "Pass the knowledge to learn(), or take one DAG with member()."
)


def add_edge(graph: R, source: str, target: str, weight: float | None, lag: int) -> R:
    graph.position(source), graph.position(target)
    sketch = Sketch(graph.names)
    sketch.edge(source, target, weight, lag=lag)
    if not sketch.edges:
        raise InputError("An edge cannot weigh 0.")
    (edge,) = sketch.edges.values()
    name = _name(graph, graph.ends(edge))
    if edge.lag > graph.lags:
        raise InputError(f"Cannot add {name}: the graph has {graph.lags} lags.")
    if _between(graph, graph.ends(edge)):
        raise InputError(f"Cannot add {name}: they are linked already. Use orient() to turn it.")
    return with_links(graph, [*graph.links, edge], f"Added {name}.")


def remove_edge(graph: R, source: str, target: str, lag: int) -> R:
    ends = {graph.position(source), graph.position(target)}
    shared = tuple(link for link in graph.hidden_links if lag or set(link[:2]) != ends)
    if shared != graph.hidden_links and not any(set(graph.ends(e)) == ends for e in graph.links):
        edit = f"Removed the hidden cause of {source!r} and {target!r}."
        return replace(graph, hidden_links=shared, edits=(*graph.edits, edit))
    edge = find_edge(graph, source, target, lag)
    rest = [other for other in graph.links if other is not edge]
    return with_links(graph, rest, f"Removed {_name(graph, graph.ends(edge))}.")


def orient(graph: R, source: str, target: str) -> R:
    arrow = graph.position(source), graph.position(target)
    if not (edge := _between(graph, arrow)):
        if any(set(link[:2]) == set(arrow) for link in graph.hidden_links):
            raise InputError(
                f"{source!r} and {target!r} are linked by a hidden cause, which has no direction. "
                "For an arrow in its place, use remove_edge() and then add_edge()."
            )
        raise InputError(f"There is no edge between {source!r} and {target!r}. Use add_edge().")
    edit = f"Oriented {_name(graph, arrow)}."
    if edge.marks:
        raise InputError(_ANCESTRAL)
    if graph.ends(edge) in doubted(graph):  # No other arrow follows from it.
        return _directed(graph, pattern_of(graph, [arrow]), [arrow], "knowledge", edit)
    if edge.reason is None:
        pattern = pattern_of(graph)
        return _directed(graph, pattern, pattern.orient([arrow]), "knowledge", edit)
    if graph.ends(edge) == arrow:
        return graph
    others = [other for other in graph.links if other.reason and other is not edge]
    pattern = Pattern([arrow, *map(graph.ends, others)], pattern_of(graph).undecided())
    return _directed(graph, pattern, [arrow], "given", edit)


def settle(graph: R, allowed: Bools, required: Bools) -> R:
    """Direct the undecided edges that the masks decide. A graph that breaks them is refused."""
    if graph.is_ancestral:
        raise InputError(_ANCESTRAL)
    both = [arrow for edge in sorted(doubted(graph)) for arrow in (edge, edge[::-1])]
    told = [(i, j) for i, j in both if allowed[i, j] and (required[i, j] or not allowed[j, i])]
    pattern = pattern_of(graph, told)
    advice = "Pass the knowledge to learn(), or edit the graph."
    for i, j in pattern.directed() + pattern.undecided():
        if not (allowed[i, j] or (i in pattern.neighbours[j] and allowed[j, i])):
            raise InputError(f"The knowledge rules out the edge {_name(graph, (i, j))}. {advice}")
    for i, j in pairs(required):
        if not pattern.adjacent(i, j):
            raise InputError(f"The graph lacks the required edge {_name(graph, (i, j))}. {advice}")
    if not (arrows := told + apply_knowledge(pattern, allowed, required)):
        return graph
    edit = f"Settled by knowledge: {', '.join(_name(graph, arrow) for arrow in arrows)}."
    return _directed(graph, pattern, arrows, "knowledge", edit)


def with_tiers(graph: R, tiers: tuple[tuple[str, ...], ...]) -> R:
    return replace(graph, tiers=(*graph.tiers, tiers)) if len(tiers) > 1 else graph


def member(graph: R) -> R:
    if all(edge.reason and not edge.marks for edge in graph.links):
        return graph
    links = tuple(e._replace(reason=e.reason or "arbitrary", marks=None) for e in graph.links)
    edit = "Gave the undecided edges the directions of one member of the class."
    return replace(graph, links=links, edits=(*graph.edits, edit))


def rename(graph: R, names: Mapping[str, str]) -> R:
    if not isinstance(names, Mapping):
        raise InputError(f"names must map old names to new ones, not {names!r}.")
    columns = list(graph.columns)
    for old, new in names.items():
        columns[graph.position(old)] = columns[graph.position(old)]._replace(name=str(new))
    Sketch(column.name for column in columns)  # Refuses a name that is used twice.
    edits = [f"Renamed {old!r} to {new!r}." for old, new in names.items()]
    report = replace(graph.report, options=_renamed(graph.report.options, names, graph.lags))
    tiers = tuple(tuple(tuple(names.get(n, n) for n in t) for t in each) for each in graph.tiers)
    graph = replace(graph, columns=tuple(columns), report=report, tiers=tiers)
    return replace(graph, edits=(*graph.edits, *edits))


def lag_suffixes(lags: int) -> list[str]:
    """What may follow a column's name in knowledge."""
    return ["", *(suffix for k in range(1, lags + 1) for suffix in (f"[t-{k}]", f":{k}"))]


def around(graph: R, names: Iterable[str], steps: int) -> R:
    number(whole=True)("steps", steps)
    if not (near := {graph.position(name) for name in names}):
        raise InputError("Name at least one column to stand at the centre.")
    neighbours, rim = Pattern(undecided=(edge[:2] for edge in graph.all_links)).neighbours, near
    for _ in range(min(steps, len(graph.columns))):
        rim = {other for node in rim for other in neighbours[node]} - near
        near |= rim
    new = {old: k for k, old in enumerate(sorted(near))}
    links = [
        edge._replace(source=new[edge.source], target=new[edge.target])
        for edge in graph.links
        if near.issuperset(edge[:2])
    ]
    part = replace(
        graph,
        columns=tuple(graph.columns[j] for j in new),
        weak_links=(),
        missed_links=(),
        changes=tuple(c._replace(target=new[c.target]) for c in graph.changes if c.target in new),
        hidden_links=hidden_links_of(graph, list(new)),
        hidden_factors=None,  # They are told by all the columns.
        report=replace(graph.report, raw_weights=None, raw_lagged_weights=None, spreads=()),
    )
    return with_links(part, links, f"Kept {len(new)} of {len(graph.columns)} columns.")


def with_links(graph: R, links: Iterable[Edge], edit: str) -> R:
    graph = outdated(replace(graph, links=tuple(links), edits=(*graph.edits, edit)))
    linked = {frozenset(graph.ends(edge)) for edge in graph.links}
    weak = (link for link in graph.weak_links if frozenset(graph.ends(link)) not in linked)
    missed = (link for link in graph.missed_links if frozenset(graph.ends(link)) not in linked)
    return as_member(replace(graph, weak_links=tuple(weak), missed_links=tuple(missed)))


def find_edge(graph: Record, source: str, target: str, lag: int) -> Edge:
    """An undecided edge is found from either end."""
    i, j = graph.position(source), graph.position(target)
    for edge in graph.links:
        ends = edge.source, edge.target
        if edge.lag == lag and (ends == (i, j) or (ends == (j, i) and not edge.has_head)):
            return edge
    raise InputError(f"There is no edge {graph.label(i, lag)!r} -> {graph.label(j)!r}.")


def _renamed(options: dict[str, Any], names: Mapping[str, str], lags: int) -> dict[str, Any]:
    """A refit and a new cut still need the options that name columns."""
    new = {f"{a}{end}": f"{b}{end}" for a, b in names.items() for end in lag_suffixes(lags)}
    options = dict(options)
    if types := options.get("types"):
        options["types"] = {new.get(name, name): kind for name, kind in types.items()}
    if targets := options.get("targets"):
        options["targets"] = {
            label: [new.get(name, name) for name in aimed] for label, aimed in targets.items()
        }
    if knowledge := options.get("knowledge"):
        options["knowledge"] = {
            part: [[new.get(name, name) for name in group] for group in groups]
            for part, groups in knowledge.items()
        }
    return options


def _directed(graph: R, pattern: Pattern, arrows: list[Pair], reason: Reason, edit: str) -> R:
    """The graph with the directions of `pattern`, where the new `arrows` have this reason."""
    d = len(graph.columns)
    refuse_cycle(graph, (Edge(i % d, j, 1.0, reason, i // d) for i, j in pattern.directed()))
    graph, new = pointed(graph, arrows + pattern.member()), set(arrows)
    links = [
        e._replace(reason=reason, direction_probability=None) if graph.ends(e) in new else e
        for e in graph.links
    ]
    return replace(graph, links=tuple(links), edits=(*graph.edits, edit))


def _between(graph: Record, ends: Pair) -> Edge | None:
    return next((edge for edge in graph.links if graph.ends(edge) in (ends, ends[::-1])), None)


def _name(graph: Record, arrow: Pair) -> str:
    lag, source = divmod(arrow[0], len(graph.columns))
    return f"{graph.label(source, lag)!r} -> {graph.label(arrow[1])!r}"
