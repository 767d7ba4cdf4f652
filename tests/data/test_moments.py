import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import multivariate_normal, norm, rankdata
from tables import from_rows

from tearless import InputError, compare, learn, simulate
from tearless.table.missing import expected_moments
from tearless.table.table import filled, permuted, resampled, standardized


@pytest.mark.parametrize("as_published", [False, True])
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1, 1e9), (1e-150, 0), (1e150, 0)])
def test_moments_survive_extreme_units(scale, shift, as_published, chain, read):
    moments = read(chain * scale + shift, as_published=as_published).moments
    np.testing.assert_allclose(moments.C / scale / scale, chain.cov(ddof=0), rtol=1e-7)
    np.testing.assert_allclose((moments.mean - shift) / scale, chain.mean(), atol=1e-6)


@pytest.mark.parametrize("scale", [1e-170, 1e170])
def test_a_variance_beyond_floating_point_is_refused(scale, chain, read):
    with pytest.raises(InputError, match=r"Column 'b'.*Rescale"):
        read(chain.assign(b=chain.b * scale))


def test_em_finds_the_greatest_likelihood(chain, read, rng):
    X = chain.to_numpy()[:400].copy()
    X[rng.random(X.shape) < 0.2] = np.nan
    X = X[~np.isnan(X).all(axis=1)]
    patterns, which = np.unique(~np.isnan(X), axis=0, return_inverse=True)

    def unpacked(theta):
        L = np.zeros((3, 3))
        L[np.tril_indices(3)] = theta[3:]
        return theta[:3], L @ L.T

    def loss(theta):
        mean, C = unpacked(theta)
        return -sum(
            multivariate_normal.logpdf(X[which == k][:, o], mean[o], C[o][:, o]).sum()
            for k, o in enumerate(patterns)
        )

    mean, C = unpacked(minimize(loss, [0, 0, 0, 1, 1, 1, -1, -1, 1]).x)
    table = read(X)
    np.testing.assert_allclose(table.moments.mean, mean, atol=5e-3)
    np.testing.assert_allclose(table.moments.C, C, rtol=5e-3)
    present = ~np.isnan(X) * 1.0
    np.testing.assert_allclose(table.moments.seen, present.T @ present / len(X))

    row = (np.isnan(X) == [False, True, False]).all(axis=1).argmax()
    slopes = np.linalg.solve(C[::2, ::2], C[::2, 1])
    assert filled(table)[row, 1] == pytest.approx(mean[1] + (X[row] - mean)[::2] @ slopes, abs=0.01)


def test_rows_that_lack_large_categories_are_completed_as_any_other(rng):
    root = rng.standard_normal((64, 64))
    C = root @ root.T / 64 + np.eye(64)
    blank = (rng.random((90, 6)) < 0.3).repeat([1, 30, 1, 1, 30, 1], axis=1)
    X = np.where(blank, np.nan, rng.multivariate_normal(np.zeros(64), C, 90))
    Z, spread = X.copy(), np.zeros_like(C)
    for z, M in zip(Z, blank, strict=True):
        slopes = np.linalg.solve(C[~M][:, ~M], C[~M][:, M])
        z[M] = z[~M] @ slopes
        spread[np.ix_(M, M)] += C[M][:, M] - C[M][:, ~M] @ slopes
    mean, found = expected_moments(X, np.zeros(64), np.linalg.inv(C))
    np.testing.assert_allclose(mean, Z.mean(axis=0), atol=1e-10)
    np.testing.assert_allclose(found, np.cov(Z.T, ddof=0) + spread / 90, atol=1e-10)


def test_em_is_sound_when_another_column_decides_what_is_missing(chain, read):
    moments = read(chain.assign(b=chain.b.where(chain.a < 0.3))).moments
    assert chain.b[chain.a < 0.3].mean() < -0.8
    assert moments.mean[1] == pytest.approx(chain.b.mean(), abs=0.1)
    np.testing.assert_allclose(moments.C, chain.cov(ddof=0), rtol=0.1)


def test_missing_cells_invent_no_edges_in_a_wide_table(rng):
    X = rng.standard_normal((60, 80))
    X[rng.random(X.shape) < 0.15] = np.nan
    assert len(learn(X).links) <= 1


def test_ranks_are_normal_scores_and_ignore_monotone_changes(chain, read):
    chain["c"] = chain.c.round()
    expected = norm.ppf(rankdata(chain, axis=0) / 1001)
    np.testing.assert_allclose(read(np.exp(3 * chain), transform="rank").rows, expected)


@pytest.mark.parametrize("noise", ["gaussian", "exponential", "gumbel"])
def test_ordinary_noise_has_no_wild_values(noise, read):
    for seed in range(10):
        X = simulate(20, 1000, noise=noise, random_state=seed).X
        assert read(X).moments.seen is None


@pytest.mark.parametrize(("count", "size"), [(1, 1e200), (1, 15), (5, 30), (20, 100)])
def test_wild_values_invent_no_edges(count, size, rng):
    X = rng.standard_normal((1000, 5))
    X[:count, :3] = size
    for units in (1, [1e-3, -50, 1, 1, 7]):
        graph = learn(X * units + 100)
        assert not graph.links
        assert "wild values as missing, the first in row 1" in graph.report.notices[0]
    if size < 1e100:
        assert learn(X, keep_wild=True).links


def test_a_handful_of_spoilt_rows_is_blanked_and_nothing_else(rng, read):
    X = rng.standard_normal((1000, 3))
    X[:4] += [60, -40, 1]
    assert np.argwhere(np.isnan(read(X).rows)).tolist() == [
        [i, j] for i in range(4) for j in (0, 1)
    ]


@pytest.mark.parametrize(("count", "size"), [(20, 9), (8, 100), (20, 100), (60, 1000)])
def test_floods_and_their_damage_are_data(count, size, rng, links):
    X = rng.standard_normal((1000, 2))
    X[:count] += size * rng.uniform(0.8, 1.2, (count, 1))
    graph = learn(X)
    assert [column.missing for column in graph.columns] == [0, 0]
    assert not graph.report.notices or "wild" not in graph.report.notices[0]
    assert links(graph) == {"x0-x1"}


@pytest.mark.parametrize(
    "codes", [(98, 99), (77,), (88,), (997,), (-8, -9), (8, 9), (-1,), (-9, 99), (55,), (90, 95)]
)
def test_survey_codes_are_asked_about(codes, rng):
    X = rng.integers(1, 6, (500, 2))
    X[:60] = rng.choice(codes, (60, 2))
    with pytest.raises(InputError, match=r"far from its other values.*`missing`"):
        learn(X)
    assert not learn(X, missing=codes).links


@pytest.mark.parametrize(
    "values",
    [
        (1, 3, 9),
        (1, 10, 100, 1000),
        (0, 1, 7),
        (0, 24, 96),
        (-2, -1, 1, 2),
        range(1, 10),
        range(100),
    ],
)
def test_levels_that_resemble_codes_are_data(values, rng, read):
    X = rng.choice(values, (500, 3))
    assert read(X).moments.seen is None


def test_heavy_tails_are_mostly_left_alone(rng, read):
    assert np.isnan(read(rng.lognormal(size=(500, 300))).rows).mean() < 0.003
    tables = [
        simulate(10, n, noise="exponential", random_state=seed).X
        for n in (20, 50, 100)
        for seed in range(30)
    ]
    assert sum(read(X).moments.seen is not None for X in tables) <= 4


def test_a_common_code_for_missing_is_asked_about(rng, read):
    X = rng.standard_normal((300, 3))
    X[:45] = -999
    with pytest.raises(InputError, match=r"'x0' holds -999.*`missing`"):
        read(X)
    assert not learn(X, missing=[-999]).links
    assert read(X, keep_wild=True).moments.seen is None
    assert read(rng.integers(0, 100, (1000, 3))).moments.seen is None


def test_a_few_missing_cells_invent_few_edges_in_a_wide_table(rng):
    truth = simulate(200, 70, random_state=5)
    X = np.where(rng.random(truth.X.shape) < 0.01, np.nan, truth.X)
    assert compare(learn(X), truth).shd <= compare(learn(truth.X), truth).shd + 20


@pytest.mark.parametrize("transform", [None, "rank"])
def test_refits_and_resamples_treat_the_cells_as_the_fit_did(transform, chain):
    chain.loc[17, "b"] = 99999
    graph = learn(chain, transform=transform, bootstrap=20, n_jobs=1)
    np.testing.assert_allclose(graph.refit(chain).weights, graph.weights)
    assert len(graph.links) == 2
    for edge in graph.links:
        assert edge.confidence[-2:] == pytest.approx([edge.weight] * 2, rel=0.3)


def test_one_slip_hides_no_edge(chain, links):
    chain.loc[17, "b"] = 99999
    assert links(learn(chain)) == {"a-b", "b-c"}


@pytest.mark.parametrize("df", [1, 2, 3])
def test_heavy_tailed_relations_are_intact(df, rng):
    W = np.array([[0, 1.5, 0], [0, 0, -1], [0, 0, 0]])
    X = rng.standard_t(df, (2000, 3)) @ np.linalg.inv(np.eye(3) - W)
    np.testing.assert_allclose(learn(X).weights, W, atol=0.1)


def test_rare_events_are_not_wild(rng, read):
    claim = rng.lognormal(8, 0.5, 1000) * (rng.random(1000) < 0.02)
    assert read(np.column_stack([claim, claim + rng.normal(0, 50, 1000)])).moments.seen is None
    ill = rng.random((1000, 1)) < 0.01
    for effect in (7, 100):
        assert (
            read(np.hstack([ill, effect * ill + rng.normal(size=(1000, 2))])).moments.seen is None
        )


def test_permuted_is_the_table_of_the_reordered_columns(clinic, read, same):
    order = [2, 4, 0, 3, 1]
    same(permuted(read(clinic, lags=2), np.array(order)), read(clinic.iloc[:, order], lags=2))


def test_standardized_rows_match_their_moments(clinic, read):
    table = read(clinic.dropna())
    for common in (False, True):
        scaled = standardized(table, common)
        np.testing.assert_allclose(scaled.rows.T @ scaled.rows / 292, scaled.moments.C, atol=1e-9)
        np.testing.assert_allclose(scaled.moments.C[2:4, 2:4], np.eye(2), atol=1e-12)
    np.testing.assert_allclose(standardized(table).moments.C.diagonal(), 1)
    assert standardized(table, True).moments.C[4, 4] == pytest.approx(1)


def test_a_resample_has_its_own_moments(clinic, read, rng):
    table, rows = read(clinic.dropna()), rng.integers(0, 292, 292)
    expected = np.cov(table.rows[rows].T, bias=True)
    np.testing.assert_allclose(resampled(table, rows).moments.C, expected)
    np.testing.assert_allclose(from_rows(table.columns, table.rows[rows]).moments.C, expected)


@pytest.mark.parametrize("level", ["Zürich", "north"])
def test_a_resample_may_lose_a_level_or_a_column(level, clinic, read):
    rows = np.flatnonzero((clinic.site != level) & clinic.died)
    C = standardized(resampled(read(clinic), rows)).moments.C
    assert np.linalg.eigvalsh(C).min() > 0.01
    np.testing.assert_allclose(C[4], np.eye(6)[4], atol=1e-6)
