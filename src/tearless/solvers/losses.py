"""The smooth part of the score. Each loss gives its value, its gradient and a quadratic model.

There are p encoded columns, of which q are predicted. Matrices here are q x p, child by parent.
"""

from dataclasses import dataclass
from math import factorial, log
from typing import NamedTuple, Protocol

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.families import MAX_EXPONENT
from tearless.jit import bare_kernel, bare_subroutine
from tearless.solvers.sparse import Sparse


class Quadratic(NamedTuple):
    """Near W, child j's part of the loss is scale[j] (wᵀH w/2 - linear[j]·w) plus a constant.

    H is `basis` itself. Where the rows are weighted, H is basis diag(row_weights[j]) basisᵀ, and
    w stands for the step from W, so that `linear` shows the way down without a pass over the rows.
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


@bare_kernel
def _residual_variances(
    starts: Ints, parents: Ints, w: Floats, C: Floats, targets: Ints, shrink: float, v: Floats
) -> float:
    """Fill v, and return its sum."""
    total = 0.0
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
        total += v[j]
    return total


class LeastSquares:
    """‖X - XW‖²/2n from the second moments C, plus `shrink` times ‖XW‖²/2n."""

    def __init__(self, C: Floats, targets: Ints, shrink: float = 0.0) -> None:
        self.C, self.targets, self.shrink = C, targets, shrink
        linear = C if len(targets) == len(C) else C[targets]
        scale = np.full(len(targets), 1.0 + shrink)
        self._variances = np.empty(len(targets))
        self._model = Quadratic(C, linear / (1 + shrink) if shrink else linear, scale)

    def variances(self, W: Sparse) -> Floats:
        self.value(W)
        return self._variances.copy()

    def value(self, W: Sparse) -> float:
        return 0.5 * _residual_variances(*W, self.C, self.targets, self.shrink, self._variances)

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
        self.logistic, self.X, self.targets = family == "logistic", X, targets
        # These belong to the last W, because solvers ask for the gradient where they last looked.
        self._residuals, self._variances = np.empty((2, len(targets), X.shape[1]))
        self._last: Sparse | None = None
        self._total = 0.0

    def value(self, W: Sparse) -> float:
        if self._last is not W:
            rows = self._residuals, self._variances
            self._last, self._total = W, _respond(*W, self.X, self.targets, self.logistic, *rows)
        return self._total / len(self.X[0])

    def gradient(self, W: Sparse) -> Floats:
        return self.quadratic(W).linear / -len(self.X[0])

    def quadratic(self, W: Sparse) -> Quadratic:
        self.value(W)
        scale = np.full(len(self.targets), 1 / len(self.X[0]))
        return Quadratic(self.X, self._residuals @ self.X.T, scale, self._variances)

    def unit(self, value: float) -> float:
        return len(self.targets) / 2


@bare_kernel
def _respond(
    starts: Ints,
    parents: Ints,
    w: Floats,
    X: Floats,
    targets: Ints,
    logistic: bool,
    residuals: Floats,
    variances: Floats,
) -> float:
    """Σ A(η) - xη, with each cell's residual and variance: `families.response` in one pass."""
    total, n = 0.0, X.shape[1]
    for j in range(len(targets)):
        for first in range(0, n, _BLOCK):
            block = slice(first, first + _BLOCK)
            x, etas, variance = X[targets[j], block], residuals[j, block], variances[j, block]
            for row in range(len(x)):
                etas[row] = 0.0
            for entry in range(starts[j], starts[j + 1]):
                weight, parent = w[entry], X[parents[entry], block]
                for row in range(len(x)):
                    etas[row] += weight * parent[row]
            product = 1.0  # of the 1 + odds, so that a block takes one logarithm
            for row in range(len(x)):
                eta = etas[row]
                odds = _exp(-abs(eta) if logistic else eta)
                A = mean = spread = odds
                if logistic:
                    likelier = 1 / (1 + odds)
                    A, mean = (eta, likelier) if eta > 0 else (0.0, odds * likelier)
                    spread = odds * likelier * likelier
                    product *= 1 + odds
                total += A - x[row] * eta
                # Perfectly predicted rows would leave H singular.
                etas[row], variance[row] = x[row] - mean, spread + 1e-9
            total += log(product)
    return total


_BLOCK = 1000  # rows, for a product under 2¹⁰⁰⁰
_TAYLOR = tuple(1 / factorial(k) for k in range(13, -1, -1))


@bare_subroutine
def _exp(x: float) -> float:
    """exp(x) as 2ᵏ exp(x - k log 2). A call to the C library would not vectorise."""
    x = min(max(x, -MAX_EXPONENT), MAX_EXPONENT)
    k = np.floor(x / log(2) + 0.5)
    x, series = x - k * log(2), 0.0
    for coefficient in _TAYLOR:
        series = series * x + coefficient
    return series * np.int64((np.int32(k) + 1023) << 52).view(np.float64)
