"""The phrases that notices, errors and displays share."""

import re
from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(items: Sequence[str], most: int = 12) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def quoted(text: str, most: int = 60) -> str:
    """The user's text, cut short and with its control characters escaped."""
    return repr(text if len(text) <= most else text[:most] + "...")


def natural(word: str) -> str:
    """A key that sorts as a person would: "5 mg" before "10 mg"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), word.casefold())
