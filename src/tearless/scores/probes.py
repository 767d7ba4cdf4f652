"""Score tests of what one more parent would add to a regression (Rao, 1948)."""

from collections.abc import Sequence
from functools import cached_property
from math import inf, log

import numpy as np
from numpy.typing import NDArray

from tearless.arrays import Bools, Floats, Ints
from tearless.jit import bare_kernel
from tearless.scores.basis import CURVES, X, Z
from tearless.scores.design import Design
from tearless.scores.sample import Sample
from tearless.scores.terms import shrunk_gain
from tearless.table.panels import panels

Singles = NDArray[np.float32]

_FUNCTIONS = 5  # of a number
_SHORTLIST = 24
_PARTNERS = 6  # parents that a candidate is tried in a product with


class Functions:
    """The first functions of every node, in single precision, which is enough for a shortlist."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample

    @cached_property
    def F(self) -> Singles:
        return np.concatenate(self._blocks, dtype=np.float32)

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum([0, *map(len, self._blocks)])

    @cached_property
    def _blocks(self) -> list[Floats]:
        sample = self.sample
        return [
            sample.basis(i).rows[: None if sample.discrete[i] else _FUNCTIONS]
            if sample.usable[i]
            else np.zeros((1, sample.n))
            for i in range(sample.m)
        ]

    def closest(self, allowed: Bools) -> Bools:
        """m x d: the allowed nodes whose functions correlate most with each column's own."""
        (m, d), found = allowed.shape, allowed.copy()
        if m <= 1.5 * _SHORTLIST:
            return found
        F, starts = self.F, self.starts
        for part in panels(d, m):
            own = starts[part.start : min(part.stop, d) + 1]
            squares = np.square(F @ F[own[0] : own[-1]].T) / self.sample.n
            chi2 = np.add.reduceat(np.add.reduceat(squares, own[:-1] - own[0], 1), starts[:-1])
            freedom = np.outer(np.diff(starts), np.diff(own))
            excess = np.where(allowed[:, part], (chi2 - freedom) / np.sqrt(freedom), -inf)
            found[:, part] &= excess >= np.partition(excess, -_SHORTLIST, axis=0)[-_SHORTLIST]
        return found


class Probes:
    """The tests of some `nodes` as parents of one column."""

    def __init__(self, functions: Functions, nodes: Ints) -> None:
        self.functions, self.nodes = functions, nodes
        self._overlaps: dict[int, Floats] = {}  # of a parent's lines with the nodes' functions

    def among(self, nodes: Ints) -> "Probes":
        return Probes(self.functions, nodes)

    def worth(
        self, design: Design, residuals: Floats, *others: Floats, ranked: Sequence[bool] = ()
    ) -> tuple[Floats, float]:
        """Of every node as one more parent, and the work that this took.

        The regression has lines in the design's parents, or in the normal scores of those that are
        `ranked`, and `residuals` has a row for each of its outputs. They are tested against the
        nodes' functions. So are the `others`, such as the residuals' sizes, and the first residual
        times each parent.
        """
        F, starts, sample = self.functions.F, self.functions.starts, design.sample
        firsts = starts.take(design.parents).tolist()
        lines, given, partners = list[int](), list[int](), list[Singles]()
        overlaps = [np.empty((0, len(self._chosen)))]
        for a, (first, at, basis) in enumerate(
            zip(firsts, design.offsets, design.bases, strict=True)
        ):
            own = Z if ranked and ranked[a] else X
            lines += range(at + own, at + own + basis.straight)
            given += range(first + own, first + own + basis.straight)
            partners.append(F[first + (Z if basis.bends else X), None])
            overlaps.append(self._overlap(first + own, basis.straight))
        n, plain = sample.n, len(residuals) + sum(map(len, others))
        R = np.empty((plain + len(partners[:_PARTNERS]), n), np.float32)
        np.concatenate([residuals, *others, *partners[:_PARTNERS]], out=R)
        R[plain:] *= R[0]

        tested = np.concatenate([self._chosen, np.array(given, np.int64)])
        A: Floats = np.empty((len(given) + len(R), len(tested)))
        np.concatenate(overlaps, out=A[: len(given), : len(self._chosen)])
        G = sample.gram.of(design.parents, design.bases)
        A[: len(given), len(self._chosen) :] = G.take(lines, 0).take(lines, 1)
        _products(F, tested, R, A[len(given) :])
        worth, kinds = np.full(sample.m, -inf), (self.nodes, starts, sample.bends)
        _test(A, R, len(residuals), *kinds, sample.price, worth)
        return worth, n * len(self.nodes) * (2 + len(A) / 2)

    @cached_property
    def _chosen(self) -> Ints:
        """The nodes' functions."""
        starts = self.functions.starts
        widths = starts[self.nodes + 1] - starts[self.nodes]
        shifts: Ints = (starts[self.nodes + 1] - widths.cumsum()).repeat(widths)
        return shifts + np.arange(len(shifts))

    def _overlap(self, first: int, count: int) -> Floats:
        if first not in self._overlaps:
            F, found = self.functions.F, np.empty((count, len(self._chosen)))
            _products(F, self._chosen, F[first : first + count], found)
            self._overlaps[first] = found
        return self._overlaps[first]


@bare_kernel
def _products(F: Singles, chosen: Ints, R: Singles, found: Floats) -> None:
    """Four functions by two rows at a time, so that each number that is read is used again."""
    last = len(chosen) - 1
    for c0 in range(0, last + 1, 4):
        c1, c2, c3 = min(c0 + 1, last), min(c0 + 2, last), min(c0 + 3, last)
        f0, f1, f2, f3 = F[chosen[c0]], F[chosen[c1]], F[chosen[c2]], F[chosen[c3]]
        for a in range(0, len(R), 2):
            b = min(a + 1, len(R) - 1)
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = np.float32(0)
            for t in range(R.shape[1]):
                x, y = R[a, t], R[b, t]
                a0, a1, a2, a3 = a0 + f0[t] * x, a1 + f1[t] * x, a2 + f2[t] * x, a3 + f3[t] * x
                b0, b1, b2, b3 = b0 + f0[t] * y, b1 + f1[t] * y, b2 + f2[t] * y, b3 + f3[t] * y
            found[a, c0], found[a, c1], found[a, c2], found[a, c3] = a0, a1, a2, a3
            found[b, c0], found[b, c1], found[b, c2], found[b, c3] = b0, b1, b2, b3


@bare_kernel
def _test(
    A: Floats,
    R: Singles,
    outputs: int,
    nodes: Ints,
    starts: Ints,
    bends: Bools,
    price: float,
    worth: Floats,
) -> None:
    """A has the products of the given lines and of R with the nodes' functions and those lines.

    A node's best line may enter alone, or its functions but the normal score together. The first
    `outputs` rows of R count as one test, and the others take only the first of the curves.
    """
    n, k = R.shape[1], len(A) - len(R)
    for b in range(k):  # Elimination leaves what the given lines do not explain.
        column = A.shape[1] - k + b
        pivot = max(A[b, column], 0.0) + 1e-5 * n
        for a in range(b + 1, len(A)):
            share = A[a, column] / pivot
            for f in range(A.shape[1]):
                A[a, f] -= share * A[b, f]
        for f in range(A.shape[1]):  # The first row gathers what they explain of each function.
            A[0, f] = (A[0, f] if b else 0.0) + A[b, f] * A[b, f] / pivot
    for a in range(len(R)):
        total, squares = np.float32(0), np.float32(1e-30)
        for t in range(n):
            total, squares = total + R[a, t], squares + R[a, t] * R[a, t]
        variance = max(squares - total * total / n, 1e-5 * squares) / n
        for f in range(A.shape[1]):
            chi2 = A[k + a, f] * A[k + a, f] / (variance * max(n - A[0, f] * (k > 0), 1e-5 * n))
            A[k + a, f] = chi2 + (A[k + a - 1, f] if 0 < a < outputs else 0.0)
    first = 0
    for i in nodes:
        width = starts[i + 1] - starts[i]
        for a in range(outputs - 1, len(R)):
            is_mean, line, chi2, freedom = a < outputs, 0.0, 0.0, 0
            for f in range(min(width, CURVES + 1) if bends[i] and not is_mean else width):
                if f <= Z or not bends[i]:
                    line = max(line, A[k + a, first + f])
                if f != Z or not bends[i]:
                    chi2, freedom = chi2 + A[k + a, first + f], freedom + 1
            gain = shrunk_gain(chi2, freedom * (outputs if is_mean else 1)) - price
            worth[i] = (
                max(line - outputs * log(n / outputs), gain)
                if is_mean
                else worth[i] + max(gain, 0.0)
            )
        first += width
