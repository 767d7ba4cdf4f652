"""The problem that every inner solver sees: a loss, an l1 penalty, an h and the allowed edges."""

from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import NamedTuple

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.jit import kernel
from tearless.monitor import Monitor
from tearless.simd import LANES
from tearless.solvers.acyclicity import Acyclicity
from tearless.solvers.losses import Loss
from tearless.solvers.sparse import Sparse
from tearless.solvers.threads import Threads
from tearless.solvers.walks import sum_walks


class Edges(NamedTuple):
    """Which weights exist, and to which edge of the graph each belongs.

    A node may be several columns. Parents numbered d or more (lags, an intercept) are outside h.
    """

    parent_node: Ints  # p
    child_node: Ints  # q
    allowed: Bools  # d x m, child by parent
    required: Bools  # d x m. These bear no penalty, and h counts them however small they are.

    def by_column(self, by_node: Bools) -> Bools:
        return by_node.take(self.child_node, axis=0).take(self.parent_node, axis=1)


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

    def start(self, W0: Floats | None = None) -> Point:
        """The point at the allowed part of W0 (q x p), or at zero."""
        if W0 is None:
            return self.at(Sparse.of(np.broadcast_to(0.0, self.free.shape), self.free))
        return self.at_dense(W0)

    def at_dense(self, W: Floats, mu: float = 0.0) -> Point:
        return self.at(Sparse.of(W, (self.allowed & (W != 0)) | self.free), mu)

    def at(self, W: Sparse, mu: float = 0.0, ceiling: float = 1e100) -> Point:
        """Evaluate W. Past `ceiling` h may be reported as infinite, which saves finishing it."""
        d = len(self.edges.allowed)
        parent_node, child_node, _, required = self.edges
        starts, parents, A, norm, largest = _squares(*W, parent_node, child_node, required)
        series = self.h.series(d)
        # Dense products are several times quicker per entry, but at small d Python is not.
        if series is None or len(A) > 0.5 * d * d > 2000:
            with np.errstate(all="ignore"):
                h, E = self.h(Sparse(starts, parents, A).dense(d).T)
            E = np.ascontiguousarray(E)
        else:
            panels = -(-d // LANES)
            E, shares = np.empty((d, d)), np.empty(panels)
            # An error in E matters in proportion to μ. This holds h to about `tol` of its size.
            accuracy = min(500 * self.tol, 0.05), 50 * self.tol / (1 + mu) / (1 + largest)
            args = starts, parents, A, series, *accuracy, ceiling, E, shares
            self.threads.run(sum_walks, panels, 3 * d * (len(A) + d), *args)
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


@kernel
def _squares(
    starts: Ints,
    parents: Ints,
    w: Floats,
    parent_node: Ints,
    child_node: Ints,
    required: Bools,
) -> tuple[Ints, Ints, Floats, float, float]:
    """A = W∘W summed over each edge's weights, as sparse rows; the penalised |W|₁; and max A."""
    d = len(required)
    node_starts = np.empty(d + 1, np.int64)
    nodes, A = np.empty(len(w), np.int64), np.empty(len(w))
    slot = np.empty(d, np.int64)
    for i in range(d):
        slot[i] = -1
    size, norm, largest = 0, 0.0, 0.0
    for row in range(len(child_node)):
        j = child_node[row]
        if row == 0 or child_node[row - 1] != j:
            node_starts[j] = size
        for entry in range(starts[row], starts[row + 1]):
            i = parent_node[parents[entry]]
            if not required[j, i]:
                norm += abs(w[entry])
            if i < d and (w[entry] != 0 or required[j, i]):
                if slot[i] < node_starts[j]:
                    slot[i], nodes[size], A[size] = size, i, 1.0 if required[j, i] else 0.0
                    size += 1
                A[slot[i]] += w[entry] * w[entry]
                largest = max(largest, A[slot[i]])
    node_starts[d] = size
    return node_starts, nodes[:size], A[:size], norm, largest
