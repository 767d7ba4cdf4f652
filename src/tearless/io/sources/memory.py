"""Tables that are already in memory. Those of plain numbers need neither Arrow nor a copy."""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from tearless.errors import InputError
from tearless.io.sources.block import EXACT, Block
from tearless.io.sources.header import without_headers
from tearless.io.sources.source import Pass, Source, choose
from tearless.io.sources.spelling import Spelling
from tearless.options import ReadOptions
from tearless.table.panels import block_rows
from tearless.wording import listed

T = TypeVar("T")


def from_memory(data: Any, options: ReadOptions) -> Source:
    if is_instance(data, "pandas", "DataFrame"):
        return _from_pandas(data, options)
    if is_instance(data, "polars", "LazyFrame"):
        raise InputError("A LazyFrame has no rows yet. Pass its `collect()`, or a Parquet file.")
    if is_instance(data, "polars", "DataFrame"):
        data = data.to_arrow()
    if is_instance(data, "pyarrow", "Table") or is_instance(data, "pyarrow", "RecordBatch"):
        return _from_arrow(data, options)
    if is_instance(data, "anndata", "AnnData"):
        if (X := data.to_memory().X if data.isbacked else data.X) is None:
            raise InputError("The AnnData has no X. Pass a layer, as in `data.to_df(layer)`.")
        return _from_numbers(data.var_names.tolist(), X, options)
    if isinstance(data, dict):
        return from_columns(list(data), list(data.values()), options)
    return _from_array(data, options)


def is_instance(data: Any, module: str, name: str) -> bool:
    """`isinstance`, without the import: a library that is not loaded has made no object."""
    return module in sys.modules and isinstance(data, getattr(sys.modules[module], name, ()))


def _is_sparse(data: Any) -> bool:
    return any(is_instance(data, "scipy.sparse", name) for name in ("sparray", "spmatrix"))


def _from_array(data: Any, options: ReadOptions) -> Source:
    try:
        array: Any = data if _is_sparse(data) else np.asarray(data)
    except ValueError:
        raise InputError("The rows of the table differ in length.") from None
    if array.dtype.names and array.ndim == 1:
        return from_columns(array.dtype.names, [array[name] for name in array.dtype.names], options)
    if array.ndim != 2:
        given = f"an array of shape {array.shape}" if array.ndim else f"a {type(data).__name__}"
        raise InputError(f"Expected a path, a DataFrame or a 2-D array, not {given}.")
    _refuse_complex([array])
    if isinstance(array, np.ndarray) and (
        array.dtype.kind not in "fiub" or _has_long_labels(array)
    ):
        return from_columns(default_names(array.shape[1]), list(array.T), options)
    if hasattr(data, "mask") and np.ma.isMaskedArray(data):
        array = np.ma.filled(data.astype(float), np.nan)
    source = _from_numbers(default_names(array.shape[1]), array, options)
    source.bare = True
    return source


def _from_pandas(frame: Any, options: ReadOptions) -> Source:
    if keys := index_keys(frame, options):
        frame = frame.reset_index(keys)
    kinds = set(frame.dtypes.values)
    if all(isinstance(kind, np.dtype) and kind.kind in "fiu" for kind in kinds):
        wide = kinds & {np.dtype(np.int64), np.dtype(np.uint64)}
        if not any(_has_long_labels(frame.loc[:, frame.dtypes == k].to_numpy()) for k in wide):
            return _from_numbers(frame.columns.tolist(), frame.to_numpy(), options)
    return from_columns(
        frame.columns.tolist(), [_for_arrow(column) for _, column in frame.items()], options
    )


def _has_long_labels(array: Any) -> bool:
    """Whether whole numbers are too long for floats, which would merge them if they are labels."""
    return (
        array.dtype.kind in "iu" and max(-int(array.min(initial=0)), array.max(initial=0)) > EXACT
    )


def _for_arrow(column: Any) -> Any:
    """Arrow takes no sparse column, and would make records of the bins of `pandas.cut`."""
    if hasattr(column.array, "sp_values"):
        return column.sparse.to_dense()
    if column.dtype.name == "category" and hasattr(column.cat.categories, "left"):
        return column.cat.rename_categories(str)
    return column


def index_keys(frame: Any, options: ReadOptions) -> list[str]:
    """The levels of a frame's index that `time`, `series` or `group` name."""
    keys = options.key_columns
    return [key for key in keys if key in frame.index.names and key not in frame.columns]


def _from_arrow(table: Any, options: ReadOptions) -> Source:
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
    columns = list(map(as_arrow, columns))
    spelling = Spelling.of(options, names)
    blocks, headers, n = list[Block](), list[int](), 0
    for rows in _slices(len(columns[0]), len(names)):
        block = to_block([column[rows] for column in columns], _places(rows), spelling, n)
        block, repeated = without_headers(block, names, spelling)
        blocks += [block] * bool(block.size)
        headers, n = headers + repeated, n + block.size
    source = Source(names, left_out, n, _over(blocks), categorical(columns, spelling, of_pandas))
    if headers:
        source.notices.append(f"Skipped a repeated header: row {listed(list(map(str, headers)))}.")
    return source


@lru_cache(maxsize=8)
def default_names(d: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(d))


def _from_numbers(given: Sequence[Any], array: Any, options: ReadOptions) -> Source:
    chosen, names, left_out = choose(given, options)
    sentinels, sparse = Spelling.of(options).sentinels, _is_sparse(array)
    array = array.tocsr() if sparse else array

    def each(function: Callable[[Block], T]) -> Iterator[T]:
        for rows in _slices(array.shape[0], len(names)):
            numbers = array[rows, chosen] if left_out else array[rows]
            numbers = np.ascontiguousarray(
                numbers.toarray() if sparse else numbers, dtype=np.float64
            )
            if sentinels:
                numbers = np.where(np.isin(numbers, sentinels), np.nan, numbers)
            yield function(Block(numbers, {}, _places(rows), rows.start))

    return Source(names, left_out, array.shape[0], each)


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
