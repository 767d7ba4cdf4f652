"""The last passes over a source, which leave its moments and the rows that are kept."""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.errors import InputError
from tearless.io.sources.block import Block
from tearless.io.sources.source import Source
from tearless.io.tables.encoding import Encoder, starts_of
from tearless.io.tables.series import histories
from tearless.io.tables.survey import Survey, sample_size
from tearless.monitor import Monitor
from tearless.options import ReadOptions
from tearless.table.context import Context
from tearless.table.missing import RowPass, estimate
from tearless.table.moments import Moments
from tearless.table.panels import block_rows
from tearless.table.scatter import Scatter
from tearless.table.table import Table

_IN_MEMORY = 2**25  # cells of a time series, beyond which they wait in a file


def gather(
    source: Source,
    found: Survey,
    encoder: Encoder,
    sample: Floats,
    options: ReadOptions,
    seed: int,
    keep_rows: bool,
    monitor: Monitor,
    context: Context,
) -> Table:
    """`sample` is the survey's, encoded. The `context` is the sample's too, or else that of all
    rows where these are kept or lagged."""
    columns, lags = tuple(encoder.columns), options.lags
    rows, sampled = encoder.treated(sample), len(sample) < source.n
    if sampled and (lags or keep_rows):
        refuse_remote(source, "`lags`" if lags else "A bootstrap, or this method or loss,")
    starts, told = starts_of(columns, lags) if lags else encoder.starts, []
    whole: RowPass | None = None
    if lags:
        index, notice = histories(source, options)
        told.append(notice)
        base = _collected(source, encoder, spill=True) if sampled else rows
        chosen = index
        if len(index) > (size := sample_size(int(starts[-1]))):
            chosen = index[np.sort(np.random.default_rng(seed).choice(len(index), size, False))]
            whole = partial(_over_histories, base, index)
        rows, context = _lagged(base, chosen), context.take((index if keep_rows else chosen)[:, 0])
    elif sampled:
        whole = partial(_over_blocks, source, encoder)

    known = None
    if found.scatter and encoder.selects and encoder.finite and not lags:
        known = _from_survey(found.scatter, encoder.positions)
    moments = known or estimate(
        rows,
        starts,
        starts[1 : len(columns) + 1] - starts[: len(columns)],
        extent=found.extent if rows is found.sample.numbers and not sampled else None,
        whole=whole,
        complete=not encoder.fences and not any(c.missing for c in columns),
        monitor=monitor,
    )
    if keep_rows and whole:
        rows = _lagged(base, index) if lags else _collected(source, encoder, spill=False)
    return Table(columns, moments, rows, lags, tuple(told), context=context)


def every_row(source: Source, encoder: Encoder, sample: Floats, options: ReadOptions) -> Floats:
    """All encoded rows, with their lagged copies. `sample` is the survey's, encoded."""
    if len(sample) < source.n:
        refuse_remote(source, "A score")
        rows = _collected(source, encoder, spill=False)
    else:
        rows = encoder.treated(sample)
    return _lagged(rows, histories(source, options)[0]) if options.lags else rows


def _from_survey(scatter: Scatter, columns: list[int]) -> Moments | None:
    """The moments that spare a second pass, unless extreme units have cost them their digits."""
    mean, d = scatter.mean[columns], len(columns)
    C = scatter.S[np.ix_(columns, columns)] / scatter.n
    if (1e-6 * abs(mean) + 1e-100 < np.sqrt(C.diagonal().clip(0))).all() and C.trace() < 1e200:
        return Moments(scatter.n, mean, C, np.arange(d + 1), np.ones(d, np.int64))
    return None


def refuse_remote(source: Source, purpose: str) -> None:
    if source.remote:
        raise InputError(
            f"{purpose} needs all {source.n:,} rows on one machine, and a table on a cluster is "
            "never collected. Pass a pandas DataFrame, or a path without a client."
        )


def _collected(source: Source, encoder: Encoder, spill: bool) -> Floats:
    shape = source.n, int(encoder.starts[-1])
    rows: Floats
    if spill and shape[0] * shape[1] > _IN_MEMORY:
        with TemporaryFile() as file:
            rows = np.asarray(np.memmap(file, np.float64, "w+", shape=shape))
    else:
        rows = np.empty(shape)
    top = 0
    for part in source.each(encoder):
        rows[top : top + len(part)] = part
        top += len(part)
    return rows


def _lagged(base: Floats, index: Ints) -> Floats:
    return base[index].reshape(len(index), -1)


def _over_histories(base: Floats, index: Ints, function: Callable[[Floats], Any]) -> Iterator[Any]:
    step = block_rows(base.shape[1] * index.shape[1])
    return (function(_lagged(base, index[top : top + step])) for top in range(0, len(index), step))


def _over_blocks(
    source: Source, encoder: Encoder, function: Callable[[Floats], Any]
) -> Iterator[Any]:
    return iter(source.each(partial(_encoded, encoder, function)))


def _encoded(encoder: Encoder, function: Callable[[Floats], Any], block: Block) -> Any:
    """The function's sums over a block, in slices, as indicators can make it far wider."""
    step = block_rows(int(encoder.starts[-1]))
    if block.size <= 4 * step:
        return function(encoder(block))
    slices = (block.take(slice(top, top + step)) for top in range(0, block.size, step))
    return reduce(lambda a, b: a.plus(b), (function(encoder(part)) for part in slices))
