"""The inverse covariance, by which EM predicts a missing cell from the rest of its row."""

import numpy as np

from tearless.arrays import Floats, Ints

_RIDGE = 0.01  # Much more blurs close relations, and so invents links among their neighbours.
_FLOOR = 1e-9  # of a variance, in units near the column's spread
_MOST_PREDICTORS = 30
_PENALTY = (
    1.2  # times the log of the candidates. A predictor missed does more harm than a false one.
)


def precision(C: Floats, n: float) -> Floats:
    """The inverse of C or, where columns outnumber the n rows, of a sparse model of C."""
    if np.count_nonzero(C) == np.count_nonzero(C.diagonal()):
        return np.diag(1 / (C.diagonal() + _FLOOR))
    return _sparse(C, n) if len(C) > n else _dense(C, n)


def _dense(C: Floats, n: float) -> Floats:
    """With a ridge that fades as rows outnumber columns."""
    from scipy.linalg.lapack import dpotrf, dpotri

    ridged = C.copy()
    np.fill_diagonal(ridged, (1 + _RIDGE * (len(C) / n) ** 3) * C.diagonal() + _FLOOR)
    K: Floats = dpotri(dpotrf(ridged.T, overwrite_a=True)[0], overwrite_c=True)[0].T
    K += np.tril(K, -1).T
    return K


def _sparse(C: Floats, n: float) -> Floats:
    """Each column is regressed on a few of those before it, which keeps K positive definite.

    Given all other columns, a wide table's cell would be predicted perfectly, and wrongly.
    """
    variance = C.diagonal() + _FLOOR
    # The most correlated columns go first, whatever the table's order.
    order = np.argsort(-np.einsum("ij,ij,j->i", C, C, 1 / variance) / variance)
    K = np.zeros_like(C)
    for k, j in enumerate(order):
        S = _predictors(C, variance, j, order[:k], n)
        beta = np.linalg.solve(C[np.ix_(S, S)] + _FLOOR * np.eye(len(S)), C[S, j])
        row, both = np.append(-beta, 1.0), [*S, j]
        K[np.ix_(both, both)] += np.outer(row, row) / max(variance[j] - C[j, S] @ beta, _FLOOR)
    return K


def _predictors(C: Floats, variance: Floats, j: int, among: Ints, n: float) -> list[int]:
    """Forward selection, for as long as a column tells enough of j."""
    chosen: list[int] = []
    left, shared, own = variance[among], C[j, among], variance[j]
    most = min(_MOST_PREDICTORS, len(among), int(n / 4))
    L = np.empty((most, len(among)))  # the Cholesky factor, a row per chosen column
    bar = -np.expm1(-_PENALTY * np.log(len(among) + 1) / n)
    for k in range(most):
        gain = shared**2 / np.maximum(left, _FLOOR)
        if gain[best := gain.argmax()] <= bar * max(own, _FLOOR):
            break
        root = np.sqrt(max(left[best], _FLOOR))
        L[k] = (C[among[best], among] - L[:k, best] @ L[:k]) / root
        left, shared = left - L[k] ** 2, shared - L[k] * (shared[best] / root)
        own -= gain[best]
        shared[best] = 0.0
        chosen.append(int(among[best]))
    return chosen
