"""Functions of some columns that are rich enough to adjust for them.

Every column enters as a line, however little it seems to matter. Curves, steps and products enter
wherever a residual points to them. A term that is left out biases an effect by the product of its
parts in the cause and in the outcome, so a term that either shows is taken (Belloni, Chernozhukov
and Hansen, 2014). The tests are lenient, since a needless term costs only one row's worth of data.
"""

from collections.abc import Iterable

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import chdtrc

from tearless.arrays import Bools, Floats, Ints
from tearless.scores.basis import Basis

_ROWS_A_LINE, _ROWS_A_TERM = 3, 8  # With fewer rows than this for each, no more are taken.
_SCREENED_CELLS, _SCREENED_ROWS = 2**22, 30_000
_CHANCE = 0.01  # that a column's curve enters in vain, or any of a round's products
_SMOOTH = 6  # of a basis's functions. The rest are finer.
_BINS, _FACTORS, _TRIALS = 10, 40, 24
_NEW = 1e-7  # of a term's variance must lie outside the others' span


class Features:
    """Terms are rows, with mean 0 and variance 1, and NaN where a cell is missing.

    They are chosen on `some` of the cases, where Q is an orthonormal basis of them and a constant.
    Each method takes residuals R on those cases, and takes out of them what its terms explain.
    """

    def __init__(self, Z: Floats, first: Bools, usable: Ints) -> None:
        """Z is standardised in place. If its rows are too many, those marked `first` enter."""
        self.Z, n = Z, len(usable)
        self.centre, self.unit = standardise(Z)
        size = max(min(_SCREENED_CELLS // max(len(Z), 1), _SCREENED_ROWS), 12 * len(Z))
        if n > 1.5 * size:
            usable = np.sort(np.random.default_rng(0).choice(usable, size, replace=False))
        self.some, self.m = usable, len(usable)
        self.S = filled(Z.take(usable, axis=1))
        self.crowded = len(Z) * _ROWS_A_LINE > n
        self.lines: list[int] = []
        self.terms: list[Floats] = []
        self.Q = np.full((1, self.m), self.m**-0.5)
        self._factors: list[Floats] = []  # terms that may enter a product, beside the lines
        self._bases: dict[int, Floats] = {}
        self._bent: list[int] = []
        self._room = self.m // _ROWS_A_TERM
        if not self.crowded:
            self.lines = list(range(len(Z)))
            self.Q = np.vstack([self.Q, orthonormal(self.outside(self.S))])
        elif first.sum() * _ROWS_A_LINE <= n:
            self.lines = np.flatnonzero(first).tolist()
            self.Q = np.vstack([self.Q, orthonormal(self.outside(self.S[first]))])

    def matrix(self) -> Floats:
        """The lines and then the other terms, on all cases."""
        lines = self.Z[self.lines] if self.crowded else self.Z
        return np.vstack([lines, *self.terms]) if self.terms else lines

    def outside(self, V: Floats) -> Floats:
        """What the terms leave of these rows."""
        return np.asarray(V - V @ self.Q.T @ self.Q)

    def grow(self, R: Floats) -> bool:
        """Add terms of the plainest kind that is wanted. Returns whether there were any."""
        if not len(self.Z):
            return False
        if self.crowded and self._add_lines(R):
            return True
        curved = self._add_curves(R)
        return self._add_products(R) | self._add_steps(R) | curved

    def add_index(self, R: Floats, targets: Floats) -> None:
        """Curves of each target's best sum of lines. They hold many small products in few terms."""
        if not 2 < len(self.lines) == len(self.Z) or np.isnan(self.Z.sum()):
            return
        G = self.S @ self.S.T + np.eye(len(self.S))
        for index in np.linalg.solve(G, self.S @ targets.T).T @ self.Z:
            standardise(index[None])
            if _bends(index[None, self.some], R)[0] < _CHANCE and len(F := curves(index)):
                self._offer(F[: _SMOOTH - 1], R, _CHANCE)

    def _add_lines(self, R: Floats) -> bool:
        before = len(self.lines)
        while len(self.lines) * _ROWS_A_LINE < self.m:
            best = int(scores(self.outside(self.S), R).max(axis=1).argmax())
            if best in self.lines or not self._admit(self.S[[best]], R, 0.2 / len(self.Z)):
                break
            self.lines.append(best)
        return len(self.lines) > before

    def _add_curves(self, R: Floats) -> bool:
        before, known = len(self.terms), set(self._bent)
        rest = [i for i in np.flatnonzero(self._numbers).tolist() if i not in known]
        chance = _CHANCE * min(1, 30 / max(len(rest), 1))
        p = _bends(self.S[rest], R)
        for i in np.take(rest, p.argsort()[: min(int((p < 4 * chance).sum()), _TRIALS)]).tolist():
            if i not in self._bases:
                self._bases[i] = curves(self.Z[i])
            smooth, fine = np.split(self._bases[i], [_SMOOTH - 1])
            if self._offer(smooth, R, chance) or self._offer(self._bases[i], R, chance):
                self._bent.append(i)
                self._factors.append(bend(self.Z[i]))
                self._offer(fine, R, 0.2)
                self.lines += [i] * (i not in self.lines)
        if len(self.terms) == before and len(rest) > 3:  # Many faint curves can add up.
            gains = scores(self.outside(bend(self.S[rest])), R).sum(axis=0)
            if chdtrc(len(rest), gains.max()) < _CHANCE:
                self._offer(bend(self.Z[rest]), R, _CHANCE)
        return len(self.terms) > before

    def _add_steps(self, R: Floats) -> bool:
        """A rule's threshold, such as an age of 65, leaves a peak in the residual's running sum."""
        before = len(self.terms)
        for i in self._bent:
            order = self.S[i].argsort()
            x, sums = self.S[i, order], R.take(order, axis=1).cumsum(axis=1)
            sizes = np.abs(sums[:, :-1]) * (np.diff(x) > 0) / np.sqrt(np.vecdot(R, R))[:, None]
            if sizes.max() > 0.45:  # Chance leaves about 0.35 beside a curve.
                cut = x[sizes.max(axis=0).argmax()]
                self._offer(np.heaviside(self.Z[[i]] - cut, 0.0), R, _CHANCE / 1000, factor=True)
        return len(self.terms) > before

    def _add_products(self, R: Floats) -> bool:
        before, lines = len(self.terms), self.lines
        if len(lines) > _FACTORS:  # Those that matter alone are the likeliest to matter together.
            lines = np.take(lines, self._ranks[lines].argsort()[:_FACTORS]).tolist()
        factors = [*(self.Z[i] for i in lines), *self._factors[:_FACTORS]]
        if len(factors) < 2:
            return False
        P = filled(np.array([factor[self.some] for factor in factors], np.float32))
        chi2, squares = np.zeros((len(P), len(P))), P * P
        plain = squares @ squares.T / self.m
        for r in (R / np.sqrt(np.vecdot(R, R) / self.m + 1e-300)[:, None]).astype(np.float32):
            spread = np.maximum((squares * (r * r)) @ squares.T, plain * self.m) + 1e-6
            chi2 = np.maximum(chi2, ((P * r) @ P.T) ** 2 / spread)
        a, b = np.triu_indices(len(P), 1)
        chance = 20 * _CHANCE / max(len(a), 10)
        hopeful = np.argsort(-chi2[a, b])[:_TRIALS]
        for k in hopeful[chdtrc(1, 2 * chi2[a, b][hopeful]) < chance].tolist():
            self._offer((factors[a[k]] * factors[b[k]])[None], R, chance, factor=True)
        return len(self.terms) > before

    def rank(self, targets: Floats) -> None:
        """Note which columns matter most to the targets, and which are numbers that can bend."""
        S, centred = self.S, targets - targets.mean(axis=1, keepdims=True)
        self._ranks = (-scores(S, centred).max(axis=1)).argsort().argsort()
        inner = (S.min(axis=1, keepdims=True) < S) & (S.max(axis=1, keepdims=True) > S) & (S != 0)
        self._numbers = inner.any(axis=1)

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


def explaining(F: Floats, R: Floats, chance: float) -> Floats | None:
    """An orthonormal basis of F, if it explains more of some residual than this `chance` would.

    It is then taken out of the residuals.
    """
    U = orthonormal(F)
    if not len(U) or chdtrc(len(U), scores(U, R).sum(axis=0).max()) * max(len(R) / 2, 1) > chance:
        return None
    R -= R @ U.T @ U
    return U


def scores(F: Floats, R: Floats) -> Floats:
    """The χ² of each row of F with each residual.

    The robust variance allows for uneven noise, and the plain one for events too rare to meet.
    """
    squares, noise = F * F, R * R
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


def _bends(S: Floats, R: Floats) -> Floats:
    """For each row of S, about the chance of so clear a bend or wave in some residual."""
    bent = bend(S)
    bent -= bent.mean(axis=1, keepdims=True)
    bins = (S / np.sqrt(S * S + 2) * (_BINS / 2 - 1e-6) + _BINS / 2).astype(np.intp)
    bins += _BINS * np.arange(len(S))[:, None]
    cells, size, waves = bins.ravel(), len(S) * _BINS, np.zeros(len(S))
    counts = np.bincount(cells, minlength=size)
    for r in R:
        sums = np.bincount(cells, np.tile(r, len(S)), size)
        chi2 = sums**2 / (counts * (r @ r / len(r)) + 1e-12)
        waves = np.maximum(waves, chi2.reshape(-1, _BINS).sum(axis=1))
    return np.asarray(np.minimum(chdtrc(1, scores(bent, R).max(axis=1)), chdtrc(_BINS - 2, waves)))
