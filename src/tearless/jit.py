"""How every Numba kernel is compiled: on first use, cached on disk, and free of the GIL."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered and fused so that loops vectorise. Infinities and NaNs keep their meaning.
_FASTMATH = {"reassoc", "contract", "nsz", "arcp"}
_FLAGS = {"nogil": True, "error_model": "numpy", "fastmath": _FASTMATH, "no_cfunc_wrapper": True}

# Wraps a literal that may reach a callee, which Numba would compile again for that one value.
plain = cast(Callable[[int], int], np.int64)


def kernel(function: F) -> F:
    """Compile `function`. Numba watches one file per cache, so keep its callees beside it."""
    return _cached(function)


def subroutine(function: F) -> F:
    """Compile `function` for other kernels only, which is quicker: Python cannot call it."""
    return cast(F, njit(no_cpython_wrapper=True, **_FLAGS)(function))


def bare_kernel(function: F) -> F:
    """A `kernel` that makes no arrays, and so is spared counting the references to its own."""
    return _cached(function, _nrt=False)


def bare_subroutine(function: F) -> F:
    """A `subroutine` of a `bare_kernel`."""
    return cast(F, njit(no_cpython_wrapper=True, _nrt=False, **_FLAGS)(function))


def inlined(function: F) -> F:
    """Paste `function` into its one caller. Each level of calls compiles all below it again."""
    return cast(F, njit(inline="always")(function))


def _cached(function: F, **flags: bool) -> F:
    try:
        return cast(F, njit(cache=True, **_FLAGS, **flags)(function))
    except RuntimeError:  # No cache folder is writable.
        return cast(F, njit(**_FLAGS, **flags)(function))
