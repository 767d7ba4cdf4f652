"""Spreads a kernel's independent tasks over threads, where there is enough work to pay for it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import pairwise
from typing import Any

from tearless.options.running import cores

# Waking a thread takes about as long as this many multiplications.
_WORTH_A_THREAD = 1_000_000
# Python sees Ctrl-C only between calls, so no call gets more than this many.
_LONGEST_CALL = 200_000_000


class Threads:
    def __init__(self, n_jobs: int | None = 1) -> None:
        self.n_jobs = n_jobs
        self._pool: ThreadPoolExecutor | None = None  # Its threads end when it is collected.

    @cached_property
    def count(self) -> int:
        return cores(self.n_jobs)

    def run(self, kernel: Callable[..., None], tasks: int, work: int, *args: Any) -> None:
        """Call `kernel(first, last, *args)` on ranges that cover `tasks`, which cost `work`."""
        if work < 2 * _WORTH_A_THREAD:
            return kernel(0, tasks, *args)
        threads = min(self.count, work // _WORTH_A_THREAD)
        calls = min(tasks, max(8 * threads if threads > 1 else 1, work // _LONGEST_CALL))
        ranges = pairwise([tasks * call // calls for call in range(calls + 1)])

        def drain() -> None:
            for first, last in ranges:
                kernel(first, last, *args)

        if threads > 1 and self._pool is None:
            self._pool = ThreadPoolExecutor(self.count - 1)
        helpers = [self._pool.submit(drain) for _ in range(threads - 1)] if self._pool else []
        try:
            drain()
        finally:
            list(ranges)  # After an interrupt, leave the other threads nothing to start.
        for helper in helpers:
            helper.result()
        return None
