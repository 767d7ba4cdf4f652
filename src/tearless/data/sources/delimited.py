"""CSV and its kin. The first lines give the layout, and the rest is parsed on threads."""

import csv
from codecs import BOM_UTF8
from itertools import islice
from typing import Any

import pyarrow as pa

from tearless.data.sources.dialect import Dialect
from tearless.data.sources.header import find_layout
from tearless.data.sources.parsing import Parser, chunks
from tearless.data.sources.source import Source, choose
from tearless.data.sources.spelling import Spelling, find_decimal
from tearless.data.sources.spool import Spool, in_order
from tearless.data.wording import counted, listed, quoted
from tearless.errors import InputError
from tearless.monitor import Monitor
from tearless.options import ReadOptions

CHUNK = 2**23  # bytes
_HEAD_LINES = 200


def from_text(text: Any, options: ReadOptions, monitor: Monitor) -> Source:
    """Read a stream of UTF-8."""
    try:
        return _read(text, options, monitor)
    except UnicodeError as error:
        raise InputError(f"The file is not in the expected `encoding`: {error}.") from None
    except (csv.Error, pa.ArrowInvalid) as error:
        raise InputError(f"The file cannot be read as a table: {error}.") from None


def _read(text: Any, options: ReadOptions, monitor: Monitor) -> Source:
    skipped = options.skip or 0
    start = b"".join(islice(iter(text.readline, b""), skipped + _HEAD_LINES))
    raw = start.removeprefix(BOM_UTF8).splitlines(keepends=True)[skipped:]
    lines = [line.rstrip(b"\r\n").decode() + "\n" for line in raw[:_HEAD_LINES]]
    dialect = Dialect.of(lines, options.separator)
    reader = csv.reader(
        (dialect.tidied(line.encode()).decode() for line in lines), delimiter=dialect.separator
    )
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

    parser, spool = Parser(dialect, len(layout.names), chosen, spelling), Spool(options.n_jobs)
    size = min(max(CHUNK, 500 * max(map(len, lines))), 16 * CHUNK)
    body = raw[tops[layout.first] :]
    if len(lines) == _HEAD_LINES:
        parser.expect(b"".join(body[:20]))
    top = skipped + tops[layout.first] + 1
    for parsed in in_order(parser, chunks(b"".join(body), text, size), spool.threads):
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
