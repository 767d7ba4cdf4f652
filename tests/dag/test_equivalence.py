"""Equivalence classes, against the enumeration of their members."""

from itertools import combinations, pairwise

import numpy as np
import pytest
from dags import members, random_dag

from tearless import InputError
from tearless.dag.equivalence import Pattern, apply_knowledge, cpdag, pairs, topological_order


def agreed(dags):
    return sorted(set.intersection(*map(set, dags)))


@pytest.mark.parametrize("lagged", [0, 2])
@pytest.mark.parametrize("density", [0.3, 0.6, 0.85])
def test_a_pattern_directs_what_all_members_share(density, lagged):
    rng = np.random.default_rng(0)
    for _ in range(40):
        edges = random_dag(5, density, rng, lagged)
        dags, pattern = members(5, edges), cpdag(5, edges)
        assert pattern.directed() == agreed(dags)
        assert sorted(pattern.directed() + pattern.member()) in dags


def test_knowledge_directs_what_all_obedient_members_share():
    rng = np.random.default_rng(1)
    for _ in range(60):
        d = rng.integers(4, 7)
        edges = random_dag(d, 0.8, rng)
        dags = members(d, edges)
        for _ in range(10):
            allowed, required = ~np.eye(d, dtype=bool), np.zeros((d, d), dtype=bool)
            known = [edge for edge in edges if rng.random() < 0.25]
            for i, j in known:
                if rng.random() < 0.5:
                    required[i, j] = True
                else:
                    allowed[j, i] = False
            obedient = [dag for dag in dags if set(known) <= set(dag)]
            pattern = cpdag(d, edges)
            before = pattern.directed()
            arrows = apply_knowledge(pattern, allowed, required)
            assert sorted(before + arrows) == pattern.directed() == agreed(obedient)
            assert sorted(pattern.directed() + pattern.member()) in obedient


def test_the_third_rule_acts_on_a_pattern_drawn_by_hand():
    pattern = Pattern(undecided=[(0, 1), (0, 2), (0, 3), (1, 3), (2, 3)])
    assert pattern.orient([(1, 3), (2, 3)]) == [(1, 3), (2, 3), (0, 3)]


def test_a_pattern_without_a_member_still_gives_a_dag():
    square = [(0, 1), (1, 2), (2, 3), (0, 3)]
    arrows = Pattern(undecided=square).member()
    assert sorted(tuple(sorted(arrow)) for arrow in arrows) == sorted(square)
    assert len(topological_order(4, arrows)) == 4


def test_cycles_are_refused():
    cycle = [(0, 1), (1, 2), (2, 0)]
    with pytest.raises(InputError, match="cycle"):
        topological_order(3, cycle)
    with pytest.raises(InputError, match="cycle"):
        Pattern(cycle, [(2, 3)]).member()


@pytest.mark.parametrize(
    "edges",
    [
        list(pairwise(range(4000))),
        [(0, j) for j in range(1, 4000)],
        list(combinations(range(1, 40), 2)),
    ],
    ids=["chain", "star", "clique"],
)
def test_large_graphs_without_colliders_are_wholly_undecided(edges):
    pattern = cpdag(4000, edges)
    assert pattern.undecided() == sorted(edges)
    assert cpdag(4000, pattern.member()).undecided() == sorted(edges)
    pattern.orient(edges[:1])
    assert set(pattern.directed()) <= set(edges)


def test_pairs_go_row_by_row():
    assert pairs(np.array([[0, 1], [0, 0], [1, 1]], dtype=bool)) == [(0, 1), (2, 0), (2, 1)]
