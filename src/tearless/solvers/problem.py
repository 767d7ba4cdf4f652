"""The problem that every inner solver sees: a loss, an l1 penalty, an h and the allowed edges."""

from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import NamedTuple

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.jit import bare_kernel
from tearless.monitor import Monitor
from tearless.solvers.acyclicity import Acyclicity
from tearless.solvers.losses import Loss
from tearless.solvers.sparse import Sparse
from tearless.solvers.threads import Threads
from tearless.solvers.walks import LANES, sum_walks


class Edges(NamedTuple):
    """Which weights exist, and to which edge of the graph each belongs.

    A node may be several columns. Parents numbered d or more (lags, an intercept) are outside h.
    """

    parent_node: Ints  # p
    child_node: Ints  # q
    allowed: Bools  # m x d, parent by child
    required: Bools  # m x d. These bear no penalty, and h counts them however small they are.

    def by_column(self, by_node: Bools) -> Bools:
        return by_node.T.take(self.child_node, axis=0).take(self.parent_node, axis=1)


class Point(NamedTuple):
    W: Sparse
    loss: float
    F: float
    h: float
    E: Floats
    mu: float = 0.0  # the weight on h under which W was found, if known

    def lagrangian(self, rho: float, alpha: float) -> float:
        return self.F + (alpha + 0.5 * rho * self.h) * self.h if self.h < inf else inf


@dataclass(frozen=True)
class Problem:
    loss: Loss
    h: Acyclicity
    lambda1: float
    edges: Edges
    tol: float = 1e-5  # A solve ends when a step gains less than this share of the loss,
    slack: float = 0.02  # or this share of the weighted h, which the next solve will upset anyway.
    monitor: Monitor = field(default_factory=Monitor)
    threads: Threads = field(default_factory=Threads)

    @cached_property
    def free(self) -> Bools:
        """q x p: the weights without a penalty, which stay stored even at zero."""
        return self.edges.by_column(self.edges.required)

    @cached_property
    def allowed(self) -> Bools:
        """q x p: the weights that may be other than zero."""
        return self.edges.by_column(self.edges.allowed)

    @cached_property
    def penalties(self) -> Floats:
        """λ for each allowed weight."""
        return np.where(self.free[self.allowed], 0.0, self.lambda1)

    def start(self, W0: Floats | None = None) -> Point:
        """The point at the allowed part of W0 (q x p), or at zero."""
        if W0 is not None or self.edges.required.any():
            return self.at_vector(np.zeros(len(self.penalties)) if W0 is None else W0[self.allowed])
        starts = np.zeros(len(self.edges.child_node) + 1, np.int64)
        return self.at(Sparse(starts, starts[:0], np.empty(0)))

    def vector(self, point: Point) -> Floats:
        """The point's allowed weights, as the solvers that know no sparsity take them."""
        return point.W.dense(self.allowed.shape[1])[self.allowed]

    def at_vector(self, w: Floats, mu: float = 0.0) -> Point:
        W = np.zeros(self.allowed.shape)
        W[self.allowed] = w
        return self.at(Sparse.of(W, (W != 0) | self.free), mu)

    def at(self, W: Sparse, mu: float = 0.0, ceiling: float = 1e100) -> Point:
        """Evaluate W. Past `ceiling` h may be reported as infinite, which saves finishing it."""
        parent_node, child_node, _, required = self.edges
        d, size = required.shape[1], len(W.values)
        starts, parents, A = np.empty(d + 1, np.int64), np.empty(size + d, np.int64), np.empty(size)
        norm, largest = _squares(*W, parent_node, child_node, required, starts, parents, A)
        series, size = self.h.series(d), int(starts[d])
        # Dense products are several times quicker per entry, but at small d Python is not.
        if series is None or size > 0.5 * d * d > 2000:
            with np.errstate(all="ignore"):
                h, E = self.h(Sparse(starts, parents[:size], A[:size]).dense(d).T)
            E = np.ascontiguousarray(E)
        else:
            panels = -(-d // LANES)
            E, shares = np.empty((d, d)), np.empty(panels)
            # An error in E matters in proportion to μ. This holds h to about `tol` of its size.
            accuracy = min(500 * self.tol, 0.05), 50 * self.tol / (1 + mu) / (1 + largest)
            # Single precision is twice as quick, where its digits and its range will do.
            squares = A[:size].astype(np.float32) if self.tol >= 1e-7 and largest < 1e3 else A
            args = starts, parents, squares, series, *accuracy, ceiling, E, shares
            self.threads.run(sum_walks, panels, d * (size + d), *args)
            h = sum(shares.tolist())
        loss = self.loss.value(W)
        return Point(W, loss, loss + self.lambda1 * norm, h if h < inf else inf, E, mu)

    def enough(self, point: Point, rho: float, alpha: float) -> float:
        """The gain of a Newton step under which a solve may end."""
        unit = self.loss.unit(point.loss)
        return max(self.tol * unit, self.slack * min((alpha + rho * point.h) * point.h, unit / 10))

    def gradient(self, point: Point, rho: float, alpha: float) -> Floats:
        """q x p: the gradient of the Lagrangian without its l1 penalty."""
        G, W = self.loss.gradient(point.W), point.W
        children = W.children
        i, j = self.edges.parent_node[W.parents], self.edges.child_node[children]
        in_h = i < len(point.E)
        slope = 2 * W.values[in_h] * point.E[j[in_h], i[in_h]]
        G[children[in_h], W.parents[in_h]] += (alpha + rho * point.h) * slope
        return G

    def stiffness(self, point: Point, mu: float) -> Floats:
        """q x p: about the diagonal of the Lagrangian's Hessian, and never zero."""
        basis, _, scale, row_weights = self.loss.quadratic(point.W)
        squares = basis.diagonal() if row_weights is None else row_weights @ (basis * basis).T
        diagonal = scale[:, None] * squares
        in_h = self.edges.parent_node < len(point.E)
        diagonal[:, in_h] += (
            2 * mu * point.E[self.edges.child_node][:, self.edges.parent_node[in_h]]
        )
        return np.where(diagonal > 0, diagonal, 1.0)


@bare_kernel
def _squares(
    starts: Ints,
    parents: Ints,
    w: Floats,
    parent_node: Ints,
    child_node: Ints,
    required: Bools,
    node_starts: Ints,
    nodes: Ints,
    A: Floats,
) -> tuple[float, float]:
    """Fill sparse rows with A = W∘W, summed over each edge's weights.

    Returns the penalised |W|₁, and max A. `nodes` has d entries to spare.
    """
    d, slot = required.shape[1], nodes[len(w) :]
    for i in range(d):
        slot[i] = -1
    size, begin, norm, largest = 0, 0, 0.0, 0.0
    for row in range(len(child_node)):
        j = np.uint64(child_node[row])
        if row == 0 or child_node[row - 1] != child_node[row]:
            node_starts[j] = begin = size
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            node = np.uint64(parent_node[np.uint64(parents[entry])])
            free, square = required[node, j], w[entry] * w[entry]
            norm += 0.0 if free else abs(w[entry])
            if node < np.uint64(d) and (w[entry] != 0 or free):
                if slot[node] < begin:
                    slot[node], square, size = size, square + free, size + 1
                else:
                    square += A[slot[node]]
                at = np.uint64(slot[node])
                nodes[at], A[at], largest = node, square, max(largest, square)
    node_starts[d] = size
    return norm, largest
