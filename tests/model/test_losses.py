"""The search under the logistic and Poisson likelihoods."""

from itertools import combinations, permutations

import numpy as np
import pytest
from tables import from_rows

import tearless
from tearless.dag.equivalence import pairs
from tearless.dag.metrics import compare
from tearless.model import deviance

PENALTY = 2 * np.log(1000)


@pytest.mark.parametrize("loss", ["logistic", "poisson"])
@pytest.mark.parametrize("seed", range(4))
def test_it_comes_within_chance_of_the_best_dag_of_four_nodes(loss, seed):
    s = tearless.simulate(4, degree=1, mechanism=loss, random_state=seed)
    table = from_rows(s.columns, s.X)

    def score(edges):
        return deviance(table, edges, loss) + PENALTY * len(edges)

    empty = score([])
    gains = {
        (j, parents): score([(i, j) for i in parents]) - empty
        for j in range(4)
        for k in range(4)
        for parents in combinations(sorted({0, 1, 2, 3} - {j}), k)
    }
    best = empty + min(
        sum(
            min(g for (j, parents), g in gains.items() if j == node and {*parents} <= {*order[:k]})
            for k, node in enumerate(order)
        )
        for order in permutations(range(4))
    )
    assert best - 1e-6 <= score(pairs(tearless.learn(s.X, loss=loss).weights)) < best + 2


def test_counts_get_their_graph_from_learn():
    options = {"mechanism": "poisson", "max_weight": 1}
    tables = [tearless.simulate(12, 3000, random_state=k, **options) for k in range(3)]
    errors = [compare(tearless.learn(s.X, loss="poisson"), s).cpdag_shd for s in tables]
    assert np.median(errors) <= 2


def test_knowledge_is_obeyed():
    s = tearless.simulate(8, mechanism="poisson", missing=0.05)
    (a, b), (c, e), *_ = pairs(s.weights)
    knowledge = tearless.Knowledge(
        forbidden=[(s.names[a], s.names[b])], required=[(s.names[e], s.names[c])]
    )
    weights = tearless.learn(s.data, loss="poisson", knowledge=knowledge).weights
    assert not weights[a, b]
    assert weights[e, c]


def test_independent_columns_get_no_edges():
    s = tearless.simulate(6, degree=0, mechanism="logistic")
    assert not tearless.learn(s.X, loss="logistic").links


def test_overdispersed_counts_get_no_false_edges_and_honest_errors():
    rng = np.random.default_rng(0)
    X = rng.negative_binomial(0.5, 0.05, (1000, 8))
    assert not tearless.learn(X, loss="poisson").links
    required = tearless.Knowledge(required=[("x0", "x1")])
    (edge,) = tearless.learn(X, loss="poisson", knowledge=required).links
    # Under independence the slope of the log rate is that of least squares, over the mean.
    expected = X[:, 1].std() / X[:, 0].std() / 1000**0.5 / X[:, 1].mean()
    assert edge.std_error == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize("loss", ["logistic", "poisson"])
def test_min_correlation_and_threshold_work_under_the_likelihood(loss):
    rng = np.random.default_rng(0)
    a, c = rng.integers(0, 2, (2, 3000))
    X = np.column_stack([a, rng.random(3000) < 0.1 + 0.8 * a, c])
    (edge,) = tearless.learn(X, loss=loss).links
    graph = tearless.learn(X, loss=loss, min_correlation=0.95)
    (link,) = graph.weak_links
    assert not graph.links
    assert link.partial_correlation == pytest.approx(np.corrcoef(X.T)[0, 1])
    assert tearless.learn(X, loss=loss, threshold=0.99 * edge.standardized).links
    assert not tearless.learn(X, loss=loss, threshold=1.01 * edge.standardized).links


@pytest.mark.parametrize("loss", ["logistic", "poisson"])
def test_a_transform_is_refused_by_name(loss):
    with pytest.raises(tearless.InputError, match="transform"):
        tearless.learn(tearless.simulate(4, mechanism=loss).X, loss=loss, transform="rank")


def test_a_long_table_keeps_its_edges_and_its_weak_links():
    rng = np.random.default_rng(0)
    a, c = rng.integers(0, 2, (2, 60_000))
    X = np.column_stack([a, rng.random(60_000) < 0.3 + 0.15 * a + 0.04 * c, c])
    graph = tearless.learn(X, loss="logistic")
    assert [{edge.source, edge.target} for edge in graph.links] == [{0, 1}]
    assert [{link.source, link.target} for link in graph.weak_links] == [{1, 2}]
