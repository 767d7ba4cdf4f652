"""The limits on a table's size, checked before anything of that size is allocated."""

from contextlib import suppress
from pathlib import Path

from tearless.errors import InputError

MAX_COLUMNS = 20_000  # counting every indicator of a category and every lagged copy
MAX_LEVELS = 1_000
_SQUARES = 6  # how many p x p matrices a fit holds at once

_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}  # in versions 2 and 1


def check_width(p: int, what: str = "columns") -> None:
    if p > MAX_COLUMNS:
        raise InputError(
            f"The table has {p:,} {what}, and the limit is {MAX_COLUMNS:,}. "
            "Choose some with `columns` or `drop`."
        )


def check_size(p: int, rows: int) -> None:
    """Refuse p encoded columns, of which `rows` rows are held, if they do not fit in memory."""
    check_width(p, "columns, counting the levels of categories and the lagged copies")
    needed = 8 * p * (_SQUARES * p + 2 * rows) / 2**30
    if needed > 0.125 and needed > (present := memory() / 2**30):
        raise InputError(
            f"Holding {rows:,} rows of {p:,} columns takes about {needed:.1f} GiB of memory, "
            f"and this machine or container has {present:.1f} GiB. Use fewer columns or rows."
        )


def memory(root: Path = Path("/")) -> int:
    """The machine's memory in bytes, or less if a container or a batch system sets a limit."""
    import psutil

    limits, own = [int(psutil.virtual_memory().total)], root / "proc/self/cgroup"
    groups = own.read_text().splitlines() if own.exists() else []
    for _, controller, path in (line.split(":", 2) for line in groups):
        if controller in _LIMIT_FILES:
            group = Path(path.lstrip("/"))
            # A limit binds the groups below it too. A container may see its own at the top.
            for each in (group, *group.parents):
                with suppress(OSError, ValueError):  # There is no such file, or it says "max".
                    file = root / "sys/fs/cgroup" / controller / each / _LIMIT_FILES[controller]
                    limits.append(int(file.read_text()))
    return min(limits)
