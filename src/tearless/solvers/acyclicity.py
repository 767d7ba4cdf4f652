"""The functions h that are zero exactly on DAGs.

Each is a function of A = W∘W. Its derivative comes as E with E[j, i] = ∂h/∂A[i, j], which sums the
walks from j to i: those that an edge i -> j would close into a cycle. Then ∇h(W) = 2 W∘Eᵀ.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, factorial, inf, log2
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from tearless.arrays import Floats
from tearless.errors import InputError, unknown
from tearless.options.declare import number


class Acyclicity(Protocol):
    def __call__(self, A: Floats) -> tuple[float, Floats]:
        """h and E for a dense A. Outside h's domain, or on overflow, h is not finite."""

    def series(self, d: int) -> tuple[float, float, float] | None:
        """(T_0, a, b) of the same function as a sum over walks (see `walks`), if it is one."""


class Exponential:
    """h = tr exp(A) - d (Zheng et al. 2018)."""

    def __call__(self, A: Floats) -> tuple[float, Floats]:
        # Carrying P = exp(A) - I avoids every subtraction, so h keeps its accuracy near zero.
        norm = A.sum(axis=0).max()
        squarings = ceil(log2(2 * norm)) if 0.5 < norm < inf else 0
        if np.vdot(A, A.T) < 1e-6 * norm**2:  # h may rest on long cycles, which need more of them.
            squarings = max(squarings, len(A).bit_length() - 1)
        A = A * 0.5**squarings
        A2 = A @ A
        A3 = A2 @ A
        P = A / factorial(13) + A2 / factorial(14) + A3 / factorial(15)
        for k in (9, 6, 3, 0):  # Taylor's series, three terms to a product
            P = P @ A3 + A / factorial(k + 1) + A2 / factorial(k + 2) + A3 / factorial(k + 3)
        for _ in range(squarings):
            P = P @ P + 2 * P
        return float(P.trace()), P + np.eye(len(A))

    def series(self, d: int) -> tuple[float, float, float]:
        return 1.0, 1.0, 0.0


class Polynomial:
    """h = tr (I + A/d)^d - d (Yu et al. 2019)."""

    def __call__(self, A: Floats) -> tuple[float, Floats]:
        d = len(A)
        B, P = A / d, np.zeros_like(A)  # P is the power less I, as above
        for bit in f"{d - 1:b}":
            P = P @ P + 2 * P
            if bit == "1":
                P = P @ B + P + B
        return float(np.vdot(P, B.T) + P.trace() + B.trace()), P + np.eye(d)

    def series(self, d: int) -> tuple[float, float, float]:
        return 1.0, 1.0, -1 / d


@dataclass(frozen=True)
class LogDet:
    """h = d log s - log det(sI - A), where A's spectral radius is under s (Bello et al. 2022)."""

    s: float = 1.0

    def __call__(self, A: Floats) -> tuple[float, Floats]:
        M = np.eye(len(A)) - A / self.s
        sign, log_det = np.linalg.slogdet(M)
        E = np.linalg.inv(M) if sign > 0 else -M
        # M is inside the domain exactly if it maps some positive vector to a positive one.
        inside = sign > 0 and E.sum(axis=1).min() > 0
        return (abs(float(log_det)) if inside else inf), np.maximum(E, 0) / self.s

    def series(self, d: int) -> tuple[float, float, float]:
        return 1 / self.s, 0.0, 1 / self.s


@dataclass(frozen=True)
class Custom:
    """The user's `function(W) -> (h, gradient)`, which must depend on the sizes of W only."""

    function: Callable[[Floats], tuple[float, Floats]]

    def __call__(self, A: Floats) -> tuple[float, Floats]:
        W = np.sqrt(A + 1e-100)  # The gradient at zero would not tell E.
        result: Any = self.function(W.copy())
        try:
            h, gradient = float(result[0]), np.asarray(result[1], float).reshape(W.shape)
        except (TypeError, ValueError, IndexError):
            raise InputError("h must return its value and its gradient, a matrix like W.") from None
        if not A.any() and not np.isfinite(h + gradient.sum()):
            raise InputError("h and its gradient must be finite at the empty graph.")
        return max(h, 0.0), np.maximum(gradient / (2 * W), 0).T

    def series(self, d: int) -> None:
        return None


def chosen(h: Any, s: float = 1.0) -> Acyclicity:
    """The acyclicity function that the user named or passed."""
    if callable(h):
        return Custom(h)
    named: dict[str, Acyclicity] = {"exp": Exponential(), "poly": Polynomial(), "logdet": LogDet(s)}
    if not isinstance(h, str) or h not in named:
        raise unknown("acyclicity function", h, named)
    return named[h]


def acyclicity(W: ArrayLike, kind: str = "exp", s: float = 1.0) -> tuple[float, Floats]:
    """h(W), which is zero exactly if the weighted graph W is a DAG, and its gradient.

    `kind` is "exp" for tr exp(W∘W) - d, "poly" for tr (I + W∘W/d)^d - d, or "logdet" for
    d log s - log det(sI - W∘W). Where h overflows, or W is outside the domain of "logdet", h is
    infinite, and so is the gradient on the cycles at fault. Neither is ever NaN.
    """
    from scipy.sparse.csgraph import connected_components

    number(strict=True)("s", s)
    function, W = chosen(kind, s), square_matrix("W", W)
    h, gradient = 0.0, np.zeros_like(W)
    # Only edges on a cycle count. Leaving the others out keeps their products from overflowing.
    _, component = connected_components(W != 0, connection="strong")
    cyclic = np.where(component[:, None] == component, W, 0.0)
    if cyclic.any():
        with np.errstate(all="ignore"):
            h, E = function(cyclic * cyclic)
            slope = np.where(np.isnan(E), inf, E).T if h < inf else inf
            np.multiply(2 * cyclic, slope, out=gradient, where=cyclic != 0)
    return (h if h < inf else inf), gradient


def square_matrix(name: str, value: ArrayLike) -> Floats:
    """`value` as a finite square matrix, or a refusal that calls it `name`."""
    try:
        W = np.asarray(value, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a matrix of numbers.") from None
    if W.ndim != 2 or W.shape[0] != W.shape[1] or not W.size:
        raise InputError(f"{name} must be a square matrix, not of shape {W.shape}.")
    if not np.isfinite(W).all():
        raise InputError(f"{name} holds values that are not finite.")
    return W
