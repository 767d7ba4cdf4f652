"""What parts the fields of a text file."""

import csv
import re
from statistics import mode
from typing import NamedTuple

_SEPARATORS = "\t;|,"  # The comma comes last, as it also marks decimals.
_ALIGNING = re.compile(rb'("[^"]*")|^[ \t]+|[ \t]+(?=\r?$)|([ \t]+)', re.MULTILINE)


class Dialect(NamedTuple):
    separator: str  # A space stands for any run of spaces.
    padded: bool  # whether spaces stand before quoted fields

    @classmethod
    def of(cls, lines: list[str], given: str | None) -> "Dialect":
        separator = "\t" if given in ("tab", r"\t") else given or _sniffed(lines)
        return cls(separator, any(f'{separator} "' in line for line in lines))

    def tidied(self, text: bytes) -> bytes:
        """The text without the spaces that a CSV parser would take for fields or their content."""
        if self.separator == " " and b'"' not in text:
            return b"".join([b" ".join(line.split()) + b"\n" for line in text.splitlines()])
        if self.separator == " ":
            return _ALIGNING.sub(lambda match: match[1] or b" " * bool(match[2]), text)
        if self.padded:
            before = rf'("[^"]*")|({re.escape(self.separator)}) +(?=")'
            return re.sub(before.encode(), rb"\1\2", text)
        return text


def _sniffed(lines: list[str]) -> str:
    if lines and (told := re.fullmatch(r'"?sep=([!#-~\t])"?\s*', lines[0])):
        return told[1]
    # Titles, quoted text and ragged rows mislead the sniffer, so it sees a typical bare row.
    bare = re.sub(r'"[^"]*"|[\'"]', "x", "".join(lines)).split("\n")
    body = [line for line in bare if line.strip()]
    body = body[(len(body) - 1) // 2 :][:20]
    shapes = [tuple(map(line.count, _SEPARATORS)) for line in body]
    typical = body[shapes.index(mode(shapes))] if body else ""
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    try:
        return sniffer.sniff(typical, _SEPARATORS).delimiter
    except csv.Error:  # There is no separator: one column, or columns aligned with spaces.
        return " "
