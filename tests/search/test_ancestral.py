"""Partial ancestral graphs, against d-separation and brute force, and from data."""

from functools import cache
from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import tearless
from tearless import Graph, InputError, Knowledge
from tearless.dag.ancestry import refuse_unidentified
from tearless.dag.hidden import explicit
from tearless.dag.record import Column, Edge, Record
from tearless.monitor import Monitor
from tearless.orient.ancestral import ancestral
from tearless.questions.asking import Question
from tearless.questions.hidden import ancestral_set
from tearless.table.constraints import Constraints


class Oracle:
    """A random DAG whose nodes from d up are hidden causes of two columns each."""

    def __init__(self, seed, d=7, hidden=3):
        rng, self.d, self.dag = np.random.default_rng(seed), d, nx.DiGraph()
        self.dag.add_nodes_from(range(d + hidden))
        self.dag.add_edges_from(pair for pair in combinations(range(d), 2) if rng.random() < 0.27)
        for u in range(d, d + hidden):
            self.dag.add_edges_from((u, int(j)) for j in rng.choice(d, 2, replace=False))

    def dependent(self, a, b, given):
        return not nx.is_d_separator(self.dag, {a}, {b}, set(given))

    def separator(self, a, b, pool):
        return nx.find_minimal_d_separator(self.dag, a, b, restricted=set(pool))

    def marks(self):
        """Our rules, from the sparsest DAG in the true order."""
        dag = np.zeros((self.d, self.d), bool)
        for a, b in combinations(range(self.d), 2):
            dag[a, b] = self.dependent(a, b, set(range(b)) - {a})
        return ancestral(dag, Constraints.none(self.d, self.d), self, Monitor())


def shared_marks(oracle):
    """The marks that all the equivalent maximal ancestral graphs share, by listing those.

    A graph is its set of arrowheads, where (a, b) is one at b. Changes of one mark at a time lead
    from any of them to any other (Zhang and Spirtes, 2005).
    """
    nodes, separated = range(oracle.d), cache(lambda a, b, given: not oracle.dependent(a, b, given))
    above = {j: nx.ancestors(oracle.dag, j) & set(nodes) for j in nodes}

    def parted(a, b, above):
        return separated(a, b, frozenset((above[a] | above[b]) - {a, b}))

    def is_equivalent(heads):
        arrows = nx.DiGraph([(a, b) for a, b in heads if (b, a) not in heads])
        arrows.add_nodes_from(nodes)
        above = {j: nx.ancestors(arrows, j) for j in nodes}
        if any(b in above[a] for a, b in heads) or any(
            {e, e[::-1]}.isdisjoint(heads) for e in ends
        ):
            return False
        canonical = arrows.copy()
        canonical.add_edges_from((frozenset(e), e[0]) for e in heads if e[::-1] in heads)
        return all(
            parted(a, b, above)
            and nx.is_d_separator(canonical, a, b, (above[a] | above[b]) - {a, b})
            for a, b in combinations(nodes, 2)
            if (a, b) not in ends
        )

    ends = {(a, b) for a, b in permutations(nodes, 2) if not parted(a, b, above)}
    graphs = [frozenset((a, b) for a, b in ends if b not in above[a])]
    seen = set(graphs)
    for heads in graphs:
        others = {heads ^ {end} for end in ends} - seen
        seen |= others
        graphs += filter(is_equivalent, others)
    found = {end: {end in heads for heads in graphs} for end in ends}
    return {end: "o" if len(x) > 1 else ">" if True in x else "-" for end, x in found.items()}


# On the later seeds the tails are subtle.
@pytest.mark.parametrize("seed", [*range(8), 36, 66, 119, 120, 164, 179])
def test_under_an_oracle_the_marks_are_those_that_all_equivalent_graphs_share(seed):
    oracle, ours = Oracle(seed), {}
    for (i, j), marks in oracle.marks().items():
        ours[j, i], ours[i, j] = marks[0].replace("<", ">"), marks[2]
    assert ours == shared_marks(oracle)


def test_an_effect_that_is_not_refused_is_right_in_the_true_model():
    answered = 0
    for seed in range(60):
        oracle, rng = Oracle(seed), np.random.default_rng(seed)
        edges = [
            Edge(i, j, 1.0, "structure" if ends == "-->" else None, marks=ends)
            for (i, j), ends in oracle.marks().items()
        ]
        graph = explicit(
            Record(
                tuple(Column(str(j)) for j in range(oracle.d)),
                tuple(edge for edge in edges if edge.marks != "<->"),
                hidden_links=tuple(edge for edge in edges if edge.marks == "<->"),
            )
        )
        W = nx.to_numpy_array(oracle.dag) * rng.uniform(0.5, 1.5, (len(oracle.dag),) * 2)
        total = np.linalg.inv(np.eye(len(W)) - W)
        C = total.T @ total
        for x, y in combinations(range(oracle.d), 2):
            question = Question.of(graph, str(x), str(y), 0, None, None, None)
            try:
                Z = [x, *ancestral_set(graph, question, range(oracle.d))]
            except InputError:
                continue
            assert np.linalg.solve(C[np.ix_(Z, Z)], C[Z, y])[0] == pytest.approx(
                total[x, y], abs=1e-9
            )
            answered += total[x, y] != 0
    assert answered > 20


@pytest.fixture(scope="module")
def table():
    """a -> x <- hidden -> y <- b, and y -> z."""
    a, b, u, *noise = np.random.default_rng(0).normal(size=(6, 2000))
    x, y = a + u + noise[0], b + u + noise[1]
    return pd.DataFrame({"a": a, "b": b, "x": x, "y": y, "z": 0.8 * y + noise[2]})


@pytest.fixture(scope="module")
def graph(table):
    return tearless.learn(table, hidden=True)


def said(graph):
    return set(zip(*(graph.edges[key] for key in ("source", "target", "direction")), strict=True))


def test_the_edge_table_tells_a_cause_a_hidden_cause_and_either(graph):
    assert said(graph) == {
        ("a", "x", "cause or hidden cause"),
        ("b", "y", "cause or hidden cause"),
        ("y", "z", "directed"),
        ("x", "y", "hidden cause"),
    }
    assert np.count_nonzero(graph.weights) == 3
    assert "x <-> y" in repr(graph)


def test_only_an_identified_effect_is_given(graph):
    assert graph.effect("y", "z").value == pytest.approx(0.8, abs=0.06)
    assert graph.effect("x", "y").value == 0
    assert graph.query("z", do={"y": 1})["mean"] == pytest.approx(0.8, abs=0.1)
    for ask in graph.effect, graph.adjustment_sets:
        with pytest.raises(InputError, match=r"not identified.*b o-> y"):
            ask("b", "z")
    with pytest.raises(InputError, match="not identified"):
        graph.simulate(do={"a": 1})


def test_an_arrow_that_may_hide_a_common_cause_is_refused():
    edge = Edge(0, 1, 1.0, "knowledge", marks="-->")
    with pytest.raises(InputError, match="not identified"):
        refuse_unidentified(Record((Column("x"), Column("y")), (edge,)), 0, {1})


def test_by_default_a_hidden_cause_that_shows_is_no_arrow(table):
    graph = tearless.learn(table)
    arrows = {(i, j, "directed") for i, j in ("ax", "by", "yz")}
    assert said(graph) == arrows | {("x", "y", "hidden cause")}
    assert graph.edges.weight.iloc[-1] == pytest.approx(0.5, abs=0.05)
    assert graph.effect("b", "z").value == pytest.approx(0.8, abs=0.1)
    assert graph.simulate(20_000).cov().to_numpy() == pytest.approx(table.cov().to_numpy(), abs=0.2)
    assert graph.query("y", do={"x": 3})["mean"] == pytest.approx(table.y.mean(), abs=0.05)
    assert not graph.check().contradicted
    assert said(graph.refit(table[:500])) == said(graph)
    assert said(graph.remove_edge("y", "x")) == arrows


def test_a_real_triangle_stays(table):
    assert not tearless.learn(table.assign(y=table.a + table.b + table.x + table.z)).hidden_links


def test_noises_with_memory_are_no_hidden_cause():
    x, noise = lfilter([1], [1, -0.7], np.random.default_rng(0).normal(size=(2, 3000)))
    series = pd.DataFrame({"x": x, "y": x + noise})
    for hidden in False, True:
        assert not tearless.learn(series, lags=1, hidden=hidden).hidden_links


def test_knowledge_gives_arrowheads(table):
    graph = tearless.learn(table[["y", "z"]], hidden=True)
    assert set(graph.edges.marks) == {"o-o"}
    graph = tearless.learn(
        table[["y", "z"]], hidden=True, knowledge=Knowledge(tiers=[["z"], ["y"]])
    )
    assert said(graph) == {("z", "y", "cause or hidden cause")}


@pytest.mark.parametrize("extension", ["json", "csv", "dagitty", "txt"])
def test_files_carry_the_marks_out_and_in(graph, tmp_path, extension):
    graph.save(path := tmp_path / f"graph.{extension}")
    back = tearless.load(path)
    assert said(back) == said(graph)
    assert sorted(back.edges.marks) == sorted(graph.edges.marks)
    assert said(Graph.from_edges(graph.edges)) == said(graph)


def test_a_drawn_hidden_cause_beside_an_arrow_bars_the_effect(table, tmp_path):
    (path := tmp_path / "drawn.dagitty").write_text("dag { a -> x x -> y x <-> y y -> z }")
    drawn = tearless.load(path)
    assert drawn.adjustment_sets("x", "y") == []
    with pytest.raises(InputError, match="confounding"):
        drawn.effect("x", "y", data=table)
    assert drawn.effect("y", "z", data=table).value == pytest.approx(0.8, abs=0.06)
    drawn.save(tmp_path / "drawn.svg")


def test_the_pictures_draw_both_ends(graph, tmp_path):
    from tearless.report.scene import compose

    outlines = [[len(head) for head in stroke.heads] for stroke in compose(graph).edges]
    assert sorted(outlines) == [[3], [3, 3], [34, 3], [34, 3]]
    graph.save(tmp_path / "graph.html")
    assert "x and y share a hidden cause." in (tmp_path / "graph.html").read_text()
    graph.save(tmp_path / "graph.dot")
    assert "arrowtail=odot" in (tmp_path / "graph.dot").read_text()


def test_lags_categories_and_curves(table, tmp_path):
    past = table.assign(w=table.a.shift(fill_value=0) + table.b[::-1].to_numpy())
    graph = tearless.learn(past[["a", "w"]], hidden=True, lags=1)
    assert said(graph) == {("a", "w", "cause or hidden cause")}
    assert not graph.undecided.any()
    for name in "lags.txt", "lags.json":
        graph.save(tmp_path / name)
        assert tearless.load(tmp_path / name).links[0][3:5] == (None, 1)
    noise = np.random.default_rng(1).normal(size=500)
    a, b = table.a[:500], table.b[:500]
    mixed = pd.DataFrame(
        {"a": a, "b": np.where(b > 0, "up", "down"), "y": a**2 + 2 * (b > 0) + noise}
    )
    assert said(tearless.learn(mixed, hidden=True)) == {
        (i, "y", "cause or hidden cause") for i in "ab"
    }


def test_a_threshold_spares_the_evidence_for_a_hidden_link(table):
    whole = tearless.learn(table)
    assert said(tearless.learn(table, threshold=0.45)) == said(whole)
    weak = table.assign(w=0.3 * table.a + np.random.default_rng(1).normal(size=len(table)))
    for hidden in False, True:
        cut = tearless.learn(weak, threshold=0.45, hidden=hidden)
        assert said(cut) == said(tearless.learn(table, hidden=hidden))


def test_a_hidden_link_is_neither_missed_nor_turned(table):
    graph = tearless.learn(table, bootstrap=6, n_jobs=1)
    assert graph.hidden_links
    assert not graph.missed_links
    with pytest.raises(InputError, match="linked by a hidden cause"):
        graph.orient("y", "x")


def test_a_graph_without_edges_has_the_same_headings(table, graph):
    empty = tearless.learn(table[["a", "b"]], hidden=True).edges
    assert empty.empty
    assert list(empty) == list(graph.edges)


def test_one_triangle_is_one_place_for_a_hidden_cause():
    found = 0
    for seed in range(10):
        a, b, u, *noise = np.random.default_rng(seed).normal(size=(5, 2000))
        columns = np.column_stack([a, b, a + u + noise[0], b + u + noise[1]])
        found += len(tearless.learn(columns).hidden_links)
    assert found >= 7
