"""Time series: which earlier rows are the lagged copies of each row."""

import warnings
from typing import Any

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.errors import InputError
from tearless.io.sources.block import Block
from tearless.io.sources.source import Source
from tearless.options import ReadOptions
from tearless.wording import counted, quoted


def histories(source: Source, options: ReadOptions) -> tuple[Ints, str]:
    """For each row with a full history, its position and its predecessors'; and a notice.

    They come by series and then by time.
    """
    lags = options.lags
    given = [str(key) for key in (options.time, options.series) if key is not None]
    keys = source.whole(given)
    for k, name in enumerate(given):
        refuse_empty(keys, k, name, source.unit)
    series = np.zeros(source.n, np.int64)
    if options.series is not None:
        codes, labels = keys.labelled(len(given) - 1)
        series = np.unique(labels, return_inverse=True)[1][codes]
    time = keys.places * 1.0 if options.time is None else read_times(keys, source.unit, options)[0]

    order = np.lexsort((time, series))
    within, steps = np.diff(series[order]) == 0, np.diff(time[order])
    if (twice := within & (steps == 0)).any():
        a, b = keys.places[order[twice.argmax() :][:2]]
        hint = "" if options.series is not None else " If the series differ, give `series`."
        raise InputError(
            f"Column {given[0]!r} has the same time in {source.unit}s {a} and {b}.{hint}"
        )
    # The rows of several series may take turns, so without times only one series has gaps.
    linked = within & (_one_step(steps, within) | (options.time is None and bool(given)))
    starts = np.flatnonzero(np.append(True, ~linked))
    depth = np.arange(source.n) - starts.repeat(np.diff(starts, append=source.n))
    ends = (depth >= lags).nonzero()[0]

    gaps = int((within & ~linked).sum())
    layout = f"{len(starts) - gaps:,} series with {counted(gaps, 'gap')}"
    if len(ends) < 2:
        raise InputError(
            f"lags={lags} needs runs of over {lags} consecutive rows, but the longest has "
            f"{depth.max() + 1} ({layout})."
        )
    notice = f"{layout}: {len(ends):,} of {source.n:,} rows have a full history."
    if options.time is None:
        notice += " Rows are taken to be in time order, one step apart; `time` would check that."
    return order[ends[:, None] - np.arange(lags + 1)], notice


def refuse_empty(keys: Block, k: int, name: str, unit: str, among: str = "series") -> None:
    empty = np.isnan(keys.numbers[:, k]) & (keys.words[k].codes < 0 if k in keys.words else True)
    if empty.any():
        raise InputError(
            f"Column {name!r}, {unit} {keys.places[empty.argmax()]}, is empty, so the "
            f"row has no place in a {among}."
        )


def _one_step(steps: Floats, within: Bools) -> Bools:
    """Which intervals are the usual one, give or take a clock's jitter or a month's length."""
    if not within.any():
        return within
    usual = np.quantile(steps[within], 0.25, method="lower")
    return abs(steps - usual) < usual / 2


def in_steps(time: Floats, series: Ints | None) -> tuple[Floats, float]:
    """The times in usual intervals, whole if the clock is about regular; and that interval."""
    distinct, which = np.unique(time, return_inverse=True)
    order = time.argsort() if series is None else np.lexsort((time, series))
    steps = np.diff(time[order])
    within = (steps > 0) & (True if series is None else np.diff(series[order]) == 0)
    if not within.any():
        return which.astype(float), 0.0
    usual = float(steps[within & _one_step(steps, within)].mean())
    gaps = np.diff(distinct) / usual
    if (gaps > 0.5).all() and np.median(abs(gaps - np.rint(gaps))) < 0.1:
        gaps = np.rint(gaps)
    return np.append(0, gaps.cumsum())[which], usual


def read_times(keys: Block, unit: str, options: ReadOptions) -> tuple[Floats, bool]:
    """The first column as numbers, its own or the seconds of its dates; and whether it is dates."""
    numbers = keys.numbers[:, 0]
    refuse_empty(keys, 0, str(options.time), unit)
    if 0 not in keys.words and options.date_format is None:
        if np.isinf(numbers).any():
            raise InputError(f"Column {options.time!r} holds an infinite time.")
        # Dates such as 20240131 would have a gap after every month.
        if not (numbers.min() > 1800_00_00 and numbers.max() < 2200_00_00):
            return numbers, False
        codes, labels = keys.labelled(0)
        seconds = _seconds(labels, "%Y%m%d")
        return (numbers, False) if np.isnan(seconds).any() else (seconds[codes], True)

    codes, labels = keys.labelled(0)
    formats = [options.date_format] if options.date_format else _likely_formats(labels[codes[0]])
    readings = {form: _seconds(labels, form)[codes] for form in formats}
    best, *others = sorted(readings, key=lambda form: np.isnan(readings[form]).sum())
    failed = np.isnan(readings[best])
    if failed.any():
        worded = failed & np.isnan(numbers)
        row = worded.argmax() if worded.any() else failed.argmax()
        cell = quoted(labels[codes[row]])
        raise InputError(
            f"Column {options.time!r}, {unit} {keys.places[row]}, holds {cell}, "
            "which cannot be read as a time. Correct it, or give `date_format`."
        )
    for form in others:
        differs = readings[form] != readings[best]
        if differs.any() and not np.isnan(readings[form]).any():
            raise InputError(
                f"In column {options.time!r}, {quoted(labels[codes[differs.argmax()]])} may have "
                f"the day or the month first. Give `date_format`: {best!r} or {form!r}."
            )
    return readings[best], True


def _likely_formats(date: str) -> list[str]:
    from pandas.tseries.api import guess_datetime_format

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas warns when a date overrules `dayfirst`.
        guesses = [guess_datetime_format(date, dayfirst=first) for first in (False, True)]
    # No calendar puts the day between the year and the month.
    likely = [form for form in guesses if form and not form.startswith(("%Y-%d", "%Y/%d", "%Y.%d"))]
    short = [f"%{a}{mark}%{b}{mark}%y" for mark in "/.-" for a, b in ("md", "dm")]
    return [*(likely or [*short, "%H:%M:%S", "%H:%M:%S.%f", "%H:%M"]), "ISO8601"]


def _seconds(labels: list[str], form: str) -> Floats:
    """Seconds since the earliest date, and NaN for what is not a date of this form."""
    import pandas as pd

    try:
        dates: Any = pd.to_datetime(labels, format=form, errors="coerce", utc=True)
    except ValueError as error:
        raise InputError(f"`date_format` {form!r} is not valid: {error}") from None
    return np.asarray((dates - dates[dates.argmin() if dates.notna().any() else 0]).total_seconds())
