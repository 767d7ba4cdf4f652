"""Least squares on the context: each group's own level, and some columns."""

from typing import Any

import numpy as np

from tearless.arrays import Floats, Ints


def zeroed(X: Floats) -> Floats:
    """With 0 in each missing cell. If there is none it is X itself, and no copy."""
    return np.where(np.isnan(X), 0.0, X) if np.isnan(X.sum()) else X


def group_means(X: Floats, group: Ints, weight: Floats | None = None) -> Floats:
    """A row for each group, over the cells that are not missing."""
    from scipy.sparse import csc_array

    weight = np.ones(len(X)) if weight is None else weight
    members: Any = csc_array((weight, group, np.arange(len(X) + 1)), (group.max() + 1, len(X)))
    sums, totals = members @ X, members.sum(axis=1)[:, None]
    if np.isnan(sums).any():
        seen = ~np.isnan(X)
        sums, totals = members @ np.where(seen, X, 0.0), members @ seen
    return np.asarray(sums / totals.clip(1e-300))


class Projection:
    """Takes the groups' means, or else the mean, out of columns, and then what `add` was given."""

    def __init__(self, n: int, group: Ints | None = None, weight: Floats | None = None) -> None:
        self.group, self.weight = group, weight
        self.w = np.ones(n) if weight is None else weight / weight.mean()
        self.Q = np.empty((n, 0))  # orthonormal under the weights

    def rest(self, X: Floats) -> Floats:
        if self.group is None:
            X = X - self.w @ X / len(X)
        else:
            X = X - group_means(X, self.group, self.weight)[self.group]
        if self.Q.size:
            X -= self.Q @ (self._weighted(self.Q).T @ X)
        return X

    def new(self, B: Floats) -> Floats:
        """An orthonormal basis of what the columns B would add."""
        B = self.rest(B / np.sqrt(self.w @ (B * B)).clip(1e-300))
        values, vectors = np.linalg.eigh(self._weighted(B).T @ B)
        return np.asarray(B @ (vectors[:, values > 1e-10] / np.sqrt(values[values > 1e-10])))

    def add(self, B: Floats | None) -> "Projection":
        if B is not None and B.size:
            self.Q = np.hstack([self.Q, self.new(B)])
        return self

    def _weighted(self, B: Floats) -> Floats:
        return B if self.weight is None else B * self.w[:, None]
