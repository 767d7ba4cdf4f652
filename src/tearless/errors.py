"""The one exception for bad input."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A refusal of the user's data or options. The message names the cause."""


def unknown(what: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one suggested."""
    known = list(known)
    if nearest := get_close_matches(str(name), known, n=1):
        hint = f"Did you mean {nearest[0]!r}?"
    else:
        hint = f"Choose from {', '.join(map(repr, known[:12]))}{', ...' * (len(known) > 12)}."
    return InputError(f"Unknown {what} {name!r}. {hint}")
