"""A Dask DataFrame, whose rows stay on the workers."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar

from dask.base import compute
from dask.delayed import delayed

from tearless.io.sources.arrow import as_arrow, categorical
from tearless.io.sources.block import Block
from tearless.io.sources.memory import index_keys
from tearless.io.sources.partitions import gathered, over_batches
from tearless.io.sources.source import Declared, Source, choose
from tearless.io.sources.spelling import Spelling
from tearless.options import ReadOptions
from tearless.table.panels import block_rows

T = TypeVar("T")


def from_dask(frame: Any, options: ReadOptions, client: Any) -> Source:
    if index_keys(frame._meta, options):
        frame = frame.reset_index()
    chosen, names, left_out = choose(frame.columns, options)
    frame = frame[[frame.columns[j] for j in chosen]]
    parts, spelling = frame.to_delayed(), Spelling.of(options, names)

    def run(tasks: list[Any]) -> Iterator[Any]:
        if client is not None:
            return gathered(client.compute(tasks))
        return (result for results in compute(*tasks) for result in results)  # type: ignore[no-untyped-call]

    heads = list(run([delayed(partial(_describe, spelling))(part) for part in parts]))
    *starts, n = accumulate((size for size, _ in heads), initial=0)

    def each(function: Callable[[Block], T]) -> Iterator[T]:
        work = delayed(partial(_on_frame, function, spelling))
        return run([work(*pair) for pair in zip(parts, starts, strict=True)])

    return Source(names, left_out, n, each, heads[0][1], remote=True)


def _on_frame(function: Callable[[Block], T], spelling: Spelling, part: Any, start: int) -> list[T]:
    columns = [as_arrow(column) for _, column in part.items()]
    step = block_rows(len(columns))
    batches = ([column[k : k + step] for column in columns] for k in range(0, len(part), step))
    return list(over_batches(function, spelling, batches, start))


def _describe(spelling: Spelling, part: Any) -> list[tuple[int, dict[int, Declared]]]:
    columns = [as_arrow(column) for _, column in part.head(1).items()]
    return [(len(part), categorical(columns, spelling, range(len(columns))))]
