"""Equivalence classes of DAGs. All work follows the edges, so large sparse graphs are cheap."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

import numpy as np

from tearless.arrays import Bools, cells
from tearless.errors import InputError

Pair = tuple[int, int]


def pairs(mask: Bools) -> list[Pair]:
    """The (row, column) of each true cell, row by row."""
    rows, columns = cells(mask)
    return list(zip(rows.tolist(), columns.tolist(), strict=True))


def mask_of(edges: Iterable[Pair], shape: tuple[int, ...]) -> Bools:
    """The matrix whose true cells are these."""
    mask = np.zeros(shape, bool)
    for edge in edges:
        mask[edge] = True
    return mask


def topological_order(d: int, edges: Iterable[Pair]) -> list[int]:
    """The nodes below d, parents first. Nodes from d up are lagged, and are passed over."""
    parents: dict[int, list[int]] = {j: [] for j in range(d)}
    for i, j in edges:
        if i < d:
            parents[j].append(i)
    try:
        return list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        raise InputError("The graph has a cycle.") from error


def reach(start: Iterable[int], steps: Mapping[int, set[int]] | Sequence[set[int]]) -> set[int]:
    """The nodes of `start`, and all that `steps` leads to from them."""
    found = set(start)
    stack = list(found)
    while stack:
        new = steps[stack.pop()] - found
        found |= new
        stack += new
    return found


class Pattern:
    """A partially directed graph. `neighbours` are the ends of a node's undecided edges."""

    def __init__(self, directed: Iterable[Pair] = (), undecided: Iterable[Pair] = ()) -> None:
        self.parents: dict[int, set[int]] = defaultdict(set)
        self.children: dict[int, set[int]] = defaultdict(set)
        self.neighbours: dict[int, set[int]] = defaultdict(set)
        for i, j in directed:
            self.parents[j].add(i)
            self.children[i].add(j)
        for i, j in undecided:
            self.neighbours[i].add(j)
            self.neighbours[j].add(i)

    def directed(self) -> list[Pair]:
        return sorted((i, j) for j, parents in self.parents.items() for i in parents)

    def undecided(self) -> list[Pair]:
        """Each undecided edge once, its lower node first."""
        return sorted((i, j) for i, ends in self.neighbours.items() for j in ends if i < j)

    def adjacent(self, i: int, j: int) -> bool:
        return j in self.neighbours[i] or j in self.parents[i] or j in self.children[i]

    def orient(self, arrows: Iterable[Pair]) -> list[Pair]:
        """Direct these undecided edges and all that follow from them. Returns those it directed."""
        done = [arrow for arrow in arrows if self._direct(*arrow)]
        for a, b in done:  # The list grows as it is walked.
            done += [arrow for arrow in self._implied(a, b) if self._direct(*arrow)]
        return done

    def member(self) -> list[Pair]:
        """Directions for the undecided edges that add no collider and no cycle (Dor and Tarsi).

        A pattern drawn by hand may allow none. It then gets colliders, but never a cycle.
        """
        rest = Pattern(self.directed(), self.undecided())
        left = {*rest.parents, *rest.children, *rest.neighbours}
        queue, arrows = sorted(left), []
        while left:
            if queue:
                j = queue.pop()
                if j not in left or not rest._can_be_last(j):
                    continue
            elif (j := max((j for j in left if not rest.children[j]), default=-1)) < 0:
                raise InputError("The graph has a cycle.")
            left.remove(j)
            arrows += [(i, j) for i in rest.neighbours[j]]
            for i in sorted(rest.parents[j] | rest.neighbours[j]):
                rest.children[i].discard(j)
                rest.neighbours[i].discard(j)
                queue.append(i)
        return sorted(arrows)

    def _can_be_last(self, j: int) -> bool:
        ends = self.neighbours[j]
        return not self.children[j] and all(
            i == k or self.adjacent(i, k)
            for i in ends
            for others in (ends, self.parents[j])
            for k in others
        )

    def _direct(self, i: int, j: int) -> bool:
        if j not in self.neighbours[i]:
            return False
        self.neighbours[i].remove(j)
        self.neighbours[j].remove(i)
        self.parents[j].add(i)
        self.children[i].add(j)
        return True

    def _implied(self, a: int, b: int) -> list[Pair]:
        """What the rules of Meek (1995) make of the new arrow a -> b."""
        parents, children, ends = self.parents, self.children, self.neighbours
        # Rule 1: no new collider.
        arrows = [(b, c) for c in ends[b] if not self.adjacent(a, c)]
        # Rule 2: no cycle.
        arrows += [(a, c) for c in children[b] & ends[a]]
        arrows += [(c, b) for c in parents[a] & ends[b]]
        # Rules 3 and 4: x - b with x - c, where c -> b <- a - x or c -> a -> b.
        for x in ends[b]:
            rule_3 = x in ends[a] and any(
                c != a and not self.adjacent(a, c) for c in parents[b] & ends[x]
            )
            if rule_3 or any(not self.adjacent(b, c) for c in parents[a] & ends[x]):
                arrows.append((x, b))
        # Rule 4 again: a - x - y, where a -> b -> y.
        for y in children[b]:
            if not self.adjacent(a, y):
                arrows += [(x, y) for x in ends[a] & ends[y]]
        return arrows


def cpdag(d: int, edges: Iterable[Pair]) -> Pattern:
    """The class of a DAG: directed where all its members agree (Chickering, 1995).

    Sources from d up are lagged columns. Time directs their edges, and they count as parents.
    """
    edges = list(edges)
    parents = Pattern(edges).parents
    place = {j: k for k, j in enumerate(topological_order(d, edges))}
    compelled: dict[int, set[int]] = {}
    for y in place:
        compelled[y] = parents[y]
        if x_places := [(place[i], i) for i in parents[y] if i < d]:
            _, x = max(x_places)
            if compelled[x] <= parents[y] and parents[y] - parents[x] == {x}:
                compelled[y] = compelled[x]
    return Pattern(
        (edge for edge in edges if edge[0] in compelled[edge[1]]),
        (edge for edge in edges if edge[0] not in compelled[edge[1]]),
    )


def apply_knowledge(pattern: Pattern, allowed: Bools, required: Bools) -> list[Pair]:
    """Direct what the masks leave one way to point, and what follows. Returns those arrows."""
    return pattern.orient(
        (i, j)
        for pair in pattern.undecided()
        for i, j in (pair, pair[::-1])
        if required[i, j] or (allowed[i, j] and not allowed[j, i])
    )
