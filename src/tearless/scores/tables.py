"""Tables of counts: a column of levels in each cell of its parents, under a Dirichlet prior."""

from math import inf, log, pi
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from tearless.arrays import Floats, Ints
from tearless.jit import bare_kernel, bare_subroutine, kernel, subroutine
from tearless.scores.sample import Sample
from tearless.scores.score import Parents
from tearless.simd import BYTES, add_bytes

# The prior's strength, in rows a cell. The evidence chooses among them.
STRENGTHS = np.array([0.1, 0.4, 1.5, 6.0, 25.0, 100.0])
_LISTED = 256  # counts, for which the prior's terms are looked up. Beyond, Stirling gives them.
Bytes = NDArray[np.uint8]


class Codes:
    """A sample's nodes by their levels, or by the quarters of a number."""

    def __init__(self, sample: Sample) -> None:
        self.cuts = [sample.cuts(i) if sample.usable[i] else np.zeros(0) for i in range(sample.m)]
        self.sizes = np.array([len(cuts) + 1 for cuts in self.cuts])
        self.codes = np.empty(sample.values.shape, np.uint8)
        # A row's indicators of each discrete node's levels but its commonest. Adding such rows up
        # counts all those nodes at once. No sample has more rows than 16 bits can count.
        self.starts = np.concatenate([[0], ((self.sizes - 1) * sample.discrete).cumsum()])
        self.indicators = np.zeros((sample.n, -(-self.starts[-1] // BYTES) * BYTES), np.uint8)
        for i, x in enumerate(sample.values):
            code = self.codes[i] = self.cuts[i].searchsorted(x)
            if sample.discrete[i]:
                others = np.argsort(-np.bincount(code), kind="stable")[1:]
                self.indicators[:, self.starts[i] : self.starts[i + 1]] = code[:, None] == others


class Cells(NamedTuple):
    """The combinations of some parents' codes that occur."""

    of_row: Ints
    firsts: Ints  # a row from each
    counts: Ints  # cells x levels
    cost: float
    strength: int
    closest: float  # the deviance of the cells' own shares


class Dirichlet:
    """The tables of one column, whose levels are numbered in y.

    The prior's mean lies halfway between even shares and the column's own.
    """

    def __init__(self, codes: Codes, y: Ints) -> None:
        self.codes, self.y, counts = codes, y, np.bincount(y)
        self.prior = np.outer(STRENGTHS, counts / len(y) + 1 / len(counts)) / 2
        self._a = np.column_stack([self.prior, STRENGTHS])
        # log Γ(a + k), for each level's a and then for their sum.
        self._rising = np.log(self._a[..., None] + np.arange(-1, _LISTED - 1).clip(0))
        self._rising[..., 0] = gammaln(self._a)
        self._rising.cumsum(axis=2, out=self._rising)

    def cells(self, parents: Parents) -> Cells:
        nodes, codes = np.array(parents, np.int64), self.codes
        return Cells(*_tabulate(codes.codes, codes.sizes, nodes, self.y, self._a, self._rising))

    def without_each(self, parents: Parents, cells: Cells) -> Floats:
        """The table's cost once each of its parents is left out."""
        nodes, codes = np.array(parents, np.int64), self.codes
        own = codes.codes[nodes[:, None], cells.firsts]
        return _without_each(own, codes.sizes[nodes], cells.counts, self._a, self._rising)

    def with_each(self, nodes: Ints, cells: Cells) -> tuple[Floats, Floats]:
        """For each of the discrete `nodes` as one more parent: the cost of the larger table, and
        about what one effect in all cells would gain."""
        codes, N = self.codes, cells.counts
        joint = np.zeros((N.size, codes.indicators.shape[1]), np.uint16)
        _add_up(codes.indicators, cells.of_row, self.y, N.shape[1], joint)
        return _with_each(joint, N, codes.starts, nodes, cells.strength, self._a, self._rising)


@bare_subroutine
def _evidence(N: Ints, s: int, a: Floats, rising: Floats) -> tuple[float, int]:
    """The least cost of the table N, and the strength that gives it. The search starts at s."""
    least, best, L, step = inf, s, N.shape[1], -1
    start = s
    while 0 <= s < len(a):
        # A strong prior is nearly no effect, and would let chance in for nothing.
        cost, shared = log(1 + a[s, L]) * 0.65 * (len(N) > 1), 0.0
        for cell in range(len(N)):
            size, k = 0, 0
            for level in range(L + 1):
                k = N[cell, level] if level < L else size
                if k < _LISTED:
                    term = rising[s, level, k]
                else:
                    x = a[s, level] + k
                    term = (x - 0.5) * log(x) - x + log(2 * pi) / 2 + 1 / (12 * x)
                term -= rising[s, level, 0]
                cost, size = cost + (term if level == L else -term), size + k
            shared += k * a[s, L] / (k + a[s, L])
        # The prior's mean is from the rows, so cells pay for leaning on it more than one could.
        cost += (L - 1) * log(max(shared / a[-1, L], 1.0)) / 2
        better = 2 * cost < least
        if better:
            least, best = 2 * cost, s
        if better and s + step >= 0:
            s += step
        elif step < 0 and best == start:
            s, step = start + 1, 1
        else:
            break
    return least, best


@subroutine
def _number(codes: Bytes, sizes: Ints, nodes: Ints, skipped: int) -> tuple[Ints, Ints]:
    """Each row's cell among those that occur, and a row from each."""
    n, count = codes.shape[1], 1
    cells, firsts = np.zeros(n, np.int64), np.zeros(n, np.int64)
    for k in range(len(nodes)):
        if k != skipped:
            x, size = codes[nodes[k]], sizes[nodes[k]]
            for t in range(n):
                cells[t] = cells[t] * size + x[t]
            count *= size
        if count > n or k == len(nodes) - 1:
            names, count = np.zeros(count, np.int64), 0
            for t in range(n):
                if not names[cells[t]]:
                    firsts[count], count = t, count + 1
                    names[cells[t]] = count
                cells[t] = names[cells[t]] - 1
    return cells, firsts[:count]


@kernel
def _tabulate(
    codes: Bytes, sizes: Ints, nodes: Ints, y: Ints, a: Floats, rising: Floats
) -> tuple[Ints, Ints, Ints, float, int, float]:
    cells, firsts = _number(codes, sizes, nodes, len(nodes))
    N, closest = np.zeros((len(firsts), a.shape[1] - 1), np.int64), 0.0
    for t in range(len(y)):
        N[cells[t], y[t]] += 1
    for cell in range(len(N)):
        size = 0
        for k in N[cell]:
            closest, size = closest - 2 * k * log(max(k, 1)), size + k
        closest += 2 * size * log(size)
    cost, strength = _evidence(N, len(a) // 2, a, rising)
    return cells, firsts, N, cost, strength, closest


@kernel
def _without_each(codes: Bytes, sizes: Ints, N: Ints, a: Floats, rising: Floats) -> Floats:
    costs, nodes = np.zeros(len(sizes)), np.zeros(len(sizes), np.int64)
    for k in range(len(nodes)):
        nodes[k] = k
    for k in range(len(nodes)):
        cells, firsts = _number(codes, sizes, nodes, k)
        merged = np.zeros((len(firsts), N.shape[1]), np.int64)
        for cell in range(len(N)):
            for level in range(N.shape[1]):
                merged[cells[cell], level] += N[cell, level]
        costs[k] = _evidence(merged, len(a) // 2, a, rising)[0]
    return costs


@bare_kernel
def _add_up(indicators: Bytes, cells: Ints, y: Ints, L: int, joint: NDArray[np.uint16]) -> None:
    width = indicators.shape[1] // BYTES
    for t in range(len(y)):
        for c in range(width):
            add_bytes(joint, (cells[t] * L + y[t]) * width + c, indicators, t * width + c)


@kernel
def _with_each(
    joint: NDArray[np.uint16], N: Ints, starts: Ints, nodes: Ints, s: int, a: Floats, rising: Floats
) -> tuple[Floats, Floats]:
    # For every indicator at once: Pearson's statistic over the cells, and Cochran's pooled one.
    (cells, L), width = N.shape, joint.shape[1]
    room = np.zeros((2 * L + 4, width))
    total, spread, inverse, excess = room[-1], room[-2], room[-3], room[-4]
    for cell in range(cells):
        size, present = 0, 0
        for c in range(width):
            total[c] = 0.0
        for y in range(L):
            size, present, row = size + N[cell, y], present + (N[cell, y] > 0), joint[cell * L + y]
            for c in range(width):
                total[c] += row[c]
        if present < 2:
            continue
        for c in range(width):
            spread[c] = total[c] * (1 - total[c] / size)
            inverse[c] = 1 / (spread[c] + 1e-9)
            excess[c] -= 1.5 * (present - 1) * (spread[c] > 1e-6)
        for y in range(L):
            share, row, score, variance = (
                N[cell, y] / size,
                joint[cell * L + y],
                room[y],
                room[L + y],
            )
            for c in range(width if share else 0):
                gap = row[c] - total[c] * share
                excess[c] += gap * gap * inverse[c] / share
                score[c] += gap
                variance[c] += spread[c] * share * (1 - share)

    costs, gains = np.zeros(len(nodes)), np.zeros(len(nodes))
    for k in range(len(nodes)):
        first, last, surplus = starts[nodes[k]], starts[nodes[k] + 1], 0.0
        for c in range(first, last):
            surplus, volume = surplus + excess[c], 1.0
            for y in range(L):
                gains[k] += room[y, c] ** 2 / (room[L + y, c] + 0.5)
                volume *= 1 + room[L + y, c]
            gains[k] -= log(volume)
        gains[k], costs[k] = gains[k] * (1 - 1 / L), inf
        if surplus > 6:  # Only then can the larger table pay.
            levels = last - first + 1
            larger = np.zeros((cells * levels, L), np.int64)
            for cell in range(cells):
                for y in range(L):
                    rest = N[cell, y]
                    for x in range(1, levels):
                        larger[cell * levels + x, y] = joint[cell * L + y, first + x - 1]
                        rest -= larger[cell * levels + x, y]
                    larger[cell * levels, y] = rest
            costs[k] = _evidence(larger, s, a, rising)[0]
    return costs, gains
