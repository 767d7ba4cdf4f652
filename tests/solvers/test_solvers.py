from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
from posing import numerical_gradient, plain_loss, pose
from sklearn.linear_model import Lasso

import tearless
from tearless.families import response
from tearless.solvers import threads
from tearless.solvers.lbfgs import lbfgs
from tearless.solvers.losses import GaussianLikelihood, LeastSquares
from tearless.solvers.newton import newton
from tearless.solvers.outer import Schedule, augmented_lagrangian
from tearless.solvers.pqn import Curvature, pqn
from tearless.solvers.sparse import Sparse

LOSSES = ["l2", "logistic", "poisson"]
SOLVERS = [newton, lbfgs, pqn]
EXACTLY = {"tol": 1e-12, "slack": 0.0}


def table(loss, d=6, n=300):
    return tearless.simulate(d, n, degree=1, mechanism="linear" if loss == "l2" else loss).X


def some_weights(d):
    return np.random.default_rng(0).uniform(-0.05, 0.05, (d, d)) * (1 - np.eye(d))


def violation(problem, point, rho, alpha):
    """How far the point is from 0 ∈ gradient + λ ∂|w|, at worst."""
    W, G = point.W.dense(len(point.E)), problem.gradient(point, rho, alpha)
    gap = np.where(W != 0, G + problem.lambda1 * np.sign(W), (abs(G) - problem.lambda1).clip(0))
    return abs(gap[problem.allowed]).max()


@pytest.mark.parametrize("loss", LOSSES)
def test_score_is_the_papers_and_its_gradient_matches_finite_differences(loss):
    X, W = table(loss), some_weights(6)
    problem = pose(X, 0.1, loss, **EXACTLY)
    point = problem.start(W.T)
    assert pytest.approx(plain_loss(X, W, loss) + 0.1 * abs(W).sum()) == point.F

    def smooth(W):
        h = tearless.acyclicity(W)[0]
        return plain_loss(X, W, loss) + 3 * h + 500 * h * h

    expected = numerical_gradient(smooth, W)
    np.testing.assert_allclose(problem.gradient(point, 1000, 3).T, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("kind", ["equal", "unequal", "shrunk", *LOSSES])
def test_each_loss_agrees_with_its_gradient_and_its_model(kind):
    X, W, stored = table(kind if kind in LOSSES else "l2"), some_weights(6), np.ones((6, 6), bool)
    loss = pose(X, loss=kind if kind in LOSSES else "l2").loss
    if kind == "shrunk":
        loss = LeastSquares(loss.C, loss.targets, 0.3)
    elif kind not in LOSSES:
        loss = GaussianLikelihood(loss, kind == "equal")
    expected = numerical_gradient(lambda W: loss.value(Sparse.of(W, stored)), W)
    np.testing.assert_allclose(loss.gradient(Sparse.of(W, stored)), expected, rtol=1e-5, atol=1e-6)
    basis, linear, scale, rows = loss.quadratic(Sparse.of(W, stored))
    HW = W @ basis if rows is None else 0.0  # With weighted rows, it is a model of the step.
    np.testing.assert_allclose(scale[:, None] * (HW - linear), expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("size", [1.0, 1e3])
@pytest.mark.parametrize("loss", LOSSES[1:])
def test_the_compiled_pass_over_the_rows_is_the_plain_formula(loss, size):
    X, W = table(loss, n=2500).T, size * some_weights(6)
    A, mean, variance = response(W @ X, loss)
    family, sparse = pose(X.T, loss=loss).loss, Sparse.of(W, W != 0)
    assert family.value(sparse) == pytest.approx((A - W @ X * X).sum() / 2500, rel=1e-12)
    np.testing.assert_allclose(family.gradient(sparse), (mean - X) @ X.T / 2500, rtol=1e-9)
    np.testing.assert_allclose(family.quadratic(sparse).row_weights, variance + 1e-9, rtol=1e-12)


@pytest.mark.parametrize("lambda1", [0.0, 0.02])
@pytest.mark.parametrize("loss", LOSSES)
def test_solvers_agree_on_a_convex_subproblem_and_meet_its_conditions(loss, lambda1):
    problem = pose(table(loss), lambda1, loss, **EXACTLY)
    points = [solver(problem, problem.start(), 0.0, 0.0) for solver in SOLVERS]
    for point in points:
        assert violation(problem, point, 0.0, 0.0) < 1e-4
        np.testing.assert_allclose(point.W.dense(6), points[0].W.dense(6), atol=1e-3)


@pytest.mark.parametrize("solver", SOLVERS)
def test_solvers_reach_a_stationary_point_of_the_lagrangian(solver):
    problem = pose(table("l2"), **EXACTLY)
    assert violation(problem, solver(problem, problem.start(), 100.0, 2.0), 100.0, 2.0) < 1e-3


@pytest.mark.parametrize(("d", "n"), [(30, 200), (40, 15)])
def test_newton_without_h_is_scikit_learns_lasso(d, n):
    X = tearless.simulate(d, n, scaling="standardize").X
    problem = pose(X, 0.02, **EXACTLY)
    W = newton(problem, problem.start(), 0.0, 0.0).W.dense(d)
    for j in range(0, d, 7):
        peer = Lasso(0.02, tol=1e-12, max_iter=10**6).fit(np.delete(X, j, axis=1), X[:, j])
        np.testing.assert_allclose(np.delete(W[j], j), peer.coef_, atol=1e-5)


def test_the_compact_matrix_is_the_bfgs_recursion_and_stays_positive_definite():
    rng = np.random.default_rng(0)
    H, compact = np.diag([-1.0, 0.5, 1, 2, 3, 4, 5, 6]), Curvature(8, 1.0)
    for s in [*rng.normal(size=(4, 8)), np.eye(8)[0]]:  # The last pair needs damping.
        compact.update(s, H @ s)
    B = compact.gamma * np.eye(8)
    for s, y in zip(compact.S, compact.Y, strict=True):
        B += np.outer(y, y) / (s @ y) - np.outer(B @ s, B @ s) / (s @ B @ s)
    np.testing.assert_allclose([compact.times(e) for e in np.eye(8)], B, atol=1e-8)
    assert np.linalg.eigvalsh(B).min() > 0


@pytest.mark.parametrize("c", [0.25, 0.05])
def test_outer_steps_follow_algorithm_1(c):
    problem = pose(table("l2"))
    schedule = Schedule(initial_alpha=0.5, progress_rate=c, h_tol=1e-6)
    run = augmented_lagrangian(partial(newton, problem), problem.start(), schedule, problem.monitor)
    assert run.steps[0][:2] == (1.0, 0.5)
    for before, after in pairwise(run.steps):
        assert after.alpha == pytest.approx(before.alpha + before.rho * before.h)
        assert after.h <= c * before.h
        assert after.rho >= before.rho
    assert run.converged
    assert run.steps[-1].h <= 1e-6 < run.steps[-2].h


def test_a_solve_gives_up_only_on_a_goal_that_it_will_miss():
    problem = pose(table("l2"), **EXACTLY)
    start = newton(problem, problem.start(), 1.0, 0.0)
    whole = newton(problem, start, 10.0, 1.0)
    assert newton(problem, start, 10.0, 1.0, start.h).F == whole.F
    hopeless = newton(problem, start, 10.0, 1.0, whole.h / 10)
    assert whole.lagrangian(10, 1) < hopeless.lagrangian(10, 1) < start.lagrangian(10, 1)


def test_threads_change_nothing():
    alone = pose(tearless.simulate(400, 1000, scaling="standardize").X)  # enough work to share
    shared = replace(alone, threads=threads.Threads(3))
    first, second = (newton(each, each.start(), 10.0, 1.0) for each in (alone, shared))
    np.testing.assert_array_equal(first.W.dense(400), second.W.dense(400))
