"""What the user is told about how a table was read."""

from collections.abc import Sequence
from unicodedata import normalize

import numpy as np

from tearless.dag.column import Column
from tearless.io.tables.encoding import BLANK
from tearless.io.tables.survey import Survey
from tearless.table.moments import Moments
from tearless.wording import counted, listed, quoted

_RARELY = 10  # rows
_STATES = {"constant": "it is constant", "blank": "it is wholly blank"}


def set_aside(name: str, reason: str) -> str:
    if reason in _STATES:
        return f"Set aside {name!r}: {_STATES[reason]}."
    return f"Set aside {name!r}: it seems to hold {reason}. To keep it, give it a type in `types`."


def copied(name: str, original: str) -> str:
    return f"Set aside {name!r}: it copies, rescales or relabels {original!r}."


def merged(name: str, dummies: Sequence[str]) -> str:
    return (
        f"Read {listed(list(map(repr, dummies)), 6)} as the levels of one category, {name!r}. "
        "To keep them apart, make them binary in `types`."
    )


def numbering(
    columns: Sequence[Column], positions: Sequence[int], found: Survey, n: int
) -> list[str]:
    """The columns that run 1, 2, 3 down the rows, which only the user can judge."""
    extent = found.extent
    spanning = (extent.high - extent.low == n - 1) & (abs(extent.low - 0.5) == 0.5)
    return [
        f"{column.name!r} is taken for a variable. If it only numbers the rows, `drop` it."
        for column, j in zip(columns, positions, strict=True)
        if spanning[j] and n > 2 and (np.diff(found.sample.numbers[:, j]) >= 1).all()
    ]


def about_columns(columns: Sequence[Column], moments: Moments) -> list[str]:
    """Tick boxes, levels that look like slips, missing cells, and pairs seldom seen."""
    notices = []
    if boxes := [repr(column.name) for column in columns if column.levels[:1] == (BLANK,)]:
        notices.append(
            f"Read as tick boxes, in which a blank means no: {listed(boxes)}. "
            "If one is a constant with missing cells, `drop` it."
        )
    for column in columns:
        if column.levels and (twins := _twins(column.levels)):
            notices.append(f"In {column.name!r}, {twins} count as different levels.")
    if moments.seen is None:
        return notices
    if gappy := [column for column in columns if column.missing]:
        cells = listed([f"{column.name!r} ({column.missing:,})" for column in gappy])
        notices.append(
            f"{counted(sum(column.missing for column in gappy), 'missing cell')}: {cells}. "
            "Every row is used, on the assumption that cells are missing at random."
        )
    seen, enough = moments.seen[: moments.d, : moments.d], min(_RARELY, moments.n / 4)
    if np.rint(seen.min() * moments.n) >= enough:
        return notices
    together = np.rint(seen * moments.n)
    rare = np.argwhere(np.triu(together < enough, 1))
    for never in (True, False):
        some = rare[(together[tuple(rare.T)] == 0) == never]
        pairs = [f"{columns[i].name!r} and {columns[j].name!r}" for i, j in some[:8].tolist()]
        if pairs:
            how = "Never seen together" if never else f"Seen together in under {_RARELY} rows"
            more = f", and {len(some) - 8:,} more pairs" if len(some) > 8 else ""
            notices.append(f"{how}, so a link cannot be judged: {'; '.join(pairs)}{more}.")
    return notices


def _twins(levels: Sequence[str]) -> str | None:
    """Two levels that differ only in case, width, spacing or a full stop."""
    first: dict[str, str] = {}
    for level in levels:
        key = "".join(normalize("NFKC", level).casefold().rstrip(".").split())
        if first.setdefault(key, level) != level:
            return f"{quoted(first[key])} and {quoted(level)}"
    return None
