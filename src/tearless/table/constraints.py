"""Knowledge as the solvers see it."""

from typing import NamedTuple

import numpy as np

from tearless.arrays import Bools, Ints
from tearless.table.panels import taken
from tearless.table.table import node_order


class Constraints(NamedTuple):
    """m x d masks, parent by child. Required edges are allowed, and form no cycle."""

    allowed: Bools
    required: Bools

    @classmethod
    def none(cls, m: int, d: int) -> "Constraints":
        """Every edge is allowed but a node's own loop."""
        return cls(~np.eye(m, d, dtype=bool), np.zeros((m, d), dtype=bool))

    def permuted(self, order: Ints) -> "Constraints":
        """The constraints on a table whose node k is node `order[k]` of this one's."""
        parents = node_order(np.asarray(order), *self.allowed.shape)
        allowed, required = (taken(mask, parents, order) for mask in self)
        return Constraints(allowed, required)
