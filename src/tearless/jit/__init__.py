"""How every Numba kernel is compiled: on first use, cached on disk, and free of the GIL."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast

import numba
import numpy as np

from tearless.jit.cache import Cache
from tearless.jit.compiler import Kernel, Subroutine

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered and fused so that loops vectorise. Infinities and NaNs keep their meaning.
_FASTMATH = {"reassoc", "contract", "nsz", "arcp"}
_FLAGS = {"nogil": True, "error_model": "numpy", "fastmath": _FASTMATH, "no_cfunc_wrapper": True}

# Wraps a literal that may reach a callee, which Numba would compile again for that one value.
plain = cast(Callable[[int], int], np.int64)


def kernel(function: F) -> F:
    """Compile `function`, and again whenever its file or a module that it imports changes."""
    return _cached(function)


def subroutine(function: F) -> F:
    """Compile `function` for other kernels only, which is quicker: Python cannot call it."""
    return _linked(function)


def bare_kernel(function: F) -> F:
    """A `kernel` that makes no arrays, and so is spared counting the references to its own."""
    return _cached(function, _nrt=False)


def bare_subroutine(function: F) -> F:
    """A `subroutine` of a `bare_kernel`."""
    return _linked(function, _nrt=False)


def _linked(function: F, **flags: bool) -> F:
    options = _FLAGS | flags | {"no_cpython_wrapper": True}
    return cast(F, numba.njit(pipeline_class=Subroutine, **options)(function))


def _cached(function: F, **flags: bool) -> F:
    compiled = numba.njit(pipeline_class=Kernel, **_FLAGS, **flags)(function)
    with suppress(RuntimeError, OSError):  # No folder is writable, or there is no source to watch.
        compiled._cache = Cache(function)
        compiled.compile = partial(_in_turn, compiled._cache, compiled.compile)
    return cast(F, compiled)


def _in_turn(cache: Cache, compile_: Callable[[Any], Any], signature: Any) -> Any:
    with cache.turn:
        return compile_(signature)
