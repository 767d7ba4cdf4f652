"""Options that turn a file or a frame into a typed table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tearless.options.declare import number, one_of, option


@dataclass(kw_only=True)
class ReadOptions:
    columns: Sequence[str] | None = option(None, "Columns", "Use only these columns.")
    drop: Sequence[str] | None = option(None, "Columns", "Leave these columns out.")
    types: Mapping[str, str] | None = option(None, "Columns", "Override inferred column types.")
    transform: str | None = option(
        None, "Columns", "'rank' replaces numbers by normal scores.", one_of(["rank"])
    )
    lags: int = option(0, "Time series", "Also learn edges from earlier rows.", number(whole=True))
    time: str | None = option(None, "Time series", "The column that holds the time.")
    series: str | None = option(None, "Time series", "The column that tells the series apart.")
