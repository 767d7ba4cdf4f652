"""Many numbered jobs, on local cores or on a Dask cluster."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from copy import copy
from functools import partial
from math import inf
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from tearless.monitor import Monitor

T = TypeVar("T")
Job = Callable[[int, Monitor], T]


def run(
    job: Job[T], count: int, n_jobs: int | None, client: Any, monitor: Monitor
) -> Iterator[tuple[int, T]]:
    """Yield k and `job(k)` for every k below `count`, as they finish, until the time is up."""
    finished: SimpleQueue[Future[tuple[int, T]]] = SimpleQueue()
    pool = _threads(job, n_jobs) if client is None else _cluster(job, client)
    with pool as submit:
        for k in range(count):
            submit(k).add_done_callback(finished.put)
        while count and not monitor.expired():
            try:
                future = finished.get(timeout=0.1)
            except Empty:
                continue
            count -= 1
            yield future.result()


def _numbered(job: Job[T], monitor: Monitor, k: int) -> tuple[int, T]:
    return k, job(k, monitor)


@contextmanager
def _threads(job: Job[T], n_jobs: int | None) -> Iterator[Callable[[int], Any]]:
    from threadpoolctl import threadpool_limits

    silent = Monitor()
    pool = ThreadPoolExecutor(n_jobs or os.cpu_count())
    with threadpool_limits(1):
        try:
            yield partial(pool.submit, _numbered, job, silent)
        finally:
            silent.deadline = -inf  # The jobs in flight give up.
            pool.shutdown(cancel_futures=True)


@contextmanager
def _cluster(job: Job[T], client: Any) -> Iterator[Callable[[int], Any]]:
    shared = client.submit(copy, job, pure=False)
    pool = client.get_executor(pure=False)
    try:
        yield partial(pool.submit, _numbered, shared, Monitor())
    finally:
        pool.shutdown(wait=False)
