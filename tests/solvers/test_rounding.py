import networkx as nx
import numpy as np
import pytest
from posing import is_dag

import tearless
from tearless.dag.rounding import round_to_dag


def test_a_long_cycle_that_h_cannot_see_is_broken_at_its_weakest_edge():
    W = 0.6 * np.roll(np.eye(15), 1, axis=1)
    W[4, 5] = 0.5
    assert tearless.acyclicity(W)[0] < 1e-8
    kept, dropped = round_to_dag(W, 0.3)
    assert dropped == [(4, 5)]
    assert kept.sum() == 14


def test_a_fit_that_ends_on_such_a_cycle_reports_the_edge():
    W = 0.7 * np.roll(np.eye(15), 1, axis=1)
    X = np.random.default_rng(0).normal(size=(5000, 15)) @ np.linalg.inv(np.eye(15) - W)
    backwards = [(f"x{j}", f"x{i}") for i, j in zip(*W.nonzero(), strict=True)]
    graph = tearless.learn(X, published=True, knowledge=tearless.Knowledge(forbidden=backwards))
    assert graph.report.converged
    assert not is_dag(graph.report.raw_weights * (abs(graph.report.raw_weights) > 0.3))
    assert is_dag(graph.weights)
    [(source, target, weight)] = graph.report.dropped
    assert graph.report.raw_weights[graph.position(source), graph.position(target)] == weight


@pytest.mark.parametrize("seed", range(20))
def test_any_matrix_rounds_to_a_dag_that_no_dropped_edge_could_rejoin(seed):
    rng = np.random.default_rng(seed)
    W, threshold = rng.normal(size=(12, 12)) * (rng.random((12, 12)) < 0.4), rng.choice([0, 0.5])
    kept, dropped = round_to_dag(W, threshold)
    assert is_dag(kept)
    assert kept.sum() + len(dropped) == (abs(W) > threshold).sum()
    assert all(nx.has_path(nx.DiGraph(kept), j, i) for i, j in dropped)


def test_the_edge_worth_least_to_the_score_goes_and_a_required_one_stays():
    W = np.array([[0, 0.4], [2.0, 0]])
    assert round_to_dag(W, 0.3)[1] == [(0, 1)]
    assert round_to_dag(W, 0.3, spread=np.array([10.0, 1.0]))[1] == [(1, 0)]
    assert round_to_dag(W, 0.5, required=W == 0.4)[1] == [(1, 0)]
