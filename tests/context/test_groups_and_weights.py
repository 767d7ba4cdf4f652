"""Groups get their own levels, and weights count."""

import numpy as np
import pandas as pd
import pytest

import tearless
from tearless import InputError


def links(graph):
    return {"".join(sorted(graph.labels(edge))) for edge in graph.links}


def weight(graph, a, b):
    return graph.weights[graph.position(a), graph.position(b)]


def firms(groups=40, size=12, seed=0):
    """a -> b <- c. All of a to e have levels, which a firm's size moves together."""
    rng = np.random.default_rng(seed)
    levels = 1.5 * (rng.normal(size=(groups, 1)) + rng.normal(size=(groups, 5)))
    frame = pd.DataFrame(levels.repeat(size, 0), columns=list("abcde"))
    frame += rng.normal(size=frame.shape)
    frame["b"] += 0.7 * frame.a - 0.7 * frame.c
    return frame.assign(unit=np.arange(groups).repeat(size))


def test_the_weights_are_those_of_a_dummy_for_each_group():
    frame = firms().sample(frac=1, random_state=0)
    graph = tearless.learn(frame, group="unit")
    assert links(graph) == {"ab", "bc"}
    assert len(tearless.learn(frame, drop=["unit"]).links) > 4
    X = np.column_stack([frame.a, frame.c, pd.get_dummies(frame.unit)])
    beta, rss, rank, _ = np.linalg.lstsq(X, frame.b)
    error = np.sqrt(rss[0] / (len(X) - rank) * np.linalg.inv(X.T @ X)[0, 0])
    edge = next(e for e in graph.links if graph.labels(e) == ("a", "b"))
    assert edge.weight == pytest.approx(beta[0])
    assert edge.std_error == pytest.approx(error, rel=0.01)


def test_discrete_columns_and_gaps_in_groups():
    frame = firms(size=25)
    frame["d"] = np.where(frame.d > 0, "yes", "no")
    frame["e"] = pd.qcut(frame.e, 3, labels=list("uvw")).astype(str)
    frame["a"] = frame.a.mask(np.arange(len(frame)) % 11 == 0)
    frame["c"] += 1.5 * (frame.d == "yes")
    frame["b"] -= 0.7 * 1.5 * (frame.d == "yes")
    graph = tearless.learn(frame, group="unit")
    assert links(graph) == {"ab", "bc", "cd"}
    assert set(graph.simulate(50).e) <= set("uvw")


def test_a_column_that_is_constant_in_groups_keeps_its_edge_and_gains_none():
    frame, rng = firms(100, 6), np.random.default_rng(1)
    frame["y"], frame["z"] = rng.normal(size=(2, 100)).repeat(6, 1)
    frame["d"] += 2 * frame.z
    graph = tearless.learn(frame, group="unit")
    assert links(graph) == {"ab", "bc", "dz"}
    edge = next(e for e in graph.links if graph.labels(e) == ("z", "d"))
    means = frame.groupby("unit").mean()
    (slope, _), cov = np.polyfit(means.z, means.d, 1, cov=True)
    assert (edge.weight, edge.reason) == (pytest.approx(slope, rel=0.01), "structure")
    assert edge.std_error == pytest.approx(cov[0, 0] ** 0.5, rel=0.15)


def test_an_identifier_is_the_group_only_if_the_columns_follow_it():
    frame = firms().rename(columns={"unit": "firm_id"})
    graph = tearless.learn(frame)
    assert links(graph) == {"ab", "bc"}
    assert "taken for the `group`" in graph.report.notices[0]
    frame["firm_id"] = np.random.default_rng(0).permutation(frame.firm_id)
    assert not any("`group`" in notice for notice in tearless.learn(frame).report.notices)


def test_short_series_get_no_lags_from_their_means():
    rng, X = np.random.default_rng(0), np.zeros((25, 3000, 2))
    for t in range(1, 25):
        X[t] = X[t - 1] * [0.5, 0.0] + rng.normal(size=(3000, 2))
    frame = pd.DataFrame(
        (X[-5:] + 3 * rng.normal(size=(3000, 1))).reshape(-1, 2), columns=["a", "b"]
    )
    graph = tearless.learn(frame.assign(unit=np.tile(range(3000), 5)), series="unit", lags=1)
    np.testing.assert_allclose(graph.lagged_weights[0], [[0.5, 0], [0, 0]], atol=0.08)


def test_resamples_draw_whole_groups():
    frame = firms(30, 30)
    frame["b"] += frame.a * np.tile([-0.7, 0.7], 15).repeat(30)
    options = {"group": "unit", "model": "linear", "bootstrap": 20, "n_jobs": 1}
    graph = tearless.learn(frame[["a", "b", "c", "unit"]], **options)
    edge = next(e for e in graph.links if graph.labels(e) == ("a", "b"))
    assert edge.confidence.high - edge.confidence.low > 1.6 * 4 * edge.std_error


@pytest.fixture(scope="module")
def tally():
    rng = np.random.default_rng(0)
    a, c = rng.integers(2, size=(2, 1500))
    b = np.take(list("uvw"), a + c * (rng.random(1500) < 0.7))
    return pd.DataFrame({"a": a, "b": b, "c": c}).value_counts().rename("Freq").reset_index()


def test_frequencies_give_the_expanded_table(tally):
    expanded = tearless.learn(tally.loc[tally.index.repeat(tally.Freq), ["a", "b", "c"]])
    graph = tearless.learn(tally, frequencies="Freq")
    assert (graph.links, graph.report.rows) == (expanded.links, 1500)


def test_huge_frequencies_are_not_expanded(tally):
    few, many = (
        tearless.learn(tally.assign(Freq=tally.Freq * k), frequencies="Freq") for k in (1, 10**7)
    )
    assert many.report.rows == 1500 * 10**7
    np.testing.assert_allclose(many.weights, few.weights)


@pytest.mark.parametrize("gaps", [False, True])
def test_sampling_weights_undo_a_selection(gaps):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(8000, 4)), columns=list("abcd"))
    frame["d"] += frame.b + frame.c
    frame["w"] = np.where(abs(frame.a + frame.b) < 0.7, 1.0, 6.0)
    frame = frame[rng.random(8000) < 1 / frame.w]
    X = (
        np.column_stack([frame.b, frame.c, np.ones(len(frame)), frame.d])
        * frame[["w"]].values ** 0.5
    )
    if gaps:
        frame = frame.assign(c=frame.c.mask(rng.random(len(frame)) < 0.05))
    graph = tearless.learn(frame, sampling_weights="w")
    assert links(graph) == {"bd", "cd"}
    assert "ab" in links(tearless.learn(frame, drop=["w"], model="linear"))
    slope = np.linalg.lstsq(X[:, :3], X[:, 3])[0][0]
    assert weight(graph, "b", "d") == pytest.approx(slope, rel=0.02 if gaps else 1e-6)
    assert graph.report.rows == len(frame)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frequencies": "half"}, "give them as `sampling_weights`"),
        ({"frequencies": "unit", "lags": 1}, "no time series"),
        ({"group": "unit", "published": True}, "no levels for groups"),
        ({"group": "firm"}, "Unknown column 'firm'"),
        ({"lags": "many"}, "or 'auto'"),
    ],
)
def test_what_makes_no_sense_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        tearless.learn(firms().assign(half=0.5), **options)


def test_a_turned_edge_gets_its_weight_within_groups():
    frame = firms()[["a", "b", "unit"]]
    graph, within = (
        tearless.learn(frame, group="unit"),
        frame - frame.groupby("unit").transform("mean"),
    )
    for a, b in "ab", "ba":
        slope = np.polyfit(within[a], within[b], 1)[0]
        assert weight(graph.orient(a, b), a, b) == pytest.approx(slope)
