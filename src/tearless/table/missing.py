"""Moments from rows, in one pass if they are complete and by EM where cells are missing.

EM finds the Gaussian estimate of greatest likelihood, which is sound when cells are missing at
random. Sums are taken about a fixed centre and in units near each column's spread, so that they
can be added over blocks with neither cancellation nor overflow.
"""

from collections.abc import Callable, Iterable
from functools import partial, reduce
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.jit import bare_kernel
from tearless.monitor import Monitor
from tearless.table.extent import Extent
from tearless.table.moments import Moments
from tearless.table.panels import block_rows, panels
from tearless.table.precision import inverse, precision
from tearless.table.scatter import Scatter

# Applies a function to each block of a table's encoded rows. Its results add up by `plus`.
RowPass = Callable[[Callable[[Floats], Any]], Iterable[Any]]

_TOLERANCE = 0.05  # standard errors
_MOST_STEPS = 200
_MOST_SPARSE_STEPS = 25  # A wide table's model never quite settles, as its predictors take turns.
_MOST_WORK = 1e11  # multiplications, past which EM takes no more than a few steps
_ENOUGH = 30  # rows a column, for an estimate to start from
_WIDE = 24  # columns that are missing together, from which on their rows are completed together
_BATCH = 2e8  # multiplications between returns to Python


class _Gaussian(NamedTuple):
    """A row is `centre + unit * z`, where z has this mean and covariance."""

    centre: Floats
    unit: Floats
    mean: Floats
    C: Floats


def estimate(
    rows: Floats,
    starts: Ints,
    outputs: Ints,
    *,
    extent: Extent | None = None,
    whole: RowPass | None = None,
    complete: bool = False,
    monitor: Monitor | None = None,
) -> Moments:
    """The moments of `rows` or, if these are only a sample, of the `whole` table.

    `extent` is that of `rows`, if it is at hand. `complete` vouches for the whole.
    """
    extent = extent or Extent.of(rows)
    unit = np.ldexp(1.0, np.frexp(extent.spread)[1])  # Powers of two round nothing.
    centre, n, seen = extent.mean, len(rows), None
    each = whole or _pass_over(rows)
    if not (complete or (whole is None and extent.present.min() == n)):
        n, seen = _overlap(each, starts)
    if seen is None:
        n, mean, C = _added(each(partial(_sums, centre, unit)))
    else:
        squares = (np.square((rows[part] - centre) / unit) for part in panels(*rows.shape))
        variance = np.sum([np.nansum(part, axis=0) for part in squares], axis=0)
        C = np.diag(np.where(variance > 0, variance / extent.present.clip(1, len(rows)), 1.0))
        model = _Gaussian(centre, unit, np.zeros(len(unit)), C)
        monitor = monitor or Monitor()
        # Steps on a part of the rows are cheap, and leave the whole only a few to take.
        parts = [rows[::8]] * bool(len(rows) * seen.min() > 8 * _ENOUGH * len(C))
        for part in parts + [rows] * bool(whole):
            model = _maximised(model, _pass_over(part), len(part), seen, monitor)
        fixed = None
        if not whole and n > len(C) and 2 * (gappy := np.isnan(rows).any(axis=1)).sum() < n:
            # The complete rows add the same at every step.
            fixed = reduce(Scatter.plus, _pass_over(rows[~gappy])(partial(_sums, centre, unit)))
            each = _pass_over(rows[gappy])
        _, _, mean, C = _maximised(model, each, n, seen, monitor, fixed)
    with np.errstate(over="ignore"):  # The reader refuses a variance that overflows.
        C *= unit
        C *= unit[:, None]
    return Moments(n, centre + unit * mean, C, starts, outputs, seen)


def conditional_means(rows: Floats, moments: Moments) -> Floats:
    """The rows, with each missing cell at its mean given the rest of its row."""
    unit = np.sqrt(moments.C.diagonal())
    unit[unit == 0] = 1.0
    K = precision(moments.C / unit / unit[:, None], moments.n)
    Z, _ = completed(moments.mean, unit, K, rows)
    return np.where(np.isnan(rows), moments.mean + unit * Z, rows)


def expected_moments(rows: Floats, mean: Floats, K: Floats) -> tuple[Floats, Floats]:
    """The mean and covariance of rows whose missing cells follow this mean and precision."""
    _, shift, C = _added(_pass_over(rows)(partial(_expected_sums, mean, np.ones(len(K)), K)))
    return mean + shift, C


def _pass_over(rows: Floats) -> RowPass:
    step = block_rows(rows.shape[1])
    return lambda function: (function(rows[k : k + step]) for k in range(0, len(rows), step))


def _maximised(
    model: _Gaussian,
    each: RowPass,
    n: int,
    seen: Floats,
    monitor: Monitor,
    fixed: Scatter | None = None,
) -> _Gaussian:
    """EM from `model`, on the rows of `each` and on complete ones whose sums are `fixed`."""
    centre, unit, mean, C = model
    p, absent = len(C), 1 - seen.diagonal().mean()
    work = p**3 + n * (2 * p**2 + (p * absent) ** 3)
    least = 4 if absent > 1e-4 else 1  # A handful of cells is not worth inverting a huge matrix.
    if p > n and absent < 0.01:  # The sparse model of a wide table places so few in one step.
        least = min(least, 2)
    most = _MOST_SPARSE_STEPS if p > n else _MOST_STEPS
    before, tolerance = np.full(p, np.inf), _TOLERANCE / np.sqrt(n)
    for step in range(int(np.clip(_MOST_WORK / work, least, most))):
        monitor.report("Estimating missing cells", f"step {step + 1}")
        K, old = precision(C, n), C
        sums = each(partial(_expected_sums, centre + unit * mean, unit, K))
        _, shift, C = _added(chain(sums, [fixed._replace(mean=fixed.mean - mean)] if fixed else []))
        mean = mean + shift
        # A variance given all other columns can be tiny, so it is judged relative to itself.
        spread, given_rest = np.sqrt(C.diagonal() + 1e-9), np.log(K.diagonal())
        if monitor.expired() or (
            abs(given_rest - before).max() < tolerance
            and abs((C - old) / spread / spread[:, None]).max() < tolerance
        ):
            break
        before = given_rest
    return _Gaussian(centre, unit, mean, C)


def _sums(centre: Floats, unit: Floats, rows: Floats) -> Scatter:
    Z = rows - centre
    Z /= unit
    return Scatter.of(Z)


def _expected_sums(centre: Floats, unit: Floats, K: Floats, rows: Floats) -> Scatter:
    Z, uncertainty = completed(centre, unit, K, rows)
    n, mean, S = Scatter.of(Z)
    S += uncertainty
    return Scatter(n, mean, S)


def _added(sums: Iterable[Scatter]) -> tuple[int, Floats, Floats]:
    """The count, mean and covariance behind the blocks' sums."""
    n, mean, C = reduce(Scatter.plus, sums)
    C /= n
    return n, mean, C


class _Overlap(NamedTuple):
    n: int
    complete: int  # rows
    together: Floats  # how many other rows hold each pair of nodes

    @classmethod
    def of(cls, firsts: Ints, rows: Floats) -> "_Overlap":
        present = (~np.isnan(rows)).take(firsts, 1)
        others = present[~present.all(axis=1)].astype(np.float32)  # exact for a block's counts
        return cls(len(rows), len(rows) - len(others), (others.T @ others).astype(np.float64))

    def plus(self, other: "_Overlap") -> "_Overlap":
        return _Overlap(
            self.n + other.n, self.complete + other.complete, self.together + other.together
        )


def _overlap(each: RowPass, starts: Ints) -> tuple[int, Floats | None]:
    """The number of rows, and the share that holds each pair of nodes unless all do."""
    n, complete, together = reduce(_Overlap.plus, each(partial(_Overlap.of, starts[:-1])))
    if complete == n:
        return n, None
    together += complete
    # A pair that is never seen together gets a sliver, as its cost is divided by this.
    np.maximum(together, 1e-3, out=together)
    together /= n
    return n, together


def completed(centre: Floats, unit: Floats, K: Floats, rows: Floats) -> tuple[Floats, Floats]:
    """The scaled rows at their conditional means, and the sum of the conditional covariances."""
    Z, uncertainty = np.subtract(rows, centre, order="C"), np.zeros(K.shape)
    Z *= 1 / unit
    blank = np.isnan(Z)
    if (most := _most(blank)) < _WIDE or not (runs := _wide_runs(blank)):
        _complete(Z, K, uncertainty, most)
        return Z, uncertainty
    # The rows that lack the same large categories share one inverse.
    lacking = blank[:, [run[0] for run in runs]]
    patterns, pattern = np.unique(lacking, axis=0, return_inverse=True)
    for k in np.flatnonzero(patterns.any(axis=1)):
        group = (pattern == k).nonzero()[0]
        lacked = np.concatenate([runs[r] for r in patterns[k].nonzero()[0]])
        Z[group] = _completed_together(Z[group], K, lacked, uncertainty)
    _complete(Z, K, uncertainty, _most(np.isnan(Z)))
    return Z, uncertainty


def _most(blank: Bools) -> int:
    """The most gaps that a row has."""
    return int(np.count_nonzero(blank, axis=1).max(initial=0))


def _wide_runs(blank: Bools) -> list[Ints]:
    """Long runs of columns that are missing together, as the indicators of a category are."""
    packed = np.packbits(blank, axis=0)
    cuts = 1 + (packed[:, 1:] != packed[:, :-1]).any(axis=0).nonzero()[0]
    ends = pairwise([0, *cuts.tolist(), blank.shape[1]])
    return [np.arange(a, b) for a, b in ends if b - a >= _WIDE and packed[:, a].any()]


def _completed_together(Z: Floats, K: Floats, M: Ints, total: Floats) -> Floats:
    """Complete rows that all lack the columns M, and add their covariances to the `total`.

    Their other gaps are filled under the marginal precision of the rest, and M is regressed on it.
    """
    rest = np.delete(np.arange(len(K)), M)
    A, K_cross = inverse(K[np.ix_(M, M)]), K[np.ix_(M, rest)]
    B, Y, U = -A @ K_cross, Z.take(rest, 1), np.zeros((len(rest),) * 2)
    gaps = np.flatnonzero(np.isnan(Y).any(axis=0))
    marginal = np.zeros(U.shape)  # Only the rows of the gaps are read.
    marginal[gaps] = K[np.ix_(rest[gaps], rest)] + K_cross[:, gaps].T @ B
    _complete(Y, marginal, U, _most(np.isnan(Y)))
    Z[:, rest], Z[:, M] = Y, Y @ B.T
    U, B, G = U[np.ix_(gaps, gaps)], B[:, gaps], rest[gaps]
    total[np.ix_(G, G)] += U
    total[np.ix_(M, G)] += B @ U
    total[np.ix_(G, M)] += U @ B.T
    total[np.ix_(M, M)] += len(Z) * A + B @ U @ B.T
    return Z


def _complete(Z: Floats, K: Floats, total: Floats, most: int) -> None:
    """Complete the rows one by one, in place, and add their covariances to the `total`."""
    p = len(K)
    A, zK, index = np.empty(most * most), np.empty(most), np.empty(p, np.int64)
    step = max(int(_BATCH / (most**3 + most * p + p)), 1)
    for top in range(0, len(Z) if most else 0, step):
        _condition(Z[top : top + step], K, total, A, zK, index)


@bare_kernel
def _condition(Z: Floats, K: Floats, total: Floats, A: Floats, zK: Floats, M: Ints) -> None:
    """A row's missing cells M have covariance A = K[M, M]⁻¹ and mean -A (zK)[M]."""
    for row in range(Z.shape[0]):
        k = 0
        for j in range(Z.shape[1]):  # without a branch, which could not be predicted
            M[k] = j
            k += Z[row, j] != Z[row, j]
        for a in range(k):
            Z[row, M[a]] = 0.0
        for a in range(k):
            z, K_row, product = Z[row], K[M[a]], 0.0
            for j in range(len(z)):
                product += z[j] * K_row[j]
            zK[a] = product
            for b in range(k):
                A[a * k + b] = K[M[a], M[b]]
        for a in range(k):  # Gauss-Jordan elimination in place
            pivot_row = A[a * k : a * k + k]
            pivot, pivot_row[a] = pivot_row[a], 1.0
            for c in range(k):
                pivot_row[c] /= pivot
            for b in range(k):
                if b != a:
                    other = A[b * k : b * k + k]
                    factor, other[a] = other[a], 0.0
                    for c in range(k):
                        other[c] -= factor * pivot_row[c]
        for a in range(k):
            for b in range(k):
                Z[row, M[a]] -= A[a * k + b] * zK[b]
                total[M[a], M[b]] += A[a * k + b]
