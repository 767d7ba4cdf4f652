"""Non-Gaussian noise finds nearly complete graphs, where the Gaussian one prefers another."""

import numpy as np
import pytest

import tearless


@pytest.mark.parametrize("noise", ["exponential", "gumbel", "uniform"])
@pytest.mark.parametrize("missing", [0.0, 0.01])
def test_a_nearly_complete_graph_is_found_where_the_score_prefers_another(noise, missing):
    case = tearless.simulate(10, 1500, degree=4, noise=noise, missing=missing, random_state=1)
    assert tearless.compare(tearless.learn(case.X, model="linear"), case).shd > 10
    assert tearless.compare(tearless.learn(case.X), case).shd <= 1


def test_knowledge_outranks_it():
    case = tearless.simulate(10, degree=4, noise="exponential", random_state=1)
    (i, j), (k, m) = np.argwhere(case.weights)[[0, -1]]
    names = case.names
    knowledge = tearless.Knowledge(
        forbidden=[(names[i], names[j])], required=[(names[m], names[k])]
    )
    weights = tearless.learn(case.data, knowledge=knowledge).weights
    assert weights[i, j] == 0
    assert weights[m, k] != 0


def test_units_signs_and_order_change_nothing():
    X = tearless.simulate(10, degree=4, noise="gumbel", random_state=2).X
    rng = np.random.default_rng(0)
    order, units = rng.permutation(10), rng.choice([-1, 1], 10) * 10 ** rng.uniform(-4, 4, 10)
    expected = tearless.learn(X).weights[np.ix_(order, order)] != 0
    assert ((tearless.learn(X[:, order] * units).weights != 0) == expected).all()


@pytest.mark.parametrize("mechanism", ["mlp", "additive"])
def test_the_order_search_reaches_the_optimum_of_curved_scores(mechanism):
    for seed in range(3):
        X = tearless.simulate(5, 400, mechanism=mechanism, noise="exponential", random_state=seed).X
        best = tearless.learn(X, method="exact").report
        assert best.settings["certified"]
        assert tearless.learn(X, restarts=2).report.score == pytest.approx(best.score)
