"""From bytes to text."""

import codecs
import io
from typing import Any, TextIO

from tearless.errors import InputError


def decoded(head: bytes, stream: Any, encoding: str | None) -> tuple[TextIO, list[str]]:
    """The text of a stream that starts with `head`, and a notice if its encoding is a guess."""
    notices = []
    if encoding is None and not _is_utf8(head):
        encoding = _guess(head)
        if not encoding.startswith("utf"):
            notices.append(f"Read the file as {encoding}. If names look wrong, give `encoding`.")
    return io.TextIOWrapper(stream, encoding or "utf-8"), notices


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
