"""Rows that were entered more than once. Counted in full, they make noise look like evidence."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tearless.arrays import Bools, Floats, Ints
from tearless.table.missing import estimate
from tearless.table.table import Table, with_rows
from tearless.wording import counted

Hashes = NDArray[np.uint64]

_CHANCE = 1e-3  # that a row agrees with any other, in the columns that should tell it apart
_AGREEMENT = 0.98  # of the rows that agree in those columns, the share that must agree in all
_HARMLESS = 0.8  # Duplicates that leave this share of the evidence make no edge, and stay.
_MANY = 10  # values of a column


def without_duplicates(table: Table) -> Table:
    """The table in which duplicates count once. Rows that repeat by chance still count."""
    rows, old = table.rows, table.moments
    if len(rows) < _MANY:
        return table
    # A column that counts the rows tells any two apart, and so proves nothing.
    telling = ~_are_even(rows[:_MANY])
    telling[~telling] = ~_are_even(rows[:, ~telling])
    if _repeats(_hashes(rows[:, telling.nonzero()[0][:: len(old.C) // 8 + 1]]).sum(axis=1)) < 3:
        return table
    cells = np.add.reduceat(_hashes(rows) * telling, old.starts[:-1], axis=1)
    _, firsts, group, counts = np.unique(cells.sum(axis=1), True, True, True)
    repeated = counts > 1
    if repeated.any():
        repeated &= ~_are_natural(rows[firsts], counts)
    extra = counts[repeated] - 1
    pairs, s = extra @ (extra + 1) / 2, len(rows)
    # Kish's effective size. A sample holds both of a pair of rows with a chance of about (s / n)².
    size = old.n / (1 + 2 * pairs * (old.n - 1) / (s * (s - 1)))
    if pairs < 3 or size > _HARMLESS * old.n:
        return table
    blank = np.isnan(rows[:, old.starts[:-1]])
    if not _are_beyond_chance(cells[firsts], blank[firsts], counts, repeated):
        return table

    kept = ~repeated[group]
    kept[firsts] = True
    table = with_rows(table, kept)
    rows = table.rows
    if s < old.n:
        moments = replace(old, n=max(round(size), len(rows)))
        told = f"The rows repeat beyond chance, and count as about {moments.n:,} of {old.n:,}."
        return replace(table, moments=moments, notices=(*table.notices, _advised(told)))
    blanks = blank[kept].sum(axis=0).tolist()
    columns = (
        c._replace(missing=min(c.missing, k)) for c, k in zip(table.columns, blanks, strict=True)
    )
    told = f"Left out {counted(s - len(rows), 'duplicate row')} of {s:,}."
    return replace(
        table,
        columns=tuple(columns),
        moments=estimate(rows, old.starts, old.outputs),
        notices=(*table.notices, _advised(told)),
    )


def _advised(notice: str) -> str:
    return f"{notice} If each is an observation of its own, give `keep_duplicates`."


def _are_even(rows: Floats) -> Bools:
    steps = np.diff(rows, axis=0)
    return np.asarray(np.ptp(steps, axis=0) < 1e-6 * abs(steps[0]))


def _hashes(rows: Floats) -> Hashes:
    """One for each cell, such that the sums of different rows differ."""
    bits = np.where(np.isnan(rows), np.inf, rows + 0.0).view(np.uint64)
    bits ^= bits >> 32
    bits += np.arange(1, rows.shape[1] + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for _ in range(2):
        bits *= np.uint64(0xD6E8FEB86659FD93)
        bits ^= bits >> 32
    return bits


def _repeats(hashes: Hashes) -> int:
    return int(np.count_nonzero(np.diff(np.sort(hashes)) == 0))


def _are_natural(distinct: Floats, counts: Ints) -> Bools:
    """The rows that many observations share, such as the one in which nothing was spent."""
    ordered = np.sort(distinct, axis=0)
    varied = (np.diff(ordered, axis=0) > 0).sum(axis=0) >= _MANY
    if not varied.any():
        return counts > 5 * np.median(counts)
    X = distinct[:, varied]
    inner = (ordered[0, varied] < X) & (np.nanmax(X, axis=0) > X) & (X != 0)
    at_bounds = ~inner.any(axis=1)
    return np.asarray(at_bounds & (counts > counts[~at_bounds].max(initial=1)))


def _are_beyond_chance(cells: Hashes, blank: Bools, counts: Ints, repeated: Bools) -> bool:
    """Whether the most varied columns should tell all distinct rows apart, and also do.

    Pupils share their school's columns, and then repeat by chance in the few that are their own.
    But then there are near misses too, which true duplicates lack.
    """
    m = len(cells)
    if m < _MANY:
        return False
    ties = (np.unique(column, False, True, True)[1:] for column in cells.T)
    shares = np.array([(many[value] - 1 + 1 / m) / m for value, many in ties])  # of other rows
    collisions = shares.mean(axis=1)
    order = collisions.argsort()
    # In one cell alone a repeat is just a tie, so a row's other cells must be rare too.
    own = np.sort(np.where(blank.T, 1.0, shares)[:, repeated], axis=0)
    witness = np.median(own[1:].prod(axis=0))
    if np.gcd.reduce(counts) > 1:  # Chance does not repeat a whole table, but a design may.
        return bool(witness < 10 * _CHANCE and m * collisions.prod() < 100 * _CHANCE)
    enough = m * collisions[order].cumprod() < _CHANCE
    if witness > _CHANCE / 10 or not enough.any():
        return False
    keys = cells[:, order[: enough.argmax() + 1]].sum(axis=1)
    _, key, sharing = np.unique(keys, return_inverse=True, return_counts=True)
    return bool(np.mean(sharing[key[repeated]] == 1) >= _AGREEMENT)
