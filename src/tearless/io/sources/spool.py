"""Parsed blocks, kept so that text is parsed only once and a pipe can be read again."""

import io
import pickle
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from tempfile import SpooledTemporaryFile
from typing import TypeVar

from tearless.errors import InputError
from tearless.io.sources.block import Block
from tearless.options.running import cores

S = TypeVar("S")
T = TypeVar("T")

_MOST_THREADS = 6  # Each holds a chunk, and beyond this many the reading cannot keep up.


class Spool:
    """In memory while the blocks are few, and in a nameless temporary file beyond that."""

    def __init__(self, n_jobs: int | None) -> None:
        self._n_jobs = n_jobs
        self._file = SpooledTemporaryFile(2**22)  # noqa: SIM115 (closed with this object)
        weakref.finalize(self, self._file.close)

    def fill(self, blocks: Iterable[Block]) -> None:
        for block in blocks:
            self._add(block)

    def _add(self, block: Block) -> None:
        try:
            pickle.dump(block, self._file, protocol=5)
        except OSError as error:
            raise InputError(
                f"Cannot keep the parsed rows in a temporary file: {error.strerror}. "
                "Point TMPDIR at a disk with room, or pass a Parquet file."
            ) from None

    def each(self, function: Callable[[Block], T]) -> Iterator[T]:
        return in_order(function, self._blocks(), self._n_jobs)

    def _blocks(self) -> Iterator[Block]:
        end = self._file.seek(0, io.SEEK_END)
        self._file.seek(0)
        while self._file.tell() < end:
            yield pickle.load(self._file)


def in_order(function: Callable[[S], T], items: Iterable[S], n_jobs: int | None) -> Iterator[T]:
    """`map` on threads. Unlike an executor's, it draws items only as fast as they are done."""
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2 or (threads := min(cores(n_jobs), _MOST_THREADS)) == 1:
        yield from map(function, chain(first, items))
        return
    running: deque[Future[T]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in chain(first, items):
            running.append(pool.submit(function, item))
            if len(running) > threads + 1:
                yield running.popleft().result()
        yield from (future.result() for future in running)
