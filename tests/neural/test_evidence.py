"""The small networks of the search, against plain formulas, finite differences and integrals."""

import numpy as np
import pytest
from scipy.special import expit

from tearless.neural.search.evidence import Regression, bends, promise, regress
from tearless.neural.search.laplace import spread, stepped
from tearless.neural.search.passes import forward, normal_equations
from tearless.neural.search.targets import Number, choices

N = 80


def inputs(k, n, rng):
    return np.vstack([rng.normal(size=(k - 1, n)), np.ones(n)], dtype=np.float32)


def plain(theta, U, m):
    W, v, c = np.split(theta, [m * len(U), -len(U)])
    return v @ np.tanh(W.reshape(m, len(U)) @ U) + c @ U


@pytest.mark.parametrize(("k", "m", "n"), [(1, 0, 5), (2, 8, 256), (3, 2, 700), (5, 3, 257)])
def test_the_passes_give_the_network_and_its_normal_equations(k, m, n):
    rng = np.random.default_rng(k)
    U, theta = inputs(k, n, rng), rng.normal(size=m * k + m + k)
    r, slope = rng.normal(size=(2, n)).astype(np.float32)
    H, f = forward(theta, U)
    np.testing.assert_allclose(f, plain(theta, U, m), atol=1e-3)
    steps = 1e-6 * np.eye(len(theta))
    J = [slope * (plain(theta + e, U, m) - plain(theta - e, U, m)) / 2e-6 for e in steps]
    J = np.vstack([J, r])
    G = normal_equations(theta, U, H, r, slope)[:, : len(J)]
    np.testing.assert_allclose(np.tril(G), np.tril(J @ J.T), atol=2e-4 * n)


def test_the_posterior_is_that_of_a_ridge_regression():
    rng = np.random.default_rng(0)
    J, theta, alpha = rng.normal(size=(12, 30)), rng.normal(size=11), rng.uniform(1, 9, 11)
    G = J @ J.T
    precision = 2 * G[:-1, :-1] + np.diag(alpha)
    covariance = np.linalg.inv(precision)
    root, shares, narrowing = spread(np.tril(G), 2.0, alpha)
    np.testing.assert_allclose(root.T @ root, covariance, atol=1e-7)
    np.testing.assert_allclose(shares, 1 - alpha * covariance.diagonal(), rtol=1e-5)
    assert narrowing == pytest.approx(np.linalg.slogdet(precision / alpha)[1] / 2)
    step = np.linalg.solve(precision + 3 * np.eye(11), 2 * G[-1, :-1] - alpha * theta)
    np.testing.assert_allclose(stepped(np.tril(G), 2.0, alpha, theta, 3.0), theta + step, atol=1e-6)


def test_a_promise_is_what_least_squares_gains_from_the_best_few_features():
    rng = np.random.default_rng(1)
    U, X = inputs(3, 600, rng), rng.normal(size=(3, 600)).astype(np.float32)
    y = np.sin(U[0]) + np.cos(X[0]) + U[1] * X[1] + rng.normal(size=600).astype(np.float32)
    target = Number(y / 2, U[-1], 1.0)
    fit = regress(U, target, Regression.random(3, 0), 30)
    H, f = forward(fit.theta, U)

    def misfit(*features):
        design = np.vstack([U, H, *features], dtype=float).T
        left = target.y - f - design @ np.linalg.lstsq(design, target.y - f)[0]
        return left @ left / fit.variance

    expected = []
    for curves in bends(X):
        features = [*curves, *(curves[0] * U[:-1])]
        gains = [misfit() - misfit(*features[:i]) - 1.5 * i for i in range(1, 8)]
        expected.append(max(gains) / 2)
    np.testing.assert_allclose(promise(fit, U, target, bends(X)), expected, rtol=0.03, atol=0.5)


def test_the_evidence_of_a_constant_is_the_gaussian_integral():
    y = np.random.default_rng(6).normal(0.3, 1, N).astype(np.float32)
    fit = regress(
        np.ones((1, N), np.float32),
        Number(y, np.ones_like(y), 1.0, 0.7),
        Regression.random(1, 0),
        30,
    )
    K = 0.7 * np.eye(N) + 1  # the noise, plus the prior on the constant
    expected = (y @ np.linalg.solve(K, y) + np.linalg.slogdet(K)[1]) / 2
    assert fit.cost == pytest.approx(expected, abs=1e-3)


def test_the_evidence_of_levels_is_the_integral_over_their_odds():
    levels, f = np.repeat([2, 0, 1], [30, 100, 70]), np.linspace(-3, 3, 2001)
    ones, p = np.ones((1, 200), np.float32), expit(3 * f)
    fits = [regress(ones, choice, Regression.random(1, 0), 30) for choice in choices(levels)]
    prior = np.exp(-f * f / 2) / np.sqrt(2 * np.pi)
    integrals = [np.trapezoid(p**a * (1 - p) ** b * prior, f) for a, b in [(100, 100), (70, 30)]]
    np.testing.assert_allclose([fit.cost for fit in fits], -np.log(integrals), atol=0.02)
