import numpy as np
import pytest
from posing import is_dag

import tearless

LINEAR = ["notears", "dagma", "golem", "nocurl"]
EASY = tearless.simulate(8, 1000, degree=1, random_state=1)


@pytest.mark.parametrize("solver", ["newton", "lbfgs", "pqn"])
@pytest.mark.parametrize("method", LINEAR)
def test_each_method_recovers_a_known_graph_with_each_solver(method, solver):
    graph = tearless.learn(EASY.X, method=method, solver=solver, published=True)
    np.testing.assert_allclose(graph.weights, EASY.weights, atol=0.25)
    assert not graph.undecided.any()


@pytest.mark.parametrize("method", LINEAR)
@pytest.mark.parametrize("h", ["exp", "poly", "logdet", tearless.acyclicity])
def test_each_method_takes_each_h(method, h):
    graph = tearless.learn(EASY.X, method=method, h=h, published=True)
    assert tearless.compare(graph, EASY).shd == 0


@pytest.mark.parametrize("method", [*LINEAR, "notears-sobolev"])
def test_by_default_each_method_is_free_of_units(method):
    rng = np.random.default_rng(0)
    X = EASY.X * rng.choice([-1, 1], 8) * 10 ** rng.uniform(-4, 4, 8) + rng.normal(size=8)
    first, second = (tearless.learn(each, method=method) for each in (EASY.X, X))
    # A basis pays for five coefficients an edge, which the weakest link here does not earn.
    assert tearless.compare(first, EASY).cpdag_shd <= (method == "notears-sobolev")
    assert [e[:2] + e[3:4] for e in first.links] == [e[:2] + e[3:4] for e in second.links]


@pytest.mark.parametrize("method", [*LINEAR, "notears-sobolev"])
@pytest.mark.parametrize("published", [True, False])
def test_knowledge_binds_every_method(method, published):
    i, j = np.argwhere(EASY.weights)[0]
    k, l = np.argwhere((EASY.weights + EASY.weights.T + np.eye(8)) == 0)[-1]
    knowledge = tearless.Knowledge(forbidden=[(f"x{i}", f"x{j}")], required=[(f"x{k}", f"x{l}")])
    graph = tearless.learn(EASY.X, method=method, published=published, knowledge=knowledge)
    assert graph.weights[i, j] == graph.report.raw_weights[i, j] == 0
    assert graph.weights[k, l] != 0
    assert is_dag(graph.weights)


@pytest.mark.parametrize("method", [*LINEAR, "notears-sobolev"])
@pytest.mark.parametrize("published", [True, False])
def test_awkward_tables_give_a_finite_dag(method, published):
    rng = np.random.default_rng(0)
    wide, wild = rng.normal(size=(6, 12)), EASY.X[:200] * 10.0 ** np.linspace(-6, 6, 8)
    summed = np.column_stack([EASY.X[:200, :3], EASY.X[:200, :3].sum(axis=1), np.zeros(200)])
    for X in (wide, wild, summed, EASY.X[:50, :1]):
        graph = tearless.learn(X, method=method, published=published, threshold=0)
        assert is_dag(graph.weights)
        assert np.isfinite(graph.report.raw_weights).all()


@pytest.mark.parametrize("stop", [{"max_iter": 1}, {"rho_max": 50}, {"time_limit": 1e-9}])
def test_an_unfinished_fit_is_a_dag_and_says_so(stop):
    graph = tearless.learn(EASY.X, published=True, threshold=0, **stop)
    assert is_dag(graph.weights)
    assert not graph.report.converged
    assert graph.report.h == pytest.approx(tearless.acyclicity(graph.report.raw_weights)[0], 1e-3)
    assert graph.report.dropped
    assert len(graph.report.notices) == 2


def test_a_start_decides_between_two_optima():
    X = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], 1000)
    for W0 in ([[0, 1], [0, 0]], [[0, 0], [1, 0]]):
        graph = tearless.learn(X, published=True, initial_weights=W0, initial_alpha=10)
        np.testing.assert_array_equal(graph.weights != 0, W0)


def test_the_input_is_unchanged_and_two_fits_agree():
    X = EASY.X + 5
    X.flags.writeable = False
    first, second = (tearless.notears_linear(X, 0.1, "l2") for _ in range(2))
    np.testing.assert_array_equal(first, second)
    np.testing.assert_array_equal(X, EASY.X + 5)


def test_golem_with_unequal_variances_reaches_a_stationary_point_of_its_score():
    X = tearless.simulate(6, 2000, degree=1, variances="unequal").X
    graph = tearless.learn(X, method="golem", noise="unequal", published=True)

    def score(W):
        R = np.eye(6) - W
        likelihood = np.log((X @ R).var(axis=0)).sum() / 2 - np.linalg.slogdet(R)[1]
        return likelihood + 0.002 * abs(W).sum() + 5 * tearless.acyclicity(W)[0]

    W = graph.report.raw_weights
    assert graph.report.score + 5 * graph.report.h == pytest.approx(score(W), abs=1e-4)
    nudges = np.random.default_rng(0).normal(size=(50, 6, 6)) * 0.01 * (1 - np.eye(6))
    assert min(score(W + nudge) for nudge in nudges) > score(W)


def test_golem_ends_no_higher_than_a_descent_from_the_true_graph():
    def score(**options):
        report = tearless.learn(truth.X, method="golem", published=True, **options).report
        return report.score + 5 * report.h

    reached = 0
    for seed in range(100, 110):
        truth = tearless.simulate(15, random_state=seed)
        reached += score() < score(initial_weights=truth.weights) + 1e-3
    assert reached >= 8


def test_golem_has_a_finite_score_on_constant_columns():
    graph = tearless.learn(np.ones((20, 3)), method="golem", published=True)
    assert not graph.links
    assert np.isfinite(graph.report.score)


def test_golem_ignores_a_factor_common_to_all_columns():
    X = tearless.simulate(15, random_state=3).X
    first, second = (tearless.learn(c * X, method="golem", published=True) for c in (1, 2**10))
    np.testing.assert_allclose(first.weights, second.weights, atol=0.01)


def test_the_potential_is_the_least_squares_fit_to_reachability():
    from tearless.papers.nocurl import potential

    graph, I = EASY.weights != 0, np.eye(8)
    reach = np.linalg.inv(I - graph) - I > 0.5
    gradient = (I[None] - I[:, None]).reshape(64, 8)
    expected = np.linalg.lstsq(gradient, (1.0 * reach - reach.T).ravel())[0]
    np.testing.assert_allclose(potential(graph) / 8, expected, atol=1e-12)


@pytest.mark.parametrize("loss", ["logistic", "poisson"])
def test_the_default_serves_binary_and_count_data_with_intercepts(loss):
    truth = tearless.simulate(6, 4000, degree=1, mechanism=loss)
    graph = tearless.learn(truth.X, loss=loss)
    assert tearless.compare(graph, truth).skeleton_f1 == 1
    assert graph.model == loss


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"lamda1": 0.1}, "lambda1"),
        ({"lambda1": -1}, "lambda1"),
        ({"method": "dagam"}, "dagma"),
        ({"loss": "logistic"}, "0 and 1.*'x0'"),
        ({"loss": "poisson"}, "whole numbers.*'x0'"),
        ({"method": "golem", "loss": "poisson"}, "golem.*poisson"),
        ({"method": "dagma", "rho_max": 10}, "dagma.*rho_max"),
        ({"hidden_units": 3}, "notears.*hidden_units"),
        ({"published": True, "restarts": 3}, "restarts"),
        ({"published": True, "noise": "unequal"}, "equal noise"),
        ({"published": True, "initial_weights": np.eye(3)}, "initial_weights"),
        ({"published": True, "initial_weights": np.full((8, 8), 99)}, "too large"),
        ({"initial_weights": np.eye(8)}, "published"),
        ({"h": "trace"}, "acyclicity function"),
        ({"h": lambda W: 0.0}, "gradient"),
        ({"knowledge": [("a", "b")]}, "Knowledge"),
    ],
)
def test_what_cannot_be_served_is_refused_by_name(options, cause):
    with pytest.raises(tearless.InputError, match=cause):
        tearless.learn(EASY.X, **options)


@pytest.mark.parametrize("h", [lambda W: (np.nan, W), lambda W: (1, W * np.nan), lambda W: ("", W)])
def test_an_h_that_gives_no_number_is_refused(h):
    with pytest.raises(tearless.InputError, match=r"h .*must"):
        tearless.learn(tearless.simulate(5).X, published=True, h=h)


def test_the_authors_call_refuses_ragged_rows():
    with pytest.raises(tearless.InputError, match="one length"):
        tearless.notears_linear([[1, 2], [3]], 0.1, "l2")


@pytest.mark.parametrize("seed", range(3))
def test_without_a_penalty_more_columns_than_rows_are_fitted(seed):
    X = tearless.simulate(30, 12, random_state=seed).X
    free, penalised = (tearless.learn(X, published=True, lambda1=each) for each in (0, 1e-3))
    assert free.report.score < 2 * penalised.report.score
