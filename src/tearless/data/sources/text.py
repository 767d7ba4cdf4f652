"""From bytes in any encoding to UTF-8."""

import codecs
import io
from typing import Any

from tearless.errors import InputError


class Encoded:
    """A text stream, read as UTF-8."""

    def __init__(self, text: Any) -> None:
        self.read = lambda size=-1: text.read(size).encode()
        self.readline = lambda: text.readline().encode()


def as_utf8(head: bytes, stream: Any, encoding: str | None) -> tuple[Any, list[str]]:
    """A stream that starts with `head`, in UTF-8; and a notice if its encoding is a guess."""
    notices = []
    if encoding is None:
        if _is_utf8(head):
            return stream, []
        encoding = _guess(head)
        if not encoding.startswith("utf"):
            notices.append(f"Read the file as {encoding}. If names look wrong, give `encoding`.")
    return Encoded(io.TextIOWrapper(stream, encoding)), notices


def _is_utf8(head: bytes) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeDecodeError:
        return False
    return 0 not in head[:8]  # UTF-16 without its mark


def _guess(head: bytes) -> str:
    from charset_normalizer import from_bytes

    matches = from_bytes(head, preemptive_behaviour=False)
    if (best := matches.best()) is None:
        raise InputError("The file is no text, Parquet, Excel or .npy. If text, give `encoding`.")
    # A table has too few letters to tell the Latin code pages apart, and this is the usual one.
    usual = any("cp1252" in each.could_be_from_charset for each in matches)
    return "cp1252" if usual and not best.encoding.startswith("utf") else best.encoding
