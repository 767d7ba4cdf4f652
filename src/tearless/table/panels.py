"""Working through a large matrix in parts, whose temporaries stay small and in the cache."""

BLOCK_CELLS = 2**19
_CELLS = 2**16


def panels(rows: int, width: int) -> list[slice]:
    step = max(_CELLS // max(width, 1), 1)
    return [slice(top, top + step) for top in range(0, rows, step)]


def block_rows(width: int) -> int:
    """Rows in a block: few enough to stay small, yet enough for matrix products to run well."""
    return max(BLOCK_CELLS // max(width, 1), 2000)
