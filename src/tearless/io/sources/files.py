"""Opening a file, whose format is told by its first bytes so that a pipe needs no extension."""

import bz2
import gzip
import io
import lzma
import sys
import zlib
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from tearless.errors import InputError
from tearless.io.sources.delimited import from_text
from tearless.io.sources.memory import from_array, from_table
from tearless.io.sources.source import Source
from tearless.io.sources.text import Encoded, as_utf8
from tearless.monitor import Monitor
from tearless.options import ReadOptions

_COMPRESSED: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET = b"PAR1\x15"


def from_file(given: Any, options: ReadOptions, client: Any, monitor: Monitor) -> Source:
    """Read a path, an open file, or standard input for "-"."""
    if isinstance(given, io.TextIOBase):
        return from_text(Encoded(given), options, monitor)
    path = None if given == "-" or isinstance(given, io.IOBase) else Path(given).expanduser()
    try:
        with ExitStack() as stack:
            if path is None:
                stream = sys.stdin.buffer if given == "-" else given
            elif path.is_dir() or (path.is_file() and _is_parquet(path)):
                from tearless.io.sources.parquet import from_parquet

                return from_parquet(path, options, client)
            else:
                stream = stack.enter_context(path.open("rb"))
            return _from_stream(stream, path if path and path.is_file() else None, options, monitor)
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path or 'the input'}: {cause}.") from None


def _is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(5) == _PARQUET or path.suffix.lower() == ".parquet"


def _from_stream(stream: Any, path: Path | None, options: ReadOptions, monitor: Monitor) -> Source:
    head, stream = _peeked(stream)
    for magic, unpack in _COMPRESSED.items():
        if head.startswith(magic):
            head, stream = _peeked(unpack(stream))
            path = None
    if head.startswith(_WORKBOOKS):
        from tearless.io.sources.workbook import from_workbook

        return from_workbook(io.BytesIO(stream.read()), options, monitor)
    if options.sheet is not None:
        raise InputError("`sheet` was given, but the input is not a workbook.")
    if head.startswith((b"\x93NUMPY", _PARQUET)):
        return _from_binary(head, path or io.BytesIO(stream.read()), options)
    text, notices = as_utf8(head, stream, options.encoding)
    source = from_text(text, options, monitor, path if text is stream else None)
    source.notices[:0] = notices
    return source


def _from_binary(head: bytes, file: Path | io.BytesIO, options: ReadOptions) -> Source:
    try:
        if head.startswith(_PARQUET):
            import pyarrow.parquet as pq

            data = pq.read_table(file)
        else:
            data = np.load(file, "r" if isinstance(file, Path) else None, allow_pickle=False)
    except ValueError as error:
        raise InputError(f"Cannot read the file: {error}") from None
    if isinstance(data, np.ndarray):
        return from_array(data, options)
    return from_table(data, options)


class _Rejoined(io.RawIOBase):
    """A stream with its first bytes put back, which a pipe cannot do by seeking."""

    def __init__(self, head: bytes, rest: Any) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._head.readinto(buffer) or int(self._rest.readinto(buffer))


def _peeked(stream: Any) -> tuple[bytes, Any]:
    head = stream.read(2**22)
    return head, io.BufferedReader(_Rejoined(head, stream))
