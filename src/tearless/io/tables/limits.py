"""The limits on a table's size, checked before anything of that size is allocated."""

from tearless.errors import InputError

MAX_COLUMNS = 20_000  # counting every indicator of a category and every lagged copy
MAX_LEVELS = 1_000
_SQUARES = 6  # how many p x p matrices a fit holds at once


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
    if needed > 0.5:
        import psutil

        if needed > (present := psutil.virtual_memory().total / 2**30):
            raise InputError(
                f"Holding {rows:,} rows of {p:,} columns takes about {needed:.1f} GiB of memory, "
                f"and this machine has {present:.1f} GiB. Use fewer columns or rows."
            )
