"""How every Numba kernel is compiled: on first use, cached on disk, and free of the GIL."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered and fused so that loops vectorise. Infinities and NaNs keep their meaning.
_FLAGS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz", "arcp"}}


def kernel(function: F) -> F:
    """Compile `function`. Numba watches one file per cache, so keep its callees beside it."""
    try:
        return cast(F, njit(cache=True, no_cfunc_wrapper=True, **_FLAGS)(function))
    except RuntimeError:  # No cache folder is writable.
        return cast(F, njit(no_cfunc_wrapper=True, **_FLAGS)(function))


def subroutine(function: F) -> F:
    """Compile `function` for other kernels only, which is quicker: Python cannot call it."""
    return cast(F, njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_FLAGS)(function))
