"""The stated rules for counting errors, and sortability."""

import numpy as np
import pandas as pd
import pytest
from dags import members, random_dag

import tearless
from tearless import InputError, r2_sortability, var_sortability
from tearless.dag.column import Column
from tearless.dag.metrics import compare
from tearless.dag.record import Edge, Record


def matrix(d, edges):
    A = np.zeros((d, d))
    for edge in edges:
        A[edge] = -1.0
    return A


def record(names, *edges):
    """Edges such as "a>b", or "a-b" for an undecided one."""
    links = [
        Edge(names.index(i), names.index(j), 1.0, "given" if mark == ">" else None)
        for i, mark, j in edges
    ]
    return Record(tuple(map(Column, names)), tuple(links))


def test_each_kind_of_error():
    truth = record("abcde", "a>b", "b>c", "c>d", "d>e")
    result = compare(record("abcde", "a>b", "c>b", "c-d", "a>e", "b>e"), truth)
    assert (result.extra, result.missing, result.reversed, result.undecided) == (2, 1, 1, 1)
    assert (result.shd, result.errors) == (4, 5)
    assert (result.fdr, result.tpr, result.fpr) == (3 / 5, 2 / 4, 3 / 6)
    assert (result.f1, result.skeleton_f1) == (4 / 9, 6 / 9)


def test_a_two_way_edge_is_one_undecided_edge():
    result = compare(matrix(2, [(0, 1), (1, 0)]), matrix(2, [(0, 1)]))
    assert (result.tpr, result.fdr, result.estimated_edges) == (1.0, 0.0, 1)
    assert (result.shd, result.errors, result.cpdag_shd) == (0, 1, 0)


def test_rates_stay_between_0_and_1():
    rng = np.random.default_rng(0)
    for _ in range(200):
        result = compare(rng.random((4, 4)) < rng.random(), rng.random((4, 4)) < rng.random())
        rates = result.fdr, result.tpr, result.fpr, result.f1, result.skeleton_f1
        assert 0 <= min(rates) <= max(rates) <= 1


def test_shd_and_the_distance_between_classes_by_brute_force():
    rng = np.random.default_rng(1)
    for _ in range(60):
        one, other = random_dag(5, 0.5, rng), random_dag(5, 0.5, rng)
        classes = [sum(matrix(5, dag) for dag in members(5, dag)) != 0 for dag in (one, other)]
        differs, class_differs = matrix(5, one) != matrix(5, other), classes[0] != classes[1]
        result = compare(matrix(5, one), matrix(5, other))
        assert result.shd == result.errors == (differs | differs.T).sum() // 2
        assert result.cpdag_shd == (class_differs | class_differs.T).sum() // 2
        assert compare(classes[0], matrix(5, other)).cpdag_shd == result.cpdag_shd


def test_columns_match_by_name():
    truth = record("abc", "a>b", "b>c")
    assert compare(record("cab", "a>b", "b>c"), truth).errors == 0
    frame = pd.DataFrame(truth.weights, index=list("abc"), columns=list("abc"))
    assert compare(frame.loc[list("bca"), list("cba")], truth).errors == 0
    result = compare(record("abz", "a>b"), truth)
    assert (result.missing, result.unmatched) == (1, ("c", "z"))


def test_lagged_edges_count():
    s = tearless.simulate(6, 10, lags=2)
    stack = np.concatenate([s.weights[None], s.lagged_weights])
    assert compare(stack, s).errors == 0
    assert compare(s.weights, s).missing == np.count_nonzero(s.lagged_weights)
    own, forward, backward = (
        np.array([np.zeros((2, 2)), matrix(2, [e])]) for e in [(0, 0), (0, 1), (1, 0)]
    )
    assert compare(own, own).true_edges == 1
    assert compare(forward, backward).shd == 2


@pytest.mark.parametrize(
    ("estimate", "words"),
    [
        (np.zeros((2, 3)), "square"),
        (np.zeros((3, 3)), "3 columns"),
        (np.full((2, 2), np.nan), "finite"),
        ("text", "only numbers"),
        (record("xy", "x>y"), "No column name is shared"),
    ],
)
def test_graphs_that_cannot_be_compared(estimate, words):
    with pytest.raises(InputError, match=words):
        compare(estimate, record("ab", "a>b"))


def test_var_sortability_counts_paths_by_length():
    """Of a -> b, b -> c, a -> c and a -> b -> c, the variance falls only along b -> c."""
    X = np.random.default_rng(0).standard_normal((500, 3)) * [1, 9, 3]
    truth = record("abc", "a>b", "b>c", "a>c")
    assert var_sortability(X, truth) == 0.75
    assert var_sortability(pd.DataFrame(X, columns=list("abc"))[list("cab")], truth) == 0.75
    assert var_sortability(X / X.std(axis=0), truth) == 0.5


def test_r2_sortability_against_regressions():
    s = tearless.simulate(8, graph="bp", variances="unequal")  # Its paths are its edges.
    X = s.X - s.X.mean(axis=0)
    r2 = [1 - np.linalg.lstsq(np.delete(X, j, 1), x)[1][0] / (x @ x) for j, x in enumerate(X.T)]
    expected = np.mean([r2[i] < r2[j] for i, j in np.argwhere(s.weights)])
    assert r2_sortability(X * np.arange(1, 9), s.weights) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("truth", "words"),
    [
        (np.zeros((3, 3)), "without edges"),
        (matrix(3, [(0, 1), (1, 2), (2, 0)]), "cycle"),
        (record("abz", "a>z"), "no column 'z'"),
    ],
)
def test_sortability_that_is_not_defined(truth, words):
    with pytest.raises(InputError, match=words):
        var_sortability(pd.DataFrame(np.eye(3), columns=list("abc")), truth)
