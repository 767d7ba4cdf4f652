"""A run of rows, in which each cell is a number, a word or missing."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tearless.arrays import Floats, Ints

EXACT = 2**53  # Beyond this, neighbouring whole numbers are one float.


class Words(NamedTuple):
    codes: Ints  # a cell's position among the labels, or -1 where it holds no word
    labels: list[str]  # some may be unused, or repeated

    def tally(self) -> Counter[str]:
        """How often each word occurs, in order of first appearance."""
        codes, first, counts = np.unique(self.codes, return_index=True, return_counts=True)
        tally: Counter[str] = Counter()
        order = first.argsort()
        for code, count in zip(codes[order].tolist(), counts[order].tolist(), strict=True):
            if code >= 0:
                tally[self.labels[code]] += count
        return tally


class Block(NamedTuple):
    numbers: Floats  # rows x columns, NaN where a cell holds no number
    words: dict[int, Words]  # by column, for those that have any
    places: Ints  # each row's number for the user: its line, or its position from 1
    start: int = 0  # how many rows come before this block

    @classmethod
    def empty(cls) -> "Block":
        return cls(np.empty((0, 0)), {}, np.empty(0, np.int64))

    @property
    def size(self) -> int:
        return len(self.places)

    def take(self, rows: Ints | slice) -> "Block":
        words = {}
        for j, (codes, labels) in self.words.items():
            used, renumbered = np.unique(np.append(codes[rows], -1), return_inverse=True)
            if len(used) > 1:
                words[j] = Words(renumbered[:-1] - 1, [labels[code] for code in used[1:].tolist()])
        return Block(self.numbers[rows], words, self.places[rows], self.start)

    def without_blank_rows(self) -> "Block":
        if not np.isnan(self.numbers[:, 0]).any():
            return self
        used = ~np.isnan(self.numbers).all(axis=1)
        for words in self.words.values():
            used |= words.codes >= 0
        return self if used.all() else self.take(np.flatnonzero(used))

    def only(self, columns: Sequence[int]) -> "Block":
        words = {k: self.words[j] for k, j in enumerate(columns) if j in self.words}
        return Block(self.numbers.take(columns, 1), words, self.places, self.start)

    def labelled(self, j: int) -> Words:
        """Column j with its numbers spelled as words too, as a category takes them."""
        codes, labels = self.words.get(j) or (np.full(self.size, -1), [])
        numeric = ~np.isnan(self.numbers[:, j])
        if not numeric.any():
            return Words(codes, labels)
        values, inverse = np.unique(self.numbers[numeric, j], return_inverse=True)
        codes = codes.copy()
        codes[numeric] = len(labels) + inverse
        return Words(codes, labels + [label(value) for value in values.tolist()])


def label(number: float) -> str:
    return repr(number + 0.0).removesuffix(".0")


def joined(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    words = {}
    for j in sorted({j for block in blocks for j in block.words}):
        codes, labels = list[Ints](), list[str]()
        for block in blocks:
            own, more = block.words.get(j) or (np.full(block.size, -1), [])
            codes.append(np.where(own < 0, -1, own + len(labels)))
            labels += more
        words[j] = Words(np.concatenate(codes), labels)
    numbers = np.concatenate([block.numbers for block in blocks])
    return Block(numbers, words, np.concatenate([block.places for block in blocks]))
