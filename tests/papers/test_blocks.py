import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

import tearless
from tearless.papers import blocks


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "MOST_COLUMNS", 10)


def largest_part(graph):
    return np.bincount(connected_components(graph.report.raw_weights != 0)[1]).max()


@pytest.mark.parametrize("method", ["notears", "dagma", "golem", "nocurl", "notears-sobolev"])
def test_a_start_in_blocks_leads_to_the_same_graph(method, monkeypatch):
    X = tearless.simulate(25, 2000, degree=1.5).X
    split = tearless.learn(X, method=method)
    monkeypatch.undo()
    whole = tearless.learn(X, method=method)
    assert largest_part(split) <= 10 < largest_part(whole)
    assert tearless.compare(split, whole).skeleton_f1 == 1


def test_related_columns_share_a_block():
    rng = np.random.default_rng(0)
    chains = rng.normal(size=(2000, 3, 10)).cumsum(axis=2).reshape(2000, 30)
    report = tearless.learn(chains[:, rng.permutation(30)]).report
    assert connected_components(abs(report.raw_weights) > 0.1)[0] == 3
    assert report.h == pytest.approx(tearless.acyclicity(report.raw_weights)[0], rel=0.05)


def test_a_category_stays_whole_and_knowledge_binds_across_blocks():
    frame = tearless.simulate(25, categories=0.2).data
    required = [("x0", f"x{j}") for j in range(1, 25)]
    graph = tearless.learn(frame, model="linear", knowledge=tearless.Knowledge(required=required))
    assert largest_part(graph) <= 10
    assert graph.weights[0, 1:].all()


def test_a_published_fit_is_never_split():
    assert largest_part(tearless.learn(tearless.simulate(25).X, published=True)) > 10
