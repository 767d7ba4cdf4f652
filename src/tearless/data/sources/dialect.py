"""What parts the fields of a text file."""

import csv
import re
from contextlib import suppress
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
        if self.separator == " ":
            return _ALIGNING.sub(lambda match: match[1] or b" " * bool(match[2]), text)
        if self.padded:
            before = rf'("[^"]*")|({re.escape(self.separator)}) +(?=")'
            return re.sub(before.encode(), rb"\1\2", text)
        return text


def _sniffed(lines: list[str]) -> str:
    if lines and (told := re.fullmatch(r'"?sep=([!#-~\t])"?\s*', lines[0])):
        return told[1]
    # Titles and quoted text would mislead the sniffer, so it sees the middle of the bare table.
    bare = re.sub(r'"[^"]*"|[\'"]', "x", "".join(lines)).split("\n")
    body = [line for line in bare if line.strip()]
    body = body[len(body) // 2 :][:10]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    for sample in (body, body[:1]):
        with suppress(csv.Error):
            return sniffer.sniff("\n".join(sample), _SEPARATORS).delimiter
    return " "
