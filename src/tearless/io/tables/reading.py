"""From whatever the user has to a typed table: survey, type, encode, and take the moments."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tearless.arrays import Floats
from tearless.dag.column import Column
from tearless.errors import InputError
from tearless.io.sources import open_source
from tearless.io.sources.source import Source
from tearless.io.sources.spelling import Spelling
from tearless.io.tables import notices
from tearless.io.tables.codes import refuse_codes
from tearless.io.tables.copies import find_copies
from tearless.io.tables.covariance import from_covariance, is_covariance
from tearless.io.tables.encoding import Encoder
from tearless.io.tables.gathering import every_row, gather
from tearless.io.tables.kinds import Typed, infer
from tearless.io.tables.limits import check_size
from tearless.io.tables.plain import plain_table
from tearless.io.tables.survey import Survey, survey
from tearless.io.tables.treatment import fence, sorted_values, take_ranks
from tearless.monitor import Monitor
from tearless.options import ReadOptions
from tearless.table.table import Preprocessing, Table, permuted
from tearless.wording import counted, listed


def read_table(
    data: Any,
    options: ReadOptions,
    *,
    seed: int = 0,
    keep_rows: bool = False,
    as_published: bool = False,
    client: Any = None,
    monitor: Monitor | None = None,
) -> Table:
    """Read a path, "-" for standard input, a 2-D array, or a pandas, polars or Dask frame.

    `keep_rows` keeps all rows rather than a sample drawn with `seed`. `as_published` takes wild
    values as they are, and keeps every column of a numeric array. A Dask `client` reads the parts
    of a Dask frame or of a Parquet folder on its workers.
    """
    monitor = monitor or Monitor()
    whole = replace(options, columns=None, drop=None) if options.sample_size else options
    source = _opened(data, whole, client, monitor, least=0 if options.sample_size else 2)
    if options.sample_size or source.sample_size is not None:
        return from_covariance(source, options, keep_rows)
    if as_published and (plain := plain_table(source, options)):
        return plain
    found = survey(source, seed)
    if is_covariance(found.sample):
        raise InputError(
            "The table is a covariance or correlation matrix. Say in `sample_size` how many rows "
            "it was computed from."
        )
    keys = [str(key) for key in (options.time, options.series) if key is not None]
    keep_all = as_published and source.bare
    typed = infer(source, found, options, keys, keep_all)
    told = source.notices + [
        notices.set_aside(source.names[j], typed.aside[j]) for j in typed.aside
    ]
    if not typed.columns:
        raise InputError(" ".join(["The table has no column to learn from.", *told[:8]]))
    if keys and not options.lags:
        told.append(
            f"Set aside {listed(list(map(repr, keys)))}: without `lags`, time plays no part."
        )

    encoder = _encoder(source, found, typed, options, keep_rows)
    sample = encoder.plain(found.sample)
    preprocessing = Preprocessing()
    if options.transform == "rank":
        preprocessing = Preprocessing(scales=sorted_values(encoder, sample))
        take_ranks(encoder, preprocessing.scales)
    elif not (as_published or options.keep_wild):
        preprocessing = Preprocessing(blanks_wild=True)
        told += fence(encoder, sample, source, found.extent)
        refuse_codes(encoder, sample, found.extent)
    table = gather(source, found, encoder, sample, options, seed, keep_rows, monitor)
    _refuse_overflow(table, found, encoder)

    aside = [*source.left_out, *keys, *(source.names[j] for j in typed.aside)]
    if not keep_all and (copies := find_copies(table.moments, table.rows)):
        names = table.names
        told += [notices.copied(names[j], names[i]) for j, i in copies.items()]
        aside += [names[j] for j in copies]
        table = permuted(table, np.delete(np.arange(len(names)), list(copies)))
    told += [*table.notices, *notices.about_columns(table.columns, table.moments)]
    return replace(table, notices=tuple(told), set_aside=tuple(aside), preprocessing=preprocessing)


def encode(
    data: Any, columns: Sequence[Column], options: ReadOptions, preprocessing: Preprocessing
) -> Floats:
    """All rows of new data, with the columns, levels and preprocessing of a table that was fitted.

    The columns are found by name, or by position in an array that has just as many.
    """
    names = [column.name for column in columns]
    if isinstance(data, np.ndarray) and data.shape[1:] == (len(names),):
        data = dict(zip(names, data.T, strict=True))
    types: Any = {column.name: column.levels for column in columns if column.levels}
    options = replace(options, columns=names, drop=None, types=types, sample_size=None)
    source = _opened(data, options, None, Monitor(), least=1)
    found = survey(source, 0)
    position = {name: j for j, name in enumerate(source.names)}
    typed = Typed({position[column.name]: column for column in columns}, {})
    encoder = _encoder(source, found, typed, options, keep_rows=True)
    sample = encoder.plain(found.sample)
    take_ranks(encoder, preprocessing.scales)
    if preprocessing.blanks_wild:
        fence(encoder, sample, source, found.extent)
    return every_row(source, encoder, sample, options)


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
