"""Columns that are no variables: row numbers, identifiers, dates and remarks.

Numbers alone never show that: 1, 2, 3 may be a dose, an age or a year. So a numeric column is set
aside only for its name, and by no test that its units could change.
"""

import re
from collections import Counter
from functools import lru_cache
from itertools import islice

import numpy as np

from tearless.arrays import Floats
from tearless.io.sources.spelling import is_key

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?:\w+,? )?(?:\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d\d){{1,2}}"
    rf"|\d\d?[- ]{_MONTH}[- ,]+\d{{2,4}}|{_MONTH}[- ](?:\d\d?,? )?\d{{2,4}})(?:[T ,]+\d.*)?"
    rf"|\d{{4}}-(?:0\d|1[012]|W\d\d)|\d{{4}}[- ]?Q[1-4]|\d\d?:\d\d(?::[\d.]+)?(?: ?[ap]m)?",
    re.IGNORECASE,
)
_ROW = "row|obs|observation|case|record|sample|subject|participant|respondent|patient|serial|seq"
_NUMBER = "no|nr|num|number|index|idx|key|counter|#"
_NAMES = re.compile(
    r"(?P<saved>Unnamed: 0(?:\.\d+)?|\.\.\.1)"  # an index that pandas or R has saved and read again
    r"|(?P<dated>date|date.?time|.*time.?stamp.*)"
    rf"|(?:(?:{_ROW})(?:[\W_]*(?:{_NUMBER}|names))?|(?:s[lr]?[\W_]+)?(?:{_NUMBER}))\.?",
    re.IGNORECASE,
)


@lru_cache(maxsize=1024)
def is_suspect(name: str) -> bool:
    """Whether a numeric column of this name may be no variable."""
    return is_key(name) or bool(_NAMES.fullmatch(name))


def in_numbers(name: str, x: Floats) -> str | None:
    """What a numeric column holds, if it is no variable."""
    if not (named := _NAMES.fullmatch(name)):
        return None
    if named["dated"]:
        return "timestamps"
    steps, gaps = np.diff(x), np.diff(np.sort(x))
    ordered = steps.min() > 0 or steps.max() < 0
    # Rows may have been filtered out. An index of prices rises too, but not in whole steps.
    whole = ordered and (abs((gaps / gaps.min() + 0.5) % 1 - 0.5) < 0.05).all()
    numbering = whole or np.ptp(gaps) < 1e-3 * gaps.min()
    return "row numbers" if numbering or named["saved"] else None


def in_words(name: str, tally: Counter[str]) -> str | None:
    """What a column of text holds, if it is no variable."""
    distinct, cells = len(tally), tally.total()
    some = list(islice(tally, 50))
    if distinct > 2 and 2 * sum(bool(_DATE.fullmatch(word)) for word in some) > len(some):
        return "timestamps"
    length = sum(len(word.split()) for word in some) / len(some)
    varied = 2 * distinct > cells and (distinct > 5 or distinct == cells > 2)
    if length >= 4 and (varied or distinct > 50):
        return "free text"
    return "identifiers" if varied or (distinct > 20 and is_key(name)) else None
