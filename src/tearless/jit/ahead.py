"""On a first run, other cores compile the kernels that this process will need later.

A process can compile only one function at a time, so the others are processes too. They meet this
one only in the cache, and if they fail, it compiles for itself.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from subprocess import DEVNULL, Popen
from threading import Event
from typing import Any

from numba.core import event

from tearless.jit.cache import Cache

Job = Callable[[], object]  # a function at the top of a module


@contextmanager
def rehearsing(jobs: Callable[[], list[Job]]) -> Iterator[None]:
    """Once the block has to compile a kernel, run each job in a process. They end with it."""

    def start() -> None:
        with suppress(RuntimeError, OSError):
            Cache(_started)  # Raises if there is nowhere to meet.
            for job in jobs():
                running.callback(running.enter_context(_started(job)).kill)

    with ExitStack() as running, on_first_compilation(start):
        yield


@contextmanager
def on_first_compilation(act: Callable[[], None]) -> Iterator[None]:
    """Call `act` when Numba first has to compile. A kernel from the cache does not count."""
    happened = Event()

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: Any) -> None:
            if not happened.is_set():
                happened.set()
                act()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield


def _started(job: Job) -> Popen[bytes]:
    code = f"import gc; gc.disable(); from {job.__module__} import {job.__name__} as job; job()"
    path = {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable or "", "-P", "-c", code]
    return Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, env=os.environ | path)
