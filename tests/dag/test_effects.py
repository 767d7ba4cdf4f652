"""Total effects and simulation from a fitted model, against refits of every DAG in the class."""

from dataclasses import replace
from itertools import permutations, product

import numpy as np
import pytest
from dags import members, random_dag
from tables import from_rows

import tearless
from tearless import InputError
from tearless.dag.column import Column
from tearless.dag.equivalence import pairs
from tearless.dag.record import Edge, Equation, Record
from tearless.model import estimate
from tearless.model.effects import total_effect
from tearless.questions.queries import sample


def fitted(table, dags, loss="l2"):
    """The first of `dags`, with its edges undecided where the others disagree."""
    reasons = {edge: "given" if all(edge in dag for dag in dags) else None for edge in dags[0]}
    links, equations = estimate(table, reasons, loss)
    model = "linear" if loss == "l2" else loss
    return Record(table.columns, links, table.lags, model, equations)


def table_of(s):
    X = [
        s.X[:, [j]] == np.arange(1, len(column.levels)) if column.levels else s.X[:, [j]]
        for j, column in enumerate(s.columns)
    ]
    return from_rows(s.columns, np.hstack(X).astype(float))


def chain(reason="given"):
    """a = 1 + e, b = 1.5 a + e, c = -b + e."""
    columns = tuple(map(Column, "abc"))
    links = (Edge(0, 1, 1.5, reason), Edge(1, 2, -1.0, reason))
    return Record(columns, links, equations=tuple(Equation((b,), (1.0,)) for b in (1.0, 0.0, 0.0)))


def series(own=0.5):
    """a(t) = 100 + own a(t - 1) + e, b(t) = 2 a(t) + 0.3 a(t - 2) + e."""
    links = (Edge(0, 0, own, "time", 1), Edge(0, 1, 2.0, "structure"), Edge(0, 1, 0.3, "time", 2))
    equations = (Equation((100.0,), (1.0,)), Equation((0.0,), (1.0,)))
    return Record((Column("a"), Column("b")), links, 2, equations=equations)


def test_an_effect_sums_the_paths():
    s = tearless.simulate(12, random_state=1)
    graph = fitted(table_of(s), [pairs(s.weights)])
    paths = np.linalg.inv(np.eye(12) - graph.weights)
    for i, j in permutations(range(12), 2):
        effect = total_effect(graph, f"x{i}", f"x{j}")
        assert not effect.undecided
        assert effect.value == pytest.approx(paths[i, j], abs=1e-12)


def test_an_undecided_chain_gives_a_range():
    assert total_effect(chain(None), "a", "c") == (None, pytest.approx(-1.5), 0.0, True)


@pytest.mark.parametrize("seed", range(24))
def test_the_range_is_that_of_all_members(seed):
    """Every other case knows one direction, and every third has a category."""
    rng = np.random.default_rng(seed)
    s = tearless.simulate(5, 300, categories=0.2 * (seed % 3 == 0), random_state=seed)
    table, dags = table_of(s), members(5, random_dag(5, 0.65, rng))
    if seed % 2:
        known = dags[0][rng.integers(len(dags[0]))]
        dags = [dag for dag in dags if known in dag]
    graph, refits = fitted(table, dags), [fitted(table, [dag]) for dag in dags]
    for x, y in permutations([column.name for column in s.columns if not column.levels], 2):
        values = [total_effect(refit, x, y).value for refit in refits]
        effect = total_effect(graph, x, y)
        assert [effect.low, effect.high] == pytest.approx([min(values), max(values)], abs=1e-8)
        assert effect.undecided == (np.ptp(values) > 1e-8)


def test_a_large_class_is_enumerated_or_refused_by_its_parent_sets():
    def undecided(d, edges):
        X = np.random.default_rng(0).normal(size=(200, d))
        X[:, 1:] += X[:, :1]
        graph = tearless.Graph.from_edges([], undecided=[(f"x{i}", f"x{j}") for i, j in edges])
        return graph.refit(X), np.polyfit(X[:, 0], X[:, 1], 1)[0]

    star, slope = undecided(500, [(0, j) for j in range(1, 500)])
    effect = star.effect("x0", "x1")
    assert (effect.low, effect.high) == pytest.approx((0, slope), rel=1e-6)
    with pytest.raises(InputError, match="over 4096 ways"):
        undecided(14, [(i, j) for j in range(14) for i in range(j)])[0].effect("x0", "x1")


def test_a_range_follows_the_units():
    s = tearless.simulate(4, random_state=2)
    dags = members(4, pairs(s.weights))
    plain = total_effect(fitted(table_of(s), dags), "x0", "x1")
    scaled = total_effect(fitted(from_rows(s.columns, s.X * [1e-9, 1e9, 1, 1e5]), dags), "x0", "x1")
    assert plain.undecided
    assert scaled[1:3] == pytest.approx([1e18 * plain.low, 1e18 * plain.high])


def test_effects_through_time():
    values = [total_effect(series(), "a", "b", lag).value for lag in range(4)]
    assert values == pytest.approx([2.0, 1.0, 0.5 + 0.3, 0.25 + 0.15])
    assert total_effect(series(), "a", "a", 2).value == pytest.approx(0.25)


def test_a_range_through_time_is_that_of_all_members():
    rows = tearless.simulate(6, 200, random_state=3).X
    table = from_rows([Column(name) for name in "abc"], rows, lags=1)
    dags = members(3, [(0, 1), (1, 2), (3, 0), (3, 1), (3, 2)])
    assert len(dags) == 3
    for x, y in product("abc", repeat=2):
        values = [total_effect(fitted(table, [dag]), x, y, 2).value for dag in dags]
        effect = total_effect(fitted(table, dags), x, y, 2)
        assert [effect.low, effect.high] == pytest.approx([min(values), max(values)], abs=1e-9)


@pytest.mark.parametrize(
    ("graph", "arguments", "words"),
    [
        (chain(), ("a", "cc"), "Did you mean 'c'"),
        (chain(), ("a", "a"), "both the cause"),
        (chain(), ("a", "b", 1), "learnt with lags"),
        (series(), ("a", "b", -1), "lag must be"),
        (series(own=3.0), ("a", "b", 5000), "unstable"),
        (replace(chain(), links=()), ("a", "b"), "does not show that there is no effect"),
        (replace(chain(), model="nonlinear"), ("a", "b"), "needs its data"),
        (replace(chain(), equations=None), ("a", "b"), "Refit"),
    ],
)
def test_effects_that_are_refused(graph, arguments, words):
    with pytest.raises(InputError, match=words):
        tearless.Graph.of(graph).effect(*arguments)


def test_samples_have_the_moments_of_the_data():
    s = tearless.simulate(6, 5000, scaling="standardize", random_state=4)
    graph = fitted(from_rows(s.columns, s.X + 7), members(6, pairs(s.weights)))
    X = np.column_stack(list(sample(graph, 50_000).values()))
    assert X.mean(axis=0) == pytest.approx(7, abs=0.03)
    assert np.cov(X.T) == pytest.approx(np.cov(s.X.T), abs=0.06)


def test_an_intervention_moves_only_the_descendants():
    rows = sample(chain(), 20_000, {"b": 10})
    assert (rows["b"] == 10).all()
    assert [rows["a"].mean(), rows["c"].mean()] == pytest.approx([1, -10], abs=0.03)
    assert (rows["c"] == sample(chain(), 20_000, {"b": 10})["c"]).all()
    assert (rows["c"] != sample(chain(), 20_000, {"b": 10}, random_state=1)["c"]).any()


def test_an_open_intervention_is_refused_by_name():
    with pytest.raises(InputError, match="'a' - 'b'"):
        sample(chain(None), 5, {"a": 0})
    graph = chain()
    graph = replace(graph, links=(graph.links[0]._replace(reason=None), graph.links[1]))
    assert sample(graph, 5000, {"a": 0, "b": 2})["c"].mean() == pytest.approx(-2, abs=0.1)


def test_samples_take_only_values_that_the_columns_can():
    rng = np.random.default_rng(0)
    site = rng.choice(3, 4000, p=[0.5, 0.3, 0.2])
    died = rng.random(4000) < 0.2 + 0.3 * (site == 2)
    rows = np.column_stack([site == 1, site == 2, died, rng.poisson(1 + 2 * died), site + died])
    columns = [
        Column("site", "category", ("east", "north", "west")),
        Column("died", "binary"),
        Column("visits", "count"),
        Column("grade", "ordinal", ("low", "fair", "high", "top")),
    ]
    graph = fitted(from_rows(columns, rows.astype(float)), [[(0, 1), (1, 2), (1, 3)]])
    drawn = sample(graph, 20_000)
    assert (drawn["site"] == "north").mean() == pytest.approx(0.3, abs=0.03)
    assert set(drawn["died"]) == {0, 1}
    assert set(drawn["grade"]) == set(columns[3].levels)
    assert drawn["visits"].dtype.kind == "i"
    assert drawn["visits"].min() == 0
    assert drawn["visits"].mean() == pytest.approx(rows[:, 3].mean(), abs=0.04)
    assert sample(graph, 20_000, {"site": "west"})["died"].mean() == pytest.approx(0.5, abs=0.04)
    for do, words in [
        ({"site": "wets"}, "'west'"),
        ({"died": 2}, "0 or 1"),
        ({"visits": "x"}, "finite"),
    ]:
        with pytest.raises(InputError, match=words):
            sample(graph, 5, do)


@pytest.mark.parametrize("loss", ["logistic", "poisson"])
def test_samples_from_other_losses(loss):
    s = tearless.simulate(5, 20_000, degree=1, mechanism=loss, max_weight=0.6)
    drawn = sample(fitted(table_of(s), [pairs(s.weights)], loss), 20_000)
    X = np.column_stack(list(drawn.values()))
    assert X.dtype.kind == "i"
    assert X.mean(axis=0) == pytest.approx(s.X.mean(axis=0), rel=0.05)
    assert np.corrcoef(X.T) == pytest.approx(np.corrcoef(s.X.T), abs=0.05)


def test_a_sampled_series_is_stationary_from_its_first_row():
    a, b = sample(series(), 4000).values()
    assert abs(a[0] - 200) < 5
    assert np.corrcoef(a[1:], a[:-1])[0, 1] == pytest.approx(0.5, abs=0.05)
    assert b.mean() == pytest.approx(460, abs=0.5)
    assert sample(series(own=1.0), 500, {"a": 1})["b"].mean() == pytest.approx(2.3, abs=0.2)
    for own in (1.0, 3.0):
        with pytest.raises(InputError, match="does not settle"):
            sample(series(own), 10)


@pytest.mark.parametrize(
    "arguments", [(0,), (10**12,), (5, ["a"]), (5, {"a": np.nan}), (5, {}, -1)]
)
def test_bad_requests_for_samples(arguments):
    with pytest.raises(InputError):
        sample(chain(), *arguments)
