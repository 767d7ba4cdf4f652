"""Finding where a table starts, below any title, and whether it starts with its names."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tearless.errors import InputError
from tearless.io.sources.block import Block
from tearless.io.sources.spelling import Spelling

_JUDGES = 60  # how many columns decide whether a row is data
_NAMELESS = "Unnamed: "  # as pandas has it

Row = Sequence[str]


class Layout(NamedTuple):
    names: list[str]
    header: int | None  # the position of the row of names
    first: int  # and of the first row of data


def find_layout(
    rows: Sequence[Row], spelling: Spelling, header: bool | None, exact: bool
) -> Layout:
    """Lay out the first rows of a file. If `exact`, nothing stands above the table."""
    filled = [k for k, row in enumerate(rows) if any(cell.strip() for cell in row)]
    if not filled:
        raise InputError("The file is empty.")
    lower = [rows[k] for k in filled[len(filled) // 3 :]]
    width = Counter(map(len, lower)).most_common(1)[0][0]
    body = _Body([row for row in lower if len(row) == width], spelling)
    wide = [k for k in filled if exact or body.spans(rows[k])] or filled
    first = next((k for k in wide if body.resembles(rows[k])), wide[0] + 1)
    above = [k for k in wide if k < first]

    if header is False:
        top, first = None, wide[0]
    elif exact and (header or above):
        top, first = wide[0], wide[0] + 1
    elif above:
        top = _best_header(rows, above)
        # Only a row of units may be passed over: any other is data, stray words and all.
        first = next((k for k in filled if k > top and not body.are_units(rows[k])), top + 1)
    elif header or body.are_numbered_names(rows[first]):
        top, first = first, first + 1
    else:
        top = None
    names = [] if top is None else [cell.strip() for cell in rows[top]]
    if len(names) == width - 1 and any(row[-1].strip() for row in body.rows):
        names.insert(0, "")  # R writes no name above the row names.
    if len(names) == width + 1 and names[0] == "#":
        del names[0]  # NumPy writes the names as a comment.
    while len(names) > width and not names[-1]:
        names.pop()
    names += [""] * (width - len(names))
    nameless = "x" if top is None else _NAMELESS
    return Layout([name or f"{nameless}{j}" for j, name in enumerate(names)], top, first)


def without_headers(
    block: Block, names: Sequence[str], spelling: Spelling
) -> tuple[Block, list[int]]:
    """The block without the rows that repeat the names, as joined files do; and their places."""
    hits = []
    for j, name in enumerate(names if block.words else ()):
        if isinstance(word := spelling.read(name), str) and not name.startswith(_NAMELESS):
            if j not in block.words or word not in block.words[j].labels:
                return block, []
            hits.append(block.words[j].codes == block.words[j].labels.index(word))
    headers = np.all(hits, axis=0)
    # A form may write a box's name where it is ticked, and a lone column may have it as a level.
    if len(hits) < 2 or not any((each == headers).all() for each in hits):
        return block, []
    return block.take(np.flatnonzero(~headers)), block.places[headers].tolist()


def _best_header(rows: Sequence[Row], above: list[int]) -> int:
    """The row with the most distinct cells. Among equals, the first after the last gap."""
    run = above[-1]
    while run - 1 in above:
        run -= 1
    return max(above, key=lambda k: (len({c.strip() for c in rows[k]} - {""}), k >= run, -k))


class _Body:
    """What the cells of each column look like, well below the top of the file."""

    def __init__(self, rows: list[Row], spelling: Spelling) -> None:
        self.rows, self.spelling = rows, spelling
        self.used = sum(any(map(str.strip, column)) for column in zip(*rows, strict=True))
        self.fractional = False
        self.numeric: list[int] = []
        self.levels: dict[int, set[float | str]] = {}
        for j in range(min(len(rows[0]), _JUDGES)):
            cells = [cell for row in rows if (cell := self._cell(row, j)) is not None]
            if 2 * sum(isinstance(cell, float) for cell in cells) > len(cells):
                self.numeric.append(j)
                self.fractional |= any(isinstance(c, float) and c % 1 > 0 for c in cells)
            elif 2 * len(set(cells)) <= len(cells) > 0:
                self.levels[j] = set(cells)

    def spans(self, row: Row) -> bool:
        """Whether a row is too wide for a title, even one that is padded with separators."""
        cells = sum(bool(cell.strip()) for cell in row)
        if len(row) < len(self.rows[0]) - 1 or (row[0].startswith("#") and cells < self.used):
            return False
        return 2 * cells > self.used or self.resembles(row) or self.are_numbered_names(row)

    def resembles(self, row: Row) -> bool:
        votes = [isinstance(cell, float) for cell in self._numeric_cells(row)]
        for j, levels in self.levels.items():
            if (cell := self._cell(row, j)) is not None:
                votes.append(cell in levels)
        return 2 * sum(votes) > len(votes)

    def are_units(self, row: Row) -> bool:
        numbers = any(isinstance(cell, float) for cell in self._numeric_cells(row))
        levels = any(self._cell(row, j) in known for j, known in self.levels.items())
        return len(self.numeric) > 1 and not (numbers or levels)

    def are_numbered_names(self, row: Row) -> bool:
        """Whether a row runs 0, 1, 2 or 2019, 2020, 2021, or rises as wavelengths do, alone."""

        def run(row: Row) -> bool:
            cells = [cell for cell in self._numeric_cells(row) if isinstance(cell, float)]
            steps = [b - a for a, b in pairwise(cells)]
            counting = set(steps) == {1.0} and (len(steps) > 1 or self.fractional)
            return counting or (len(steps) >= 10 and min(steps) > 0)

        return run(row) and not any(run(other) for other in self.rows if other is not row)

    def _numeric_cells(self, row: Row) -> list[float | str]:
        return [cell for j in self.numeric if (cell := self._cell(row, j)) is not None]

    def _cell(self, row: Row, j: int) -> float | str | None:
        cell = self.spelling.read(row[j] if j < len(row) else "")
        return None if cell != cell or cell in self.spelling.doubtful else cell
