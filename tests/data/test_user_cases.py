"""What users of other tools reported about their tables and their knowledge."""

import numpy as np
import pandas as pd
import pytest

from tearless import Knowledge, compare, learn, simulate

BOTH_MODES = pytest.mark.parametrize("published", [False, True])


def test_integer_coded_columns_need_no_centring(rng):
    assert not learn(rng.integers(100, 105, (500, 25))).links


def test_many_rows_are_touched_through_the_covariance(rng, read):
    X = rng.standard_normal((400_000, 4))
    table = read(X)
    assert (table.moments.n, len(table.rows)) == (400_000, 50_000)
    np.testing.assert_allclose(table.moments.C, np.cov(X.T, bias=True), atol=1e-12)


def test_a_wide_range_drives_a_binary_outcome(rng):
    age = rng.uniform(1, 80, 1000)
    frame = pd.DataFrame({"age": age, "survived": rng.logistic(size=1000) > (age - 40) / 15})
    assert learn(frame).undecided[0, 1]
    graph = learn(frame, knowledge=Knowledge(tiers=[["age"], ["survived"]]))
    assert graph.weights[0, 1] < 0
    assert not graph.undecided.any()


def test_mixed_columns_are_one_node_each_and_labels_change_nothing(clinic, links):
    graph = learn(clinic)
    assert links(graph) == {"dose-site", "coût-dose", "died-dose"}
    (edge,) = (edge for edge in graph.links if 2 in (edge.source, edge.target))
    assert edge.weight > 0
    assert np.size(edge.coefficients) == 2
    relabelled = clinic.assign(
        site=clinic.site.map({"Zürich": "z", "north": "a", "south side": "m"})
    )
    np.testing.assert_array_equal(learn(relabelled).weights, graph.weights)


def test_types_are_reported_and_can_be_overridden(chain, links, rng):
    chain["b"] = 1 * (chain.b > 0)
    chain["c"] = 2 * chain.b + rng.standard_normal(1000)
    graph = learn(chain)
    assert [column.kind for column in graph.columns] == ["continuous", "binary", "continuous"]
    assert links(graph) == {"a-b", "b-c"}
    assert learn(chain, types={"b": "category"}).columns[1].kind == "category"


def test_a_rating_is_linked(chain, links):
    graph = learn(pd.DataFrame({"a": chain.a, "stars": 1 + np.digitize(chain.b, [-2, -1, 1, 2])}))
    assert links(graph) == {"a-stars"}


@BOTH_MODES
def test_blanks_are_counted_and_no_row_is_dropped(published, chain, links, rng):
    frame = chain.mask(rng.random(chain.shape) < 0.1)
    graph = learn(frame.assign(empty=np.nan), published=published)
    assert links(graph) == {"a-b", "b-c"}
    assert graph.report.rows == 1000
    assert [column.missing for column in graph.columns] == frame.isna().sum().tolist()
    assert "'empty': it is wholly blank" in graph.report.notices[0]
    assert f"'b' ({frame.b.isna().sum()})" in graph.report.notices[1]


@pytest.mark.parametrize(("overlap", "words"), [(0, "Never seen"), (3, "under 10 rows")])
def test_a_pair_seldom_seen_together_is_named(overlap, words, chain, links):
    chain.loc[500 + overlap :, "a"] = chain.loc[:499, "c"] = np.nan
    graph = learn(chain)
    assert links(graph) == {"a-b", "b-c"}
    assert words in graph.report.notices[-1]
    assert "'a' and 'c'" in graph.report.notices[-1]


@pytest.mark.parametrize("blanks", [0, 0.1])
def test_an_exact_sum_does_not_break_the_fit(blanks, chain, links, rng):
    frame = chain.assign(d=rng.standard_normal(1000), e=rng.standard_normal(1000))
    frame["total"] = frame.d + frame.e
    graph = learn(frame.mask(rng.random(frame.shape) < blanks))
    assert np.isfinite(graph.weights).all()
    assert links(graph) == {"a-b", "b-c", "d-total", "e-total"}


@BOTH_MODES
def test_knowledge_is_obeyed(published, chain):
    knowledge = Knowledge(forbidden=[("a", "b")], required=[("a", "c")])
    W = learn(chain, knowledge=knowledge, published=published).weights
    assert W[0, 1] == 0
    assert W[0, 2] != 0


@BOTH_MODES
def test_one_ban_leaves_the_other_direction(published, chain, links):
    one = learn(chain[["a", "b"]], knowledge=Knowledge([("a", "b")]), published=published)
    assert one.weights[1, 0] != 0
    both = learn(chain, knowledge=Knowledge([("a", "b"), ("b", "a")]), published=published)
    assert "a-b" not in links(both)


def test_fits_change_no_input_and_every_resample_obeys(chain):
    knowledge, before = Knowledge(tiers=[["c"], ["b"], ["a"]]), chain.copy()
    first, second = (learn(chain, knowledge=knowledge, bootstrap=5, n_jobs=1) for _ in range(2))
    assert first.links == second.links
    assert [edge.confidence.forward for edge in first.links] == [1, 1]
    assert not np.triu(first.weights).any()
    pd.testing.assert_frame_equal(chain, before)


def test_short_runs_with_id_and_time_columns(rng):
    X = rng.standard_normal((10, 30, 2))
    X[:, 1:, 1] += X[:, :-1, 0]
    run, t = np.indices((10, 30)).reshape(2, -1)
    frame = pd.DataFrame(X.reshape(-1, 2), columns=["a", "b"]).assign(id=run, t=t)
    graph = learn(frame.sample(frac=1, random_state=0), lags=1, time="t", series="id")
    assert [(edge.source, edge.target, edge.lag) for edge in graph.links] == [(0, 1, 1)]
    assert graph.report.rows == 290


def test_a_third_of_the_columns_categories():
    simulation = simulate(30, 2000, categories=1 / 3, random_state=1)
    assert compare(learn(simulation.data), simulation.truth).skeleton_f1 >= 0.9
