import numpy as np
import pytest
from posing import is_dag

import tearless

SERIES = tearless.simulate(8, 2000, degree=1, lags=2)


@pytest.mark.parametrize("method", ["notears", "dagma", "golem", "nocurl", "notears-sobolev"])
def test_each_method_finds_the_instantaneous_and_the_lagged_edges(method):
    graph = tearless.learn(SERIES.X, lags=2, method=method)
    assert tearless.compare(graph, SERIES).skeleton_f1 >= 0.9
    assert is_dag(graph.weights)
    assert set(graph.edges.query("lag > 0").reason) == {"time"}


def test_lagged_weights_are_in_the_users_units():
    units = 10.0 ** np.arange(-3, 5)
    graph = tearless.learn(SERIES.X * units, lags=2)
    found = graph.lagged_weights * units[:, None] / units
    np.testing.assert_allclose(found, SERIES.lagged_weights, atol=0.15)


def test_as_published_it_is_dynotears():
    X = SERIES.X + 0.2
    graph = tearless.learn(X, lags=2, published=True)
    W, A = graph.report.raw_weights, graph.report.raw_lagged_weights
    residual = X[2:] - X[2:] @ W - X[1:-1] @ A[0] - X[:-2] @ A[1]
    F = (residual**2).sum() / 2 / len(residual) + 0.1 * (abs(W).sum() + abs(A).sum())
    assert graph.report.score == pytest.approx(F)
    assert graph.report.settings["threshold"] == 0
    assert is_dag(graph.weights)
    assert tearless.compare(W * (abs(W) > 0.3), SERIES.weights).shd <= 1


def test_a_copy_that_is_set_aside_leaves_the_lags_in_place():
    clean = tearless.simulate(5, 1000, lags=1).data
    doubled = clean.copy()
    doubled.insert(2, "copy", 2 * clean.iloc[:, 0])
    ours, theirs = (tearless.learn(each, lags=1) for each in (doubled, clean))
    assert ours.report.set_aside == ("copy",)
    assert ours.lagged_weights == pytest.approx(theirs.lagged_weights)
    assert ours.weights == pytest.approx(theirs.weights)
