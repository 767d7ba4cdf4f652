"""Functions of some columns that are rich enough to adjust for them.

Every column enters as a line, however little it seems to matter. Curves, steps and products enter
wherever a residual points to them. A term that is left out biases an effect by the product of its
parts in the cause and in the outcome, so a term that either shows is taken (Belloni, Chernozhukov
and Hansen, 2014). The tests are lenient, since a needless term costs only one row's worth of data.
"""

from collections.abc import Iterable
from itertools import combinations

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import chdtrc

from tearless.arrays import Bools, Floats, Ints
from tearless.scores.basis import Basis

_ROWS_A_LINE, _ROWS_A_TERM = 3, 4  # With fewer rows than this for each, no more are taken.
_SCREENED_CELLS, _SCREENED_ROWS, _RUN = 2**22, 30_000, 16
_CHANCE = 0.01  # that a column's curve enters in vain, or any of a round's products
_SMOOTH = 5  # of a basis's functions. The rest are finer.
_BINS, _FACTORS, _TRIALS = 10, 40, 24
_SURFACES, _GRIDS = 6, (5, 8, 12)  # the numbers that may pair up, and the bumps along each
_NEW = 1e-7  # of a term's variance must lie outside the others' span


class Features:
    """Terms are rows, with mean 0 and variance 1, and NaN where a cell is missing.

    They are chosen on `some` of the cases, where Q is an orthonormal basis of them and a constant.
    Each method takes residuals R on those cases, and takes out of them what its terms explain.
    """

    def __init__(
        self,
        Z: Floats,
        first: Bools,
        usable: Ints,
        targets: Floats,
        known: Floats | None = None,
        group: Ints | None = None,
    ) -> None:
        """Z is standardised in place. If its rows are too many, those marked `first` enter.

        The regression will have the `known` terms and a level for each `group` anyway. No term is
        chosen for what those explain, which curves would imitate without end.
        """
        self.Z, n = Z, len(usable)
        self.centre, self.unit = standardise(Z)
        size = max(min(_SCREENED_CELLS // max(len(Z), 1), _SCREENED_ROWS), 12 * len(Z))
        if n > 1.5 * size:
            usable = _drawn(usable, size, group)
        self.some, self.m = usable, len(usable)
        self._group = None if group is None else group[usable]
        self.S = S = filled(Z.take(usable, axis=1))
        self.crowded = len(Z) * _ROWS_A_LINE > n
        if not self.crowded or first.sum() * _ROWS_A_LINE > n:
            first = np.full(len(Z), not self.crowded)
        self.lines: list[int] = np.flatnonzero(first).tolist()
        self.terms: list[Floats] = []
        self.Q = np.full((1, self.m), self.m**-0.5)
        if known is not None and len(known):
            self.Q = np.vstack([self.Q, orthonormal(self.outside(known.take(usable, axis=1)))])
        self._T = T = self.outside(targets.take(usable, axis=1))
        self.Q = np.vstack([self.Q, orthonormal(self.outside(S[first]))])

        self._order: list[int] = (-_plain(S, T)).argsort().tolist()  # by what they matter alone
        low, high = S.min(axis=1, keepdims=True), S.max(axis=1, keepdims=True)
        self._unbent = set(np.flatnonzero(((low < S) & (high > S) & (S != 0)).any(axis=1)).tolist())
        self._bending, self._whole = set(self._unbent), not np.isnan(Z.sum())
        self._bent: list[int] = []
        self._factors: list[Floats] = []  # terms that may enter a product, beside the lines
        self._grids: dict[tuple[int, int], int] = {}  # how many surfaces each pair has had
        self._room, self._indices = self.m // _ROWS_A_TERM, 0

    def matrix(self) -> Floats:
        """The lines and then the other terms, on all cases."""
        lines = self.Z[self.lines] if self.crowded else self.Z
        return np.vstack([lines, *self.terms]) if self.terms else lines

    def numbers(self) -> list[int]:
        """Of the matrix's rows. A line has its place in Z, and other terms count on from there."""
        return [*self.lines, *range(len(self.Z), len(self.Z) + len(self.terms))]

    def screened(self, numbers: list[int]) -> Floats:
        """These terms on `some` of the cases, with missing cells at the mean."""
        p = len(self.Z)
        rows = (self.S[k] if k < p else filled(self.terms[k - p][self.some]) for k in numbers)
        return stacked(rows, self.m)

    def outside(self, V: Floats) -> Floats:
        """What the terms leave of these rows."""
        if self._group is not None:
            V = within(self._group, V)
        return np.asarray(V - V @ self.Q.T @ self.Q)

    def grow(self, R: Floats) -> bool:
        """Add the terms that are wanted, the plainest first. Returns whether there were any."""
        before = len(self.Q)
        if self.crowded:
            self._add_lines(R)
        if len(self.Z) and len(self.Q) == before:
            for add in self._add_curves, self._add_indices, self._add_products, self._add_steps:
                add(R)
        if len(self.Z) and len(self.Q) == before:
            self._add_surfaces(R)
        return len(self.Q) > before

    def _add_lines(self, R: Floats) -> None:
        while len(self.lines) * _ROWS_A_LINE < self.m:
            best = int(_plain(self.outside(self.S), R).argmax())
            if best in self.lines or not self._admit(self.S[[best]], R, 0.2 / len(self.Z)):
                return
            self.lines.append(best)

    def _add_curves(self, R: Floats) -> None:
        rest = sorted(self._unbent)
        chance, p = _CHANCE * min(1, 30 / max(len(rest), 1)), _bends(self.S[rest], R)
        for i in np.take(rest, p.argsort()[: min(int((p < 2 * chance).sum()), _TRIALS)]).tolist():
            if self._add_curve(self.Z[i], R, chance):
                self._unbent.remove(i)
                self._bent.append(i)
                self.lines += [i] * (i not in self.lines)
        # Many faint curves can add up, and so can one where the rows are few.
        if 0 < len(rest := sorted(self._unbent)) <= 5 * _FACTORS:
            chance = _CHANCE * (1 + 3000 / self.m)
            gains = scores(self.outside(bend(self.S[rest])), R).sum(axis=0)
            if chdtrc(len(rest), gains.max()) < chance:
                self._offer(bend(self.Z[rest]), R, chance)

    def _add_curve(self, z: Floats, R: Floats, chance: float) -> bool:
        step, F = _step(z, filled(z[self.some]), R)[0], curves(z)
        smooth = self._offer(F[:_SMOOTH], R, chance)
        if not (smooth or self._offer(F, R, chance)):
            return False
        self._offer(step, R, _CHANCE / 5, factor=True)
        self._offer(F[_SMOOTH:], R, 0.2)
        self._factors.append(bend(z))
        return True

    def _add_indices(self, R: Floats) -> None:
        """Curves of a sum of lines, which hold many small products in few terms.

        The sums are the targets' own, and those along which a residual curves most (Li, 1992).
        """
        lines = self._leading(self._bending, _FACTORS)
        if len(lines) < 2 or not self._whole or self._indices > 2:
            return
        S, directions = self.S[lines], []
        root = np.linalg.inv(np.linalg.cholesky(S @ S.T + np.eye(len(S))))
        U = root @ S
        for r in R[:4]:
            values, vectors = np.linalg.eigh((U * r) @ U.T)
            k = np.abs(values).argmax()
            # Chance alone gives a largest eigenvalue of about two roots of their number.
            if abs(values[k]) * self.m > (2 * len(S) ** 0.5 + 2) * np.linalg.norm(r):
                directions.append(vectors[:, k])
        for direction in [*(self._T[:4] @ U.T), *directions]:
            weights = direction @ root
            if np.abs(weights).max() < 0.9 * np.linalg.norm(weights):
                index = weights @ self.Z[lines]
                standardise(index[None])
                if _bends(index[None, self.some], R)[0] < _CHANCE / 10:
                    self._indices += self._add_curve(index, R, _CHANCE / 100)

    def _add_steps(self, R: Floats) -> None:
        for i in self._bent:
            step, size = _step(self.Z[i], self.S[i], R)
            if size > 0.45:  # Chance leaves about 0.35 beside a curve.
                self._offer(step, R, _CHANCE / 1000, factor=True)

    def _add_products(self, R: Floats) -> None:
        factors = [*(self.Z[i] for i in self._leading(set(self.lines), _FACTORS))]
        if len(factors := factors + self._factors[:_FACTORS]) < 2:
            return
        P = filled(np.array([factor[self.some] for factor in factors], np.float32))
        squares, (a, b) = P * P, np.triu_indices(len(P), 1)
        units = R / np.sqrt(np.vecdot(R, R) / self.m + 1e-300)[:, None]
        chi2 = np.max([((P * r) @ P.T)[a, b] ** 2 for r in units.astype(np.float32)], axis=0)
        chi2 /= (squares @ squares.T)[a, b] + 1e-3
        chance, hopeful = 20 * _CHANCE / max(len(a), 10), np.argsort(-chi2)[:_TRIALS]
        for k in hopeful[chdtrc(1, 1.5 * chi2[hopeful]) < chance].tolist():
            self._offer((factors[a[k]] * factors[b[k]])[None], R, chance, factor=True)

    def _add_surfaces(self, R: Floats) -> None:
        """A grid of bumps over two numbers, and a finer one each time that it is not enough."""
        leading = dict.fromkeys(self._bent + self._leading(self._bending, _SURFACES))
        if not (pairs := list(combinations(sorted(list(leading)[:_SURFACES]), 2))):
            return
        bins = {i: _bins(self.S[i], _GRIDS[0]) for i in leading}
        cells = np.array([bins[i] * _GRIDS[0] + bins[k] for i, k in pairs])
        p = chdtrc((_GRIDS[0] - 1) ** 2 + 2, _binned(cells, _GRIDS[0] ** 2, R))
        # What a coarse grid leaves is too fine for the screen.
        hopeful = [pairs[k] for k in p.argsort()[:3] if p[k] < _CHANCE] + list(self._grids)
        for pair in dict.fromkeys(hopeful):
            had = self._grids.pop(pair, 0)
            if had < len(_GRIDS):
                first, second = (_bumps(self.Z[i], _GRIDS[had]) for i in pair)
                F = (first[:, None] * second).reshape(-1, first.shape[1])
                if self._offer(F, R, _CHANCE / (1 if had else len(pairs))):
                    self._grids[pair] = had + 1

    def _leading(self, among: set[int], most: int) -> list[int]:
        """Those that matter most alone are the likeliest to matter together."""
        return [i for i in dict.fromkeys(self._bent + self._order) if i in among][:most]

    def _offer(self, F: Floats, R: Floats, chance: float, factor: bool = False) -> bool:
        if not 0 < len(F) <= self._room:
            return False
        F = F.copy()
        standardise(F)
        if admitted := self._admit(filled(F.take(self.some, axis=1)), R, chance):
            self.terms += list(F)
            self._factors += list(F) * factor
            self._room -= len(F)
        return admitted

    def _admit(self, F: Floats, R: Floats, chance: float) -> bool:
        if (U := explaining(self.outside(F), R, chance)) is not None:
            self.Q = np.vstack([self.Q, U])
        return U is not None


def _drawn(cases: Ints, size: int, group: Ints | None) -> Ints:
    """About so many of the cases. Those of a group come in runs, as one alone shows nothing."""
    rng = np.random.default_rng(0)
    if group is None:
        return np.sort(rng.choice(cases, size, replace=False))
    runs = rng.choice(len(cases) // _RUN, size // _RUN, replace=False)
    by_group = cases[group[cases].argsort(kind="stable")]
    return np.sort(by_group[runs[:, None] * _RUN + np.arange(_RUN)], axis=None)


def within(cells: Ints, V: Floats) -> Floats:
    """Each row less its mean in each of the cells."""
    counts = np.bincount(cells).clip(1)
    return stacked((v - (np.bincount(cells, v) / counts)[cells] for v in V), len(cells))


def explaining(F: Floats, R: Floats, chance: float) -> Floats | None:
    """An orthonormal basis of F, if it explains more of some residual than this `chance` would.

    It is then taken out of the residuals.
    """
    if not len(U := orthonormal(F)):
        return None
    rest = R - R @ U.T @ U
    if chdtrc(len(U), scores(U, R, rest).sum(axis=0).max()) * max(len(R) / 2, 1) > chance:
        return None
    R[:] = rest
    return U


def scores(F: Floats, R: Floats, rest: Floats | None = None) -> Floats:
    """The χ² of each row of F with each residual, whose noise is `rest` or else itself.

    The robust variance allows for uneven noise, and the plain one for events too rare to meet.
    """
    squares, noise = F * F, np.square(R if rest is None else rest)
    plain = np.outer(squares.sum(axis=1), noise.mean(axis=1))
    return np.asarray((F @ R.T) ** 2 / (np.maximum(squares @ noise.T, plain) + 1e-12))


def orthonormal(F: Floats) -> Floats:
    """A basis of rows that were standardised, and have since lost parts. Empty ones are dropped."""
    from scipy.linalg.lapack import dpstrf

    G, least = F @ F.T, _NEW * F.shape[1]
    if not G.diagonal().max(initial=0) > least:
        return F[:0]
    U, order, rank, _ = dpstrf(G, tol=least)
    inverse = solve_triangular(U[:rank, :rank], np.eye(rank), check_finite=False)
    return np.asarray(inverse.T @ F[order[:rank] - 1])


def basis_of(x: Floats) -> Basis:
    return Basis.of(x, np.unique(x, return_counts=True))


def curves(x: Floats) -> Floats:
    """The smooth functions of a number other than itself, the smoothest first."""
    seen = ~np.isnan(x)
    rows = basis_of(x[seen]).rows[1:]
    F = np.full((len(rows), len(x)), np.nan)
    F[:, seen] = rows
    return F


def standardise(Z: Floats) -> tuple[Floats, Floats]:
    """Row by row and in place. Returns the means and the standard deviations."""
    centres, units = np.zeros(len(Z)), np.ones(len(Z))
    for k, z in enumerate(Z):
        seen = z[~np.isnan(z)] if np.isnan(total := z.sum()) else z
        centres[k] = (total if seen is z else seen.sum()) / max(len(seen), 1)
        z -= centres[k]
        seen = z if seen is z else seen - centres[k]
        unit = (seen @ seen / max(len(seen), 1)) ** 0.5
        units[k] = unit if unit > 1e-13 * abs(centres[k]) else np.inf  # or else it is constant
        z *= 1 / units[k]
    return centres, units


def filled(F: Floats) -> Floats:
    """With each missing cell at the mean, in place."""
    F[np.isnan(F)] = 0.0
    return F


def stacked(parts: Iterable[Floats], n: int) -> Floats:
    return np.vstack([np.empty((0, n)), *parts])


def bend(S: Floats) -> Floats:
    """About a standardised square, but with no leverage in the tails."""
    squares = S * S
    return (squares / (1 + squares / 12) - 0.82) * 1.05


def _plain(F: Floats, R: Floats) -> Floats:
    """Each row's largest χ² with a residual, as if the noise were even. It serves to screen."""
    chi2 = (F @ R.T) ** 2 / (np.outer(np.vecdot(F, F), np.vecdot(R, R) / R.shape[1]) + 1e-12)
    return np.asarray(chi2.max(axis=1))


def _bends(S: Floats, R: Floats) -> Floats:
    """For each row of S, about the chance of so clear a bend or wave in some residual."""
    bent, waves = bend(S), _binned(_bins(S, _BINS), _BINS, R)
    bent -= bent.mean(axis=1, keepdims=True)
    return np.asarray(np.minimum(chdtrc(1, _plain(bent, R)), chdtrc(_BINS - 2, waves)))


def _bins(S: Floats, count: int) -> Ints:
    return ((_squashed(S) * (1 - 1e-9) + 1) * (count / 2)).astype(np.int64)


def _binned(cells: Ints, count: int, R: Floats) -> Floats:
    """For each row of cells, the largest χ² of a residual's means in them."""
    flat, size = (cells + count * np.arange(len(cells))[:, None]).ravel(), len(cells) * count
    counts, largest = np.bincount(flat, minlength=size), np.zeros(len(cells))
    for r in R:
        sums = np.bincount(flat, np.tile(r, len(cells)), size)
        chi2 = sums**2 / (counts * (r @ r / len(r)) + 1e-12)
        largest = np.maximum(largest, chi2.reshape(-1, count).sum(axis=1))
    return largest


def _squashed(S: Floats) -> Floats:
    """From -1 to 1, and about evenly if S is Gaussian."""
    return np.asarray(S / np.sqrt(S * S + 2))


def _bumps(z: Floats, count: int) -> Floats:
    centres = np.linspace(-0.85, 0.85, count)[:, None]
    return np.exp(-np.square((_squashed(z) - centres) * (count - 1) / 2.2))


def _step(z: Floats, x: Floats, R: Floats) -> tuple[Floats, float]:
    """A threshold, such as an age of 65, leaves a peak in a residual's running sum along x.

    Returns the step in z at the highest peak, and that peak's size.
    """
    order = x.argsort()
    x, sums = x[order], R.take(order[:-1], axis=1).cumsum(axis=1)
    sizes = (np.abs(sums) / np.sqrt(np.vecdot(R, R) + 1e-300)[:, None]).max(axis=0)
    sizes *= np.diff(x) > 0
    return np.heaviside(z[None] - x[sizes.argmax()], 0.0), float(sizes.max())
