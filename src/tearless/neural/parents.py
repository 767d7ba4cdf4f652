"""The choice of one node's parents, by the evidence of small networks."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.data.constraints import Constraints
from tearless.data.moments import Moments
from tearless.monitor import Monitor
from tearless.neural.evidence import Regression, Singles, promise, regress

Parents: TypeAlias = frozenset[int]

TRIES = 2  # how many of the likeliest additions, and removals, are fitted before giving up
SCREEN = 1.0
NEEDED = 60.0  # No fit is spent on dropping a parent with a larger Wald statistic.


@dataclass
class Family:
    """A node given some parents: a regression for each of its columns."""

    node: int
    parents: Parents
    fits: list[Regression]
    cost: float
    promise: Floats | None = None  # per node, as one more parent


class Families:
    """Fits each family once, at a `price` in log evidence for each parent.

    Each column has a noise variance of its own, unless a common `variance` is given.
    """

    def __init__(
        self,
        rows: Floats,
        layout: Moments,
        constraints: Constraints,
        price: float,
        rng: np.random.Generator,
        monitor: Monitor,
        variance: float | None = None,
    ) -> None:
        self.layout, self.constraints, self.monitor = layout, constraints, monitor
        self.price, self.variance, self.seed = price, variance, int(rng.integers(2**32))
        self.scale = np.maximum(rows.std(0), 1e-30)
        self.X: Singles = np.ascontiguousarray(((rows - rows.mean(0)) / self.scale).T, np.float32)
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

    def _grow(self, family: Family, candidates: Bools) -> Family | None:
        for i in np.argsort(-self._promise(family) * candidates, kind="stable")[:TRIES].tolist():
            if candidates[i] and (larger := self.add(family, i)):
                return larger
        return None

    def _promise(self, family: Family) -> Floats:
        if family.promise is None:
            U, targets = self._inputs(family.parents), self._targets(family.node)
            gains = sum(
                promise(fit, U, self.X[t], self.X).clip(0)
                for fit, t in zip(family.fits, targets, strict=True)
            )
            family.promise = np.bincount(self.layout.owner, gains)
            family.promise *= self.constraints.allowed[:, family.node]
            family.promise[list(family.parents)] = 0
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
            fit.slopes(U) * (self.scale[t] / self.scale[columns]) ** 2
            for fit, t in zip(family.fits, self._targets(family.node), strict=True)
        )
        return np.sqrt(np.bincount(self.layout.owner[columns], squares, self.layout.m))

    def typical_variance(self, graph: list[Family]) -> float:
        """The median noise variance of the columns."""
        variances = np.array([fit.variance for family in graph for fit in family.fits])
        return float(np.median(variances * self.scale[self.layout.targets] ** 2))

    def _fit(self, node: int, parents: Parents, starts: list[Regression] | None = None) -> Family:
        U, fits = self._inputs(parents), []
        for k, t in enumerate(self._targets(node)):
            variance = self.variance and self.variance / self.scale[t] ** 2
            fits.append(regress(U, self.X[t], variance, self.seed, starts[k] if starts else None))
        cost = sum(fit.cost for fit in fits) + self.price * len(parents)
        return Family(node, parents, fits, cost)

    def _columns(self, parents: Parents) -> Ints:
        chosen = np.zeros(self.layout.m, dtype=bool)
        chosen[list(parents)] = True
        return chosen[self.layout.owner].nonzero()[0]

    def _inputs(self, parents: Parents) -> Singles:
        return np.vstack([self.X[self._columns(parents)], np.ones_like(self.X[0])])

    def _targets(self, node: int) -> range:
        return range(self.layout.starts[node], self.layout.starts[node + 1])
