"""The columns that say of each row where it comes from and how much it counts."""

from functools import partial

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.errors import InputError
from tearless.io.sources.block import Block, joined
from tearless.io.sources.source import Source
from tearless.io.tables.encoding import BLANK
from tearless.options import ReadOptions
from tearless.table.context import Context


def read_context(source: Source, options: ReadOptions) -> Context:
    """Of all rows, in the source's order."""
    group = weight = condition = None
    conditions: tuple[str, ...] = ()
    if options.group is not None:
        block = whole_column(source, options.group)
        group, _ = coded(block, 0)
        if (group < 0).any():
            raise InputError(
                f"Column {options.group!r}, {source.unit} {block.places[group.argmin()]}, is "
                "empty, so the row is in no group."
            )
    if options.condition is not None:
        block = whole_column(source, options.condition)
        condition, labels = coded(block, 0, blank=BLANK)
        conditions = tuple(labels)
    for name in (options.frequencies, options.sampling_weights):
        if name is not None:
            weight = weights(source, name) * (1.0 if weight is None else weight)
    return Context(group, condition, weight, conditions=conditions)


def whole_column(source: Source, name: str) -> Block:
    return joined(list(source.each(partial(_only, source.names.index(str(name))))))


def coded(block: Block, j: int, blank: str | None = None) -> tuple[Ints, list[str]]:
    """Each cell's position among the labels, which come in order of first appearance.

    An empty cell has the label `blank`, or else the position -1.
    """
    codes, words = block.labelled(j)
    used, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    spelt = [words[code] if code >= 0 else blank for code in used.tolist()]
    labels = [*dict.fromkeys(word for k in first.argsort() if (word := spelt[k]) is not None)]
    place = {None: -1} | {word: k for k, word in enumerate(labels)}
    return np.array([place[word] for word in spelt])[inverse], labels


def weights(source: Source, name: str) -> Floats:
    block = whole_column(source, name)
    w = block.numbers[:, 0]
    if (bad := ~(np.isfinite(w) & (w >= 0))).any():
        raise InputError(
            f"Column {name!r}, {source.unit} {block.places[bad.argmax()]}, holds no weight: it "
            "must be a number of at least 0."
        )
    return w


def _only(j: int, block: Block) -> Block:
    return block.only([j])
