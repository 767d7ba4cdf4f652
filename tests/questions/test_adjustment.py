"""Adjustment sets, against NetworkX's d-separation in every DAG of the class."""

from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pytest
from dags import members, random_dag

from tearless import Graph, InputError


def is_valid(dag, x, y, nodes):
    """The adjustment criterion of Shpitser, VanderWeele and Robins (2010)."""
    acting = nx.descendants(dag, x) & (nx.ancestors(dag, y) | {y})
    if nodes & acting.union(*(nx.descendants(dag, j) for j in acting)):
        return False
    return nx.is_d_separator(nx.restricted_view(dag, [], [(x, j) for j in acting]), x, y, nodes)


def subsets(nodes):
    return [set(each) for k in range(len(nodes) + 1) for each in combinations(nodes, k)]


def named(d, edges):
    dag = nx.DiGraph([(str(i), str(j)) for i, j in edges])
    dag.add_nodes_from(map(str, range(d)))
    return dag


@pytest.mark.parametrize("seed", range(18))
def test_the_sets_are_valid_and_hold_every_minimal_one(seed):
    """A third are DAGs, a third classes, and a third classes with one direction known."""
    rng = np.random.default_rng(seed)
    dags = [random_dag(6, 0.45, rng)]
    if seed % 3:
        known = dags[0][:: len(dags[0])] if seed % 3 == 2 else []
        dags = [dag for dag in members(6, dags[0]) if set(known) <= set(dag)]
    dags = [named(6, dag) for dag in dags]
    sure = [edge for edge in dags[0].edges if all(edge in dag.edges for dag in dags)]
    graph = Graph.from_edges(sure, undecided=dags[0].edges - sure, names=dags[0])
    for x, y in list(permutations(graph.names, 2))[::3]:
        candidates = subsets(sorted({*graph.names} - {x, y}))
        valid = [each for each in candidates if all(is_valid(dag, x, y, each) for dag in dags)]
        try:
            found = graph.adjustment_sets(x, y, most=100)
        except InputError:
            found = []
        assert all(each in valid for each in found)
        assert all(each in found for each in valid if not any(less < each for less in valid))


@pytest.mark.parametrize("seed", range(4))
def test_no_valid_set_is_more_efficient_than_the_first(seed):
    rng = np.random.default_rng(seed)
    dag, W = named(7, edges := random_dag(7, 0.45, rng)), np.zeros((7, 7))
    W[tuple(np.transpose(edges))] = rng.uniform(0.5, 1, len(edges))
    paths = np.linalg.inv(np.eye(7) - W)
    graph = Graph.from_edges(dag.edges, names=map(str, range(7)))

    def left(j, nodes):
        family = [int(i) for i in [*nodes, j]]
        return 1 / np.linalg.inv((paths.T @ paths)[np.ix_(family, family)])[-1, -1]

    for x, y in list(nx.transitive_closure(dag).edges)[::2]:
        valid = [each for each in subsets(dag.nodes - {x, y}) if is_valid(dag, x, y, each)]
        first, *rest = (
            left(y, {x, *Z}) / left(x, Z) for Z in graph.adjustment_sets(x, y)[:1] + valid
        )
        assert first <= min(rest) + 1e-9


def test_the_order_and_the_refusals():
    graph = Graph.from_edges(map(tuple, ["ax", "ab", "bc", "cy", "xy", "py", "ix"]))
    assert graph.adjustment_sets("x", "y") == [{"c", "p"}, {"c"}, {"b"}, {"a"}, {"a", "i"}]
    assert graph.adjustment_sets("x", "y", most=1) == [{"c", "p"}]
    assert graph.adjustment_sets("y", "x") == []
    with pytest.raises(InputError, match="'x' - 'y'"):
        Graph.from_edges([], undecided=[("x", "y")]).adjustment_sets("x", "y")


def test_earlier_values_confound_through_their_own_past():
    edges = [("a[t-1]", "x"), ("b[t-1]", "y"), ("x", "y"), ("a", "b")]
    assert Graph.from_edges(edges).adjustment_sets("x", "y") == [{"b[t-1]"}, {"a[t-1]"}]
