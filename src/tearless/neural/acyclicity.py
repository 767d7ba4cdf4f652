"""The acyclicity functions for PyTorch models: zero on a DAG, positive elsewhere.

Each takes weights of shape (..., d, d) and gives h of shape (...), on the same device and in the
same type. They are made of PyTorch operations, so derivatives of any order follow.
"""

import math

import torch
from torch import Tensor

from tearless.errors import InputError


def exp(W: Tensor) -> Tensor:
    """tr exp(W∘W) - d, of Zheng et al. (2018)."""
    A = _squared(W)
    # The corner of exp([[A, A], [0, 0]]) is exp(A) - I. Subtracting d would lose a small h.
    top = torch.cat([A, A], dim=-1)
    E = torch.linalg.matrix_exp(torch.cat([top, torch.zeros_like(top)], dim=-2))
    d = A.shape[-1]
    return _trace(E[..., :d, d:])


def poly(W: Tensor) -> Tensor:
    """tr (I + W∘W/d)^d - d, of Yu et al. (2019)."""
    A = _squared(W)
    d = A.shape[-1]
    P = B = A / d  # P is a power of I + B, less I
    for bit in f"{d:b}"[1:]:
        P = 2 * P + P @ P
        if bit == "1":
            P = P + B + P @ B
    return _trace(P)


def logdet(W: Tensor, s: float = 1.0) -> Tensor:
    """-log det(sI - W∘W) + d log s, of Bello et al. (2022).

    It is infinite where the spectral radius of W∘W reaches s.
    """
    if not 0 < s < math.inf:
        raise InputError(f"s must be a finite number above 0, not {s!r}.")
    A = _squared(W) / s
    I = torch.eye(A.shape[-1], dtype=A.dtype, device=A.device)
    # The determinant's sign cannot tell the domain: two strong cycles cancel in it.
    # The radius is below 1 just where (I - A) x = 1 has a positive solution.
    x, _ = torch.linalg.solve_ex(I - A.detach(), torch.ones_like(A[..., :1]))
    outside = ~((x > 0) & x.isfinite()).flatten(-2).all(-1)
    M = I - A.masked_fill(outside[..., None, None], 0)
    h: Tensor = -torch.linalg.slogdet(M).logabsdet
    return h.masked_fill(outside, math.inf)


def _squared(W: Tensor) -> Tensor:
    if not (isinstance(W, Tensor) and W.is_floating_point()):
        raise InputError("W must be a PyTorch tensor of floating-point numbers.")
    if W.ndim < 2 or W.shape[-1] != W.shape[-2] or W.shape[-1] == 0:
        raise InputError(f"W must be a square matrix or a batch of them, not {tuple(W.shape)}.")
    return W * W


def _trace(A: Tensor) -> Tensor:
    return A.diagonal(dim1=-2, dim2=-1).sum(-1)
