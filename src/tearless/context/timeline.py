"""Which rows follow each other, and how much they then resemble each other."""

from dataclasses import replace

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.table.context import Context, runs_of
from tearless.table.table import Table, regular, with_rows
from tearless.table.weights import moments_of

_LASTING = 0.9  # an autocorrelation
_REACH = 30  # steps, over which autocorrelations are added up


def in_order(table: Table) -> Table:
    """With its rows by series and then by time, and with both of these known."""
    context, n = table.context, len(table.rows)
    series = runs_of(context)
    if not table.lags and (keys := [key for key in (context.time, series) if key is not None]):
        order = np.lexsort(keys)
        table, series = with_rows(table, order), None if series is None else series[order]
    series = np.zeros(n, np.int64) if series is None else series
    time = table.context.time
    if time is None:
        time = depths(np.append(False, np.diff(series) == 0)).astype(float)
    return replace(table, context=replace(table.context, series=series, time=time))


def follows(context: Context, strictly: bool = False) -> Bools:
    """Whether each row comes next after the one above it: `strictly`, one step later."""
    assert context.series is not None
    assert context.time is not None
    steps = np.diff(context.time)
    linked = abs(steps - 1) < 0.5 if strictly else steps > 0
    return np.append(False, linked & (np.diff(context.series) == 0))


def depths(linked: Bools) -> Ints:
    """How many rows lead up to each without a break."""
    place = np.arange(len(linked))
    return np.asarray(place - np.maximum.accumulate(place * ~linked))


def lagged(table: Table, lags: int, linked: Bools) -> Table:
    """The table whose rows carry so many earlier ones. Those without a full history go."""
    old, ends = table.moments, np.flatnonzero(depths(linked) >= lags)
    rows = table.rows.take(ends[:, None] - np.arange(lags + 1), axis=0).reshape(len(ends), -1)
    starts = np.append(0, np.tile(np.diff(old.starts), lags + 1).cumsum())
    like = replace(old, starts=starts, mean=np.tile(old.mean, lags + 1))
    like = replace(like, C=np.diag(np.tile(old.C.diagonal(), lags + 1)))
    context = table.context.take(ends)
    if context.group is not None:
        context = replace(context, group=np.unique(context.group, return_inverse=True)[1])
    deep = replace(table, moments=like, rows=rows, lags=lags, context=context)
    return reestimated(deep, len(linked))


def reestimated(table: Table, before: int) -> Table:
    """With the moments of its rows. Its present ones are those of so many rows `before`."""
    old, weight, n = table.moments, table.context.weight, len(table.rows)
    count = n if weight is None else old.n * n / before
    return replace(table, moments=regular(moments_of(table.rows, weight, old, count), old))


def lasting(table: Table) -> Bools:
    """The columns of a lagged table that can hardly be told from their last values."""
    moments = table.moments
    if not table.lags:
        return np.zeros(moments.d, bool)
    now, before = moments.starts[: moments.d], moments.starts[moments.d : 2 * moments.d]
    sd = np.sqrt(moments.C.diagonal())
    return np.asarray(moments.C[now, before] > _LASTING * sd[now] * sd[before])


def autocorrelations(E: Floats, linked: Bools, most: int) -> tuple[Floats, Floats]:
    """Of the centred columns E at the lags from 1, and how many pairs of rows each rests on.

    Series that were centred one by one have been pushed towards negative values, which is undone.
    """
    depth, variance = depths(linked), np.einsum("ij,ij->j", E, E) / len(E) + 1e-300
    push = 1 / max(2 * depth.mean(), 1)
    found, counts = list[Floats](), list[int]()
    for k in range(1, most + 1):
        paired = depth[k:] >= k
        if 3 * (count := int(paired.sum())) < 2 * len(E) and (found or count < 8):
            break
        later = E[k:] if count == len(paired) else E[k:] * paired[:, None]
        r = np.einsum("ij,ij->j", later, E[:-k]) / count / variance
        found.append((r + push) / (1 + push))
        counts.append(count)
    return np.reshape(found, (-1, E.shape[1])), np.array(counts, float)


def is_serial(E: Floats, linked: Bools) -> Bools:
    """The columns whose rows resemble their neighbours beyond chance."""
    r, counts = autocorrelations(E, linked, 2)
    return np.asarray((r * r * counts[:, None] > 2 * np.log(200 * E.shape[1])).any(axis=0))


def wandering(E: Floats, linked: Bools, terms: int) -> Floats:
    """From 0 to 1: how much each centred column is like a random walk that has lost so many terms.

    With ρ for its autocorrelation, n (1 - ρ) is about 5 for a walk, and 5 more for each term.
    """
    steps = linked[1:] @ np.square(np.diff(E, axis=0)) / max(linked.sum(), 1)
    returns = len(E) ** 2 * steps / (2 * np.einsum("ij,ij->j", E, E) + 1e-300)
    return np.asarray(1 / (1 + (returns / (20 + 7 * terms)) ** 4) * linked.any())


def inflation(E: Floats, linked: Bools) -> Floats:
    """For each pair of columns, by what factor serial dependence inflates the variance of their
    correlation (Bartlett, 1935)."""
    factors = np.ones((E.shape[1],) * 2)
    if (serial := np.flatnonzero(is_serial(E, linked))).size > 1:
        r, counts = autocorrelations(E[:, serial], linked, _REACH)
        r *= np.sqrt(counts / len(E))[:, None]
        factors[np.ix_(serial, serial)] = np.maximum(1 + 2 * r.T @ r, 1)
    np.fill_diagonal(factors, 1.0)
    return factors
