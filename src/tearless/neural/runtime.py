"""Where PyTorch computes, and on how many threads."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from tearless.errors import InputError


def device_named(name: str | None) -> torch.device:
    """The user's device, or else a CUDA GPU where there is one."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).cpu()
    # Each backend has its own way to say that it is absent.
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        reason = str(error).partition("\n")[0][:200]
        raise InputError(f"device={name!r} cannot be used: {reason}") from None
    return device


@contextmanager
def session(threads: int | None) -> Iterator[None]:
    """Compute on so many threads, with gradients on. The caller's settings come back after."""
    before = torch.get_num_threads()
    torch.set_num_threads(min(threads or before, before))
    try:
        with torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(before)
