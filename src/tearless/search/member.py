"""The best DAG within one equivalence class, where numbers have scores of their own."""

from collections import Counter
from collections.abc import Mapping

from tearless.arrays import Bools
from tearless.dag.equivalence import Pair, Pattern, pairs
from tearless.monitor import Monitor
from tearless.scores.score import Scores

Families = Mapping[int, set[int]]


class Members:
    """The DAGs of a `pattern` that differ in its `links`: the undecided edges whose ends are both
    numbers with a density. A discrete column's model is too unlike theirs to be compared."""

    def __init__(self, scores: Scores, pattern: Pattern, monitor: Monitor) -> None:
        self.scores, self.pattern, self.monitor = scores, pattern, monitor
        smooth = {j for j, own in scores.own.items() if getattr(own, "smooth", False)}
        self.links = [link for link in pattern.undecided() if smooth.issuperset(link)]
        self.arrows = self.links + [(j, i) for i, j in self.links]

    def best(self, dag: Bools) -> Families:
        """Each node's parents, in this member or in a better one."""
        ends = {j for j, _ in self.arrows}
        members = map(self._climbed, (Pattern(pairs(dag)).parents, self._peeled()))
        return min(members, key=lambda parents: round(sum(self._cost(j, parents[j]) for j in ends)))

    def lead(self, parents: Families, i: int, j: int) -> float:
        """Of i -> j over j -> i, given the parents that they share."""
        cost, shared = self._cost, parents[i] & parents[j]
        return cost(j, shared) + cost(i, shared | {j}) - cost(i, shared) - cost(j, shared | {i})

    def _cost(self, j: int, parents: set[int]) -> float:
        return 0.0 if self.monitor.expired() else self.scores.family(j, tuple(sorted(parents))).cost

    def _peeled(self) -> Families:
        """Always next, the node that least looks like an effect (Hyvärinen and Smith, 2013)."""
        rest = Pattern(self.pattern.directed(), self.pattern.undecided())
        links: list[Pair] = self.links
        while links := [(i, j) for i, j in links if j in rest.neighbours[i]]:
            doubt: Counter[int] = Counter()
            for i, j in links:
                lead = round(self.lead(rest.parents, i, j))
                doubt.update({i: min(lead, 0) ** 2, j: max(lead, 0) ** 2})
            root = min(doubt, key=doubt.__getitem__)
            for j in sorted(doubt.keys() & rest.neighbours[root]):
                rest.orient([(root, j)])
        return Pattern(rest.directed() + rest.member()).parents

    def _climbed(self, parents: Families) -> Families:
        """Turn edges for as long as that stays within the class and gains."""
        climbing = True
        while climbing:
            climbing = False
            for i, j in self.arrows:
                if parents[j] == parents[i] | {i} and self.lead(parents, i, j) < -0.1:
                    parents[j].remove(i)
                    parents[i].add(j)
                    climbing = True
        return parents
