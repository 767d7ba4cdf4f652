"""Every column's regression on its parents, at once and from the second moments."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from tearless.arrays import Bools, Floats, cells
from tearless.table.moments import Moments
from tearless.table.panels import panels

_LEAST_NOISE = 1e-9  # of a column's variance


class Lines:
    """The q predicted columns, each on its parents' columns. `b` has all their coefficients.

    A category's indicator also follows those before it, so that all noises are independent.
    """

    def __init__(self, moments: Moments, parents: Bools) -> None:
        C, owner, columns = moments.C, moments.owner, moments.targets
        self.moments, self.parents, q = moments, parents, len(columns)
        mask = parents.T
        if moments.m < len(C):
            own = (owner[columns, None] == owner) & (np.arange(len(C)) < columns[:, None])
            mask = mask[np.ix_(owner[columns], owner)] | own
        self.targets, self.sources = cells(mask)
        sizes = np.bincount(self.targets, minlength=q)
        ends, rows = np.append(0, sizes.cumsum()), np.append(0, sizes[self.targets].cumsum())
        entries, places = np.empty(rows[-1]), np.empty(rows[-1], np.int64)
        for k in np.unique(sizes[sizes > 0]):  # The columns with k parents are one stack.
            slots = ends[:-1][sizes == k, None] + np.arange(k)
            P, block = self.sources[slots], rows[slots, None] + np.arange(k)
            entries[block] = np.linalg.inv(C[P[:, :, None], P[:, None]] * (1 + 1e-10 * np.eye(k)))
            places[block] = slots[:, None]
        count = ends[-1]
        self.inverse = csr_array((entries, places, rows), (count, count))
        self.total = csr_array((np.ones(count), np.arange(count), ends), (q, count))
        across = C[self.sources, columns[self.targets]]
        self.b, self.least = self.inverse @ across, _LEAST_NOISE * C.diagonal()[columns]
        self.v = np.maximum(C.diagonal()[columns] - self.total @ (self.b * across), self.least)

    def spread(self, b: Floats, U: Floats) -> Floats:
        """A U, where the rows times A are what lines with the coefficients b leave."""
        p, parts = len(self.moments.C), b * U[self.targets].T
        M = np.column_stack([0.0 - np.bincount(self.sources, part, p) for part in parts])
        M[self.moments.targets] += U
        return M

    def unexplained(self) -> csr_array:
        """p x p: from a row to its residuals, each of variance 1. Other columns are only scaled."""
        C, every, columns = self.moments.C, np.arange(len(self.moments.C)), self.moments.targets
        v = C.diagonal().copy()
        v[columns] = self.v
        rows = np.append(columns[self.targets], every)
        entries = np.append(-self.b, np.ones(len(C))) / np.sqrt(v[rows])
        return csr_array((entries, (rows, np.append(self.sources, every))), C.shape)

    @cached_property
    def correlations(self) -> Floats:
        """q x q, between the residuals."""
        R = np.vstack([r for _, _, r in self.correlations_in_parts()])
        targets = self.moments.targets
        return R if len(targets) == R.shape[1] else R[np.ix_(targets, targets)]

    def correlations_in_parts(self) -> Iterator[tuple[slice, slice, Floats]]:
        """Some of the d nodes, their columns, and how the residuals of those go with all p others.

        In the right DAG they are uncorrelated. All at once would take too much memory.
        """
        A, C, starts, d = self.unexplained(), self.moments.C, self.moments.starts, self.moments.d
        for part in panels(d, len(C) // 4):
            nodes = slice(part.start, min(part.stop, d))
            own = slice(starts[nodes.start], starts[nodes.stop])
            yield nodes, own, (A @ (A[own] @ C).T).T
