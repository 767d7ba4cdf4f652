"""The simulator's tables against the graphs that it says are behind them."""

import networkx as nx
import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression

from tearless import InputError, simulate, var_sortability


@pytest.mark.parametrize(("graph", "edges"), [("er", 200), ("sf", 190), ("bp", 200)])
def test_graphs_are_dags_of_the_stated_size(graph, edges):
    W = simulate(50, 10, graph=graph, degree=4).weights
    assert nx.is_directed_acyclic_graph(nx.DiGraph(W))
    assert np.count_nonzero(W) == edges
    assert np.triu(W).any(), "the columns' order must not give the graph away"
    assert np.tril(W).any()
    sizes = np.abs(W[W != 0])
    assert 0.5 <= sizes.min() < sizes.max() <= 2
    assert 0.3 < (W > 0).sum() / edges < 0.7


def test_the_shapes_of_the_graphs():
    hubs = simulate(200, 10, graph="sf").weights != 0
    assert hubs.sum(axis=1).max() == 2
    assert hubs.sum(axis=0).max() > 20
    layers = simulate(50, 10, graph="bp").weights != 0
    assert layers.any(axis=1).sum() == 10
    assert not (layers @ layers).any()


@pytest.mark.parametrize("graph", ["er", "sf", "bp"])
def test_the_smallest_and_the_densest_graphs(graph):
    assert simulate(1, 2, graph=graph).X.shape == (2, 1)
    assert not simulate(5, graph=graph, degree=0).weights.any()
    full = simulate(5, graph=graph, degree=100).weights
    assert np.count_nonzero(full) == (4 if graph == "bp" else 10)


@pytest.mark.parametrize(
    ("noise", "law"),
    [
        ("gaussian", stats.norm()),
        ("exponential", stats.expon()),
        ("gumbel", stats.gumbel_r()),
        ("uniform", stats.uniform(-1, 2)),
    ],
)
def test_the_weights_leave_the_stated_noise(noise, law):
    s = simulate(noise=noise)
    assert stats.kstest((s.X - s.X @ s.weights).ravel(), law.cdf).pvalue > 0.001


def test_unequal_noise():
    s = simulate(40, 5000, variances="unequal")
    scales = (s.X - s.X @ s.weights).std(axis=0)
    assert 0.47 < scales.min() < 0.7
    assert 1.8 < scales.max() < 2.1


@pytest.mark.parametrize("scaling", ["standardize", "internal"])
def test_scaled_tables_come_with_scaled_weights(scaling):
    s = simulate(20, 20_000, scaling=scaling)
    assert s.X.std(axis=0) == pytest.approx(1)
    assert s.X.mean(axis=0) == pytest.approx(0)
    for j, w in enumerate(s.weights.T):
        assert np.linalg.lstsq(s.X[:, w != 0], s.X[:, j])[0] == pytest.approx(w[w != 0], abs=0.05)
    assert var_sortability(s.X, s) == 0.5
    assert var_sortability(simulate(20).X, s) > 0.9


def test_internal_scaling_keeps_deep_columns_noisy():
    def least_noise(scaling):
        s = simulate(50, degree=4, scaling=scaling)
        return (s.X - s.X @ s.weights).std(axis=0).min()

    assert least_noise("standardize") < 0.05 < least_noise("internal")


def test_binary_columns_follow_their_weights():
    s = simulate(6, 20_000, mechanism="logistic")
    j = np.count_nonzero(s.weights, axis=0).argmax()
    parents = s.weights[:, j] != 0
    fit = LogisticRegression(C=1e6).fit(s.X[:, parents], s.X[:, j])
    assert fit.coef_[0] == pytest.approx(s.weights[parents, j], abs=0.15)
    assert {column.kind for column in s.columns} == {"binary"}


@pytest.mark.parametrize("graph", ["er", "sf"])
def test_counts_stay_small_in_dense_graphs(graph):
    s = simulate(60, graph=graph, degree=4, mechanism="poisson")
    rates = np.exp(s.X @ s.weights)
    assert rates.max() < 55
    assert np.abs((s.X - rates).sum(axis=0) / np.sqrt(rates.sum(axis=0))).max() < 4.5
    assert s.data.dtypes.map(lambda dtype: dtype.kind).eq("i").all()


@pytest.mark.parametrize("mechanism", ["mlp", "mim", "gp", "additive"])
def test_a_nonlinear_effect_is_a_curve_plus_unit_noise(mechanism):
    s = simulate(2, 50_000, mechanism=mechanism, random_state=1)
    ((i, j),) = np.argwhere(s.weights)
    x, y = s.X[s.X[:, i].argsort()][:, [i, j]].T
    assert x.std() == pytest.approx(1, abs=0.02)
    assert np.diff(y).var() / 2 == pytest.approx(1, abs=0.03)
    assert stats.kstest(x, "norm").pvalue > 0.001
    bend = np.polyfit(x, y, 1, full=True)[1] - np.polyfit(x, y, 7, full=True)[1]
    assert bend > 50


@pytest.mark.parametrize("seed", range(5))
def test_series_are_stable_and_follow_their_weights(seed):
    s = simulate(15, 4000, lags=2, lag_degree=2, random_state=seed)
    A1, A2 = s.lagged_weights
    noise = s.X[2:] - s.X[2:] @ s.weights - s.X[1:-1] @ A1 - s.X[:-2] @ A2
    assert np.cov(noise.T) == pytest.approx(np.eye(15), abs=0.1)
    assert s.X[:2000].std(axis=0) == pytest.approx(s.X[2000:].std(axis=0), rel=0.3)
    assert np.abs(s.lagged_weights[s.lagged_weights != 0]).min() >= 0.3
    assert {edge.lag for edge in s.truth.links} == {0, 1, 2}


def test_categories_depend_on_their_neighbours():
    s = simulate(12, 5000, degree=0.5, categories=1 / 3, levels=4)
    names = list(s.data.select_dtypes("category"))
    assert len(names) == 4
    assert set(s.data[names[0]]) == set("abcd")
    linked = (s.weights != 0) | (s.weights != 0).T
    for name in names:
        for other in np.array(s.names)[linked[s.names.index(name)]]:
            values = s.X[:, s.names.index(other)]
            groups = [values[s.data[name] == level] for level in "abcd"]
            assert stats.f_oneway(*groups).pvalue < 1e-4


def test_blanks_hide_cells_of_the_same_table():
    whole, holed = simulate(categories=0.3), simulate(categories=0.3, missing=0.1)
    blank = np.isnan(holed.X)
    assert blank.mean() == pytest.approx(0.1, abs=0.01)
    assert (holed.X[~blank] == whole.X[~blank]).all()
    assert (holed.data.isna().to_numpy() == blank).all()


def test_a_seed_fixes_the_graph_and_the_rows():
    assert (simulate().X == simulate().X).all()
    assert (simulate().weights == simulate(n=5, noise="gumbel", variances="unequal").weights).all()
    assert (simulate().weights != simulate(random_state=1).weights).any()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"d": 0}, "d must be"),
        ({"n": 2.5}, "n must be"),
        ({"noise": "gauss"}, "Did you mean 'gaussian'"),
        ({"degre": 1}, "Did you mean 'degree'"),
        ({"min_weight": 3}, "max_weight"),
        ({"categories": 4}, "share"),
        ({"mechanism": "poisson", "scaling": "standardize"}, "scaling does not apply"),
        ({"mechanism": "mlp", "lags": 1}, "lags needs"),
        ({"d": 10**6}, "limit"),
        ({"d": 50, "degree": 25, "max_weight": 1e30}, "overflow"),
        ({"lags": 1, "max_weight": 1e200}, "overflow"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(InputError, match=words):
        simulate(**options)


def test_any_degree_past_the_number_of_columns_gives_the_complete_scale_free_graph():
    assert len(simulate(5, graph="sf", degree=1e308).truth.links) == 10
