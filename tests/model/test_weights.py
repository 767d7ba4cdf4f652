"""Weights and their errors, against regressions on the rows."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from tables import from_rows

import tearless
from tearless.dag.column import Column
from tearless.dag.equivalence import pairs
from tearless.model import describe, deviance, estimate


def table_of(rows, lags=0):
    return from_rows([Column(f"x{j}") for j in range(rows.shape[1] // (lags + 1))], rows, lags)


def given(edges):
    return dict.fromkeys(edges, "given")


def numbers(edges, equations):
    weights = [edge.weight for edge in edges] + [edge.std_error or 0 for edge in edges]
    return np.array(weights + [x for each in equations for x in each.intercept + each.variance])


def test_least_squares_in_the_users_units():
    s = tearless.simulate(12, 200, graph="sf", noise="gumbel")
    X = (s.X + 5) * np.logspace(-3, 3, 12)
    edges, equations = estimate(table_of(X), given(pairs(s.weights)))
    for j, y in enumerate(X.T):
        into = [edge for edge in edges if edge.target == j]
        P = X[:, [edge.source for edge in into]]
        Z = np.column_stack([np.ones(200), P])
        inverse = np.linalg.pinv(Z)
        beta = inverse @ y
        squares = ((y - Z @ beta) ** 2).sum()
        errors = np.linalg.norm(inverse, axis=1) * np.sqrt(squares / (200 - len(beta)))
        assert [edge.weight for edge in into] == pytest.approx(beta[1:], rel=1e-6)
        assert [edge.std_error for edge in into] == pytest.approx(errors[1:], rel=1e-6)
        assert [e.standardized for e in into] == pytest.approx(beta[1:] * P.std(axis=0) / y.std())
        assert np.ravel(equations[j]) == pytest.approx([beta[0], squares / 200], rel=1e-6)


def test_the_chain_keeps_its_signs_and_units():
    a, e2, e3 = np.random.default_rng(0).standard_normal((3, 1000))
    b = 1.5 * a + e2
    graph = tearless.learn(
        np.column_stack([100 * a, b, e3 - b]),
        knowledge=tearless.Knowledge(tiers=[["x0"], ["x1"], ["x2"]]),
    )
    assert graph.weights[[0, 1], [1, 2]] == pytest.approx([0.015, -1], rel=0.07)


@pytest.mark.parametrize("missing", [0.0, 0.15])
def test_intervals_cover_the_true_weights(missing):
    covered = []
    for seed in range(25):
        s = tearless.simulate(8, 400, missing=missing, random_state=seed)
        edges, _ = estimate(table_of(s.X), given(pairs(s.weights)))
        covered += [
            abs(e.weight - s.weights[e.source, e.target]) < 1.96 * e.std_error for e in edges
        ]
    assert 0.91 <= np.mean(covered) <= 0.98


def test_lagged_edges():
    x = tearless.simulate(2, 5000, degree=0).X
    x[2:, 1] += 3 * x[:-2, 0]
    table = table_of(np.hstack([x[2:], x[1:-1], x[:-2]]), lags=2)
    (edge,), equations = estimate(table, {(4, 1): "time"})
    assert (edge.source, edge.target, edge.lag, len(equations)) == (0, 1, 2, 2)
    assert edge.weight == pytest.approx(3, abs=0.05)


def test_a_category_is_as_strong_under_any_labels():
    rng = np.random.default_rng(0)
    site = rng.choice(3, 600, p=[0.5, 0.3, 0.2])
    dose = np.array([0.0, 2.0, -1.0])[site] + rng.standard_normal(600)
    ward = (site + (dose > 1) + rng.choice(2, 600)) % 4
    columns = [
        Column("site", "category", tuple("abc")),
        Column("dose"),
        Column("ward", "category", tuple("abcd")),
    ]

    def fit(sites, wards, unit):
        rows = np.column_stack([site[:, None] == sites, unit * dose, ward[:, None] == wards])
        return estimate(from_rows(columns, rows), given([(0, 1), (0, 2), (1, 2)]))[0]

    edges, relabelled = fit([1, 2], [1, 2, 3], 1), fit([0, 1], [3, 0, 2], -50)
    assert [edge.weight for edge in edges] == pytest.approx([edge.weight for edge in relabelled])
    assert [np.shape(edge.coefficients) for edge in edges] == [(2, 1), (2, 3), (1, 3)]
    means = np.array([dose[site == level].mean() for level in range(3)])
    assert np.ravel(edges[0].coefficients) == pytest.approx(means[1:] - means[0])
    assert edges[0].weight == pytest.approx(means[site].std() / dose.std())


def test_collinear_parents_share_their_weight():
    x, e = np.random.default_rng(0).standard_normal((2, 500))
    edges, equations = estimate(
        table_of(np.column_stack([x, 2 * x, 4 * x + e])), given([(0, 2), (1, 2)])
    )
    assert [edge.weight for edge in edges] == pytest.approx([2, 1], rel=0.05)
    assert min(edge.std_error for edge in edges) > 1000
    assert equations[2].variance[0] == pytest.approx(1, rel=0.15)


def test_more_parents_than_rows_and_a_constant_column():
    X = np.random.default_rng(0).standard_normal((5, 12))
    X[:, 3] = 7.0
    edges, equations = estimate(table_of(X), given([(i, 11) for i in range(11)] + [(0, 3)]))
    assert np.isfinite(numbers(edges, equations)).all()
    assert all(edge.std_error is None for edge in edges[:-1])


@pytest.mark.parametrize(
    ("loss", "A", "variance"),
    [
        ("logistic", lambda eta: np.logaddexp(0, eta), lambda eta: expit(eta) * expit(-eta)),
        ("poisson", np.exp, np.exp),
    ],
)
def test_other_losses_reach_the_maximum_likelihood(loss, A, variance):
    s = tearless.simulate(6, 2000, mechanism=loss, max_weight=1, missing=0.05)
    table, total = table_of(s.X), 0.0
    edges, equations = estimate(table, given(pairs(s.weights)), loss)
    for j in range(6):
        into = [edge for edge in edges if edge.target == j]
        rows = s.X[:, [j] + [edge.source for edge in into]]
        Z = rows[~np.isnan(rows).any(axis=1)]
        y, Z[:, 0] = Z[:, 0].copy(), 1.0
        best = minimize(lambda b, Z=Z, y=y: (A(Z @ b) - y * (Z @ b)).mean(), 0 * Z[0], tol=1e-8)
        errors = np.sqrt(np.linalg.inv(Z.T * variance(Z @ best.x) @ Z).diagonal())
        assert [*equations[j].intercept, *(e.weight for e in into)] == pytest.approx(
            best.x, abs=1e-3
        )
        assert [edge.std_error for edge in into] == pytest.approx(errors[1:], rel=1e-3)
        total += 2 * len(y) * best.fun
    assert deviance(table, pairs(s.weights), loss) == pytest.approx(total, abs=0.1)


@pytest.mark.parametrize("loss", ["logistic", "poisson"])
def test_separation_leaves_finite_weights(loss):
    x = np.arange(400) % 2.0
    table = table_of(np.column_stack([x, x, x, 0 * x]))
    edges, equations = estimate(table, given([(0, 1), (0, 2), (1, 2), (0, 3)]), loss)
    assert np.isfinite(numbers(edges, equations)).all()
    assert 5 < edges[0].weight < 40


def test_huge_counts():
    rng = np.random.default_rng(0)
    x = rng.poisson(1e6, 500)
    rows = np.column_stack([x, rng.poisson(np.exp(1e-3 * x - 985))]).astype(float)
    (edge,), _ = estimate(table_of(rows), given([(0, 1)]), "poisson")
    assert edge.weight == pytest.approx(1e-3, rel=1e-3)


def test_deviance_under_one_noise_variance():
    s = tearless.simulate(5)
    _, equations = estimate(table_of(s.X), given(pairs(s.weights)))
    expected = 5000 * np.log(np.mean([each.variance for each in equations]))
    assert deviance(table_of(s.X), pairs(s.weights)) == pytest.approx(expected)


@pytest.mark.parametrize(("loss", "mechanism"), [("l2", "linear"), ("logistic", "logistic")])
def test_a_methods_own_weights_are_kept(loss, mechanism):
    s = tearless.simulate(6, mechanism=mechanism)
    edges, equations = describe(table_of(s.X), given(pairs(s.weights)), s.weights + 0.01, loss)
    W = np.where(s.weights, s.weights + 0.01, 0)
    assert [(edge.weight, edge.std_error) for edge in edges] == [(w, None) for w in W[W != 0]]
    residuals = s.X - (s.X @ W if loss == "l2" else expit(s.X @ W))
    intercepts = residuals.mean(axis=0) * (loss == "l2")
    expected = np.column_stack([intercepts, ((residuals - intercepts) ** 2).mean(axis=0)])
    assert np.squeeze(equations) == pytest.approx(expected)
