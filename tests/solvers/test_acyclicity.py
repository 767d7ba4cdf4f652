from math import factorial, inf

import numpy as np
import pytest
from posing import numerical_gradient, pose
from scipy.linalg import expm

import tearless
from tearless.solvers.acyclicity import Custom, chosen

KINDS = ["exp", "poly", "logdet"]


def plain(W, kind):
    d, A = len(W), W * W
    if kind == "exp":
        return np.trace(expm(A)) - d
    if kind == "poly":
        return np.trace(np.linalg.matrix_power(np.eye(d) + A / d, d)) - d
    return -np.log(np.linalg.det(np.eye(d) - A))


def ring(d, weight):
    return weight * np.roll(np.eye(d), 1, axis=1)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("d", [1, 2, 7, 40])
def test_value_is_the_papers_formula(kind, d):
    W = np.random.default_rng(d).uniform(-1, 1, (d, d)) / d**0.5
    assert tearless.acyclicity(W, kind)[0] == pytest.approx(plain(W, kind), rel=1e-10)


def test_large_weights_match_scipy():
    W = np.random.default_rng(0).normal(size=(12, 12)) * 3
    h, gradient = tearless.acyclicity(W)
    assert h == pytest.approx(plain(W, "exp"), rel=1e-10)
    np.testing.assert_allclose(gradient, 2 * W * expm(W * W).T, rtol=1e-10)


@pytest.mark.parametrize("kind", KINDS)
def test_gradient_matches_finite_differences(kind):
    W = np.random.default_rng(1).uniform(-0.5, 0.5, (6, 6))
    expected = numerical_gradient(lambda W: tearless.acyclicity(W, kind, s=0.9)[0], W)
    np.testing.assert_allclose(tearless.acyclicity(W, kind, s=0.9)[1], expected, atol=1e-7)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("scale", [1e-200, 1.0, 1e200])
def test_exactly_zero_on_dags(kind, scale):
    rng = np.random.default_rng(2)
    order = rng.permutation(30)
    W = np.triu(rng.normal(size=(30, 30)), 1)[order][:, order] * scale
    h, gradient = tearless.acyclicity(W, kind)
    assert h == 0
    assert not gradient.any()


@pytest.mark.parametrize("d", [2, 5, 20, 40])
def test_a_faint_cycle_keeps_its_relative_accuracy(d):
    expected = 0.01 ** (2 * d) / factorial(d - 1)
    assert tearless.acyclicity(ring(d, 0.01))[0] == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("kind", "weight"), [("exp", 40), ("exp", 1e200), ("poly", 1e99), ("logdet", 2)]
)
def test_overflow_is_infinite_and_never_nan(kind, weight):
    W = np.zeros((5, 5))
    W[:4, :4], W[0, 4] = ring(4, weight), 1.0
    h, gradient = tearless.acyclicity(W, kind)
    assert h == inf
    assert not np.isnan(gradient).any()
    assert gradient[0, 4] == 0


def test_logdet_knows_its_domain_when_the_determinant_is_positive():
    assert tearless.acyclicity(np.kron(np.eye(2), ring(2, 2.0)), "logdet")[0] == inf


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("d", [3, 16, 37])
def test_the_sparse_walks_agree_with_the_dense_products(kind, d):
    rng = np.random.default_rng(d)
    W = rng.uniform(-0.6, 0.6, (d, d)) * (rng.random((d, d)) < 3 / d) * (1 - np.eye(d))
    point = pose(rng.normal(size=(50, d)), h=chosen(kind), tol=1e-16).start(W.T)
    h, E = chosen(kind)(W * W)
    assert point.h == pytest.approx(h, rel=1e-9)
    np.testing.assert_allclose(point.E, E, atol=1e-10)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("spread", [0, 10])
def test_the_walks_keep_their_usual_accuracy_in_any_units(kind, spread):
    rng = np.random.default_rng(0)
    W = rng.uniform(-0.6, 0.6, (37, 37)) * (rng.random((37, 37)) < 0.1) * (1 - np.eye(37))
    units = np.logspace(-spread, spread, 37)  # They cancel around every cycle.
    point = pose(rng.normal(size=(50, 37)), h=chosen(kind)).start((W * units / units[:, None]).T)
    assert point.h == pytest.approx(plain(W, kind), rel=1e-2)


def test_a_users_function_tells_the_walks_even_where_weights_are_zero():
    A = np.triu(np.random.default_rng(3).random((5, 5)), 1)
    np.testing.assert_allclose(Custom(tearless.acyclicity)(A)[1], expm(A), atol=1e-12)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((np.ones((2, 3)),), "square"),
        (([[np.nan]],), "finite"),
        (([["a"]],), "numbers"),
        ((np.eye(2), "logdt"), "logdet"),
        ((np.eye(2), "logdet", 0), "above 0"),
    ],
)
def test_bad_input_is_refused(arguments, cause):
    with pytest.raises(tearless.InputError, match=cause):
        tearless.acyclicity(*arguments)
