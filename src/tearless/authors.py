"""The call of the NOTEARS authors' program, for those who move over from it."""

from typing import Any

import numpy as np

from tearless.arrays import Floats
from tearless.errors import InputError
from tearless.learning import learn


def notears_linear(
    X: Any,
    lambda1: float,
    loss_type: str,
    max_iter: int = 100,
    h_tol: float = 1e-8,
    rho_max: float = 1e16,
    w_threshold: float = 0.3,
) -> Floats:
    """Published NOTEARS on the n x d matrix X. Returns the d x d weights, always a DAG."""
    try:
        matrix = np.asarray(X)
    except ValueError:
        raise InputError("X must be a matrix, with rows of one length.") from None
    graph = learn(
        matrix,
        published=True,
        lambda1=lambda1,
        loss=loss_type,
        max_iter=max_iter,
        h_tol=h_tol,
        rho_max=1e300 if rho_max == np.inf else rho_max,
        threshold=w_threshold,
        progress=False,
    )
    return graph.weights
