"""Cutting text into chunks of whole rows, and having Arrow parse each into a block."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from tearless.errors import InputError
from tearless.io.sources.arrow import to_block
from tearless.io.sources.block import Block
from tearless.io.sources.dialect import Dialect
from tearless.io.sources.header import without_headers
from tearless.io.sources.spelling import Spelling
from tearless.wording import counted, quoted

_TOTALS = re.compile(rb"\W*((?:grand )?totals?|sum|summe|gesamt|mean|average)\W", re.IGNORECASE)


class Chunk(NamedTuple):
    data: bytes  # whole rows
    quotes: int
    last: bool


def chunks(head: bytes, text: Any, size: int) -> Iterator[Chunk]:
    ahead = head + text.read(size)
    while ahead:
        parts = [ahead, text.readline()]
        # A line break inside quotes ends no row. A lone quote, an inch mark, never closes.
        quotes = sum(part.count(b'"') for part in parts if b'"' in part)
        while quotes % 2 and len(parts) < 1000 and parts[-1]:
            parts.append(text.readline())
            quotes += parts[-1].count(b'"')
        ahead = text.read(size)
        yield Chunk(b"".join(parts), quotes, not ahead)


class Parsed(NamedTuple):
    block: Block  # its places count the chunk's lines from 0
    lines: int
    misfits: list[Any]  # Arrow's records of the rows of another length
    headers: list[int]  # the lines that repeat the names
    totals: str | None
    unclosed: bool  # whether a lone quote swallowed the rows after it


class Parser:
    """Turns chunks into blocks, on any thread."""

    def __init__(
        self, dialect: Dialect, names: Sequence[str], chosen: Sequence[int], spelling: Spelling
    ) -> None:
        self.dialect, self.spelling = dialect, spelling
        self.fields = list(map(str, range(len(names))))
        self.names = [names[j] for j in chosen]
        self.convert = partial(
            pyarrow.csv.ConvertOptions,
            include_columns=[self.fields[j] for j in chosen],
            true_values=[],
            false_values=[],
            decimal_point=spelling.decimal,
        )
        self.texts = {self.fields[chosen[k]]: pa.string() for k in spelling.labelled}
        self.keys = {self.fields[chosen[k]] for k in spelling.keys}
        self.inferring = self.convert(null_values=sorted(spelling.marks), column_types=self.texts)
        self.expecting = None
        self.keeps_blanks = False  # whether a row without cells is an observation

    def expect(self, head: bytes) -> bool:
        """Take the types and marks from the first rows, for speed. Are they all numbers?"""
        table, _ = self._table(self.dialect.tidied(head), True, self.inferring)
        numeric = [each.name for each in table.schema if each.type in (pa.int64(), pa.float64())]
        marks = self.spelling.marks & {
            "",
            *re.split(f"[{re.escape(self.dialect.separator)}\r\n]", head.decode()),
        }
        types = dict.fromkeys(set(numeric) - self.keys, pa.float64()) | self.texts
        self.expecting = self.convert(null_values=sorted(marks), column_types=types)
        complete = not any(column.null_count for column in table.columns)
        return complete and len(numeric) == table.num_columns

    def __call__(self, chunk: Chunk) -> Parsed:
        data, totals = self.dialect.tidied(chunk.data), None
        if not data.isascii():
            data.decode()  # Arrow would take what is not UTF-8 for a column of bytes.
            data = data.replace(BOM_UTF8, b"")  # Each of several joined files may start with one.
        if chunk.last:
            data, totals = self._without_totals(data)
        try:
            table, misfits = self._table(data, chunk.quotes > 0, self.expecting or self.inferring)
        except pa.ArrowInvalid:  # A word among the numbers.
            table, misfits = self._table(data, chunk.quotes > 0, self.inferring)
        lines = len(table) + len(misfits)
        unclosed = chunk.quotes % 2 == 1 and data.rstrip().count(b"\n") >= lines
        places = np.delete(np.arange(lines), [row.number - 1 for row in misfits])
        block = to_block(table.columns, places, self.spelling)
        block = block if self.keeps_blanks else block.without_blank_rows()
        block, headers = without_headers(block, self.names, self.spelling)
        return Parsed(block, lines, misfits, headers, totals, unclosed)

    def remarks(self, parsed: Parsed, top: int) -> Iterator[tuple[int, str]]:
        """The lines of a chunk at line `top` that are no rows. Any other misfit is refused."""
        separator = self.dialect.separator
        if parsed.unclosed:
            raise InputError(f"A quote on line {top + parsed.lines - 1} is never closed.")
        for row in parsed.misfits:
            line, bare = top + row.number - 1, row.text.strip(separator + ' \t"\x1a')
            remark = row.actual_columns == 1 and isinstance(self.spelling.read(bare), str)
            if (remark and "\n" not in bare) or bare.startswith("#"):
                yield line, bare
            elif bare:
                raise InputError(
                    f"Line {line} has {counted(row.actual_columns, 'field')}, where the table has "
                    f"{len(self.fields)}: {quoted(row.text)}. Mend the line or, if "
                    f"{separator!r} does not part the fields, give `separator`."
                )
        for line in parsed.headers:
            yield top + line, separator.join(self.names)
        if parsed.totals:
            yield top + parsed.lines, parsed.totals

    def _table(self, data: bytes, quoted: bool, convert: Any) -> tuple[Any, list[Any]]:
        misfits: list[Any] = []

        def note(row: Any) -> str:
            misfits.append(row)
            return "skip"

        size = len(data) + 1
        read = pyarrow.csv.ReadOptions(use_threads=False, block_size=size, column_names=self.fields)
        parse = pyarrow.csv.ParseOptions(
            delimiter=self.dialect.separator,
            quote_char=quoted and '"',
            newlines_in_values=quoted,
            ignore_empty_lines=False,
            invalid_row_handler=note,
        )
        return pyarrow.csv.read_csv(pa.BufferReader(data or b"\n"), read, parse, convert), misfits

    def _without_totals(self, data: bytes) -> tuple[bytes, str | None]:
        """Cut off a last line of totals, unless its label is a level that other rows have too."""
        rest, end, line = data.rstrip(f"{self.dialect.separator} \t\r\n".encode()).rpartition(b"\n")
        if (match := _TOTALS.match(line)) and match[1] not in rest:
            return rest + end, line.decode()
        return data, None
