"""Tables that mean something other than what they seem to: the files in cases/, and their kin."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tearless import NOTEARS, InputError, Knowledge, learn, simulate
from tearless.io.tables.derived import find_formulas

CASES = Path(__file__).with_name("cases")


def arrows(graph):
    return {"->".join(graph.labels(edge)) for edge in graph.links if edge.reason}


def as_csv(frame, **how):
    return io.StringIO(frame.to_csv(index=False, **how))


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("swept-dose", {"a-dose", "b-dose"}),
        ("floods", {"damage-rain"}),
        ("units-in-cells", {"age-price"}),
        ("checkbox", {"smoker-y"}),
        ("repeated-header", set()),
        ("one-hot", {"age-spend", "region-spend"}),
        ("duplicated-rows", set()),
    ],
)
def test_the_links_of_a_case(case, expected, links):
    graph = learn(CASES / f"{case}.csv")
    assert links(graph) == expected
    assert not any("cp1252" in notice for notice in graph.report.notices)
    np.testing.assert_allclose(graph.refit(CASES / f"{case}.csv").weights, graph.weights)


@pytest.mark.parametrize(
    ("case", "option"),
    [("thousands", "decimal"), ("survey-codes", "missing"), ("correlations", "sample_size")],
)
def test_an_ambiguous_case_names_its_option(case, option):
    with pytest.raises(InputError, match=f"`{option}`"):
        learn(CASES / f"{case}.csv")


def test_points_may_mark_thousands(read, small_chunks):
    C = read(CASES / "thousands.csv", decimal=",").moments.C
    assert C[0, 1] / C[0, 0] == pytest.approx(0.067, abs=0.003)
    rents = [f"{rent:,}".replace(",", ".") for rent in range(500, 1500)]
    for cells, separator in [(rents, "\t"), (rents[500:], ";"), (rents[400:], ",")]:
        with pytest.raises(InputError, match="the point may mark decimals or thousands"):
            read(as_csv(pd.DataFrame({"rent": cells, "rooms": 2}), sep=separator))
    for data in (
        as_csv(pd.DataFrame({"rent": rents, "rooms": 2})),
        pd.DataFrame({"rent": rents}),
        pd.DataFrame({"rent": list(map(float, rents))}),
    ):
        with pytest.raises(InputError, match=r"'rent' holds 1\.0.* beside 99.*`decimal`"):
            read(data)
    assert read({"rent": rents}, decimal=",").moments.mean[0] == pytest.approx(999.5)
    capped = np.arange(1.001, 99, 0.077).round(3).clip(max=60)
    assert read({"capped": capped}).moments.mean[0] == pytest.approx(capped.mean())
    assert read({"gas": [5.149, 6.212, 9.731, 250, 251, 252]}).rows[0, 0] == 5.149
    assert read({"rupees": ["12,34,567", "1,234", "12"]}).rows[0, 0] == 1234567
    assert read(io.StringIO("a;b\n1.213;0.5\n987;2\n4.5;1\n")).rows[0, 0] == 1.213


@pytest.mark.parametrize(
    "form",
    [
        *("{} years", "{}kg", "₹{}", "R$ {}", "CHF {}", "{} °C", "{} mg/dL", "{} m2", "{}円"),
        *("Rp {}", "Kč {}", '{}"', "{} beats per minute", "{}/min"),
    ],
)
def test_units_in_cells(form, chain, read, same):
    numbers = (100 + chain).round(2)
    frame = numbers.assign(b=numbers.b.map("{:.2f}".format).map(form.format))
    for data in (frame, as_csv(frame)):
        same(table := read(data), read(numbers))
        assert form.replace("{}", "").strip() in table.notices[0]
    fitted = NOTEARS().fit(frame)
    assert fitted.score(frame[:1]) == fitted.score(numbers[:1])


def test_units_that_are_mixed_are_named_and_levels_stay_levels(read, rng):
    ages = [f"{k} year{'s' * (k != 1)}" for k in range(40)]
    assert read({"age": ages}).rows[:, 0].tolist() == list(range(40))
    with pytest.raises(InputError, match=r"mixes the units .*'months'"):
        read({"age": [*ages, "6 months"]})
    with pytest.raises(InputError, match="row 41, holds 'old'"):
        read({"age": [*ages, "old"]})
    for levels in (
        ["1st", "2nd", "3rd"],
        ["5 mg", "10 mg"],
        ["5 mg", "9 mg", "sham"],
        ["s1", "s2", "s3"],
        ["E11.21", "E11.65", "E10.10"],
    ):
        assert set(read({"k": rng.choice(levels, 50)}).columns[0].levels) == set(levels)


@pytest.mark.parametrize("tick", ["x", "✓", "Yes", 1, True])
def test_a_tick_box_is_binary(tick, chain, read):
    ticked = (chain.a > 1).to_numpy()
    frame = chain.assign(box=[tick if each else None for each in ticked])
    for data in (frame, as_csv(frame)):
        table = read(data)
        assert table.columns[-1][1:4] == ("binary", ("(blank)", str(tick)), 0)
        np.testing.assert_array_equal(table.rows[:, -1], ticked)


def test_tick_boxes_as_people_fill_them(chain, read, rng):
    ticked = (chain.a > 1).to_numpy()
    for box in (
        np.where(ticked, rng.choice(["x", "X"], 1000), ""),
        np.where(ticked, "x", "-"),
        pd.Categorical(np.where(ticked, "x", None)),
    ):
        np.testing.assert_array_equal(read(chain.assign(box=box)).rows[:, -1], ticked)


def test_among_tick_boxes_a_blank_row_counts(read, rng):
    ticked = rng.random((300, 3)) < 0.3
    ticked[0] = True
    form = pd.DataFrame(np.where(ticked, "x", ""), columns=["tea", "cat", "bike"])
    np.testing.assert_array_equal(read(as_csv(form)).rows, ticked)


def test_a_constant_with_the_usual_blanks_is_no_tick_box(chain, read, rng):
    frame = chain.assign(site="A")
    assert read(frame.mask(rng.random(frame.shape) < 0.1)).set_aside == ("site",)


@pytest.mark.parametrize("names", [["site", "died"], ["dose", "coût", "site", "visits"]])
def test_repeated_headers_are_no_rows(names, clinic, read, same, small_chunks):
    parts = [clinic[names][k : k + 100].to_csv(index=False) for k in (0, 100, 200)]
    as_frame = pd.read_csv(io.StringIO("".join(parts)))
    for data in (io.BytesIO("\ufeff".join(parts).encode()), as_frame):
        same(table := read(data), read(clinic[names]))
        assert table.notices[0].startswith("Skipped")


def test_a_box_that_is_ticked_with_its_own_name_is_no_header(read, rng):
    frame = pd.DataFrame({name: rng.choice([name, "no"], 99) for name in ("tea", "coffee")})
    assert read(frame).moments.n == 99


@pytest.mark.parametrize(
    ("how", "name"),
    [
        ({}, "site"),
        ({"dtype": float, "prefix_sep": "="}, "site"),
        ({"drop_first": True}, "site"),
        ({"prefix_sep": "", "drop_first": True}, "sitenorth|sitesouth side"),
        ({"prefix": "", "prefix_sep": ""}, "Zürich|north|south side"),
    ],
)
def test_dummies_are_one_category(how, name, clinic):
    clinic = clinic[["dose", "site"]]
    frame = pd.get_dummies(clinic, **how)
    for data in (frame, frame.iloc[:, [1, 0, *range(2, frame.shape[1])]]):
        graph = learn(data, knowledge=Knowledge(tiers=[[frame.columns[-1]], ["dose"]]))
        assert arrows(graph) == {f"{name}->dose"}
    fitted = NOTEARS().fit(frame)
    assert fitted.score(frame[:2]) == pytest.approx(NOTEARS().fit(clinic).score(clinic[:2]))
    assert fitted.adjacency_matrix_.shape == (frame.shape[1],) * 2
    apart = learn(frame, types=dict.fromkeys(frame.columns[1:], "binary"))
    assert apart.names == list(frame)


def test_rare_events_that_never_meet_by_chance_are_no_dummies(read, rng):
    frame = pd.DataFrame(rng.random((200, 300)) < 0.02).add_prefix("gene_")
    assert {column.kind for column in read(frame).columns} == {"binary"}


def test_bmi_is_derived():
    frame = pd.read_csv(CASES / "derived.csv")
    for data in (frame, frame.iloc[:, ::-1] * [1, 2.2, 100]):
        graph = learn(data)
        assert arrows(graph) >= {"height->bmi", "weight->bmi"}
        assert "'bmi' follows almost exactly" in graph.report.notices[0]
    stated = learn(frame, knowledge=Knowledge(tiers=[["height", "bmi"], ["weight"]]))
    assert arrows(stated) >= {"height->weight", "bmi->weight"}


FORMULAS = {
    "sum": (lambda f: f.a + f.b + f.c, "abc"),
    "difference": (lambda f: f.b - f.a, "ab"),
    "mean": (lambda f: (f.a + f.c) / 2, "ac"),
    "ratio": (lambda f: 100 * f.a / f.b, "ab"),
    "product": (lambda f: f.a * f.b * f.c, "abc"),
    "square": (lambda f: f.b**2, "b"),
    "logarithm": (lambda f: 10 * np.log(f.b), "b"),
}


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("state", ["exact", "rounded", "with blanks"])
def test_formulas_are_found(formula, state, chain, read, rng):
    compute, inputs = FORMULAS[formula]
    frame = 20 * np.exp((chain + rng.standard_normal((1000, 1))) / 8)
    frame = frame.assign(e=rng.random(1000), z=compute)
    frame = frame if state == "exact" else frame.round(2)
    table = read(frame.mask(rng.random(frame.shape) < 0.02 * (state == "with blanks")))
    ((result, *others), *_), *more = find_formulas(table)
    assert (table.names[result], more) == ("z", [])
    assert sorted(table.names[j] for j in others) == list(inputs)


def test_a_formula_whose_result_is_in_doubt_binds_no_column(rng, links):
    before, gain, noise = rng.standard_normal((3, 500))
    price = before + gain
    graph = learn({"price": price, "before": before, "gain": gain, "sales": price + noise / 3})
    assert "'price', 'before', 'gain' are related exactly." in graph.report.notices
    assert any("sales" in link and "price" in link for link in links(graph))


def test_either_of_two_rare_events_is_no_formula(read, rng):
    cause = rng.choice(3, 2000, p=[0.94, 0.05, 0.01])
    table = read(
        {"lung": cause == 1, "age": cause + rng.random(2000), "tb": cause == 2, "either": cause > 0}
    )
    assert table.names[-1] == "either"
    assert not find_formulas(table)


def test_close_relations_are_no_formulas(read, rng):
    for seed in range(4):
        X = simulate(60, 500, degree=4, random_state=seed).X
        for data in (X, (X - X.min(axis=0) + 1).round(3)):
            assert not find_formulas(read(data))
    dose = np.arange(100.0)
    assert not find_formulas(read({"dose": dose, "a": 3 * dose + rng.standard_normal(100)}))


@pytest.mark.parametrize("values", ["real", "rounded", "coins", "mixed"])
def test_duplicates_count_once(values, read, rng, same, clinic):
    tables = {
        "real": rng.standard_normal((300, 2)),
        "rounded": rng.standard_normal((300, 8)).round(1),
        "coins": rng.integers(2, size=(300, 40)),
    }
    frame = pd.DataFrame(tables.get(values, clinic))
    for repeated in (pd.concat([frame] * 3), pd.concat([frame, frame[40:100]])):
        same(read(repeated), read(frame))
    assert read(repeated, keep_duplicates=True).moments.n == 360


def test_a_repeated_table_counts_once_despite_a_counter_or_few_values(read, rng):
    numbered = pd.DataFrame(np.tile(rng.standard_normal((60, 4)), (8, 1))).assign(k=range(480))
    assert read(numbered).moments.n == 60
    ratings = np.unique(rng.integers(1, 6, (60, 6)), axis=0)
    assert read(np.tile(ratings, (8, 1))).moments.n == len(ratings)
    design = np.indices((3, 3, 4)).reshape(3, -1).T
    assert read(np.tile(design, (5, 1))).moments.n == 180


def test_duplicates_beyond_the_sample_lower_the_count(chain, read, small_chunks):
    table = read(pd.concat([chain] * 4))
    assert table.moments.n == pytest.approx(1000, rel=0.2)
    np.testing.assert_allclose(table.moments.C, chain.cov(ddof=0))


def test_rows_that_repeat_by_chance_count(read, rng):
    schools = rng.standard_normal((50, 4)).repeat(40, axis=0)
    spent = rng.lognormal(size=(2000, 3)) * (rng.random((2000, 1)) < 0.5)
    for X in (
        rng.integers(1, 6, (2000, 4)),
        rng.random((2000, 12)) < 0.1,
        np.column_stack([np.arange(2000), rng.standard_normal(2000).round(2)]),
        np.column_stack([schools[:, 0], np.where(spent > 0, spent, np.nan)]),
        np.vstack([schools[::40], rng.standard_normal((1940, 4)), schools[:400:40]]),
        np.column_stack([schools, rng.random(2000) < 0.01]),
        np.column_stack([spent, rng.integers(2, size=2000)]),
        rng.integers(2, size=(2000, 40)) * (rng.random((2000, 1)) < 0.5),
    ):
        assert read(X).moments.n == 2000
