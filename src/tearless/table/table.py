"""A typed table, ready to be fitted, and the tables that derive from one."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from statistics import NormalDist

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.dag.column import Column
from tearless.table.context import Context
from tearless.table.missing import conditional_means, estimate
from tearless.table.moments import Moments
from tearless.table.panels import panels, taken
from tearless.table.weights import moments_of, stand_ins


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """What was done to a table's numbers, and so must be done to any rows that test its graph."""

    blanks_wild: bool = False
    scales: Mapping[str, Floats] = field(default_factory=dict)  # sorted values, where ranked
    dummies: Mapping[str, str] = field(default_factory=dict)  # the category that each was part of
    series: str | None = None  # the column that no lag crossed


@dataclass(frozen=True, eq=False)
class Clearing:
    """What comes with a table whose context was taken out. Arrays keep its first column order."""

    raw: Moments  # from before
    allowed: Bools | None = None  # m x d: the links that may be tried
    between: frozenset[str] = frozenset()  # the columns that vary only between groups


@dataclass(frozen=True, eq=False)
class Table:
    columns: tuple[Column, ...]  # the d nodes
    moments: Moments  # in the user's units
    # Encoded rows, p wide (lagged copies included), NaN where missing, in the file's order.
    # All of them if the reader was asked to keep them; or else a seeded sample of 50,000 at most.
    # They may be the user's own array: never write to them.
    rows: Floats
    lags: int = 0
    notices: tuple[str, ...] = ()
    set_aside: tuple[str, ...] = ()  # the columns of the input that are not nodes
    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    context: Context = field(default_factory=Context)  # of the `rows`
    clearing: Clearing | None = None

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def with_units(self) -> Bools:
        return np.array([column.has_units for column in self.columns])


def node_order(order: Ints, m: int, d: int) -> Ints:
    """Some of the d columns in an order, followed by their lagged copies among the m nodes."""
    return (np.arange(0, m, d)[:, None] + order).ravel()


def permuted(table: Table, order: Ints) -> Table:
    """The table whose node k is node `order[k]` of this one. Nodes may be left out."""
    old, order = table.moments, np.asarray(order)
    nodes = node_order(order, old.m, old.d)
    widths = np.diff(old.starts)[nodes]
    starts = np.concatenate([[0], widths.cumsum()])
    index = np.arange(starts[-1]) + (old.starts[nodes] - starts[:-1]).repeat(widths)
    seen = None if old.seen is None else taken(old.seen, nodes, nodes)
    C = taken(old.C, index, index)
    moments = Moments(old.n, old.mean[index], C, starts, old.outputs[order], seen)
    columns = tuple(table.columns[j] for j in order.tolist())
    return replace(table, columns=columns, moments=moments, rows=table.rows.take(index, 1))


def standardized(table: Table, common: bool = False) -> Table:
    """Centre, and scale each column to unit variance or, if `common`, all by one factor.

    That factor is only for the columns with units. A category's indicators are whitened, so that
    the reference changes nothing.
    """
    old = table.moments
    variance = old.C.diagonal()
    if common:
        # The least variance is about that of the noise. The largest can be a million times it.
        shared = table.with_units[old.owner % old.d] & (variance > 0)
        variance = np.where(shared, variance.min(where=shared, initial=np.inf), variance)
    scale = np.where(variance > 0, variance, 1.0) ** -0.5
    C = old.C * scale
    C *= scale[:, None]
    rows = table.rows - old.mean
    rows *= scale
    for block in _wide_blocks(old):
        T = _by_frequency(old.mean[block]) / scale[block, None]
        values, vectors = np.linalg.eigh(T.T @ C[block, block] @ T)
        T = T @ (vectors / np.sqrt(np.where(values > 1e-12 * values[-1], values, 1.0)) @ vectors.T)
        C[:, block] = C[:, block] @ T
        C[block] = T.T @ C[block]
        C[:, block] = C[block].T
        rows[:, block] = rows[:, block] @ T
    moments = replace(old, mean=np.zeros_like(old.mean), C=C)
    moments = replace(moments, kurtosis=_kurtosis(rows, moments), information=_information(table))
    return replace(table, moments=moments, rows=rows)


def values_of(table: Table, rows: Floats) -> Floats:
    """Encoded rows of the table as a row for each node, where a category has level positions."""
    starts, owner = table.moments.starts, table.moments.owner
    if len(owner) == len(starts) - 1:
        return np.array(rows.T, order="C")
    positions = 1 + np.arange(len(owner)) - starts[owner]
    return np.ascontiguousarray(np.add.reduceat(rows * positions, starts[:-1], axis=1).T)


def with_values(table: Table, values: Floats) -> Table:
    """The table of other rows, which are complete and come as in `values_of`."""
    old = table.moments
    rows, levels = values[old.owner].T, 1 + np.arange(len(old.owner)) - old.starts[old.owner]
    rows = np.where(np.diff(old.starts)[old.owner] > 1, rows == levels, rows)
    moments = regular(estimate(rows, old.starts, old.outputs), old)
    return replace(table, moments=replace(moments, seen=old.seen), rows=rows)


def _information(table: Table) -> Floats | None:
    """Each level stands for the mean of a Gaussian between two cuts. A category's go by size."""
    starts, d, normal = table.moments.starts, len(table.columns), NormalDist()
    discrete = [j for j, column in enumerate(table.columns) if column.kind != "continuous"]
    if not discrete or not len(table.rows):
        return None
    shares = np.ones(d)
    for j in discrete:
        block = table.rows[:, starts[j] : starts[j + 1]]
        x = block @ np.arange(1.0, block.shape[1] + 1)
        counts = np.unique(x[~np.isnan(x)], return_counts=True)[1]
        p = (np.sort(counts) if block.shape[1] > 1 else counts) / counts.sum()
        if 1 < len(p) <= 50:
            heights = [normal.pdf(normal.inv_cdf(below)) for below in p.cumsum()[:-1]]
            shares[j] = np.square(np.diff([0, *heights, 0])) @ (1 / p)
    return np.tile(1.1 ** np.round(np.log(shares) / np.log(1.1)), table.lags + 1)


def _kurtosis(rows: Floats, moments: Moments) -> Floats:
    """Mardia's excess kurtosis of each node, from rows that are centred and whitened."""
    widths, variance = np.diff(moments.starts), moments.C.diagonal()
    scale = np.where(variance > 0, variance, 1.0) ** -0.5
    second, fourth = np.zeros((2, moments.m))
    for part in panels(*rows.shape):
        squares = np.square(rows[part] * scale)
        if moments.m < len(variance):
            squares = np.add.reduceat(squares, moments.starts[:-1], axis=1)
        if moments.seen is not None:
            squares[np.isnan(squares)] = 0.0
        second += np.ones(len(squares)) @ squares
        fourth += np.einsum("ij,ij->j", squares, squares)
    # Dividing by the second moment leaves out the missing cells.
    return np.asarray(widths * fourth / np.maximum(second, 1e-300) - widths * (widths + 2))


def resampled(table: Table, row_indices: Ints) -> Table:
    """The same columns on the rows at `row_indices`, with their moments estimated afresh."""
    old, table = table.moments, with_rows(table, row_indices)
    weight = table.context.weight
    moments = moments_of(table.rows, weight, old, len(table.rows) if weight is None else old.n)
    return replace(table, moments=regular(moments, old))


def of_equal_weight(table: Table) -> Table:
    """With rows that stand for the weighted ones, for what takes no weights. The moments stay."""
    if (weight := table.context.weight) is None:
        return table
    table = with_rows(table, stand_ins(weight))
    return replace(table, context=replace(table.context, weight=None))


def with_rows(table: Table, rows: Ints | Bools | slice) -> Table:
    """The table that keeps only these rows and their context. Its moments stay."""
    return replace(table, rows=table.rows[rows], context=table.context.take(rows))


def regular(moments: Moments, old: Moments) -> Moments:
    """What a resample leaves constant, a column or a contrast of levels, gets its `old` variance.

    That comes as independent noise. It then takes part in no edge, and the covariance is regular.
    """
    C, variance = moments.C.copy(), old.C.diagonal()
    flat = (C.diagonal() <= 1e-20 * variance).nonzero()[0]
    C[flat] = C[:, flat] = 0.0
    C[flat, flat] = variance[flat]
    for block in _wide_blocks(old):
        values, vectors = np.linalg.eigh(C[block, block])
        lost = vectors[:, values < 1e-12 * values[-1]]
        C[block, block] += variance[block].min() * lost @ lost.T
    return replace(moments, C=C)


def filled(table: Table) -> Floats:
    """The rows, with each missing cell replaced by its mean given the rest of its row."""
    if table.moments.seen is None:
        return table.rows
    return conditional_means(table.rows, table.moments)


def _by_frequency(shares: Floats) -> Floats:
    """From a category's centred indicators to those of all its levels but the commonest."""
    every = np.column_stack([-np.ones(len(shares)), np.eye(len(shares))])
    counts = np.append(1 - shares.sum(), shares).round(12)
    return every[:, np.argsort(-counts, kind="stable")[1:]]


def _wide_blocks(moments: Moments) -> list[slice]:
    starts = moments.starts
    return [slice(starts[i], starts[i + 1]) for i in (np.diff(starts) > 1).nonzero()[0]]
