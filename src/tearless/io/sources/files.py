"""Opening a file: unpacking it, and handing it to the library that reads its format."""

import bz2
import gzip
import io
import json
import lzma
import sys
import zipfile
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pyarrow as pa

from tearless.errors import InputError
from tearless.io.sources.delimited import from_text
from tearless.io.sources.formats import format_of
from tearless.io.sources.labelled import READERS, read_labelled
from tearless.io.sources.memory import from_memory
from tearless.io.sources.source import Source
from tearless.io.sources.text import Encoded, as_utf8
from tearless.io.sources.triangle import from_triangle, is_triangle
from tearless.monitor import Monitor
from tearless.options import ReadOptions
from tearless.wording import listed

_COMPRESSED: dict[str, Any] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}
_OF_WORKBOOKS = {"[Content_Types].xml", "mimetype"}
_DAMAGED = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def from_file(given: Any, options: ReadOptions, client: Any, monitor: Monitor) -> Source:
    """Read a path, an open file, or standard input for "-"."""
    if isinstance(given, io.TextIOBase):
        given = io.BufferedReader(Encoded(given))
        options = replace(options, encoding="utf-8")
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
    except _DAMAGED as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path or 'the input'}: {cause}.") from None


def _is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return format_of(file.read(5)) == "Parquet"


def _from_stream(
    stream: Any, path: Path | None, options: ReadOptions, monitor: Monitor, layers: int = 0
) -> Source:
    """`path` is the file that holds just these bytes, if any. `layers` have been unpacked."""
    head = stream.read(2**22)
    stream, form = io.BufferedReader(_Rejoined(head, stream)), format_of(head)
    if form in _COMPRESSED and layers < 2:
        return _from_stream(_COMPRESSED[form](stream), None, options, monitor, layers + 1)
    if form == "text" and options.sheet is None:
        return _from_text(head, stream, path, options, monitor)
    file = path or io.BytesIO(stream.read())
    if form == "ZIP":
        with zipfile.ZipFile(file) as archive:
            names = set(archive.namelist())
            if "format.npy" in names:
                form = "SciPy sparse"
            elif names & _OF_WORKBOOKS:
                form = "workbook"
            elif layers < 2:
                with _table_in(archive) as member:
                    return _from_stream(member, None, options, monitor, layers + 1)
        if isinstance(file, io.BytesIO):
            file.seek(0)
    if form in ("workbook", "Excel 97"):
        from tearless.io.sources.workbook import from_workbook

        return from_workbook(file, options, monitor)
    if options.sheet is not None:
        raise InputError("`sheet` was given, but the input is not a workbook.")
    if form == "HDF5" and path and path.suffix.lower() == ".h5ad":
        form = "AnnData"
    return from_memory(_loaded(form, file, options), options)


def _from_text(
    head: bytes, stream: Any, path: Path | None, options: ReadOptions, monitor: Monitor
) -> Source:
    text, notices = as_utf8(head, stream, options.encoding)
    if text is stream and is_triangle(head):
        return from_triangle(text.read(), options)
    source = from_text(text, options, monitor, path if text is stream else None)
    source.notices[:0] = notices
    return source


def _table_in(archive: zipfile.ZipFile) -> Any:
    """The archive's one file, but for what an operating system or a publisher puts beside it."""
    files = [
        each.filename
        for each in archive.infolist()
        if not each.is_dir()
        and not PurePosixPath(each.filename).name.lower().startswith((".", "readme", "licen"))
    ]
    if len(files) != 1:
        held = listed(list(map(repr, files))) or "no table"
        raise InputError(f"The ZIP archive holds {held}, and must hold one table. Unpack it.")
    try:
        return archive.open(files[0])
    except RuntimeError as error:  # A password, or a rare compression.
        raise InputError(f"Cannot unpack {files[0]!r} from the ZIP archive: {error}.") from None


def _loaded(form: str, file: Path | io.BytesIO, options: ReadOptions) -> Any:
    if form in READERS:
        return read_labelled(form, file, options)
    if form not in _LOADERS:
        raise InputError(
            f"The file is in the {form} format, which tearless does not read. "
            "Save the table as CSV or Parquet."
        )
    try:
        return _LOADERS[form](file)
    except (ValueError, TypeError, KeyError, pa.ArrowException) as error:
        raise InputError(f"Cannot read the file as {form}: {error}") from None


def _parquet(file: Any) -> Any:
    import pyarrow.parquet

    return pyarrow.parquet.read_table(file)


def _json_lines(file: Any) -> Any:
    """Arrow's reader refuses the NaN that Python writes, and a word among numbers."""
    import pandas as pd

    records = []
    lines = (file.read_bytes() if isinstance(file, Path) else file.read()).splitlines()
    for number, line in enumerate(lines, 1):
        try:
            records += [json.loads(line)] if line.strip() else []
        except json.JSONDecodeError as error:
            raise ValueError(f"line {number} is no record. {error.msg}.") from None
    return pd.json_normalize(records)


def _sparse(file: Any) -> Any:
    from scipy.sparse import load_npz

    return load_npz(file)


def _anndata(file: Any) -> Any:
    try:
        from anndata import read_h5ad
    except ImportError:
        raise InputError("that needs the package anndata, which is not installed.") from None
    return read_h5ad(file)


_LOADERS: dict[str, Callable[[Any], Any]] = {
    "NumPy": lambda file: np.load(file, "r" if isinstance(file, Path) else None),
    "Parquet": _parquet,
    "Feather": lambda file: pa.ipc.open_file(file).read_all(),
    "Arrow stream": lambda file: pa.ipc.open_stream(file).read_all(),
    "JSON Lines": _json_lines,
    "SciPy sparse": _sparse,
    "AnnData": _anndata,
}


class _Rejoined(io.RawIOBase):
    """A stream with its first bytes put back, which a pipe cannot do by seeking."""

    def __init__(self, head: bytes, rest: Any) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._head.readinto(buffer) or int(self._rest.readinto(buffer))
