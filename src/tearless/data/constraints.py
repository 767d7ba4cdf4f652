"""Knowledge as the solvers see it."""

from typing import NamedTuple

import numpy as np

from tearless.arrays import Bools


class Constraints(NamedTuple):
    """m x d masks, parent by child. Required edges are allowed, and form no cycle."""

    allowed: Bools
    required: Bools

    @classmethod
    def none(cls, m: int, d: int) -> "Constraints":
        """Every edge is allowed but a node's own loop."""
        return cls(~np.eye(m, d, dtype=bool), np.zeros((m, d), dtype=bool))
