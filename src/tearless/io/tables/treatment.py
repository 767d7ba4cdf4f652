"""What is done to a table's numbers before they are fitted: ranks taken, or wild values blanked."""

from collections import Counter
from collections.abc import Mapping
from functools import partial

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.dag.column import Column
from tearless.io.sources.block import Block
from tearless.io.sources.source import Source
from tearless.io.tables import notices, wild
from tearless.io.tables.encoding import Encoder
from tearless.table.extent import Extent


def sorted_values(encoder: Encoder, sample: Floats) -> dict[str, Floats]:
    """Of each numeric column, by name: the scale that its ranks are read from."""
    return {
        column.name: np.sort(sample[~np.isnan(sample[:, j]), j])
        for j, column in zip(encoder.starts.tolist(), encoder.columns, strict=False)
        if _is_numeric(column)
    }


def take_ranks(encoder: Encoder, scales: Mapping[str, Floats]) -> None:
    """Have the encoder turn numbers into their normal scores on these scales."""
    named = zip(encoder.starts.tolist(), encoder.columns, strict=False)
    encoder.ranks = {j: scales[column.name] for j, column in named if column.name in scales}
    # Scores keep the order of counts, but are no counts.
    encoder.columns = [
        c._replace(kind="ordinal") if c.kind == "count" else c for c in encoder.columns
    ]


@np.errstate(over="ignore", invalid="ignore")  # The wildest values are near 1e308.
def fence(encoder: Encoder, sample: Floats, source: Source, extent: Extent) -> list[str]:
    """Have the encoder blank wild values, if there are any, and say which."""
    suspect = wild.suspects(extent)[encoder.positions].nonzero()[0].tolist()
    watched = [k for k in suspect if _is_numeric(encoder.columns[k])]
    if not watched:
        return []
    extent = extent.only([encoder.positions[k] for k in watched])
    encoder.fences = wild.find_fences(sample, encoder.starts[watched], extent, source.n)
    if encoder.fences is None:
        return []
    counts, first = Counter[str](), 0
    for places, nodes in source.each(partial(_wild_cells, encoder)):
        first = first or places[:1].sum()
        counts.update(encoder.columns[k].name for k in nodes.tolist())
    return [notices.wild(counts, f"{source.unit} {first}")] if counts else []


def _wild_cells(encoder: Encoder, block: Block) -> tuple[Ints, Ints]:
    assert encoder.fences
    rows, columns = encoder.fences.cells(encoder.plain(block))
    return block.places[rows], encoder.starts.searchsorted(columns)


def _is_numeric(column: Column) -> bool:
    return not column.levels and column.kind != "binary"
