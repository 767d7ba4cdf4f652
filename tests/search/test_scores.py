"""The columns' own scores, against plain formulas and numerical integrals."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, gammaln, logsumexp

from tearless.scores.choice import Chooser
from tearless.scores.lanes import padded
from tearless.scores.latent import _normal_scores
from tearless.scores.newton import Outcome, posterior_mode
from tearless.scores.noise import shape_gain
from tearless.scores.sample import Sample
from tearless.scores.tables import STRENGTHS, Codes, Dirichlet
from tearless.scores.terms import select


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
