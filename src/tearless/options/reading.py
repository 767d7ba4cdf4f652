"""Options that turn a file or a frame into a typed table."""

import codecs
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tearless.errors import InputError
from tearless.options.declare import flag, number, one_of, option
from tearless.options.running import jobs


def _names(name: str, value: Any) -> None:
    if isinstance(value, str | bytes) or not isinstance(value, Collection):
        raise InputError(f"{name} must be a list, such as [{value!r}].")


def _mapping(name: str, value: Any) -> None:
    if not isinstance(value, Mapping):
        raise InputError(f"{name} must map columns to types, as in {{'site': 'category'}}.")


def _separator(name: str, value: Any) -> None:
    single = isinstance(value, str) and len(value) == 1 and value.isascii() and value not in '"\r\n'
    if not single and value not in ("tab", r"\t"):
        raise InputError(f"{name} must be one character or 'tab', not {value!r}.")


def _encoding(name: str, value: Any) -> None:
    try:
        "".encode(codecs.lookup(value).name)
    except (LookupError, TypeError):
        raise InputError(f"Unknown {name} {value!r}. Try 'utf-8', 'cp1252' or 'utf-16'.") from None


def _lags(name: str, value: Any) -> None:
    if isinstance(value, str) and value != "auto":
        raise InputError(f"{name} (--{name}) must be a whole number, or 'auto', not {value!r}.")
    if not isinstance(value, str):
        number(whole=True)(name, value)


@dataclass(kw_only=True)
class ReadOptions:
    columns: Sequence[str] | None = option(None, "Columns", "Use only these columns.", _names)
    drop: Sequence[str] | None = option(None, "Columns", "Leave these columns out.", _names)
    types: Mapping[str, str] | None = option(
        None,
        "Columns",
        "Override inferred types: continuous, count, binary, ordinal, category, or levels in "
        "order, as in low<medium<high.",
        _mapping,
    )
    transform: str | None = option(
        None, "Columns", "'rank' replaces numbers by normal scores.", one_of(["rank"])
    )
    keep_wild: bool = option(False, "Columns", "Take wild values as they are.", flag)
    keep_duplicates: bool = option(
        False, "Columns", "Count every row, even if it repeats another beyond chance.", flag
    )
    sample_size: int | None = option(
        None,
        "Columns",
        "The input is a covariance or correlation matrix of this many rows.",
        number(2, whole=True),
    )

    lags: Any = option(
        0, "Time series", "Also learn edges from so many earlier rows, or 'auto'.", _lags
    )
    time: str | None = option(None, "Time series", "The column that holds the time.")
    series: str | None = option(None, "Time series", "The column that tells the series apart.")
    date_format: str | None = option(
        None, "Time series", "How the time column spells a date, such as %d/%m/%Y."
    )

    condition: str | None = option(
        None, "Rows", "The column that names each row's experiment or batch."
    )
    group: str | None = option(
        None, "Rows", "The column that names each row's firm, patient or school."
    )
    frequencies: str | None = option(None, "Rows", "The column that says how often a row occurred.")
    sampling_weights: str | None = option(None, "Rows", "The column of a survey's weights.")
    independent: bool = option(
        False, "Rows", "Look for no identifier, trend, season or memory in the rows.", flag
    )

    separator: str | None = option(
        None, "Files", "What parts the fields: a character or 'tab'.", _separator
    )
    decimal: str | None = option(None, "Files", "The decimal mark.", one_of([".", ","]))
    encoding: str | None = option(None, "Files", "The text encoding, such as cp1252.", _encoding)
    header: bool | None = option(None, "Files", "Whether the table starts with its names.", flag)
    skip: int | None = option(None, "Files", "Lines above the table.", number(whole=True))
    sheet: str | None = option(
        None, "Files", "The worksheet. By default the first visible one of any size."
    )
    missing: Sequence[str] | None = option(
        None, "Files", "Marks for a missing cell, such as -999, in place of the usual ones.", _names
    )

    n_jobs: int | None = option(None, "Running", "Cores to use. By default, or with -1, all.", jobs)

    @property
    def weight_columns(self) -> list[str]:
        return [key for key in (self.frequencies, self.sampling_weights) if key is not None]

    @property
    def key_columns(self) -> list[str]:
        """The columns that describe the rows, and are no nodes."""
        named = self.time, self.series, self.condition, self.group, *self.weight_columns
        return [*dict.fromkeys(str(key) for key in named if key is not None)]
