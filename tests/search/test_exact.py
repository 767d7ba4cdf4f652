from itertools import permutations

import numpy as np
import pytest
from search.brute_force import CASES, obeys, optimum, random_score, score_of
from sklearn.linear_model import Lasso

import tearless
from tearless.monitor import Monitor
from tearless.scores.score import Scores
from tearless.search.effort import Effort
from tearless.search.exact import exact
from tearless.search.refine import refine


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("seed", range(3))
def test_both_searches_reach_the_optimum_of_brute_force(case, seed):
    score = random_score(seed, **CASES[case])
    best = optimum(score)
    certified = exact(Scores(score), Monitor())
    refined = refine(Scores(score), [], Effort(Monitor(), restarts=20))
    for found in certified, refined:
        assert obeys(score, found.parents)
        assert found.score == pytest.approx(score_of(score, found.parents), abs=1e-6)
    assert certified.score == pytest.approx(best, abs=1e-4)
    assert refined.score == pytest.approx(best, abs=0.1)


@pytest.mark.parametrize("noise", ["equal", "unequal"])
@pytest.mark.parametrize("seed", range(3))
def test_the_order_search_reaches_the_certified_score(noise, seed):
    X = tearless.simulate(12, 500, degree=3, variances=noise, random_state=seed).X
    certified = tearless.learn(X, method="exact", noise=noise)
    default = tearless.learn(X, noise=noise, restarts=20)
    assert certified.report.settings["certified"]
    assert -1e-4 < default.report.score - certified.report.score < 0.1


@pytest.mark.parametrize(("n", "lambda1"), [(100, 0.1), (100, 0.0), (100, 1.0), (4, 0.1)])
@pytest.mark.filterwarnings("ignore")  # scikit-learn's, about a penalty of zero
def test_published_minimises_F_over_all_orders(n, lambda1):
    X = tearless.simulate(4, n, degree=1.5, random_state=1).X
    X = X - X.mean(0)

    def F(W):
        return np.square(X - X @ W).sum() / (2 * n) + lambda1 * np.abs(W).sum()

    def fitted(order):
        W, lasso = np.zeros((4, 4)), Lasso(lambda1, tol=1e-12, max_iter=100_000)
        for k in range(1, 4):
            W[order[:k], order[k]] = lasso.fit(X[:, order[:k]], X[:, order[k]]).coef_
        return W

    best = min(F(fitted(list(order))) for order in permutations(range(4)))
    report = tearless.learn(X, method="exact", published=True, lambda1=lambda1).report
    assert F(report.raw_weights) == pytest.approx(best, rel=1e-8)
    assert report.score == pytest.approx(best, rel=1e-8)


def test_published_obeys_knowledge():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3)).cumsum(axis=1)
    a, b, c = tearless.learn(X).names
    knowledge = tearless.Knowledge(forbidden=[(b, c)], required=[(b, a)])
    W = tearless.learn(X, method="exact", published=True, knowledge=knowledge).weights
    assert W[1, 0] != 0
    assert W[1, 2] == W[0, 1] == 0


@pytest.mark.parametrize(("d", "options"), [(25, {}), (15, {"published": True}), (12, {"lags": 3})])
def test_refuses_beyond_its_limit(d, options):
    X = np.random.default_rng(0).normal(size=(100, d))
    with pytest.raises(tearless.InputError, match="exact"):
        tearless.learn(X, method="exact", **options)


@pytest.mark.parametrize("published", [False, True])
def test_out_of_time_it_returns_an_uncertified_dag(published):
    X = tearless.simulate(12, 200, random_state=0).X
    graph = tearless.learn(X, method="exact", published=published, time_limit=1e-9)
    assert graph.report.timed_out
    assert not graph.report.settings["certified"]
    assert not np.linalg.matrix_power(graph.weights != 0, 12).any()


def test_no_dag_from_notears_scores_under_the_published_optimum():
    X = tearless.simulate(12, 1000).X
    X = X - X.mean(0)
    W = tearless.learn(X, published=True, threshold=0.01).weights
    F = np.square(X - X @ W).sum() / (2 * len(X)) + 0.1 * np.abs(W).sum()
    assert tearless.learn(X, method="exact", published=True).report.score <= F + 1e-9


def test_it_lists_the_weak_links_too():
    X = np.random.default_rng(0).normal(size=(20_000, 3))
    X[:, 1] += 0.06 * X[:, 0]
    graph = tearless.learn(X, method="exact")
    assert not graph.links
    assert [{link.source, link.target} for link in graph.weak_links] == [{0, 1}]
