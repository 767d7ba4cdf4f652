"""Tables of counts: a column of levels in each cell of its parents, under a Dirichlet prior."""

from math import inf, log, pi
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from tearless.arrays import Floats, Ints
from tearless.jit import bare_kernel, bare_subroutine
from tearless.scores.lanes import greater, greatest, log1p
from tearless.scores.sample import Sample
from tearless.scores.score import Parents
from tearless.simd import BYTES, add_bytes, store, vectors

# The prior's strength, in rows a cell. The evidence chooses among them, each in a lane of its own.
STRENGTHS = np.array([0.1, 0.4, 1.5, 6.0, 25.0, 100.0, 100.0, 100.0])
load, spread = vectors(len(STRENGTHS))
_LISTED = 128  # counts, for which the prior's terms are looked up. Stirling gives the rest.
_STRONGEST, _FAINT = STRENGTHS[-1], 6.0
Bytes = NDArray[np.uint8]
Counts = NDArray[np.uint16]
Words = NDArray[np.uint32]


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
                self.indicators[:, self.starts[i] : self.starts[i + 1]] = (
                    others[:, None] == code
                ).T
        self.totals = self.indicators.sum(axis=0, dtype=np.uint16)
        self.widest = int(self.sizes.max())
        # Room to number cells in.
        self.names = np.empty(sample.n * self.widest, np.uint32)
        self.firsts = np.empty(sample.n, np.int64)


class Cells(NamedTuple):
    """The combinations of some parents' codes that occur."""

    of_row: Words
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
        self.codes, self.y, counts = codes, y.astype(np.uint8), np.bincount(y)
        self.prior = np.outer(STRENGTHS, counts / len(y) + 1 / len(counts)) / 2
        # For each level's a, and then for their sum: log Γ(a + k) - log Γ(a), a, and log Γ(a).
        a = np.vstack([self.prior.T, STRENGTHS])[:, None]
        rising = np.log(a + np.arange(_LISTED - 1)[:, None]).cumsum(axis=1)
        self._terms = np.ascontiguousarray(np.hstack([0 * a, rising, a, gammaln(a)]))

    def cells(self, parents: Parents) -> Cells:
        codes, of_row = self.codes, np.empty(len(self.y), np.uint32)
        nodes, costs = np.array(parents, np.int64), np.empty(len(STRENGTHS))
        count = _number(codes.codes, codes.sizes, nodes, codes.names, of_row, codes.firsts)
        N = np.zeros((count, self.prior.shape[1]), np.int64)
        closest = _tabulate(of_row, self.y, N, self._terms, costs)
        at = int(costs.argmin())
        return Cells(of_row, codes.firsts[:count].copy(), N, float(costs[at]), at, closest)

    def without_each(self, parents: Parents, cells: Cells) -> Floats:
        """The table's cost once each of its parents is left out."""
        codes, N, nodes = self.codes, cells.counts, np.array(parents)
        own, sizes = codes.codes[nodes[:, None], cells.firsts], codes.sizes[nodes]
        room = nodes, codes.names, np.empty(len(N), np.uint32), codes.firsts
        _without_each(own, sizes, *room, N, N.copy(), self._terms, costs := np.empty(len(nodes)))
        return costs

    def with_each(self, nodes: Ints, cells: Cells) -> Floats:
        """For each of the discrete `nodes` as one more parent: the cost of the larger table, and
        in a second row about what one effect in all cells would gain."""
        codes, N, width = self.codes, cells.counts, self.codes.indicators.shape[1]
        joint, found = np.zeros((N.size, width), np.uint16), np.empty((2, len(nodes)))
        _add_up(codes.indicators, cells.of_row, self.y, N, codes.totals, codes.names, joint)
        tests = np.zeros((2 * N.shape[1] + 4, width), np.float32)
        _test_each(joint, N, tests)
        larger = np.empty((len(N) * codes.widest, N.shape[1]), np.int64)
        _with_each(joint, N, tests, codes.starts, nodes, larger, self._terms, found)
        return found


@bare_subroutine
def _evidence(N: Ints, cells: int, terms: Floats) -> Any:
    """The cost of a table of so many `cells`, at each strength."""
    L, stride, one = N.shape[1], terms.shape[1], spread(1.0)
    strength = load(terms, L * stride + _LISTED)
    logs = shared = spread(0.0)
    for cell in range(cells):
        size = k = 0
        for level in range(L + 1):
            k, own = N[cell, level] if level < L else size, level * stride
            if k < _LISTED:
                term = load(terms, own + k)
            else:
                x = load(terms, own + _LISTED) + spread(k)
                term = (x - spread(0.5)) * log1p(x - one) - x + spread(1 / 12) / x
                term += spread(log(2 * pi) / 2) - load(terms, own + _LISTED + 1)
            logs, size = logs + term if level == L else logs - term, size + k
        shared += spread(k) * strength / (spread(k) + strength)
    # A strong prior is nearly no effect, and would let chance in for nothing. Its mean is from the
    # rows, so cells also pay for leaning on it more than one could.
    leaning = log1p(greater(shared * spread(1 / _STRONGEST), one) - one)
    return logs + logs + spread(1.3 * (cells > 1)) * log1p(strength) + spread(L - 1) * leaning


@bare_kernel
def _number(
    codes: Bytes, sizes: Ints, nodes: Ints, names: Words, cells: Words, firsts: Ints
) -> int:
    """Write each row's cell among those that occur, and a row from each. Returns their count."""
    n, count = len(cells), 1
    for t in range(n):
        cells[t] = 0
    firsts[0] = 0
    for k in range(len(nodes)):
        x, size = codes[nodes[k]], sizes[nodes[k]]
        for t in range(n):
            cells[t] = cells[t] * size + x[t]
        count *= size
        if count > n or k == len(nodes) - 1:
            for key in range(count):
                names[key] = 0
            count = 0
            for t in range(n):
                key = cells[t]
                if names[key] == 0:
                    firsts[count], count = t, count + 1
                    names[key] = count
                cells[t] = names[key] - 1
    return count


@bare_kernel
def _tabulate(cells: Words, y: Bytes, N: Ints, terms: Floats, costs: Floats) -> float:
    """Fill N and the `costs`. Returns the deviance of the cells' own shares."""
    for t in range(len(y)):
        N[cells[t], y[t]] += 1
    store(costs, 0, _evidence(N, len(N), terms))
    closest = 0.0
    for cell in range(len(N)):
        size = 0
        for level in range(N.shape[1]):
            k = N[cell, level]
            closest, size = closest - (2 * k * log(k) if k > 1 else 0.0), size + k
        closest += 2 * size * log(size)
    return closest


@bare_kernel
def _without_each(
    codes: Bytes,
    sizes: Ints,
    nodes: Ints,
    names: Words,
    cells: Words,
    firsts: Ints,
    N: Ints,
    merged: Ints,
    terms: Floats,
    costs: Floats,
) -> None:
    for k in range(len(costs)):
        for a in range(len(costs)):
            nodes[a] = a + (a >= k)
        count = _number(codes, sizes, nodes[: len(costs) - 1], names, cells, firsts)
        for cell in range(len(N)):
            into = cells[cell]
            for level in range(N.shape[1]):
                merged[into, level] = N[cell, level] + merged[into, level] * (firsts[into] < cell)
        costs[k] = -greatest(spread(0.0) - _evidence(merged, count, terms))


@bare_kernel
def _add_up(
    indicators: Bytes, cells: Words, y: Bytes, N: Ints, totals: Counts, rows: Words, joint: Counts
) -> None:
    """Of each level in each cell. The fullest is what the others leave of the `totals`."""
    L, width, fullest, count = N.shape[1], indicators.shape[1] // BYTES, 0, 0
    for at in range(N.size):
        fullest = at if N[at // L, at % L] > N[fullest // L, fullest % L] else fullest
    for t in range(len(y)):
        rows[count] = t
        count += cells[t] * L + y[t] != fullest
    for k in range(count):
        t = rows[k]
        for c in range(width):
            add_bytes(joint, (cells[t] * L + y[t]) * width + c, indicators, t * width + c)
    for c in range(len(totals)):
        joint[fullest, c] = totals[c]
    for at in range(len(joint)):
        for c in range(len(totals) * (at != fullest)):
            joint[fullest, c] -= joint[at, c]


@bare_kernel
def _test_each(joint: Counts, N: Ints, tests: NDArray[np.float32]) -> None:
    """For every indicator at once: Cochran's pooled score of each level, their variances, and
    then by how much Pearson's statistic over the cells exceeds what chance would give."""
    (cells, L), width, single = N.shape, joint.shape[1], np.float32
    excess, total, spreads, inverse = tests[2 * L], tests[-3], tests[-2], tests[-1]
    for cell in range(cells):
        size, present = 0, 0
        for y in range(L):
            size, present, row = size + N[cell, y], present + (N[cell, y] > 0), joint[cell * L + y]
            for c in range(width):
                total[c] = single(row[c]) + total[c] * single(y > 0)
        if present < 2:
            continue
        for c in range(width):
            spreads[c] = total[c] * (single(size) - total[c]) / single(size)
            inverse[c] = single(1) / spreads[c] if spreads[c] > 0 else single(0)
            excess[c] -= single(1.5 * (present - 1)) if spreads[c] > 0 else single(0)
        for y in range(L):
            share, row = single(N[cell, y] / size), joint[cell * L + y]
            score, variance = tests[y], tests[L + y]
            for c in range(width if share else 0):
                gap = single(row[c]) - total[c] * share
                excess[c] += gap * gap * inverse[c] / share
                score[c] += gap
                variance[c] += spreads[c] * share * (single(1) - share)


@bare_kernel
def _with_each(
    joint: Counts,
    N: Ints,
    tests: NDArray[np.float32],
    starts: Ints,
    nodes: Ints,
    larger: Ints,
    terms: Floats,
    found: Floats,
) -> None:
    cells, L = N.shape
    for k in range(len(nodes)):
        first, levels = starts[nodes[k]], starts[nodes[k] + 1] - starts[nodes[k]] + 1
        surplus, gain, volume = 0.0, 0.0, 1.0
        for c in range(first, first + levels - 1):
            surplus += tests[2 * L, c]
            for y in range(L):
                gain += tests[y, c] * tests[y, c] / (tests[L + y, c] + 0.5)
                volume *= 1 + tests[L + y, c]
                if volume > 1e200:
                    gain, volume = gain - log(volume), 1.0
        found[0, k], found[1, k] = inf, (gain - log(volume)) * (1 - 1 / L)
        if surplus > _FAINT:  # Only then can the larger table pay.
            for cell in range(cells):
                for y in range(L):
                    rest = N[cell, y]
                    for x in range(1, levels):
                        larger[cell * levels + x, y] = joint[cell * L + y, first + x - 1]
                        rest -= larger[cell * levels + x, y]
                    larger[cell * levels, y] = rest
            found[0, k] = -greatest(spread(0.0) - _evidence(larger, cells * levels, terms))
