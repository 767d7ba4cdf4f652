"""How well a graph predicts rows that it has not seen."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.dummy import DummyRegressor
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import SplineTransformer, StandardScaler

from tearless.arrays import Floats
from tearless.dag.conditions import model_under
from tearless.dag.equations import mechanisms_of
from tearless.dag.hidden import explicit
from tearless.dag.record import Record
from tearless.model.cells import cells
from tearless.model.hidden import expected
from tearless.table.table import Table, filled

_MOST_ROWS = 5000  # to fit a regression on


class Mechanisms:
    """The likelihood of a graph that holds its own model."""

    def __init__(self, graph: Record) -> None:
        self.graph = graph

    def score(self, rows: Floats) -> float:
        graph, X, total = self.graph, cells(rows, self.graph.columns), 0.0
        if graph.hidden_factors:  # p(x) is p(x, h) / p(h | x), here at the mean of h.
            (H, V), steps = expected(graph.hidden_factors, rows), graph.lags + 1
            parts = [each.reshape(len(X), steps, -1) for each in (X, H)]
            X, r = np.concatenate(parts, axis=2).reshape(len(X), -1), len(V) // steps
            graph = explicit(graph, links=False)
            total = float(np.linalg.slogdet(2 * np.pi * V[:r, :r])[1]) / 2
        assert graph.equations
        for j, mechanism in enumerate(mechanisms_of(graph, "A score")):
            family = X[:, [j, *mechanism.parents]]
            family = family[~np.isnan(family).any(axis=1)]
            # A column without variance has no density, and is left out.
            if len(family) and any(graph.equations[j].variance):
                total += float(mechanism.law.log_prob(family[:, 1:], family[:, 0]).mean())
        return total

    def score_under(self, rows: Floats, conditions: Sequence[str]) -> float:
        """Each row by the mechanisms of its condition. A new one is taken to be unperturbed."""
        labels, total = np.array(conditions, object), 0.0
        for label, count in Counter(conditions).items():
            graph = model_under(self.graph, label if label in self.graph.conditions else None)
            total += count * Mechanisms(graph).score(rows[labels == label])
        return total / len(rows)


class Regressions:
    """The likelihood of a nonlinear graph, which keeps no equations.

    Each column gets a smooth regression on its parents, with Gaussian noise. It is the same for
    every method, so that the score compares their graphs. They can take longer than the graph did,
    so they wait for the first score.
    """

    def __init__(self, graph: Record, training: Table) -> None:
        starts = training.moments.starts.tolist()
        rows = training.rows[:: -(-len(training.rows) // _MOST_ROWS)].copy()
        self.training = replace(training, rows=rows)
        self.outputs = [slice(a, b) for a, b in pairwise(starts[: len(graph.columns) + 1])]
        self.inputs: list[list[int]] = [[] for _ in graph.columns]
        for i, j in sorted(map(graph.ends, graph.links)):
            self.inputs[j] += range(starts[i], starts[i + 1])

    @cached_property
    def models(self) -> list[tuple[Any, Floats]]:
        rows = filled(self.training)
        nodes = zip(self.inputs, self.outputs, strict=True)
        return [_regression(rows[:, inputs], rows[:, outputs]) for inputs, outputs in nodes]

    def score(self, rows: Floats) -> float:
        terms = []
        for j, (model, variances) in enumerate(self.models):
            X, y = rows[:, self.inputs[j]], rows[:, self.outputs[j]]
            residuals = y - model.predict(np.nan_to_num(X)).reshape(y.shape)
            residuals[np.isnan(X).any(axis=1)] = np.nan
            terms.append(_gaussian(residuals, variances))
        return _per_row(np.hstack(terms))


def _regression(X: Floats, y: Floats) -> tuple[Any, Floats]:
    """The fitted model, and its noise variances as leaving out one row at a time finds them."""
    if not X.shape[1]:
        return DummyRegressor().fit(X, y), y.var(axis=0)
    curves = SplineTransformer(n_knots=8, extrapolation="linear")
    interactions = RBFSampler(gamma=0.5 / X.shape[1], random_state=0)
    ridge = RidgeCV(np.logspace(-4, 4, 9), store_cv_results=True)
    model = make_pipeline(StandardScaler(), make_union(curves, interactions), ridge).fit(X, y)
    errors = ridge.cv_results_.mean(axis=0).reshape(y.shape[1], -1)
    del ridge.cv_results_
    return model, errors[:, errors.sum(axis=0).argmin()]


def _gaussian(residuals: Floats, variances: Floats) -> Floats:
    """Log densities. A column without variance has none, and is left out."""
    variances = np.where(variances > 0, variances, np.nan)
    return -0.5 * (np.log(2 * np.pi * variances) + residuals**2 / variances)


def _per_row(terms: Floats) -> float:
    """Sum the columns' means, each over the rows that hold the column and all its parents."""
    counts = (~np.isnan(terms)).sum(axis=0)
    return float((np.nansum(terms, axis=0) / np.maximum(counts, 1)).sum())
