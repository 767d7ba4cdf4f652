import numpy as np
import pytest
from scipy.stats import kurtosis

import tearless
from tearless.io.tables.reading import read_table
from tearless.options import ReadOptions
from tearless.table.table import standardized

NOISES = {
    "rare events": lambda rng, shape: 1.0 * (rng.random(shape) < 0.03),
    "Cauchy": lambda rng, shape: rng.standard_cauchy(shape),
    "log-normal": lambda rng, shape: rng.lognormal(size=shape),
}


@pytest.mark.parametrize("noise", NOISES)
def test_heavy_tailed_noise_gives_under_one_false_edge(noise):
    tables = (NOISES[noise](np.random.default_rng(seed), (200, 30)) for seed in range(100, 110))
    assert np.mean([len(tearless.learn(X).links) for X in tables]) < 1


def test_a_true_link_between_rare_events_is_still_found():
    rng = np.random.default_rng(0)
    cause, other = rng.random((2, 1000)) < 0.03
    effect = rng.random(1000) < np.where(cause, 0.6, 0.01)
    [edge] = tearless.learn(np.column_stack([cause, effect, other]) * 1.0).links
    assert {edge.source, edge.target} == {0, 1}


@pytest.mark.parametrize("common", [False, True])
def test_kurtosis_is_scipys(common):
    X = np.random.default_rng(0).exponential(size=(500, 3)) * [1, 10, 100]
    table = standardized(read_table(X, ReadOptions(), as_published=True), common)
    np.testing.assert_allclose(table.moments.kurtosis, kurtosis(X))


def test_equal_noise_does_not_direct_an_edge_at_a_binary_column():
    x, e = np.random.default_rng(0).normal(size=(2, 1000))
    assert tearless.learn(np.column_stack([x, x + e > 0]), noise="equal").undecided[0, 1]


COARSE = {
    "coins": lambda rng, shape: rng.integers(2, size=shape),
    "rare events": lambda rng, shape: rng.random(shape) < 0.15,
    "counts": lambda rng, shape: rng.poisson(1, shape),
    "thirds of counts": lambda rng, shape: rng.poisson(1, shape) / 3,
}


@pytest.mark.parametrize("noise", COARSE)
@pytest.mark.parametrize(("n", "d"), [(5, 8), (8, 8), (8, 30), (14, 30)])
def test_coarse_noise_on_few_rows_gives_under_one_false_edge(noise, n, d):
    tables = (1.0 * COARSE[noise](np.random.default_rng(seed), (n, d)) for seed in range(100, 106))
    assert np.mean([len(tearless.learn(X).links) for X in tables]) < 1


def test_a_sum_of_counts_is_still_found_on_twenty_rows():
    X = np.random.default_rng(0).poisson(4, (20, 6))
    X[:, 2] = X[:, 0] + X[:, 1]
    assert {(edge.source, edge.target) for edge in tearless.learn(X).links} == {(0, 2), (1, 2)}
