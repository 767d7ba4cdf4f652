"""Where PyTorch computes, and on how many threads."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock

import torch
from threadpoolctl import threadpool_limits

from tearless.errors import InputError

# On fewer cells, a GPU's start and its round trips take longer than it saves.
WORTH_A_GPU = 100_000

# Thread counts belong to the process, so fits that overlap have to restore them together.
_lock, _blas = Lock(), ExitStack()
_callers_threads: list[int] = []  # PyTorch's, once for each fit in progress


def device_for(name: str | None, cells: int) -> torch.device:
    """The user's device. Or else a CUDA GPU, where there is one and the table is large."""
    if name is None:
        name = "cuda" if cells >= WORTH_A_GPU and torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        probe = torch.ones(2, 2, dtype=torch.float32, device=device)
        (probe @ probe).cpu()
    # Each backend has its own way to say that it is absent, or full.
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        reason = str(error).partition("\n")[0][:200]
        raise InputError(f"device={name!r} cannot be used. Try device='cpu'. {reason}") from None
    return device


@contextmanager
def computing(device: torch.device, threads: int) -> Iterator[None]:
    """Compute in float32, with gradients on. The caller's settings come back after."""
    try:
        with (
            _at_most(threads),
            torch.inference_mode(False),
            torch.enable_grad(),
            torch.autocast(device.type, enabled=False),
        ):
            yield
    except torch.cuda.OutOfMemoryError:
        raise InputError(
            f"device='{device}' has too little free memory for this table. "
            "Use fewer rows or hidden_units, or device='cpu'."
        ) from None


@contextmanager
def _at_most(threads: int) -> Iterator[None]:
    """Give PyTorch so many threads and BLAS one, since idle ones would spin on its cores."""
    with _lock:
        if not _callers_threads:
            _blas.enter_context(threadpool_limits(1, "blas"))
        before = max([torch.get_num_threads(), *_callers_threads])
        _callers_threads.append(before)
        torch.set_num_threads(min(threads, before))
    try:
        yield
    finally:
        with _lock:
            torch.set_num_threads(_callers_threads.pop())
            if not _callers_threads:
                _blas.close()
