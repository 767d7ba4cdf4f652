from dataclasses import replace

import numpy as np
import pytest
from search.brute_force import CASES, obeys, random_score, score_of

import tearless
from tearless.dag.metrics import compare
from tearless.monitor import Monitor
from tearless.scores.gaussian import Gaussian
from tearless.scores.score import Scores
from tearless.search import search, starts
from tearless.search.effort import Effort
from tearless.search.recombination import Dag, recombined
from tearless.search.refine import refine
from tearless.search.weak import weak_links
from tearless.table.constraints import Constraints
from tearless.table.moments import Moments


def score_for(X, **settings):
    n, d = X.shape
    moments = Moments(n, np.zeros(d), np.corrcoef(X.T), np.arange(d + 1), np.ones(d, int))
    return Gaussian.of(moments, Constraints.none(d, d), **settings)


def searched(score, start=None, restarts=0, monitor=None):
    given = [] if start is None else [starts.from_weights(start)]
    return refine(Scores(score), given, Effort(monitor or Monitor(), restarts=restarts))


@pytest.mark.parametrize(("n", "d"), [(2, 5), (4, 10), (12, 45), (30, 8), (50, 200), (1000, 30)])
def test_pure_noise_gives_under_one_edge_on_average(n, d):
    rng = np.random.default_rng(0)
    edges = [searched(score_for(rng.normal(size=(n, d)))).parents.sum() for _ in range(20)]
    assert np.mean(edges) < 1


@pytest.mark.parametrize("case", CASES)
def test_any_start_ends_in_a_dag_whose_score_is_as_stated(case):
    options = CASES[case] | {"widths": 5 * CASES[case].get("widths", (1,) * 5)}
    score = random_score(0, **options)
    cyclic = np.random.default_rng(0).normal(size=score.constraints.allowed.shape)
    found = searched(score, cyclic, restarts=1)
    assert obeys(score, found.parents)
    assert found.score == pytest.approx(score_of(score, found.parents), abs=1e-4)
    assert found.restarts == 1


@pytest.mark.parametrize(("graph", "degree"), [("er", 2), ("er", 4), ("sf", 4)])
def test_it_scores_no_worse_than_the_true_graph(graph, degree):
    case = tearless.simulate(40, 1000, graph=graph, degree=degree, variances="unequal")
    score = score_for(case.X)
    found = searched(score, restarts=None)
    assert found.score <= score_of(score, case.weights != 0) + 0.1
    assert compare(found.parents, case).cpdag_shd <= 6


@pytest.mark.parametrize(
    "trap",
    [  # The first needs the parents that a kick hands on, and the second the cheaper edges.
        {"d": 100, "degree": 4, "scaling": "standardize", "random_state": 1107},
        {"d": 60, "degree": 3, "scaling": "internal", "random_state": 2039},
    ],
)
def test_it_finds_parents_that_help_only_together(trap):
    case = tearless.simulate(variances="unequal", **trap)
    truth = score_of(score_for(case.X), case.weights != 0)
    assert tearless.learn(case.X).report.score <= truth + 0.1


def test_many_required_edges_survive_the_kicks():
    rng = np.random.default_rng(0)
    score = score_for(tearless.simulate(25, 300).X)
    required = np.triu(rng.random((25, 25)) < 0.15, 1)
    allowed = score.constraints.allowed & (rng.random((25, 25)) < 0.6) | required
    score = replace(score, constraints=Constraints(allowed, required))
    assert obeys(score, searched(score, restarts=3).parents)


@pytest.mark.parametrize("restarts", [None, 0])
def test_a_forbidden_arrow_turns_round(restarts):
    X = np.random.default_rng(0).normal(size=(500, 2)).cumsum(axis=1)
    for i, j in (0, 1), (1, 0):
        score = score_for(X)
        score.constraints.allowed[i, j] = False
        assert np.argwhere(searched(score, restarts=restarts).parents).tolist() == [[j, i]]


def test_more_columns_than_rows():
    case = tearless.simulate(150, 80, degree=1, variances="unequal")
    assert compare(searched(score_for(case.X)).parents, case).skeleton_f1 > 0.75


@pytest.mark.parametrize("restarts", [None, 0])
@pytest.mark.parametrize("noise", [0, 1e-6])
def test_a_sum_of_columns_is_their_child(noise, restarts):
    X = np.random.default_rng(0).normal(size=(1000, 8))
    X[:, 3] = X[:, :3].sum(1) + noise * X[:, 3]
    X[:, 5] += X[:, 4]
    found = searched(score_for(X), restarts=restarts)
    assert found.parents[:3, 3].all()
    assert found.parents.sum() == 4
    assert np.isfinite(found.score)


@pytest.mark.parametrize("as_child", [False, True])
def test_a_hub_keeps_all_its_links(as_child):
    X = np.random.default_rng(0).normal(size=(2000, 151))
    if as_child:
        X[:, 0] += X[:, 1:].sum(1)
    else:
        X[:, 1:] += X[:, :1]
    parents = searched(score_for(X)).parents
    assert (parents if as_child else parents | parents.T)[1:, 0].all()
    assert parents.sum() <= 152


def test_a_small_memo_and_short_slices_change_nothing(monkeypatch):
    score = score_for(tearless.simulate(20, 500, degree=3).X)
    roomy = searched(score)
    monkeypatch.setattr(search, "MEMO_WORDS", 20_000)
    monkeypatch.setattr(search, "SLICE", 1000)
    assert (searched(score).parents == roomy.parents).all()


@pytest.mark.parametrize("questions", [0, 5, 40, 200])
def test_out_of_time_at_any_point_it_returns_a_scored_dag(monkeypatch, questions):
    class Impatient(Monitor):
        left = questions

        def expired(self):
            self.left -= 1
            self.timed_out = self.left < 0
            return self.timed_out

    monkeypatch.setattr(search, "SLICE", 20_000)
    score, monitor = random_score(0, widths=(1,) * 20, knowledge=True), Impatient()
    found = searched(score, restarts=10**6, monitor=monitor)
    assert monitor.timed_out
    assert obeys(score, found.parents)
    assert found.score == pytest.approx(score_of(score, found.parents), abs=1e-4)


@pytest.mark.parametrize("d", [4, 20])
def test_a_significant_link_under_the_floor_is_weak(d):
    X = np.random.default_rng(0).normal(size=(20_000, d))
    X[:, 2] += X[:, 0] - 0.06 * X[:, 1]
    found = searched(score_for(X), restarts=None)
    assert found.parents.sum() == 1
    (link,) = weak_links(Scores(score_for(X)), found.parents, Monitor())
    assert {link.source, link.target} in ({1, 2}, {0, 1})
    assert abs(link.partial_correlation) == pytest.approx(0.05, abs=0.025)
    assert searched(score_for(X, min_correlation=0)).parents[:2, 2].all()


def test_a_link_seldom_seen_needs_more_evidence():
    C = np.array([[1, 0.15], [0.15, 1]])
    complete = Moments(1000, np.zeros(2), C, np.arange(3), np.ones(2, int))
    patchy = replace(complete, seen=np.full((2, 2), 0.3))
    assert searched(Gaussian.of(complete, Constraints.none(2, 2))).parents.any()
    assert not searched(Gaussian.of(patchy, Constraints.none(2, 2))).parents.any()


@pytest.mark.parametrize("restarts", [None, 0])
def test_a_constant_column_stays_apart(restarts):
    C = np.array([[1, 0.5, 0], [0.5, 1, 0], [0, 0, 0]])
    moments = Moments(100, np.zeros(3), C, np.arange(4), np.ones(3, int))
    found = searched(Gaussian.of(moments, Constraints.none(3, 3)), restarts=restarts)
    assert found.parents.sum() == found.parents[:2, :2].sum() == 1
    assert np.isfinite(found.score)


def test_recombining_two_dags_takes_the_best_of_each_and_closes_no_cycle():
    rng, d = np.random.default_rng(0), 9
    costs, gains = rng.random((d, 2**d)), 0
    for _ in range(200):
        first, order = np.triu(rng.random((d, d)) < 0.25, 1), rng.permutation(d)
        kept = first & (order[:, None] < order)
        second = kept | (first & ~kept).T & (rng.random((d, d)) < 0.7)
        a, b = (
            Dag(np.argwhere(dag).T, costs[range(d), 2 ** np.arange(d) @ dag])
            for dag in (first, second)
        )
        both = recombined(a, b, d, 1e-9)
        dag = starts.from_edges(both.edges, d, d).support  # It refuses a cycle.
        assert np.array_equal(both.costs, costs[range(d), 2 ** np.arange(d) @ dag])
        least = min(a.costs.sum(), b.costs.sum())
        assert both.costs.sum() <= least + 1e-9
        gains += both.costs.sum() < least - 1e-9
    assert gains > 10


def test_a_wide_table_has_one_graph_on_any_number_of_threads_and_scores_as_well_as_the_truth():
    case = tearless.simulate(300, 1000, variances="unequal", scaling="standardize")
    score, start = score_for(case.X), starts.from_weights(np.zeros((300, 300)))
    one, two = (refine(Scores(score), [start], Effort(Monitor(), n_jobs=k)) for k in (1, 2))
    assert np.array_equal(one.parents, two.parents)
    assert one.score == pytest.approx(score_of(score, one.parents), abs=1e-3)
    assert one.score <= score_of(score, case.weights != 0) + 0.1


@pytest.mark.parametrize("time_limit", [None, 0])
def test_a_wide_series_obeys_the_knowledge_with_or_without_time(time_limit):
    rng, d = np.random.default_rng(0), 260
    X = tearless.simulate(d, 601, lags=1).X
    C = np.corrcoef(np.hstack([X[1:], X[:-1]]).T)
    moments = Moments(600, np.zeros(2 * d), C, np.arange(2 * d + 1), np.ones(d, int))
    required = np.triu(rng.random((2 * d, d)) < 0.002, 1)
    allowed = Constraints.none(2 * d, d).allowed & (rng.random((2 * d, d)) < 0.9) | required
    score, monitor = Gaussian.of(moments, Constraints(allowed, required)), Monitor(time_limit)
    found = searched(score, np.zeros((2 * d, d)), monitor=monitor)
    assert obeys(score, found.parents)
    assert found.score == pytest.approx(score_of(score, found.parents), abs=1e-3)
    assert monitor.timed_out == (time_limit == 0)


def test_a_long_chain_is_found_link_for_link():
    noise = np.random.default_rng(0).normal(size=(1000, 500))
    W = 0.9 * np.eye(500, k=1)
    graph = tearless.learn(noise @ np.linalg.inv(np.eye(500) - W))
    assert tearless.compare(graph, W).skeleton_f1 == 1
