"""Effects, checks and refits allow for the context as the fit did. The simulator makes it."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.base import clone
from tables import white
from typer.testing import CliRunner

import tearless
from tearless.cli import app


def schools(groups=60, size=15):
    rng = np.random.default_rng(0)
    level, z = rng.normal(size=(2, groups)).repeat(size, 1)
    x = level + rng.normal(size=groups * size)
    y = x * rng.normal(1, 0.3, groups).repeat(size) - level + 2 * (z > 0) + rng.normal(size=len(x))
    return pd.DataFrame({"x": x, "y": y, "z": z > 0, "school": np.arange(groups).repeat(size)})


def clustered(X, y, group):
    """The first coefficient of least squares, and Liang and Zeger's standard error."""
    influence = np.linalg.pinv(X)
    sums = np.bincount(group, influence[0] * (y - X @ (influence @ y)))
    return influence[0] @ y, np.sqrt(sums @ sums)


@pytest.mark.parametrize("cause", ["x", "z"])
def test_an_effect_is_within_groups_if_it_can_be_and_its_interval_goes_by_group(cause):
    frame = schools()
    graph = tearless.learn(frame, model="linear")
    others = pd.get_dummies(frame.school) if cause == "x" else np.ones(len(frame))
    X = np.column_stack([frame[cause], others]).astype(float)
    value, error = clustered(X, frame.y.to_numpy(), frame.school)
    for data in None, frame:
        effect = graph.effect(cause, "y", adjust=[], data=data)
        assert effect.value == pytest.approx(value, rel=1e-4)
        assert effect.std_error == pytest.approx(error, rel=0.06)


def test_an_effect_is_that_of_the_weighted_population():
    rng = np.random.default_rng(0)
    x, w = rng.integers(2, size=1000), rng.choice([1.0, 9.0], 1000)
    frame = pd.DataFrame({"x": x, "y": x * np.where(w > 1, 2, 0) + rng.normal(size=1000), "w": w})
    effect = tearless.learn(frame, sampling_weights="w").effect("x", "y", adjust=[])
    means = [np.average(part.y, weights=part.w) for _, part in frame.groupby("x")]
    assert effect.value == pytest.approx(means[1] - means[0], rel=1e-4)


def test_large_frequencies_narrow_an_interval():
    tally = pd.DataFrame(
        {"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": np.array([3, 1, 2, 2]) * 10**8}
    )
    effect = tearless.learn(tally, frequencies="n").effect("x", "y", adjust=[])
    assert effect.value == pytest.approx(0.25)
    assert effect.std_error == pytest.approx(np.sqrt((3 / 16 + 1 / 4) / 4e8), rel=0.01)


@pytest.mark.parametrize(("persistence", "season"), [(1.0, 0), (0.0, 3)])
def test_effects_checks_and_refits_in_time(persistence, season):
    X = lfilter([1], [1, -persistence], white(500, 4), axis=0)
    X += season * (np.sin(np.arange(500)) + np.arange(500) / 200)[:, None]
    frame = pd.DataFrame(X, columns=list("abcd")).assign(b=lambda f: f.b + 0.5 * f.a)
    graph = tearless.learn(frame, knowledge=tearless.Knowledge(tiers=[["a"], ["b", "c", "d"]]))
    for outcome, truth in ("b", 0.5), ("c", 0.0):
        low, high = graph.effect("a", outcome, adjust=[]).interval
        assert truth - 0.2 < low < truth < high < truth + 0.2
    assert graph.check().missing.empty
    assert graph.refit(frame).weights[0, 1] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("made", "told"),
    [
        ({"groups": 30}, {"group": "group"}),
        ({"groups": 10, "lags": 1}, {"series": "group", "lags": 1}),
        ({"groups": 30, "categories": 0.3}, {"group": "group"}),
        ({"trend": 5, "period": 12}, {}),
        ({"persistence": 1}, {}),
    ],
)
def test_the_simulators_context_misleads_only_who_ignores_it(made, told):
    sim = tearless.simulate(6, 600, degree=0.5, lag_degree=0.5, random_state=1, **made)

    def false(**options):
        graph = tearless.learn(sim.data, **options)
        pairs = [{frozenset(g.labels(edge)) for edge in g.links} for g in (graph, sim.truth)]
        return len(pairs[0] - pairs[1])

    drop = ["group"] * ("groups" in made)
    assert false(**told) <= 1 < false(independent=True, drop=drop, lags=made.get("lags", 0))


def test_the_simulators_survey_is_biased_without_its_weights():
    sim = tearless.simulate(3, 3000, degree=0, oversampling=5)
    C = np.cov(sim.X.T, aweights=sim.data.weight)
    assert abs(C[0, 1]) < 0.1 < 0.25 < np.cov(sim.X.T)[0, 1]


def test_the_estimators_and_the_command_line(tmp_path):
    frame = tearless.simulate(4, 400, lags=2, groups=4, degree=0.5).data
    model = clone(tearless.NOTEARS(lags="auto", series="group")).fit(frame)
    assert model.graph_.lags == 2
    assert np.isfinite(model.score(frame))
    frame.to_csv(table := tmp_path / "table.csv", index=False)
    for lags in "auto", "2":
        out = str(tmp_path / f"{lags}.json")
        CliRunner().invoke(app, ["fit", str(table), "--lags", lags, "--series", "group", "-o", out])
        np.testing.assert_allclose(tearless.load(out).lagged_weights, model.graph_.lagged_weights)


@pytest.mark.parametrize(
    ("made", "told"),
    [
        ({"groups": 250}, {"group": "group"}),
        ({"oversampling": 5}, {"sampling_weights": "weight"}),
        ({"persistence": 0.5}, {"time": "step"}),
    ],
)
def test_a_check_counts_rows_only_for_what_they_are_worth(made, told):
    def contradicted(seed):
        sim = tearless.simulate(8, 500, degree=0.5, random_state=seed, **made)
        frame = sim.data.assign(step=range(500))
        return tearless.Graph.of(sim.truth).check(frame, **told).contradicted

    assert sum(map(contradicted, range(12))) <= 2


def test_the_levels_of_groups_are_not_taken_for_a_curve_of_the_cause():
    rng = np.random.default_rng(0)
    level = rng.normal(size=20).repeat(100)
    x = 3 * level + rng.normal(size=2000)
    y = x + 3 * level**2 + rng.normal(size=2000)
    frame = pd.DataFrame({"x": x, "y": y, "firm": np.arange(20).repeat(100)})
    effect = tearless.learn(frame, group="firm").effect("x", "y", adjust=[])
    assert effect.value == pytest.approx(1, abs=0.08)
    assert not any("curved" in notice for notice in effect.notices)
