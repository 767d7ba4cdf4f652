"""The choice of one node's parents, by the evidence of small networks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.dag.equivalence import Pair
from tearless.monitor import Monitor
from tearless.neural.search.evidence import Regression, bends, joint_promise, promise, regress
from tearless.neural.search.targets import Number, Singles, Target, choices
from tearless.table.constraints import Constraints
from tearless.table.moments import Moments

Parents: TypeAlias = frozenset[int]

STEPS = 30
TRIES = 2  # how many of the likeliest additions, and removals, are fitted before giving up
SCREEN = 0.5  # A parent is fitted only if its score test promises this share of the price.
NEEDED = 60.0  # No fit is spent on dropping a parent with a larger Wald statistic.


@dataclass
class Family:
    """A node given some parents: a regression for each of its targets."""

    node: int
    parents: Parents
    fits: list[Regression]
    cost: float
    promise: Floats | None = None  # per node, as one more parent


class Families:
    """Fits each family once, at a `price` in log evidence for each parent.

    The nodes in `levels` are discrete. Each of the others has a noise variance of its own, until
    `share_variance` is called.
    """

    def __init__(
        self,
        rows: Floats,
        layout: Moments,
        levels: dict[int, Ints],
        constraints: Constraints,
        price: float,
        rng: np.random.Generator,
        monitor: Monitor,
    ) -> None:
        self.layout, self.constraints, self.monitor = layout, constraints, monitor
        self.price, self.seed = price, int(rng.integers(2**32))
        self.scale = np.maximum(rows.std(0), 1e-30)
        self.X: Singles = np.ascontiguousarray(((rows - rows.mean(0)) / self.scale).T, np.float32)
        self.bends, self.ones = bends(self.X), np.ones_like(self.X[0])
        self.targets: list[Sequence[Target]] = [
            choices(levels[j]) if j in levels else [Number(self.X[t], self.ones, self.scale[t])]
            for j, t in enumerate(layout.starts[: layout.d])
        ]
        self._known: dict[tuple[int, Parents], Family] = {}
        self._shrunk: set[tuple[int, Parents, int]] = set()

    def select(self, family: Family, candidates: Bools) -> Family:
        """Add `candidates` and drop parents, one at a time, while that lowers the cost."""
        while not self.monitor.expired():
            better = self._shrink(family) or self._grow(family, candidates)
            if better is None:
                break
            family = better
        return family

    def of(self, node: int, parents: Parents) -> Family:
        if (node, parents) not in self._known:
            self._known[node, parents] = self._fit(node, parents)
        return self._known[node, parents]

    def add(self, family: Family, parent: int) -> Family | None:
        """The family with one more parent, if that is better."""
        if self._promise(family)[parent] <= SCREEN * self.price:
            return None
        larger = self.of(family.node, family.parents | {parent})
        return larger if larger.cost < family.cost else None

    def add_pair(self, family: Family, candidates: Bools) -> Family:
        """The family with the two `candidates` that interact most, if that is better."""
        node, U = family.node, self._inputs(family.parents)
        free = frozenset((candidates & self.constraints.allowed[:, node]).nonzero()[0].tolist())
        columns = self._columns(free - family.parents)
        if len(columns) < 2 or self.monitor.expired():
            return family
        X, fits = self.bends[columns, 0], zip(family.fits, self.targets[node], strict=True)
        gains = np.sum([joint_promise(fit, U, target, X) for fit, target in fits], axis=0)
        if gains.max() <= 2 * SCREEN * self.price:
            return family
        pair = self.layout.owner[columns[np.argwhere(gains == gains.max())[0]]]
        larger = self.of(node, family.parents.union(pair.tolist()))
        return self.select(larger, candidates) if larger.cost < family.cost else family

    def inherit(self, family: Family, child: Family) -> Family | None:
        """The family with its child and the child's other parents as parents, if they fit better.

        That is an edge reversed. In an interaction, none of them would help alone.
        """
        allowed = self.constraints.allowed[:, family.node]
        new = {i for i in child.parents | {child.node} if allowed[i]} - family.parents
        larger = self.of(family.node, family.parents | new)
        return larger if larger.cost < family.cost + self.price * (len(new) - 1) else None

    def _grow(self, family: Family, candidates: Bools) -> Family | None:
        for i in np.argsort(-self._promise(family) * candidates, kind="stable")[:TRIES].tolist():
            if candidates[i] and (larger := self.add(family, i)):
                return larger
        return None

    def _promise(self, family: Family) -> Floats:
        if family.promise is None:
            U, targets = self._inputs(family.parents), self.targets[family.node]
            gains = sum(
                promise(fit, U, t, self.bends).clip(0)
                for fit, t in zip(family.fits, targets, strict=True)
            )
            possible = self.constraints.allowed[:, family.node].astype(float)
            possible[list(family.parents)] = 0
            family.promise = possible * np.bincount(self.layout.owner, gains)
        return family.promise

    def _shrink(self, family: Family) -> Family | None:
        node, parents = family.node, family.parents
        owner = self.layout.owner[self._columns(parents)]
        need = np.bincount(owner, sum(fit.need for fit in family.fits), self.layout.m)
        free = [i for i in sorted(parents) if not self.constraints.required[i, node]]
        for i in sorted(free, key=need.__getitem__)[:TRIES]:
            smaller = self._known.get((node, parents - {i}))
            settled = smaller is not None and smaller.cost < family.cost
            if (
                not settled
                and need[i] < NEEDED + self.price
                and (node, parents, i) not in self._shrunk
            ):
                # Start from the larger fit, or its luck would count in favour of the parent.
                self._shrunk.add((node, parents, i))
                kept = np.append(owner != i, True)
                warm = self._fit(node, parents - {i}, [fit.without(kept) for fit in family.fits])
                if smaller is None or warm.cost < smaller.cost:
                    smaller = self._known[node, warm.parents] = warm
            if smaller is not None and smaller.cost < family.cost:
                return smaller
        return None

    def strengths(self, family: Family) -> Floats:
        """Per node: the root mean square of the derivative in it, which is |w| on a linear edge."""
        columns, U = self._columns(family.parents), self._inputs(family.parents)
        squares = sum(
            fit.slopes(U, t) / self.scale[columns] ** 2
            for fit, t in zip(family.fits, self.targets[family.node], strict=True)
        )
        return np.sqrt(np.bincount(self.layout.owner[columns], squares, self.layout.m))

    def curved(self, graph: list[Family]) -> list[Pair]:
        """The edges that fit significantly worse backwards, given the parents their ends share."""

        def cost(i: int, j: int) -> float:
            shared = graph[i].parents & graph[j].parents
            return self.of(i, shared).cost + self.of(j, shared | {i}).cost

        edges = [(i, each.node) for each in graph for i in sorted(each.parents) if i < len(graph)]
        return [
            (i, j)
            for i, j in edges
            if not self.monitor.expired() and cost(j, i) - cost(i, j) > self.price
        ]

    def share_variance(self, graph: list[Family]) -> None:
        """From now on the numbers share one noise variance: their median in this graph."""
        numbers = {
            j: t for j, each in enumerate(self.targets) for t in each if isinstance(t, Number)
        }
        variances = [graph[j].fits[0].variance * t.scale**2 for j, t in numbers.items()]
        for j, t in numbers.items():
            self.targets[j] = [t._replace(variance=float(np.median(variances)) / t.scale**2)]
        self._known.clear()
        self._shrunk.clear()

    def _fit(self, node: int, parents: Parents, starts: list[Regression] | None = None) -> Family:
        U, targets = self._inputs(parents), self.targets[node]
        starts = starts or [Regression.random(len(U), self.seed)] * len(targets)
        fits = [
            regress(U, target, start, 3 if self.monitor.expired() else STEPS)
            for target, start in zip(targets, starts, strict=True)
        ]
        cost = sum(fit.cost for fit in fits) + self.price * len(parents)
        return Family(node, parents, fits, cost)

    def _columns(self, parents: Parents) -> Ints:
        chosen = np.zeros(self.layout.m, dtype=bool)
        chosen[list(parents)] = True
        return chosen[self.layout.owner].nonzero()[0]

    def _inputs(self, parents: Parents) -> Singles:
        return np.vstack([self.X[self._columns(parents)], self.ones])
