"""From a DAG and a table to the edges and equations of a Record."""

from collections.abc import Iterable, Mapping
from functools import cache
from itertools import pairwise

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.dag.equivalence import Pair
from tearless.dag.record import Edge, Equation, Reason
from tearless.families import response
from tearless.model.glm import glm_fits, glm_regressions
from tearless.model.least_squares import Regressions, deviations, least_squares
from tearless.table.moments import Moments
from tearless.table.table import Table, filled

# A key for every edge. The source i at lag k is node k d + i.
Reasons = Mapping[Pair, Reason | None]
Model = tuple[tuple[Edge, ...], tuple[Equation, ...]]


def estimate(table: Table, reasons: Reasons, loss: str = "l2") -> Model:
    """Fit each column to its parents by maximum likelihood. Edges keep the order of `reasons`."""
    sources, targets = _coefficients(table.moments, reasons)
    if loss == "l2":
        return _model(table, reasons, least_squares(table.moments, sources, targets), loss)
    return _model(table, reasons, glm_regressions(table, sources, targets, loss), loss)


def describe(table: Table, reasons: Reasons, coefficients: Floats, loss: str = "l2") -> Model:
    """Keep a method's own p x q coefficients on these edges, and complete their equations."""
    C, mean, q = table.moments.C, table.moments.mean, coefficients.shape[1]
    sources, targets = _coefficients(table.moments, reasons)
    W = np.zeros(coefficients.shape)
    W[sources, targets] = weights = coefficients[sources, targets]
    if loss == "l2":
        W.flat[: q * q : q + 1] = -1.0
        intercepts, variances = 0.0 - mean @ W, np.maximum((C @ W * W).sum(axis=0), 0.0)
    else:
        X = filled(table)
        intercepts, variances = np.zeros(q), ((X[:, :q] - response(X @ W, loss)[1]) ** 2).mean(0)
    fit = Regressions(weights, weights * np.nan, intercepts, variances)
    return _model(table, reasons, fit, loss)


def deviance(table: Table, edges: Iterable[Pair], loss: str = "l2") -> float:
    """-2 log likelihood of the DAG once refitted, up to a constant. l2 has one noise variance."""
    moments = table.moments
    sources, targets = _coefficients(moments, edges)
    if loss != "l2":
        return sum(fit.cost for _, fit in glm_fits(table, sources, targets, loss))
    variances = least_squares(moments, sources, targets).variances
    return float(moments.n * len(variances) * np.log(max(variances.mean(), 1e-300)))


def _coefficients(moments: Moments, edges: Iterable[Pair]) -> tuple[Ints, Ints]:
    """The encoded columns at the ends of each coefficient, edge by edge and row by row."""
    ends = list(edges)
    if moments.m < len(moments.mean):
        columns = [range(a, b) for a, b in pairwise(moments.starts.tolist())]
        ends = [(s, t) for i, j in ends for s in columns[i] for t in columns[j]]
    return np.array([s for s, _ in ends], np.int64), np.array([t for _, t in ends], np.int64)


def _model(table: Table, reasons: Reasons, fit: Regressions, loss: str) -> Model:
    moments, d = table.moments, len(table.columns)
    starts, sd = moments.starts.tolist(), deviations(moments).tolist()
    # A logistic or Poisson weight is on the scale of its link, which has no units.
    target_sd = sd if loss == "l2" else [1.0] * len(sd)
    is_category = [column.kind == "category" for column in table.columns] * (table.lags + 1)

    @cache
    def root(node: int, power: float) -> Floats:
        block = slice(starts[node], starts[node + 1])
        return _matrix_power(moments.C[block, block], power)

    weights, errors = fit.weights.tolist(), fit.errors.tolist()
    edges, k = [], 0
    for (i, j), reason in reasons.items():
        if is_category[i] or is_category[j]:
            shape = starts[i + 1] - starts[i], starts[j + 1] - starts[j]
            B = fit.weights[k : k + shape[0] * shape[1]].reshape(shape)
            # Between whitened columns, the norm is the same for any labels and reference level.
            size = float(np.linalg.norm(root(i, 0.5) @ B @ root(j, -0.5)))
            levels = tuple(map(tuple, B.tolist()))
            edges.append(Edge(i % d, j, size, reason, i // d, size, None, levels))
            k += B.size
        else:
            w, error = weights[k], errors[k] if errors[k] >= 0 else None
            standardized = w * sd[starts[i]] / target_sd[starts[j]]
            edges.append(Edge(i % d, j, w, reason, i // d, standardized, error))
            k += 1
    intercepts, variances = tuple(fit.intercepts.tolist()), tuple(fit.variances.tolist())
    equations = [Equation(intercepts[a:b], variances[a:b]) for a, b in pairwise(starts[: d + 1])]
    return tuple(edges), tuple(equations)


def _matrix_power(C: Floats, power: float) -> Floats:
    """Of a covariance, leaving out the directions in which nothing varies."""
    values, vectors = np.linalg.eigh(C)
    kept = values > 1e-12 * values[-1]
    root: Floats = vectors[:, kept] * values[kept] ** power @ vectors[:, kept].T
    return root
