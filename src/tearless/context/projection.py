"""Least squares on the context: each group's own level, and some columns."""

import numpy as np

from tearless.arrays import Floats, Ints


def group_means(X: Floats, group: Ints, weight: Floats | None = None) -> Floats:
    """A row for each group, over the cells that are not missing."""
    w = np.ones(len(X)) if weight is None else weight
    means = np.empty((group.max() + 1, X.shape[1]))
    for j, x in enumerate(X.T):
        own = np.where(np.isnan(x), 0.0, w)
        means[:, j] = np.bincount(group, own * np.nan_to_num(x))
        means[:, j] /= np.bincount(group, own).clip(1e-300)
    return means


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
        return X - self.Q @ (self.Q.T * self.w @ X) if self.Q.size else X

    def new(self, B: Floats) -> Floats:
        """An orthonormal basis of what the columns B would add."""
        B = self.rest(B / np.sqrt(self.w @ (B * B)).clip(1e-300))
        values, vectors = np.linalg.eigh(B.T * self.w @ B)
        return np.asarray(B @ (vectors[:, values > 1e-10] / np.sqrt(values[values > 1e-10])))

    def add(self, B: Floats | None) -> "Projection":
        if B is not None and B.size:
            self.Q = np.hstack([self.Q, self.new(B)])
        return self
