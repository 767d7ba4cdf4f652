"""What must not change the default's graph, and what users of other tools reported."""

import numpy as np
import pandas as pd
import pytest

import tearless


def edges(graph, rename=str):
    names = [rename(name) for name in graph.names]
    return {(names[e.source], names[e.target], e.reason) for e in graph.links}


def links(graph):
    return {frozenset(edge[:2]) for edge in edges(graph)}


def chain(noise_columns=0):
    X = np.random.default_rng(0).normal(size=(1000, 3 + noise_columns))
    X[:, 1] += 1.5 * X[:, 0]
    X[:, 2] -= X[:, 1]
    return pd.DataFrame(X, columns=list("abcdefgh")[: X.shape[1]])


def disguised(frame, rng, common=False):
    """Other units, origins, signs, labels, names and order."""
    columns, factor = {}, 10 ** rng.uniform(-4, 4)
    for name in rng.permutation(frame.columns):
        column = frame[name]
        if pd.api.types.is_float_dtype(column):
            scale = factor if common else 10 ** rng.uniform(-4, 4)
            column = (column + rng.normal(0, 100)) * scale * rng.choice([-1, 1])
        else:
            levels = column.dropna().unique()
            labels = rng.permutation([f"level {chr(97 + k)}" for k in range(len(levels))])
            column = column.astype(object).map(dict(zip(levels, labels, strict=True)))
        columns[name[::-1] + "!"] = column
    return pd.DataFrame(columns)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("d", "n", "simulating", "fitting"),
    [
        (2, 200, {"degree": 0.5}, {}),
        (10, 300, {}, {}),
        (30, 500, {"degree": 4}, {}),
        (40, 30, {}, {}),
        (25, 500, {"noise": "exponential", "graph": "sf"}, {}),
        (20, 500, {"categories": 0.3}, {}),
        (20, 500, {}, {"noise": "equal"}),
        (8, 300, {}, {"method": "exact"}),
    ],
)
def test_units_signs_labels_names_and_order_change_nothing(d, n, simulating, fitting, seed):
    frame = tearless.simulate(d, n, random_state=seed, **simulating).data
    other = disguised(frame, np.random.default_rng(seed), common="noise" in fitting)
    expected = edges(tearless.learn(frame, **fitting))
    assert expected
    assert edges(tearless.learn(other, **fitting), lambda name: name[-2::-1]) == expected


def test_the_usual_rescalings_of_a_chain_change_nothing():
    raw = chain()
    expected = edges(tearless.learn(raw))
    for frame in [
        raw.assign(a=100 * raw.a),
        (raw - raw.mean()) / raw.std(),
        (raw - raw.min()) / (raw.max() - raw.min()),
        raw + 1000,
    ]:
        assert edges(tearless.learn(frame)) == expected


def test_a_chain_among_noise_needs_no_options():
    graph = tearless.learn(chain(noise_columns=5))
    assert links(graph) == {frozenset("ab"), frozenset("bc")}
    assert {"penalty", "min_correlation", "restarts"} <= set(graph.report.settings)


def test_independent_coins_give_an_empty_graph():
    assert not tearless.learn(np.random.default_rng(0).integers(2, size=(1000, 10))).links


def test_small_and_large_weights_are_found_together():
    X = np.random.default_rng(0).normal(size=(5000, 4))
    X[:, 3] += X[:, :3] @ [0.15, 0.5, 2]
    weights = tearless.learn(X).weights
    assert np.count_nonzero(weights) == 3
    assert weights[:3, 3] == pytest.approx([0.15, 0.5, 2], abs=0.05)


@pytest.mark.parametrize("scale", [1e-3, 1, 50])
def test_equal_noise_settles_every_direction_at_any_variance(scale):
    case = tearless.simulate(20, 1000, random_state=1)
    graph = tearless.learn(scale * case.X, noise="equal")
    assert ((graph.weights != 0) == (case.weights != 0)).all()
    assert not graph.undecided.any()


@pytest.mark.parametrize("d", [8, 20])
@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_equal_noise_is_not_shared_with_columns_that_have_no_units(scale, d):
    case, rng = tearless.simulate(d, 1000, random_state=1), np.random.default_rng(0)
    frame = (scale * case.data).assign(
        flag=rng.integers(2, size=1000),
        arm=rng.choice(["a", "b"], 1000),
        grade=rng.choice(["low", "mid", "high"], 1000),
    )
    graph = tearless.learn(frame, noise="equal", types={"grade": ["low", "mid", "high"]})
    assert ((graph.weights != 0) == np.pad(case.weights != 0, (0, 3))).all()


@pytest.mark.parametrize("unit", [1e-120, 1e120])
def test_units_whose_squared_covariance_no_float_holds(unit):
    X = tearless.simulate(6).X
    assert (tearless.learn(X * unit).weights != 0).tolist() == (
        tearless.learn(X).weights != 0
    ).tolist()
