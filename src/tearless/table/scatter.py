"""Sums of products, which add up over blocks of rows to their mean and covariance."""

from typing import NamedTuple

import numpy as np

from tearless.arrays import Floats
from tearless.table.panels import panels


class Scatter(NamedTuple):
    """The sums of products about the mean, of n rows."""

    n: int
    mean: Floats
    S: Floats

    @classmethod
    def of(cls, Z: Floats, centre: Floats | float = 0.0) -> "Scatter":
        """Of the rows `centre + Z`. A centre near their mean keeps the sums from cancelling."""
        shift = np.full(len(Z), 1 / len(Z)) @ Z
        return cls(len(Z), centre + shift, _add_outer(Z.T @ Z, shift, -len(Z)))

    def plus(self, other: "Scatter") -> "Scatter":
        n, step = self.n + other.n, other.mean - self.mean
        S = _add_outer(self.S + other.S, step, self.n * other.n / n)
        return Scatter(n, self.mean + step * (other.n / n), S)


def _add_outer(S: Floats, v: Floats, weight: float) -> Floats:
    for part in panels(*S.shape):
        S[part] += v[part, None] * v * weight
    return S
