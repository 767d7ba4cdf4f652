"""A Parquet file, or a folder of them, which a cluster reads a file to a task."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import accumulate, chain
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from tearless.errors import InputError
from tearless.io.sources.arrow import declared_in, without_index
from tearless.io.sources.block import Block
from tearless.io.sources.partitions import gathered, over_batches
from tearless.io.sources.source import Source, choose
from tearless.io.sources.spelling import Spelling
from tearless.options import ReadOptions
from tearless.table.panels import block_rows

T = TypeVar("T")


class _File(NamedTuple):
    path: Path
    names: list[str]
    constants: dict[str, Any]  # the columns that folders such as `year=2020` stand for

    def batches(self) -> Iterator[list[Any]]:
        with _opened(self.path) as file:
            present = set(file.schema_arrow.names) - self.constants.keys()
            stored = [name for name in self.names if name in present]
            # One reader over all row groups would hold on to every page that it has read.
            for group in range(file.num_row_groups):
                rows = block_rows(4 * len(self.names))  # Decoding holds several copies.
                for batch in file.iter_batches(rows, [group], stored, use_threads=False):
                    columns = dict(zip(batch.schema.names, batch.columns, strict=True))
                    for name, value in self.constants.items():
                        columns[name] = pa.repeat(value, len(batch))
                    blank = pa.nulls(len(batch))
                    yield [columns.get(name, blank) for name in self.names]


def from_parquet(path: Path, options: ReadOptions, client: Any) -> Source:
    found = _folder(path) if path.is_dir() else {path: {}}
    schemas, sizes = [], []
    for part in found:
        with _opened(part) as file:
            schemas.append(file.schema_arrow)
            sizes.append(file.metadata.num_rows)
    # A column that some files lack is missing in their rows.
    stored = [name for schema in schemas for name in without_index(schema, options)]
    _, names, left_out = choose(dict.fromkeys(chain(stored, *found.values())), options)
    files = [_File(each.absolute(), names, constants) for each, constants in found.items()]
    *starts, n = accumulate(sizes, initial=0)
    spelling = Spelling.of(options, names)

    def each(function: Callable[[Block], T]) -> Iterator[T]:
        if client is None:
            for part, start in zip(files, starts, strict=True):
                yield from over_batches(function, spelling, part.batches(), start)
            pa.default_memory_pool().release_unused()  # or the fit's peak would stand on top of it
        else:
            work = partial(_on_file, function, spelling)
            tasks = [partial(work, *pair) for pair in zip(files, starts, strict=True)]
            yield from gathered([client.submit(task, pure=False) for task in tasks])

    head = next((batch for part in files for batch in part.batches()), [])
    declared = declared_in(schemas[0], names, head, options)
    return Source(names, left_out, n, each, declared, remote=client is not None)


def _on_file(
    function: Callable[[Block], T], spelling: Spelling, file: _File, start: int
) -> list[T]:
    return list(over_batches(function, spelling, file.batches(), start))


def _folder(path: Path) -> dict[Path, dict[str, Any]]:
    """The folder's files, part 2 before part 10, each with the columns that its path gives."""
    import pyarrow.dataset as ds

    try:
        fragments = list(ds.dataset(path, partitioning="hive").get_fragments())
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is a folder, but not one of Parquet files: {error}") from None
    if not fragments:
        raise InputError(f"{path} is a folder without Parquet files.")
    fragments.sort(key=lambda each: re.sub(r"\d+", lambda digits: digits[0].zfill(20), each.path))
    return {Path(each.path): ds.get_partition_keys(each.partition_expression) for each in fragments}


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with pq.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}") from None
