"""Where PyTorch computes, and on how many threads."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

import torch

from tearless.errors import InputError
from tearless.solvers import blas

# On fewer cells, a GPU's start and its round trips take longer than it saves.
WORTH_A_GPU = 100_000

# Thread counts belong to the process, so fits that overlap have to restore them together.
_lock = Lock()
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
            blas.at_most(1),  # Its idle threads would spin on PyTorch's cores.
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
    with _lock:
        before = max([torch.get_num_threads(), *_callers_threads])
        _callers_threads.append(before)
        torch.set_num_threads(min(threads, before))
    try:
        yield
    finally:
        with _lock:
            torch.set_num_threads(_callers_threads.pop())
