"""The columns that say of each row where and when it arose, and how much it counts."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.errors import InputError
from tearless.io.sources.block import Block
from tearless.io.sources.source import Source
from tearless.io.sources.spelling import is_key
from tearless.io.tables import identifiers
from tearless.io.tables.encoding import BLANK
from tearless.io.tables.series import in_steps, read_times, refuse_empty
from tearless.options import ReadOptions
from tearless.table.context import FEWEST_GROUPS, Context
from tearless.table.panels import block_rows
from tearless.table.table import Table
from tearless.table.weights import effective_size, moments_of

_MOST_CELLS = 2**24  # of a table that is expanded in full
_THINNED_ROWS = 100_000
_MANY_UNITS = 30  # Fewer do well as a category.
_UNIT = re.compile(
    r"(?:firm|company|school|subject|patient|participant|respondent|person|individual|household"
    r"|clinic|hospital)(?:[\W_]*(?:no|nr|number|code|name))?",
    re.IGNORECASE,
)


def expanded(source: Source, options: ReadOptions) -> Source:
    """The source with each row as often as it occurred, and without those of weight 0.

    Where that would be too many, the copies are fewer and each keeps a frequency above 1.
    """
    block = source.whole()
    copies, numbers = np.ones(block.size), block.numbers
    if options.sampling_weights is not None:
        copies *= _weights(source, block, options.sampling_weights) > 0
    if options.frequencies is not None:
        name = options.frequencies
        if options.lags or options.time is not None or options.series is not None:
            raise InputError("Rows with `frequencies` have no order, so they form no time series.")
        counts = _weights(source, block, name) * copies
        if (parted := counts % 1 > 0).any():
            raise InputError(
                f"Column {name!r}, {source.unit} {block.places[parted.argmax()]}, is no whole "
                "number. If these are a survey's weights, give them as `sampling_weights`."
            )
        fits = counts.sum() * len(source.names) <= _MOST_CELLS
        copies = counts if fits else np.ceil(counts * min(_THINNED_ROWS / counts.sum(), 1))
        numbers = numbers.copy()
        numbers[:, source.names.index(str(name))] = counts / copies.clip(1)
    if copies.sum() < 2:
        raise InputError("The weights leave fewer than 2 rows.")
    rows = np.arange(block.size).repeat(copies.astype(np.int64))
    each = partial(_over_copies, block._replace(numbers=numbers), rows)
    return replace(source, n=len(rows), each=each, counted=True)


def is_thinned(source: Source, options: ReadOptions) -> bool:
    """Whether the rows of an expanded source still have frequencies."""
    name = options.frequencies
    return name is not None and bool(source.whole([name]).numbers.max() > 1)


def followed_identifier(source: Source, sample: Block, options: ReadOptions) -> str | None:
    """The name of an identifier that repeats, and that another column clearly follows."""
    chosen = {*map(str, options.columns or ()), *map(str, options.types or ())}
    taken, best, found = chosen | set(options.key_columns), 0.0, None
    keys = [j for j, name in enumerate(source.names) if is_key(name) or _UNIT.fullmatch(name)]
    keys += [j for j in sample.words if j not in keys and _is_a_panels_unit(sample, j)]
    for j in (j for j in keys if source.names[j] not in taken):
        codes, labels = coded(sample, j)
        if codes.min() < 0 or not FEWEST_GROUPS <= len(labels) <= sample.size / 1.8:
            continue
        # A `school` of numbers may count years. Labels stand together, or are about equally common.
        sizes, numbered = np.bincount(codes), j not in sample.words and not is_key(source.names[j])
        laid_out = np.count_nonzero(np.diff(codes)) < len(labels) or sizes.std() < sizes.mean() / 3
        if (sample.numbers[:, j] % 1 > 0).any() or (numbered and not laid_out):
            continue
        others = [k for k, name in enumerate(source.names) if name not in options.key_columns]
        clarity = [_clarity(codes, sample, k) for k in others if k not in keys]
        if max(clarity, default=0) > max(best, 5):
            best, found = max(clarity), source.names[j]
    return found


def read_context(
    source: Source, sample: Block, options: ReadOptions, dates: list[str], whole: bool
) -> Context:
    """Of all rows if `whole`, or else of the sample. `dates` may tell the time, if nothing does."""

    def column(name: str) -> Block:
        if whole and sample.size < source.n:
            return source.whole([name])
        return sample.only([source.names.index(str(name))])

    def members(name: str | None, of: str) -> Ints | None:
        if name is None:
            return None
        refuse_empty(block := column(name), 0, name, source.unit, of)
        codes, _ = coded(block, 0)
        return codes if codes.any() else None

    series = members(options.series, "series")
    grouped_by = options.series if options.group is None else options.group
    context = Context(
        group=series if options.group is None else members(options.group, "group"),
        series=series,
        grouped_by=str(grouped_by),
        in_time=bool(options.lags) or options.time is not None or options.series is not None,
    )
    if options.condition is not None:
        condition, labels = coded(column(options.condition), 0, blank=BLANK)
        context = replace(context, condition=condition, conditions=tuple(labels))
    for name in options.frequencies, options.sampling_weights:
        weight = np.ones(1) if name is None else column(name).numbers[:, 0]
        if np.ptp(weight) > 0 or (name == options.frequencies and weight[0] > 1):
            before = 1.0 if context.weight is None else context.weight
            context = replace(context, weight=before * weight / weight.max())

    if options.time is not None:
        time, dated = read_times(column(options.time), source.unit, options)
        return _timed(context, time, dated)
    for name in dates[:1]:
        with suppress(InputError):  # Nobody said that it is the time.
            time, dated = read_times(column(name), source.unit, replace(options, time=name))
            if not context.in_time or (np.diff(time) > 0).all():
                return _timed(context, time, dated)
    if options.lags:  # Some rows will serve only as history, so the others are counted now.
        runs = context.group if series is None else series
        runs = np.zeros(source.n, np.int64) if runs is None else runs
        order = runs.argsort(kind="stable")
        return replace(context, time=1.0 * (order.argsort() - runs[order].searchsorted(runs)))
    if sample.size < source.n and not whole and series is None:
        return replace(context, time=sample.places.astype(float))
    return context


def weighed(table: Table, source: Source, options: ReadOptions) -> Table:
    """With the moments of its rows under their weights, and as many rows as these are worth."""
    n, weight = float(len(table.rows)), table.context.weight
    if options.frequencies is not None:
        counts = source.whole([options.frequencies]).numbers[:, 0]
        n = float(counts.sum())
        if options.sampling_weights is not None and weight is not None:
            n = float(weight.sum() ** 2 / (weight**2 / counts).sum())
    elif weight is not None:
        n = max(effective_size(weight), 2.0)
    return replace(table, moments=moments_of(table.rows, weight, table.moments, n))


def coded(block: Block, j: int, blank: str | None = None) -> tuple[Ints, list[str]]:
    """Each cell's position among the labels, which come in order of first appearance.

    An empty cell has the label `blank`, or else the position -1.
    """
    codes, words = block.labelled(j)
    used, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    spelt = [words[code] if code >= 0 else blank for code in used.tolist()]
    labels = [*dict.fromkeys(word for k in first.argsort() if (word := spelt[k]) is not None)]
    place = {None: -1} | {word: k for k, word in enumerate(labels)}
    return np.array([place[word] for word in spelt])[inverse], labels


def _timed(context: Context, time: Floats, dated: bool) -> Context:
    steps, step = in_steps(time, context.series if context.series is not None else context.group)
    return replace(context, time=steps, step=step * dated)


def _is_a_panels_unit(sample: Block, j: int) -> bool:
    """Whether many words each fill one run of rows, and the runs are about equally long."""
    codes, labels = sample.words[j]
    if len(labels) < _MANY_UNITS or np.count_nonzero(np.diff(codes)) >= len(labels):
        return False
    sizes = np.bincount(coded(sample, j, "")[0])
    kind = identifiers.in_words("", sample.words[j].tally())
    return bool(
        len(sizes) >= _MANY_UNITS and sizes.std() < sizes.mean() / 3 and kind != "timestamps"
    )


def _clarity(group: Ints, sample: Block, j: int) -> float:
    """The z of column j's differences between the groups, or 0 if they are slight."""
    x = sample.numbers[:, j]
    if j in sample.words and np.isnan(x).all():
        codes = coded(sample, j)[0]
        x = np.where(codes < 0, np.nan, codes == np.bincount(codes.clip(0)).argmax())
    group, x = group[np.isfinite(x)], x[np.isfinite(x)]
    sizes = np.bincount(group)
    between, within = np.count_nonzero(sizes) - 1, len(x) - np.count_nonzero(sizes)
    if min(between, within) < 1 or x.min() == x.max():
        return 0.0
    x = np.sort(x).searchsorted(x).astype(float)  # Ranks, as one wild value would decide.
    x -= x.mean()
    explained = (np.bincount(group, x) ** 2 / sizes.clip(1)).sum()
    F = explained / between / max((x @ x - explained) / within, 1e-9)
    # Paulson's normal approximation. The groups must also explain a twentieth beyond chance.
    a, b, root = 2 / 9 / between, 2 / 9 / within, F ** (1 / 3)
    z = ((1 - b) * root - (1 - a)) / np.sqrt(a + b * root**2)
    return float(z) if (F - 1) * between > len(x) / 20 else 0.0


def _weights(source: Source, block: Block, name: str) -> Floats:
    w = block.numbers[:, source.names.index(str(name))]
    if (bad := ~(np.isfinite(w) & (w >= 0))).any():
        raise InputError(
            f"Column {name!r}, {source.unit} {block.places[bad.argmax()]}, holds no weight: it "
            "must be a number of at least 0."
        )
    return w


def _over_copies(block: Block, rows: Ints, function: Callable[[Block], Any]) -> Iterator[Any]:
    step = block_rows(block.numbers.shape[1])
    for top in range(0, len(rows), step):
        yield function(block.take(rows[top : top + step])._replace(start=top))
