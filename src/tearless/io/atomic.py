"""Writing a file all at once or not at all."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

from tearless.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]


def write_file(path: PathLike, content: bytes | None, inputs: Iterable[PathLike] = ()) -> None:
    """Write to `path`, unless it is one of the `inputs`. Without content, only rehearse."""
    refusal = f"Cannot write {os.fspath(path)!r}."
    target = Path(os.path.realpath(os.path.expanduser(path)))
    try:
        if target.exists():
            sources = map(os.path.expanduser, inputs)
            if any(os.path.exists(source) and target.samefile(source) for source in sources):
                raise InputError(f"{refusal} It would replace an input.")
            if not target.is_file():
                raise InputError(f"{refusal} It exists, and is not a regular file.")
            if not os.access(target, os.W_OK):
                raise InputError(f"{refusal} It is read-only.")
        _replace(target, content)
    except OSError as error:
        raise InputError(f"{refusal} {error.strerror}.") from error


def _replace(target: Path, content: bytes | None) -> None:
    # Not a `tempfile`, which only its owner could read.
    draft = target.with_name(f".tearless-{os.urandom(8).hex()}")
    draft.touch(exist_ok=False)
    try:
        if content is None:
            return
        if target.exists():
            shutil.copymode(target, draft)
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
