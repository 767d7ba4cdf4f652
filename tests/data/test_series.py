import numpy as np
import pandas as pd
import pytest

from tearless import InputError


@pytest.fixture
def runs(rng):
    """Two runs, the second with a gap. The whole part of x tells a row's run and time."""
    t = np.array([0, 1, 2, 3, 4, 0, 1, 2, 5, 6, 7])
    run = np.repeat(["p", "q"], [5, 6])
    return pd.DataFrame({"run": run, "t": t, "x": 100 * (run == "q") + t + rng.random(11) / 2})


HISTORIES = [[2, 1, 0], [3, 2, 1], [4, 3, 2], [102, 101, 100], [107, 106, 105]]


def test_lagged_copies_follow_the_columns(chain, read):
    table = read(chain, lags=2)
    expected = pd.concat([chain.shift(k) for k in range(3)], axis=1).dropna()
    np.testing.assert_array_equal(table.rows, expected)
    np.testing.assert_allclose(table.moments.C, expected.cov(ddof=0))
    assert (table.moments.d, table.moments.m, table.moments.n) == (3, 9, 998)


@pytest.mark.parametrize(
    "clock",
    [
        lambda t: t,
        lambda t: 0.1 * t + 0.004 * (t % 3),
        lambda t: pd.date_range("2024-01-31", periods=8, freq="ME")[t],
        lambda t: pd.date_range("2024-03-29", periods=8, tz="Europe/Berlin")[t],
        lambda t: pd.date_range("2024-01-29", periods=8)[t].strftime("%d/%m/%Y"),
        lambda t: pd.date_range("2024-01-29", periods=8)[t].strftime("%m/%d/%y"),
        lambda t: pd.date_range("2024-01-29", periods=8)[t].strftime("%d %b %Y"),
        lambda t: pd.date_range("2024-01-29", periods=8)[t].strftime("%Y%m%d").astype(int),
        lambda t: pd.period_range("2024-10", periods=8, freq="M")[t],
        lambda t: pd.period_range("2024Q3", periods=8, freq="Q")[t],
    ],
)
def test_lags_cross_no_series_and_no_gap(clock, runs, read):
    shuffled = runs.assign(t=clock(runs.t.to_numpy())).sample(frac=1, random_state=1)
    for data in (shuffled, shuffled.set_index(["run", "t"])):
        table = read(data, lags=2, time="t", series="run")
        np.testing.assert_array_equal(np.floor(table.rows), HISTORIES)
        assert "2 series with 1 gap: 5 of 11 rows" in table.notices[0]


def test_series_may_take_turns(runs, read):
    table = read(runs.sort_values("t"), lags=4, series="run", drop=["t"])
    np.testing.assert_array_equal(np.floor(table.rows[:, 0]), [4, 106, 107])


def test_an_open_date_is_asked_for(runs, read):
    runs["t"] = [f"0{t + 1}/01/2024" for t in runs.t]
    with pytest.raises(InputError, match="day or the month first"):
        read(runs, lags=2, time="t", series="run")
    table = read(runs, lags=2, time="t", series="run", date_format="%d/%m/%Y")
    np.testing.assert_array_equal(np.floor(table.rows), HISTORIES)


@pytest.mark.parametrize(
    ("cell", "options", "message"),
    [
        (3, {"series": None, "drop": ["run"]}, "same time in rows 1 and 6. If the series differ"),
        (2, {}, "same time in rows 3 and 4"),
        (None, {}, "Column 't', row 4, is empty"),
        ("soon", {}, "row 4, holds 'soon'"),
        (3, {"lags": 5}, "the longest has 5"),
        (3, {"time": "T"}, "Unknown column 'T'"),
    ],
)
def test_a_broken_layout_is_named(cell, options, message, runs, read):
    runs = runs.astype({"t": object})
    runs.loc[3, "t"] = cell
    with pytest.raises(InputError, match=message):
        read(runs, **{"lags": 1, "time": "t", "series": "run"} | options)
