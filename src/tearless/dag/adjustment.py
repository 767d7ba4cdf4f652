"""Which columns an effect may be adjusted for, in every DAG that a graph stands for."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from heapq import heappop, heappush

from tearless.dag.equivalence import Pattern, reach, topological_order
from tearless.dag.members import pattern_of
from tearless.dag.record import Record
from tearless.errors import InputError
from tearless.wording import listed

_MOST_PARENT_SETS = 4096
_PAST = -1  # a node for all that came before the earliest lag


def downstream(pattern: Pattern, start: Iterable[int], avoid: Collection[int] = ()) -> set[int]:
    """The nodes of `start`, and those that descend from one of them in some member of the class.

    It is enough to follow paths that have no shortcut (Perković, Kalisch and Maathuis, 2017).
    """
    found = set(start)
    seen, stack = set[tuple[int, int]](), [(i, i) for i in found]
    while stack:
        before, i = stack.pop()
        ends = (k for k in pattern.neighbours[i] if k != before and k not in avoid)
        steps = {(i, k) for k in ends if before == i or not pattern.adjacent(before, k)}
        steps |= {(i, k) for k in pattern.children[i] if k not in avoid}
        found.update(k for _, k in steps)
        stack += steps - seen
        seen |= steps
    return found


def open_ends(pattern: Pattern, x: int, goals: set[int], held: Collection[int] = ()) -> set[int]:
    """The ends of x's undecided edges from which a path may lead to a goal, past nothing `held`.

    How the other undecided edges point changes nothing that x does to the goals.
    """
    avoid = {x, *held, *reach([x], pattern.parents)}
    return {i for i in pattern.neighbours[x] - avoid if downstream(pattern, [i], avoid) & goals}


def joining_sets(graph: Record, pattern: Pattern, x: int, ends: set[int]) -> list[set[int]]:
    """Each set of these `ends` that can point into x, while x's other undecided edges point away.

    They must make no collider at x and no triangle through it. So they are all linked, and each
    brings along its own parents among x's neighbours.
    """
    found, order = [set[int]()], topological_order(len(graph.columns), map(graph.ends, graph.links))
    for i in filter(ends.__contains__, order):
        linked = pattern.neighbours[i] | pattern.parents[i]
        needed = pattern.parents[i] & pattern.neighbours[x]
        found += [others | {i} for others in found if needed <= others <= linked]
        if len(found) > _MOST_PARENT_SETS:
            raise InputError(
                f"The undecided edges at {graph.label(x)!r} can point in over {_MOST_PARENT_SETS} "
                "ways. Settle some of them with knowledge."
            )
    return found


class BackDoors:
    """The paths that confound the effect of x on y, as the links of an undirected graph.

    A set of the ancestors of x and y is valid if it parts them there, and has nothing `forbidden`.
    That graph is the moral one, without the edges by which x acts (van der Zander et al., 2019).
    """

    def __init__(
        self, graph: Record, pattern: Pattern, x: int, y: int, given: Iterable[int] = ()
    ) -> None:
        self.x, self.y = x, y
        dag = Pattern([*pattern.directed(), *pattern.member()])
        acting = reach(dag.children[x], dag.children) & reach([y], dag.parents)
        self.forbidden = downstream(pattern, acting, reach([x], pattern.parents)) | {x, y, _PAST}
        # The causes of all that carries the effect: no valid set gives a smaller variance.
        self.best = {i for j in acting | {y} for i in dag.parents[j]} - self.forbidden
        self.ancestors = reach([x, y, *given], dag.parents)
        self.links: dict[int, set[int]] = defaultdict(set)
        for j in self.ancestors:
            family = dag.parents[j] - {x} if j in acting else dag.parents[j]
            family = {j, _PAST} if j >= len(graph.columns) else {j, *family}
            for i in family:
                self.links[i] |= family - {i}

    def are_closed_by(self, nodes: set[int]) -> bool:
        """For a set of the ancestors."""
        return not nodes & self.forbidden and self.y not in self._side(self.x, nodes)

    def minimal_sets(self) -> Iterator[set[int]]:
        """The valid sets that can spare no node, from those beside y to those beside x."""
        queue: list[tuple[int, list[int]]] = []
        seen, sides = set[frozenset[int]](), [{self.y}]
        while True:
            for cut in map(self._cut_beyond, sides):
                if cut is not None and cut not in seen:
                    seen.add(cut)
                    heappush(queue, (len(self._side(self.y, cut)), sorted(cut)))
            if not queue:
                return
            yield (nodes := set(heappop(queue)[1]))
            side = self._side(self.y, nodes)
            sides = [side | {i} for i in sorted(nodes)]

    def _cut_beyond(self, side: set[int]) -> frozenset[int] | None:
        """The minimal set that lies nearest to these nodes, and parts them all from x."""
        while (rim := self._rim(side)) & self.forbidden:
            side = side | (rim & self.forbidden)
        return None if self.x in side else frozenset(self._rim(self._side(self.x, rim)))

    def _rim(self, side: set[int]) -> set[int]:
        return {k for i in side for k in self.links[i]} - side

    def _side(self, start: int, cut: Collection[int]) -> set[int]:
        return reach([start], defaultdict(set, self.links | {i: set() for i in cut})) - set(cut)


def valid_sets(graph: Record, x: int, y: int) -> Iterator[set[int]]:
    """The optimal set (Henckel, Perković and Maathuis, 2022), x's causes, and the minimal sets."""
    pattern = pattern_of(graph)
    if ends := open_ends(pattern, x, {y}):
        edges = [f"{graph.label(x)!r} - {graph.label(i)!r}" for i in sorted(ends)]
        raise InputError(
            f"No set is valid for every direction of {listed(edges)}, which the data leaves "
            "undecided. Settle it with knowledge, or take one DAG of the class with member()."
        )
    doors, d = BackDoors(graph, pattern, x, y), len(graph.columns)
    doors.forbidden |= {i for i in doors.ancestors if graph.columns[i % d].hidden}
    yield from filter(doors.are_closed_by, [doors.best, pattern.parents[x]])
    yield from doors.minimal_sets()
