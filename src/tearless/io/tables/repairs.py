"""Variables that a table spells in a roundabout way: numbers with a unit, and dummy columns."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from math import log
from os.path import commonprefix

import numpy as np

from tearless.arrays import Floats
from tearless.dag.column import Column
from tearless.errors import InputError
from tearless.io.sources.block import Block, Words
from tearless.io.sources.source import JOINTS, Declared, Source, dummies_of
from tearless.io.sources.spelling import Spelling
from tearless.wording import listed, quoted

OTHER = "(other)"  # the level whose dummy column was left out

_ON = {"true", "yes", "t", "y"}
_MOST_LEVELS = 12  # Of mixed units, so few are taken for a category, such as "6 months", "1 year".


def without_units(
    source: Source, sample: Block, spelling: Spelling, numeric: Collection[str]
) -> Source:
    """The source with "40 years" read as 40. The `numeric` columns are known to hold numbers."""
    units = {}
    for j in sample.words.keys() - spelling.labelled.keys() - source.categorical.keys():
        name = source.names[j]
        if j not in spelling.keys and (unit := _unit(name, sample, j, spelling, name in numeric)):
            units[j] = unit
    if not units:
        return source
    found = listed([f"{source.names[j]!r} ({unit})" for j, unit in sorted(units.items())])
    source.notices.append(f"Read as numbers, without their units: {found}.")
    return source.mapped(partial(_strip_units, units, spelling))


def _unit(name: str, sample: Block, j: int, spelling: Spelling, numeric: bool) -> str | None:
    """The unit that most of a column's cells have, if they are quantities."""
    codes, labels = sample.words[j]
    if not any(spelling.quantity(word) for word in labels[:5]):
        return None
    tally = sample.words[j].tally()
    words = [word for word in tally if word not in spelling.doubtful][:200]
    units = [quantity[1] for word in words if (quantity := spelling.quantity(word))]
    kinds = Counter(map(_singular, units))
    many = len(units) > _MOST_LEVELS
    if len(units) < (0.9 if many else 1) * len(words) or not units:
        return None
    if (codes >= 0).sum() < (~np.isnan(sample.numbers[:, j])).sum():
        return None  # Among bare numbers they are slips, which the encoder names.
    if len(kinds) == 1:
        return max(set(units), key=len) if numeric or len(units) > 2 else None
    if numeric or (many and len(kinds) <= 3 and any(unit[1:].islower() for unit in units)):
        raise InputError(
            f"Column {name!r} mixes the units {listed(list(map(quoted, dict.fromkeys(units))))}. "
            "Convert them to one, or make the column a category with `types`."
        )
    return None


def _singular(unit: str) -> str:
    return unit.lower().removesuffix("s") if len(unit) > 2 else unit


def _strip_units(units: Mapping[int, str], spelling: Spelling, block: Block) -> Block:
    numbers, words = block.numbers.copy(), dict(block.words)
    for j in units.keys() & words.keys():
        codes, labels = words.pop(j)
        unit, read = _singular(units[j]), map(spelling.quantity, labels)
        values = [q[0] if q and _singular(q[1]) == unit else np.nan for q in read]
        found = np.array([*values, np.nan])[codes]
        numbers[:, j] = np.fmax(numbers[:, j], found)
        if ((rest := np.where(np.isnan(found), codes, -1)) >= 0).any():
            words[j] = Words(rest, labels)
    return block._replace(numbers=numbers, words=words)


def find_dummies(
    names: Sequence[str], sample: Block, columns: Mapping[int, Column]
) -> dict[str, list[int]]:
    """The categories that these `columns` spell out, each with the positions of its dummies.

    Dummies exclude each other far beyond chance. Their names also start alike, or they stand side
    by side, or they cover every row.
    """
    binary = [j for j, column in columns.items() if _may_be_dummy(column)]
    if len(binary) < 2:
        return {}
    cells = np.column_stack([_switched_on(sample, j).astype(np.float32) for j in binary])
    blank = np.isnan(cells)
    cells[blank] = 0
    together, groups = cells.T @ cells, {}
    counts = together.diagonal()
    free = (together == 0).any(axis=1)
    for first in np.argsort(-counts, kind="stable"):
        members, open_ = [], free & (np.arange(len(free)) == first)
        while open_.any():
            members.append(int(np.where(open_, counts, -1).argmax()))
            open_ = free & (together[members] == 0).all(axis=0) & (counts > 0)
        if len(members) < 2:
            continue
        own = [names[binary[k]] for k in sorted(members)]
        sizes, stem = counts[members], _stem(own)
        clashes = (sizes.sum() ** 2 - sizes @ sizes) / (2 * sample.size)  # that chance would make
        covered = (cells[:, members].any(axis=1) | blank[:, members].any(axis=1)).all()
        if stem and stem not in names and dummies_of(stem, [names[j] for j in binary]) == own:
            name, found = stem, clashes > 5
        else:
            adjacent = np.ptp([binary[k] for k in members]) == len(own) - 1
            start = commonprefix(own)  # noqa: RUF071 (these are no paths)
            named = len(start) > 2 and sum(names[j].startswith(start) for j in binary) == len(own)
            alike = covered or named or (adjacent and len(own) > 2)
            name, found = "|".join(own), alike and clashes > 5 + len(own) * log(len(binary))
        if found and len(own) + (not covered) > 2:
            groups[name], free[members] = [binary[k] for k in sorted(members)], False
    return groups


def named_dummies(
    names: Sequence[str], sample: Block, wanted: Sequence[str]
) -> dict[str, list[int]]:
    """The `wanted` categories that the table holds only as dummies."""
    groups = {}
    for name in sorted(set(wanted).difference(names)):
        members = [names.index(each) for each in dummies_of(name, names)]
        groups[name] = [j for j in members if len(sample.labelled(j).tally()) <= 2]
        if not groups[name]:
            raise InputError(f"Unknown column {name!r}. None of its namesakes is a dummy column.")
    return groups


def with_categories(
    source: Source, groups: Mapping[str, list[int]], dropped: Collection[int]
) -> Source:
    """The source in which each group of dummies is one column, where the first of them stood."""
    firsts = {members[0]: name for name, members in groups.items()}
    gone = {j for members in groups.values() for j in members[1:]}.union(dropped)
    kept = [j for j in range(len(source.names)) if j not in gone]
    levels = {
        members[0]: {j: _level(name, source.names[j]) for j in members}
        for name, members in groups.items()
    }
    declared = source.categorical | dict.fromkeys(firsts, Declared((OTHER,), ordered=False))
    merged = source.mapped(partial(_merge, levels, kept))
    merged.names = [firsts.get(j, source.names[j]) for j in kept]
    merged.categorical = {k: declared[j] for k, j in enumerate(kept) if j in declared}
    return merged


def _may_be_dummy(column: Column) -> bool:
    if column.kind != "binary" or column.levels:
        return column.kind == "binary" and column.levels[1].lower() in _ON
    low, high = column.values or (0, 1)
    return low <= 0 < high


def _switched_on(block: Block, j: int) -> Floats:
    """1, 0 or NaN for each cell of a dummy column."""
    on = np.where(np.isnan(block.numbers[:, j]), np.nan, block.numbers[:, j] > 0)
    if j in block.words:
        codes, labels = block.words[j]
        on = np.fmax(on, np.array([*(word.lower() in _ON for word in labels), np.nan])[codes])
    return on


def _stem(names: list[str]) -> str:
    """What the names share up to a joint: "region" for "region_east" and "region_west"."""
    starts = (names[0][: joint.end()] for joint in re.finditer(f"[{JOINTS}]", names[0]))
    shared = [start for start in starts if all(name.startswith(start) for name in names)]
    return shared[-1][:-1] if shared and shared[-1].count("[") == shared[-1].count("]") else ""


def _level(category: str, dummy: str) -> str:
    return dummy if dummy in category.split("|") else dummy[len(category) + 1 :].strip() or dummy


def _merge(levels: Mapping[int, Mapping[int, str]], kept: list[int], block: Block) -> Block:
    merged = block.only(kept)
    for first, members in levels.items():
        on = np.column_stack([_switched_on(block, j) for j in members])
        count = (on == 1).sum(axis=1)
        codes = np.where(count == 1, (on == 1).argmax(axis=1), -1)
        codes[(on == 0).all(axis=1)] = len(members)
        merged.numbers[:, kept.index(first)] = np.nan
        merged.words[kept.index(first)] = Words(codes, [*members.values(), OTHER])
    return merged
