"""The solvers' matrices. Weights are sparse, so no step touches all d² of them."""

from typing import NamedTuple

import numpy as np

from tearless.arrays import Bools, Floats, Ints


class Sparse(NamedTuple):
    """Compressed rows, one per child: row j lists j's parents, so this is Wᵀ. Zeros may be stored.

    SciPy's class would do, but building one takes as long as a Newton step on 20 columns.
    """

    starts: Ints
    parents: Ints
    values: Floats

    @classmethod
    def of(cls, dense: Floats, stored: Bools) -> "Sparse":
        """The entries of `dense`, child by parent, that `stored` marks."""
        children, parents = np.divmod(np.flatnonzero(stored), stored.shape[1])
        starts = children.searchsorted(np.arange(len(stored) + 1))
        return cls(starts, parents, dense[children, parents])

    @property
    def children(self) -> Ints:
        """The row of each stored entry."""
        return np.arange(len(self.starts) - 1).repeat(self.starts[1:] - self.starts[:-1])

    def dense(self, width: int) -> Floats:
        """As an array, child by parent."""
        dense = np.zeros((len(self.starts) - 1, width))
        dense[self.children, self.parents] = self.values
        return dense
