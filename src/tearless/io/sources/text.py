"""From bytes to UTF-8."""

import csv
import io
from typing import Any

import chardet

from tearless.errors import InputError

# A table has too few letters to tell the code pages apart, so only the usual one is considered.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


class Encoded(io.RawIOBase):
    """A text stream, read as UTF-8."""

    def __init__(self, text: Any) -> None:
        self._text, self._ahead = text, io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (size := self._ahead.readinto(buffer)):
            self._ahead = io.BytesIO(self._text.read(2**16).encode())
        return size or self._ahead.readinto(buffer)


def split_names(line: str, separator: str = " ") -> list[str]:
    """The names on a line of one of Tetrad's files. Double quotes hold a name together."""
    line = line.strip() if separator == "\t" else line.strip().replace("\t", " ")
    names = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [name.strip() for name in names if name.strip()]


def as_utf8(head: bytes, stream: Any, given: str | None) -> tuple[Any, list[str]]:
    """A stream that starts with `head`, in UTF-8; and a notice if its encoding is a guess."""
    encoding = (
        given
        or chardet.detect(
            head, max_bytes=len(head) + 1, include_encodings=_ENCODINGS, compat_names=False
        )["encoding"]
    )
    if encoding is None:
        raise InputError(
            "The file is no text, nor in a known format. If it is text, give `encoding`."
        )
    if encoding.startswith("utf-8") or (encoding == "ascii" and not given):
        return stream, []
    notices = [f"Read the file as {encoding}. If names look wrong, give `encoding`."]
    text = io.BufferedReader(Encoded(io.TextIOWrapper(stream, encoding)))
    return text, [] if given or encoding.startswith("utf") else notices
