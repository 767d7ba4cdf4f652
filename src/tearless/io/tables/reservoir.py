"""A sample of a stream of rows, in memory that does not grow with the stream."""

import numpy as np
from numpy.typing import NDArray

from tearless.arrays import Floats, Ints
from tearless.io.sources.block import Block, Words


class Reservoir:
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
