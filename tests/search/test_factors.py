"""Hidden factors: found where they are, and allowed for in all that a graph is asked."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

import tearless
from tearless import InputError

D = 24
NAMES = [f"x{j}" for j in range(D)]
# Colliders, so that every edge has a direction.
W = np.zeros((D, D))
W[np.arange(0, D, 3), np.arange(2, D, 3)], W[np.arange(1, D, 3), np.arange(2, D, 3)] = 0.7, -0.6
G = np.random.default_rng(0).uniform(0.6, 1.0, (2, D)) * [np.ones(D), np.arange(D) % 2 * 2 - 1]


def drawn(n=1000, seed=0, G=G):
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(n, len(G))) @ G + rng.normal(size=(n, D))
    return pd.DataFrame(noise @ np.linalg.inv(np.eye(D) - W) + 5, columns=NAMES)


def is_right(graph):
    return np.array_equal(graph.weights != 0, W != 0) and graph.factors.shape == (D, 2)


@pytest.fixture(scope="module")
def graph():
    return tearless.learn(drawn())


def test_the_edges_and_the_loadings_are_found(graph):
    assert is_right(graph)
    assert graph.weights == pytest.approx(W, abs=0.12)
    found, true = graph.factors.to_numpy(), G.T / drawn().std().to_numpy()[:, None]
    assert found @ found.T == pytest.approx(true @ true.T, abs=0.15)  # up to a rotation
    assert len(tearless.learn(drawn(300), factors=0).links) > 30


def test_units_and_order_change_nothing(graph):
    other = tearless.learn((drawn() * np.geomspace(1e-3, 1e3, D))[NAMES[::-1]])
    assert other.factors.loc[NAMES].to_numpy() == pytest.approx(graph.factors.to_numpy(), abs=1e-3)


def test_the_score_is_the_likelihood_with_the_factors_summed_out():
    model, rows = tearless.NOTEARS(factors=2).fit(drawn()), drawn(200, seed=1)
    graph = model.graph_
    L = graph.factors.to_numpy() * drawn().std(ddof=0).to_numpy()[:, None]
    noise = L @ L.T + np.diag([equation.variance[0] for equation in graph.equations])
    total = np.linalg.inv(np.eye(D) - graph.weights)
    law = multivariate_normal(drawn().mean(), total.T @ noise @ total)
    assert model.score(rows) == pytest.approx(law.logpdf(rows).mean(), abs=0.01)


def test_questions_allow_for_the_factors(graph, tmp_path):
    effect = graph.effect("x0", "x2")
    assert effect.interval[0] < 0.7 < effect.interval[1] < effect.interval[0] + 0.25
    assert {"F1", "F2"} <= set(effect.adjusted_for)
    assert abs(graph.effect("x0", "x4").value) < 0.1 < drawn().corr().loc["x0", "x4"]
    assert graph.simulate(20_000).corr().to_numpy() == pytest.approx(
        drawn().corr().to_numpy(), abs=0.1
    )
    rows = drawn(200, seed=1)
    assert np.corrcoef(graph.predict(rows, "x0"), rows.x0)[0, 1] > 0.75
    assert not graph.check().contradicted
    assert graph.check().unneeded.empty
    graph.save(tmp_path / "graph.json")
    back = tearless.load(tmp_path / "graph.json")
    assert back.factors.equals(graph.factors)
    assert back.effect("x0", "x2", data=drawn()).value == pytest.approx(effect.value)
    assert back.effect("x0", "x2").value == pytest.approx(0.7, abs=0.1)
    assert back.refit(drawn(seed=2)).weights == pytest.approx(W, abs=0.12)


def test_every_output_shows_them(graph, tmp_path):
    assert "2 hidden factors" in repr(graph)
    shown = {"svg": "+F1", "html": 'id="factors"', "dagitty": "F2 [latent]", "txt": "(F2)"}
    for extension, words in shown.items():
        graph.save(path := tmp_path / f"graph.{extension}")
        assert words in path.read_text()


def test_ratings_missing_cells_and_a_matrix():
    table = drawn()
    assert is_right(tearless.learn(table.mask(np.random.default_rng(0).random(table.shape) < 0.1)))
    assert is_right(tearless.learn(table.cov(), sample_size=1000))
    assert is_right(tearless.learn(table.apply(lambda x: pd.qcut(x, 5, labels=False) + 1)))


def test_factors_within_conditions():
    shifted = drawn(500, seed=1) + 2 * np.linalg.inv(np.eye(D) - W)[3]
    graph = tearless.learn(
        pd.concat([drawn(700).assign(run="rest"), shifted.assign(run="drug")]), condition="run"
    )
    assert is_right(graph)
    assert graph.targets.column.tolist() == ["x3"]
    assert graph.effect("x0", "x2").high == pytest.approx(0.7, abs=0.12)


def test_a_lagged_cause_is_cleared_of_its_own_factor():
    rng, d = np.random.default_rng(0), 12
    own = rng.normal(size=(1500, d))
    own[1:, 1::2] += 0.7 * own[:-1, ::2]
    graph = tearless.learn(own + np.outer(rng.normal(size=1500), rng.uniform(1, 2, d)), lags=1)
    assert {graph.ends(edge) for edge in graph.links} == {(d + j, j + 1) for j in range(0, d, 2)}
    assert graph.factors.shape == (d, 1)
    assert graph.effect("x0", "x1", lag=1).value == pytest.approx(0.7, abs=0.15)


@pytest.mark.parametrize("effect", [lambda a, b: a, lambda a, b: np.tanh(2 * a), np.multiply])
def test_a_measured_hub_is_no_factor(effect):
    X = np.random.default_rng(0).normal(size=(600, 14))
    X[:, 2:] += np.outer(effect(X[:, 0], X[:, 1]), np.linspace(1, 2, 12))
    assert tearless.learn(X, model="linear").factors.empty


def test_a_dense_dag_is_no_factor():
    for seed in range(3):
        X = tearless.simulate(12, 500, graph="er", degree=3, random_state=seed).X
        assert tearless.learn(X).factors.empty


def test_impossible_factors_are_refused():
    with pytest.raises(InputError, match="too few"):
        tearless.learn(drawn(100)[NAMES[:4]], factors=2)
    with pytest.raises(InputError, match="default search"):
        tearless.learn(drawn(100), factors=1, published=True)


def one_factor(n, d):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(n, 1)) * rng.uniform(0.8, 1.5, d) + rng.normal(size=(n, d))
    table = pd.DataFrame(noise).add_prefix("s")
    return table.assign(s1=table.s1 + 0.7 * table.s0)


def test_conditions_are_resampled_turned_and_refitted_beside_the_factors():
    table = one_factor(400, 8).assign(run=np.repeat(["u", "v"], 200))
    table.loc[200:, "s5"] += 2
    options = {"factors": 1, "model": "linear", "restarts": 0, "bootstrap": 4, "n_jobs": 1}
    graph = tearless.learn(table, condition="run", **options)
    (edge,) = graph.edges.itertuples()
    assert edge.weight_low - 0.1 < edge.weight < edge.weight_high + 0.1

    turned = graph.orient(edge.target, edge.source)
    assert not turned.stale
    assert turned.factors.shape == (8, 1)
    assert turned.report.notices == graph.report.notices

    again = graph.refit(table.assign(s6=table.s6 + 3 * (table.run == "v")))
    assert again.weights == pytest.approx(graph.weights, abs=0.02)
    assert set(again.targets.column) == {"s5", "s6"}
    assert any("1 hidden factor" in notice for notice in again.report.notices)


def test_an_edge_that_resamples_lack_is_weighed_beside_the_factors():
    table = one_factor(600, 10)
    for weight in np.arange(0.5, 0.2, -0.05):  # down to an edge that only some resamples have
        faint = table.assign(s3=table.s3 + weight * table.s2)
        graph = tearless.learn(faint, factors=1, bootstrap=6, n_jobs=1, restarts=0)
        if graph.edges.support.min() < 1:
            break
    edge = min(graph.edges.itertuples(), key=lambda edge: edge.support)
    assert edge.support < 1
    assert edge.weight_high < edge.weight + 0.15


def test_a_threshold_judges_the_strengths_beside_the_factors():
    table = one_factor(400, 8)
    (edge,) = tearless.learn(table, factors=1, restarts=0).links
    assert tearless.learn(table, factors=1, restarts=0, threshold=0.99 * edge.strength).links
    assert not tearless.learn(table, factors=1, restarts=0, threshold=1.01 * edge.strength).links


@pytest.mark.parametrize("rank", [0, 1, 4])
def test_a_wide_table_gets_its_number_of_factors(rank):
    rng, d = np.random.default_rng(0), 260
    W = np.triu(rng.random((d, d)) < 2 / d, 1) * rng.uniform(0.4, 0.8, (d, d))
    noise = rng.normal(size=(800, d)) + rng.normal(size=(800, rank)) @ rng.normal(0, 0.6, (rank, d))
    graph = tearless.learn(noise @ np.linalg.inv(np.eye(d) - W))
    assert graph.factors.shape[1] == rank
    assert tearless.compare(graph, W).skeleton_f1 > 0.98
