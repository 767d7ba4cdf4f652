import json
import pickle
from contextlib import suppress

import numpy as np
import pytest

from tearless import Graph, InputError, Knowledge, load
from tearless.cli import main


def banned(knowledge, names, **more):
    allowed = knowledge.constraints(names, **more).allowed
    return {names[i] + names[j] for i, j in np.argwhere(~allowed[: len(names)]) if i != j}


def from_text(text, folder, encoding="utf-8"):
    (folder / "k.txt").write_bytes(text.encode(encoding))
    return Knowledge.read(folder / "k.txt")


def test_tiers_and_bans():
    knowledge = Knowledge(forbidden=[("a", "d")], tiers=[["a"], ["b", "c"]])
    assert banned(knowledge, "abcd") == {"ad", "ba", "ca"}


def test_what_would_close_a_cycle_is_forbidden():
    assert banned(Knowledge(required=[("b", "c"), ("a", "b")]), "abcd") == {"ba", "cb", "ca"}


def test_lagged_edges():
    knowledge = Knowledge([("a[t-2]", "b")], [("b:1", "b")], [["b"], ["a"]])
    constraints = knowledge.constraints(["a", "b"], lags=2)
    assert np.argwhere(~constraints.allowed).tolist() == [[0, 0], [0, 1], [1, 1], [4, 1]]
    assert np.argwhere(constraints.required).tolist() == [[3, 1]]
    turned = constraints.permuted(np.array([1, 0]))
    np.testing.assert_array_equal(turned, knowledge.constraints(["b", "a"], lags=2))


def test_bans_on_a_column_set_aside_are_idle():
    knowledge = Knowledge([("id", "a")], tiers=[["id", "a"], ["b"]])
    assert banned(knowledge, "ab", set_aside=["id"]) == {"ba"}


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"forbidden": [("dosis", "age")]}, "'dosis'. Did you mean 'dose'"),
        ({"tiers": [["agee"]]}, "Did you mean 'age'"),
        ({"forbidden": [("age", "dose")], "required": [("age", "dose")]}, "both required and"),
        ({"required": [("age", "dose")], "tiers": [["dose"], ["age"]]}, "earlier tier"),
        ({"required": [("age", "dose"), ("dose", "age")]}, "form a cycle"),
        ({"required": [("age", "age")]}, "form a cycle"),
        ({"tiers": [["age"], ["age"]]}, "two tiers"),
        ({"required": [("id", "age")]}, "set aside"),
        ({"required": [("age[t-2]", "dose")]}, "lags is 1"),
        ({"required": [("age", "dose[t-1]")]}, "Only a cause"),
        ({"forbidden": ("age", "dose")}, "pairs"),
        ({"tiers": ["age", "dose"]}, "lists of names"),
        ({"banned": []}, "Unknown part"),
    ],
)
def test_mistakes_are_named(parts, message):
    with pytest.raises(InputError, match=message):
        Knowledge.from_dict(parts).constraints(["age", "dose"], 1, ["id"])


def test_knowledge_is_an_immutable_value():
    pairs = [["a", "b"]]
    knowledge = Knowledge(pairs, tiers=[{"b", "a"}])
    pairs[0][0] = "z"
    assert knowledge.forbidden == (("a", "b"),)
    assert Knowledge.from_dict(json.loads(json.dumps(knowledge.to_dict()))) == knowledge
    assert pickle.loads(pickle.dumps(knowledge)) == knowledge
    with pytest.raises(AttributeError):
        knowledge.forbidden = ()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_tetrad_file(encoding, tmp_path):
    text = "/knowledge\nAddTemporal\n\n2 c\n1*  a b\n\nforbiddirect\na c\nb c\n\nrequiredirect\nb c"
    knowledge = from_text(text.replace("\n", "\r\n"), tmp_path, encoding)
    assert knowledge.required == (("b", "c"),)
    assert banned(knowledge, "abc") == {"ab", "ba", "ca", "cb", "ac"}


def test_the_further_forms_of_tetrad(tmp_path):
    only_next = from_text("addtemporal\n0- a\n1 b\n2 c", tmp_path)
    assert banned(only_next, "abc") == {"ba", "ca", "cb", "ac"}
    groups = from_text("/knowledge\nforbiddengroup\na b\nc d\nrequiredgroup\nc\nd", tmp_path)
    assert banned(groups, "abcd") == {"ac", "ad", "bc", "bd", "dc"}
    two = from_text("addtemporal\n1 a\n2 b\ntierstructure other\n1 c\n2 a", tmp_path)
    assert banned(two, "abc") == {"ba", "ac"}
    comma = from_text("/knowledge comma\naddtemporal\n1 a b, c\nrequiredirect\na b,c", tmp_path)
    assert (comma.tiers, comma.required) == ((("a b", "c"),), (("a b", "c"),))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2", "line 1"),
        ("", "none of the sections"),
        ("addtemporal\nfirst a", "line 2 must start with a tier's number"),
        ("forbiddirect\n\na b c", "line 3 must hold a cause and its effect"),
        ("requiredgroup\na b", "lack a line of effects"),
    ],
)
def test_a_broken_file_is_named_by_line(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        from_text(text, tmp_path)


def test_patterns_stand_for_columns_and_a_full_name_overrules_them():
    names = ["pre_a", "pre_b", "y?", "y[1]"]
    for tiers in ([["pre_*"], ["y*"]], [["pre_*"], ["*"]]):
        assert banned(Knowledge(tiers=tiers), names) == {
            y + x for y in names[2:] for x in names[:2]
        }
    assert banned(Knowledge(tiers=[["pre_*"], ["pre_b"]]), names) == {"pre_bpre_a"}
    assert banned(Knowledge([("*[1]", "*?")]), names) == {"y[1]y?"}
    knowledge = Knowledge([("*", "y?")], [("pre_a", "y?"), ("pre_*", "y[1]")])
    assert np.argwhere(knowledge.constraints(names).required).tolist() == [[0, 2], [0, 3], [1, 3]]
    for parts, message in [
        ({"tiers": [["post_*"]]}, "Unknown column"),
        ({"tiers": [["p*"], ["*a"]]}, "'pre_a' is in two tiers"),
        ({"required": [("pre_*", "pre_*")]}, "form a cycle"),
    ]:
        with pytest.raises(InputError, match=message):
            Knowledge(**parts).constraints(names)


def test_nothing_but_its_own_past_causes_an_exogenous_column(tmp_path):
    for knowledge in (Knowledge(exogenous=["b"]), from_text("forbiddirect\n* b", tmp_path)):
        allowed = knowledge.constraints(["a", "b"], lags=2).allowed
        assert allowed.T.tolist() == [[0, 1, 1, 1, 1, 1], [0, 0, 0, 1, 0, 1]]
    allowed = Knowledge([("b[t-*]", "b")], exogenous=["b"]).constraints(["a", "b"], lags=2).allowed
    assert not allowed[:, 1].any()


def test_the_command_line_takes_exogenous_columns(chain, tmp_path):
    chain.to_csv(tmp_path / "t.csv", index=False)
    with suppress(SystemExit):
        main(["fit", str(tmp_path / "t.csv"), "--exogenous", "c", "-o", str(tmp_path / "g.json")])
    graph = load(tmp_path / "g.json")
    assert {graph.labels(edge) for edge in graph.links if edge.reason} == {("c", "b"), ("b", "a")}


def test_tetrads_quotes_patterns_and_latent_variables(tmp_path):
    knowledge = from_text('addtemporal\n1* p* (L1)\n2 "a b"\nrequiredirect\n(L1) p', tmp_path)
    assert banned(knowledge, ["p", "pq", "a b"]) == {"ppq", "pqp", "a bp", "a bpq"}
    path = tmp_path / "g.txt"
    path.write_text('Graph Nodes:\n(L1);"a b";c\n\nGraph Edges:\n1. L1 --> "a b"\n2. (L1) --> c\n')
    graph = load(path)
    assert [graph.labels(edge) for edge in graph.links] == [("L1", "a b"), ("L1", "c")]


@pytest.mark.parametrize(
    "text", ["Graph Nodes:\na;b\n\nGraph Edges:\n1. a --> b\n2. b --> a", "dag { a -> b -> a }"]
)
def test_arrows_both_ways_are_a_cycle_where_a_format_can_say_undecided(text, tmp_path):
    (tmp_path / "g.txt").write_text(text)
    with pytest.raises(InputError, match="cycle"):
        load(tmp_path / "g.txt")


def test_dagittys_reserved_names_go_in_labels(tmp_path):
    graph = Graph.from_edges([("node", "graph"), ("node_", "node")])
    graph.save(tmp_path / "g.dagitty")
    text = (tmp_path / "g.dagitty").read_text()
    assert 'node__ [label="node"]\ngraph_ [label="graph"]\nnode_\nnode__ -> graph_\n' in text
    back = load(tmp_path / "g.dagitty")
    assert (back.names, back.links) == (graph.names, graph.links)
