"""Rows from several conditions: the graph, the targets, and questions about one condition."""

import io
from itertools import product

import numpy as np
import pandas as pd
import pytest
from tables import white

import tearless
from tearless import InputError
from tearless.cli import main
from tearless.io.tables.reading import read_table
from tearless.options import Options
from tearless.report.page import repeat
from tearless.scores.experiment import Experiment
from tearless.table.constraints import Constraints

RUNS = ("control", "set b", "push c")


def chain(run, m=300):
    """a -> b -> c -> d, with all weights 1."""
    E = white(max(m, 5), 4, RUNS.index(run))[:m].T
    b = 2 + E[1] if run == "set b" else E[0] + E[1]
    c = b + E[2] + 3 * (run == "push c")
    return pd.DataFrame({"a": E[0], "b": b, "c": c, "d": c + E[3]})


TABLES = {run: chain(run) for run in RUNS}
DATA = pd.concat([table.assign(run=run) for run, table in TABLES.items()], ignore_index=True)


@pytest.fixture(scope="module")
def graph():
    return tearless.learn(DATA, condition="run")


def hits(graph):
    return {(change.condition, graph.label(change.target)) for change in graph.changes}


def arrows(graph):
    return {(*graph.labels(edge), edge.reason) for edge in graph.links}


def test_a_chain_is_directed_and_its_targets_are_found(graph):
    assert arrows(graph) == {(*ends, "experiment") for ends in ("ab", "bc", "cd")}
    assert np.allclose(graph.edges.weight, 1, atol=0.12)
    found = graph.targets
    assert found.iloc[:, :3].values.tolist() == [["set b", "b", "cut"], ["push c", "c", "shift"]]
    assert np.allclose(found["shift"], [2, 3], atol=0.25)
    assert np.allclose(found.spread, 1, atol=0.15)


def test_questions_are_about_the_unperturbed_condition_or_a_stated_one(graph, tmp_path):
    graph.save(tmp_path / "graph.json")
    loaded = tearless.load(tmp_path / "graph.json")
    assert loaded.changes == graph.changes
    low, high = graph.effect("a", "d").interval
    assert 0.7 < low < 1 < high < 1.3
    assert loaded.effect("a", "d").value == pytest.approx(1, abs=0.2)
    assert loaded.effect("a", "d", data=DATA).value == pytest.approx(graph.effect("a", "d").value)
    assert graph.effect("a", "d", under="set b").value == pytest.approx(0, abs=0.25)
    assert loaded.effect("a", "d", under="push c").value == pytest.approx(1, abs=0.2)
    for run, mean in [(None, 0), ("set b", 2), ("push c", 3)]:
        assert loaded.query("d", under=run)["mean"] == pytest.approx(mean, abs=0.3)
        assert loaded.simulate(2000, under=run).d.mean() == pytest.approx(mean, abs=0.3)
    assert loaded.predict({"b": 1.0}, "c", under="push c")[0] == pytest.approx(4, abs=0.25)
    assert not graph.check().failed
    with pytest.raises(InputError, match="set b"):
        graph.query("d", under="set B")


def test_the_score_is_the_best_over_every_choice_of_shifts():
    rng = np.random.default_rng(1)
    runs = np.arange(400) // 100
    x = rng.standard_normal(400) + runs
    y = x + rng.standard_normal(400) + 2 * (runs == 2)
    table = read_table(pd.DataFrame({"x": x, "y": y, "run": runs}), Options(condition="run"))
    experiment = Experiment.of(table, Constraints.none(2, 2))
    price = experiment.conditions.prices(1, 0.1)[1, 0]

    def cost(shifted):
        A = np.column_stack([np.ones(400), x, *(runs == e for e in np.flatnonzero(shifted))])
        left = (y - A @ np.linalg.lstsq(A, y)[0]) / y.std()
        return 400 * (np.log(left @ left / 400) + 1) + price * sum(shifted) + np.log(400)

    best = min(product((0, 1), repeat=4), key=cost)
    assert experiment.lines[1].states((0,)).tolist() == list(best) == [0, 0, 1, 0]
    assert experiment.lines[1].describe((0,)).cost == pytest.approx(cost(best))


def test_several_tables_are_conditions(graph, tmp_path):
    paths = [tmp_path / f"{run}.csv" for run in RUNS]
    for path, table in zip(paths, TABLES.values(), strict=True):
        table[table.columns[::-1] if path is paths[1] else table.columns].to_csv(path, index=False)
    for data in TABLES, paths:
        found = tearless.learn(data)
        assert (arrows(found), hits(found)) == (arrows(graph), hits(graph))
        assert not found.report.notices
    arrays = [table.to_numpy() for table in TABLES.values()]
    assert hits(tearless.learn(arrays, targets={0: []})) == {("1", "x1"), ("2", "x2")}
    for run in RUNS[:2]:
        lacking = tearless.learn(TABLES | {run: TABLES[run].drop(columns="d")})
        assert hits(lacking) == hits(graph)
        assert "Not in all of the tables" in lacking.report.notices[0]


def test_in_time_each_table_is_a_series_of_its_own():
    def series(shift):
        E = white(201, 2, shift).T
        x = E[0] + shift
        return pd.DataFrame({"day": range(200), "x": x[1:], "y": x[:-1] + E[1, 1:]})

    tables = {"control": series(0), "up": series(2)}
    fitted = tearless.NOTEARS(lags=1, time="day").fit(tables)
    assert arrows(fitted.graph_) == {("x[t-1]", "y", "time")}
    assert hits(fitted.graph_) == {("up", "x")}
    assert fitted.score(tables) == pytest.approx(-np.log(2 * np.pi * np.e), abs=0.15)


def test_stated_targets_are_not_trusted_blindly(graph):
    found = tearless.learn(DATA, condition="run", targets={"set b": "b", "push c": ["d"]})
    assert arrows(found) == arrows(graph)
    assert found.targets[["column", "stated"]].values.tolist() == [["b", True], ["c", False]]
    assert "not seen to change: 'd' in 'push c'" in found.report.notices[-1]


def test_units_and_the_order_of_rows_and_columns_change_nothing(graph):
    other = DATA.assign(b=1e6 * DATA.b + 5e7).sample(frac=1, random_state=0).iloc[:, ::-1]
    found = tearless.learn(other, condition="run")
    assert (arrows(found), hits(found)) == (arrows(graph), hits(graph))


def test_a_column_held_at_an_extreme_value_is_cut_and_not_blanked():
    held = chain("set b", 30)
    held[["b", "c", "d"]] = held[["b", "c", "d"]].add(500 - held.b, axis=0)
    found = tearless.learn({"control": chain("control", 1000), "held": held})
    assert found.targets.iloc[:, :3].values.tolist() == [["held", "b", "cut"]]
    assert np.allclose(found.simulate(5, under="held").b, 500)


def test_batches_make_no_edges_and_their_rows_all_serve_an_effect():
    rng = np.random.default_rng(0)
    batch = np.arange(1200) // 30
    X = rng.standard_normal((1200, 5)) + 3 * rng.standard_normal(40)[batch, None]
    X[:, 1] += X[:, 0]
    found = tearless.learn(pd.DataFrame(X, columns=[*"abcde"]).assign(run=batch), condition="run")
    assert [set(found.labels(edge)) for edge in found.links] == [{"a", "b"}]
    effect = found.orient("a", "b").effect("a", "b")
    assert effect.value == pytest.approx(1, abs=0.1)
    assert effect.rows > 1100


def test_batches_turn_no_edge():
    """The rows have just their graph's covariance in each batch, so any error is the batches'."""
    for seed in range(8):
        truth = tearless.simulate(12, degree=1, max_weight=1.5, random_state=seed)
        paths = np.linalg.inv(np.eye(12) - truth.weights)
        levels = np.random.default_rng(seed).normal(0, 0.5, (3, 12))
        found = tearless.learn([white(500, 12, e) @ paths + levels[e] for e in range(3)])
        assert tearless.compare(found, truth).shd == 0
        assert "experiment" not in set(found.edges.reason)


def test_a_dose_that_is_constant_in_each_condition_can_be_a_cause():
    dose = np.arange(1000) // 200 * 1.5
    noise = np.random.default_rng(0).standard_normal((2, 1000))
    data = pd.DataFrame(
        {"dose": dose, "y": dose + noise[0], "z": noise[1], "run": dose.astype(str)}
    )
    found = tearless.learn(data, condition="run")
    assert [found.labels(edge) for edge in found.links] == [("dose", "y")]
    assert set(found.targets.column) == {"dose"}


def test_a_category_of_many_levels_is_no_target_by_chance(graph):
    codes = np.random.default_rng(0).integers(70, size=len(DATA))
    found = tearless.learn(DATA.assign(k=[f"k{code}" for code in codes]), condition="run")
    assert hits(found) == hits(graph)


@pytest.mark.parametrize(
    "options",
    [
        {"intervention": "hard"},
        {"intervention": "noise"},
        {"intervention": "soft", "off_target": 1},
        {"missing": 0.1},
        {"categories": 0.5},
        {"mechanism": "logistic", "min_weight": 1.5},
        {"mechanism": "additive", "scaling": "internal"},
    ],
    ids=str,
)
def test_simulated_experiments(options, tmp_path):
    truth = tearless.simulate(6, 1600, degree=1, conditions=3, random_state=1, **options)
    found = tearless.learn(truth.data, condition="condition")
    assert tearless.compare(found, truth).shd == 0
    assert hits(found) == hits(truth.truth)
    found.save(tmp_path / "graph.json")
    for change in tearless.load(tmp_path / "graph.json").changes:
        name = found.label(change.target)
        drawn = found.simulate(2000, under=change.condition)[name]
        seen = truth.data[name][truth.condition == change.condition]
        if found.types[name] == "category":
            assert drawn.mode()[0] == seen.mode()[0]
        else:
            assert drawn.mean() == pytest.approx(seen.mean(), abs=0.25 * truth.data[name].std())


def test_counts_and_floored_numbers_have_targets_too():
    rng = np.random.default_rng(0)
    run, x = np.arange(1800) // 600, rng.standard_normal(1800)
    count = rng.poisson(np.exp(2 + 0.5 * x - 1.5 * (run == 1)))
    amount = (x + rng.standard_normal(1800) + 1.5 * (run == 2)).clip(0)
    data = pd.DataFrame({"x": x, "count": count, "amount": amount, "run": run})
    found = tearless.learn(data, condition="run")
    assert hits(found) == {("1", "count"), ("2", "amount")}
    assert {arrow[:2] for arrow in arrows(found)} == {("x", "count"), ("x", "amount")}


def test_a_curve_beyond_the_usual_range_is_no_target():
    rng = np.random.default_rng(0)
    run = np.arange(1000) // 500
    x = rng.standard_normal(1000) + 4 * run
    data = pd.DataFrame({"x": x, "y": x * x / 2 + rng.standard_normal(1000), "run": run})
    found = tearless.learn(data, condition="run")
    assert hits(found) == {("1", "x")}
    assert found.edges[["source", "shape"]].values.tolist() == [["x", "curve"]]


def test_hundreds_of_small_conditions():
    truth = tearless.simulate(40, 201 * 25, conditions=200, variances="unequal", random_state=2)
    found = tearless.learn(truth.data, condition="condition")
    assert tearless.compare(found, truth).errors <= 1
    assert len(hits(found) & hits(truth.truth)) >= 190
    assert len(hits(found) - hits(truth.truth)) <= 2


def test_compare_counts_against_the_class_that_the_conditions_leave(graph):
    backwards = tearless.Graph.from_edges([("b", "a"), ("b", "c"), ("c", "d")])
    forwards = tearless.Graph.from_edges([("a", "b"), ("b", "c"), ("c", "d")])
    assert tearless.compare(backwards, forwards).cpdag_shd == 0
    assert tearless.compare(backwards, graph).cpdag_shd == 1
    assert tearless.compare(graph, forwards).cpdag_shd == 0


def test_resamples_keep_every_condition():
    data = pd.concat([DATA, chain("control", 2).assign(run="tiny")])
    edges = tearless.learn(data, condition="run", bootstrap=12, n_jobs=1).edges
    assert (edges.support_forward == 1).all()
    assert ((edges.weight_low < edges.weight) & (edges.weight < edges.weight_high)).all()
    assert (edges.weight_high - edges.weight_low < 0.3).all()


def test_edits_and_refits_keep_the_targets(graph):
    assert hits(graph.rename({"b": "B"})) == {("set b", "B"), ("push c", "c")}
    assert hits(graph.around("d")) == {("push c", "c")}
    edited = graph.add_edge("a", "d")
    with pytest.raises(InputError, match="Refit"):
        edited.query("d", under="set b")
    again = edited.refit(DATA)
    assert hits(again) == hits(graph)
    assert again.query("d", under="set b")["mean"] == pytest.approx(2, abs=0.3)
    assert not graph.refit(TABLES["control"], condition=None).conditions


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"targets": {"set b": "b"}}, "needs `condition`"),
        ({"condition": "run", "targets": ["b"]}, "must map"),
        ({"condition": "run", "targets": {"set x": "b"}}, "condition in `targets`"),
        ({"condition": "run", "targets": {"set b": "x"}}, "column in `targets`"),
        ({"condition": "run", "published": True}, "all rows to be alike"),
        ({"condition": "run", "noise": "equal"}, "all rows to be alike"),
        ({"condition": "a"}, "labels recur"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(InputError, match=words):
        tearless.learn(DATA, **options)


def test_the_estimator(graph):
    fitted = tearless.NOTEARS(condition="run", targets={"set b": "b"}).fit(DATA)
    assert arrows(fitted.graph_) == arrows(graph)
    assert fitted.adjacency_matrix_.shape == (5, 5)
    assert fitted.score(DATA) == pytest.approx(-2 * np.log(2 * np.pi * np.e), abs=0.1)


def test_the_command_line(tmp_path, monkeypatch, capsys):
    def run(*words):
        with pytest.raises(SystemExit) as stop:
            main(list(words))
        assert not stop.value.code
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    for name, table in TABLES.items():
        table.to_csv(f"{name}.csv", index=False)
    (tmp_path / "aims.txt").write_text("condition,target\ncontrol,\nset b,b\n")
    files = [f"{name}.csv" for name in RUNS]
    run("fit", *files, "--targets=aims.txt", "--targets=push c=c", "-o", "g.json", "-o", "g.html")
    found = tearless.load("g.json")
    assert found.targets.stated.tolist() == [True, True]
    assert "--targets=control=,set b=b,push c=c" in repeat.command(found.report)
    assert "What the conditions changed" in (tmp_path / "g.html").read_text()
    drawn = pd.read_csv(io.StringIO(run("sample", "g.json", "--under", "push c")))
    assert drawn.d.mean() == pytest.approx(3, abs=0.4)
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    assert "cut" in run("convert", "g.json").partition("What the conditions changed")[2]
