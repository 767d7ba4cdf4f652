"""The columns' own scores, against plain formulas and numerical integrals."""

import numba
import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import expit, gammaln, logsumexp

from tearless.scores.choice import Chooser
from tearless.scores.design import Design
from tearless.scores.lanes import exp, greatest, log1p, padded, total
from tearless.scores.latent import _normal_scores
from tearless.scores.newton import Outcome, posterior_mode
from tearless.scores.noise import shape_gain
from tearless.scores.probes import Functions, Probes
from tearless.scores.sample import Sample
from tearless.scores.tables import STRENGTHS, Codes, Dirichlet
from tearless.scores.terms import select
from tearless.scores.wide import wide_mode
from tearless.simd import LANES, load, store


def score_of(values, j, parents=(), nominal=False):
    m = len(values)
    sample = Sample(np.array(values, float), np.full(m, nominal), 0.0)
    return Chooser(sample, np.zeros(m, bool)).score(j, parents, np.arange(m) != j)


def test_a_line_with_gaussian_noise_costs_what_the_gaussian_score_says():
    a, b, e = np.random.default_rng(0).normal(size=(3, 500))
    y = a - b + e
    residual = np.linalg.lstsq(np.column_stack([a, b, a**0]), y)[1].item() / 500 / y.var()
    family = score_of([a, b, y], 2).describe((0, 1))
    assert family.cost == pytest.approx(500 * np.log(residual) + 2 * np.log(500))
    assert family.straight


def test_a_shrunk_blocks_cost_is_its_gaussian_evidence():
    rng = np.random.default_rng(0)
    D, n = rng.normal(size=(4, 60)), 60
    y, prior = D[0] + rng.normal(size=n), np.array([1.0, 0.5, 0.2, 0.1])
    S, room = padded(5, 5), padded(9, 5)
    S[:5, :5] = np.cov(A := np.vstack([D, y]), bias=True) * n + n * np.outer(*[A.mean(axis=1)] * 2)
    cost = select(S, np.array([0, 4]), np.zeros(1), prior, float(n), room, np.empty(1))
    K = np.eye(n) + (D.T / room[-1, :4]) @ D
    assert cost == pytest.approx(
        n * np.log(y @ np.linalg.solve(K, y) / n) + np.linalg.slogdet(K)[1]
    )


def test_a_logits_evidence_is_its_integral():
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    y = 1.0 * (rng.random(200) < expit(x - 0.5))
    outcome = Outcome(np.array([1 - y, y]), np.array([[0.0], [1.0]]), 1, level_variance=4.0)
    grid, step = np.linspace(-3, 3, 201, retstep=True)
    a, b = np.meshgrid(grid, grid)
    log_joint = stats.bernoulli.logpmf(y, expit(a[..., None] + b[..., None] * x)).sum(axis=2)
    log_joint += stats.norm(0, 2).logpdf(a) + stats.norm(0, 2**0.5).logpdf(b)
    expected = -2 * (logsumexp(log_joint) + 2 * np.log(step))
    assert posterior_mode(x[None], np.array([2.0]), outcome).cost == pytest.approx(
        expected, abs=0.1
    )


def test_the_lanes_functions_are_the_c_librarys():
    @numba.njit
    def apply(x, exps, logs):
        for row in range(len(x)):
            store(exps, row, exp(load(x, row)))
            store(logs, row, log1p(load(exps, row)))
        return total(load(x, 0)), greatest(load(x, 0))

    x = np.random.default_rng(0).normal(size=(3, 100, LANES)) * [[[0.1]], [[3]], [[70]]]
    exps, logs = np.empty((2, *(x := x.reshape(-1, LANES)).shape))
    assert apply(x, exps, logs) == pytest.approx((x[0].sum(), x[0].max()))
    np.testing.assert_allclose(exps, np.exp(x), rtol=1e-13)
    np.testing.assert_allclose(logs, np.log1p(exps), rtol=1e-14)


@pytest.mark.parametrize("dispersion", [None, 0.0, 0.7])
def test_newton_finds_the_mode_that_a_general_optimiser_does(dispersion):
    rng = np.random.default_rng(0)
    D, L = rng.normal(size=(2, 37)), 4 if dispersion is None else 1
    Y, S = 1.0 * rng.poisson(np.exp(1 + rng.normal(size=(L, 2)) @ D)), np.eye(L)[:, -3:]

    def cost(theta):
        eta = S @ (theta[: len(S.T), None] + theta[len(S.T) :].reshape(-1, 2) @ D)
        if dispersion is None:
            fit = Y * (eta - logsumexp(eta, axis=0))
        elif dispersion:
            fit = stats.nbinom.logpmf(Y, 1 / dispersion, 1 / (1 + dispersion * np.exp(eta)))
        else:
            fit = stats.poisson.logpmf(Y, np.exp(eta))
        return theta @ theta / 6 - 2 * fit.sum()

    outcome = Outcome(Y, S.copy(), len(S.T), dispersion or 0.0)
    mode = posterior_mode(D, np.full(2, 6.0), outcome, tolerance=1e-12)
    expected = optimize.minimize(cost, np.zeros(3 * len(S.T))).x
    assert np.append(mode.intercepts, mode.B.T) == pytest.approx(expected, abs=1e-4)


def test_a_wide_logit_is_about_the_exact_one():
    rng, L, n = np.random.default_rng(0), 18, 3000
    x, group = rng.normal(size=n), rng.integers(4, size=n)
    logits = np.outer(x, rng.normal(size=L)) + rng.normal(size=(4, L))[group]
    Y = np.eye(L)[(logits + rng.gumbel(size=(n, L))).argmax(axis=1)].T
    design = Design(Sample(np.array([x, group]), np.array([False, True]), 0.0), (0, 1))
    S = np.linalg.qr(np.ones((L, 1)), "complete")[0][:, 1:].copy()
    outcome, variance = Outcome(Y, S, L - 1), np.array([2.0, 0.5, 0.5, 0.5])
    exact = posterior_mode(design.lines, variance, outcome, tolerance=1e-6)
    wide = wide_mode(design, variance, outcome)
    assert wide.cost == pytest.approx(exact.cost, abs=8)  # of 85 coefficients
    assert np.abs(wide.mean - exact.mean).mean() < 1e-3
    assert np.abs(wide.B - exact.B).max() < exact.variances.mean() ** 0.5


@pytest.mark.parametrize("nominal", [True, False])
def test_a_wide_logits_mechanism_predicts_as_the_true_one_does(nominal):
    rng, L, n = np.random.default_rng(0), 10, 8000
    slopes, X = rng.normal(size=(8, L)) / 2, rng.normal(size=(2, n, 8))
    y = (X @ slopes + rng.gumbel(size=(2, n, L))).argmax(axis=2)
    law = score_of([*X[0].T, y[0]], 8, nominal=(np.arange(9) == 8) & nominal).fit((*range(8),)).law
    logits = X[1] @ slopes
    truth = logits[np.arange(n), y[1]] - logsumexp(logits, axis=1)
    assert law.log_prob(X[1], y[1]).mean() == pytest.approx(truth.mean(), abs=0.02)


def test_kept_products_are_those_of_the_rows():
    values = np.random.default_rng(0).normal(size=(30, 60))
    values[::3] = values[::3].round()
    sample = Sample(values, np.arange(30) % 6 == 0, 0.0)
    for nodes in (), (4, 0, 3), (3, 4, 9), (*range(30),):
        F = np.vstack([np.empty((0, 60)), *(sample.basis(i).rows for i in nodes)])
        G = sample.gram.of(nodes, [sample.basis(i) for i in nodes])
        np.testing.assert_allclose(G, F @ F.T, atol=1e-9)


def test_a_lines_worth_is_its_score_test():
    rng, n = np.random.default_rng(0), 700
    a, b, c, e = rng.normal(size=(4, n))
    x = 1.0 * (a + b + c > 0)
    sample = Sample(np.array([a, b, x, y := a + 0.7 * x + e]), np.zeros(4, bool), 0.0)
    given = np.column_stack([a, b, a**0])
    r, rest = (v - given @ np.linalg.lstsq(given, v)[0] for v in (y, x))
    worth, _ = Probes(Functions(sample), np.array([2])).worth(Design(sample, (0, 1)), r[None])
    assert worth[2] == pytest.approx(n * np.corrcoef(r, rest)[0, 1] ** 2 - np.log(n), abs=0.01)


def test_a_table_knows_the_costs_of_the_tables_next_to_it():
    rng = np.random.default_rng(0)
    X = rng.integers([[2], [5], [3], [40]], size=(4, 9000))
    y = (X.sum(axis=0) + (rng.random(9000) < 0.2)) % 3
    tables = Dirichlet(Codes(Sample(1.0 * X, np.ones(4, bool), 0.0)), y)
    cells = tables.cells((0, 1, 2))
    smaller = [tables.cells(parents).cost for parents in [(1, 2), (0, 2), (0, 1)]]
    assert tables.without_each((0, 1, 2), cells) == pytest.approx(smaller)
    assert tables.with_each(np.array([3]), cells)[0] == pytest.approx(
        tables.cells((0, 1, 2, 3)).cost
    )


def test_a_tables_cost_is_its_dirichlet_evidence():
    rng = np.random.default_rng(0)
    x = rng.integers(3, size=3000)
    y = (x + (rng.random(3000) < 0.2)) % 3
    tables = Dirichlet(Codes(Sample(np.array([x, y], float), np.ones(2, bool), 0.0)), y)
    cells = tables.cells((0,))
    N, a = stats.contingency.crosstab(x, y).count, tables.prior[cells.strength]
    evidence = (gammaln(N + a) - gammaln(a)).sum() - (
        gammaln(N.sum(1) + a.sum()) - gammaln(a.sum())
    ).sum()
    assert cells.cost == pytest.approx(-2 * evidence + 1.3 * np.log1p(STRENGTHS[cells.strength]))


@pytest.mark.parametrize("law", [stats.norm, stats.gumbel_r, stats.laplace, stats.uniform])
def test_the_gain_of_a_noises_shape_is_twice_its_negentropy(law):
    e = law.rvs(size=20_000, random_state=0)
    negentropy = stats.norm(0, law.std()).entropy() - law.entropy()
    assert shape_gain(e - e.mean(), 1e-9) / 20_000 == pytest.approx(
        2 * negentropy, rel=0.12, abs=0.003
    )


def test_a_ratings_series_gives_the_correlation_of_its_cuts():
    a, e = np.random.default_rng(0).normal(size=(2, 200_000))
    (x, first), (y, second) = (
        _normal_scores(1.0 * np.digitize(z, [-1, 0.2, 0.5])) for z in (a, 0.8 * a + 0.6 * e)
    )
    assert first * second @ 0.8 ** np.arange(1, 17) == pytest.approx(
        np.corrcoef(x, y)[0, 1], abs=0.005
    )


@pytest.mark.parametrize("kind", ["number", "count", "hurdle", "levels"])
def test_a_parent_saves_about_what_its_mechanism_gains_on_new_rows(kind):
    def draw(seed):
        rng = np.random.default_rng(seed)
        x, e = rng.normal(size=(2, 4000))
        return x, {
            "number": np.exp((np.tanh(2 * x) + e) / 2),
            "count": rng.negative_binomial(2, expit(-1 - x / 2)),
            "hurdle": (x + e).clip(0),
            "levels": np.digitize(x + e, [-1, 0, 1]),
        }[kind]

    score, (x, y) = score_of(draw(0), 1, (0,)), draw(1)
    given, alone = score.fit((0,)).law, score.fit(()).law
    assert given.kind == kind
    gain = 2 * (given.log_prob(x[:, None], y) - alone.log_prob(x[:, None][:, :0], y)).sum()
    assert score.describe(()).cost - score.describe((0,)).cost == pytest.approx(gain, rel=0.12)
