"""Wild values, which are treated as missing so that a few cells cannot make or break an edge.

A value's distance is counted from its column's median, in units of the column's own tail. It is

- gross if it is very far, and a wide gap parts it from the rest of its column; and
- far if it is beyond what is usual. That alone is harmless, and the stuff of heavy tails.

A value is wild if it is gross, or if it is among the few far values that alone correlate two
columns. The far values of related columns in its row go with it: where one caused another, to blank
only the first would leave the second unexplained. Values that another column foretells, as a rare
diagnosis does a marker, are no accident, and their column is left alone.
"""

from math import log, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tearless.arrays import Bools, Floats, Ints
from tearless.table.extent import Extent
from tearless.table.panels import panels

Singles = NDArray[np.float32]

_FAR = 4.0
_GROSS = 10.0
_GAP = 3.0  # how many times farther a gross value is than the farthest ordinary one
_FEW = 0.03  # of the rows
_SIGNIFICANT = 3.0  # standard errors of a correlation
_SUSPECT = 5.6  # mean absolute deviations, or 4.5 standard deviations of a Gaussian


class Fences(NamedTuple):
    columns: Ints  # the encoded columns that are watched
    median: Floats
    far: Floats
    gross: Floats
    pairs: Bools  # the columns that only their joint far values correlate
    related: Bools  # and those that their ordinary values do

    def blanked(self, rows: Floats) -> Floats:
        cells = self.cells(rows)
        if cells[0].size:
            rows = rows.copy()
            rows[cells] = np.nan
        return rows

    def cells(self, rows: Floats) -> tuple[Ints, Ints]:
        reaching = [(self._distance(rows[part]) > self.far).any(1) for part in panels(*rows.shape)]
        candidates = np.flatnonzero(np.concatenate(reaching))
        distance = self._distance(rows[candidates])
        far = distance > self.far
        wild = (distance > self.gross) | _beside(far, far, self.pairs)
        i, j = (wild | _beside(far, wild, self.related)).nonzero()
        return candidates[i], self.columns[j]

    def _distance(self, rows: Floats) -> Floats:
        return abs(rows.take(self.columns, 1) - self.median)


def _beside(cells: Bools, others: Bools, linked: Bools) -> Bools:
    """The cells that share a row with one of the `others`, in a linked column."""
    found = np.zeros_like(cells)
    rows, columns = cells.nonzero()
    here, links = np.packbits(others, axis=1), np.packbits(linked, axis=1)
    for part in panels(len(rows), links.shape[1] // 8):
        i, j = rows[part], columns[part]
        found[i, j] = (here[i] & links[j]).max(axis=1)
    return found


def suspects(extent: Extent) -> Bools:
    """The columns that reach far enough to be worth a closer look."""
    return (
        np.maximum(extent.high - extent.mean, extent.mean - extent.low) > _SUSPECT * extent.spread
    )


def find_fences(sample: Floats, columns: Ints, extent: Extent, n: int) -> Fences | None:
    """The fences for these columns, whose range is `extent`'s, unless no value of n is wild."""
    bounds = [_bounds(sample.T[columns[part]], n) for part in panels(len(columns), len(sample))]
    median, unit, gross = np.hstack(bounds)
    pairs, related = _relations(sample, columns, median, unit, gross)
    reach = np.maximum(extent.high - median, median - extent.low)
    if not (pairs.any() or (reach > gross).any()):
        return None
    fences = Fences(columns, median, _FAR * unit, gross, pairs, related)
    kept = ~_foretold(fences, sample)
    if not kept.any():
        return None
    pairs, related = (linked[kept].compress(kept, 1) for linked in (pairs, related))
    return Fences(columns[kept], median[kept], fences.far[kept], gross[kept], pairs, related)


def _bounds(X: Floats, n: int) -> Floats:
    """For each row of X: its median, the unit of its tail, and the distance that is gross."""
    ordered, at = np.sort(X), np.arange(len(X))
    size = (X == X).sum(axis=1)
    median = ordered[at, (size - 1) // 2] / 2 + ordered[at, size // 2] / 2
    # Values at the median are left out, so that a column of mostly zeros has a tail all the same.
    distance = abs(ordered - median[:, None])
    distance[distance == 0] = np.nan
    distance.sort()
    size = (distance > 0).sum(axis=1)
    tail = (size - 1) * 9 // 10
    unit = np.where(size >= 8, distance[at, tail] / 1.645, np.inf)

    # In a long table only a larger value carries the weight to matter.
    floor = unit * max(_GROSS, np.sqrt(n) / 10)
    gaps = distance[:, 1:] > np.maximum(_GAP * distance[:, :-1], floor[:, None])
    ordinary = np.where(gaps.any(axis=1), gaps.argmax(axis=1), size - 1)
    return np.array([median, unit, np.fmax(_GAP * distance[at, ordinary], floor)])


def _foretold(fences: Fences, sample: Floats) -> Bools:
    """The watched columns whose wild rows another column's ordinary values point out."""
    rows, columns = fences.cells(sample)
    wild = np.zeros((len(sample), len(fences.columns)), bool)
    wild[rows, fences.columns.searchsorted(columns)] = True
    repeated: Bools = wild.sum(axis=0) >= 3
    if repeated.any():
        median, far = np.zeros(sample.shape[1]), np.full(sample.shape[1], np.inf)
        median[fences.columns], far[fences.columns] = fences.median, fences.far
        ordinary = np.empty(sample.T.shape, np.float32)
        for part in panels(len(ordinary), len(sample)):
            X = sample[:, part] - median[part]
            ordinary[part] = _normalised(np.where(abs(X) > far[part], 0.0, X))
        R = abs(_normalised(wild[:, repeated] * 1.0) @ ordinary.T)
        R[np.arange(len(R)), fences.columns[repeated]] = 0.0
        repeated[repeated] = R.max(axis=1) > max(0.3, 5 / np.sqrt(len(sample)))
    return repeated


def _normalised(X: Floats) -> Singles:
    """A row for each column of X, centred and of length 1."""
    extent = Extent.of(X)
    return _unit_rows(np.nan_to_num(X - extent.mean).T / extent.spread.clip(1e-300)[:, None])


def _relations(
    sample: Floats, columns: Ints, median: Floats, unit: Floats, gross: Floats
) -> tuple[Bools, Bools]:
    """The pairs of columns that only a few joint far cells correlate, and the related pairs."""
    n, p = sample.shape
    far = np.empty((len(columns), n), bool)
    tails, bulks = np.empty((2, *far.shape), np.float32)
    for part in panels(*far.shape):
        X = sample.T[columns[part]] - median[part, None]
        Z = np.where(abs(X) <= gross[part, None], X / unit[part, None], 0.0)
        far[part] = abs(Z) > _FAR
        # A true relation also shows among ordinary values. Clipping leaves the far ones little say.
        bulk = Z.clip(-1.5, 1.5)
        tails[part] = _unit_rows(Z) * far[part]
        bulks[part] = _unit_rows(bulk - bulk.mean(axis=1, keepdims=True)) * ~far[part]
    extreme, ordinary = tails @ tails.T, bulks @ bulks.T  # what each adds to the correlations

    # Among p columns chance makes more coincidences, and the search asks more of an edge.
    bar = max(_SIGNIFICANT, sqrt(log(n) + 2.5 * log(p)) - 0.5) / sqrt(n)
    pairs: Bools = abs(extreme) > bar
    pairs &= ordinary * np.sign(extreme) < _SIGNIFICANT / sqrt(n)
    np.fill_diagonal(pairs, False)
    few = max(3, _FEW * n)
    often = pairs.any(axis=1) & (far.sum(axis=1) > few)  # Only these can share more than a few.
    counted = far[often].astype(np.float32)
    pairs[np.ix_(often, often)] &= counted @ counted.T <= few
    related: Bools = abs(ordinary) > sqrt(2 * log(p) / n)
    np.fill_diagonal(related, False)
    return pairs, related


def _unit_rows(Z: Floats) -> Singles:
    """Z with rows of length 1. Single precision halves the time of their products."""
    lengths = np.sqrt(np.einsum("ij,ij->i", Z, Z)).clip(1e-300)
    return np.asarray(Z / lengths[:, None], np.float32)
