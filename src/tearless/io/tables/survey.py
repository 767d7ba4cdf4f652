"""The first pass over a source: a seeded sample of its rows, and the range of each column."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from tearless.arrays import Floats
from tearless.io.sources.block import Block, joined
from tearless.io.sources.source import Source
from tearless.io.tables.limits import MAX_LEVELS
from tearless.io.tables.reservoir import Reservoir
from tearless.table.extent import Extent
from tearless.table.moments import Moments

SAMPLE_ROWS = 50_000
_SAMPLE_CELLS = 2**25


class Scatter(NamedTuple):
    """The sums of products about the mean, of n rows of numbers."""

    n: int
    mean: Floats
    S: Floats

    @classmethod
    def of(cls, X: Floats) -> "Scatter":
        mean = np.full(len(X), 1 / len(X)) @ X
        Z = X - mean
        return cls(len(X), mean, Z.T @ Z)

    def plus(self, other: "Scatter") -> "Scatter":
        n, step = self.n + other.n, other.mean - self.mean
        between = np.outer(step, step * (self.n * other.n / n))
        return Scatter(n, self.mean + step * (other.n / n), self.S + other.S + between)

    def only(self, columns: list[int]) -> "Scatter":
        return Scatter(self.n, self.mean[columns], self.S[np.ix_(columns, columns)])

    def moments(self) -> Moments | None:
        """None after a missing or infinite cell, and for constants and extreme units."""
        C, d = self.S / self.n, len(self.S)
        if (1e-6 * abs(self.mean) + 1e-100 < np.sqrt(C.diagonal())).all() and C.trace() < 1e200:
            return Moments(self.n, self.mean, C, np.arange(d + 1), np.ones(d, np.int64))
        return None


class Survey(NamedTuple):
    sample: Block
    # `present`, `low` and `high` are of the numbers in all rows, and the rest of the sample's.
    extent: Extent
    worded: set[int]  # the columns with a word in any row
    # Of all rows, if they are more than the sample and hold only numbers. It may spare a pass.
    scatter: Scatter | None = None


def sample_size(width: int) -> int:
    return min(SAMPLE_ROWS, max(_SAMPLE_CELLS // width, 5000))


def survey(source: Source, seed: int) -> Survey:
    """Survey the source, and count its rows if that is still to do.

    Each row draws a lot by its position, and the lowest lots are the sample. So neither the
    number of rows need be known, nor does the way that they are chunked play a part.
    """
    size = sample_size(len(source.names))
    if source.counted and source.n <= size:
        sample = joined(list(source.each(_itself)))
        return Survey(sample, Extent.of(sample.numbers), set(sample.words))
    reservoir, total = Reservoir(size, len(source.names)), None
    for lots, hopeful, summary in source.each(partial(_look, seed, size, source.n)):
        reservoir.add(lots, hopeful)
        total = total.plus(summary) if total else summary
    assert total
    source.n, source.counted = total.n, True
    sample = reservoir.sample()
    extent = Extent.of(sample.numbers)._replace(
        present=total.present, low=total.low, high=total.high
    )
    return Survey(sample, extent, total.worded, total.scatter)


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


class _Summary(NamedTuple):
    """What is learnt of all rows, in the sample or not."""

    n: int
    present: Floats
    low: Floats
    high: Floats
    worded: set[int]
    scatter: Scatter | None

    @np.errstate(all="ignore")
    def plus(self, other: "_Summary") -> "_Summary":
        return _Summary(
            self.n + other.n,
            self.present + other.present,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            self.worded | other.worded,
            self.scatter and other.scatter and self.scatter.plus(other.scatter),
        )


def _look(seed: int, size: int, n: int, block: Block) -> tuple[Floats, Block, _Summary]:
    """The lots that may win, the rows that drew them, and a summary of the whole block."""
    lots = np.random.Generator(np.random.PCG64(seed).advance(block.start)).random(block.size)
    # A higher lot stands no chance among so many rows, by eight standard deviations.
    hopeful = np.flatnonzero(lots < (size + 8 * size**0.5) / max(n, block.start + block.size))
    present, low, high = Extent.of(block.numbers)[:3]
    scatter = None
    if present.min() == block.size and len(present) <= 2000:
        with np.errstate(all="ignore"):
            scatter = Scatter.of(block.numbers)
    summary = _Summary(block.size, present, low, high, set(block.words), scatter)
    return lots[hopeful], block.take(hopeful), summary


def _tally(columns: Sequence[int], block: Block) -> dict[int, Counter[str]]:
    return {j: block.labelled(j).tally() for j in columns}
