"""What a model says of some nodes, in each of many rows, once other nodes are known."""

from collections.abc import Iterable, Iterator, Mapping
from math import prod
from typing import Any

import numpy as np
from numpy.random import Generator

from tearless.arrays import Floats
from tearless.dag.equivalence import reach
from tearless.mechanisms.laws import Levels
from tearless.model.cells import Condition
from tearless.model.sampling import Model, linear_law

_MOST_ENTRIES, _CELLS = 2**24, 2**21  # of a factor; of the arrays of one batch
_MOST_LISTED = 2**14  # entries of a table that is kept
_STAGES, _WIDER = 12, 1.3
Factor = tuple[tuple[int, ...], Floats]  # Its first axis is the rows.


class Posterior:
    """Of the `targets`, when the `known` nodes have values and others lie `within` conditions.

    Only the families that can tell anything of the targets are kept. Rows come as states, in which
    the cells of the nodes that are not known do not count.
    """

    def __init__(
        self,
        model: Model,
        targets: Iterable[int],
        known: set[int],
        within: Mapping[int, Condition] = {},
    ) -> None:
        self.model, self.within, d = model, within, model.d
        known, targets = known | model.held.keys(), set(targets)
        wanted = reach({*targets, *known, *within}, model.parents)
        # Earlier values hang together through the time before them.
        past = {i for i in wanted if i >= d}
        families = {j: {j, *model.parents[j]} for j in wanted - past - model.held.keys()}
        links: dict[int, set[int]] = {i: set() for i in wanted}
        for family in [*families.values(), past]:
            for i in family - known:
                links[i] |= family - known
        hidden = reach(targets, links)
        self.past = sorted(hidden & past)
        self.hidden = [j for j in model.order if j in hidden]
        self.families = [j for j in model.order if families.get(j, set()) & hidden]
        self.nodes = sorted(hidden.union(*(families[j] for j in self.families)))

    def exact(self, X: Floats, target: int) -> Floats | None:
        """The unscaled probabilities of the target's values, if all that is hidden has levels."""
        laws = {j: self.model.mechanisms[j].law for j in self.hidden}
        values = {j: np.array(law.values) for j, law in laws.items() if isinstance(law, Levels)}
        if self.past or len(values) < len(laws):
            return None
        scopes = {j: [i for i in (*self.model.parents[j], j) if i in values] for j in self.families}
        order, largest = _elimination(
            scopes.values(), {j: len(v) for j, v in values.items()}, target
        )
        if largest > _MOST_ENTRIES:
            return None
        found = []
        for part in _batches(X, 8 * largest):
            factors = [
                (tuple(scope), self._factor(j, scope, values, part)) for j, scope in scopes.items()
            ]
            for node in order:
                meeting = [factor for factor in factors if node in factor[0]]
                factors = [factor for factor in factors if node not in factor[0]]
                factors.append(_product(meeting, node))
            found.append(
                np.broadcast_to(_product(factors, None)[1], (len(part), len(values[target])))
            )
        return np.vstack(found)

    def _factor(self, j: int, scope: list[int], values: dict[int, Floats], X: Floats) -> Floats:
        parents, law = self.model.mechanisms[j]
        grid = {i: values[i].reshape(-1, *[1] * k) for k, i in enumerate(scope[::-1])}
        cells = [
            grid[i] if i in grid else X[:, i].reshape(-1, *[1] * len(scope)) for i in (*parents, j)
        ]
        if j not in self.within and (table := self.model.table(j, _MOST_LISTED)) is not None:
            found: Floats = table[tuple(x.astype(int) for x in cells)]
            return found if found.ndim > len(scope) else found[None]
        shape = len(X), *(len(values[i]) for i in scope)
        V = np.empty((len(parents) + 1, *shape))
        for row, x in zip(V, cells, strict=True):
            row[:] = x
        *_, y = V = V.reshape(len(V), -1)
        logs = _log_prob(law, V[:-1].T, y).reshape(len(X), -1)
        if j in self.within:
            logs[~self.within[j].holds(y).reshape(logs.shape)] = -np.inf
        return _scaled(logs).reshape(shape)

    def gaussian(self, X: Floats, target: int) -> tuple[Floats, float] | None:
        """The target's means and its deviation, if all that is hidden is linear and Gaussian."""
        place = {j: k for k, j in enumerate(self.past + self.hidden)}
        laws = [linear_law(self.model.mechanisms[j], place) for j in self.families]
        if self.within or not all(laws):
            return None
        # Each family's standardised noise is R - J h, where h are the hidden values.
        J, R = np.zeros((len(laws), len(place))), np.empty((len(laws), len(X)))
        for k, (j, law) in enumerate(zip(self.families, laws, strict=True)):
            assert law
            parents, unit = self.model.mechanisms[j].parents, np.exp(-law.log_scale.intercept[0])
            P = np.where([i in place for i in parents], 0.0, X[:, parents])
            R[k] = (law.location(P)[:, 0] - (0.0 if j in place else X[:, j])) * unit
            for i, (slope,) in [*zip(parents, law.location.slopes, strict=False), (j, (-1.0,))]:
                if i in place:
                    J[k, place[i]] = -slope * unit
        if k := len(self.past):  # Those give way to the independent noises behind them.
            if not (steady := self.model.steady(self.past)):
                return None
            R -= (J[:, :k] @ steady[0])[:, None]
            J[:, :k] = J[:, :k] @ _root(steady[1])
            J, R = np.vstack([J, np.eye(k, len(place))]), np.pad(R, ((0, k), (0, 0)))
        sizes = np.abs(J).max(axis=0)
        weights = np.linalg.pinv(J / sizes)[place[target]] / sizes[place[target]]
        return weights @ R, float(np.linalg.norm(weights))

    def particles(
        self, X: Floats, size: int, enough: float, rng: Generator
    ) -> Iterator[tuple[dict[int, Floats], Floats]]:
        """Batch by batch: `size` draws for each row, by node, and their weights, which add to 1.

        The hidden nodes' noise is drawn from a Gaussian, and weighted by the evidence. While a
        row's weights are worth fewer draws than `enough`, its Gaussian moves towards them. A
        quarter of the draws stay as they were, so that no second peak is lost.
        """
        k, history = len(self.hidden), self.model.rows(size, rng) if self.past else None
        stay = size // 4
        E = np.vstack([_stratified(count, k, rng) for count in (stay, size - stay)])
        for part in _batches(X, size * (len(self.nodes) + k)):
            mean, root = np.zeros((len(part), 1, k)), np.tile(np.eye(k), (len(part), 1, 1))
            V, W = np.empty((len(self.nodes), len(part), size)), np.zeros((len(part), size))
            best, todo = np.full(len(part), -1.0), np.arange(len(part))
            for stage in range(_STAGES):
                Z = mean[todo] + E @ root[todo]
                Z[:, :stay] = E[:stay]
                drawn, logs = self._weighed(part[todo], Z, history)
                if stage:
                    U = (Z - mean[todo]) @ np.linalg.inv(root[todo])
                    odds = (np.vecdot(Z, Z) - np.vecdot(U, U)) / 2 + np.log(size / stay - 1)
                    logs -= np.logaddexp(0, odds - np.linalg.slogdet(root[todo])[1][:, None])
                worth = effective(weights := _scaled(logs))
                better = worth > best[todo]
                V[:, todo[better]], W[todo[better]] = drawn[:, better], weights[better]
                best[todo[better]] = worth[better]
                if not (left := worth < enough).any():
                    break
                todo, Z, weights = todo[left], Z[left], _tempered(logs[left], max(size / 20, 5))
                mean[todo] = weights[:, None] @ Z
                Z -= mean[todo]
                C = Z.swapaxes(1, 2) * weights[:, None] @ Z
                C += root[todo].swapaxes(1, 2) @ root[todo] * k / size + 1e-12 * np.eye(k)
                root[todo] = np.linalg.cholesky(C).swapaxes(1, 2) * _WIDER ** (k**-0.5)
            yield dict(zip(self.nodes, V, strict=True)), W

    def _weighed(self, X: Floats, Z: Floats, history: Floats | None) -> tuple[Floats, Floats]:
        """The nodes' values under the noise Z, and the log likelihood of all that is known."""
        place, shape = {i: k for k, i in enumerate(self.nodes)}, Z.shape[:2]
        V = X.T[self.nodes].repeat(shape[1], axis=1)
        if history is not None:
            V[[place[i] for i in self.past]] = np.tile(history.T[self.past], len(X))
        noise = dict(zip(self.hidden, Z.reshape(V.shape[1], -1).T, strict=True))
        logs = np.zeros(V.shape[1])
        with np.errstate(all="ignore"):
            for j in self.families:
                parents, law = self.model.mechanisms[j]
                P = V[[place[i] for i in parents]].T
                if j in noise:
                    V[place[j]] = law.draw(P, noise[j])
                else:
                    logs += _log_prob(law, P, V[place[j]])
                if j in self.within:
                    logs[~self.within[j].holds(V[place[j]])] = -np.inf
        logs[np.isnan(logs) | ~np.isfinite(V).all(axis=0)] = -np.inf
        return np.nan_to_num(V).reshape(-1, *shape), logs.reshape(shape)


def effective(weights: Floats) -> Floats:
    """How many even draws each row of weights is worth."""
    return np.asarray(weights.sum(axis=-1) ** 2 / (np.vecdot(weights, weights) + 1e-300))


def _root(V: Floats) -> Floats:
    """L with L Lᵀ = V, as exact in small units as in large ones. V may be singular."""
    unit = np.sqrt(V.diagonal()).clip(1e-150)
    values, vectors = np.linalg.eigh(V / unit / unit[:, None])
    return np.asarray(unit[:, None] * vectors * np.sqrt(values.clip(0)))


def _log_prob(law: Any, P: Floats, y: Floats) -> Floats:
    logs: Floats = law.log_prob(P, y)
    return np.where(logs < -700, -np.inf, logs) if isinstance(law, Levels) else logs


def _scaled(logs: Floats) -> Floats:
    """Each row's exponentials, made to add to 1 unless all are 0."""
    weights: Floats = np.exp(logs - logs.max(axis=1, keepdims=True).clip(-1e300))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True).clip(1))


def _tempered(logs: Floats, least: float) -> Floats:
    """The weights to the highest power at which they are worth so many draws."""
    logs = np.where(np.isinf(logs).all(axis=1, keepdims=True), 0.0, logs)
    weights = _scaled(logs)
    for _ in range(30):
        if not (few := effective(weights) < np.minimum(least, np.isfinite(logs).sum(1) / 2)).any():
            break
        logs[few] /= 3
        weights[few] = _scaled(logs[few])
    return weights


def _stratified(size: int, k: int, rng: Generator) -> Floats:
    """Gaussian draws whose columns each hold evenly spaced quantiles."""
    from scipy.special import ndtri

    return rng.permuted(np.tile(ndtri((np.arange(size) + 0.5) / size), (k, 1)), axis=1).T


def _batches(X: Floats, cells: int) -> Iterator[Floats]:
    step = max(_CELLS // cells, 1)
    return (X[top : top + step] for top in range(0, len(X), step))


def _elimination(
    scopes: Iterable[list[int]], sizes: dict[int, int], target: int
) -> tuple[list[int], int]:
    """An order to sum the nodes out in, each time the cheapest, and the largest factor in it."""
    around: dict[int, set[int]] = {i: {i} for i in sizes}
    for scope in scopes:
        for i in scope:
            around[i].update(scope)
    costs = {i: prod(map(sizes.__getitem__, around[i])) for i in sizes if i != target}
    order, largest = [], sizes[target]
    while costs and largest <= _MOST_ENTRIES:
        order.append(node := min(costs, key=costs.__getitem__))
        largest = max(largest, costs.pop(node))
        for i in around[node] & costs.keys():
            around[i] = (around[i] | around[node]) - {node}
            costs[i] = prod(map(sizes.__getitem__, around[i]))
    return order, largest


def _product(factors: list[Factor], without: int | None) -> Factor:
    """Their product, summed over one node. Each row is rescaled, so that none underflows."""
    scope = sorted({i for nodes, _ in factors for i in nodes})
    total = np.ones(1)
    for k, (nodes, table) in enumerate(factors):
        shape = [table.shape[1 + nodes.index(i)] if i in nodes else 1 for i in scope]
        total = total * table.transpose(0, *(1 + nodes.index(i) for i in sorted(nodes))).reshape(
            -1, *shape
        )
        if k % 8 == 7 or k == len(factors) - 1:
            total /= np.maximum(total.max(axis=tuple(range(1, total.ndim)), keepdims=True), 1e-300)
    if without is None:
        return tuple(scope), total
    return tuple(i for i in scope if i != without), total.sum(axis=1 + scope.index(without))
