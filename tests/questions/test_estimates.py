"""Effects from rows, against the truth and against least squares by hand."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from curved import curved_graph
from scipy.special import expit
from tables import white

import tearless
from tearless import Graph, InputError, Knowledge


def learned(table, *late, **options):
    """With the other columns in a tier before these."""
    table = pd.DataFrame(table)
    tiers = [[name for name in table if name not in late], *([name] for name in late)]
    return tearless.learn(table, knowledge=Knowledge(tiers=tiers), **options)


def effect(table, **arguments):
    """Of x on y, with every other column a possible confounder."""
    return Graph.from_edges([("x", "y")], names=table).effect(
        "x", "y", data=pd.DataFrame(table), **arguments
    )


def near(found, truth, width):
    """Within three standard errors, and no less sure than it should be."""
    low, high = found.interval
    return abs(found.value - truth) < 0.77 * (high - low) and high - low < width


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_linear_table_gives_least_squares_and_its_robustness_value(rng):
    # Each value of one meets each of the others, so that chance bends nothing.
    w, u, e = rng.permutation([*product(*white(10, 3).T)]).T
    x = w + u
    found = effect({"w": w, "x": x, "y": (y := 0.3 * x + w + e)})
    F = np.column_stack([x, w, np.ones(1000)])
    beta, (rss,), *_ = np.linalg.lstsq(F, y)
    error = np.sqrt(rss / 997 * np.linalg.inv(F.T @ F)[0, 0])
    f = beta[0] / error / 997**0.5
    assert found.value == pytest.approx(beta[0])
    assert found.std_error == pytest.approx(error, rel=0.1)
    assert found.robustness == pytest.approx((np.sqrt(f**4 + 4 * f**2) - f**2) / 2)
    assert (found.contrast, found.adjusted_for) == ("one more unit of x", ("w",))
    assert tuple(found) == (found.value, found.value, found.value, False)


@pytest.mark.parametrize("truth", [0.05, 0.0])
def test_confounders_too_weak_to_be_edges_are_adjusted_for(rng, truth):
    W = rng.normal(size=(20_000, 60))
    x = 0.045 * W.sum(axis=1) + rng.normal(size=len(W))
    y = truth * x + 0.045 * W.sum(axis=1) + rng.normal(size=len(W))
    found = learned(pd.DataFrame(W).add_prefix("w").assign(x=x, y=y), "x", "y").effect("x", "y")
    assert near(found, truth, 0.03)
    assert len(found.adjusted_for) == 60


def test_a_rare_outcome_in_a_long_trial_uses_every_row(rng):
    x = rng.integers(2, size=100_000)
    y = 1 * (rng.random(len(x)) < 0.01 + 0.02 * x)
    found = learned({"age": rng.normal(size=len(x)), "x": x, "y": y}, "x", "y").effect("x", "y")
    assert near(found, 0.02, 0.004)
    assert found.rows == 100_000
    assert found.risk_ratio == pytest.approx(y[x == 1].mean() / y[x == 0].mean(), rel=0.01)
    spread = 1.96 * np.sqrt(1 / y[x == 1].sum() + 1 / y[x == 0].sum())
    assert np.log(found.ratio_interval[1] / found.risk_ratio) == pytest.approx(spread, rel=0.03)


def test_an_arm_without_events_still_has_an_interval():
    x = np.arange(400) < 40
    found = effect({"x": 1 * x, "y": 1 * (~x & (np.arange(400) % 50 == 0))})
    assert found.interval[1] > 0.03
    assert found.risk_ratio is None


@pytest.mark.parametrize("binary", [True, False])
def test_curves_steps_and_products_are_adjusted_for(rng, binary):
    a, b, c, u, e = rng.normal(size=(5, 4000))
    drive = np.sin(2 * a) + (b > 0.5) + 0.5 * b * c
    x = 1.0 * (rng.random(4000) < expit(drive)) if binary else drive + u
    found = effect({"a": a, "b": b, "c": c, "x": x, "y": 0.5 * x + 2 * drive + e})
    assert near(found, 0.5, 0.17 if binary else 0.08)


def test_intervals_cover_under_uneven_noise_and_with_missing_cells():
    covered = []
    for seed in range(60):
        w, u, e = (rng := np.random.default_rng(seed)).normal(size=(3, 300))
        table = np.column_stack([w, w + u, 2 * w + u + e * (0.2 + u * u)])
        table[rng.random(table.shape) < 0.15 * (seed % 2)] = np.nan
        low, high = effect(dict(zip("wxy", table.T, strict=True)), keep_wild=True).interval
        covered.append(low < 1 < high)
    assert 53 <= sum(covered) <= 59


def test_cells_that_are_missing_by_the_outcome_do_not_bias_it(rng):
    w, v, u, e = rng.normal(size=(4, 8000))
    x = w + v + u
    y = 0.5 * x + w * w + v + e
    gone = rng.random((2, 8000)) < 0.6 * expit(y - 2)
    assert near(effect({"w": w, "v": np.where(gone[0], np.nan, v), "x": x, "y": y}), 0.5, 0.06)
    assert near(effect({"w": w, "v": v, "x": np.where(gone[1], np.nan, x), "y": y}), 0.5, 0.06)


def test_the_effect_is_the_mean_over_the_rows_whoever_is_treated(rng):
    """A drug adds 0.5 in a quarter of the patients, who are also the likeliest to take it."""
    frail = rng.random(8000) < 0.25
    x = rng.random(8000) < np.where(frail, 0.5, 0.08)
    table = {"frail": frail, "x": x, "y": rng.random(8000) < 0.2 + 0.5 * (x & frail)}
    assert near(effect(table), 0.125, 0.08)
    assert near(effect(table, given={"x": True}), 0.5 * frail[x].mean(), 0.08)
    assert near(effect(table, given={"frail": False}), 0, 0.09)


@pytest.mark.parametrize("share", [0.48, 0.52])
def test_the_contrast_is_named_and_keeps_its_sign(rng, share):
    drug = np.arange(1000) < 1000 * share
    table = {"x": np.where(drug, "drug", "placebo"), "y": 2 * drug + rng.normal(size=1000)}
    found = effect(table)
    assert (found.contrast, near(found, 2, 0.3)) == ("drug against placebo", True)
    declared = table | {"x": pd.Categorical(table["x"], ["drug", "placebo"])}
    for other in effect(declared), effect(table, reference="drug"), effect(table, level="placebo"):
        assert (other.contrast, other.value) == (
            "placebo against drug",
            pytest.approx(-found.value),
        )


@pytest.mark.parametrize("shares", [(0.4, 0.3, 0.3), (0.3, 0.3, 0.4)])
def test_a_category_has_a_contrast_for_each_level(rng, shares):
    w, e = rng.normal(size=(2, 3000))
    arm = (np.log(shares) + np.outer(w, [0, 0.5, 1]) + rng.gumbel(size=(3000, 3))).argmax(axis=1)
    y = arm + w + e
    table = {"w": w, "x": np.take(list("ABC"), arm), "y": y}
    found = effect(table)
    assert found.contrast.to_dict() == {"B": "B against A", "C": "C against A"}
    assert near(found["B"], 1, 0.25)
    assert near(found["C"], 2, 0.25)
    assert found.interval[0]["C"] == found.table.interval_low["C"] == found["C"].interval[0]
    between = effect(table, level="C", reference="B")
    assert between.value == pytest.approx(found.value["C"] - found.value["B"])
    grades = effect(
        table | {"y": pd.cut(y, [-9, 0, 2, 9], labels=list("lmh")).astype(str)}, level="C"
    )
    assert grades.value.sum() == pytest.approx(0, abs=1e-9)
    assert grades.value["h"] > 0.3


def test_given_picks_a_group(rng):
    segment, (age, x, e) = rng.integers(3, size=6000), rng.normal(size=(3, 6000))
    table = {"segment": np.take(list("abc"), segment), "x": x, "y": segment * x + e}
    for k, name in enumerate("abc"):
        slope = np.polyfit(x[segment == k], table["y"][segment == k], 1)[0]
        assert effect(table, given={"segment": name}).value == pytest.approx(slope, abs=0.005)
    assert near(effect(table, given={"segment": ["a", "b"]}), 0.5, 0.1)
    table = {"age": age, "x": x, "y": age * x + e}
    assert near(effect(table, given={"age": 1.5}), 1.5, 0.15)
    assert near(effect(table, given={"age": (0, None)}), 0.8, 0.1)


def test_a_curved_effect_has_a_mean_slope_and_contrasts(rng):
    w, e = rng.normal(size=(2, 3000))
    x = rng.uniform(0, 3, 3000) + 0.3 * w
    table = {"w": w, "x": x, "y": x**3 + w + e}
    assert near(found := effect(table), np.linalg.lstsq(np.c_[x, w, x**0], x**3)[0][0], 0.7)
    assert "mean of its slopes" in found.notices[0]
    assert near(found := effect(table, level=2, reference=1), 7, 0.4)
    assert found.contrast == "x = 2 against 1"


def test_groups_that_hardly_overlap_are_named(rng):
    w, e = rng.normal(size=(2, 2000))
    for slope in 1, 6:
        x = 1 * (rng.random(2000) < expit(slope * w))
        found = effect({"w": w, "x": x, "y": x + w + e})
        assert near(found, 1, 0.7)
        assert ("hardly overlap" in repr(found)) == (found.overlap < 0.7) == (slope == 6)


def test_more_columns_than_rows(rng):
    W = rng.normal(size=(200, 300))
    x = W[:, 0] - W[:, 1] + rng.normal(size=200)
    table = (
        pd.DataFrame(W).add_prefix("w").assign(x=x, y=x + W[:, 0] + W[:, 2] + rng.normal(size=200))
    )
    assert near(found := effect(table), 1, 0.4)
    assert {"w0", "w1", "w2"} <= set(found.adjusted_for)
    assert "too few" in repr(found)


def test_tiers_keep_a_weak_mediator_out(rng):
    w, x, u, e = rng.normal(size=(4, 1000))
    table = pd.DataFrame({"w": w, "x": x, "m": 0.05 * x + u, "y": 0.05 * x + u + e})
    assert learned(table, "x", "m", "y").effect("x", "y").adjusted_for == ("w",)
    settled = tearless.learn(table).settle(Knowledge(tiers=[["x"], ["m"], ["y"]]))
    assert settled.rename({"m": "n"}).effect("x", "y").adjusted_for == ("w",)


def test_open_directions_give_a_range_apart_from_the_interval(rng):
    u, v, e = rng.normal(size=(3, 2000))
    table = pd.DataFrame({"x": u, "w": u + v, "y": 2 * u + v + e})
    graph = Graph.from_edges([("x", "y"), ("w", "y")], undecided=[("x", "w")]).refit(table)
    found = graph.effect("x", "y")
    assert (found.value, found.undecided) == (None, True)
    assert (found.low, found.high) == pytest.approx((1, 2), abs=0.08)
    assert found.interval[0] < found.low < found.high < found.interval[1]
    assert {way.adjusted_for for way in found.ways} == {(), ("w",)}
    assert "no confidence interval" in repr(found)
    # Without the edge w -> y, the data still shows that the direction of x - w matters.
    assert (
        Graph.from_edges([("x", "y")], undecided=[("x", "w")])
        .refit(table)
        .effect("x", "y")
        .undecided
    )


def test_a_drawn_graph_may_name_what_nobody_measured(rng):
    a, b, u, v, e = rng.normal(size=(5, 3000))
    table = pd.DataFrame({"m": a + b + v / 2, "x": a + u, "y": a + u + b + e})
    edges = list(map(tuple, ["ax", "am", "bm", "by", "xy"]))
    found = Graph.from_edges(edges).effect("x", "y", data=table)
    assert (found.adjusted_for, near(found, 1, 0.1)) == ((), True)
    with pytest.raises(InputError, match="lacks 'a'"):
        Graph.from_edges([*edges, ("a", "y")]).effect("x", "y", data=table)


def test_effects_through_time_stay_within_each_series(rng):
    w, x, y = noise = rng.normal(size=(3, 300, 12))
    for t in range(1, 12):
        x[:, t] += 0.5 * x[:, t - 1] + w[:, t - 1]
        y[:, t] += 0.8 * x[:, t - 1] + 0.3 * y[:, t - 1] + w[:, t - 1]
    table = pd.DataFrame(noise.reshape(3, -1).T, columns=list("wxy")).assign(
        unit=np.arange(3600) // 12
    )
    graph = tearless.learn(table, lags=1, series="unit")
    for lag, truth in enumerate([0, 0.8, 0.64]):
        found = graph.effect("x", "y", lag)
        assert near(found, truth, 0.2)
        assert found.rows == 300 * (11 - lag)


def test_a_covariance_matrix_gives_what_its_rows_would(rng):
    w, u, e = rng.normal(size=(3, 500))
    table = pd.DataFrame({"w": w, "x": w + u, "y": 2 * w + u + e})
    found = learned(table.cov(), "x", "y", sample_size=500).effect("x", "y")
    assert found.value == pytest.approx(
        np.linalg.solve(table.cov().iloc[:2, :2], table.cov().y[:2])[1]
    )
    assert found.std_error == pytest.approx(500**-0.5, rel=0.2)


def test_a_loaded_graph_answers_by_its_model_and_takes_the_data(rng, tmp_path):
    w, u, e = rng.normal(size=(3, 500))
    table = pd.DataFrame({"w": w, "x": w + u, "y": 2 * w + u + e, "apart": rng.normal(size=500)})
    (graph := learned(table, "x", "y")).save(tmp_path / "g.json")
    back = tearless.load(tmp_path / "g.json")
    found = back.effect("x", "y")
    assert (found.value, found.interval) == (pytest.approx(1, abs=0.1), None)
    assert "holds no rows" in repr(found)
    assert back.effect("x", "y", data=table) == graph.effect("x", "y")
    assert "no estimate" in graph.effect("y", "x").notices[0]
    with pytest.raises(InputError, match="no path"):
        back.effect("apart", "y")


def test_a_curved_model_without_rows_has_effects():
    graph = curved_graph()
    assert graph.effect("x", "square", level=2, reference=1).value == pytest.approx(3)
    found = graph.effect("x", "ill", level=1, reference=0)
    assert (found.value, found.risk_ratio) == pytest.approx((expit(1) - expit(-1), np.e))
    assert graph.effect("spread", "product", given={"x": 2}).value == pytest.approx(2, abs=0.02)
    sites = graph.effect("x", "site", level=0.5, reference=-1).value
    assert sites.to_dict() == pytest.approx({"east": -0.6, "north": 0.1, "west": 0.5})


@pytest.mark.parametrize(
    ("cause", "arguments", "words"),
    [
        ("x", {"given": {"m": (0, None)}}, "'m' may follow from 'x'"),
        ("x", {"given": {"y": 0}}, "is the outcome"),
        ("x", {"given": {"w": 50}}, "'w' only from"),
        ("x", {"given": {"w": (50, 60)}}, "Only 0 rows"),
        ("x", {"given": {"x": 0}}, "is the cause"),
        ("x", {"level": 1}, "both level and reference"),
        ("x", {"level": 50, "reference": 0}, "'x' only from"),
        ("x", {"adjust": ["y"]}, "its own cause or outcome"),
        ("x", {"separator": ";"}, "needs data"),
        ("rule", {}, "all but determined"),
    ],
)
def test_what_cannot_be_answered_is_refused(rng, cause, arguments, words):
    w, x, u, e = rng.normal(size=(4, 300))
    table = pd.DataFrame({"w": w, "rule": 1 * (w > 0), "x": x, "m": x + u, "y": x + u + e})
    graph = Graph.from_edges([("x", "m"), ("m", "y"), ("w", "rule")]).refit(table, loss="l2")
    with pytest.raises(InputError, match=words):
        graph.effect(cause, "y", **arguments)
