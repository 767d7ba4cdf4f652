"""A quick test, on a DAG's residuals, of whether lines and Gaussian noise describe a table."""

from collections.abc import Iterator
from math import log
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tearless.arrays import Bools, Floats, Ints
from tearless.table.panels import panels
from tearless.table.table import Table

LEAST_ROWS = 50  # Fewer cannot tell one model from another.
_MOST_OTHERS = 500  # nodes beyond its parents that a residual is tested against
FALSE_ALARMS = 0.02  # the share of linear Gaussian tables that fail, about


def doubtful(table: Table, parents: Bools, floor: float) -> Bools:
    """The columns that may need a score of their own: the discrete ones, those that fail the test,
    and their neighbours in the DAG."""
    d = parents.shape[1]
    if len(table.rows) < LEAST_ROWS:
        return np.zeros(d, bool)
    found = discrete(table)
    if not found.all():
        found |= _misfits(table, parents, floor)
    sources = np.tile(found, table.lags + 1)
    found = found | parents[sources].any(axis=0) | parents[:d, found].any(axis=1)
    # A column that is constant within groups has too few values to show a shape.
    return found & ~np.isin(table.names, list(table.clearing.between if table.clearing else ()))


def discrete(table: Table) -> Bools:
    """The columns that get a score of their own without a test."""
    kinds = np.array([column.kind for column in table.columns])
    return np.asarray((kinds != "continuous") & (len(table.rows) >= LEAST_ROWS))


def _misfits(table: Table, parents: Bools, floor: float) -> Bools:
    """The columns of the standardised table whose residual is not Gaussian noise, or bends with
    another column, and those other columns. What gains under half the `floor` is let pass."""
    moments, (m, d) = table.moments, parents.shape
    V, firsts = np.nan_to_num(table.rows.T), moments.starts[:-1]
    gaps = None if moments.seen is None else np.isnan(table.rows.T)
    E, products = V[firsts[:d]], np.zeros(d)
    for nodes, own in _families(parents[moments.owner], V.shape[1]):
        P, y = V[own], E[nodes]
        if gaps is not None:
            whole = ~(gaps[own].any(axis=1) | gaps[firsts[nodes]])
            P, y = P * whole[:, None], y * whole
        G, eye = P @ P.mT, np.eye(own.shape[1])
        slopes = np.linalg.solve(G * (1 + 1e-12 * eye) + 1e-300 * eye, P @ y[..., None])
        E[nodes] = y = y - (slopes.mT @ P)[:, 0]
        if 1 < own.shape[1] <= 16:
            P *= np.sqrt(y.shape[1] / G.diagonal(0, 1, 2).clip(1e-300))[..., None]
            weighted = P * y[:, None]
            chi2 = (weighted @ P.mT) ** 2 / (
                np.square(weighted, out=weighted) @ (P * P).mT + 1e-300
            )
            products[nodes] = chi2.max(axis=(1, 2))

    n, noisy = V.shape[1], np.vecdot(E, E) > 1e-12 * np.vecdot(V[firsts[:d]], V[firsts[:d]])
    seen = None if gaps is None else (E != 0).astype(np.float32)
    e, x = _orthonormal([E], seen)[0], V[firsts].astype(np.float32)
    x /= np.sqrt(np.vecdot(x, x) / n + 1e-30)[:, None]
    rows = n if seen is None else seen.sum(axis=1).clip(1)
    squares = e * e
    skew, kurtosis = np.vecdot(squares, e) * rows**0.5, np.vecdot(squares, squares) * rows
    # Jarque and Bera's statistic, made as keen on light tails as on heavy ones.
    excess = np.maximum(kurtosis, 9 / kurtosis.clip(1)) - 3
    shaped = rows * (skew**2 / 6 + excess**2 / 24)
    found: Bools = (shaped > max(4 * log(d / FALSE_ALARMS), floor)) | (
        products > _bar(10 * d, floor)
    )

    w = x / np.sqrt(1 + x * x / 4)
    w2 = w * w
    bends = _orthonormal([x, w2, w2 * w, w2 * w2], None if gaps is None else ~gaps[firsts])
    sizes, bar = _orthonormal([np.abs(e)], seen)[0], _bar(2 * d * m, floor) + 5
    for part in panels(d, 256):
        others = np.flatnonzero(parents[:, part].any(axis=1) | (np.arange(m) < _MOST_OTHERS))
        tested = [bend[others].T for bend in bends] if len(others) < m else [b.T for b in bends]
        along, *curves = (n * (e[part] @ bend) ** 2 for bend in tested)
        spread = n * ((sizes[part] @ tested[0]) ** 2 + (sizes[part] @ tested[1]) ** 2)
        # A residual rightly depends on its own descendants, and they are correlated with it.
        pairs = (np.maximum(sum(curves), spread) > bar) & (along < max(n**0.5 / 3, 10))
        pairs &= noisy[part, None]
        found[part] |= pairs.any(axis=1)
        found[others[pairs.any(axis=0)] % d] = True
    return np.asarray(found & noisy)


def _families(parents: Bools, n: int) -> Iterator[tuple[Ints, Ints]]:
    """Some columns with as many parents each, and those parents, until all have come."""
    sizes = parents.sum(axis=0)
    for k in np.unique(sizes[sizes > 0]).tolist():
        nodes = np.flatnonzero(sizes == k)
        for part in panels(len(nodes), k * n):
            yield nodes[part], parents[:, nodes[part]].T.nonzero()[1].reshape(-1, k)


def _bar(tests: int, floor: float) -> float:
    return max(2 * log(3 * tests / FALSE_ALARMS), floor / 2)


def _orthonormal(functions: list[NDArray[Any]], seen: Floats | Bools | None) -> list[Floats]:
    """Row by row: centred, uncorrelated with those before, and of length 1. Unseen cells are 0."""
    done: list[Floats] = []
    for F in functions:
        if seen is None:
            F = (F - F.mean(axis=1, keepdims=True)).astype(np.float32, copy=False)
        else:
            mean = (F * seen).sum(axis=1) / seen.sum(axis=1).clip(1)
            F = ((F - mean[:, None]) * seen).astype(np.float32)
        least = 1e-6 * np.vecdot(F, F) + 1e-30
        for before in done:
            F -= np.vecdot(F, before)[:, None] * before
        F /= np.sqrt(np.vecdot(F, F) + least)[:, None]
        done.append(F)
    return done
