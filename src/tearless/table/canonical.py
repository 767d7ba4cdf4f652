"""An order of the columns that depends on the data alone, so that theirs changes nothing."""

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.table.moments import Moments

_TIE = 1e-9


def canonical_order(moments: Moments, rows: Floats | None = None) -> Ints:
    """The d nodes, those most correlated with all the others first.

    Units, signs, names and the labels of categories play no part. Second moments cannot tell two
    lone columns apart, nor the factors of a balanced design: there the encoded `rows` decide.
    """
    d, starts = moments.d, moments.starts
    R = whitened(moments)
    inverse = 1 / np.maximum(R.diagonal(), np.finfo(float).tiny)
    # Dividing comes first, as the square of a covariance may overflow.
    strength = np.add.reduceat(np.einsum("ij,j,ij->i", R, inverse, R) * inverse, starts[:-1])
    ranks = _ranks(np.diff(starts)[:d] - strength[:d])
    if rows is None or ranks.max() == d - 1:
        return ranks.argsort(kind="stable")
    shapes = np.zeros((d, 2))
    probe = np.sin(np.arange(len(rows)) ** 2.0) / np.sqrt(len(rows))
    for j in (np.bincount(ranks)[ranks] > 1).nonzero()[0]:
        block = slice(starts[j], starts[j + 1])
        Z = np.nan_to_num(rows[:, block] - moments.mean[block]) @ _whitener(moments.C[block, block])
        shapes[j] = np.mean(np.square(Z).sum(1) ** 2), np.square(probe @ Z).sum()
    return np.lexsort((_ranks(shapes[:, 1]), _ranks(shapes[:, 0]), ranks))


def whitened(moments: Moments) -> Floats:
    """C, with the columns within each group made orthonormal. A group's first keeps its meaning."""
    starts = moments.starts
    groups = (np.diff(starts) > 1).nonzero()[0]
    R = moments.C.copy() if len(groups) else moments.C
    for i in groups:
        block = slice(starts[i], starts[i + 1])
        T = _whitener(R[block, block])
        R[block] = T.T @ R[block]
        R[:, block] = R[:, block] @ T
    return R


def _whitener(C: Floats) -> Floats:
    ridge = np.diag(1e-12 * C.diagonal() + np.finfo(float).tiny)
    return np.asarray(np.linalg.inv(np.linalg.cholesky(C + ridge)).T, float)


def _ranks(values: Floats) -> Ints:
    """Dense ranks, in which values that differ by rounding error are equal."""
    order = values.argsort()
    ranks = np.zeros(len(values), np.int64)
    ranks[order[1:]] = (np.diff(values[order]) > _TIE).cumsum()
    return ranks
