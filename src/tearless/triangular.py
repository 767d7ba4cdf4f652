"""Small Cholesky factors and their solves, in place, for kernels that make no arrays.

A factor L is a lower triangle with its diagonal inverted, so that solves only multiply.
"""

from math import sqrt

from tearless.arrays import Floats
from tearless.jit import bare_subroutine


@bare_subroutine
def cholesky(A: Floats) -> float:
    """Overwrite A with its factor. Returns the variance that the other columns leave the last."""
    left = 0.0
    for a in range(len(A)):
        for b in range(a + 1):
            left = A[a, b]
            for c in range(b):
                left -= A[a, c] * A[b, c]
            if b < a:
                A[a, b] = left * A[b, b]
            else:  # A regressor may be a sum of the others, or constant.
                A[a, a] = 1 / sqrt(max(left, 1e-12 * A[a, a] + 1e-14))
    return max(left, 0.0)


@bare_subroutine
def forward(L: Floats, x: Floats, k: int) -> float:
    """Overwrite the first k entries of x with u = L⁻¹ x. Returns u · u."""
    total = 0.0
    for a in range(k):
        entry = x[a]
        for b in range(a):
            entry -= L[a, b] * x[b]
        x[a] = entry * L[a, a]
        total += x[a] * x[a]
    return total


@bare_subroutine
def backward(L: Floats, x: Floats, k: int) -> None:
    """Overwrite the first k entries of x with L⁻ᵀ x."""
    for a in range(k - 1, -1, -1):
        entry = x[a] = x[a] * L[a, a]
        for b in range(a):
            x[b] -= L[a, b] * entry
