"""With no options, each kind of column gets a model that suits it."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import tearless

N = 800


def chain(effect, seed=0):
    """a -> b -> c by this effect, beside a column of noise."""
    rng = np.random.default_rng(seed)
    a, other = rng.normal(size=(2, N))
    b = effect(a, rng)
    c = effect((b - b.mean()) / b.std(), rng)
    return pd.DataFrame({"a": a, "b": b, "c": c, "other": other})


def links(graph):
    return {"".join(sorted(graph.labels(edge))) for edge in graph.links}


def arrows(graph):
    return {"".join(graph.labels(edge)) for edge in graph.links if edge.reason}


EFFECTS = {
    "square": (lambda x, rng: x * x + rng.normal(0, 0.7, N), "curve"),
    "wave": (lambda x, rng: 2 * np.sin(2 * x) + rng.normal(0, 0.7, N), "curve"),
    "spread": (lambda x, rng: np.exp(np.tanh(x)) * rng.normal(size=N), "spread"),
    "count": (lambda x, rng: rng.negative_binomial(3, expit(-1 - np.tanh(x))), None),
    "binary": (lambda x, rng: 1.0 * (rng.random(N) < expit(2 * x)), None),
    "floored": (lambda x, rng: (x + rng.normal(size=N)).clip(0), None),
}


@pytest.mark.parametrize("name", EFFECTS)
def test_a_chain_keeps_its_links_and_says_their_shape(name):
    effect, shape = EFFECTS[name]
    graph = tearless.learn(chain(effect))
    assert links(graph) == {"ab", "bc"}
    assert arrows(graph) <= {"ab", "bc"}
    if shape:
        assert set(graph.edges["shape"]) == {shape}
        assert arrows(graph) == {"ab", "bc"}


def test_lines_only_when_asked():
    frame = chain(EFFECTS["square"][0])
    graph = tearless.learn(frame, model="linear")
    assert "ab" not in links(graph)
    assert set(graph.edges["shape"]) <= {"straight"}
    assert not graph.mechanisms
    with pytest.raises(tearless.InputError, match="model"):
        tearless.learn(frame, model="linear", published=True)


@pytest.mark.parametrize(
    "record",
    [
        lambda X: np.exp(1.3 * X),
        lambda X: np.digitize(X, [-1, -0.3, 0.4, 1.1]),
        lambda X: X.clip(0.6),
    ],
    ids=["log-normal", "ratings", "floored"],
)
def test_the_effects_of_a_badly_recorded_cause_are_not_linked(record):
    hub, *noise = np.random.default_rng(0).normal(size=(5, 3000))
    X = record(np.column_stack([hub, *(0.93 * hub + 0.37 * e for e in noise)]))
    frame = pd.DataFrame(X, columns=list("habcd"))
    assert links(tearless.learn(frame, model="linear", min_correlation=0)) > {
        "ah",
        "bh",
        "ch",
        "dh",
    }
    assert links(tearless.learn(frame, min_correlation=0)) == {"ah", "bh", "ch", "dh"}


def test_a_pure_product_is_an_interaction():
    a, b, noise, *others = np.random.default_rng(0).normal(size=(10, N))
    graph = tearless.learn(np.column_stack([a, b, a * b + 0.5 * noise, *others]))
    assert [(*edge[:2], edge.shape) for edge in graph.links] == [
        (0, 2, "interaction"),
        (1, 2, "interaction"),
    ]


def test_causes_that_act_only_all_at_once_are_found():
    rng = np.random.default_rng(0)
    X = rng.random((4000, 12)) < 0.3
    X[:, 0] = rng.random(4000) < np.where(X[:, 1:4].all(axis=1), 0.6, 0.1)
    assert {edge[:2] for edge in tearless.learn(X).links} == {(1, 0), (2, 0), (3, 0)}


def test_a_curve_gets_its_mean_slope_and_a_line_beside_it_its_error():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 2000))
    curve, line = tearless.learn(
        np.column_stack([a, b, np.exp(a / 2) + 0.7 * b + 0.3 * noise])
    ).links
    assert (curve.shape, curve.std_error, line.shape) == ("curve", None, "straight")
    assert curve.weight == pytest.approx(np.exp(a / 2).mean() / 2, abs=0.03)
    assert line.std_error == pytest.approx(0.3 / 2000**0.5, rel=0.1)
    assert line.weight == pytest.approx(0.7, abs=3 * line.std_error)


def test_a_tripled_risk_is_an_edge():
    rng = np.random.default_rng(0)
    treated = rng.integers(2, size=100_000)
    assert tearless.learn(
        np.column_stack([treated, rng.random(100_000) < 0.01 + 0.02 * treated])
    ).links


def test_many_small_levels_and_codes_keep_their_edges():
    rng = np.random.default_rng(0)
    site, levels = np.arange(300) // 6, rng.normal(0, 1.5, (2, 50))
    x, y = levels[:, site] + rng.normal(size=(2, 300))
    sites = pd.DataFrame({"s": [f"site {k}" for k in site], "x": x, "y": y}).sample(
        frac=1, random_state=0
    )
    assert links(tearless.learn(sites)) == {"sx", "sy"}
    code = rng.integers(6, size=500)
    assert tearless.learn(
        np.column_stack([code, np.take([1, -1, 0, 0, -1, 1], code) + rng.normal(size=500)])
    ).links


def test_a_category_of_many_levels_keeps_its_causes():
    truth = tearless.simulate(10, 3000, categories=0.3, levels=20, random_state=1)
    graph = tearless.learn(truth.data)
    found = tearless.compare(graph, truth.weights != 0)
    assert (found.extra, found.missing, found.reversed) == (0, 0, 0)


@pytest.mark.parametrize("levels", [2, 5, 8, 20])
def test_independent_levels_get_no_edge(levels):
    X = np.random.default_rng(0).integers(levels, size=(600, 12))
    assert not tearless.learn(X).links
    assert not tearless.learn("level " + pd.DataFrame(X).astype(str)).links


def test_a_weak_link_gets_a_notice():
    X = np.random.default_rng(0).normal(size=(20_000, 3))
    X[:, 1] += 0.06 * X[:, 0]
    (notice,) = tearless.learn(X).report.notices
    assert "too weak" in notice
    assert "x0" in notice


@pytest.mark.parametrize("name", ["wave", "count"])
def test_missing_cells_units_and_order_change_no_edge(name):
    frame = chain(EFFECTS[name][0])
    frame = frame.mask(np.random.default_rng(1).random(frame.shape) < 0.08)
    graph, other = (
        tearless.learn(frame),
        tearless.learn((frame * [-1e3, 1e-3, -7, 2]).iloc[:, ::-1]),
    )
    assert links(graph) == links(other) == {"ab", "bc"}
    assert arrows(graph) == arrows(other)


def test_knowledge_lags_and_time_limits_hold_for_curves():
    frame = chain(EFFECTS["wave"][0])
    knowledge = tearless.Knowledge(forbidden=[("a", "b")], required=[("other", "c")])
    found = arrows(tearless.learn(frame, knowledge=knowledge))
    assert "otherc" in found
    assert "ab" not in found
    (edge,) = tearless.learn(pd.DataFrame({"a": frame.a, "b": frame.b.shift(2)}), lags=2).links
    assert (edge.source, edge.target, edge.lag, edge.shape) == (0, 1, 2, "curve")
    assert tearless.learn(frame, time_limit=1e-9).report.timed_out


def test_a_mean_slopes_interval_is_as_wide_as_its_error():
    def frame(seed):
        a, noise = np.random.default_rng(seed).normal(size=(2, 400))
        return np.column_stack([a, np.tanh(2 * a) + 0.3 * noise])

    known = tearless.Knowledge(required=[("x0", "x1")])
    error = np.std(
        [tearless.learn(frame(seed), knowledge=known).weights[0, 1] for seed in range(40)]
    )
    (edge,) = tearless.learn(frame(0), knowledge=known, bootstrap=40, n_jobs=1).links
    assert 3.5 * error < edge.confidence.high - edge.confidence.low < 6.5 * error


def test_a_refit_chooses_the_models_too():
    frame = chain(EFFECTS["wave"][0])
    graph = tearless.learn(frame)
    np.testing.assert_allclose(graph.refit(frame).weights, graph.weights)
    assert not graph.refit(frame, loss="l2").mechanisms


def test_an_exact_search_that_would_take_too_long_says_so():
    X = np.exp(tearless.simulate(14, 300, degree=1, scaling="standardize").X)
    report = tearless.learn(X, method="exact").report
    assert not report.settings["certified"]
    assert "not certified" in report.notices[-1]
    assert tearless.learn(X, method="exact", model="linear").report.settings["certified"]


def test_a_saved_graph_holds_no_cell_of_a_number(tmp_path):
    frame = chain(EFFECTS["wave"][0]).assign(other=lambda f: np.exp(f.other))
    tearless.learn(frame).save(tmp_path / "g.json")
    saved = np.array(re.findall(r"-?\d+\.\d+", (tmp_path / "g.json").read_text()), float)
    assert np.abs(saved[:, None] - frame.to_numpy().ravel()).min() > 1e-12


def test_a_loaded_graph_with_groups_does_not_turn_an_edge_by_pooled_equations(tmp_path):
    rng, firm = np.random.default_rng(0), np.arange(600) // 20
    a, b = rng.normal(size=(2, 600)).cumsum(axis=0) + rng.normal(0, 3, (2, 30))[:, firm]
    frame = pd.DataFrame({"firm": firm, "a": a, "b": b})
    graph = tearless.learn(frame, group="firm")
    graph.save(tmp_path / "g.json")
    back = graph.labels(graph.links[0])[::-1]
    turned = tearless.load(tmp_path / "g.json").orient(*back)
    assert turned.stale
    assert turned.edges.weight.isna().all()
    assert turned.refit(frame).weights == pytest.approx(graph.orient(*back).weights)


def test_a_curves_size_holds_in_a_design_of_two_replicates():
    x = np.tile(np.linspace(-2, 2, 500), 2)
    y = x**2 + np.random.default_rng(0).normal(0, 0.5, 1000)
    size = tearless.learn(np.column_stack([x, y])).edges.standardized.item()
    assert abs(size) == pytest.approx(np.std(x**2) / y.std(), abs=0.05)
