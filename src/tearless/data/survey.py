"""The first pass over a source: a seeded sample of its rows, and the range of each column."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.data.extent import Extent
from tearless.data.limits import MAX_LEVELS
from tearless.data.sources.block import Block, joined
from tearless.data.sources.source import Source

SAMPLE_ROWS = 50_000
_SAMPLE_CELLS = 2**25


class Survey(NamedTuple):
    sample: Block
    # `present`, `low` and `high` are of the numbers in all rows, and the rest of the sample's.
    extent: Extent
    worded: set[int]  # the columns with a word in any row


def sample_rows(n: int, width: int, seed: int) -> Ints | None:
    """The sorted positions of the sample, or None for all. How rows are chunked plays no part."""
    size = min(SAMPLE_ROWS, max(_SAMPLE_CELLS // width, 5000))
    return (
        None if n <= size else np.sort(np.random.default_rng(seed).choice(n, size, replace=False))
    )


def survey(source: Source, seed: int) -> Survey:
    chosen = sample_rows(source.n, len(source.names), seed)
    if chosen is None:
        sample = joined(list(source.each(_itself)))
        return Survey(sample, Extent.of(sample.numbers), set(sample.words))
    parts, worded = [], set[int]()
    present, low, high = (np.full(len(source.names), start) for start in (0.0, np.inf, -np.inf))
    for part, (counts, lows, highs), words in source.each(partial(_look, chosen)):
        parts.append(part)
        present, low, high = present + counts, np.minimum(low, lows), np.maximum(high, highs)
        worded |= words
    sample = joined(parts)
    return Survey(
        sample, Extent.of(sample.numbers)._replace(present=present, low=low, high=high), worded
    )


def tallies(source: Source, sample: Block, columns: Sequence[int]) -> dict[int, Counter[str]]:
    """How often each level of these columns occurs in all rows. Counting stops past the limit."""
    if sample.size == source.n or not columns:
        return _tally(columns, sample)
    totals = {j: Counter[str]() for j in columns}
    for counts in source.each(partial(_tally, columns)):
        for j, total in totals.items():
            if len(total) <= MAX_LEVELS:
                total.update(counts[j])
    return totals


def _itself(block: Block) -> Block:
    return block


def _look(chosen: Ints, block: Block) -> tuple[Block, tuple[Floats, ...], set[int]]:
    first, last = chosen.searchsorted([block.start, block.start + block.size])
    part = block.take(chosen[first:last] - block.start)
    return part, Extent.of(block.numbers)[:3], set(block.words)


def _tally(columns: Sequence[int], block: Block) -> dict[int, Counter[str]]:
    return {j: block.labelled(j).tally() for j in columns}
