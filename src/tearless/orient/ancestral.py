"""From the best DAG to a partial ancestral graph, which holds with hidden causes too.

A DAG imitates a hidden cause with extra edges. As in BOSS-FCI, tests remove those,
and the rules of Zhang (2008) do the rest. His rules 5 to 7 are for rows that
were selected by value, and never apply without that.
"""

from collections.abc import Iterator
from functools import cache
from itertools import combinations, permutations

from tearless.arrays import Bools
from tearless.dag.equivalence import Pair, Pattern, cpdag, pairs, reach, topological_order
from tearless.dag.record import Marks
from tearless.monitor import Monitor
from tearless.orient.independence import Tests
from tearless.table.constraints import Constraints

CIRCLE, HEAD, TAIL = "o", ">", "-"


def ancestral(
    dag: Bools, constraints: Constraints, tests: Tests, monitor: Monitor
) -> dict[Pair, Marks]:
    """Each edge's marks. Apart from those marked "<->", the edges form a DAG as they are listed."""
    graph = _Graph(dag, constraints, tests)
    graph.thin(monitor)
    graph.begin()
    while graph.apply(graph.near_rules()) or graph.apply(graph.far_rules()):
        pass
    return graph.edges()


class _Graph:
    """`end[a][b]` is the mark at b on the edge between a and b."""

    def __init__(self, dag: Bools, constraints: Constraints, tests: Tests) -> None:
        self.d, self.constraints, self.tests = dag.shape[1], constraints, tests
        self.links = pairs(dag)
        self.dag = Pattern(self.links)
        self.place = dict.fromkeys(range(len(dag)), -1)
        self.place |= {j: k for k, j in enumerate(topological_order(self.d, self.links))}
        self.end: dict[int, dict[int, str]] = {i: {} for i in range(len(dag))}
        for i, j in self.links:
            self.end[i][j] = self.end[j][i] = CIRCLE
        self.separators: dict[Pair, set[int]] = {}
        self.collides = cache(self._collides)

    def thin(self, monitor: Monitor) -> None:
        """Remove the edges whose ends some other nodes make independent. They lie in triangles."""
        pattern = cpdag(self.d, self.links)
        near = {i: set(ends) for i, ends in self.end.items()}
        for a, b in self.links:
            common = near[a] & near[b]
            # Where the noises have memory, a lagged edge cancels a path as a matter of course.
            if not common or a >= self.d or self.constraints.required[a, b] or monitor.expired():
                continue
            # What surely follows from b is no use, and would only cancel the link by chance.
            pool = (near[a] | near[b]) - {a, b} - reach([b], pattern.children)
            parents = self.dag.parents[a] | self.dag.parents[b]
            ranked = sorted(pool, key=lambda i: (i not in common, i in parents, i))
            if (given := self.tests.separator(a, b, ranked)) is not None:
                self.separators[a, b] = given
                del self.end[a][b], self.end[b][a]

    def begin(self) -> None:
        """The marks of time, of knowledge, and of the unshielded colliders."""
        allowed, required = self.constraints
        for a, ends in self.end.items():
            for b in ends:
                if b < self.d and (a >= self.d or required[a, b] or not allowed[b, a]):
                    ends[b] = HEAD
                    self.end[b][a] = TAIL if required[a, b] else self.end[b][a]
        for b in range(self.d):
            for a, c in combinations(self.end[b], 2):
                if c not in self.end[a] and self.collides(a, b, c):
                    self.apply(iter([(a, b, HEAD), (c, b, HEAD)]))

    def apply(self, marks: Iterator[tuple[int, int, str]]) -> bool:
        """Only a circle is ever replaced. Returns whether any was."""
        changed = False
        for a, b, mark in marks:
            if self.end[a][b] == CIRCLE and (b < self.d or mark == TAIL):
                self.end[a][b], changed = mark, True
        return changed

    def near_rules(self) -> Iterator[tuple[int, int, str]]:
        end = self.end
        for b, ends in end.items():
            for a, c in permutations(ends, 2):
                if c not in end[a]:
                    if end[a][b] == HEAD and end[c][b] == CIRCLE and self.passes(a, b, c):
                        yield from self.arrow(b, c)  # rule 1
                    elif end[a][b] == end[c][b] == HEAD:
                        for t in ends.keys() & end[a].keys() & end[c].keys():
                            if end[a][t] == end[c][t] == CIRCLE and self.passes(a, t, c):
                                yield t, b, HEAD  # rule 3
                elif end[a][b] == end[b][c] == HEAD:
                    if TAIL in (end[b][a], end[c][b]):
                        yield a, c, HEAD  # rule 2
                    if end[b][a] == end[c][b] == TAIL:
                        yield from self.arrow(a, c)  # rule 8

    def far_rules(self) -> Iterator[tuple[int, int, str]]:
        end = self.end
        for b, c in [(i, j) for i in end for j in end[i] if end[j][i] == CIRCLE]:
            verdicts = {self.collides(t, b, c): a for t, a in self.discriminating(b, c)}
            if False in verdicts and True not in verdicts:  # rule 4
                yield from self.arrow(b, c)
            elif True in verdicts and False not in verdicts:
                yield from [(verdicts[True], b, HEAD), (c, b, HEAD), (b, c, HEAD)]
            elif end[b][c] == HEAD and self.must_lead(b, c):
                yield from self.arrow(b, c)

    def arrow(self, a: int, b: int) -> list[tuple[int, int, str]]:
        clash = self.end[a][b] == TAIL or self.end[b][a] == HEAD or b >= self.d
        return [] if clash else [(a, b, HEAD), (b, a, TAIL)]

    def discriminating(self, b: int, c: int) -> Iterator[Pair]:
        """(t, a) for paths t *-> ... <-> a <-* b, whose inner nodes are colliders and parents of c,
        and whose start is not linked to c."""
        end = self.end
        parents = {i for i in end[c] if end[c][i] == TAIL and end[i][c] == HEAD}
        for a in (a for a in parents & end[b].keys() if end[b][a] == HEAD):
            seen, stack = {a, b, c}, [a]
            while stack:
                i = stack.pop()
                for t in (t for t in end[i] if t not in seen and end[t][i] == HEAD):
                    if t not in end[c]:
                        yield t, a
                    elif t in parents and end[i][t] == HEAD:
                        seen.add(t)
                        stack.append(t)

    def must_lead(self, a: int, c: int) -> bool:
        """Rules 9 and 10, for a o-> c: whichever way the circles fall, a path leads from a to c."""
        end = self.end
        parents = {i for i in end[c] if end[c][i] == TAIL and end[i][c] == HEAD}
        reached = {
            b: self.onward(a, b, c)
            for b in end[a]
            if b != c and end[b][a] != HEAD and end[a][b] != TAIL
        }
        if any(c in nodes and self.passes(b, a, c) for b, nodes in reached.items()):
            return True
        return any(
            len((reached[u] | reached[w]) & parents) > 1 and self.passes(u, a, w)
            for u, w in combinations([b for b in reached if reached[b] & parents], 2)
        )

    def onward(self, a: int, b: int, goal: int) -> set[int]:
        """The nodes on uncovered paths from a through b, no mark of which points back."""
        end, seen, stack = self.end, {(a, b)}, [(a, b)]
        while stack:
            before, i = stack.pop()
            for k in end[i] if i != goal else ():
                forward = (
                    k not in (a, before) and k < self.d and end[k][i] != HEAD and end[i][k] != TAIL
                )
                if forward and (i, k) not in seen and self.passes(before, i, k):
                    seen.add((i, k))
                    stack.append((i, k))
        return {i for _, i in seen}

    def passes(self, a: int, b: int, c: int) -> bool:
        """Whether a and c are not linked, and b is surely no collider between them."""
        return c not in self.end[a] and self.collides(a, b, c) is False

    def _collides(self, a: int, b: int, c: int) -> bool | None:
        """Whether b is outside what separates a and c. None unless moving it in or out makes them
        dependent: a link that is merely too weak to show would pass for a separation."""
        if (self.place[a], a) > (self.place[c], c):
            return self.collides(c, b, a)
        allowed = self.constraints.allowed
        if c >= self.d or not (allowed[a, c] or (a < self.d and allowed[c, a])):
            return None  # The search has not looked between these.
        given = self.separators.get((a, c), self.dag.parents[c])
        return b not in given if self.tests.dependent(a, c, given ^ {b}) else None

    def edges(self) -> dict[Pair, Marks]:
        """Tests can err, so an arrowhead that would close a cycle is given up."""
        found: dict[Pair, Marks] = {}
        end, kept, loose = self.end, Pattern(), []
        links = [(i, j) for i, j in self.links if j in end[i]]
        # The arrows that the DAG shares come first, and cannot close one.
        for i, j in sorted(links, key=lambda link: end[link[0]][link[1]] != HEAD):
            a, b = (i, j) if end[i][j] == HEAD else (j, i)
            if end[a][b] == end[b][a] == HEAD:
                found[i, j] = "<->"
            elif end[a][b] != HEAD or (a != i and a in reach([b], kept.children)):
                loose.append((i, j))
            else:
                found[a, b] = "-->" if end[b][a] == TAIL else "o->"
                kept.children[a].add(b)
        arrows = [edge for edge, marks in found.items() if marks != "<->"]
        return found | dict.fromkeys(Pattern(arrows, loose).member(), "o-o")
