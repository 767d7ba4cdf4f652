"""CSV and its kin. The text is parsed once, a chunk at a time, and later passes read a spool."""

import csv
import io
import pickle
import re
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from tempfile import SpooledTemporaryFile
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.csv

from tearless.arrays import Ints
from tearless.data.sources.arrow import to_block
from tearless.data.sources.block import Block
from tearless.data.sources.header import find_layout
from tearless.data.sources.source import Source, choose
from tearless.data.sources.spelling import Spelling, find_decimal
from tearless.data.wording import counted, listed, quoted
from tearless.errors import InputError
from tearless.monitor import Monitor
from tearless.options import ReadOptions

T = TypeVar("T")

CHUNK = 2**22  # characters
_HEAD_LINES = 200
_SEPARATORS = "\t;|,"  # The comma comes last, as it also marks decimals.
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
    separator = {"tab": "\t", r"\t": "\t", None: ""}.get(options.separator, options.separator)
    separator = separator or _find_separator(lines)
    tidied = _tidy(separator, lines)
    reader = csv.reader(map(tidied, lines), delimiter=separator)
    rows, tops = [], [0]
    for row in reader:
        rows.append(row)
        tops.append(reader.line_num)

    spelling = Spelling.of(options)
    if options.decimal is None:
        cells = (cell for row in rows for cell in row[:: len(row) // 30 + 1])
        spelling = spelling._replace(decimal=find_decimal(cells, separator))
    layout = find_layout(rows, spelling, options.header, exact=options.skip is not None)
    chosen, names, left_out = choose(layout.names, options)
    parser = _Parser(separator, len(layout.names), list(chosen), spelling)
    for k in range(layout.first):
        if k != layout.header and any(map(str.strip, rows[k])):
            parser.skipped[skipped + tops[k] + 1] = lines[tops[k]]

    spool = _Spool()
    parser.line = skipped + tops[layout.first] + 1
    size = min(max(CHUNK, 1000 * max(map(len, lines))), 16 * CHUNK)
    for chunk, last in _chunks("".join(lines[tops[layout.first] :]), text, size):
        spool.add(parser.parse(tidied(chunk), last))
        monitor.report("Reading", counted(spool.n, "row"))

    notices = []
    if layout.header is None and options.header is None:
        notices.append("Found no header, so the columns are x0, x1, ... `header` settles it.")
    if parser.skipped:
        shown = [f"{k} ({quoted(line.strip(), 30)})" for k, line in sorted(parser.skipped.items())]
        notices.append(f"Skipped what is not part of the table: line {listed(shown, 4)}.")
    return Source(names, left_out, spool.n, spool.each, unit="line", notices=notices)


def _find_separator(lines: list[str]) -> str:
    if lines and (told := re.fullmatch(r'"?sep=([!-~\t])"?\s*', lines[0])):
        return told[1]
    # Titles and quoted text would mislead the sniffer, so it sees the middle of the bare table.
    bare = re.sub(r'"[^"]*"|[\'"]', "x", "".join(lines)).splitlines()
    body = [line[:2000] if len(bare[-1]) > 2000 else line for line in bare if line.strip()]
    body = body[len(body) // 2 :][:10]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    for sample in (body, body[:1]):
        with suppress(csv.Error):
            return sniffer.sniff("\n".join(sample), _SEPARATORS).delimiter
    return " "


def _tidy(separator: str, lines: list[str]) -> Callable[[str], str]:
    """What takes out the spaces that align columns, or that stand before a quoted field."""
    if separator == " ":
        spaces = re.compile(r'("[^"]*")|^[ \t]+|[ \t]+$|([ \t]+)', re.MULTILINE)
        return lambda text: spaces.sub(lambda match: match[1] or " " * bool(match[2]), text)
    if any(f'{separator} "' in line for line in lines):
        before = re.compile(rf'("[^"]*")|({re.escape(separator)}) +(?=")')
        return lambda text: before.sub(r"\1\2", text)
    return str


def _chunks(head: str, text: Any, size: int) -> Iterator[tuple[str, bool]]:
    """Runs of whole rows, each with whether it is the last."""
    ahead = head + text.read(size)
    while ahead:
        parts = [ahead, text.readline()]
        # A line break inside quotes ends no row. A lone quote, an inch mark, never closes.
        quotes = sum(part.count('"') for part in parts if '"' in part)
        while quotes % 2 and len(parts) < 1000 and parts[-1]:
            parts.append(text.readline())
            quotes += parts[-1].count('"')
        ahead = text.read(size)
        yield "".join(parts), not ahead


class _Parser:
    """Turns chunks into blocks, and keeps count of the lines."""

    def __init__(self, separator: str, width: int, chosen: list[int], spelling: Spelling) -> None:
        self.separator, self.spelling = separator, spelling
        self.fields = list(map(str, range(width)))
        self.convert = pyarrow.csv.ConvertOptions(
            include_columns=[self.fields[j] for j in chosen],
            null_values=sorted(spelling.marks),
            true_values=[],
            false_values=[],
            decimal_point=spelling.decimal,
        )
        self.line = 1
        self.skipped: dict[int, str] = {}

    def parse(self, chunk: str, last: bool) -> Block:
        totals = None
        if last:
            chunk, totals = self._without_totals(chunk)
        data = chunk.encode() or b"\n"
        misfits: list[Any] = []
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, column_names=self.fields
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=lambda row: misfits.append(row) or "skip",  # type: ignore[func-returns-value]
            ),
            self.convert,
        )
        block = to_block(table.columns, self._places(len(table), misfits), self.spelling)
        if totals:
            self.skipped[self.line] = totals
        if not np.isnan(block.numbers[:, 0]).any():
            return block
        used = ~np.isnan(block.numbers).all(axis=1)
        for words in block.words.values():
            used |= words.codes >= 0
        return block if used.all() else block.take(used.nonzero()[0])

    def _places(self, size: int, misfits: list[Any]) -> Ints:
        """The lines of a chunk's rows. A row of the wrong length must be blank or a remark."""
        for row in misfits:
            line, bare = self.line + row.number - 1, row.text.strip(self.separator + ' \t"\x1a')
            remark = row.actual_columns == 1 and isinstance(self.spelling.read(bare), str)
            if remark or bare.startswith("#"):
                self.skipped[line] = bare
            elif bare:
                raise InputError(
                    f"Line {line} has {counted(row.actual_columns, 'field')}, where the table has "
                    f"{len(self.fields)}: {quoted(row.text)}. Mend the line or, if "
                    f"{self.separator!r} does not part the fields, give `separator`."
                )
        places = self.line + np.arange(size + len(misfits))
        self.line += len(places)
        return np.delete(places, [row.number - 1 for row in misfits])

    def _without_totals(self, chunk: str) -> tuple[str, str | None]:
        """Cut off a last line of totals, unless its label is a level that other rows have too."""
        rest, end, line = chunk.rstrip(self.separator + " \t\r\n").rpartition("\n")
        if (match := _TOTALS.match(line)) and match[1] not in rest:
            return rest + end, line
        return chunk, None


class _Spool:
    """Parsed blocks, in memory while they are few and in a temporary file beyond that."""

    def __init__(self) -> None:
        self.n = 0
        self._file = SpooledTemporaryFile(2**24)  # noqa: SIM115 (closed with this object)
        weakref.finalize(self, self._file.close)

    def add(self, block: Block) -> None:
        if block.size:
            pickle.dump(block._replace(start=self.n), self._file, protocol=5)
            self.n += block.size

    def each(self, function: Callable[[Block], T]) -> Iterator[T]:
        end = self._file.seek(0, io.SEEK_END)
        self._file.seek(0)
        while self._file.tell() < end:
            yield function(pickle.load(self._file))
