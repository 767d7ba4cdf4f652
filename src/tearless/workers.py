"""Runs many numbered jobs, on local cores or on a Dask cluster."""

import os
import signal
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from copy import copy
from functools import cache
from itertools import islice
from math import inf
from multiprocessing import resource_tracker
from queue import Empty, SimpleQueue
from threading import Lock, current_thread, main_thread
from time import monotonic, sleep
from typing import Any, Generic, Protocol, TypeVar

from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor
from threadpoolctl import threadpool_limits

from tearless.monitor import Monitor

T = TypeVar("T")
Job = Callable[[int, Monitor], T]

_AHEAD = 1024  # jobs submitted but not finished, at most
_WORTH_PROCESSES = 1.5  # seconds of work left; a process takes about one to start
_WORTH_SENDING = 2**26  # bytes; on more data than this, the Python between kernels is negligible


class Workers(Protocol):
    gone: tuple[type[BaseException], ...]  # the errors which mean that no more results will come

    def submit(self, k: int) -> Any:
        """A future for job k."""

    def close(self, unfinished: list[Any]) -> None:
        """Give up these futures, without waiting for their jobs."""


def run(workers: Workers, count: int, monitor: Monitor) -> Generator[tuple[int, Any], None, None]:
    """Yield each k below `count` with its result, in any order, while time and workers last."""
    waiting, running = iter(range(count)), dict[Any, int]()
    finished: SimpleQueue[Any] = SimpleQueue()
    try:
        while not monitor.expired():
            for k in islice(waiting, _AHEAD - len(running)):
                with _ctrl_c_deferred():
                    future = workers.submit(k)
                    running[future] = k
                    future.add_done_callback(finished.put)
            if not running:
                return
            with suppress(Empty):
                future = finished.get(timeout=0.1)
                yield running.pop(future), future.result()
    except workers.gone:
        return
    finally:
        workers.close(list(running))


class Cluster(Generic[T]):
    gone: tuple[type[BaseException], ...] = (CancelledError, OSError)

    def __init__(self, job: Job[T], client: Any) -> None:
        self.client = client
        # Sent once. Unlike scattered data, a task outlives every worker that holds its result.
        self.job = client.submit(copy, job, pure=False)

    def submit(self, k: int) -> Any:
        return self.client.submit(_unwatched, self.job, k, pure=False)

    def close(self, unfinished: list[Any]) -> None:
        for future in [*unfinished, self.job]:
            future.release()


class Cores(Generic[T]):
    """Threads start at once, but take turns in the Python between kernels.

    So once a run proves long, all threads but one hand their jobs to processes.
    """

    gone: tuple[type[BaseException], ...] = ()

    def __init__(self, job: Job[T], count: int, n_jobs: int | None, nbytes: int) -> None:
        self.job, self.count, self.done, self.start = job, count, 0, monotonic()
        self.size = min(n_jobs or cpu_count(), count)
        self.to_move = self.size - 1 if nbytes < _WORTH_SENDING else 0
        # A job takes a slot while it runs. The slot says whether it is in a process.
        self.slots: SimpleQueue[bool] = SimpleQueue()
        for _ in range(self.size):
            self.slots.put(False)
        self.processes: Any = None
        self.failed, self.lock, self.monitor = False, Lock(), Monitor()
        self.threads = ThreadPoolExecutor(self.size + self.to_move)
        self.blas = threadpool_limits(1)

    def submit(self, k: int) -> Any:
        return self.threads.submit(self._work, k)

    def close(self, unfinished: list[Any]) -> None:
        with self.lock:
            self.monitor.deadline = -inf  # The jobs in this process give up.
        if self.processes and (unfinished or self.failed):
            _processes.cache_clear()
            self.processes.shutdown(kill_workers=True)
        self.threads.shutdown(cancel_futures=True)
        self.blas.restore_original_limits()

    def _work(self, k: int) -> T:
        in_process = self.slots.get() or self._moves()
        try:
            if in_process and not self.failed:
                try:
                    return self._send(k)
                except Exception:  # Run it here, where a fault of the job's own shows again.
                    self.failed = True
            if self.monitor.expired():
                raise CancelledError
            return self.job(k, self.monitor)
        finally:
            self.done += 1
            self.slots.put(in_process)

    def _moves(self) -> bool:
        """Whether the caller's slot now moves to a process."""
        with self.lock:
            if not self.to_move or self.done < self.size:
                return False
            if (monotonic() - self.start) * (self.count / self.done - 1) < _WORTH_PROCESSES:
                return False
            self.to_move -= 1
        if self.count > 20 * self.size:
            self.slots.put(True)  # With a second job queued, it never waits for this process.
        return True

    def _send(self, k: int) -> T:
        with self.lock:
            if self.monitor.expired():
                raise CancelledError
            self.processes = self.processes or _processes(self.size - 1)
            _shield_children_from_ctrl_c()
            future = self.processes.submit(_unwatched, self.job, k)
            # The pool's own thread crashes if `close` comes before it has taken up the job.
            while not (future.running() or future.done()):
                sleep(1e-4)
        result: T = future.result()
        return result


def _unwatched(job: Job[T], k: int) -> T:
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


def _shield_children_from_ctrl_c() -> None:
    """A terminal interrupts them too, and each would print a traceback. They inherit this mask."""
    if os.name == "posix":
        resource_tracker.ensure_running()  # Starting later, it would lift the mask.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])


@cache
def _processes(count: int) -> Any:
    """A pool that later runs find warm. Its processes leave after a minute without work."""
    one_thread = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}
    return ProcessPoolExecutor(count, timeout=60, env=one_thread)
