"""Runs many numbered jobs: on threads, in processes, or on a Dask cluster.

The processes are joblib's, but not through `Parallel`, whose one pool hangs after a fork.
"""

import os
import signal
from collections.abc import Callable, Collection, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from copy import copy
from itertools import islice
from math import inf
from multiprocessing import current_process, parent_process, resource_tracker
from queue import Empty, SimpleQueue
from threading import current_thread, main_thread
from time import monotonic, sleep
from typing import Any

from joblib.externals.loky import ProcessPoolExecutor

from tearless import __version__
from tearless.errors import InputError
from tearless.monitor import Monitor
from tearless.options import Options
from tearless.options.running import cores
from tearless.solvers import blas
from tearless.wording import listed

Job = Callable[[int, Monitor], Any]
# A pool gives the function from k to its future. On leaving, it stops the unfinished jobs.
Pool = Iterator[Callable[[int], Any]]

_WORTH_PROCESSES = 3.0  # seconds of work; a process takes over one to start
_WORTH_SENDING = 2**26  # bytes; on more data than this, the Python between kernels is negligible
_ON_A_CLUSTER = 1024  # jobs submitted but not finished, at most

_idle: dict[int, Any] = {}  # pools of processes that later runs find warm, by size


def _close_idle() -> None:
    while _idle:
        _idle.popitem()[1].shutdown(kill_workers=True)


if os.name == "posix":  # A child would inherit a pool without the threads that serve it.
    os.register_at_fork(before=_close_idle)


def run(
    job: Job, count: int, nbytes: int, options: Options, monitor: Monitor
) -> Generator[tuple[int, Any], None, None]:
    """Yield each k below `count` with its result, in any order, while time lasts."""
    waiting, running = iter(range(count)), dict[Any, int]()
    finished: SimpleQueue[Any] = SimpleQueue()
    size = min(cores(options.n_jobs), count)
    ahead = 2 * size
    with blas.at_most(1):
        if options.client is not None:
            pool, ahead = _cluster(job, options.client, running), _ON_A_CLUSTER
        elif size > 1 and nbytes < _WORTH_SENDING and _wants_processes(job, count, monitor):
            pool = _processes(job, size, running)
        else:
            pool = _threads(job, size)
        with pool as submit:
            while not monitor.expired():
                for k in islice(waiting, ahead - len(running)):
                    with _ctrl_c_deferred():
                        running[future := submit(k)] = k
                        future.add_done_callback(finished.put)
                if not running:
                    return
                with suppress(Empty):
                    future = finished.get(timeout=0.1)
                    yield running.pop(future), future.result()


def check_cluster(client: Any) -> None:
    """Refuse a cluster on which the work would fail, or come out otherwise than here."""

    def version() -> str:  # Being local, it travels whole to where this module is absent.
        try:
            import tearless
        except ImportError:
            return "none"
        return tearless.__version__

    found = {"the scheduler": client.run_on_scheduler(version)}
    found |= client.run(version, on_error="ignore")
    if others := [f"{where} has {its}" for where, its in found.items() if its != __version__]:
        raise InputError(
            f"The Dask cluster needs tearless {__version__} throughout, but {listed(others, 3)}."
        )


def _wants_processes(job: Job, count: int, monitor: Monitor) -> bool:
    """Threads start at once, but take turns in the Python between kernels. One job is timed."""
    if current_process().daemon:  # It may have no children.
        return False
    trial = Monitor(min(_WORTH_PROCESSES / count, monitor.deadline - monotonic()))
    job(0, trial)
    return trial.expired() and monitor.deadline - monotonic() > _WORTH_PROCESSES


@contextmanager
def _threads(job: Job, size: int) -> Pool:
    pool, monitor = ThreadPoolExecutor(size), Monitor()
    try:
        yield lambda k: pool.submit(job, k, monitor)
    finally:
        monitor.deadline = -inf
        pool.shutdown(cancel_futures=True)


@contextmanager
def _processes(job: Job, size: int, running: Collection[Any]) -> Pool:
    one_thread = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}
    pool = _idle.pop(size, None) or ProcessPoolExecutor(size, timeout=60, env=one_thread)

    def submit(k: int) -> Any:
        with _children_deaf_to_ctrl_c():
            return pool.submit(_elsewhere, job, k, __version__)

    try:
        yield submit
        if not running and parent_process() is None:  # A child's exit would wait for the pool.
            _idle[size], pool = pool, None
    finally:
        if pool:
            # The pool's own thread crashes if it is stopped before it has taken up each job.
            while not all(future.running() or future.done() for future in running):
                sleep(1e-3)
            pool.shutdown(kill_workers=True)


@contextmanager
def _cluster(job: Job, client: Any, running: Collection[Any]) -> Pool:
    # Sent once. Unlike scattered data, a task outlives every worker that holds its result.
    sent = client.submit(copy, job, pure=False)
    try:
        yield lambda k: client.submit(_elsewhere, sent, k, __version__, pure=False)
    finally:
        for future in [*running, sent]:
            future.release()


def _elsewhere(job: Job, k: int, version: str) -> Any:
    if version != __version__:  # It joined after the check, or started after an upgrade.
        raise InputError(f"A worker has tearless {__version__}, not {version}.")
    return job(k, Monitor())


@contextmanager
def _ctrl_c_deferred() -> Iterator[None]:
    """Raised inside a pool's code, an interrupt can leave one of its locks held for good."""
    if current_thread() is not main_thread() or not callable(signal.getsignal(signal.SIGINT)):
        yield
        return
    pressed: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: pressed.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if pressed:
            signal.raise_signal(signal.SIGINT)


@contextmanager
def _children_deaf_to_ctrl_c() -> Iterator[None]:
    """A terminal interrupts them too, and each would print a traceback. They inherit this mask."""
    if os.name != "posix":
        yield
        return
    resource_tracker.ensure_running()  # Starting later, it would lift the mask.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
