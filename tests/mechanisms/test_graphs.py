"""Graphs that hold mechanisms: drawing from them, saving, turning and plotting them."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from curved import curve, curved_graph, line, logit, term

import tearless
from tearless import Graph, InputError
from tearless.dag.column import Column
from tearless.dag.record import Edge, Equation
from tearless.mechanisms import Mechanism
from tearless.mechanisms.laws import Count, Number
from tearless.mechanisms.predictors import Predictor
from tearless.model.sampling import Model


def test_rows_follow_each_mechanism():
    rows = curved_graph().simulate(20_000, do={"x": 2})
    assert rows.square.mean() == pytest.approx(4, abs=0.02)
    assert (rows.ill == "Yes").mean() == pytest.approx(1 / (1 + np.exp(-3)), abs=0.01)
    assert (rows.site == "north").mean() == pytest.approx(0.4, abs=0.02)
    assert rows.visits.dtype.kind == "i"
    assert np.polyfit(rows.spread, rows["product"], 1)[0] == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize("steps", [40, 2500])
def test_a_series_is_what_one_step_after_another_gives(steps):
    columns = Column("a"), Column("on", "binary"), Column("k", "count")
    wave = Predictor((0.0,), (term(curve(0, np.sin)),), ((0.3,), (1.0,)))
    mechanisms = (
        Mechanism((3, 7), Number(wave, line(0.0))),
        Mechanism((0, 4), logit(-2.0, 0.5, 3.0)),
        Mechanism((1,), Count(line(0.0, 1.0))),
    )
    ends = [(0, 0, 1), (1, 0, 2), (0, 1, 0), (1, 1, 1), (1, 2, 0)]
    links = tuple(Edge(i, j, 0.3, "given", lag) for i, j, lag in ends)
    equations = (Equation((0.0,), (1.0,)),) * 3
    model = Model(Graph(columns, links, 2, "linear", equations, mechanisms), "")
    series = model._series(steps, np.random.default_rng(0))
    noise = np.random.default_rng(0).standard_normal(series.shape)
    expected = series.copy()
    for t in range(2, len(series)):
        for j, mechanism in enumerate(mechanisms):
            state = expected[[t, t - 1, t - 2]].reshape(1, -1)
            expected[t, j] = mechanism.draw(state, noise[t, [j]])[0]
    np.testing.assert_allclose(series, expected, atol=1e-6)


def test_mechanisms_and_shapes_are_saved(tmp_path):
    graph = curved_graph()
    for name in ("g.json", "g.csv"):
        graph.save(tmp_path / name)
        assert tearless.load(tmp_path / name).edges["shape"].equals(graph.edges["shape"])
    assert set(graph.edges["shape"]) == {"curve", "spread", "levels", "interaction"}
    assert tearless.load(tmp_path / "g.json").mechanisms == graph.mechanisms
    assert '"version": 2' in (tmp_path / "g.json").read_text()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"parents": [0, 2]', '"parents": [0, 3]', "does not match the edges"),
        ('"knots": [-4.0', '"knots": [4.0', "garbled curve"),
        ('"parent": 1', '"parent": -1', "curve of no parent"),
        ("[0.7, 0.2, 0.1]", "[0.7, 0.2, 0.2]", "no probabilities"),
        ('"x": [-3.0', '"x": [3.0', "does not increase"),
        ('"dispersion": 0.7', '"dispersion": NaN', "not finite"),
        ('"weights": [[1.0]]', '"weights": [[1.0], [2.0]]', "do not fit together"),
        ('"values": [0.0, 1.0, 2.0]', '"values": [0.0, 1.0, 5.0]', "its levels"),
        ('"kind": "hurdle"', '"kind": "wall"', "kind cannot be"),
        ('"shape": "spread"', '"shape": "round"', "shape cannot be"),
        ("    null,\n", "", "do not match the columns"),
    ],
)
def test_a_damaged_mechanism_is_refused(tmp_path, old, new, cause):
    curved_graph().save(path := tmp_path / "g.json")
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=cause):
        tearless.load(path)


def test_an_edit_leaves_no_mechanism_or_slope_of_the_old_edges():
    graph = curved_graph()
    turned = graph.orient("square", "x")
    assert turned.edges.loc[0, ["weight", "shape"]].isna().all()
    for edited in (turned, graph.remove_edge("x", "ill"), graph.around("ill")):
        assert not edited.mechanisms
        with pytest.raises(InputError, match="Refit"):
            edited.simulate()


@pytest.mark.parametrize("held", [True, False])
def test_an_undecided_edge_turns_whatever_its_ends(held):
    rng = np.random.default_rng(0)
    site = rng.choice(["east", "north", "west"], 4000)
    ill = rng.random(4000) < 0.2 + 0.6 * (site == "west")
    data = pd.DataFrame({"site": site, "ill": ill * 1, "y": ill + rng.normal(size=4000)})
    graph = Graph.from_edges([("ill", "y")], undecided=[("site", "ill")]).refit(data)
    graph = graph if held else pickle.loads(pickle.dumps(graph))
    for cause, effect in [("site", "ill"), ("ill", "site")]:
        turned = graph.orient(cause, effect)
        assert not turned.stale
        assert turned.links[0] == graph.links[0]
    west = (turned.simulate(20_000, do={"ill": 1}).site == "west").mean()
    assert west == pytest.approx((site[ill] == "west").mean(), abs=0.02)


def test_a_turn_at_a_mechanism_keeps_the_distribution_and_the_other_mechanisms():
    graph = curved_graph()
    links = tuple(e._replace(reason=None) if e.target == 4 else e for e in graph.links)
    turned = replace(graph, links=links).orient("ill", "x")
    assert turned.mechanisms[1] == graph.mechanisms[1]
    before, after = (each.simulate(20_000).groupby("ill").x.mean() for each in (graph, turned))
    np.testing.assert_allclose(after, before, atol=0.04)


def test_a_pickle_holds_no_rows_and_the_graph_follows_no_change_to_them():
    X = tearless.simulate(4, 5000).X
    graph, first = tearless.learn(X), X[0].copy()
    X[:] = 0.0
    assert (copy.deepcopy(graph)._held.table.rows[0] == first).all()
    assert len(pickle.dumps(graph)) < X.nbytes / 10


def test_a_panel_for_each_shape(tmp_path):
    graph = curved_graph()
    panels = {ax.get_title("left"): ax for ax in graph.plot("shapes").child_axes}
    assert len(panels) == len(graph.links)
    x, y = panels["x -> square"].lines[0].get_data()
    assert y == pytest.approx(x**2, abs=0.02)
    assert panels["x -> ill"].get_ylabel() == "P(ill = Yes)"
    assert len(panels["x -> site"].lines) == len(panels["x -> product"].lines) == 3
    graph.rename({"x": "$a^{$"}).save(tmp_path / "g.svg", kind="shapes")
    assert "$a^{$ -&gt; square" in (tmp_path / "g.svg").read_text()
    with pytest.raises(InputError, match="straight line"):
        tearless.learn(tearless.simulate(3).X, published=True).plot("shapes")
