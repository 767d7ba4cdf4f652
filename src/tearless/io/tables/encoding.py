"""From a block's cells to the rows that are fitted, in which a category is its indicators."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.dag.column import Column
from tearless.errors import InputError
from tearless.io.sources.block import EXACT, Block, Words
from tearless.io.sources.spelling import Spelling
from tearless.wording import listed, quoted

BLANK = "(blank)"  # the first level of a column whose cells are ticked or empty


def starts_of(columns: Sequence[Column], lags: int = 0) -> Ints:
    """Where each node's encoded columns start, and then where the last one's end."""
    widths = [column.width if column.levels else 1 for column in columns]
    return np.array([0, *widths * (lags + 1)]).cumsum()


class Fences(NamedTuple):
    """How far from their medians the values of some encoded columns are unusual, and wild."""

    columns: Ints
    median: Floats
    unusual: Floats
    wild: Floats

    def cells(self, rows: Floats) -> tuple[Ints, Ints]:
        """The wild cells, and the unusual ones in their rows, which would be left unexplained."""
        distance = abs(rows.take(self.columns, 1) - self.median)
        spoilt = np.flatnonzero((distance > self.wild).any(axis=1))
        i, j = (distance[spoilt] > self.unusual).nonzero()
        return spoilt[i], self.columns[j]


@dataclass
class Encoder:
    """Encodes any block alike, wherever it runs, and refuses by name a cell that does not fit."""

    columns: Sequence[Column]
    positions: list[int]  # the columns' positions in the source
    unit: str
    doubtful: frozenset[str]  # the words that mark a missing cell, unless they are levels
    finite: bool = False  # whether the source is known to hold no infinite number
    fences: Fences | None = None
    # For the rank transform: each encoded column's sorted values in the sample.
    ranks: dict[int, Floats] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.starts = starts_of(self.columns)
        self._levelled = {k for k, column in enumerate(self.columns) if column.levels}

    def __call__(self, block: Block) -> Floats:
        return self.treated(self.plain(block))

    @property
    def selects(self) -> bool:
        """Whether it only picks columns of numbers, and changes none."""
        return not (self._levelled or self.fences or self.ranks)

    def plain(self, block: Block) -> Floats:
        """The rows before wild values are blanked or ranks taken. They may be the block's own."""
        rows = block.numbers
        if self.positions != list(range(rows.shape[1])) or self._levelled:
            rows = rows.take(np.repeat(self.positions, np.diff(self.starts)), 1)
        if block.words or self._levelled:
            for k, j in enumerate(self.positions):
                if k in self._levelled:
                    rows[:, self.starts[k] : self.starts[k + 1]] = self._levels(block, k)
                elif j in block.words:
                    self._codes(block, k, block.words[j])
        if not self.finite and (cells := np.argwhere(np.isinf(rows))).size:
            k = self.starts.searchsorted(cells[0, 1], "right") - 1
            raise InputError(
                f"{self._cell(block, cells[0, 0], k)} is infinite. Correct it, or leave it empty."
            )
        return rows

    def treated(self, rows: Floats) -> Floats:
        if self.fences and (wild := self.fences.cells(rows))[0].size:
            rows = rows.copy()
            rows[wild] = np.nan
        if self.ranks:
            rows = rows.copy()
            for j, values in self.ranks.items():
                rows[:, j] = normal_scores(rows[:, j], values)
        return rows

    def scales(self, sample: Floats) -> dict[str, Floats]:
        """The sorted values of each numeric column, among which its ranks are read."""
        return {
            column.name: np.sort(sample[~np.isnan(sample[:, j]), j])
            for j, column in zip(self.starts.tolist(), self.columns, strict=False)
            if column.has_units
        }

    def take_ranks(self, scales: Mapping[str, Floats]) -> None:
        """Turn numbers into their normal scores on these scales."""
        named = zip(self.starts.tolist(), self.columns, strict=False)
        self.ranks = {j: scales[column.name] for j, column in named if column.name in scales}
        # Scores keep the order of counts, but are no counts.
        self.columns = [
            c._replace(kind="ordinal") if c.kind == "count" and scales else c for c in self.columns
        ]

    def _levels(self, block: Block, k: int) -> Floats:
        column = self.columns[k]
        codes = self._codes(block, k, block.labelled(self.positions[k]))[:, None]
        cells = codes == np.arange(1, len(column.levels)) if column.kind == "category" else codes
        return np.where(codes < 0, 0.0 if column.levels[0] == BLANK else np.nan, cells)

    def _codes(self, block: Block, k: int, words: Words) -> Ints:
        """Each cell's position among column k's levels, or -1. Any other word is refused."""
        column = self.columns[k]
        known = dict.fromkeys(self.doubtful, -1)
        if not set(words.labels) <= set(column.levels):
            alike = {_plain(level, column): code for code, level in enumerate(column.levels)}
            known |= {w: alike[key] for w in words.labels if (key := _plain(w, column)) in alike}
        known.update(zip(column.levels, range(len(column.levels)), strict=True))
        codes = np.array([*(known.get(word, -2) for word in words.labels), -1])[words.codes]
        if (strays := (codes == -2).nonzero()[0]).size:
            word = quoted(words.labels[words.codes[strays[0]]])
            cell = f"{self._cell(block, strays[0], k)} holds {word}"
            if column.levels:
                levels = listed(list(map(quoted, column.levels)))
                raise InputError(f"{cell}, which is none of its levels: {levels}.")
            raise InputError(
                f"{cell}, which is not a number. Correct it, list it in `missing`, or make the "
                "column a category with `types`."
                + " If it is one, give `decimal`." * ("," in word or "." in word)
                + " If it is a name, give `header`." * (int(block.places[strays[0]]) == 1)
            )
        return codes

    def _cell(self, block: Block, row: int, k: int) -> str:
        return f"Column {self.columns[k].name!r}, {self.unit} {block.places[row]},"


def _plain(word: str, column: Column) -> float | str:
    """What a level shares with its other spellings: 007 with 7 and, of two levels, Yes with yes."""
    if (number := Spelling().number(word)) is not None and abs(number) < EXACT:
        return number
    return word.lower() if column.kind == "binary" else word


def normal_scores(x: Floats, values: Floats) -> Floats:
    """Where x stands among the sorted `values`, on the Gaussian scale. Ties share a score."""
    from scipy.special import ndtri

    rank = (values.searchsorted(x, "left") + values.searchsorted(x, "right") + 1) / 2
    return np.where(np.isnan(x), np.nan, ndtri(rank / (len(values) + 1)))
