"""The smooth part of the score. Each loss gives its value, its gradient and a quadratic model.

There are p encoded columns, of which q are predicted. Matrices here are q x p, child by parent.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.families import response
from tearless.jit import kernel
from tearless.solvers.sparse import Sparse


class Quadratic(NamedTuple):
    """Near W, child j's part of the loss is scale[j] (wᵀH w/2 - linear[j]·w) plus a constant.

    H is `basis` itself, or basis diag(row_weights[j]) basisᵀ where the rows are weighted.
    """

    basis: Floats
    linear: Floats
    scale: Floats
    row_weights: Floats | None = None


class Loss(Protocol):
    def value(self, W: Sparse) -> float: ...
    def gradient(self, W: Sparse) -> Floats: ...
    def quadratic(self, W: Sparse) -> Quadratic: ...

    def unit(self, value: float) -> float:
        """The size against which a change of the loss counts as small."""


@kernel
def _residual_variances(
    starts: Ints, parents: Ints, w: Floats, C: Floats, targets: Ints, shrink: float
) -> Floats:
    v = np.empty(len(targets))
    for j in range(len(targets)):
        t = targets[j]
        fitted = explained = 0.0
        for a in range(starts[j], starts[j + 1]):
            i = np.uint64(parents[a])
            half = 0.5 * C[i, i] * w[a]
            for b in range(np.uint64(starts[j]), np.uint64(a)):
                half += C[i, np.uint64(parents[b])] * w[b]
            fitted += 2 * half * w[a]
            explained += C[t, i] * w[a]
        v[j] = max(C[t, t] - 2 * explained + (1 + shrink) * fitted, 0.0)
    return v


class LeastSquares:
    """‖X - XW‖²/2n from the second moments C, plus `shrink` times ‖XW‖²/2n."""

    def __init__(self, C: Floats, targets: Ints, shrink: float = 0.0) -> None:
        self.C, self.targets, self.shrink = C, targets, shrink
        linear = C if len(targets) == len(C) else C[targets]
        scale = np.full(len(targets), 1.0 + shrink)
        self._model = Quadratic(C, linear / (1 + shrink) if shrink else linear, scale)

    def variances(self, W: Sparse) -> Floats:
        return _residual_variances(*W, self.C, self.targets, self.shrink)

    def value(self, W: Sparse) -> float:
        return 0.5 * float(np.add.reduce(self.variances(W)))

    def gradient(self, W: Sparse) -> Floats:
        return (1 + self.shrink) * (W.dense(len(self.C)) @ self.C - self._model.linear)

    def quadratic(self, W: Sparse) -> Quadratic:
        return self._model

    def unit(self, value: float) -> float:
        return value


@dataclass(frozen=True)
class GaussianLikelihood:
    """GOLEM's score: the Gaussian likelihood of a graph that may have cycles.

    ½ Σ log v_j - log |det(I - W)|, where v_j is each residual variance, or their sum if `equal`.
    """

    squares: LeastSquares
    equal: bool

    def value(self, W: Sparse) -> float:
        if self.equal:
            v = self.squares.variances(W)
            fit = len(v) * np.log(max(v.sum(), 1e-300))
        else:
            fit = np.log(self._variances(W)).sum()
        return float(0.5 * fit - np.linalg.slogdet(self._unmixing(W))[1])

    def gradient(self, W: Sparse) -> Floats:
        return self.squares.gradient(W) / self._variances(W)[:, None] + self._volume_gradient(W)

    def quadratic(self, W: Sparse) -> Quadratic:
        C, linear, *_ = self.squares.quadratic(W)
        v = self._variances(W)
        return Quadratic(C, linear - v[:, None] * self._volume_gradient(W), 1 / v)

    def unit(self, value: float) -> float:
        return len(self.squares.targets) / 2

    def _variances(self, W: Sparse) -> Floats:
        # The floor keeps a column that others predict exactly from an infinite likelihood.
        floor = 1e-10 * self.squares.C.diagonal()[self.squares.targets] + 1e-300
        v = np.maximum(self.squares.variances(W), floor)
        return np.full_like(v, v.mean()) if self.equal else v

    def _unmixing(self, W: Sparse) -> Floats:
        targets = self.squares.targets
        return np.eye(len(targets)) - W.dense(len(self.squares.C))[:, targets]

    def _volume_gradient(self, W: Sparse) -> Floats:
        G = np.zeros((len(self.squares.targets), len(self.squares.C)))
        G[:, self.squares.targets] = np.linalg.inv(self._unmixing(W)).T
        return G


class ExponentialFamily:
    """The logistic or the Poisson loss: Σ (A(η) - xη)/n with η = XW. X is p x n here."""

    def __init__(self, family: str, X: Floats, targets: Ints) -> None:
        self.family, self.X, self.observed = family, X, X[targets]
        self._last: tuple[Sparse, tuple[Floats, Floats, Floats, Floats]] | None = None

    def value(self, W: Sparse) -> float:
        eta, A, _, _ = self._response(W)
        return float(A.sum() - np.vdot(self.observed, eta)) / len(eta[0])

    def gradient(self, W: Sparse) -> Floats:
        _, _, mean, _ = self._response(W)
        return (mean - self.observed) @ self.X.T / len(mean[0])

    def quadratic(self, W: Sparse) -> Quadratic:
        eta, _, mean, variance = self._response(W)
        variance = variance + 1e-9  # Perfectly predicted rows would leave H singular.
        linear = (variance * eta + self.observed - mean) @ self.X.T
        return Quadratic(self.X, linear, np.full(len(eta), 1 / eta.shape[1]), variance)

    def unit(self, value: float) -> float:
        return len(self.observed) / 2

    def _response(self, W: Sparse) -> tuple[Floats, Floats, Floats, Floats]:
        """η, A, the mean and the variance. Solvers ask for the gradient where they last looked."""
        if self._last is None or self._last[0] is not W:
            eta = W.dense(len(self.X)) @ self.X
            self._last = W, (eta, *response(eta, self.family))
        return self._last[1]
