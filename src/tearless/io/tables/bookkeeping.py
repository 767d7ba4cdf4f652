"""Telling a table's bookkeeping from its variables: row numbers, identifiers, dates, remarks."""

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


def _ends_with(words: str) -> re.Pattern[str]:
    """Matches `id`, `user_id` and `userId`, but not `acid`."""
    return re.compile(rf"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:{words})$")


_ROW_NAME = _ends_with("index|idx|row|no|nr|number|counter|key")
_INDEX_NAME = re.compile(r"Unnamed: 0(?:\.\d+)?")  # a frame's index, once saved and read again
_DATE_NAME = _ends_with("date|datetime|timestamp")
_AMOUNT_NAME = re.compile(r"(?i:[\W_](?:to|since|until|before|after)[\W_])|[a-z](?:To|Since)[A-Z]")
_CLOCK_NAME = _ends_with("t|ts|time|time_s|time_ms|clock|elapsed|epoch")

SHUFFLED = "shuffled row numbers"


@lru_cache(maxsize=1024)
def is_telling(name: str) -> bool:
    """Whether a name may mark even a column of fractions as bookkeeping."""
    return bool(_DATE_NAME.search(name) or _CLOCK_NAME.search(name))


def in_numbers(name: str, x: Floats, whole: bool) -> str | None:
    """What bookkeeping a numeric column holds, if any. Being sorted is no sign of it."""
    n, span = len(x), x.max() - x.min()
    dated = _DATE_NAME.search(name) and not _AMOUNT_NAME.search(name)  # not `sales_to_date`
    if dated and x.min() >= 0 and len(np.unique(x)) > 2:
        return "timestamps"
    steps = np.diff(x if x[0] < x[-1] else x[::-1])
    monotone = steps.min() > 0
    # The gaps of a sorted variable vary at least as much as they measure. A clock's do not.
    if monotone and _CLOCK_NAME.search(name) and n >= 8:
        usual = np.median(steps)
        if np.mean(abs(steps - usual) < usual / 4) > 0.6:
            return "timestamps"
    if not whole or len(np.unique(x)) < n:
        return None
    if monotone and n >= 8 and any(1e9 * k < x.min() < x.max() < 2.2e9 * k for k in (1, 1e3, 1e6)):
        return "timestamps" if span > 10 * n else "row numbers"
    if _INDEX_NAME.fullmatch(name):
        return "row numbers"
    # A variable would repeat n² / 2 span of its values by chance.
    if (span == n - 1 and n >= 8) or n * n > 24 * span or (monotone and _ROW_NAME.search(name)):
        return "row numbers" if monotone else SHUFFLED
    return None


def in_words(name: str, tally: Counter[str]) -> str | None:
    """What bookkeeping a column of text holds, if any."""
    distinct, cells = len(tally), tally.total()
    some = list(islice(tally, 50))
    if distinct > 2 and 2 * sum(bool(_DATE.fullmatch(word)) for word in some) > len(some):
        return "timestamps"
    length = sum(len(word.split()) for word in some) / len(some)
    varied = 2 * distinct > cells and (distinct > 5 or distinct == cells > 2)
    if length >= 4 and (varied or distinct > 50):
        return "free text"
    return "identifiers" if varied or (distinct > 20 and is_key(name)) else None
