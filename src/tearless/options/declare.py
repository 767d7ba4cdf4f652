"""How an option is declared and checked."""

from collections.abc import Callable, Sequence
from dataclasses import field, fields
from functools import cache
from math import inf
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeVar, cast

from tearless.errors import InputError, unknown

Check = Callable[[str, Any], Any]  # It refuses a value, or may return one to use in its place.
T = TypeVar("T")


class Declared(NamedTuple):
    """What is known of an option besides its type. `topic` groups it in the help."""

    default: Any
    topic: str
    help: str
    check: Check | None


def option(default: Any, topic: str, help: str, check: Check | None = None) -> Any:
    """A dataclass field that carries its help and its check."""
    return field(default=default, metadata={"declared": Declared(default, topic, help, check)})


@cache
def declared(options: type) -> dict[str, Declared]:
    """The options of a dataclass, by name."""
    return {each.name: each.metadata["declared"] for each in fields(options)}


def checked(options: type[T], given: dict[str, Any]) -> T:
    """The options that the user gave, refused by name if one is unknown or out of range."""
    known = declared(cast(type, options))
    values = dict(given)
    for name, value in given.items():
        if name not in known:
            raise unknown("option", name, known)
        default, _, _, check = known[name]
        if check and value is not default and (meant := check(name, value)) is not None:
            values[name] = meant
    return options(**values)


def one_of(choices: Sequence[str]) -> Check:
    def check(name: str, value: Any) -> None:
        if not isinstance(value, str) or value not in choices:
            raise unknown(name, value, choices)

    return check


def number(
    low: float = 0, high: float = inf, *, whole: bool = False, strict: bool = False
) -> Check:
    """A finite number from `low` (excluded if `strict`) up to, but not including, `high`."""

    def check(name: str, value: Any) -> None:
        suits = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
        if not (suits and low <= value < high) or (strict and value == low):
            kind = "a whole number" if whole else "a finite number"
            above = f"above {low:g}" if strict else f"of at least {low:g}"
            below = f" and below {high:g}" if high < inf else ""
            raise InputError(f"{name} must be {kind} {above}{below}, not {value!r}.")

    return check


def flag(name: str, value: Any) -> None:
    if not hasattr(value, "__bool__") or value not in (True, False):
        raise InputError(f"{name} must be True or False, not {value!r}.")
