"""What every CSV that we write shares: its quoting, and cells that no spreadsheet will run."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first. Names that
# already look guarded get one more, so that reading can always take one off.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@])")


def line(cells: Iterable[object]) -> str:
    # The writer quotes only the line breaks that are in its terminator, so it is given both.
    text = io.StringIO()
    csv.writer(text, lineterminator="\r\n").writerow(cells)
    return text.getvalue()[:-2] + "\n"


def guarded(cell: Any) -> Any:
    return "'" + cell if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unguarded(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
