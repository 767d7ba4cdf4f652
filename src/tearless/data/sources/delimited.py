"""CSV and its kin. Arrow parses the text a chunk at a time, on several threads."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from tearless.data.sources.arrow import to_block
from tearless.data.sources.block import Block
from tearless.data.sources.dialect import Dialect
from tearless.data.sources.header import find_layout
from tearless.data.sources.source import Source, choose
from tearless.data.sources.spelling import Spelling, find_decimal
from tearless.data.sources.spool import Spool, in_order
from tearless.data.wording import counted, listed, quoted
from tearless.errors import InputError
from tearless.monitor import Monitor
from tearless.options import ReadOptions

CHUNK = 2**22  # characters
_HEAD_LINES = 200
_TOTALS = re.compile(r"\W*((?:grand )?totals?|sum|summe|gesamt|mean|average)\W", re.IGNORECASE)


def from_text(text: Any, options: ReadOptions, monitor: Monitor) -> Source:
    try:
        return _read(text, options, monitor)
    except UnicodeError as error:
        raise InputError(f"The file is not in the expected `encoding`: {error}.") from None
    except (csv.Error, pa.ArrowInvalid) as error:
        raise InputError(f"The file cannot be read as a table: {error}.") from None


def _read(text: Any, options: ReadOptions, monitor: Monitor) -> Source:
    skipped = sum(1 for _ in islice(text, options.skip or 0))
    lines = list(islice(text, _HEAD_LINES))
    lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
    dialect = Dialect.of(lines, options.separator)
    reader = csv.reader(map(dialect.tidied, lines), delimiter=dialect.separator)
    rows, tops = [], [0]
    for row in reader:
        rows.append(row)
        tops.append(reader.line_num)

    spelling = Spelling.of(options)
    if options.decimal is None:
        cells = (cell for row in rows for cell in row[:: len(row) // 30 + 1])
        spelling = spelling._replace(decimal=find_decimal(cells, dialect.separator))
    layout = find_layout(rows, spelling, options.header, exact=options.skip is not None)
    chosen, names, left_out = choose(layout.names, options)
    remarks = {
        skipped + tops[k] + 1: lines[tops[k]].strip()
        for k in range(layout.first)
        if k != layout.header and any(map(str.strip, rows[k]))
    }

    parser, spool = _Parser(dialect, len(layout.names), chosen, spelling), Spool(options.n_jobs)
    size = min(max(CHUNK, 500 * max(map(len, lines))), 16 * CHUNK)
    chunks = _chunks("".join(lines[tops[layout.first] :]), text, size)
    top = skipped + tops[layout.first] + 1
    for parsed in in_order(parser, chunks, spool.threads):
        remarks.update(parser.remarks(parsed, top))
        spool.add(parsed.block._replace(places=top + parsed.block.places))
        top += parsed.lines
        monitor.report("Reading", counted(spool.n, "row"))

    notices = []
    if layout.header is None and options.header is None:
        notices.append("Found no header, so the columns are x0, x1, ... `header` settles it.")
    if remarks:
        shown = [f"{line} ({quoted(remark, 30)})" for line, remark in remarks.items()]
        notices.append(f"Skipped what is not part of the table: line {listed(shown, 4)}.")
    return Source(names, left_out, spool.n, spool.each, unit="line", notices=notices)


class _Chunk(NamedTuple):
    text: str  # whole rows
    quoted: bool
    last: bool


def _chunks(head: str, text: Any, size: int) -> Iterator[_Chunk]:
    ahead = head + text.read(size)
    while ahead:
        parts = [ahead, text.readline()]
        # A line break inside quotes ends no row. A lone quote, an inch mark, never closes.
        quotes = sum(part.count('"') for part in parts if '"' in part)
        while quotes % 2 and len(parts) < 1000 and parts[-1]:
            parts.append(text.readline())
            quotes += parts[-1].count('"')
        ahead = text.read(size)
        yield _Chunk("".join(parts), quotes > 0, not ahead)


class _Parsed(NamedTuple):
    block: Block  # its places count the chunk's lines from 0
    lines: int
    misfits: list[Any]  # Arrow's records of the rows of another length
    totals: str | None


class _Parser:
    """Turns chunks into blocks, on any thread."""

    def __init__(
        self, dialect: Dialect, width: int, chosen: Sequence[int], spelling: Spelling
    ) -> None:
        self.dialect, self.spelling = dialect, spelling
        self.fields = list(map(str, range(width)))
        self.convert = pyarrow.csv.ConvertOptions(
            include_columns=[self.fields[j] for j in chosen],
            null_values=sorted(spelling.marks),
            true_values=[],
            false_values=[],
            decimal_point=spelling.decimal,
        )

    def __call__(self, chunk: _Chunk) -> _Parsed:
        text, totals = self.dialect.tidied(chunk.text), None
        if chunk.last:
            text, totals = self._without_totals(text)
        data = text.encode() or b"\n"
        misfits: list[Any] = []

        def note(row: Any) -> str:
            misfits.append(row)
            return "skip"

        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, column_names=self.fields
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.dialect.separator,
                quote_char=chunk.quoted and '"',
                newlines_in_values=chunk.quoted,
                ignore_empty_lines=False,
                invalid_row_handler=note,
            ),
            self.convert,
        )
        lines = len(table) + len(misfits)
        places = np.delete(np.arange(lines), [row.number - 1 for row in misfits])
        block = to_block(table.columns, places, self.spelling)
        return _Parsed(block.without_blank_rows(), lines, misfits, totals)

    def remarks(self, parsed: _Parsed, top: int) -> Iterator[tuple[int, str]]:
        """The lines of a chunk at line `top` that are no rows. Any other misfit is refused."""
        separator = self.dialect.separator
        for row in parsed.misfits:
            line, bare = top + row.number - 1, row.text.strip(separator + ' \t"\x1a')
            remark = row.actual_columns == 1 and isinstance(self.spelling.read(bare), str)
            if remark or bare.startswith("#"):
                yield line, bare
            elif bare:
                raise InputError(
                    f"Line {line} has {counted(row.actual_columns, 'field')}, where the table has "
                    f"{len(self.fields)}: {quoted(row.text)}. Mend the line or, if "
                    f"{separator!r} does not part the fields, give `separator`."
                )
        if parsed.totals:
            yield top + parsed.lines, parsed.totals

    def _without_totals(self, text: str) -> tuple[str, str | None]:
        """Cut off a last line of totals, unless its label is a level that other rows have too."""
        rest, end, line = text.rstrip(self.dialect.separator + " \t\r\n").rpartition("\n")
        if (match := _TOTALS.match(line)) and match[1] not in rest:
            return rest + end, line
        return text, None
