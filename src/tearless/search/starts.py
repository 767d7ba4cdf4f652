"""Where the search starts: an order of the nodes, and first guesses at their parents."""

from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np

from tearless.arrays import Bools, Floats, Ints, cells
from tearless.dag.equivalence import pairs, topological_order
from tearless.scores.gaussian import Gaussian
from tearless.table.canonical import whitened


class Start(NamedTuple):
    order: Ints
    support: Bools  # m x d; the edges that go against the order are ignored


def from_weights(weights: Floats) -> Start:
    """A method's support, and always next the node that the unplaced ones explain least."""
    (m, d), (i, j) = weights.shape, cells(weights != 0)
    sizes, support = np.abs(weights[i, j]), np.zeros((m, d), bool)
    support[i, j] = sizes > 0.02
    # Whole numbers, so that ties are exact and go to the first node.
    squares = np.rint(100 * sizes.clip(max=1e3)) ** 2 * (i < d)
    pull, ends = np.bincount(j, squares, d).astype(float), i.searchsorted(np.arange(d + 1)).tolist()
    order = np.empty(d, np.int64)
    for t in range(d):
        v = order[t] = pull.argmin()
        own = slice(ends[v], ends[v + 1])
        pull[j[own]] -= squares[own]
        pull[v] = np.inf
    return Start(order, support)


def from_dag(parents: Bools) -> Start:
    return Start(np.array(topological_order(parents.shape[1], pairs(parents))), parents)


def from_edges(edges: Ints, m: int, d: int) -> Start:
    support = np.zeros((m, d), bool)
    support[tuple(edges)] = True
    return from_dag(support)


def greedy(score: Gaussian) -> tuple[Start, float]:
    """Always next, the node that the placed ones explain best: a pivoted Cholesky factorisation.

    Also returns the median residual variance on the way, a first estimate of equal noise.
    """
    moments = score.moments
    d, starts, p = moments.d, moments.starts, len(moments.C)
    R = whitened(moments)
    # The factor is begun afresh when it would overfit the rows, or cost more than the search.
    L = np.empty((int(max(min(p, moments.n / 2, max(4e9 / p**2, 32)), 1)), p))
    q, rank = R.diagonal().copy(), 0
    firsts = moments.outputs.cumsum() - moments.outputs
    scale = (1 + 1e-7 * np.arange(d) / d) / moments.outputs  # ties go to the first node
    least, waiting = np.full(d, np.inf), np.ones(d, bool)
    order, variances = np.empty(d, np.int64), np.empty(d)
    pivots = range(starts[d], p)
    for t in range(d):
        for c in pivots:
            if rank == len(L):
                q, rank = R.diagonal().copy(), 0
            if q[c] > 1e-12 * R[c, c]:
                L[rank] = (R[c] - L[:rank, c] @ L[:rank]) / np.sqrt(q[c])
                q = np.maximum(q - L[rank] ** 2, 1e-12 * R.diagonal())
                rank += 1
        np.minimum(
            least, np.add.reduceat(q[moments.targets], firsts) * scale, out=least, where=waiting
        )
        j = order[t] = least.argmin()
        variances[j] = least[j]
        least[j], waiting[j] = np.inf, False
        pivots = range(starts[j], starts[j + 1])
    variance = np.median(variances[score.pooled]) if score.equal_noise else 1.0
    return Start(order, score.constraints.required), float(variance)


def pruned(score: Gaussian, order: Ints) -> Start | None:
    """Each node with those that matter in its regression on all the nodes before it.

    This finds a node with so many parents that none of them stands out alone. It needs more rows
    than columns. The nodes that all the others explain best come last, unless the noise is equal:
    that is untrue there, and the given `order` stays.
    """
    moments = score.moments
    d, starts, p = moments.d, moments.starts, len(moments.C)
    if not p + 10 < moments.n or p > 2000:
        return None
    R = whitened(moments)
    R = R + np.diag(1e-9 * R.diagonal() + np.finfo(float).tiny)
    if not score.equal_noise:
        explained = np.add.reduceat(np.linalg.inv(R).diagonal(), starts[:-1]) / score.widths
        order = np.log(explained[:d]).round(4).argsort(kind="stable")
    place = np.full(moments.m, -1)
    place[order] = np.arange(d)
    columns = place[moments.owner].argsort(kind="stable")
    # A row of the inverse factor is a regression. The rows down to it give its standard errors.
    squares = np.tril(np.linalg.inv(np.linalg.cholesky(R[np.ix_(columns, columns)]))) ** 2
    r2 = squares / np.maximum(squares.cumsum(axis=0), np.finfo(float).tiny)
    back = columns.argsort()
    r2 = r2.T[np.ix_(back, back[: starts[d]])]
    r2 = np.add.reduceat(np.add.reduceat(r2, starts[:-1]), starts[:d], axis=1)
    coefficients = np.outer(score.widths, score.widths[:d])
    return Start(order, (moments.n - p) * r2 > coefficients * score.price / 2)


def shuffled(order: Ints, rng: np.random.Generator) -> Ints:
    """The order, with about 2 log d nodes in one another's places."""
    order = order.copy()
    some = rng.permutation(len(order))[: max(4, round(2 * np.log(len(order))))]
    order[some] = order[np.roll(some, 1)]
    return order


def obeying(order: Ints, required: Bools) -> Ints:
    """The order, with each node held back until its required parents have come."""
    d = len(order)
    if not required[:d].any():
        return order
    waits_for = required[np.ix_(order, order)]
    missing = waits_for.sum(0)
    ready, places = (missing == 0).nonzero()[0].tolist(), []
    while ready:
        places.append(heappop(ready))
        for child in waits_for[places[-1]].nonzero()[0]:
            missing[child] -= 1
            if not missing[child]:
                heappush(ready, child)
    return order[places]
