"""From bytes to UTF-8."""

import io
from typing import Any

import chardet

from tearless.errors import InputError

# A table has too few letters to tell the code pages apart, so only the usual one is considered.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


class Encoded:
    """A text stream, read as UTF-8."""

    def __init__(self, text: Any) -> None:
        self.read = lambda size=-1: text.read(size).encode()
        self.readline = lambda: text.readline().encode()


def as_utf8(head: bytes, stream: Any, given: str | None) -> tuple[Any, list[str]]:
    """A stream that starts with `head`, in UTF-8; and a notice if its encoding is a guess."""
    encoding = (
        given
        or chardet.detect(
            head, max_bytes=len(head) + 1, include_encodings=_ENCODINGS, compat_names=False
        )["encoding"]
    )
    if encoding is None:
        raise InputError("The file is no text, Parquet, Excel or .npy. If text, give `encoding`.")
    notices = [f"Read the file as {encoding}. If names look wrong, give `encoding`."]
    text = stream if encoding.startswith("utf-8") else Encoded(io.TextIOWrapper(stream, encoding))
    return text, [] if given or encoding.startswith("utf") else notices
