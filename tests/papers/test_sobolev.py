import numpy as np
import pandas as pd
import pytest
from posing import is_dag

import tearless

x, e1, e2 = np.random.default_rng(0).normal(size=(3, 1000))
x[500:] = -x[:500]  # so that an even function of it is uncorrelated with it, whatever the draw


def arrows(graph):
    return {(edge.source, edge.target, edge.reason) for edge in graph.links}


def test_the_default_finds_and_directs_a_dependence_with_zero_correlation():
    X = np.column_stack([x, x**2 + e1, e2])
    assert abs(np.corrcoef(X.T)[0, 1]) < 0.1
    graph = tearless.learn(X, method="notears-sobolev")
    assert arrows(graph) == {(0, 1, "nonlinear")}
    assert abs(graph.edges.standardized.item()) == pytest.approx(np.sqrt(2 / 3), abs=0.05)
    assert graph.weights[0, 1] == pytest.approx(2 * x.mean(), abs=0.15)


def test_as_published_it_finds_a_dependence_with_zero_correlation():
    X = np.column_stack([x, 2 * np.sin(1.5 * np.pi * x) + e1, e2])
    assert abs(np.corrcoef(X.T)[0, 1]) < 0.1
    graph = tearless.learn(X, method="notears-sobolev", published=True)
    assert arrows(graph) == {(0, 1, "method")}


@pytest.mark.parametrize("intercept", [None, True])
def test_as_published_it_minimises_the_papers_score(intercept):
    X = np.column_stack([x + 1, 2 * np.sin(1.5 * np.pi * x) + e1 + 3])
    one_way = tearless.Knowledge(forbidden=[("x1", "x0")])
    options = {"published": True, "knowledge": one_way, "lambda1": 0, "lambda2": 0.5}
    graph = tearless.learn(X, method="notears-sobolev", intercept=intercept, **options)
    mu = 2 / (np.arange(1, 20, 2) * np.pi)
    basis = np.column_stack([mu * np.sin(X[:, :1] / mu), np.full(len(X), bool(intercept))])
    c = np.linalg.lstsq(basis, X[:, 1])[0][:-1] / 1.5
    assert graph.weights[0, 1] == pytest.approx(np.linalg.norm(c))


def test_the_default_keeps_its_intercepts():
    with pytest.raises(tearless.InputError, match="published"):
        tearless.learn(np.column_stack([x, e1]), method="notears-sobolev", intercept=False)


def test_a_straight_gaussian_line_stays_undecided():
    graph = tearless.learn(np.column_stack([x, x + e1]), method="notears-sobolev")
    assert graph.undecided[0, 1]


def test_it_recovers_an_additive_graph():
    truth = tearless.simulate(8, 1000, degree=1, mechanism="additive", scaling="standardize")
    assert tearless.compare(tearless.learn(truth.X, method="notears-sobolev"), truth).shd <= 1


def test_categories_take_part_by_default():
    site = np.array(list("abc"))[np.digitize(e2, [-0.5, 0.5])]
    frame = pd.DataFrame({"x": x, "site": site, "y": x**2 + 2 * (site == "b") + e1})
    graph = tearless.learn(frame, method="notears-sobolev")
    assert {edge[:2] for edge in graph.links} == {(0, 2), (1, 2)}
    with pytest.raises(tearless.InputError, match="categories"):
        tearless.learn(frame, method="notears-sobolev", published=True)


@pytest.mark.parametrize("threshold", [0.2, 0.1, 0])
def test_acyclic_at_every_cutoff(threshold):
    X = tearless.simulate(5, 300, mechanism="mim").X
    graph = tearless.learn(X, method="notears-sobolev", published=True, threshold=threshold)
    assert is_dag(graph.weights)
    over = (graph.report.raw_weights > threshold).sum()
    assert len(graph.links) + len(graph.report.dropped) == over


def awkward_pairs(seed):
    rng = np.random.default_rng(seed)
    normal, noise = rng.normal(size=(2, 1000))
    level, flat = rng.integers(0, 3, 1000), rng.uniform(1, 5, 1000)
    return {
        "binary": (level == 0, 2 * (level == 0) + noise),
        "category": (np.array(list("abc"))[level], 2 * level + noise),
        "count": (count := rng.poisson(2, 1000), count + noise),
        "uniform": (flat, flat + rng.uniform(-1, 1, 1000)),
        "skewed noise": (normal, normal + rng.exponential(size=1000)),
        "log scale": (normal, np.exp(normal + noise / 2)),
        "multiplied": (flat, flat * rng.gamma(4, size=1000)),
    }


@pytest.mark.parametrize("kind", awkward_pairs(0))
def test_an_effect_that_only_bends_backwards_gets_no_wrong_arrow(kind):
    for seed in range(100, 103):
        frame = pd.DataFrame(dict(zip("xy", awkward_pairs(seed)[kind], strict=True)))
        (edge,) = tearless.learn(frame, method="notears-sobolev").links
        assert edge.reason is None or edge.source == 0


def test_a_curve_with_other_noise_than_gaussian_is_still_directed():
    flat, noise = np.random.default_rng(1).uniform(-2, 2, (2, 1000))
    graph = tearless.learn(np.column_stack([flat, flat**2 + noise / 2]), method="notears-sobolev")
    assert arrows(graph) == {(0, 1, "nonlinear")}


def test_resamples_keep_a_direction_that_rests_on_a_curve():
    X = np.column_stack([x, x**2 + e1])[:200]
    graph = tearless.learn(X, method="notears-sobolev", bootstrap=8, n_jobs=1)
    assert graph.edges.support_forward.item() == 1
