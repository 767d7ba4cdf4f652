"""The second moments, which are all that least squares needs of the rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tearless.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Moments:
    """Mean and covariance of p encoded columns, which form m nodes.

    Node i as a parent is the columns `starts[i]:starts[i + 1]`. Only the first d nodes are also
    children. The others are their lagged copies: node i at lag k is node k d + i. As a child,
    node j is its first `outputs[j]` columns: all of a category's indicators, but only the variable
    itself where the other columns are its basis functions.
    """

    n: float
    mean: Floats  # p
    C: Floats  # p x p, divided by n
    starts: Ints  # m + 1
    outputs: Ints  # d
    # m x m, symmetric, positive: the share of the n rows that is evidence on each pair of nodes.
    # None where no cell is missing, and no context has been taken out.
    seen: Floats | None = None
    # m: by how much each node's tails exceed a Gaussian's. Known once the table is standardised.
    kurtosis: Floats | None = None
    # m: the share of a Gaussian's variance that is left once it is cut into a node's levels.
    information: Floats | None = None

    @property
    def d(self) -> int:
        return len(self.outputs)

    @property
    def m(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def owner(self) -> Ints:
        """The node of each encoded column."""
        return np.arange(self.m).repeat(self.starts[1:] - self.starts[:-1])

    def precision(self, parents: Bools) -> Floats:
        """Of the Gaussian that a DAG fits: each family's precision, less that of its parents."""
        K, parts = np.zeros_like(self.C), [(1, self.owner >= self.d)]
        for j, own in enumerate(parents.T):
            parts += [(1, own[self.owner] | (self.owner == j)), (-1, own[self.owner])]
        for sign, columns in parts:
            block = np.ix_(columns, columns)
            K[block] += sign * np.linalg.inv(
                self.C[block] + np.diag(1e-7 * self.C[block].diagonal())
            )
        return K

    @cached_property
    def targets(self) -> Ints:
        """The encoded columns that are predicted, in order."""
        owner = self.owner[: self.starts[self.d]]
        return (np.arange(len(owner)) - self.starts[owner] < self.outputs[owner]).nonzero()[0]
