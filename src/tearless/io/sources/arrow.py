"""From Arrow's columns, which every file and mixed frame passes through, to a block."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from tearless.arrays import Floats, Ints
from tearless.io.sources.block import EXACT, Block, Words, label
from tearless.io.sources.source import Declared
from tearless.io.sources.spelling import Spelling
from tearless.options import ReadOptions


def as_arrow(values: Any) -> Any:
    """A column of any library. One that mixes types becomes text, as it would in a file."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return _texts(values)


def categorical(
    columns: Sequence[Any], spelling: Spelling, chosen: Collection[int] = ()
) -> dict[int, Declared]:
    """The dictionary columns. Levels keep their order if they are ordered, or it was `chosen`."""
    found = {}
    for j, column in enumerate(columns):
        if pa.types.is_dictionary(column.type):
            ordered = column.type.ordered
            chunks = getattr(column, "chunks", [column]) if ordered or j in chosen else []
            texts = [text for chunk in chunks for text in _labels(chunk.dictionary)]
            found[j] = Declared(spelling.levels(texts), ordered)
    return found


def declared_in(
    schema: Any, names: Sequence[str], columns: Sequence[Any], options: ReadOptions
) -> dict[int, Declared]:
    """The categories among these columns of a table, by their types and by what pandas noted."""
    notes = (schema.pandas_metadata or {}).get("columns", [])
    ordered = {
        note["field_name"]: note["metadata"]["ordered"]
        for note in notes
        if note["pandas_type"] == "categorical"
    }
    # Parquet stores a category of numbers as plain numbers, without its list of levels.
    noted = {j: Declared((), ordered[name]) for j, name in enumerate(names) if name in ordered}
    return noted | categorical(columns, Spelling.of(options), noted)


def without_index(schema: Any, options: ReadOptions) -> list[str]:
    """A table's columns, but for the index that pandas stores among them."""
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    return [n for n in schema.names if n not in index or n in options.key_columns]


def to_block(columns: Sequence[Any], places: Ints, spelling: Spelling, start: int = 0) -> Block:
    numbers = np.empty((len(columns), len(places)))
    words = {}
    for j, column in enumerate(columns):
        if isinstance(column, pa.ChunkedArray):
            column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        declared = spelling.labelled.get(j)
        if pa.types.is_dictionary(column.type):
            levels, declared = column.dictionary, _labels(column.dictionary)
            column = (levels if _is_number(levels) else _as_text(levels)).take(column.indices)
        if _is_number(column):
            numbers[j] = _floats(column)
            if (declared is None and j not in spelling.keys) or _is_exact(column, numbers[j]):
                continue
            declared = ()
        if pa.types.is_duration(column.type):
            numbers[j] = column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
        elif pa.types.is_decimal(column.type):
            numbers[j] = _floats(column.cast(pa.float64()))
        else:
            read = spelling.read if declared is None else partial(spelling.label, declared=declared)
            numbers[j], found = _read(_as_text(column), read)
            if found:
                words[j] = found
    if sentinels := spelling.sentinels:
        numbers[np.isin(numbers, sentinels)] = np.nan
    return Block(numbers.T.copy(), words, places, start)


def _is_number(column: Any) -> bool:
    return bool(pa.types.is_floating(column.type) or pa.types.is_integer(column.type))


def _is_exact(column: Any, floats: Floats) -> bool:
    return pa.types.is_floating(column.type) or not (abs(floats) >= EXACT).any()


def _labels(levels: Any) -> list[str]:
    if pa.types.is_floating(levels.type):
        return list(map(label, _floats(levels).tolist()))
    return [text.strip() for text in _as_text(levels).to_pylist() if text is not None]


def _floats(column: Any) -> Floats:
    # `to_numpy` would import pandas, which takes longer than the whole of a small fit.
    valid, data = column.buffers()
    cells = slice(column.offset, column.offset + len(column))
    kind = "f" if pa.types.is_floating(column.type) else str(column.type)[0]
    values = np.frombuffer(data or b"", f"{kind}{column.type.byte_width}", cells.stop)[cells]
    if not column.null_count:
        return values
    bits = np.unpackbits(np.frombuffer(valid, np.uint8), count=cells.stop, bitorder="little")
    return np.where(bits[cells], values, np.float64(np.nan))


def _read(column: Any, read: Callable[[str], float | str]) -> tuple[Floats, Words | None]:
    """Read each distinct text once. Code -1, an empty cell, picks the entry appended last."""
    encoded = column.dictionary_encode()
    codes = np.nan_to_num(_floats(encoded.indices), nan=-1).astype(np.int64)
    cells = [*map(read, encoded.dictionary.to_pylist()), np.nan]
    labels = [cell for cell in cells if isinstance(cell, str)]
    is_word = np.array([isinstance(cell, str) for cell in cells])
    numbers = np.array([np.nan if isinstance(cell, str) else cell for cell in cells])[codes]
    positions = np.where(is_word, is_word.cumsum() - 1, -1)
    return numbers, Words(positions[codes], labels) if labels else None


def _as_text(column: Any) -> Any:
    if pa.types.is_boolean(column.type):
        from pyarrow.compute import ascii_capitalize

        return ascii_capitalize(column.cast(pa.large_string()))  # as Python writes them
    try:
        return column.cast(pa.large_string())
    except pa.ArrowException:  # Lists, records and bytes have no spelling of Arrow's.
        return _texts(column.to_pylist())


def _texts(values: Any) -> Any:
    texts = [None if value is None else str(value) for value in values]
    return pa.array([text and text.encode(errors="replace") for text in texts], pa.large_string())
