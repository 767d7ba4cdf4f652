import io

import numpy as np
import pandas as pd
import pytest

from tearless import InputError
from tearless.io.tables.limits import memory
from tearless.io.tables.reading import encode
from tearless.options import ReadOptions

N = 1000


def kinds(table):
    return {column.name: column.kind for column in table.columns}


def test_types_are_inferred(clinic, read, rng):
    size = pd.Categorical(rng.choice(list("SML"), 300), list("SML"), ordered=True)
    table = read(clinic.assign(rating=rng.integers(1, 6, 300), size=size))
    assert kinds(table) == {
        "dose": "continuous",
        "coût": "continuous",
        "site": "category",
        "died": "binary",
        "visits": "count",
        "rating": "ordinal",
        "size": "ordinal",
    }
    assert table.columns[2].levels == ("Zürich", "north", "south side")
    np.testing.assert_array_equal(table.rows[:, 2], clinic.site == "north")
    np.testing.assert_array_equal(table.rows[:, 4], clinic.died)
    np.testing.assert_array_equal(table.rows[:, -1], size.codes)


def test_types_are_overridden(clinic, read):
    table = read(clinic, types={"visits": "category", "site": "north<Zürich<south side"})
    assert table.columns[-1].width == clinic.visits.nunique() - 1
    np.testing.assert_array_equal(table.rows[:, 2] == 1, clinic.site == "Zürich")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"types": {"site": "categry"}}, "Did you mean 'category'"),
        ({"types": {"sit": "category"}}, "Did you mean 'site'"),
        ({"types": {"site": "ordinal"}}, "give their order"),
        ({"types": {"site": ["north", "Zürich"]}}, "'south side', which is none of its levels"),
        ({"types": {"site": "continuous"}}, "row 1, holds .* not a number"),
        ({"types": {"dose": "count"}}, "cannot be a count"),
        ({"types": {"visits": "binary"}}, "cannot be binary"),
        ({"drop": ["dosis"]}, "Did you mean 'dose'"),
        ({"columns": "dose"}, "must be a list"),
    ],
)
def test_impossible_choices_are_refused(options, message, clinic, read):
    with pytest.raises(InputError, match=message):
        read(clinic, **options)


def test_columns_are_chosen_by_name(clinic, read):
    table = read(clinic, columns=["died", "dose", "site"], drop=["site"])
    assert (table.names, table.set_aside) == (["dose", "died"], ("coût", "site", "visits"))


def test_numbers_keep_their_values(read, rng):
    X = np.column_stack([rng.choice([0, 3], 50), rng.choice([1, 2, 5], 50)])
    np.testing.assert_array_equal(read(X).rows, X)


@pytest.mark.parametrize("word", ["oops", "<0.5", "12 kg"])
def test_a_stray_word_is_named_and_makes_no_category(word, clinic, read):
    for name in ("dose", "visits"):
        frame = clinic.astype({name: object})
        frame.loc[6, name] = word
        with pytest.raises(InputError, match=f"Column '{name}', row 7, holds '{word}'"):
            read(frame)
        assert read(frame, missing=[word], columns=[name]).columns[0].missing == 1


def test_marks_that_may_be_levels(read, rng):
    frame = pd.DataFrame({"sign": ["+", "-"] * 20, "pain": rng.choice(["None", "Mild", "Bad"], 40)})
    assert [column.missing for column in read(frame).columns] == [0, 0]
    frame["x"] = ["None", *rng.random(39)]
    assert read(frame).columns[1].missing == (frame.pain == "None").sum()
    assert "NA" in read({"region": ["NA", "EU"] * 9}, missing=[]).columns[0].levels


def test_a_number_can_mark_a_missing_cell(chain, read):
    chain.loc[::4, "b"] = -999
    for data in (chain, io.StringIO(chain.to_csv(index=False))):
        assert read(data, missing=[-999]).columns[1].missing == 250


def test_levels_that_look_like_slips_are_reported(clinic, read):
    clinic.loc[3, "site"] = "North"
    assert any("'north' and 'North'" in notice for notice in read(clinic).notices)


NO_VARIABLES = {
    "constant": ("extra", lambda f, r: 7.1),
    "blank": ("extra", lambda f, r: np.nan),
    "row numbers": ("Row", lambda f, r: np.arange(N)),
    "row numbers, some filtered": ("case_no", lambda f, r: np.sort(r.choice(3 * N, N, False))),
    "row numbers, shuffled": ("index", lambda f, r: r.permutation(N)),
    "identifiers": ("extra", lambda f, r: [f"P{k}" for k in r.permutation(N)]),
    "identifiers, some numeric": (
        "extra",
        lambda f, r: [f"{k}{'A' * (k % 3)}x"[:-1] for k in range(N)],
    ),
    "identifiers, numeric": ("userId", lambda f, r: r.integers(10**6, 10**7, N)),
    "timestamps": ("extra", lambda f, r: pd.date_range("2024", periods=N, freq="h", tz="UTC")),
    "timestamps, repeated": ("extra", lambda f, r: r.choice(["1/2/24", "2/2/24", "3/2/24"], N)),
    "timestamps, a clock's": ("date", lambda f, r: r.normal(0.5, 0.01, N).cumsum()),
    "timestamps, Unix": ("timestamp", lambda f, r: 17 * 10**8 + r.integers(1, 9999, N).cumsum()),
    "free text": ("extra", lambda f, r: [f"was seen on day {k} again" for k in range(N)]),
    "copies": ("extra", lambda f, r: f.b),
    "rescales": ("extra", lambda f, r: 32 - 1.8 * f.b),
    "rescales, with blanks": ("extra", lambda f, r: (2 * f.b).where(r.random(N) > 0.2)),
}


@pytest.mark.parametrize("case", NO_VARIABLES)
def test_what_is_no_variable_is_set_aside_with_a_notice(case, chain, read, rng):
    name, make = NO_VARIABLES[case]
    table = read(chain.assign(**{name: make(chain, rng)}))
    assert (table.names, table.set_aside) == (["a", "b", "c"], (name,))
    assert f"Set aside {name!r}" in table.notices[0]
    assert case.split(",")[0] in table.notices[0]
    np.testing.assert_allclose(table.moments.C, chain.cov(ddof=0), rtol=1e-4)


def test_a_relabelled_category_is_a_copy(clinic, read):
    assert read(
        clinic.assign(code=clinic.site.str[:2], north=clinic.site == "north")
    ).set_aside == ("code",)


def test_variables_that_resemble_identifiers_are_kept(chain, read, rng):
    frame = pd.DataFrame(
        {
            "time": np.sort(rng.exponential(size=N)),
            "income": np.sort(rng.integers(10**4, 10**7, N)),
            "age": np.sort(rng.integers(18, 90, N)),
            "dose": np.linspace(0, 1, N),
            "index": rng.exponential(size=N).cumsum(),
            "acid": rng.integers(0, 500, N),
            "near": chain.a + 1e-4 * chain.b,
            "a": chain.a,
        }
    )
    assert read(frame).names == list(frame)
    assert read(chain.rank()).names == list(chain)
    assert "id" in read(chain.assign(id=np.arange(N)), types={"id": "continuous"}).names


@pytest.mark.parametrize("name", ["dose", "year", "T", "time", "price_index", "start_date", "NO2"])
def test_an_even_sweep_is_a_variable(name, chain, read):
    assert name in read(chain.assign(**{name: 1950 + 2 * np.arange(N)})).names
    assert "`drop` it" in read(chain.assign(**{name: np.arange(N)})).notices[0]


@pytest.mark.parametrize("name", ["k", "id", "index", "date", "Unnamed: 0"])
def test_the_nodes_do_not_depend_on_units(name, chain, read, rng):
    sparse = rng.choice(10**6, N, replace=False)
    for x in (np.arange(N), rng.permutation(N), sparse, np.sort(sparse), rng.integers(0, 5, N)):
        tables = [read(chain.assign(**{name: x * unit})) for unit in (1, 1 / 7, -1e6)]
        assert len({tuple(table.names) for table in tables}) == 1


def test_as_published_an_array_keeps_every_column(chain, read):
    X = np.column_stack([chain, chain.a, np.full(N, 0.1), np.arange(N) + 0.0])
    X[0, 1] = 1e6
    table = read(X, as_published=True)
    np.testing.assert_array_equal(table.rows, X)
    np.testing.assert_allclose(table.moments.C, np.cov(X.T, bias=True), atol=1e-9)
    assert not table.moments.C[4].any()


def test_limits(read):
    with pytest.raises(InputError, match="20,001 columns, and the limit is 20,000"):
        read(np.broadcast_to(0.0, (10**7, 20_001)))
    with pytest.raises(InputError, match="over 1,000 levels"):
        read({"town": [f"t{k % 1001}" for k in range(4000)]})
    with pytest.raises(InputError, match="lagged copies"):
        read(np.random.default_rng(0).random((500, 100)), lags=300)


def test_memory_is_checked_before_it_is_taken(read, rng, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"total": 2**30}))
    with pytest.raises(InputError, match="machine or container has 1"):
        read(rng.random((5, 6000)))


@pytest.mark.parametrize(
    ("own", "limits"),
    [
        ("0::/", {"memory.max": 2**28}),
        ("0::/job/step", {"job/memory.max": 2**28, "job/step/memory.max": "max"}),
        ("5:cpu,cpuacct:/\n4:memory:/docker/7e", {"memory/memory.limit_in_bytes": 2**28}),
    ],
)
def test_a_containers_memory_is_the_limit(own, limits, tmp_path):
    files = {"proc/self/cgroup": own} | {f"sys/fs/cgroup/{name}": limits[name] for name in limits}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert memory(tmp_path) == 2**28


def test_new_data_is_encoded_like_the_old(clinic, read):
    table = read(clinic)
    south = (clinic.site == "south side").to_numpy()
    new = clinic[south].iloc[:, ::-1].assign(other=1)
    alike = table.columns, ReadOptions(), table.preprocessing
    np.testing.assert_array_equal(encode(new, *alike), table.rows[south])
    with pytest.raises(InputError, match="'west', which is none of its levels"):
        encode(new.assign(site="west"), *alike)
    with pytest.raises(InputError, match="Unknown column 'dose'"):
        encode(new.drop(columns="dose"), *alike)


def test_the_saved_index_of_a_filtered_frame_is_set_aside(chain, read, tmp_path):
    chain.sample(40, random_state=0).to_csv(tmp_path / "t.csv")
    assert read(tmp_path / "t.csv").set_aside == ("Unnamed: 0",)


def test_bins_keep_their_labels(chain, read):
    table = read(chain.assign(a=pd.cut(chain.a, [-9, -1, 1, 9])))
    assert table.columns[0].levels == ("(-9, -1]", "(-1, 1]", "(1, 9]")
