"""Trends, seasons and unit roots make no edges, and take none away."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from tables import white

import tearless


def links(graph):
    ends = (sorted(graph.names[k] for k in edge[:2]) for edge in graph.links)
    return {a + b for a, b in ends if a != b}


def series(memory=0.0, period=None, n=400, seed=0):
    """Six columns, of which a causes b. With a `period` all share a season and a drift."""
    rng, t = np.random.default_rng(seed), np.arange(n)[:, None]
    X = lfilter([1], [1, -memory], white(n, 6, seed), axis=0)
    if period:
        X += 2 * np.sin(2 * np.pi * t / period + rng.random(6)) + rng.uniform(2, 6, 6) * t / n
    X[:, 1] += 0.8 * X[:, 0]
    return pd.DataFrame(X, columns=list("abcdef"))


def said(graph):
    return " ".join(graph.report.notices)


@pytest.mark.parametrize("lags", [0, 1, 4, "auto"])
@pytest.mark.parametrize(("memory", "period"), [(1.0, None), (0.0, 12), (0.5, 23.7)])
def test_only_the_true_link_is_found(memory, period, lags):
    graphs = [tearless.learn(series(memory, period, seed=seed), lags=lags) for seed in range(4)]
    assert all("ab" in links(graph) for graph in graphs)
    assert sum(len(links(graph)) for graph in graphs) <= len(graphs) + 1
    for graph in graphs:
        assert graph.lags == (1 if lags == "auto" else lags)
        found = re.search(r"a straight trend, a season of ([\d.]+)", said(graph))
        assert (float(found[1]) if found else 0) == pytest.approx(period or 0, rel=0.015)


def test_the_option_independent_takes_the_rows_as_they_are():
    assert len(links(tearless.learn(series(1.0), independent=True, model="linear"))) > 4


def test_the_weight_is_that_of_a_regression_with_the_trend_and_season():
    frame, t = series(period=12), np.arange(400)
    frame["c"], frame["b"] = frame.c * 100, frame.b - frame.c
    graph, angle = tearless.learn(frame), 2 * np.pi * t / 12
    X = np.column_stack([frame.a, frame.c, t, t**0, np.sin(angle), np.cos(angle)])
    np.testing.assert_allclose(graph.weights[[0, 2], 1], np.linalg.lstsq(X, frame.b)[0][:2])


def test_dates_order_the_rows_and_name_the_season():
    frame = series(period=7).assign(date=pd.date_range("2021-03-01", periods=400))
    graph = tearless.learn(frame.sample(frac=1, random_state=0))
    assert links(graph) == {"ab"}
    assert "a season of 7 steps (a week)" in said(graph)


@pytest.mark.parametrize(("memory", "period"), [(1.0, None), (0.4, 12)])
def test_a_treatment_that_is_switched_on_keeps_its_edge(memory, period):
    frame = series(memory, period).assign(z=np.arange(400) > 250)
    frame["f"] = series(0.4, seed=1).f + 2 * frame.z
    assert links(tearless.learn(frame)) == {"ab", "fz"}


def test_a_season_links_no_discrete_columns():
    frame = series(period=12, n=600)
    frame[["c", "d"]] = np.where(frame[["c", "d"]] > 2, "high", "low")
    assert links(tearless.learn(frame)) == {"ab"}


@pytest.mark.parametrize("by", [["a"], ["b"], ["z", "b"]])
def test_a_sorted_table_keeps_its_graph(by):
    frame = series().assign(z=lambda f: np.where(f.c > 0, "u", "v"))
    frame["d"] += frame.b**2
    plain, ordered = (
        tearless.learn(each, model="linear") for each in (frame, frame.sort_values(by))
    )
    assert (links(ordered), said(ordered)) == (links(plain), said(plain))


def test_a_table_that_is_sorted_by_a_sum_or_in_parts_keeps_its_graph():
    frame = series(n=1000)
    frame["d"] += frame.c
    parts = frame.assign(part=np.arange(1000) % 5).sort_values(["part", "b"]).drop(columns="part")
    for each in frame.iloc[np.argsort(frame.b + frame.d)], parts:
        graph = tearless.learn(each)
        assert (links(graph), said(graph)) == ({"ab", "cd"}, "")


def test_automatic_lags_reach_the_furthest_link():
    frame = series(0.5)
    frame["d"] += 0.6 * frame.c.shift(5, fill_value=0)
    graph = tearless.learn(frame, lags="auto")
    assert graph.lags in (5, 6)  # With d's own past comes that of its cause.
    assert graph.lagged_weights[4, 2, 3] == pytest.approx(0.6, abs=0.15)
    assert graph.links == tearless.learn(frame, lags=graph.lags).links


def test_automatic_lags_of_a_long_table_come_from_stretches_of_it():
    frame = series(0.5, n=30_000)[["a", "b", "c"]]
    frame["c"] += 0.3 * frame.a.shift(4, fill_value=0)
    graph = tearless.learn(frame, lags="auto")
    assert graph.lags in (4, 5)
    assert graph.report.rows == 30_000 - graph.lags


def test_a_graph_without_lags_stays_usable_when_the_rows_have_memory(tmp_path):
    frame = series(1.0).assign(f=np.where(series(0.8).f > 0, "u", "v"))
    graph = tearless.learn(frame, bootstrap=4, n_jobs=1)
    assert (graph.lags, graph.report.rows, links(graph)) == (0, 400, {"ab"})
    assert graph.links[0].confidence.support == 1
    graph.save(tmp_path / "graph.json")
    assert tearless.load(tmp_path / "graph.json").simulate(5).shape == (5, 6)


def test_a_column_that_counts_the_rows_takes_the_trend_and_hides_no_season():
    graph = tearless.learn(series(period=12).assign(t=np.arange(400)), model="linear")
    assert links(graph) - {"at"} == {"ab", "bt", "ct", "dt", "et", "ft"}  # b may stand in for a.


def test_walks_in_a_table_of_which_only_a_sample_is_kept():
    graph = tearless.learn(series(1.0, n=60_000))
    assert links(graph) == {"ab"}
    assert "a sample of 50,000 of the 60,000 rows" in said(graph)


def test_earlier_rows_that_were_not_asked_for_make_no_arrowhead():
    graph = tearless.learn(series(1.0), hidden=True)
    assert (links(graph), graph.links[0].marks, graph.hidden_links) == ({"ab"}, "o-o", ())


def test_stacked_batches_are_pooled_unless_they_are_said_to_be_times():
    levels = np.random.default_rng(0).normal(0, 3, (4, 6)).repeat(100, 0)
    frame = series() + levels
    assert "come in batches" in said(tearless.learn(frame, model="linear"))
    assert links(tearless.learn(frame.assign(day=np.arange(400)), time="day")) == {"ab"}
