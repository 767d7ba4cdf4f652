"""Checks of true graphs, and of graphs that lack an edge or have one too many."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from tables import white

import tearless
from tearless import Graph, InputError


def drawn(*edges, names=()):
    return Graph.from_edges(map(tuple, edges), names=names)


def pairs(frame):
    return [{a, b} for a, b in zip(frame.source, frame.target, strict=True)]


def test_a_true_graph_is_seldom_rejected():
    rejected = []
    for options in {}, {"mechanism": "additive"}, {"mechanism": "logistic"}, {"missing": 0.1}:
        tables = (tearless.simulate(6, 500, random_state=k, degree=1, **options) for k in range(15))
        rejected.append(sum(Graph.of(s.truth).check(s.data).contradicted for s in tables))
    assert max(rejected) <= 3
    assert sum(rejected) <= 6


@pytest.mark.parametrize("shape", ["straight", "curve", "spread"])
def test_the_pair_that_lacks_an_edge_is_named(shape):
    a, u, v, e = np.random.default_rng(0).normal(size=(4, 1000))
    c = {"straight": 0.3 * a + e, "curve": 0.3 * a * a + e, "spread": np.exp(a / 3) * e}[shape]
    table = pd.DataFrame({"a": a, "b": a + u, "c": a + u + c, "d": v})
    found = drawn("ab", "bc", "dc").check(table)
    assert pairs(found.missing) == [{"a", "c"}]
    assert found.missing["shape"][0] == shape
    assert pairs(found.unneeded) == [{"d", "c"}]
    assert "a and c given" in repr(found)
    assert not drawn("ab", "bc", "ac", names="d").check(table).contradicted


def test_p_values_are_fishers_times_the_number_of_tests():
    X = np.random.default_rng(0).normal(size=(4000, 4))
    X[:, 1] += 0.08 * X[:, 0]
    X[:, 3] += 0.3 * X[:, 2]
    found = drawn(names="abcd").check(pd.DataFrame(X, columns=list("abcd")))
    r = np.corrcoef(X.T)[0, 1]
    assert (found.tests, pairs(found.missing)) == (6, [{"c", "d"}, {"a", "b"}])
    assert found.missing.partial_correlation[1] == pytest.approx(r)
    z = norm.isf(found.missing.p_value[1] / 5 * 0.85 / 2)
    assert z == pytest.approx(np.arctanh(r) * 4000**0.5, rel=0.04)


def test_rare_levels_and_an_exclusive_or():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(1 * (rng.random((2000, 20)) < 0.005)).add_prefix("r")
    a, b = rng.integers(2, size=(2, 2000))
    table = table.assign(a=a, b=b, c=a ^ b ^ (rng.random(2000) < 0.1))
    found = drawn("ac", "bc", names=table).check(table)
    assert (found.failed, found.idle) == ((), ())


def test_a_check_needs_rows(tmp_path):
    graph = tearless.learn(tearless.simulate(4, 300).X)
    assert graph.check().rows == 300
    graph.save(tmp_path / "g.json")
    with pytest.raises(InputError, match="needs the data"):
        tearless.load(tmp_path / "g.json").check()
    with pytest.raises(InputError, match="none of the columns"):
        drawn("ab").check(pd.DataFrame({"c": [1, 2, 3]}))


def test_a_copy_is_checked_and_a_constant_is_passed_over():
    a, e = np.random.default_rng(0).normal(size=(2, 200))
    table = pd.DataFrame({"a": a, "b": 2 * a, "c": a + e, "d": 1.0})
    assert not drawn("ab", "bc", "cd").check(table).contradicted
    found = drawn("bc", "cd", names="a").check(table)
    assert pairs(found.missing)[0] == {"a", "b"}
    assert "'d'" in found.notices[0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n", [500, 50_000])
def test_an_edge_from_a_close_proxy_of_the_cause_is_unneeded(n):
    a, u, e = white(n, 3).T
    found = drawn("ab", "ac", "bc").check(pd.DataFrame({"a": a, "b": a + u / 10, "c": a + e}))
    assert {"b", "c"} in pairs(found.unneeded)
    assert {"a", "b"} not in pairs(found.unneeded)
