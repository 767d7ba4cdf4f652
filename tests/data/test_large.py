"""Tables in chunks, in parts and on a cluster give what they give in memory."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from tearless import InputError


@pytest.fixture
def long(clinic, rng):
    frame = clinic.sample(7000, replace=True, random_state=0, ignore_index=True)
    frame["dose"] += rng.standard_normal(7000)
    frame["note"] = [f'line one of {k},\nand "two" of it' for k in range(7000)]
    frame.loc[6500, "site"] = "only late"
    frame.loc[5000, "dose"] = 1e6
    return frame


@pytest.fixture
def client():
    """Ends with its test, or `tracemalloc` would count what its threads allocate in later ones."""
    distributed = pytest.importorskip("distributed")
    settings = {
        "host": "127.0.0.1",
        "protocol": "tcp://",
        "dashboard_address": None,
        "processes": False,
    }
    with distributed.Client(n_workers=2, set_as_default=False, **settings) as client:
        yield client


def test_a_sample_leaves_the_moments_to_all_rows(long, read, request):
    whole = read(long)
    request.getfixturevalue("small_chunks")
    table = read(long)
    assert (len(table.rows), table.columns) == (500, whole.columns)
    assert table.notices == whole.notices
    np.testing.assert_allclose(table.moments.C, whole.moments.C, rtol=2e-3, atol=1e-3)
    np.testing.assert_array_equal(read(long, keep_rows=True).rows, whole.rows)
    assert not np.array_equal(read(long, seed=1).rows, table.rows, equal_nan=True)


@pytest.mark.parametrize("options", [{}, {"transform": "rank"}, {"lags": 2}, {"keep_rows": True}])
def test_files_in_chunks(options, long, read, same, small_chunks, tmp_path):
    long.to_csv(tmp_path / "t.csv", index=False)
    long.to_parquet(tmp_path / "t.parquet", row_group_size=900)
    expected = read(long, **options)
    same(read(tmp_path / "t.csv", **options), expected)
    same(read(tmp_path / "t.csv", n_jobs=1, **options), expected)
    same(read(tmp_path / "t.parquet", **options), expected)


def test_parts_on_a_cluster(long, read, same, small_chunks, client, tmp_path):
    frame = pytest.importorskip("dask.dataframe").from_pandas(long, npartitions=12)
    frame.to_parquet(tmp_path)
    expected = read(long)
    for data in (frame, tmp_path):
        here, there = read(data), read(data, client=client)
        same(there, expected)
        np.testing.assert_array_equal(here.moments.C, there.moments.C)
    with pytest.raises(InputError, match="never collected"):
        read(frame, client=client, keep_rows=True)
    with pytest.raises(InputError, match="Column 'dose', row 5001, is infinite"):
        read(frame.replace(1e6, np.inf), client=client)


def test_the_sample_is_the_rows_with_the_lowest_lots(long, read, request, tmp_path):
    long.to_csv(tmp_path / "t.csv", index=False)
    rows = read(long, keep_wild=True).rows
    request.getfixturevalue("small_chunks")
    lowest = np.sort(np.random.default_rng(3).random(7000).argsort()[:500])
    for data in (long, tmp_path / "t.csv"):
        np.testing.assert_allclose(read(data, seed=3, keep_wild=True).rows, rows[lowest])


def test_memory_does_not_grow_with_the_rows(read, rng, small_chunks, tmp_path):
    peaks = []
    for n in (10_000, 10_000, 200_000):  # The first also pays for imports.
        pd.DataFrame(rng.random((n, 10))).to_parquet(tmp_path / "t.parquet")
        tracemalloc.start()
        read(tmp_path / "t.parquet")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.1 * peaks[1]


def test_folders_name_columns(clinic, read, tmp_path):
    with pytest.raises(InputError, match="without Parquet"):
        read(tmp_path)
    clinic.to_parquet(tmp_path, partition_cols=["site"])
    assert read(tmp_path).columns[-1].levels == ("Zürich", "north", "south side")


def test_many_indicators_are_summed_in_slices(read, rng):
    frame = pd.DataFrame({"town": rng.integers(0, 40, 60_000), "x": rng.random(60_000)})
    table = read(frame, types={"town": "category"})
    indicators = frame[["town"]].to_numpy() == np.array(table.columns[0].levels[1:], int)
    expected = np.cov(np.column_stack([indicators, frame.x]).T, bias=True)
    np.testing.assert_allclose(table.moments.C, expected, atol=1e-12)


@pytest.mark.parametrize("late", [1.0, np.nan, 1e9])
def test_a_file_of_numbers_is_parsed_again_only_if_need_be(
    late, read, rng, same, request, tmp_path
):
    frame = pd.DataFrame(rng.standard_normal((5000, 3)) + 1000, columns=list("abc"))
    frame.loc[4000, "b"] = 1000 * late
    (tmp_path / "t.csv").write_text(frame.to_csv() + "The end\n")
    whole = read(frame)
    request.getfixturevalue("small_chunks")
    table = read(tmp_path / "t.csv")
    same(table, read(frame))
    np.testing.assert_allclose(table.moments.C, whole.moments.C, atol=1e-6)
    assert sum("line 5002 ('The end')" in notice for notice in table.notices) == 1
