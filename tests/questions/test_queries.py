"""Queries, predictions and conditional rows, against quadrature, algebra and pgmpy."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from curved import curved_graph
from dags import random_dag
from scipy.special import expit
from scipy.stats import norm, poisson

import tearless
from tearless import Graph, InputError
from tearless.dag.column import Column
from tearless.dag.record import Edge, Equation
from tearless.mechanisms import Mechanism
from tearless.mechanisms.laws import Levels, Table
from tearless.mechanisms.predictors import frozen

GRID = np.linspace(-6, 6, 4001)
LEVELS = "No", "a little", ">= 7.5"


def tables(d=7, seed=0):
    """A network of three-level columns, with random tables."""
    rng = np.random.default_rng(seed)
    edges, mechanisms = random_dag(d, 0.45, rng), []
    for j in range(d):
        parents = tuple(i for i, k in edges if k == j)
        cells = tuple(product(range(3), repeat=len(parents)))
        shares = frozen(rng.dirichlet([0.5] * 3, len(cells) + 1))
        table = Table(((0.5, 1.5),) * len(parents), cells, shares)
        mechanisms.append(Mechanism(parents, Levels((0.0, 1.0, 2.0), table=table)))
    columns = tuple(Column(f"c{j}", "category", LEVELS) for j in range(d))
    links = tuple(Edge(i, j, 1.0, "given") for i, j in edges)
    equations = (Equation((0.0, 0.0), (1.0, 1.0)),) * d
    return Graph(columns, links, equations=equations, mechanisms=tuple(mechanisms))


def test_pgmpy_reads_the_bif_to_the_same_probabilities(tmp_path):
    from pgmpy.inference import VariableElimination
    from pgmpy.readwrite import BIFReader

    (graph := tables()).save(tmp_path / "g.bif")
    network, rng = BIFReader(tmp_path / "g.bif").get_model(), np.random.default_rng(0)
    for k in range(12):
        target, held, *seen = rng.permutation(graph.names)[: 2 + k % 4].tolist()
        given, do = {name: LEVELS[rng.integers(3)] for name in seen}, {held: LEVELS[k % 3]}
        peer = VariableElimination(network.do([held])).query([target], given | do)
        found = graph.query(target, given, do)
        assert tuple(found.index) == LEVELS
        np.testing.assert_allclose(found, peer.values, atol=1e-12)


def test_bif_refuses_what_it_cannot_hold(tmp_path):
    open_ = Graph.from_edges([], undecided=[("a", "b")])
    for graph, words in [
        (curved_graph(), "numbers: 'x'"),
        (tables().rename({"c0": "a b"}), "'a b'"),
        (open_, "directions open"),
    ]:
        with pytest.raises(InputError, match=words):
            graph.save(tmp_path / "g.bif")


def test_rows_and_predictions_agree_with_queries():
    graph, given = tables(), {"c1": "No", "c4": ["No", "a little"]}
    rows = graph.simulate(20_000, do={"c2": "No"}, given=given)
    assert (set(rows.c1), set(rows.c4)) == ({"No"}, {"No", "a little"})
    for name in "c0", "c4", "c6":
        exact = graph.query(name, given, {"c2": "No"})
        assert rows[name].value_counts(normalize=True).sub(exact, fill_value=0).abs().max() < 0.015
    rows = graph.simulate(25).set_axis(range(100, 125)).drop(columns="c5")
    rows = rows.mask(np.random.default_rng(0).random(rows.shape) < 0.3)
    found = graph.predict(rows, "c3", probabilities=True)
    for key, row in rows.iterrows():
        np.testing.assert_allclose(found.loc[key], graph.query("c3", dict(row.drop("c3").dropna())))
    assert graph.predict(rows, "c3").tolist() == found.idxmax(axis=1).tolist()


@pytest.mark.parametrize(
    ("given", "likelihood"),
    [
        ({"ill": "Yes"}, expit(2 * GRID - 1)),
        ({"square": 4, "ill": "No"}, norm.pdf(4, GRID**2, np.exp(-1)) * expit(1 - 2 * GRID)),
        ({"calls": 25}, poisson.pmf(25, np.exp(1 + GRID / 2))),
        ({"square": (3, None)}, norm.sf(3, GRID**2, np.exp(-1))),
    ],
)
def test_a_cause_given_its_effects(given, likelihood):
    weights = norm.pdf(GRID) * likelihood / (norm.pdf(GRID) @ likelihood)
    mean, found = GRID @ weights, curved_graph().query("x", given)
    assert found["mean"] == pytest.approx(mean, abs=0.03)
    assert found["std"] == pytest.approx(((GRID - mean) ** 2 @ weights) ** 0.5, abs=0.02)
    assert found["25%"] == pytest.approx(GRID[weights.cumsum().searchsorted(0.25)], abs=0.02)
    assert curved_graph().simulate(4000, given=given).x.mean() == pytest.approx(mean, abs=0.1)
    if not isinstance(given.get("square"), tuple):
        assert curved_graph().predict(given, "x")[0] == pytest.approx(mean, abs=0.02)


def test_a_gaussian_model_conditions_as_its_covariance_does():
    table = pd.DataFrame(tearless.simulate(8, 500, random_state=1).X).add_prefix("x")
    graph = tearless.learn(table, published=True, lambda1=0.01).refit(table)
    paths = np.linalg.inv(np.eye(8) - graph.weights)
    C = paths.T * [each.variance[0] for each in graph.equations] @ paths
    mean, seen = graph.intercepts.to_numpy() @ paths, [1, 4, 6]
    slopes = np.linalg.solve(C[np.ix_(seen, seen)], C[seen])
    means = mean + (table.to_numpy()[:, seen] - mean[seen]) @ slopes
    for j in 0, 2, 7:
        np.testing.assert_allclose(graph.predict(table.iloc[:, seen], f"x{j}"), means[:, j])
        found = graph.query(f"x{j}", dict(table.iloc[0, seen]))
        assert found["std"] ** 2 == pytest.approx(C[j, j] - C[j, seen] @ slopes[:, j])
    # Far in the tails, drawing by weight must still find the same answer.
    far = {f"x{i}": mean[i] + 3 * C[i, 1] / C[1, 1] ** 0.5 for i in seen}
    rows, exact = (
        graph.simulate(3000, given=far).mean(),
        [graph.query(f"x{j}", far) for j in (0, 2, 7)],
    )
    assert all(abs(rows[each.name] - each["mean"]) < 0.1 * each["std"] for each in exact)


def test_labels_come_back_as_they_were_written(tmp_path):
    rng = np.random.default_rng(0)
    ill = rng.random(600) < 0.3
    table = pd.DataFrame({"ill": ill, "said": np.where(ill ^ (rng.random(600) < 0.1), "Yes", "No")})
    table["ward"] = pd.Categorical(10 * rng.integers(1, 4, 600))
    tearless.learn(table).save(tmp_path / "g.json")
    graph = tearless.load(tmp_path / "g.json")
    rows = graph.simulate(200, given={"said": "Yes"})
    assert (rows.ill.dtype, set(rows.said), set(rows.ward)) == (bool, {"Yes"}, {10, 20, 30})
    assert graph.query("said", {"ill": True, "ward": 10})["Yes"] == pytest.approx(0.9, abs=0.05)
    assert graph.query("ill").index.tolist() == [False, True]
    assert (graph.predict(table, "ill") == (table.said == "Yes")).all()


def test_a_series_is_predicted_from_its_past():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)), columns=["a", "b"])
    table["b"] += 2 * table.a.shift(fill_value=0)
    graph = tearless.learn(table, lags=1)
    found = graph.predict(table, "b")
    assert np.isnan(found[0])
    np.testing.assert_allclose(found[1:], 2 * table.a[:-1], atol=0.4)
    assert graph.query("b", {"a[t-1]": table.a[4]})["mean"] == pytest.approx(found[5])
    assert graph.query("b", do={"a": 1})["mean"] == pytest.approx(2, abs=0.15)


def test_only_the_undecided_edges_that_matter_stop_a_query():
    u, v, e = np.random.default_rng(0).normal(size=(3, 500))
    table = pd.DataFrame({"x": u, "w": u + v, "y": u + e})
    graph = Graph.from_edges([("x", "y")], undecided=[("x", "w")]).refit(table)
    assert graph.query("y", do={"x": 1})["mean"] == pytest.approx(1, abs=0.15)
    with pytest.raises(InputError, match="'x' - 'w'"):
        graph.query("y", {"w": 0}, {"x": 1})


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("ill", {"ill": "Yes"}), "asked for"),
        (("ill", {"x": 1}, {"x": 1}), "both set"),
        (("x", {"site": "wets"}), "'west'"),
        (("x", {"square": (2, 1)}), "no condition"),
        (("x", {"spent": (None, -1)}), "impossible"),
        (("x", ["ill"]), "must map"),
    ],
)
def test_queries_that_are_refused(arguments, words):
    with pytest.raises(InputError, match=words):
        curved_graph().query(*arguments)


def test_learned_mechanisms_keep_an_interaction_and_a_saturation():
    rng = np.random.default_rng(0)
    frail, drug, x = rng.random(6000) < 0.25, rng.random(6000) < 0.5, rng.normal(size=6000)
    table = pd.DataFrame({"frail": frail, "drug": drug, "x": x})
    table["well"] = rng.random(6000) < 0.2 + 0.5 * (frail & drug)
    table["hit"] = rng.random(6000) < expit(2 * x - 2.5)
    graph = tearless.learn(table, knowledge=tearless.Knowledge(exogenous=["frail", "drug", "x"]))
    on, off = (graph.query("well", do={"drug": level})[True] for level in (True, False))
    assert on - off == pytest.approx(0.125, abs=0.03)
    assert graph.query("hit", do={"x": 3})[True] == pytest.approx(expit(3.5), abs=0.015)


def test_a_straight_series_is_queried_exactly():
    sim = tearless.simulate(5, 500, lags=2, degree=1)
    graph = tearless.Graph.of(sim.truth).refit(sim.data * [1e-6, 1, 1, 1e6, 1] + 1, loss="l2")
    T = np.linalg.inv(np.eye(5) - graph.weights)
    responses = [0 * T, T]  # of all columns to each noise, step by step
    for _ in range(500):
        before = zip(responses[:-3:-1], graph.lagged_weights, strict=True)
        responses.append(sum(response @ A for response, A in before) @ T)
    means = graph.intercepts.to_numpy() @ sum(responses)
    noise = np.array([equation.variance for equation in graph.equations])
    C = sum(response.T @ (noise * response) for response in responses)
    found = graph.query("x3", given={"x1": 2.0})
    assert found["mean"] == pytest.approx(means[3] + C[3, 1] / C[1, 1] * (2 - means[1]))
    assert found["std"] ** 2 == pytest.approx(C[3, 3] - C[3, 1] ** 2 / C[1, 1])
