"""Several tables as one, with a column that says which of them each row is from."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import accumulate
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from tearless.errors import InputError
from tearless.io.sources.block import Block, Words
from tearless.io.sources.source import Source, choose
from tearless.options import ReadOptions
from tearless.wording import listed

T = TypeVar("T")
Given = TypeVar("Given", bound=ReadOptions)


def several(data: Any) -> dict[str, Any] | None:
    """The tables by label, if `data` is a list or a dict of them, and not of rows or columns."""
    if not isinstance(data, Mapping | list | tuple) or not len(data):
        return None
    tables = list(data.values() if isinstance(data, Mapping) else data)
    if not all(_is_path(each) or len(getattr(each, "shape", ())) == 2 for each in tables):
        return None
    if isinstance(data, Mapping):
        labels = list(map(str, data))
    else:
        labels = [Path(t).name.split(".")[0] if _is_path(t) else str(k) for k, t in enumerate(data)]
        if len(set(labels)) < len(labels):
            labels = [str(t if _is_path(t) else k) for k, t in enumerate(data)]
    if len(set(labels)) < len(labels):
        raise InputError(f"The table {max(labels, key=labels.count)!r} is given twice.")
    return dict(zip(labels, tables, strict=True))


def with_condition(data: Any, options: Given) -> Given:
    """Several tables are conditions, whether or not the user has a name for that column. In time,
    each is a series of its own."""
    if not several(data):
        return options
    name, in_time = options.condition or "condition", options.lags or options.time is not None
    return replace(options, condition=name, series=options.series or (name if in_time else None))


def stacked(
    tables: Mapping[str, Any], options: ReadOptions, opened: Callable[[Any, ReadOptions], Source]
) -> Source:
    """Columns match by name, and are empty in a table that lacks them. Tables that have the
    `condition` or `series` column keep their own labels."""
    each_alone = replace(options, columns=None, drop=None, condition=None)
    parts = {}
    for label, table in tables.items():
        try:
            indexed = options.series in getattr(getattr(table, "index", None), "names", ())
            own = each_alone if indexed else replace(each_alone, series=None)
            parts[label] = part = opened(table, own)
            if part.remote or part.sample_size is not None:
                raise InputError("It must have its rows on this machine.")
            if not part.counted:
                part.n = sum(part.each(attrgetter("size")))
        except InputError as error:
            raise InputError(f"In the table {label!r}: {error}") from None
    if len({len(part.names) for part in parts.values() if part.bare}) > 1:
        raise InputError("The arrays differ in width, and have no names to match columns by.")
    everywhere = set.intersection(*(set(part.names) for part in parts.values()))
    if not everywhere:
        raise InputError("No column is in all of the tables. They match by name.")
    key = [str(name) for name in (options.condition, options.series) if name is not None]
    _, names, left_out = choose(
        dict.fromkeys([n for p in parts.values() for n in p.names] + key), options
    )
    place = {name: k for k, name in enumerate(names)}
    starts = [0, *accumulate(part.n for part in parts.values())]

    def each(function: Callable[[Block], T]) -> Iterator[T]:
        for (label, part), start in zip(parts.items(), starts, strict=False):
            own = {j: place[name] for j, name in enumerate(part.names) if name in place}
            added = [place[name] for name in key if name not in part.names]
            yield from part.mapped(_Placing(own, len(names), added, label, start)).each(function)

    source = Source(names, left_out, starts[-1], each, bare=all(p.bare for p in parts.values()))
    for label, part in parts.items():
        source.notices += [f"In {label!r}: {notice}" for notice in part.notices]
        declared = {
            place[n]: part.categorical[j]
            for j, n in enumerate(part.names)
            if j in part.categorical and n in place
        }
        source.categorical, source.decimal = declared | source.categorical, part.decimal
    if partial := [repr(name) for name in names if name not in everywhere and name not in key]:
        source.notices.append(
            f"Not in all of the tables, and missing in the others: {listed(partial)}."
        )
    return source


@dataclass
class _Placing:
    """Moves a block's columns to their `places`, and writes its table's label in those `added`."""

    places: dict[int, int]
    width: int
    added: list[int]
    label: str
    start: int

    def __call__(self, block: Block) -> Block:
        numbers, start = np.full((block.size, self.width), np.nan), self.start + block.start
        numbers[:, list(self.places.values())] = block.numbers[:, list(self.places)]
        words = {self.places[j]: each for j, each in block.words.items() if j in self.places}
        words |= dict.fromkeys(self.added, Words(np.zeros(block.size, np.int64), [self.label]))
        return Block(numbers, words, start + 1 + np.arange(block.size), start)


def _is_path(table: Any) -> bool:
    return isinstance(table, str | os.PathLike)
