"""Numbers that are no measurements: slips of the hand, and codes such as -999 for a missing cell.

Heavy tails and rare events are data. So a value is wild, and treated as missing, only if it is one
of a few that lie beyond a gap which its column's own tail does not explain, nor any other column.
"""

from collections import Counter
from functools import partial
from math import log, sqrt

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.errors import InputError
from tearless.io.sources.block import Block
from tearless.io.sources.source import Source
from tearless.io.tables.encoding import Encoder, Fences, normal_scores
from tearless.table.extent import Extent
from tearless.wording import counted, listed

_SUSPECT = 5.6  # mean absolute deviations, or 4.5 standard deviations of a Gaussian
_UNUSUAL, _FAR = 4.0, 10.0  # standard deviations, as the bulk of the column has them
_GAP = 3.0  # how many times farther a wild value is than any other, at least
_WIDEST_GAP = 5.0  # Whatever the tail, one value this far out would outweigh all the others.
_SURPRISE = 4.0  # A Pareto tail leaves such a gap with a chance of exp(-4).
_HANDFUL = 5

_LONG_CODES = [
    code
    for k in range(2, 10)
    for code in (
        *(10**k - last for last in (4, 3, 2, 1, 0.1, 0.01)),
        *(digit * (10**k // 9) for digit in (6, 7, 8)),
    )
]
_CODES = [*range(-9, 0), 7, 8, 9, *_LONG_CODES, *(-code for code in _LONG_CODES), -32768, 65535]


@np.errstate(over="ignore", invalid="ignore")  # The wildest values are near 1e308.
def blank_wild(
    encoder: Encoder, sample: Floats, source: Source, extent: Extent, runs: Ints | None = None
) -> list[str]:
    """Have the encoder blank wild values, if there are any, and say which.

    `runs` holds the condition of each row of the sample, if there are conditions.
    """
    reach = np.maximum(extent.high - extent.mean, extent.mean - extent.low)
    suspects = (reach > _SUSPECT * extent.spread)[encoder.positions].nonzero()[0].tolist()
    if not (suspects := [k for k in suspects if encoder.columns[k].has_units]):
        return []
    columns = encoder.starts[suspects]
    extent = extent.only([encoder.positions[k] for k in suspects])
    witnesses = _Witnesses(sample)
    fences = Fences(columns, *np.transpose([_fence(witnesses, j, source.n) for j in columns]))
    for k, j in enumerate(columns if runs is not None else ()):
        distance = abs(sample[:, j] - fences.median[k])
        if _is_a_condition(distance > fences.unusual[k], distance > fences.wild[k], runs):
            fences.unusual[k] = fences.wild[k] = np.inf
    reach = np.maximum(extent.high - fences.median, fences.median - extent.low)
    if not (reach > fences.wild).any():
        return []
    encoder.fences = fences
    counts, first = Counter[str](), 0
    for places, nodes in source.each(partial(_wild_cells, encoder)):
        first = first or places[:1].sum()
        counts.update(encoder.columns[k].name for k in nodes.tolist())
    cells = listed([f"{name!r} ({count:,})" for name, count in counts.items()])
    return [
        f"Treated {counted(counts.total(), 'wild value')} as missing, the first in {source.unit} "
        f"{first}: {cells}. `keep_wild` keeps them."
    ]


def _is_a_condition(unusual: Bools, wild: Bools, runs: Ints | None) -> bool:
    """Whether a wild row is in a condition of which many rows are unusual."""
    if runs is None:
        return False
    many = np.bincount(runs, unusual) >= np.maximum(np.bincount(runs) / 4, 2)
    return bool(many[runs[wild]].any())


def _wild_cells(encoder: Encoder, block: Block) -> tuple[Ints, Ints]:
    assert encoder.fences
    rows, columns = encoder.fences.cells(encoder.plain(block))
    return block.places[rows], encoder.starts.searchsorted(columns)


def _fence(witnesses: "_Witnesses", j: int, n: int) -> tuple[float, float, float]:
    """Column j's median, and the distances that are unusual and wild in a table of n rows."""
    x = witnesses.sample[:, j]
    median = np.nanmedian(x) if not np.isnan(x).all() else np.nan
    # Values at the median are left out, so that a column of mostly zeros has a tail all the same.
    distance = abs(x - median)
    D = np.sort(distance[distance > 0])[::-1]
    if len(D) < 8:
        return median, np.inf, np.inf
    most = min(max(3, 3 * len(x) // 100), len(D) // 8)
    spread = D[max(most, len(D) // 10)] / 1.645
    # In a long table only a larger value carries the weight to matter.
    far = max(_FAR, sqrt(n) / 10) * spread
    # In a Pareto tail of index γ, k log(D[k - 1] / D[k]) is exponential with mean γ.
    inner = most + max(3, len(D) // 10)
    gamma = log(D[most] / D[inner]) / log((inner + 1) / (most + 1))
    gaps = np.exp(_SURPRISE * gamma / np.arange(most + 1).clip(1)).clip(_GAP, _WIDEST_GAP)
    bounds = np.maximum(far, gaps * D[: most + 1])  # with 0, 1, 2... values beyond
    bound = bounds[0]
    for k in (D[:most] > bounds[1:]).nonzero()[0] + 1:
        distinct = len(np.unique(D[:k]))
        if distinct > max(_HANDFUL, len(x) // 200):
            break
        if distinct > 2 and witnesses.foretell(j, distance > bounds[k], distinct > _HANDFUL):
            break
        bound = bounds[k]
    if bound == bounds[0]:
        bound *= (n / len(x)) ** gamma  # The rows outside the sample reach farther.
    return median, _UNUSUAL * spread, bound


class _Witnesses:
    """The columns of a sample, which may explain each other's wild values."""

    def __init__(self, sample: Floats) -> None:
        self.sample, self._scores = sample, dict[bool, tuple[Ints, Floats]]()

    def foretell(self, j: int, rows: Bools, many: bool) -> bool:
        """Whether another column than j is unusual in these rows too, as rain is in floods.

        A handful of spoilt rows looks the same. So unless they are `many`, only a column of two
        values counts, such as a rare diagnosis.
        """
        if many not in self._scores:
            self._scores[many] = self._scored(many)
        columns, scores = self._scores[many]
        Z, count = scores.compress(rows, axis=1), np.count_nonzero(rows)
        surprise = np.maximum(abs(Z.sum(axis=1)), abs(Z).sum(axis=1) - count) / sqrt(count)
        return bool((surprise[columns != j] > sqrt(2 * log(self.sample.shape[1])) + 2).any())

    def _scored(self, every: bool) -> tuple[Ints, Floats]:
        """Every column or those of two values, and a row of normal scores for each."""
        X = self.sample
        low, high = np.fmin.reduce(X), np.fmax.reduce(X)
        columns = np.flatnonzero(every | (low < high) & ~((low < X) & (high > X)).any(axis=0))
        scores = np.empty((len(columns), len(X)))
        for row, x in zip(scores, X.T[columns], strict=True):
            row[:] = np.nan_to_num(normal_scores(x, np.sort(x[~np.isnan(x)])))
        return columns, scores


def refuse_thousands(encoder: Encoder, sample: Floats, extent: Extent) -> None:
    """Ask about a column that runs 985, 998, 1.013, 1.027, whichever program has parsed it."""
    high = extent.high
    mixed = (extent.fractions > 0) & (high > 30) & (high < 1000) & (np.floor(high) == high)
    for k in mixed[encoder.positions].nonzero()[0].tolist():
        x = np.unique(abs(sample[:, encoder.starts[k]]))
        whole, parted = x[x % 1 == 0], x[x % 1 > 0]
        # Decimals would spread over the column's range, and would not all have three places.
        in_thousandths = np.allclose(parted, parted.round(3), rtol=1e-6, atol=0)
        if not (parted.size and in_thousandths and 1 < parted[0] < whole.max(initial=0) / 100):
            continue
        if (whole > parted[-1]).sum() >= 3 and (abs(parted - parted.round(2)) > 5e-4).mean() > 0.5:
            raise InputError(
                f"Column {encoder.columns[k].name!r} holds {parted[0]:.3f} beside {whole[-1]:g}: "
                "the point may mark decimals or thousands. Say which is the decimal mark: "
                "`decimal` is ',' or '.'. Only a file or cells of text can be read anew."
            )


def refuse_codes(encoder: Encoder, sample: Floats, extent: Extent, runs: Ints | None) -> None:
    """Ask about codes that are too common to be blanked as wild. As numbers they invent edges."""
    coded = np.isin(extent.low, _CODES) | np.isin(extent.high, _CODES)
    coded |= (extent.fractions == 0) & (extent.ties > 2) & (extent.high > 2 * extent.mean + 10)
    suspects = coded[encoder.positions].nonzero()[0].tolist()
    if not (suspects := [k for k in suspects if encoder.columns[k].has_units]):
        return
    rows, earlier = encoder.treated(sample), np.zeros(len(sample), bool)
    for k in suspects:
        x = rows[:, encoder.starts[k]]
        codes, clear = _detached_codes(x)
        # A gap of one step, as between 5 and 7, proves little unless two columns share the rows.
        held = np.isin(x, codes)
        if _is_a_condition(held, held, runs):
            continue
        by_chance = held.sum() * earlier.mean()
        if clear or (held & earlier).sum() >= max(_HANDFUL, 2 * by_chance):
            raise InputError(
                f"Column {encoder.columns[k].name!r} holds "
                f"{' and '.join(f'{code:.11g}' for code in codes)}, far from its other values. "
                "If that marks a missing cell, list it in `missing`. If not, give `keep_wild`."
            )
        earlier |= held


def _detached_codes(x: Floats) -> tuple[Floats, bool]:
    """The usual codes that stand apart from the rest of a column, and whether clearly so."""
    values, counts = np.unique(x[~np.isnan(x)], return_counts=True)
    inside = ~np.isin(values, _CODES)
    # Far above a scale such as 1 to 5, any number that recurs is a code.
    run = int(np.append(np.diff(values) == 1, False).argmin())
    if run >= 3 and len(values) - run <= 3:
        inside &= (values - values[run] <= _GAP * run) | (counts < 2)
    if inside.sum() < 2:
        return values[:0], False
    while True:  # A 7 that follows a 6 is no code.
        low, high = values[inside][[0, -1]]
        gaps = np.maximum(low - values, values - high)
        if ((gaps <= 1) == inside).all():
            break
        inside = gaps <= 1
    is_scale = (np.diff(values[inside]) == 1).all()
    long, nines = abs(values) > 9, np.log10(abs(values) + 1) % 1 == 0
    clear = (gaps > _GAP * (high - low)) & (nines | (long & (counts > 1)))
    if is_scale or inside.sum() >= 10:
        clear |= (gaps > high - low) & long & (counts > 2)
    if (clear := clear & ~inside).any():
        return values[~inside], True
    apart = (
        is_scale and max((~inside).sum(), 2) < inside.sum() and counts[~inside].max(initial=0) >= 5
    )
    return values[~inside & apart], False
