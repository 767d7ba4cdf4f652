"""The phrases that notices, errors and displays share."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(items: Sequence[str], most: int = 12) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def quoted(text: str, most: int = 60) -> str:
    """The user's text, cut short and with its control characters escaped."""
    return repr(text if len(text) <= most else text[:most] + "...")
