"""From whatever the user has to a typed table: survey, type, encode, and take the moments."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import starmap
from typing import Any

import numpy as np

from tearless.arrays import Floats
from tearless.dag.column import Column
from tearless.errors import InputError
from tearless.io.sources import open_source
from tearless.io.sources.several import with_condition
from tearless.io.sources.source import Source, dummies_of
from tearless.io.sources.spelling import Spelling
from tearless.io.tables import notices, repairs
from tearless.io.tables.copies import find_copies
from tearless.io.tables.covariance import from_covariance, is_covariance
from tearless.io.tables.duplicates import without_duplicates
from tearless.io.tables.encoding import BLANK, Encoder
from tearless.io.tables.gathering import every_row, gather, refuse_remote
from tearless.io.tables.keys import (
    coded,
    expanded,
    followed_identifier,
    is_thinned,
    read_context,
    weighed,
)
from tearless.io.tables.kinds import Typed, infer
from tearless.io.tables.limits import check_size
from tearless.io.tables.outliers import blank_wild, refuse_codes, refuse_thousands
from tearless.io.tables.series import histories
from tearless.io.tables.survey import Survey, survey
from tearless.monitor import Monitor
from tearless.options import ReadOptions
from tearless.table.context import runs_of
from tearless.table.table import Preprocessing, Table, permuted
from tearless.wording import counted, listed


def read_table(
    data: Any,
    options: ReadOptions,
    *,
    seed: int = 0,
    keep_rows: bool = False,
    keep_copies: bool = False,
    as_published: bool = False,
    client: Any = None,
    monitor: Monitor | None = None,
) -> Table:
    """Read a path, "-" for standard input, a 2-D array, or a pandas, polars or Dask frame.

    `keep_rows` keeps all rows rather than a sample drawn with `seed`. `as_published` takes wild
    values as they are, and keeps every column of a numeric array. A Dask `client` reads the parts
    of a Dask frame or of a Parquet folder on its workers.
    """
    monitor, options = monitor or Monitor(), with_condition(data, options)
    whole = replace(options, columns=None, drop=None) if options.sample_size else options
    source = _opened(data, whole, client, monitor, least=0 if options.sample_size else 2)
    if options.sample_size or source.sample_size is not None:
        if options.key_columns and not (options.time or options.series):
            raise InputError(f"A matrix has no rows for {options.key_columns[0]!r} to describe.")
        return from_covariance(source, options, keep_rows)
    for name in options.weight_columns[:1]:
        refuse_remote(source, f"The use of {name!r}")
        source = expanded(source, options)
    found = survey(source, seed)
    if is_covariance(found.sample, source.names):
        raise InputError(
            "The table is a covariance or correlation matrix. Say in `sample_size` how many rows "
            "it was computed from."
        )
    keep_all = as_published and source.bare
    source, found, dummies = _repaired(source, found, options, seed)
    options = options if as_published else _with_evident_group(source, found, options)
    typed = infer(source, found, _typing(options, dummies), options.key_columns, keep_all)
    if not as_published and (merged := _merged_dummies(source, found, typed, options)):
        source, dummies = merged[0], dummies | merged[1]
        found = survey(source, seed)
        typed = infer(source, found, _typing(options, dummies), options.key_columns, keep_all)
    unusable = {source.names[j]: reason for j, reason in typed.aside.items()}
    told = [*source.notices, *starmap(notices.set_aside, unusable.items())]
    if not typed.columns:
        raise InputError(" ".join(["The table has no column to learn from.", *told[:8]]))

    keep_rows = _keys_need_all_rows(source, found, options) or keep_rows
    may_be_timed = not (as_published or options.independent)
    dates = [name for name in unusable if may_be_timed and unusable[name] == "timestamps"]
    context = read_context(source, found.sample, options, dates, keep_rows or bool(options.lags))
    repeats_count = as_published or options.keep_duplicates or options.lags or _row_keys(options)
    if options.lags == "auto":  # Their number is chosen later.
        options = replace(options, lags=0)
    elif options.lags and runs_of(context) is not None:
        options = replace(options, series=options.series or options.group)

    encoder = _encoder(source, found, typed, options, keep_rows)
    sample = encoder.plain(found.sample)
    steps, wild = _preprocess(encoder, sample, source, found, options, as_published)
    told += wild
    if not keep_all:
        told += notices.numbering(encoder.columns, encoder.positions, found, source.n)
    table = gather(source, found, encoder, sample, options, seed, keep_rows, monitor, context)
    _refuse_overflow(table, found, encoder)
    if options.sampling_weights is not None or is_thinned(source, options):
        table = weighed(table, source, options)

    table = replace(
        table,
        notices=(*told, *table.notices),
        set_aside=(*source.left_out, *options.key_columns, *dummies, *unusable),
        preprocessing=replace(steps, dummies=dummies),
    )
    table = table if keep_all or keep_copies else _without_copies(table)
    table = table if repeats_count else without_duplicates(table)
    about = notices.about_columns(table.columns, table.moments)
    return replace(table, notices=(*table.notices, *about))


def _with_evident_group(source: Source, found: Survey, options: ReadOptions) -> ReadOptions:
    """With an identifier that the columns follow as the `group`, unless the user has spoken."""
    settled = options.independent or options.group or options.series or source.remote
    if settled or not (name := followed_identifier(source, found.sample, options)):
        return options
    source.notices.append(
        f"{name!r} repeats, and the columns follow it, so it is taken for the `group`. "
        "To keep it as a variable, give it a type in `types`."
    )
    return replace(options, group=name)


def _merged_dummies(
    source: Source, found: Survey, typed: Typed, options: ReadOptions
) -> tuple[Source, dict[str, str]] | None:
    """With a category for each set of dummies that nobody named, and which each became part of."""
    given = {*map(str, () if options.columns is None else options.columns)}
    given.update(map(str, options.types or ()))
    open_ = {j: column for j, column in typed.columns.items() if column.name not in given}
    if not (groups := repairs.find_dummies(source.names, found.sample, open_)):
        return None
    members = {name: [source.names[j] for j in group] for name, group in groups.items()}
    source.notices += starmap(notices.merged, members.items())
    dummies = {member: name for name in members for member in members[name]}
    return repairs.with_categories(source, groups, ()), dummies


def _row_keys(options: ReadOptions) -> list[str]:
    """The key columns that say more of a row than its place in time."""
    return [
        key for key in options.key_columns if key not in map(str, (options.time, options.series))
    ]


def _keys_need_all_rows(source: Source, found: Survey, options: ReadOptions) -> bool:
    """A sample will do for rows that were expanded in full, or that carry their own history."""
    keys = options.key_columns
    if keys == [options.frequencies]:
        return is_thinned(source, options)
    needed = options.lags == "auto" or bool(_row_keys(options) if options.lags else keys)
    if needed and found.sample.size < source.n:
        refuse_remote(source, f"The use of {keys[0]!r}" if keys else "`lags`")
    return needed


def _preprocess(
    encoder: Encoder,
    sample: Floats,
    source: Source,
    found: Survey,
    options: ReadOptions,
    as_published: bool,
) -> tuple[Preprocessing, list[str]]:
    """Have the encoder take ranks, or blank wild values. Returns what it will do, and notices."""
    if options.decimal is None and not as_published:
        refuse_thousands(encoder, sample, found.extent)
    if options.transform == "rank":
        encoder.take_ranks(scales := encoder.scales(sample))
        return Preprocessing(scales=scales, series=options.series), []
    if as_published or options.keep_wild:
        return Preprocessing(series=options.series), []
    runs = None
    if options.condition is not None:
        runs = coded(found.sample, source.names.index(str(options.condition)), "")[0]
    told = blank_wild(encoder, sample, source, found.extent, runs)
    refuse_codes(encoder, sample, found.extent, runs)
    return Preprocessing(blanks_wild=True, series=options.series), told


def _without_copies(table: Table) -> Table:
    names, copies = table.names, find_copies(table.moments, table.rows)
    if not copies:
        return table
    return replace(
        permuted(table, np.delete(np.arange(len(names)), list(copies))),
        notices=(*table.notices, *(notices.copied(names[j], names[i]) for j, i in copies.items())),
        set_aside=(*table.set_aside, *(names[j] for j in copies)),
    )


def encode(
    data: Any, columns: Sequence[Column], options: ReadOptions, preprocessing: Preprocessing
) -> Floats:
    """All rows of new data, with the columns, levels and preprocessing of a table that was fitted.

    The columns are found by name, or by position in an array that has just as many.
    """
    names = [column.name for column in columns]
    if isinstance(data, np.ndarray) and data.shape[1:] == (len(names),):
        data = dict(zip(names, data.T, strict=True))
    types: Any = {column.name: column.levels or "continuous" for column in columns}
    options = replace(options, columns=names, drop=None, types=types, sample_size=None)
    options = replace(options, condition=None, group=None, frequencies=None, sampling_weights=None)
    options = replace(options, series=options.series or preprocessing.series)
    source = _opened(data, options, None, Monitor(), least=1)
    source, found, _ = _repaired(source, survey(source, 0), options, 0)
    position = {name: j for j, name in enumerate(source.names)}
    typed = Typed({position[column.name]: column for column in columns}, {})
    encoder = _encoder(source, found, typed, options, keep_rows=True)
    sample = encoder.plain(found.sample)
    encoder.take_ranks(preprocessing.scales)
    if preprocessing.blanks_wild:
        blank_wild(encoder, sample, source, found.extent)
    return every_row(source, encoder, sample, options)


def conditions_in(data: Any, options: ReadOptions) -> list[str]:
    """The condition of each row that `encode` gives."""
    options = with_condition(data, replace(options, columns=None, drop=None, types=None))
    source = _opened(data, options, None, Monitor(), least=1)
    codes, labels = coded(source.whole([options.condition]), 0, blank=BLANK)
    if options.lags:
        codes = codes[histories(replace(source, n=len(codes), counted=True), options)[0][:, 0]]
    return [labels[code] for code in codes.tolist()]


def names_in(data: Any, names: Sequence[str], options: ReadOptions) -> list[str]:
    """Those of the names that the data has columns for, be they dummies."""
    if isinstance(data, np.ndarray) and data.shape[1:] == (len(names),):
        return list(names)
    source = _opened(data, replace(options, columns=None, types=None), None, Monitor(), least=1)
    present = set(source.names)
    found = [name for name in names if name in present or dummies_of(name, source.names)]
    if not found:
        raise InputError(f"The data has none of the columns {listed(list(map(repr, names)))}.")
    return found


def states(
    data: Any,
    columns: Sequence[Column],
    options: ReadOptions,
    preprocessing: Preprocessing,
    wanted: Collection[int],
) -> tuple[list[int], Floats]:
    """Which `wanted` columns the data has, and those encoded, with a row for each of its rows.

    A row without a full history has NaN for its lagged cells.
    """
    names = [column.name for column in columns]
    if isinstance(data, np.ndarray) and data.shape[1:] == (len(names),):
        data = dict(zip(names, data.T, strict=True))
    found = names_in(data, names, options)
    present = [j for j in sorted(wanted) if names[j] in found] or [names.index(found[0])]
    rows = encode(data, [columns[j] for j in present], replace(options, lags=0), preprocessing)
    if not options.lags:
        return present, rows
    source = _opened(data, replace(options, columns=found, types=None), None, Monitor(), least=1)
    survey(source, 0)  # It counts the rows.
    index = histories(source, options)[0]
    past = np.full((len(rows), options.lags, rows.shape[1]), np.nan)
    past[index[:, 0]] = rows[index[:, 1:]]
    return present, np.hstack([rows, past.reshape(len(rows), -1)])


def _opened(data: Any, options: ReadOptions, client: Any, monitor: Monitor, least: int) -> Source:
    if options.time is not None and options.time == options.series:
        raise InputError("`time` and `series` must be different columns.")
    source = open_source(data, options, client, monitor)
    if source.counted and source.n < least:
        raise InputError(
            f"The table has {counted(source.n, 'row')} of data (n_samples={source.n}), "
            f"and needs at least {least}."
        )
    return source


def _repaired(
    source: Source, found: Survey, options: ReadOptions, seed: int
) -> tuple[Source, Survey, dict[str, str]]:
    """Take the units off numbers, and put together the chosen categories that come as dummies."""
    given, dummies = source, dict[str, str]()
    if found.sample.words:
        types = (options.types or {}).items()
        numeric = {str(name) for name, kind in types if str(kind) in ("continuous", "count")}
        spelling = Spelling.of(options, source.names)._replace(
            decimal=options.decimal or source.decimal
        )
        source = repairs.without_units(source, found.sample, spelling, numeric)
    wanted = [
        name
        for name in map(str, () if options.columns is None else options.columns)
        if name not in source.left_out
    ]
    if groups := repairs.named_dummies(source.names, found.sample, wanted):
        dummies = {source.names[j]: name for name, members in groups.items() for j in members}
        needed = {*wanted, *dummies, *options.key_columns}
        others = [j for j, name in enumerate(source.names) if name not in needed]
        source = repairs.with_categories(source, groups, others)
    return source, found if source is given else survey(source, seed), dummies


def _typing(options: ReadOptions, dummies: Mapping[str, str]) -> ReadOptions:
    """The options under which what was put together from dummies is a category."""
    if not dummies:
        return options
    return replace(
        options, types={**dict.fromkeys(dummies.values(), "category"), **(options.types or {})}
    )


def _encoder(
    source: Source, found: Survey, typed: Typed, options: ReadOptions, keep_rows: bool
) -> Encoder:
    extent = found.extent
    finite = extent.low.min() > -np.inf and extent.high.max() < np.inf
    columns, doubtful = tuple(typed.columns.values()), Spelling.of(options).doubtful
    encoder = Encoder(columns, list(typed.columns), source.unit, doubtful, finite)
    p = int(encoder.starts[-1]) * (options.lags + 1)
    check_size(p, source.n if keep_rows else found.sample.size)
    return encoder


def _refuse_overflow(table: Table, found: Survey, encoder: Encoder) -> None:
    variance = table.moments.C.diagonal()
    if variance.min() > 1e-306 and variance.max() < 1e307:
        return
    for column, j, k in zip(table.columns, encoder.positions, encoder.starts, strict=False):
        low, high = found.extent.low[j], found.extent.high[j]
        if not variance[k] < 1e307 or (variance[k] < 1e-306 and 0 < high - low < 1e-140):
            raise InputError(
                f"Column {column.name!r} runs from {low:g} to {high:g}, so its variance is beyond "
                "floating point. Rescale it."
            )
