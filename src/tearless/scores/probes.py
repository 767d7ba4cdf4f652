"""Score tests of what one more parent would add to a regression (Rao, 1948)."""

from functools import cached_property
from math import inf, log

import numpy as np
from numpy.typing import NDArray

from tearless.arrays import Bools, Floats, Ints
from tearless.jit import bare_subroutine, kernel
from tearless.scores.basis import X, Z
from tearless.scores.sample import Sample
from tearless.scores.score import Parents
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
            chi2 = np.add.reduceat(np.add.reduceat(squares, starts[:-1]), own[:-1] - own[0], 1)
            freedom = np.outer(np.diff(starts), np.diff(own))
            excess = np.where(allowed[:, part], (chi2 - freedom) / np.sqrt(freedom), -inf)
            found[:, part] &= excess >= np.partition(excess, -_SHORTLIST, axis=0)[-_SHORTLIST]
        return found


class Probes:
    """The tests of some `nodes` as parents of one column."""

    def __init__(self, functions: Functions, nodes: Ints) -> None:
        self.functions, self.nodes = functions, nodes

    def among(self, nodes: Ints) -> "Probes":
        return Probes(self.functions, nodes)

    def worth(
        self, parents: Parents, given: Floats, residuals: Floats, *others: Floats
    ) -> tuple[Floats, float]:
        """Of every node as one more parent, and the work that this took.

        The rows `given` are in the regression already, and `residuals` has a row for each of its
        outputs. They are tested against the nodes' functions. So are the `others`, such as the
        residuals' sizes, and the first residual times each parent.
        """
        functions, sample = self.functions, self.functions.sample
        partners = [
            functions.starts[i] + (Z if sample.bends[i] else X) for i in parents[:_PARTNERS]
        ]
        products = functions.F[partners] * residuals[0].astype(np.float32)
        parts = [np.ascontiguousarray(residuals), *others, products, given]  # one layout for Numba
        R = np.concatenate(parts, dtype=np.float32)
        R -= R.sum(axis=1, keepdims=True) / sample.n
        gram, tests = (R @ R.T).astype(float), len(R) - len(given)
        root = np.linalg.cholesky(gram[tests:, tests:] + 1e-5 * sample.n * np.eye(len(given)))
        worth = np.full(sample.m, -inf)
        kinds = self.nodes, functions.starts, sample.bends
        _test(functions.F, *kinds, R, gram, root, len(residuals), sample.price, worth)
        return worth, sample.n * len(self.nodes) * (2 + len(R) / 2)


@bare_subroutine
def _dot(x: Singles, y: Singles) -> float:
    total = np.float32(0)
    for t in range(len(x)):
        total += x[t] * y[t]
    return float(total)


@bare_subroutine
def _shrunk(chi2: float, freedom: float) -> float:
    ratio = max(chi2 / freedom, 1.0)
    return freedom * (ratio - 1 - log(ratio))


@kernel
def _test(
    F: Singles,
    nodes: Ints,
    starts: Ints,
    bends: Bools,
    R: Singles,
    gram: Floats,
    root: Floats,
    outputs: int,
    price: float,
    worth: Floats,
) -> None:
    """`root` is the Cholesky factor of the given rows, which are the last of R."""
    n, k, tests = F.shape[1], len(root), len(R) - len(root)
    along, sums = np.zeros((tests + 1, k)), np.zeros(tests)  # in the given rows, made orthonormal
    for a in range(tests):
        for b in range(k):
            along[a, b] = gram[tests + b, a]
            for c in range(b):
                along[a, b] -= root[b, c] * along[a, c]
            along[a, b] /= root[b, b]
    own = along[tests]
    for i in nodes:
        line, freedom = 0.0, starts[i + 1] - starts[i] - bends[i]
        for f in range(starts[i + 1] - starts[i]):
            # A curve is taken to be clear of the given rows, and tried only as it is.
            x, straight, left, mean = F[starts[i] + f], f <= Z or not bends[i], float(n), 0.0
            for b in range(k * straight):
                own[b] = _dot(x, R[tests + b])
                for c in range(b):
                    own[b] -= root[b, c] * own[c]
                own[b] /= root[b, b]
                left -= own[b] ** 2
            counts = not (bends[i] and f == Z)
            for a in range(tests if counts and (straight or f == Z + 1) else outputs):
                score = _dot(x, R[a])
                for b in range(k * straight):
                    score -= own[b] * along[a, b]
                chi2 = n * score * score / (max(left, 1e-5 * n) * max(gram[a, a], 1e-30))
                sums[a] += chi2 * counts
                mean += chi2 * (a < outputs)
            line = max(line, mean * straight)
        for a in range(1, outputs):
            sums[0] += sums[a]
        worth[i] = max(line - log(n), _shrunk(sums[0], float(outputs * freedom)) - price)
        for a in range(outputs, tests):
            worth[i] += max(
                _shrunk(sums[a], float(min(freedom, 2) if bends[i] else freedom)) - price, 0
            )
        for a in range(tests):
            sums[a] = 0.0
