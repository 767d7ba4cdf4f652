"""CSV and its kin. The first lines give the layout, and the rest is parsed on threads."""

import csv
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa

from tearless.errors import InputError
from tearless.io.sources.block import Block
from tearless.io.sources.dialect import Dialect
from tearless.io.sources.header import find_layout
from tearless.io.sources.parsing import Chunk, Parser, chunks
from tearless.io.sources.source import Source, choose
from tearless.io.sources.spelling import Spelling, find_decimal
from tearless.io.sources.spool import Spool, in_order
from tearless.monitor import Monitor
from tearless.options import ReadOptions
from tearless.wording import counted, listed, quoted

T = TypeVar("T")

CHUNK = 2**20  # bytes
_HEAD_LINES = 200
_GROUPED = re.compile(rb"[.,]\d\d\d(?![\d.])")


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise InputError(f"The file is not in the expected `encoding`: {error}.") from None
    except (csv.Error, pa.ArrowInvalid) as error:
        raise InputError(f"The file cannot be read as a table: {error}.") from None


@_refusing()
def from_text(
    text: Any, options: ReadOptions, monitor: Monitor, path: Path | None = None
) -> Source:
    """Read a stream of UTF-8. `path` is the file that holds just these bytes, if there is one."""
    skipped = options.skip or 0
    start = b"".join(islice(iter(text.readline, b""), skipped + _HEAD_LINES))
    raw = start.removeprefix(BOM_UTF8).splitlines(keepends=True)[skipped:]
    lines = [line.rstrip(b"\r\n").decode() + "\n" for line in raw[:_HEAD_LINES]]
    dialect = Dialect.of(lines, options.separator)
    reader = _reader(lines, dialect)
    rows, tops = [], [0]
    for row in reader:
        rows.append(row)
        tops.append(reader.line_num)

    spelling = Spelling.of(options)
    proven = options.decimal or find_decimal(rows, dialect.separator)
    spelling = spelling._replace(decimal=proven or ".")
    layout = find_layout(rows, spelling, options.header, exact=options.skip is not None)
    chosen, names, left_out = choose(layout.names, options)
    spelling = Spelling.of(options, names)._replace(decimal=spelling.decimal)
    remarks = {
        skipped + tops[k] + 1: lines[tops[k]].strip()
        for k in range(layout.first)
        if k != layout.header and any(map(str.strip, rows[k]))
    }

    parser, spool = Parser(dialect, layout.names, chosen, spelling), Spool(options.n_jobs)
    # In a table of tick boxes, a blank row is one in which nothing was ticked.
    filled = [row for row in rows[layout.first :] if len(row) == len(layout.names)]
    parser.keeps_blanks = all(len({row[j].strip() for row in filled} - {""}) < 2 for j in chosen)
    size = min(max(CHUNK, 500 * max(map(len, lines))), 128 * CHUNK)
    body = raw[tops[layout.first] :]
    numeric = len(lines) == _HEAD_LINES and parser.expect(b"".join(body[:20]))
    source = Source(names, left_out, 0, spool.each, unit="line", decimal=spelling.decimal)
    if layout.header is None and options.header is None:
        source.notices.append(
            "Found no header, so the columns are x0, x1, ... `header` settles it."
        )

    def checked(parts: Iterator[Chunk]) -> Iterator[Chunk]:
        """If the first lines hold no decimal mark, a later one may still be in doubt."""
        mark = proven or dialect.separator == ","
        for chunk in parts:
            if not mark and _GROUPED.search(chunk.data):
                later = chunk.data.decode().splitlines()
                some = _reader(later[:: len(later) // _HEAD_LINES + 1], dialect)
                mark = find_decimal([*rows, *some], dialect.separator) or False
            yield chunk

    def blocks(rest: Any) -> Iterator[Block]:
        top, n = skipped + tops[layout.first] + 1, 0
        for parsed in in_order(parser, checked(chunks(b"".join(body), rest, size)), options.n_jobs):
            remarks.update(parser.remarks(parsed, top))
            if parsed.block.size:
                yield parsed.block._replace(places=top + parsed.block.places, start=n)
            top, n = top + parsed.lines, n + parsed.block.size
            monitor.report("Reading", counted(n, "row"))
        if remarks and not source.n:
            shown = listed([f"{line} ({quoted(said, 30)})" for line, said in remarks.items()], 4)
            source.notices.append(f"Skipped what is not part of the table: line {shown}.")
        source.n = n
        pa.default_memory_pool().release_unused()  # or the fit's peak would stand on top of it

    if numeric and path and path.stat().st_size > 16 * CHUNK and not options.lags:
        source.each, source.counted = _Streamed(path, len(start), blocks, spool), False
    else:
        spool.fill(blocks(text))
    return source


def _reader(lines: list[str], dialect: Dialect) -> Any:
    tidy = (dialect.tidied(line.encode()).decode() for line in lines)
    return csv.reader(tidy, delimiter=dialect.separator)


class _Streamed:
    """One pass often suffices for a file of numbers, so only a second one fills the spool."""

    def __init__(
        self, path: Path, offset: int, parse: Callable[[Any], Iterator[Block]], spool: Spool
    ) -> None:
        self.path, self.offset, self.parse, self.spool = path, offset, parse, spool
        self.passes = 0

    def __call__(self, function: Callable[[Block], T]) -> Iterator[T]:
        self.passes += 1
        if self.passes <= 2:
            with _refusing(), self.path.open("rb") as file:
                file.seek(self.offset)
                if self.passes == 1:
                    yield from map(function, self.parse(file))
                    return
                self.spool.fill(self.parse(file))
        yield from self.spool.each(function)
