"""How every Numba kernel is compiled: on first use, cached on disk, and free of the GIL."""

import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, serialize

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
    return cast(F, numba.njit(no_cpython_wrapper=True, **_FLAGS)(function))


def bare_kernel(function: F) -> F:
    """A `kernel` that makes no arrays, and so is spared counting the references to its own."""
    return _cached(function, _nrt=False)


def bare_subroutine(function: F) -> F:
    """A `subroutine` of a `bare_kernel`."""
    return cast(F, numba.njit(no_cpython_wrapper=True, _nrt=False, **_FLAGS)(function))


def inlined(function: F) -> F:
    """Paste `function` into its one caller. Each level of calls compiles all below it again."""
    return cast(F, numba.njit(inline="always")(function))


def _cached(function: F, **flags: bool) -> F:
    compiled = numba.njit(**_FLAGS, **flags)(function)
    with suppress(RuntimeError, OSError):  # No folder is writable, or there is no source to watch.
        compiled._cache = _Cache(function)
    return cast(F, compiled)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's folders and format, but each file is sealed by a hash of its code and its sources.

    Numba's own cache watches one source file, and runs whatever machine code it finds.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self.name = f"{function.__module__}.{function.__qualname__}"
        # Read now, because an upgrade may replace the files before the first call.
        self.stamp = _stamp(Path(function.__code__.co_filename))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        with suppress(OSError):
            sealed = self._file(sig, target_context.codegen()).read_bytes()
            seal, code = sealed[:32], sealed[32:]
            if seal == sha256(self.stamp + code).digest():
                return self._impl.rebuild(target_context, pickle.loads(code))
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        if not self._impl.check_cachable(data):
            return
        code, file = serialize.dumps(self._impl.reduce(data)), self._file(sig, data.codegen)
        with suppress(OSError):
            file.unlink(missing_ok=True)  # It may be another user's.
            file.write_bytes(sha256(self.stamp + code).digest() + code)

    def _file(self, sig: Any, codegen: Any) -> Path:
        variant = sig, codegen.magic_tuple(), sys.version, numba.__version__, np.__version__
        digest = sha256(repr(variant).encode()).hexdigest()[:16]
        return Path(self.cache_path, f"{self.name}-{digest}.nbc")


def _stamp(source: Path) -> bytes:
    """A hash of `source` and of each module of this package that it imports, however indirectly."""
    digests, waiting = dict[Path, bytes](), [source]
    while waiting:
        if (file := waiting.pop()) not in digests:
            digests[file], imported = _read(file, file.stat().st_mtime_ns)
            waiting += imported
    return sha256(b"".join(sorted(digests.values()))).digest()


_IMPORT = re.compile(r"^ *(?:from|import) tearless([\w.]*)(?: import (\([^)]*|.*))?", re.MULTILINE)


@cache
def _read(file: Path, modified: int) -> tuple[bytes, list[Path]]:
    """The file's hash, and the files that it imports. Parsing it would slow every start."""
    text, package = file.read_bytes(), Path(__file__).parent
    imported: list[Path] = []
    for dotted, names in _IMPORT.findall(text.decode()):
        module = package.joinpath(*dotted.split("."))
        modules = [module / name for name in re.findall(r"\w+", names)] if module.is_dir() else []
        for each in {module, *modules} - {package}:  # The package's own names load on first use.
            imported += filter(Path.is_file, [each.with_suffix(".py"), each / "__init__.py"])
    return sha256(text).digest(), imported
