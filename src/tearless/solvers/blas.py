"""BLAS's threads. It counts the host's cores, and crawls where a container allows it fewer."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

from tearless.options.running import cores

# The counts belong to the process, so fits that overlap have to restore them together.
_lock = Lock()
_limits: list[int] = []  # of the fits in progress
_found: list[int] = []  # each library's count before the first of them


@contextmanager
def at_most(threads: int | None = None) -> Iterator[None]:
    """So many threads, or by default one for each core that the process may use. Never more."""
    with _lock:
        if not _limits:
            _found[:] = [library.num_threads for library in _libraries()]
        limit = cores(threads) if max(_found, default=1) > 1 else 1
        _limits.append(limit)
        _apply()
    try:
        yield
    finally:
        with _lock:
            _limits.remove(limit)
            _apply()


def _apply() -> None:
    for library, count in zip(_libraries(), _found, strict=True):
        library.set_num_threads(min([count, *_limits]))


@cache
def _libraries() -> list[Any]:
    """Looking for them would take a good part of a small fit."""
    import scipy.linalg  # noqa: F401  # It brings a BLAS of its own.
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)
