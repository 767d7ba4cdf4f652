"""Each row's group, condition and weight stay with it."""

import numpy as np
import pandas as pd
import pytest

from tearless import InputError
from tearless.io.tables.reading import read_table
from tearless.options import ReadOptions
from tearless.table.table import permuted, resampled


def runs(n=300):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(n, 2)), columns=["a", "b"])
    return frame.assign(row=np.arange(n) % 7 + 0.5, run=[f"r{k % 7}" for k in range(n)])


@pytest.mark.parametrize("lags", [0, 2])
def test_the_condition_follows_its_row(lags):
    table = read_table(runs(), ReadOptions(condition="run", lags=lags))
    assert table.names == ["a", "b", "row"]
    assert table.context.conditions == tuple(f"r{k}" for k in range(7))
    table = resampled(permuted(table, np.array([2, 0])), np.array([5, 5, 40, 9, 100]))
    assert (table.context.condition == table.rows[:, 0] - 0.5).all()


def test_an_extreme_condition_is_not_wild_but_a_slip_is():
    frame = runs()
    frame.loc[:3, "run"], frame.loc[:3, "a"], frame.loc[50, "b"] = "shock", 999.0, 1e4
    blanks = np.isnan(read_table(frame, ReadOptions(condition="run")).rows).sum(axis=0)
    assert blanks.tolist() == [0, 1, 0]


def test_a_bad_weight_and_a_missing_group_are_named():
    with pytest.raises(InputError, match="'a', row 2, holds no weight"):
        read_table(runs().assign(a=[1, -1, 1] * 100), ReadOptions(sampling_weights="a"))
    with pytest.raises(InputError, match="'run', row 3, is empty"):
        read_table(runs().assign(run=["x", "y", None] * 100), ReadOptions(group="run"))
