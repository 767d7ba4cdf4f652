"""What we write is read by the programs that it is meant for."""

import json
import shutil
import subprocess

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import tearless
from tearless import Graph, InputError
from tearless.dag.text import printable

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")


@pytest.fixture(scope="module")
def study():
    """Age confounds a dose that lowers pressure by 2. The noise tells every direction."""
    e = np.random.default_rng(0).uniform(-1, 1, size=(3, 3000))
    dose = e[0] + e[1]
    data = pd.DataFrame({"age": e[0], "dose": dose, "blood pressure": 3 * e[0] - 2 * dose + e[2]})
    knowledge = tearless.Knowledge(tiers=[[name] for name in data])
    return data, tearless.learn(data, knowledge=knowledge)


@pytest.fixture
def awkward(awkward_names):
    names = awkward_names
    return Graph.from_edges([(names[0], name, -1e-7) for name in names[1:-1]], names=names)


def test_dag_only_exports_name_the_undecided_edges(chain, tmp_path):
    for export in (chain.to_networkx, lambda: chain.save(tmp_path / "g.gml")):
        with pytest.raises(InputError, match=r"(a -- b|b -- a), (b -- c|c -- b)\. Settle"):
            export()
    assert nx.is_directed_acyclic_graph(chain.member().to_networkx())
    settled = chain.settle(tearless.Knowledge(required=[("a", "b")])).to_networkx()
    assert list(settled) == chain.names
    assert nx.get_edge_attributes(settled, "weight") == pytest.approx(
        {("a", "b"): 1.5, ("b", "c"): -1}, abs=0.1
    )


@pytest.mark.parametrize("form", ["networkx", "g.gml", "g.dot", "g.dagitty"])
def test_dowhy_estimates_an_effect(study, tmp_path, form):
    dowhy = pytest.importorskip("dowhy")
    data, graph = study
    if form == "networkx":
        handed = graph.to_networkx()
    else:
        graph.save(tmp_path / form)
        handed = (tmp_path / form).read_text()
    model = dowhy.CausalModel(data, "dose", "blood pressure", graph=handed)
    estimand = model.identify_effect(proceed_when_unidentifiable=True)
    estimate = model.estimate_effect(estimand, method_name="backdoor.linear_regression")
    assert estimand.get_backdoor_variables() == ["age"]
    ours = graph.effect("dose", "blood pressure")
    assert estimate.value == pytest.approx(ours.value, abs=ours.std_error / 5)
    assert estimate.value == pytest.approx(-2, abs=0.1)


def test_pgmpy_reads_dagitty_and_networkx(study, arrows, tmp_path):
    from pgmpy.base import DAG

    _, graph = study
    graph.save(tmp_path / "g.dagitty")
    model = DAG.from_dagitty(filename=tmp_path / "g.dagitty")
    assert set(model.edges) == set(DAG(graph.to_networkx().edges).edges) == arrows(graph)
    dag = DAG((digraph := graph.to_networkx()).edges)
    dag.add_nodes_from(digraph)
    assert set(dag) == set(graph.names)
    assert model.get_cpds("dose").beta[1] == graph.weights[0, 1]


def test_causal_learn_reads_tetrad_text(full, tmp_path):
    from causallearn.utils.TXT2GeneralGraph import txt2generalgraph

    full.rename({"größe": "size"}).save(tmp_path / "g.txt")
    assert {str(edge) for edge in txt2generalgraph(tmp_path / "g.txt").get_graph_edges()} == {
        "site --> dose",
        "dose --> pressure",
        "treated --- visits",
        "pressure[t-2] --> pressure",
        "treated --> site",
    }


@pytest.mark.parametrize(("name", "read"), [("g.gml", nx.read_gml), ("g.graphml", nx.read_graphml)])
def test_networkx_reads_names_weights_and_lags(awkward, full, arrows, tmp_path, name, read):
    awkward.save(tmp_path / name)
    assert list(read(tmp_path / name)) == awkward.names
    weights = nx.get_edge_attributes(read(tmp_path / name), "weight")
    assert weights == dict.fromkeys(arrows(awkward), -1e-7)
    full.member().save(tmp_path / name)
    lagged = read(tmp_path / name).edges["pressure[t-2]", "pressure"]
    assert (lagged["lag"], lagged["weight"], lagged["support"]) == (2, 0.25, 0.9)


def test_graphml_holds_an_undecided_edge_both_ways(chain, arrows, tmp_path):
    chain.save(tmp_path / "g.graphml")
    digraph = nx.read_graphml(tmp_path / "g.graphml")
    both_ways = [("a", "b"), ("b", "a"), ("b", "c"), ("c", "b")]
    assert nx.get_edge_attributes(digraph, "direction") == dict.fromkeys(both_ways, "undecided")
    np.testing.assert_array_equal(Graph.from_edges(digraph).weights, chain.weights)


def graphviz(graph, path):
    if not shutil.which("dot"):
        pytest.skip("Graphviz is not installed.")
    graph.save(path)
    done = subprocess.run(["dot", "-Tjson", path], check=True, capture_output=True)
    return json.loads(done.stdout, strict=False)


def test_graphviz_shows_names_as_they_are(awkward, tmp_path):
    nodes = graphviz(awkward, tmp_path / "g.dot")["objects"]
    assert [node["name"] for node in nodes] == awkward.names
    shown = [op["text"] for node in nodes for op in node["_ldraw_"] if op["op"] == "T"]
    assert shown == [printable(name) for name in awkward.names]


def test_graphviz_draws_no_head_on_an_undecided_edge(full, arrows, tmp_path):
    drawing = graphviz(full, tmp_path / "g.dot")
    names = [node["name"] for node in drawing["objects"]]
    drawn = [
        (tuple if "_hdraw_" in edge else frozenset)([names[edge["tail"]], names[edge["head"]]])
        for edge in drawing["edges"]
        if "_draw_" in edge
    ]
    assert set(drawn) == arrows(full)
    assert len(drawn) == len(full.links)
