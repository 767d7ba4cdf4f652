"""A record's equations as arrays, ready to be run."""

import numpy as np

from tearless.arrays import Floats
from tearless.dag.equivalence import topological_order
from tearless.dag.record import Record
from tearless.errors import InputError


class System:
    """A state holds the q encoded columns now, then at each lag, along its last axis."""

    def __init__(self, graph: Record, purpose: str) -> None:
        if graph.model == "nonlinear":
            raise InputError(
                f"{purpose} needs equations, and a nonlinear graph keeps only its edges' strengths."
            )
        if graph.equations is None:
            raise InputError(f"{purpose} needs fitted weights. Refit the graph on its data first.")
        d = len(graph.columns)
        starts = np.cumsum([0, *(column.width for column in graph.columns)]).tolist()
        self.q: int = starts[-1]
        self.size = self.q * (graph.lags + 1)
        self.blocks = [slice(starts[j], starts[j + 1]) for j in range(d)]
        self.order = topological_order(d, map(graph.ends, graph.links))
        self.intercepts = np.array([b for each in graph.equations for b in each.intercept])
        self.variances = np.array([v for each in graph.equations for v in each.variance])

        inputs: list[list[int]] = [[] for _ in range(d)]
        weights: list[list[tuple[float, ...]]] = [[] for _ in range(d)]
        for edge in graph.links:
            first = starts[edge.source] + edge.lag * self.q
            rows = edge.coefficients or [(edge.weight,)]
            inputs[edge.target] += range(first, first + len(rows))
            weights[edge.target] += rows
        self._inputs = [np.array(each, dtype=np.int64) for each in inputs]
        self._weights = [
            np.array(each, dtype=float).reshape(-1, column.width)
            for each, column in zip(weights, graph.columns, strict=True)
        ]

    def drive(self, j: int, state: Floats) -> Floats:
        """What the parents of node j add to it."""
        total: Floats = state[..., self._inputs[j]] @ self._weights[j]
        return total

    def propagate(self, state: Floats) -> None:
        """Add its parents' part to each node, parents first."""
        for j in self.order:
            state[..., self.blocks[j]] += self.drive(j, state)

    def advance(self, state: Floats) -> None:
        """Let a step of time pass: the present becomes the first lag, and starts again from 0."""
        state[..., self.q :] = state[..., : -self.q]
        state[..., : self.q] = 0.0
