"""Compiled kernels on disk, shared among processes."""

import pickle
import re
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching, serialize
from numba.core.runtime import rtsys

_PATIENCE = 30  # seconds; the other process may have been suspended


class Cache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's folders and format, but each file is sealed by a hash of its code and its sources.

    Numba's own cache watches one source file, and runs whatever machine code it finds.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self.name = f"{function.__module__}.{function.__qualname__}"
        # Read now, because an upgrade may replace the files before the first call.
        self.stamp = _stamp(Path(function.__code__.co_filename))
        self.turn = ExitStack()  # The dispatcher closes it, however its compiling ends.

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """None means that it is this process's turn to compile. Others wait until that is over."""
        rtsys.initialize(target_context)  # Numba would load its whole compiler, for 0.1 s.
        file = self._file(sig, target_context.codegen())
        if not (code := self._unsealed(file)):
            from filelock import FileLock

            with suppress(OSError, NotImplementedError):  # Then each compiles for itself.
                lock = FileLock(file.with_suffix(".lock"), _PATIENCE, thread_local=False)
                self.turn.enter_context(lock)
            code = self._unsealed(file)
        return self._impl.rebuild(target_context, pickle.loads(code)) if code else None

    def save_overload(self, sig: Any, data: Any) -> None:
        if not self._impl.check_cachable(data):
            return
        code, file = serialize.dumps(self._impl.reduce(data)), self._file(sig, data.codegen)
        with suppress(OSError):
            file.unlink(missing_ok=True)  # It may be another user's.
            file.write_bytes(sha256(self.stamp + code).digest() + code)

    def _unsealed(self, file: Path) -> bytes | None:
        with suppress(OSError):
            sealed = file.read_bytes()
            if sealed[:32] == sha256(self.stamp + sealed[32:]).digest():
                return sealed[32:]
        return None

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
    text, package = file.read_bytes(), Path(__file__).parents[1]
    imported: list[Path] = []
    for dotted, names in _IMPORT.findall(text.decode()):
        module = package.joinpath(*dotted.split("."))
        modules = [module / name for name in re.findall(r"\w+", names)] if module.is_dir() else []
        for each in {module, *modules} - {package}:  # The package's own names load on first use.
            imported += filter(Path.is_file, [each.with_suffix(".py"), each / "__init__.py"])
    return sha256(text).digest(), imported
