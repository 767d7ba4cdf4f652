"""From Arrow's columns, which every file and mixed frame passes through, to a block."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tearless.arrays import Floats, Ints
from tearless.io.sources.block import Block, Words, label
from tearless.io.sources.spelling import Spelling


def as_arrow(values: Any) -> Any:
    """A column of any library. One that mixes types becomes text, as it would in a file."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return _texts(values)


def categorical(columns: Sequence[Any], spelling: Spelling) -> dict[int, tuple[str, ...]]:
    """The dictionary columns, each with its levels if they are ordered."""
    found = {}
    for j, column in enumerate(columns):
        if pa.types.is_dictionary(column.type):
            chunks = getattr(column, "chunks", [column]) if column.type.ordered else []
            texts = [text for chunk in chunks for text in _as_text(chunk.dictionary).to_pylist()]
            found[j] = spelled(texts, spelling)
    return found


def spelled(texts: Sequence[str], spelling: Spelling) -> tuple[str, ...]:
    """The distinct levels that these texts are read as."""
    cells = map(spelling.read, texts)
    return tuple(dict.fromkeys(c if isinstance(c, str) else label(c) for c in cells if c == c))


def to_block(columns: Sequence[Any], places: Ints, spelling: Spelling, start: int = 0) -> Block:
    numbers = np.empty((len(columns), len(places)))
    words = {}
    for j, column in enumerate(columns):
        if isinstance(column, pa.ChunkedArray):
            column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
            numbers[j] = _floats(column)
        elif pa.types.is_duration(column.type):
            numbers[j] = column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
        elif pa.types.is_decimal(column.type):
            numbers[j] = _floats(column.cast(pa.float64()))
        else:
            numbers[j], found = _read(_as_text(column), spelling)
            if found:
                words[j] = found
    if sentinels := spelling.sentinels:
        numbers[np.isin(numbers, sentinels)] = np.nan
    return Block(numbers.T.copy(), words, places, start)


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


def _read(column: Any, spelling: Spelling) -> tuple[Floats, Words | None]:
    """Read each distinct text once. Code -1, an empty cell, picks the entry appended last."""
    encoded = column.dictionary_encode()
    codes = np.nan_to_num(_floats(encoded.indices), nan=-1).astype(np.int64)
    cells = [*map(spelling.read, encoded.dictionary.to_pylist()), np.nan]
    labels = [cell for cell in cells if isinstance(cell, str)]
    is_word = np.array([isinstance(cell, str) for cell in cells])
    numbers = np.array([np.nan if isinstance(cell, str) else cell for cell in cells])[codes]
    positions = np.where(is_word, is_word.cumsum() - 1, -1)
    return numbers, Words(positions[codes], labels) if labels else None


def _as_text(column: Any) -> Any:
    try:
        return column.cast(pa.large_string())
    except pa.ArrowException:  # Lists, records and bytes have no spelling of Arrow's.
        return _texts(column.to_pylist())


def _texts(values: Any) -> Any:
    texts = [None if value is None else str(value) for value in values]
    return pa.array([text and text.encode(errors="replace") for text in texts], pa.large_string())
