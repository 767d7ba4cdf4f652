"""Working through a large matrix in parts, whose temporaries stay small and in the cache."""

_CELLS = 2**16


def panels(rows: int, width: int) -> list[slice]:
    step = max(_CELLS // max(width, 1), 1)
    return [slice(top, top + step) for top in range(0, rows, step)]
