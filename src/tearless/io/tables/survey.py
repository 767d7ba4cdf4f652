"""The first pass over a source: a seeded sample of its rows, and the range of each column."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tearless.arrays import Floats, Ints
from tearless.io.sources.block import Block, Words
from tearless.io.sources.source import Source
from tearless.io.tables.limits import MAX_LEVELS
from tearless.table.extent import Extent
from tearless.table.scatter import Scatter

SAMPLE_ROWS = 50_000
_SAMPLE_CELLS = 2**25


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
        sample = source.whole()
        return Survey(sample, Extent.of(sample.numbers), set(sample.words))
    reservoir, total = _Reservoir(size, len(source.names)), None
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
    present, low, high, mean = Extent.of(block.numbers)[:4]
    scatter = None
    if present.min() == block.size and len(present) <= 2000:
        with np.errstate(all="ignore"):
            scatter = Scatter.of(block.numbers - mean, mean)
    summary = _Summary(block.size, present, low, high, set(block.words), scatter)
    return lots[hopeful], block.take(hopeful), summary


class _Reservoir:
    """Keeps the `size` rows that drew the lowest lots. A few spare slots make evictions rare."""

    def __init__(self, size: int, width: int) -> None:
        slots = size + size // 16 + 1
        self.size, self.bar = size, 1.0  # A row has a chance only with a lot up to the bar.
        self.lots = np.full(slots, np.inf)  # infinite in a free slot
        self.numbers, self.places = np.empty((slots, width)), np.empty(slots, np.int64)
        self.words: dict[int, NDArray[np.object_]] = {}  # None where a cell holds no word

    def add(self, lots: Floats, block: Block) -> None:
        rows = np.arange(block.size)
        while (rows := rows[lots[rows] <= self.bar]).size:
            free = np.flatnonzero(self.lots > self.bar)[: len(rows)]
            self.lots[free] = lots[rows[: len(free)]]
            self._put(free, block, rows[: len(free)])
            if (rows := rows[len(free) :]).size:
                self._evict()

    def sample(self) -> Block:
        """The rows that are kept, in their first order."""
        self._evict()
        kept = np.flatnonzero(self.lots <= self.bar)
        kept = kept[self.places[kept].argsort()]
        words = {j: _coded(self.words[j][kept].tolist()) for j in sorted(self.words)}
        words = {j: each for j, each in words.items() if each.labels}
        return Block(self.numbers[kept], words, self.places[kept])

    def _evict(self) -> None:
        self.bar = min(self.bar, np.partition(self.lots, self.size - 1)[self.size - 1])

    def _put(self, slots: Ints, block: Block, rows: Ints) -> None:
        self.numbers[slots], self.places[slots] = block.numbers[rows], block.places[rows]
        for j in self.words.keys() - block.words.keys():
            self.words[j][slots] = None
        for j, (codes, labels) in block.words.items():
            if j not in self.words:
                self.words[j] = np.full(len(self.lots), None)
            self.words[j][slots] = np.array([*labels, None], dtype=object)[codes[rows]]


def _coded(cells: list[str | None]) -> Words:
    labels = [word for word in dict.fromkeys(cells) if word is not None]
    code = {None: -1} | {word: k for k, word in enumerate(labels)}
    return Words(np.array([code[cell] for cell in cells]), labels)


def _tally(columns: Sequence[int], block: Block) -> dict[int, Counter[str]]:
    return {j: block.labelled(j).tally() for j in columns}
