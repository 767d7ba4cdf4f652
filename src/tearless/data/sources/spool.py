"""Rows that wait on disk for a later pass."""

import os
import pickle
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from tempfile import SpooledTemporaryFile
from typing import Any, TypeVar

from tearless.data.sources.block import Block
from tearless.errors import InputError

S = TypeVar("S")
T = TypeVar("T")

_MOST_THREADS = 6  # Each holds a chunk, and beyond this many the reading cannot keep up.


class Shelf:
    """Keeps items in memory up to `held` bytes, and in a nameless temporary file beyond that."""

    def __init__(self, held: int) -> None:
        self._file = SpooledTemporaryFile(held)  # noqa: SIM115 (closed with this object)
        weakref.finalize(self, self._file.close)

    def put(self, items: Iterable[Any]) -> range:
        """Returns the bytes to `get` them from. All is put before anything is got."""
        start = self._file.tell()
        for item in items:
            try:
                pickle.dump(item, self._file, protocol=5)
                self._file.flush()
            except OSError as error:
                raise InputError(
                    f"Cannot keep the rows in a temporary file: {error.strerror}. "
                    "Point TMPDIR at a disk with room."
                ) from None
        return range(start, self._file.tell())

    def get(self, span: range) -> Iterator[Any]:
        place = span.start
        while place in span:
            self._file.seek(place)  # Several spans may be read in turns.
            item, place = pickle.load(self._file), self._file.tell()
            yield item


class Spool:
    """Parsed blocks, kept so that text is parsed only once and a pipe can be read again."""

    def __init__(self, n_jobs: int | None) -> None:
        self.threads = min(n_jobs or os.cpu_count() or 1, _MOST_THREADS)
        self._shelf, self._span = Shelf(held=2**22), range(0)

    def fill(self, blocks: Iterable[Block]) -> None:
        self._span = self._shelf.put(blocks)

    def each(self, function: Callable[[Block], T]) -> Iterator[T]:
        return in_order(function, self._shelf.get(self._span), self.threads)


def in_order(function: Callable[[S], T], items: Iterable[S], threads: int) -> Iterator[T]:
    """`map` on threads. Unlike an executor's, it draws items only as fast as they are done."""
    items = iter(items)
    first = list(islice(items, 2))
    if threads == 1 or len(first) < 2:
        yield from map(function, chain(first, items))
        return
    running: deque[Future[T]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in chain(first, items):
            running.append(pool.submit(function, item))
            if len(running) > threads + 1:
                yield running.popleft().result()
        yield from (future.result() for future in running)
