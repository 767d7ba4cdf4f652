"""What the probabilities do to a graph."""

import numpy as np
import pandas as pd
import pytest

import tearless


def weak(seed, d=15, n=300):
    return tearless.simulate(d, n, min_weight=0.1, max_weight=0.6, random_state=seed)


@pytest.fixture(scope="module")
def collider():
    """a -> c <- b, with effects so faint that a and b could well be linked instead."""
    # Exactly uncorrelated, so that the sample is as faint as its law.
    draws = np.random.default_rng(0).normal(size=(150, 3))
    a, b, noise = np.linalg.qr(draws - draws.mean(axis=0))[0].T * 150**0.5
    frame = pd.DataFrame({"a": a, "b": b, "c": 0.4 * a + 0.4 * b + noise})
    return tearless.learn(frame), frame


def test_stated_probabilities_are_true_shares_and_arrows_are_sure():
    links, ways, arrows = [], [], []
    for case in map(weak, range(20)):
        graph, true = tearless.learn(case.X), case.weights != 0
        for edge in graph.links + graph.missed_links:
            links.append((edge.probability, linked := true[edge[:2]] or true[edge[1::-1]]))
            ways += [(edge.direction_probability, true[edge[:2]])] * int(linked)
            arrows += [true[edge[:2]]] * int(linked and edge.reason is not None)
            assert edge.reason is None or edge.direction_probability >= 0.95
        assert all(edge.probability >= 0.25 for edge in graph.missed_links)
    for stated, true in np.transpose(links), np.transpose(ways):
        for part in stated < 0.9, stated >= 0.9:
            assert stated[part].mean() == pytest.approx(true[part].mean(), abs=0.1)
    assert len(arrows) > 100
    assert np.mean(arrows) > 0.93


def test_a_clear_collider_keeps_its_arrows():
    for a, b, noise in np.random.default_rng(0).normal(size=(10, 3, 1000)):
        edges = tearless.learn(np.column_stack([a, b, a + b + noise])).edges
        assert list(edges.direction) == ["directed"] * 2
        assert list(edges.probability) == [1, 1]


def test_a_doubted_collider_is_undecided_but_stays_the_best_dag(collider, tmp_path):
    graph, _ = collider
    truth = np.array([[0, 0, 1], [0, 0, 1], [0, 0, 0]])
    assert list(graph.edges.direction) == ["undecided"] * 2
    assert ((graph.weights != 0) == truth).all()
    assert tearless.compare(graph, truth).cpdag_shd == 0
    for name in "g.json", "g.csv":
        graph.save(tmp_path / name)
        pd.testing.assert_frame_equal(tearless.load(tmp_path / name).edges, graph.edges)


def test_knowledge_settles_one_doubted_arm_and_leaves_the_other(collider):
    graph, frame = collider
    settled = graph.orient("a", "c")
    assert list(settled.edges.direction) == ["directed", "undecided"]
    assert (settled.weights == graph.weights).all()
    assert graph.orient("c", "a").weights[2, 0] == pytest.approx(np.polyfit(frame.c, frame.a, 1)[0])
    tiers = tearless.Knowledge(tiers=[["a", "b"], ["c"]])
    assert list(graph.settle(tiers).edges.reason) == ["knowledge"] * 2
    known = tearless.learn(frame, knowledge=tiers)
    assert list(known.edges.direction_probability) == [1, 1]


def test_an_effect_weighs_the_directions_that_remain(collider, tmp_path):
    graph, _ = collider
    effect, forward = graph.effect("a", "c"), graph.links[0].direction_probability
    assert (effect.value, effect.low) == (None, 0)
    assert [way.probability for way in effect.ways] == pytest.approx([forward, 1 - forward])
    assert effect.expected == pytest.approx(forward * effect.high)
    graph.save(tmp_path / "g.json")
    without_rows = tearless.load(tmp_path / "g.json").effect("a", "c")
    assert without_rows.expected == pytest.approx(effect.expected, rel=0.05)


def test_units_and_order_change_no_probability():
    frame = weak(0, d=20).data
    other = (frame * np.geomspace(1e-3, 1e3, 20) * (-1) ** np.arange(20)).iloc[:, ::-1]
    ours, theirs = (
        tearless.learn(each).edges.set_index(["source", "target"]).sort_index()
        for each in (frame, other)
    )
    columns = ["probability", "direction_probability"]
    pd.testing.assert_frame_equal(ours[columns], theirs[columns], atol=2e-4)


def test_the_doubt_is_shown(tmp_path):
    graph = tearless.learn(weak(0).X)
    least = f"{min(edge.probability for edge in graph.links):.0%}"
    assert least != "100%"
    assert f"probability {least}" in str(graph)
    for name, words in ("g.html", least), ("g.svg", "link 50% probable"):
        graph.save(tmp_path / name)
        assert words in (tmp_path / name).read_text()
