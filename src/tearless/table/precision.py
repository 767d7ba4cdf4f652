"""The inverse covariance, by which EM predicts a missing cell from the rest of its row."""

from math import expm1, log

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.jit import bare_kernel

_RIDGE = 0.01  # Much more blurs close relations, and so invents links among their neighbours.
_FLOOR = 1e-9  # of a variance, in units near the column's spread
_MOST_PREDICTORS = 30
# Times the log of the candidates. A predictor missed does more harm than a false one.
_PENALTY = 1.2


def precision(C: Floats, n: float) -> Floats:
    """The inverse of C or, where columns outnumber the n rows, of a sparse model of C."""
    if np.count_nonzero(C) == np.count_nonzero(C.diagonal()):
        return np.diag(1 / (C.diagonal() + _FLOOR))
    return _sparse(C, n) if len(C) > n else _dense(C, n)


def inverse(C: Floats) -> Floats:
    """Of a positive definite matrix, which is overwritten."""
    from scipy.linalg.lapack import dpotrf, dpotri

    K: Floats = dpotri(dpotrf(C.T, overwrite_a=True)[0], overwrite_c=True)[0].T
    K += np.tril(K, -1).T
    return K


def _dense(C: Floats, n: float) -> Floats:
    """With a ridge that fades as rows outnumber columns."""
    ridged = C.copy()
    np.fill_diagonal(ridged, (1 + _RIDGE * (len(C) / n) ** 3) * C.diagonal() + _FLOOR)
    return inverse(ridged)


def _sparse(C: Floats, n: float) -> Floats:
    """Each column is regressed on a few of those before it, which keeps K positive definite.

    Given all other columns, a wide table's cell would be predicted perfectly, and wrongly.
    """
    variance = C.diagonal() + _FLOOR
    # The most correlated columns go first, whatever the table's order.
    order = np.argsort(-np.einsum("ij,ij,j->i", C, C, 1 / variance) / variance)
    C, K = C[np.ix_(order, order)], np.zeros(C.shape)
    most = min(_MOST_PREDICTORS, int(n / 4))
    L, chosen = np.empty((most, len(C))), np.empty(most, np.int64)
    variance = variance[order]
    for j in range(len(C)):
        bar = -expm1(-_PENALTY * log(j + 1) / n)
        S = chosen[: _select(C, variance[:j].copy(), C[j, :j].copy(), variance[j], bar, L, chosen)]
        beta = np.linalg.solve(C[S[:, None], S] + _FLOOR * np.eye(len(S)), C[j, S])
        row, both = np.append(-beta, 1.0), order[np.append(S, j)]
        K[both[:, None], both] += row[:, None] * row / max(variance[j] - C[j, S] @ beta, _FLOOR)
    return K


@bare_kernel
def _select(
    C: Floats, left: Floats, shared: Floats, own: float, bar: float, L: Floats, chosen: Ints
) -> int:
    """Forward selection among C's first columns, while one explains a share `bar` of the target.

    Given those chosen, `left` is their variances, `own` the target's, and `shared` the covariances
    between the two. L gets a row of the Cholesky factor for each. Returns how many were chosen.
    """
    for k in range(len(chosen)):
        best, gain = -1, bar * max(own, _FLOOR)
        for i in range(len(left)):
            if shared[i] ** 2 > gain * max(left[i], _FLOOR):
                best, gain = i, shared[i] ** 2 / max(left[i], _FLOOR)
        if best < 0:
            return k
        root, new = np.sqrt(max(left[best], _FLOOR)), L[k]
        for i in range(len(left)):
            new[i] = C[best, i] / root
        for a in range(k):
            factor, old = L[a, best] / root, L[a]
            for i in range(len(left)):
                new[i] -= factor * old[i]
        factor = shared[best] / root
        for i in range(len(left)):
            left[i] -= new[i] ** 2
            shared[i] -= new[i] * factor
        own, shared[best], chosen[k] = own - gain, 0.0, best
    return len(chosen)
