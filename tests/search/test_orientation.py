"""Arrows are drawn where something decides them, and never the wrong way."""

import numpy as np
import pytest
from dags import colliders
from scipy.special import expit
from tables import from_rows

import tearless
from tearless.dag.column import Column
from tearless.dag.equivalence import cpdag, pairs, topological_order
from tearless.model.fitting import scores_for
from tearless.monitor import Monitor
from tearless.orient.reasons import orient
from tearless.scores.gaussian import Gaussian
from tearless.scores.score import Scores
from tearless.table.constraints import Constraints


def mask(edges, m, d):
    A = np.zeros((m, d), dtype=bool)
    for edge in edges:
        A[edge] = True
    return A


def reasons(
    X, edges, kinds=None, lags=0, forbidden=(), required=(), equal_noise=False, curves=True
):
    m, d = X.shape[1], X.shape[1] // (lags + 1)
    columns = [Column(f"x{j}", kinds[j] if kinds else "continuous") for j in range(d)]
    allowed = ~np.eye(m, d, dtype=bool) & ~mask(forbidden, m, d)
    constraints, parents = Constraints(allowed, mask(required, m, d)), mask(edges, m, d)
    table = from_rows(columns, X.astype(float), lags)
    scores = scores_for(table, dict.fromkeys(edges))
    if equal_noise:
        scores = Scores(Gaussian.of(table.moments, constraints, equal_noise))
    result = orient(scores, parents, constraints, table.with_units, Monitor(), curves)
    assert pairs(parents) == sorted(edges)
    assert colliders(set(result)) == colliders(set(edges))
    topological_order(d, result)
    return result


def another_member(s):
    pattern = cpdag(len(s.names), pairs(s.weights))
    return pattern.directed() + pattern.member()


NOISE = np.random.default_rng(0).standard_normal((500, 4))


def test_structure_time_and_equal_noise():
    collider = [(0, 2), (1, 2), (2, 3)]
    assert reasons(NOISE, collider) == dict.fromkeys(collider, "structure")
    assert reasons(NOISE, [(0, 1), (1, 2)]) == {(0, 1): None, (1, 2): None}
    assert reasons(NOISE, [(1, 0)], equal_noise=True) == {(1, 0): "equal noise"}
    assert reasons(NOISE, [(0, 1), (2, 0)], lags=1) == {(0, 1): "structure", (2, 0): "time"}
    assert reasons(NOISE, [(0, 1), (2, 0), (2, 1)], lags=1)[0, 1] is None


def test_knowledge_settles_an_edge_and_what_follows_from_it():
    chain = [(0, 1), (1, 2), (2, 3)]
    expected = {(0, 1): None, (1, 2): "knowledge", (2, 3): "knowledge"}
    assert reasons(NOISE, chain, forbidden=[(2, 1)]) == expected
    assert reasons(NOISE, chain, required=[(1, 2)]) == expected


def test_knowledge_outranks_the_noise():
    x, e = np.random.default_rng(0).exponential(size=(2, 1000))
    X = np.column_stack([x, x + e])
    assert reasons(X, [(1, 0)]) == {(0, 1): "non-gaussian"}
    assert reasons(X, [(1, 0)], forbidden=[(0, 1)]) == {(1, 0): "knowledge"}


@pytest.mark.parametrize("sd", [1.0, 0.2])
@pytest.mark.parametrize("n", [30, 200, 2000])
def test_two_gaussian_columns_stay_undecided(n, sd):
    for a, e in np.random.default_rng(n).standard_normal((40, 2, n)):
        assert reasons(np.column_stack([a, 0.5 * a + sd * e]), [(0, 1)]) == {(0, 1): None}


def test_learn_decides_a_gaussian_pair_only_under_equal_noise():
    a, e = NOISE.T[:2]
    X = np.column_stack([0.5 * a + e, a])
    assert tearless.learn(X).undecided[0, 1]
    (edge,) = tearless.learn(X, noise="equal").links
    assert (edge.source, edge.target, edge.reason) == (1, 0, "equal noise")


@pytest.mark.parametrize("noise", ["exponential", "gumbel", "uniform"])
@pytest.mark.parametrize("missing", [0.0, 0.05])
def test_non_gaussian_noise_finds_the_true_dag(noise, missing):
    found = []
    for seed in range(12):
        s = tearless.simulate(10, noise=noise, missing=missing, random_state=seed)
        for edge, reason in reasons(s.X, another_member(s)).items():
            assert reason is None or s.weights[edge]
            found.append(reason)
    assert found.count("non-gaussian") > 8 * found.count(None)


def test_a_clique_is_ordered_despite_its_confounders():
    decided = 0
    for seed in range(10):
        s = tearless.simulate(5, 2000, noise="exponential", scaling="internal", random_state=seed)
        arrows = [
            edge for edge, reason in reasons(s.X, another_member(s), curves=False).items() if reason
        ]
        assert all(s.weights[edge] for edge in arrows)
        decided += len(arrows)
    assert decided >= 80


EFFECTS = {
    "binary": lambda x, e, rng: rng.random(len(x)) < expit(2 * x),
    "count": lambda x, e, rng: rng.poisson(np.exp(0.7 * x)),
    "rating": lambda x, e, rng: np.round(x + e).clip(-2, 2),
    "censored": lambda x, e, rng: np.maximum(x + e, 0),
    "log scale": lambda x, e, rng: np.exp(0.5 * (x + e)),
    "exponential": lambda x, e, rng: np.exp(0.7 * x) + e,
    "square": lambda x, e, rng: x + 0.5 * x**2 + e,
    "cube": lambda x, e, rng: x**3 / 3 + e,
    "saturating": lambda x, e, rng: 2 * np.tanh(x) + e,
    "times noise": lambda x, e, rng: rng.gamma(2, np.exp(0.5 * x)),
    "squashed": lambda x, e, rng: np.tanh(x + e),
}


@pytest.mark.parametrize("effect", EFFECTS)
def test_no_arrow_points_back_from_an_effect_that_is_not_linear(effect):
    """The columns pass for continuous here, so their types cannot help."""
    rng = np.random.default_rng(1)
    for n in (300, 1000, 3000):
        for size in [0.3, 0.7, 1.5] * 4:
            x, e = rng.standard_normal((2, n))
            X = np.column_stack([x, EFFECTS[effect](size * x, e, rng)])
            assert reasons(X, [(1, 0)]).get((1, 0)) is None


def test_age_is_not_made_an_effect_of_survival():
    rng = np.random.default_rng(0)
    age = rng.uniform(0, 90, 1000)
    (edge,) = tearless.learn(np.column_stack([age, rng.random(1000) < expit(2 - age / 20)])).links
    assert edge.reason is None


def test_only_columns_with_a_density_are_judged_by_their_noise():
    x, e = np.random.default_rng(0).exponential(300, size=(2, 1000)).round()
    X = np.column_stack([x, x + e])
    assert reasons(X, [(1, 0)]) == {(0, 1): "non-gaussian"}
    assert reasons(X, [(1, 0)], kinds=["continuous", "count"]) == {(0, 1): "non-gaussian"}
    assert reasons(X // 50 * 0.37, [(1, 0)]) == {(1, 0): None}


@pytest.mark.parametrize("seed", range(8))
def test_units_signs_and_the_order_of_rows_change_nothing(seed):
    """At this size many edges are close calls, and rounding makes ties."""
    s, rng = (
        tearless.simulate(12, 350, degree=1, noise="gumbel", random_state=seed),
        np.random.default_rng(seed),
    )
    X, edges = s.X.round(2), another_member(s)
    units = rng.choice([-1, 1], 12) * 10 ** rng.uniform(-6, 6, 12)
    assert reasons(rng.permutation(X + 1000) * units, edges) == reasons(X, edges)


def test_degenerate_columns_stay_undecided():
    x = np.random.default_rng(0).exponential(size=600)
    assert reasons(np.column_stack([x, 3 * x]), [(0, 1)]) == {(0, 1): None}
    assert reasons(np.column_stack([x, 0 * x]), [(0, 1)]) == {(0, 1): None}
    apart = np.column_stack([x, x + x[::-1]])
    apart[:280, 0] = apart[320:, 1] = np.nan
    assert reasons(apart, [(0, 1)]) == {(0, 1): None}
