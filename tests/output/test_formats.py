import csv
import os
from itertools import pairwise

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import tearless
from tearless import Graph, InputError
from tearless.graph import files as formats
from tearless.io.graphs import edge_csv


def reloaded(graph, path):
    graph.save(path)
    return tearless.load(path)


def from_text(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return tearless.load(tmp_path / name)


@pytest.mark.parametrize("extension", ["csv", "dagitty", "txt"])
def test_undecided_lagged_and_isolated_survive(full, arrows, tmp_path, extension):
    back = reloaded(full, tmp_path / f"g.{extension}")
    assert arrows(back) == arrows(full)
    assert sorted(back.names) == sorted(full.names)
    assert back.lags == 2


def test_the_edge_csv_keeps_the_whole_table(full, tmp_path):
    pd.testing.assert_frame_equal(reloaded(full, tmp_path / "g.csv").edges, full.edges)


def test_the_piped_csv_holds_only_edges(chain):
    assert "far apart" in edge_csv.write(chain)
    assert len(edge_csv.write(chain, isolated=False).splitlines()) == 3


def test_clinicians_edit_in_dagitty_and_the_weights_are_refitted(chain, chain_data, tmp_path):
    back = reloaded(chain, tmp_path / "g.dagitty")
    assert back.names == chain.names
    np.testing.assert_array_equal(back.weights, chain.weights)
    np.testing.assert_array_equal(back.undecided, chain.undecided)
    text = (
        'dag {\nbb="0,0,1,1"\n"far apart" [pos="0.1,-0.2"]\na [exposure,pos="1,1"]\na -> b -> c\n}'
    )
    edited = from_text(tmp_path, "edited.txt", text).refit(chain_data)
    assert edited.names == ["far apart", "a", "b", "c"]
    a_b, b_c = edited.edges.weight
    assert a_b * b_c == pytest.approx(-1.5, abs=0.1)


@pytest.mark.parametrize("extension", ["json", "csv", "dagitty"])
def test_awkward_names_come_back(awkward_names, arrows, tmp_path, extension):
    names = [name for name in awkward_names if name.isprintable() or extension != "dagitty"]
    graph = Graph.from_edges(pairwise(names[:-1]), names=names)
    back = reloaded(graph, tmp_path / f"g.{extension}")
    assert (back.names, arrows(back)) == (names, arrows(graph))


def test_no_cell_is_a_formula(awkward_names, tmp_path):
    names = [*awkward_names, "+1", " =1", "\t=1"]
    Graph.from_edges([(names[0], name) for name in names[1:]]).save(tmp_path / "g.csv")
    with open(tmp_path / "g.csv", newline="", encoding="utf-8") as file:
        targets = [row["target"] for row in csv.DictReader(file)]
    assert len(targets) == len(names) - 1
    assert not any(target.lstrip().startswith(tuple("=+-@")) for target in targets)


@pytest.mark.parametrize(
    ("extension", "name"),
    [
        ("txt", "far apart"),
        ("txt", "a;b"),
        ("txt", "(latent)"),
        ("dagitty", "two\nlines"),
        ("dagitty", "end\\"),
        ("dot", "end\\"),
        ("graphml", "bell\a"),
        ("gml", "[]"),
    ],
)
def test_a_name_that_a_format_cannot_hold_is_refused(tmp_path, extension, name):
    graph, path = Graph.from_edges([("fine", name)]), tmp_path / f"g.{extension}"
    with pytest.raises(InputError) as refusal:
        graph.save(path)
    assert repr(name) in str(refusal.value)
    assert not list(tmp_path.iterdir())
    graph.rename({name: "other"}).save(path)
    assert "other" in path.read_text()


def test_a_column_named_like_a_lag_is_not_confused_with_one(tmp_path):
    graph = Graph.from_edges([("a[t-1]", "b"), ("a", "b")]).rename({"b": "a[t-1]"})
    with pytest.raises(InputError, match="both a column and"):
        graph.save(tmp_path / "g.dot")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("g.csv", "source,target\na,b\nb,c\nc,b\n\nd\n"),
        ("g.CSV", "\ufeffFrom;To;Weight\r\na;b;2\r\nb;c;1\r\nc;b;1\r\nd;a;0\r\n"),
        ("g.tsv", "target\tsource\tdirection\nb\ta\tdirected\nb\tc\tundecided\n\td\t\n"),
        ("g.dagitty", 'pdag G { graph [bb="0,0"]; b <- a [beta="2e0"]; {b} -- {c} d [latent] }'),
        ("g.txt", "Graph Nodes:\na,b,c,d\n\nGraph Edges:\n1. b <-- a dd nl\n2. c --- b\n\nMore:"),
    ],
)
def test_files_of_other_makers(tmp_path, arrows, name, text):
    graph = from_text(tmp_path, name, text)
    assert arrows(graph) == {("a", "b"), frozenset("bc")}
    assert sorted(graph.names) == ["a", "b", "c", "d"]
    assert graph.weights[graph.position("b"), graph.position("c")], "b is no collider"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("g.csv", "", "needs a header"),
        ("g.csv", "x,y\n1,2\n", "source and target"),
        ("g.csv", "source,target,weight\na,b,1\nb,c,heavy\n", "Row 2: The weight 'heavy'"),
        ("g.csv", "source,target,lag\na,b,-1\n", "lag -1"),
        ("g.csv", "source,target,direction\na,b,both\n", "Unknown direction"),
        ("g.csv", 'source,target\n"a,b\n', "not valid CSV"),
        ("g.csv", "source,target\na,a\n", "cannot cause itself"),
        ("g.csv", "source,target\na,b\nb,c\nc,a\n", "cycle: '.' -> '.' -> '.' -> '.'"),
        ("g.dagitty", "pag { a @-- b }", "'a' @-- 'b'"),
        ("g.dagitty", "dag { a -> b", "ends before"),
        ("g.dagitty", "dag { a -> größe }", "need quotes"),
        ("g.dagitty", "dag " + "{" * 5000, "nested"),
        ("g.dagitty", "tree { a }", "must start with"),
        ("g.txt", "Graph Nodes:\na;b\n\nGraph Edges:\n1. a o-- b\n", "o--"),
        ("g.txt", "Graph Nodes:\na;b\n\nGraph Edges:\n1. a --> c\n", "Unknown node 'c'"),
        ("g.txt", "Dear reader", "'Graph Nodes:' is missing"),
        ("g.pickle", "", "Unknown extension"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_files_are_refused(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=cause):
        from_text(tmp_path, name, text)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("gephi.csv", "Source,Target,Type\na,b,Undirected\nb,c,Directed\n"),
        ("marks.csv", "from,edge,to\na,---,b\nc,<--,b\n"),
        ("flags.csv", "source,target,is_directed\na,b,FALSE\nb,c,TRUE\n"),
        ("open.csv", "source,target,undirected\na,b,1\nb,c,0\n"),
        ("twice.csv", "source,target,direction\na,b,undirected\nb,c,->\na,b,directed\n"),
        ("dashes.csv", "source,target,edge,p_value\na,b,--,0.01\nb,c,->,--\n"),
        ("dot.dagitty", "digraph { a -> b [dir=none]; b -> c }"),
        ("back.dagitty", "digraph { a -- b; c -> b [dir=back] }"),
    ],
)
def test_the_marks_of_other_programs_leave_an_edge_undecided(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    graphs = [tearless.load(tmp_path / name)]
    if name.endswith(".csv"):
        graphs.append(Graph.from_edges(pd.read_csv(tmp_path / name)))
    for graph in graphs:
        edges = graph.edges[["source", "target", "direction"]].to_numpy().tolist()
        assert edges == [["a", "b", "undecided"], ["b", "c", "directed"]]


def test_the_marks_on_a_networkx_edge_are_read():
    graph = Graph.from_edges(nx.DiGraph([("a", "b", {"type": "undirected"}), ("b", "c")]))
    assert graph.edges.direction.tolist() == ["undecided", "directed"]
    assert Graph.from_edges(nx.DiGraph([("a", "b", {"type": "<-"})])).edges.source[0] == "b"
    with pytest.raises(InputError, match="'<->' is neither an arrow nor undecided"):
        Graph.from_edges(nx.DiGraph([("a", "b", {"type": "<->"})]))


def test_a_missing_or_binary_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        tearless.load(tmp_path / "g.json")
    (tmp_path / "g.json").write_bytes(b"\x80\x04")
    with pytest.raises(InputError, match="not UTF-8"):
        tearless.load(tmp_path / "g.json")


@pytest.mark.parametrize("extension", [each for each in formats.WRITERS if each != ".bif"])
def test_every_format_takes_a_graph_without_edges(tmp_path, extension):
    Graph.from_edges([], names=["alone"]).save(tmp_path / f"g{extension}")
    content = (tmp_path / f"g{extension}").read_bytes()
    assert content.startswith(b"\x89PNG") if extension == ".png" else b"alone" in content


def test_destinations_are_checked_without_a_trace(tmp_path):
    data = tmp_path / "data.csv"
    data.write_text("a,b\n")
    (tmp_path / "link.csv").symlink_to(data)
    (tmp_path / "folder.json").mkdir()
    before = set(tmp_path.iterdir())
    formats.check_destination(tmp_path / "new.json", [data, "-"])
    for name, kind, cause in [
        ("data.csv", None, "replace an input"),
        ("link.csv", None, "replace an input"),
        ("folder.json", None, "not a regular file"),
        ("absent/g.json", None, "No such file"),
        ("data.csv/g.json", None, "Not a directory"),
        ("g.jsn", None, "Did you mean '.json'"),
        ("g.png", "heat", "Did you mean 'heatmap'"),
        ("g.json", "heatmap", "chooses a picture"),
    ]:
        with pytest.raises(InputError, match=cause):
            formats.check_destination(tmp_path / name, [data], kind)
    assert set(tmp_path.iterdir()) == before


def test_a_failed_write_leaves_the_old_file(chain, tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "g.json"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(InputError, match="No space left"):
        chain.save(path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_saving_keeps_a_link_and_the_permissions(chain, tmp_path):
    path, link = tmp_path / "g.json", tmp_path / "link.json"
    path.touch(mode=0o600)
    link.symlink_to(path)
    chain.save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert tearless.load(path).links == chain.links
