"""Levels keep the labels and the order that the user gave them."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tearless.io.tables.reading import encode
from tearless.options import ReadOptions


def as_csv(frame):
    return io.StringIO(frame.to_csv(index=False))


@pytest.mark.parametrize(
    "levels", [("No", "Yes"), (False, True), ("F", "M"), ("placebo", "drug"), ("a", "B")]
)
@pytest.mark.parametrize("share", [0.48, 0.52])
def test_two_levels_have_one_order_whichever_is_commoner(levels, share, read):
    second = np.arange(100) < 100 * share
    frame = pd.DataFrame({"arm": np.array(levels)[1 * second]})
    for table in (read(frame), read(as_csv(frame), header=True)):
        assert table.columns[0].levels == tuple(map(str, levels))
        np.testing.assert_array_equal(table.rows[:, 0], second)


def test_a_yes_in_another_case_is_the_same_level(read):
    table = read({"ill": ["Yes", "No", "yes", "Yes", "NO", "No"]})
    assert table.columns[0].levels == ("No", "Yes")
    assert table.rows[:, 0].tolist() == [1, 0, 1, 1, 0, 0]


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize(
    "levels", [["drug", "placebo"], ["NA", "EU", "None", "-"], ["02", "1.10", "1.1"], [1, 2, 3]]
)
def test_declared_levels_survive(levels, ordered, read, rng, tmp_path):
    codes = rng.integers(len(levels), size=90)
    frame = pd.DataFrame({"k": pd.Categorical.from_codes(codes, levels, ordered)})
    frame.to_parquet(tmp_path / "t.parquet")
    kind = "ordinal" if ordered else "category" if len(levels) > 2 else "binary"
    for data in (frame, pa.table(frame), tmp_path / "t.parquet", tmp_path):
        table = read(data)
        assert table.columns[0][1:4] == (kind, tuple(map(str, levels)), 0)
        np.testing.assert_array_equal(table.rows[:, -1] == table.rows.max(), codes == codes.max())
    again = encode(as_csv(frame), table.columns, ReadOptions(header=True), table.preprocessing)
    np.testing.assert_array_equal(again, table.rows)


def test_an_unbreakable_space_makes_no_other_level(read):
    assert read({"k": ["a b", "a\xa0b", "c"] * 9}).columns[0].levels == ("a b", "c")


def test_an_order_that_parquet_does_not_keep_is_asked_for(read, tmp_path):
    pd.DataFrame({"k": pd.Categorical([1, 2, 3] * 9, [3, 2, 1], True)}).to_parquet(tmp_path / "t")
    assert "keeps no order for the levels of 'k'" in read(tmp_path / "t").notices[0]
    assert read(tmp_path / "t", types={"k": [3, 2, 1]}).rows[:3, 0].tolist() == [2, 1, 0]


def test_codes_that_are_made_a_category_keep_their_zeros(read):
    text = "zip,x\n" + "".join(f"{code},{k}\n" for k, code in enumerate(["010", "002", "300"] * 5))
    table = read(io.StringIO(text), types={"zip": "category"})
    assert table.columns[0].levels == ("002", "010", "300")
    as_numbers = pd.read_csv(io.StringIO(text))
    again = encode(as_numbers, table.columns, ReadOptions(), table.preprocessing)
    np.testing.assert_array_equal(again, table.rows)


def test_polars_categories_through_arrow(clinic, read, same):
    frame = pl.from_pandas(clinic).with_columns(pl.col("site").cast(pl.Categorical))
    same(read(pa.table(frame)), read(clinic))


def test_long_numbers_that_are_labels_stay_apart(read, rng):
    frame = pd.DataFrame({"site_id": 2**60 + np.arange(60) // 20, "x": rng.random(60)})
    unsigned = frame.astype({"site_id": np.uint64}).assign(k=rng.integers(9, size=60))
    for data in (lambda: frame, lambda: as_csv(frame), lambda: unsigned):
        assert read(data()).columns[0].levels == tuple(str(2**60 + k) for k in range(3))
        assert "3 series" in read(data(), lags=1, series="site_id").notices[0]
