"""The columns that a table is sorted by. They explain its order, so no time need do that."""

from typing import NamedTuple

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.context.projection import zeroed
from tearless.context.timeline import follows
from tearless.scores.basis import FEW, Basis
from tearless.table.table import Table, values_of

_ALIKE = 0.3  # the median of |a - b| / (a + b) for neighbouring gaps, which is 0.5 in sorted draws
_WIDEST = 200  # columns, among which a sum is looked for
_ONE_WAY = 0.7  # the share of rises, less that of falls
_SELDOM = 0.1  # of a key's steps
_SMALLEST_CELL = 4  # rows, on average


class Sorting(NamedTuple):
    cells: Ints | None  # the runs of rows that agree in the group and in the coarse keys
    curves: Floats | None  # functions of a last, fine key


def sorting_of(table: Table, cells: Ints | None) -> Sorting:
    """Keys are found one by one, each in order within the cells of those before."""
    n, values = len(table.rows), values_of(table, table.rows)[: len(table.columns)]
    nominal = np.array([column.kind == "category" for column in table.columns])
    while keys := _keys(values, nominal, cells):
        j = keys[0][0]
        finer = _runs(_ends(cells, n) | (abs(np.diff(values[j])) > 0))
        fine = len(np.unique(values[j])) > FEW and not nominal[j]
        if not fine and n >= _SMALLEST_CELL * (finer[-1] + 1):
            cells = finer
            continue
        # A further key that is no clock shows a sort, which leaves the order nothing to tell.
        further = (steps for k, steps in _keys(values, nominal, finer) if k not in dict(keys))
        if any(np.count_nonzero(steps) >= FEW and not _is_clock(steps) for steps in further):
            return Sorting(np.arange(n), None)
        # The key that changes least may be a coarse form of another.
        j = j if nominal[keys[-1][0]] else keys[-1][0]
        x = np.where(np.isnan(values[j]), np.nanmax(values[j]), values[j])
        basis = Basis.of(x, np.unique(x, return_counts=True), bool(nominal[j]))
        return Sorting(cells, basis.rows.T)
    return Sorting(cells, None)


def _ends(cells: Ints | None, n: int) -> Bools:
    """Whether a cell ends between each of n rows and the next."""
    return np.zeros(n - 1, bool) if cells is None else np.diff(cells) != 0


def _runs(ends: Bools) -> Ints:
    """The cells that have these ends."""
    return np.append(0, ends.cumsum())


def _is_clock(steps: Floats) -> bool:
    return bool(np.median(abs(steps - np.median(steps))) < 1e-6 * steps.min())


def _keys(values: Floats, nominal: Bools, cells: Ints | None) -> list[tuple[int, Floats]]:
    """The columns that are in order within the cells, the coarsest first, and their steps."""
    ends = _ends(cells, values.shape[1])
    steps = zeroed(np.diff(values)).compress(~ends, axis=1)
    rises, falls = (steps > 0).sum(axis=1), (steps < 0).sum(axis=1)
    ordered, changes = (rises == 0) != (falls == 0), rises + falls
    for j in np.flatnonzero(nominal & (changes > 0)):  # In a cell, no level may come back.
        seen = np.unique(zeroed(values[j]) + 1j * _runs(ends))
        ordered[j] = changes[j] + ends.sum() < len(seen)
    found = [j for j in changes.argsort(kind="stable").tolist() if ordered[j]]
    return [(j, abs(steps[j])) for j in found if not _grows(values[j], abs(steps[j]))]


def one_way(X: Floats) -> int:
    """How many columns nearly always rise, or fall. A sort makes one, and growth many."""
    steps = np.diff(X, axis=0)
    return int(np.count_nonzero(abs(np.sign(steps).mean(axis=0)) > _ONE_WAY))


def is_arranged(X: Floats, exact: bool) -> bool:
    """Whether the order of the centred, scaled rows X was made by hand, and not by time.

    Then two varied columns stay the same through blocks, as a town's do. Or the rows are all but
    sorted by a column or, unless an `exact` key is known, by a sum of columns.
    """
    steps, n = np.diff(X, axis=0), len(X)
    steady = np.flatnonzero((steps == 0).mean(axis=0) > 0.7)
    counts = [np.unique(X[:, j], return_counts=True)[1] for j in steady]
    if sum(len(c) > 31 and 2 * c.max() < n for c in counts) > 1:  # No part of a date is so varied.
        return True
    if one_way(X) < 2 and any(map(_is_nearly_sorted, steps.T)):
        return True
    if exact or not X.shape[1] < min(n / 3, _WIDEST):
        return False
    values, vectors = np.linalg.eigh(X.T @ X)
    W = vectors[:, values > 1e-9 * n] / np.sqrt(values[values > 1e-9 * n])
    steps, weights = steps @ W, np.ones(n - 1)
    for _ in range(5):  # The smoothest sum, where a few rows may be out of place.
        x = X @ (W @ np.linalg.eigh(steps.T * weights @ steps)[1][:, 0])
        gaps = abs(np.diff(x))
        weights = 1 / (gaps**2 + np.quantile(gaps, 0.8) ** 2 + 1e-30)
    # Sorted draws have two tails, and between them gaps of about 1 / n.
    first, low, high, last = np.quantile(x, [0.005, 0.25, 0.75, 0.995])
    fine = np.median(gaps) < 6 * (high - low) / n
    return bool(fine and min(low - first, last - high) > 0.7 * (high - low) and _are_unequal(gaps))


def _is_nearly_sorted(steps: Floats) -> bool:
    """Whether a column turns, but seldom, and otherwise moves as sorted draws do."""
    moves = steps[steps != 0]
    gaps, turns = abs(moves), np.count_nonzero(np.diff(moves > 0))
    if len(gaps) < 30 or not 0 < turns < _SELDOM * len(gaps):
        return False
    clock = np.isclose(gaps, np.median(gaps)).mean() > 0.9
    return not clock and (2 * len(gaps) < len(steps) or _are_unequal(gaps))


def _are_unequal(gaps: Floats) -> bool:
    return bool(np.median(abs(np.diff(gaps)) / (gaps[1:] + gaps[:-1]).clip(1e-300)) > _ALIKE)


def blocks_of(table: Table, sorting: Sorting) -> Sorting:
    """With cells that also end where a column changes that seldom does: at a switch, or at a
    setting of a design, in which another column is swept."""
    if sorting.curves is not None:
        return sorting
    changes, ends = abs(np.diff(table.rows, axis=0)) > 0, _ends(sorting.cells, len(table.rows))

    def cells(columns: Bools) -> Ints:
        return _runs(ends | changes[:, columns].any(axis=1))

    design = cells(_SMALLEST_CELL * changes.mean(axis=0) < 1)
    finer = ends.sum() < design[-1] <= len(design) / _SMALLEST_CELL
    if finer and (swept := sorting_of(table, design)).curves is not None:
        return swept
    return Sorting(cells(seldom), None) if (seldom := switches(table)).any() else sorting


def switches(table: Table) -> Bools:
    """The encoded columns that are discrete and seldom change, such as a treatment."""
    kinds = np.array([column.kind != "continuous" for column in table.columns] * (table.lags + 1))
    found = kinds[table.moments.owner]
    if found.any():
        found[found] = seldom_changes(table.rows[:, found], follows(table.context))
    return np.asarray(found)


def seldom_changes(X: Floats, linked: Bools) -> Bools:
    changes = (abs(np.diff(X, axis=0)) > 0)[linked[1:]].sum(axis=0)
    commonest = (np.nanmedian(X, axis=0) == X).sum(axis=0)
    return np.asarray((10 * changes < np.minimum(commonest, len(X) - commonest)) & linked.any())


def _grows(x: Floats, steps: Floats) -> bool:
    """Whether a rising column grows by steps that are alike but not equal, as a population does.

    Sorted draws have very unequal gaps, and the values of a design have exact ones.
    """
    if len(steps) < FEW or len(np.unique(x)) < 0.9 * len(x):
        return False
    change = np.diff(steps) / (steps[1:] + steps[:-1]).clip(1e-300)
    return bool(not _are_unequal(steps) and np.median(abs(change - np.median(change))) > 0.02)
