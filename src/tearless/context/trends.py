"""The trends, seasons and shifts of level that a table's columns support.

A term is judged by what it adds to each column's own last values as a forecast. By that measure a
random walk has no trend, however far it drifts.
"""

from collections.abc import Iterator
from math import log, sqrt
from typing import Literal, NamedTuple

import numpy as np

from tearless.arrays import Bools, Floats
from tearless.context.projection import Projection
from tearless.context.timeline import depths, wandering

_ORDER = 3  # of each column's autoregression
_MOST_DEGREE, _MOST_TERMS, _MOST_COLUMNS = 12, 24, 32
_LONGEST_PROFILE, _MOST_TIMES, _LONGEST_GRID = 60, 200, 2**20  # steps
_DOUBT = 4.0  # Chance passes a test once in exp(4) times at most, and more seldom in a long series.
_SHORT, _PATIENCE = 300, 25.0
_WALK = 5.0
_NOISELESS = 1e-9  # of a column's variance
_CALENDAR = {"a day": 86400.0, "a week": 7 * 86400.0, "a year": 365.2425 * 86400}


class Term(NamedTuple):
    """`size` is a trend's degree, a season's period, or the time of a shift."""

    # A profile is a season of any shape, and a swell one that grows. "times" are a panel's.
    kind: Literal["trend", "wave", "profile", "swell", "shift", "times"]
    size: float = 0.0

    def columns(self, t: Floats, lags: int = 0) -> Floats:
        """They also span the term's values up to `lags` steps before."""
        u = 2 * (t - t.min()) / (np.ptp(t) or 1.0) - 1
        if self.kind == "trend":
            return np.polynomial.legendre.legvander(u, int(self.size))[:, 1:]
        if self.kind == "shift":
            return np.asarray(t[:, None] >= self.size + np.arange(lags + 1), float)
        if self.kind == "times":
            return np.asarray(t[:, None] == np.unique(t)[1:], float)
        if self.kind == "profile":
            return np.asarray(np.rint(t)[:, None] % self.size == np.arange(1, self.size), float)
        angle = 2 * np.pi / self.size * t
        wave = np.column_stack([np.cos(angle), np.sin(angle).round(9)])
        return wave if self.kind == "wave" else np.hstack([wave, wave * u[:, None]])


def calendar(step: float) -> dict[float, str]:
    """The calendar's periods, in steps of so many seconds. A month counts as one step."""
    periods = {}
    for name, seconds in _CALENDAR.items() if step else ():
        period = seconds / step
        periods[float(round(period)) if 1.5 < period < 20 else period] = name
    return {period: name for period, name in periods.items() if period >= 2}


def find_terms(
    X: Floats, known: Projection, t: Floats, linked: Bools, step: float, trends: bool
) -> list[Term]:
    """Add terms to what is `known` while one pays. Without `trends`, only seasons are tried."""
    E = known.rest(X)
    E = E[:, np.vecdot(E.T, E.T) > 1e-9 * X.var(axis=0) * len(X)]
    if not E.size or np.ptp(t) < 2:
        return []
    search = _Search(E / E.std(axis=0), known, t, linked, list(calendar(step)), trends)
    kept, Q, debt = 0, known.Q, 0.0
    while len(search.terms) < min(_MOST_TERMS, kept + 2):
        # In a short series a trend can hide a season and the season the trend, so one may wait.
        if (gain := search.grow(-_PATIENCE * (len(t) < _SHORT))) is None:
            break
        if (debt := debt - gain) < 0:
            kept, Q, debt = len(search.terms), known.Q, 0.0
    known.Q = Q
    return search.terms[:kept]


class _Search:
    def __init__(
        self,
        E: Floats,
        known: Projection,
        t: Floats,
        linked: Bools,
        periods: list[float],
        trends: bool,
    ) -> None:
        self.E, self.known, self.t, self.trends = E, known, t, trends
        self.periods, self.terms, self.times = periods, list[Term](), len(np.unique(t))
        self._link(linked)

    def _link(self, linked: Bools) -> None:
        self.linked, depth = linked, depths(linked)
        order = min(_ORDER, int(np.median(depth)), len(linked) // 15)
        self.windows = np.flatnonzero(depth >= order) - np.arange(order, -1, -1)[:, None]

    def grow(self, least: float) -> float | None:
        """Add the term that gains most, if that is more than the `least`."""
        n, E = len(self.t), self.E
        errors = self._errors(E)
        surprises = errors / np.sqrt(np.vecdot(errors.T, errors.T) / len(errors) + _NOISELESS)
        best, most = None, least
        walks = wandering(E, self.linked, self.known.Q.shape[1])
        for term, search in dict(self._candidates(surprises)).items():
            if best and most > 0 and term.kind == best[0].kind == "trend":
                continue  # A higher degree can follow, if it pays by itself.
            F = self.known.new(term.columns(self.t))
            if not 0 < (k := F.shape[1]) <= n // 4 - self.known.Q.shape[1]:
                continue
            promise = np.square(F[self.windows[-1]].T @ surprises).sum(axis=0)
            some = promise.argsort()[-min(_MOST_COLUMNS, max(len(errors) // 5, 1)) :]
            rest = E[:, some] - F @ (F.T @ E[:, some])
            # A walk follows any slow curve further than noise does.
            long = term.kind != "shift" and (4 + self.known.Q.shape[1]) * term.size > np.ptp(self.t)
            slow = term.kind == "trend" or long
            usual = 1 + _WALK * slow * walks[some]
            gain = self._gain(errors[:, some], self._errors(rest), k, usual, search)
            if gain > most:
                best, most = (term, F), gain
        if best is None:
            return None
        self.terms.append(best[0])
        self.known.Q = np.hstack([self.known.Q, best[1]])
        self.E = E - best[1] @ (best[1].T @ E)
        if best[0].kind == "shift":  # Taken out of a walk, it leaves a jump.
            self._link(self.linked & (self.t != best[0].size))
        return most

    def _gain(self, before: Floats, after: Floats, k: int, usual: Floats, search: float) -> float:
        """By how much k more terms beat chance: in one column, or in all together.

        Chance gains the `usual` for each coefficient, and its tail is at most that of a χ².
        """
        (n, q), tail = before.shape, _DOUBT * max(log(len(before) / _SHORT) + 1.5, 1) + search / 2
        old, new = (R.T @ R / n + _NOISELESS * np.eye(q) for R in (before, after))
        alone = np.log(old.diagonal() / new.diagonal())
        # In a long series, what no column shows alone is too weak to make a link.
        together = np.linalg.slogdet(old)[1] - np.linalg.slogdet(new)[1] if n < _SHORT else 0.0
        rows, width = n - k / 2 - len(self.windows), self.E.shape[1]

        def chance(mean: Floats | float, tail: float) -> Floats:
            return np.asarray(mean + 2 * np.sqrt(mean * tail) + 2 * tail)

        # The columns that were left out did worse, and count as if chance had been theirs too.
        jointly = (rows - q / 2) * together - chance(k * usual.mean() * width, tail)
        return float(max((rows * alone - chance(k * usual, tail + log(width))).max(), jointly))

    def _errors(self, E: Floats) -> Floats:
        """Of the forecasts of each column from its own last values."""
        W = np.ascontiguousarray(E.T).take(self.windows, axis=1)
        G = W @ W.swapaxes(1, 2) / W.shape[2]
        K = np.linalg.inv(G + _NOISELESS * np.eye(len(self.windows)))
        return np.asarray((K[:, -1:] @ W)[:, 0].T / K[:, -1, -1])

    def _candidates(self, surprises: Floats) -> Iterator[tuple[Term, float]]:
        """Each with the price of having looked for it."""
        n, span = len(self.t), float(np.ptp(self.t)) + 1
        if self.trends:
            degree = int(max([0, *(term.size for term in self.terms if term.kind == "trend")]))
            most = min(_MOST_DEGREE, self.times - 1)
            for more in 1, 2, 4:
                yield Term("trend", min(degree + more, most)), 0.0
            if 4 * self.times <= n and self.times <= _MOST_TIMES:
                yield Term("times"), 0.0
            yield from ((shift, 2 * log(n)) for shift in self._shifts())
        seasons = [term.size for term in self.terms if term.kind in ("wave", "profile")]
        given = [period for period in self.periods if 1.5 * period <= span]
        peaks = [
            period for period in self._peaks(surprises, given + seasons) if 0 < 3 * period <= span
        ]
        for period in peaks + given + seasons:
            price = 0.0 if period in given + seasons else 2 * log(n)
            yield Term("wave", period), price
            if period % 1 == 0 and 3 < period <= _LONGEST_PROFILE:
                yield Term("profile", period), price
            if period in seasons:
                yield Term("swell", period), 0.0

    def _shifts(self) -> Iterator[Term]:
        """Where a column's mean differs most between before and after."""
        order, n = self.t.argsort(kind="stable"), len(self.t)
        t, k = self.t[order], np.arange(1, n)
        open_ = (np.diff(t) > 0) & (np.minimum(k, n - k) >= max(8, n // 50))
        if open_.any():
            sums = np.square(self.E[order].cumsum(axis=0)[:-1]) / np.vecdot(self.E.T, self.E.T)
            yield Term("shift", t[1 + (sums.max(axis=1) * open_ / k / (n - k)).argmax()])

    def _peaks(self, surprises: Floats, known: list[float]) -> Iterator[float]:
        """The periods of the highest peaks in the spectra, as whole or known ones if near."""
        t = self.t - self.t.min()
        if (size := 2 ** int(np.log2(t.max() + 1) + 2)) > _LONGEST_GRID:
            return
        n, q = surprises.shape
        # A strong season is foretold by the last values, so it shows only in the columns.
        for R, times in (surprises, t[self.windows[-1]]), (self.E, t):
            steps = np.rint(times).astype(np.int64)
            grid = np.array([np.bincount(steps, x) for x in R.T], np.float32)
            power = np.abs(np.fft.rfft(grid, size)) ** 2 / np.vecdot(R.T, R.T).clip(1e-300)[:, None]
            power[:, : int(3 * size / (t.max() + 1))] = 0
            k = np.einsum("ij,ij->j", power, power).argmax()
            j = power[:, k].argmax()
            # One column may stand out, or many may agree.
            clear = power[j, k] > log(n * q) + 3 or power[:, k].sum() > q + 2 * sqrt(
                q * log(n)
            ) + log(n)
            if not (clear if R is surprises else power[j, k] > max(n / 10, 4)):
                continue
            frequency, error = _sharpened(R[:, j], times, float(k) / size, 1 / size)
            near = [p / h for p in known for h in range(1, 7)] + [float(round(1 / frequency))]
            yield next((1.0 * p for p in near if abs(1 / p - frequency) < error), 1 / frequency)


def _sharpened(x: Floats, t: Floats, frequency: float, width: float) -> tuple[float, float]:
    """The frequency nearby whose wave fits x best, and how far off that may be."""

    for _ in range(3):
        angles = 2 * np.pi * (frequency + width * np.arange(-1, 2))[:, None] * t
        B = np.stack([np.ones(angles.shape), np.cos(angles), np.sin(angles)], axis=1)
        sums = B @ x
        slopes = np.linalg.solve(B @ B.swapaxes(1, 2) + 1e-6 * np.eye(3), sums[..., None])
        low, fit, high = np.vecdot(sums, slopes[..., 0]).tolist()
        move = (high - low) / max(4 * fit - 2 * low - 2 * high, 1e-9)
        frequency += width * float(np.clip(move, -1, 1))
        width /= 4
    noise = max(float(x @ x) - fit, 0) / len(x) / max(fit, 1e-300)
    return min(float(frequency), 0.5), float((2.2 * sqrt(noise) + 0.03) / np.ptp(t))
