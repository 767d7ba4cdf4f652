"""Each law's density, mean and draws agree with each other, and with SciPy."""

import numpy as np
import pytest
from curved import LAWS, line
from scipy import stats

from tearless.mechanisms.laws import Count, Levels, Number, Rounded, Shares, Table, Tally
from tearless.mechanisms.predictors import Curve, Term

ALL = LAWS | {
    "tally": Tally(line(2.0, 1.0), 3.0),
    "shares": Levels((1.0, 3.0), table=Shares(line(1.5, 0.5), 1.0, 2.0, 0.001)),
    "rounded": Levels((0.0, 1.0, 2.0), table=Rounded(line(0.5, 1.0), 0.8, 3)),
    "halves": Count(line(1.0, 0.5), 0.2, origin=3.0, step=0.5),
}
Z = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)


def at(x, n):
    return np.full((n, 1), x)


@pytest.mark.parametrize("x", [-0.8, 0.6])
@pytest.mark.parametrize("name", ALL)
def test_the_density_is_that_of_the_draws(name, x):
    law = ALL[name]
    drawn = law.draw(at(x, len(Z)), Z)
    if isinstance(law, Levels | Count | Tally):
        y = np.unique(drawn)
        mass = np.exp(law.log_prob(at(x, len(y)), y))
    else:
        y, step = np.linspace(-20, 40, 120_000, retstep=True)
        mass = np.exp(law.log_prob(at(x, len(y)), y)) * step
        if name == "spent":
            bound = np.abs(y).argmin()
            y[bound], mass[bound] = 0.0, np.exp(law.log_prob(at(x, 1), np.zeros(1)))[0]
    assert mass.sum() == pytest.approx(1, abs=2e-3)
    assert mass.cumsum() == pytest.approx(
        np.sort(drawn).searchsorted(y, "right") / len(Z), abs=3e-3
    )
    assert law.mean(at(x, 1))[0] == pytest.approx(drawn.mean(), rel=3e-3, abs=1e-3)


@pytest.mark.parametrize(
    ("law", "truth"),
    [
        (Number(line(1.0, 2.0), line(0.0, 0.5)), stats.norm(3, np.exp(0.5))),
        (Count(line(1.0, 1.0)), stats.poisson(np.exp(2))),
        (Count(line(11.0, 1.0)), stats.poisson(np.exp(12))),
        (Count(line(1.0, 1.0), 0.5), stats.nbinom(2, 1 / (1 + 0.5 * np.exp(2)))),
    ],
)
def test_laws_that_scipy_has(law, truth):
    z = Z[::100]
    y = law.draw(at(1.0, len(z)), z)
    assert y == pytest.approx(truth.ppf(stats.norm.cdf(z)))
    density = truth.logpdf if isinstance(law, Number) else truth.logpmf
    assert law.log_prob(at(1.0, len(z)), y) == pytest.approx(density(y))


@pytest.mark.parametrize("parents", [0, 2, 70])
def test_a_table_finds_each_cell(parents):
    rng = np.random.default_rng(0)
    P = rng.integers(3, size=(40, parents))
    cells = tuple(dict.fromkeys(map(tuple, P[:6].tolist())))
    shares = rng.dirichlet([1, 1], len(cells) + 1)
    table = Table(((0.5, 1.5),) * parents, cells, tuple(map(tuple, shares)))
    rows = [cells.index(cell) if cell in cells else -1 for cell in map(tuple, P.tolist())]
    assert (table(P * 1.0) == shares[rows]).all()


def test_a_curve_goes_on_straight_and_bumps_are_gaussian():
    curve, P = Curve(0, (0.0, 1.0, 3.0), ((0.0,), (2.0,), (1.0,))), np.array([[-1.0], [2], [5]])
    assert curve(P)[:, 0] == pytest.approx([-2, 1.5, 0])
    features = Term((curve,), ((1.0,),), ((1.0,),)).features(P)[:, 0]
    assert features == pytest.approx(np.exp(-np.square([-3, 0.5, -1]) / 2))
