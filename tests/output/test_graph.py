import networkx as nx
import numpy as np
import pandas as pd
import pytest

import tearless
from tearless import Graph, InputError, Knowledge
from tearless.dag.members import doubted


def test_the_edge_table_says_which_way_and_how_much(chain_data):
    graph = tearless.learn(
        chain_data.assign(c=chain_data.c * 100), knowledge=Knowledge(required=[("a", "b")])
    )
    edges = graph.edges
    assert edges[["source", "target", "direction"]].to_numpy().tolist() == [
        ["a", "b", "directed"],
        ["b", "c", "directed"],
    ]
    np.testing.assert_allclose(edges.weight, [1.5, -100], rtol=0.05)
    np.testing.assert_allclose(edges.standardized, chain_data.corr().to_numpy().diagonal(1)[:2])
    assert graph.intercepts["b"] == pytest.approx(np.polyfit(chain_data.a, chain_data.b, 1)[1])
    assert graph.types == dict.fromkeys(chain_data, "continuous")
    assert not {"lag", "support", "signed"} & set(edges)


def test_empty_tables_keep_their_columns():
    graph = Graph.from_edges([], names=["a"])
    assert graph.edges.weight.dtype == float
    assert list(graph.weak) == ["source", "target", "partial_correlation"]
    assert graph.missed.support.empty


def test_the_repr_marks_what_is_undecided(full):
    text = repr(full)
    assert text.startswith("Graph of 6 columns, 5 edges (1 undecided, 1 lagged)")
    assert all(
        part in text for part in ["treated -- visits", "pressure[t-2] -> pressure", "7 cells"]
    )
    assert "\x1b" not in repr(Graph.from_edges([("\x1b[2J", "b")]))


@pytest.mark.parametrize("lags", [0, 1])
def test_orienting_gives_the_weights_of_a_refit(lags):
    turned = 0
    for seed in range(8):
        data = tearless.simulate(d=7, n=500, lags=lags, lag_degree=0.15, random_state=seed).data + 5
        graph = tearless.learn(data, lags=lags)
        for edge in graph.edges.query("direction == 'undecided'").itertuples():
            if graph.ends(graph.links[edge.Index]) in doubted(graph):
                continue  # Turning that leaves the class.
            oriented = graph.orient(edge.target, edge.source)
            fresh, turned = oriented.refit(data), turned + 1
            assert not oriented.stale
            assert oriented.weights[graph.position(edge.target), graph.position(edge.source)]
            assert tearless.compare(oriented, graph).cpdag_shd == 0
            for column in ("weight", "standardized"):
                np.testing.assert_allclose(oriented.edges[column], fresh.edges[column], rtol=1e-6)
            np.testing.assert_allclose(oriented.equations, fresh.equations, rtol=1e-6)
    assert turned > 5


def test_settling_directs_what_follows_and_closes_the_effect(chain, chain_data, arrows):
    assert chain.effect("a", "c").undecided
    for tiers, expected in [("ab", {("a", "b"), ("b", "c")}), ("cb", {("c", "b"), ("b", "a")})]:
        assert arrows(chain.settle(Knowledge(tiers=[[name] for name in tiers]))) == expected
    assert arrows(chain.settle(Knowledge(forbidden=[("a", "b")]))) == {("b", "a"), frozenset("bc")}
    slope = np.polyfit(chain_data.a, chain_data.c, 1)[0]
    assert chain.orient("a", "b").effect("a", "c").value == pytest.approx(slope, abs=0.01)
    assert set(chain.member().edges.reason) == {"arbitrary"}
    assert arrows(chain) == {frozenset("ab"), frozenset("bc")}


def test_an_edited_graph_has_a_model_only_after_a_refit(chain, chain_data, arrows):
    edited = chain.orient("a", "b").remove_edge("b", "c").add_edge("a", "c")
    assert arrows(edited) == {("a", "b"), ("a", "c")}
    assert edited.stale
    assert edited.edges.weight.isna().tolist() == [False, True]
    with pytest.raises(InputError, match="Refit"):
        edited.query("c")
    fitted = edited.refit(chain_data[["c", "far apart", "b", "a"]].assign(more=1.0))
    assert fitted.names == chain.names
    assert fitted.effect("a", "c", adjust=[]).value == pytest.approx(
        np.polyfit(chain_data.a, chain_data.c, 1)[0]
    )


def test_a_reversed_arrow_does_not_keep_the_other_ways_weight(chain):
    collider = chain.orient("a", "b").orient("c", "b")
    assert collider.stale
    assert collider.edges.set_index("source").weight.isna().to_dict() == {"a": False, "c": True}


def test_refitting_finds_the_types_of_a_drawn_graph():
    rng = np.random.default_rng(0)
    site = rng.choice(["north", "south", "west"], 2000, p=[0.5, 0.3, 0.2])
    data = pd.DataFrame({"site": site, "y": 2.0 * (site == "west") + rng.normal(size=2000)})
    graph = Graph.from_edges([("site", "y")]).refit(data)
    means = data.groupby("site").y.mean()
    expected = {f"site={level}": means[level] - means["north"] for level in ["south", "west"]}
    assert graph.coefficients("site", "y").y.to_dict() == pytest.approx(expected)
    assert graph.edges.signed.tolist() == [False]
    assert graph.simulate(4000, do={"site": "west"}).y.mean() == pytest.approx(2, abs=0.15)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda g, _: g.add_edge("a", "bb"), "Did you mean 'b'"),
        (lambda g, _: g.add_edge("b", "a"), "linked already"),
        (lambda g, _: g.add_edge("a", "a"), "itself"),
        (lambda g, _: g.add_edge("a", "c", weight=0), "weigh 0"),
        (lambda g, _: g.add_edge("a", "c", lag=1), "0 lags"),
        (lambda g, _: g.orient("a", "b").add_edge("c", "a"), "cycle"),
        (lambda g, _: g.orient("a", "b").add_edge("a", "c").orient("c", "a"), "cycle"),
        (lambda g, _: g.orient("a", "c"), "no edge"),
        (lambda g, _: g.orient("a", "b").remove_edge("b", "a"), "no edge"),
        (lambda g, _: g.settle(Knowledge(forbidden=[("a", "b"), ("b", "a")])), "rules out"),
        (lambda g, _: g.settle(Knowledge(required=[("a", "c")])), "lacks the required"),
        (lambda g, _: g.rename({"a": "b"}), "Two nodes"),
        (lambda g, _: g.rethreshold(-1), "threshold"),
        (lambda g, _: g.rethreshold(None), "threshold.*None"),
        (lambda g, _: g.around(), "at least one"),
        (lambda g, data: g.refit(data.drop(columns="c")), "'c'"),
        (lambda g, data: g.refit(data.assign(c=1.0)), "'c'"),
        (lambda g, data: g.refit(data, loss="logistic"), "0 and 1"),
        (lambda g, data: g.refit(data, lags=2), "Unknown option"),
        (lambda g, _: Graph.from_edges(["ab"]), "An edge is"),
    ],
)
def test_bad_edits_are_refused(chain, chain_data, edit, cause):
    with pytest.raises(InputError, match=cause):
        edit(chain, chain_data)


def test_around_keeps_the_neighbours(full, arrows):
    assert arrows(full.around("pressure")) == {("dose", "pressure"), ("pressure[t-2]", "pressure")}
    assert full.around("pressure", steps=2).names == ["site", "dose", "pressure"]


@pytest.mark.parametrize("lags", [0, 1])
@pytest.mark.parametrize("threshold", [0, 0.1, 0.9, 50])
def test_a_new_cut_is_what_a_published_fit_would_give(lags, threshold, arrows, tmp_path):
    data = tearless.simulate(d=8, n=300, lags=lags).data
    a, b, c = data.columns[:3]
    knowledge = Knowledge(required=[(a, b)], forbidden=[(b, c)])
    options = {"published": True, "lags": lags, "knowledge": knowledge, "lambda1": 0.02}
    tearless.learn(data, **options).save(tmp_path / "g.json")
    cut = tearless.load(tmp_path / "g.json").rethreshold(2).rethreshold(threshold)
    fitted = tearless.learn(data, threshold=threshold, **options)
    columns = ["source", "target", "weight", "reason"]
    pd.testing.assert_frame_equal(cut.edges[columns], fitted.edges[columns])
    assert cut.report.dropped == fitted.report.dropped
    assert cut.report.options == fitted.report.options
    assert (a, b) in arrows(cut)


def test_a_new_cut_of_a_default_graph_is_free_of_units():
    e = np.random.default_rng(0).normal(size=(4, 5000))
    data = pd.DataFrame(
        {"a": e[0], "b": 0.15 * e[0] + e[1], "c": 0.5 * e[0] + e[2], "d": 2 * e[0] + e[3]}
    )
    graph = tearless.learn(data * [1, 1000, 1, 0.001])
    assert [len(graph.rethreshold(t).links) for t in (0, 0.3, 0.6, 1)] == [3, 2, 1, 0]
    required = tearless.learn(data, knowledge=Knowledge(required=[("a", "b")]))
    assert required.rename({"b": "B"}).rethreshold(1).edges.target.tolist() == ["B"]
    assert required.around("c").rethreshold(1).edges.empty


def test_compare_takes_a_graph_in_any_form(tmp_path):
    pairs = [("a", "b"), ("b", "c")]
    truth = Graph.from_edges(pairs, names="abcd")
    estimate = Graph.from_edges([("b", "a"), ("b", "c"), ("c", "d")], names="abcd")
    truth.save(tmp_path / "truth.txt")
    np.save(tmp_path / "truth.npy", truth.weights)
    forms = [pairs, nx.DiGraph(pairs), truth.edges, truth.weights, truth.weights.tolist()]
    forms += [pd.DataFrame(truth.weights, truth.names, truth.names), *tmp_path.iterdir()]
    for form in [truth, *forms]:
        found = tearless.compare(estimate, form)
        assert (found.shd, found.extra, found.reversed, found.true_edges) == (2, 1, 1, 2)


def test_compare_takes_both_ways_as_undecided_and_a_truth_with_a_cycle():
    found = tearless.compare([("a", "b"), ("b", "a")], [("a", "b")])
    assert (found.tpr, found.undecided, found.estimated_edges) == (1, 1, 1)
    assert tearless.compare([("a", "b")], [("a", "b"), ("b", "c"), ("c", "a")]).missing == 2


def test_compare_takes_numbered_nodes_by_position(chain):
    assert (
        tearless.compare(chain, nx.from_numpy_array(chain.weights, create_using=nx.DiGraph)).shd
        == 0
    )


def test_two_values_are_simulated_as_they_were_given(tmp_path):
    rng = np.random.default_rng(0)
    sex, treated = rng.integers(1, 3, 2000), rng.random(2000) < 0.5
    y = 2 * sex + treated + rng.normal(size=2000)
    tearless.learn({"sex": sex, "treated": treated, "y": y}).save(tmp_path / "g.json")
    graph = tearless.load(tmp_path / "g.json")
    rows = graph.simulate(5000)
    assert set(rows.sex) == {1, 2}
    assert rows.y.mean() == pytest.approx(y.mean(), abs=0.1)
    held = graph.simulate(5000, do={"sex": 2, "treated": True})
    assert held.y.mean() == pytest.approx(5, abs=0.15)
    with pytest.raises(InputError, match="1 or 2"):
        graph.simulate(do={"sex": 0})


def test_ranked_counts_are_simulated_as_scores():
    counts = np.random.default_rng(0).poisson(3, (1000, 2))
    rows = tearless.learn(counts, transform="rank").simulate(2000)
    np.testing.assert_allclose([rows.x0.mean(), rows.x0.std()], [0, 1], atol=0.1)


def test_rename_needs_a_mapping(chain):
    with pytest.raises(InputError, match="old names"):
        chain.rename(["a"])


def test_no_matrix_of_a_graph_can_be_written_to(full):
    for matrix in (full.weights, full.lagged_weights, full.undecided, full.report.raw_weights):
        with pytest.raises(ValueError, match="read-only"):
            matrix[...] = 0


def test_a_cut_collider_directs_nothing(arrows):
    e = np.random.default_rng(0).normal(size=(4, 5000))
    c = e[0] + 0.25 * e[1] + e[2]
    graph = tearless.learn({"a": e[0], "b": e[1], "c": c, "d": c + e[3]})
    assert arrows(graph) == {("a", "c"), ("b", "c"), ("c", "d")}
    assert arrows(graph.rethreshold(0.3)) == {frozenset("ac"), frozenset("cd")}
