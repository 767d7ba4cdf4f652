"""How well a graph predicts rows that it has not seen."""

from typing import Any

import numpy as np
from scipy.special import gammaln
from sklearn.dummy import DummyRegressor
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import SplineTransformer, StandardScaler

from tearless.arrays import Floats, Ints
from tearless.data.table import Table, filled
from tearless.families import response
from tearless.graph.record import Record
from tearless.graph.system import System

_MOST_ROWS = 5000  # to fit a regression on


class Equations:
    """The likelihood of a linear, logistic or Poisson graph, under its own equations."""

    def __init__(self, graph: Record) -> None:
        self.system, self.model = System(graph, "A score"), graph.model

    def score(self, rows: Floats) -> float:
        system = self.system
        eta = system.intercepts + np.hstack(
            [system.drive(j, rows) for j in range(len(system.blocks))]
        )
        y = rows[:, : system.q]
        if self.model == "linear":
            return _per_row(_gaussian(y - eta, system.variances))
        return _per_row(y * eta - response(eta, self.model)[0] - gammaln(y + 1))


class Regressions:
    """The likelihood of a nonlinear graph, which keeps no equations.

    Each column gets a smooth regression on its parents, with Gaussian noise. It is the same for
    every method, so that the score compares their graphs.
    """

    def __init__(self, graph: Record, training: Table) -> None:
        starts, d = training.moments.starts, len(graph.columns)
        rows = filled(training)[:: -(-len(training.rows) // _MOST_ROWS)]
        self.nodes: list[tuple[Ints, slice, Any, Floats]] = []
        for j in range(d):
            parents = [edge.lag * d + edge.source for edge in graph.links if edge.target == j]
            inputs = np.isin(training.moments.owner, parents).nonzero()[0]
            outputs = slice(starts[j], starts[j + 1])
            self.nodes.append((inputs, outputs, *_regression(rows[:, inputs], rows[:, outputs])))

    def score(self, rows: Floats) -> float:
        terms = []
        for inputs, outputs, model, variances in self.nodes:
            X, y = rows[:, inputs], rows[:, outputs]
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
