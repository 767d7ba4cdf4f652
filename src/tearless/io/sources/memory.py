"""Tables that are already in memory. Those of plain numbers need neither Arrow nor a copy."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from tearless.errors import InputError
from tearless.io.sources.block import EXACT, Block
from tearless.io.sources.source import Pass, Source, choose
from tearless.io.sources.spelling import Spelling
from tearless.options import ReadOptions
from tearless.table.panels import block_rows

T = TypeVar("T")


def from_array(data: Any, options: ReadOptions) -> Source:
    try:
        array = np.asarray(data)
    except ValueError:
        raise InputError("The rows of the table differ in length.") from None
    if array.dtype.names and array.ndim == 1:
        return from_columns(array.dtype.names, [array[name] for name in array.dtype.names], options)
    if array.ndim != 2:
        given = f"an array of shape {array.shape}" if array.ndim else f"a {type(data).__name__}"
        raise InputError(f"Expected a path, a DataFrame or a dense 2-D array, not {given}.")
    _refuse_complex([array])
    if array.dtype.kind not in "fiub" or _has_long_labels(array):
        return from_columns(default_names(array.shape[1]), list(array.T), options)
    if hasattr(data, "mask") and np.ma.isMaskedArray(data):
        array = np.ma.filled(data.astype(float), np.nan)
    source = _from_numbers(default_names(array.shape[1]), array, options)
    source.bare = True
    return source


def from_pandas(frame: Any, options: ReadOptions) -> Source:
    if keys := index_keys(frame, options):
        frame = frame.reset_index(keys)
    kinds = set(frame.dtypes.values)
    if all(isinstance(kind, np.dtype) and kind.kind in "fiu" for kind in kinds):
        whole = frame.select_dtypes("integer") if any(k.kind != "f" for k in kinds) else []
        if not _has_long_labels(np.asarray(whole)):
            return _from_numbers(frame.columns.tolist(), frame.to_numpy(), options)
    return from_columns(
        frame.columns.tolist(), [_binned(column) for _, column in frame.items()], options
    )


def _has_long_labels(array: Any) -> bool:
    """Whether whole numbers are too long for floats, which would merge them if they are labels."""
    return (
        array.dtype.kind in "iu" and max(-int(array.min(initial=0)), array.max(initial=0)) > EXACT
    )


def _binned(column: Any) -> Any:
    """The bins of `pandas.cut` as text, such as "(0, 10]". Arrow would make records of them."""
    if column.dtype.name == "category" and hasattr(column.cat.categories, "left"):
        return column.cat.rename_categories(str)
    return column


def index_keys(frame: Any, options: ReadOptions) -> list[str]:
    """The levels of a frame's index that `time` and `series` name."""
    keys = [key for key in (options.time, options.series) if key is not None]
    return [key for key in keys if key in frame.index.names and key not in frame.columns]


def from_table(table: Any, options: ReadOptions) -> Source:
    """Read an Arrow table."""
    from tearless.io.sources.arrow import declared_in, without_index

    table = table.select(without_index(table.schema, options))
    source = from_columns(table.column_names, table.columns, options)
    columns = [table[name] for name in source.names]
    source.categorical = declared_in(table.schema, source.names, columns, options)
    return source


def from_columns(given: Sequence[Any], columns: Sequence[Any], options: ReadOptions) -> Source:
    from tearless.io.sources.arrow import as_arrow, categorical, to_block

    chosen, names, left_out = choose(given, options)
    columns = [columns[j] for j in chosen]
    _refuse_complex(columns)
    if any(isinstance(column, str) or not hasattr(column, "__len__") for column in columns):
        raise InputError("Each column of the table must be a sequence of values.")
    if len(set(map(len, columns))) > 1:
        raise InputError("The columns of the table differ in length.")
    of_pandas = [
        j for j, each in enumerate(columns) if hasattr(getattr(each, "dtype", 0), "ordered")
    ]
    columns, n = list(map(as_arrow, columns)), len(columns[0])
    spelling = Spelling.of(options, names)
    blocks = [
        to_block([column[rows] for column in columns], _places(rows), spelling, rows.start)
        for rows in _slices(n, len(names))
    ]
    return Source(names, left_out, n, _over(blocks), categorical(columns, spelling, of_pandas))


@lru_cache(maxsize=8)
def default_names(d: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(d))


def _from_numbers(given: Sequence[Any], array: Any, options: ReadOptions) -> Source:
    chosen, names, left_out = choose(given, options)
    sentinels = Spelling.of(options).sentinels

    def each(function: Callable[[Block], T]) -> Iterator[T]:
        for rows in _slices(len(array), len(names)):
            numbers = array[rows, chosen] if left_out else array[rows]
            numbers = np.ascontiguousarray(numbers, dtype=np.float64)
            if sentinels:
                numbers = np.where(np.isin(numbers, sentinels), np.nan, numbers)
            yield function(Block(numbers, {}, _places(rows), rows.start))

    return Source(names, left_out, len(array), each, numeric=True)


def _over(blocks: list[Block]) -> Pass:
    return lambda function: map(function, blocks)


def _slices(n: int, width: int) -> list[slice]:
    step = block_rows(width)
    return [slice(start, min(start + step, n)) for start in range(0, n, step)]


def _places(rows: slice) -> Any:
    return np.arange(rows.start + 1, rows.stop + 1)


def _refuse_complex(columns: Sequence[Any]) -> None:
    if any(getattr(getattr(column, "dtype", None), "kind", "") == "c" for column in columns):
        raise InputError("Complex data not supported: pass the real and imaginary parts apart.")
