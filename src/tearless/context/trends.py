"""The trends, seasons and shifts of level that a table's columns support.

A term is judged by what it adds to each column's own last values as a forecast. By that measure a
random walk has no trend, however far it drifts.
"""

from collections.abc import Iterator
from math import inf, log, sqrt
from typing import Literal, NamedTuple

import numpy as np
from numpy.fft import rfft

from tearless.arrays import Bools, Floats, Ints
from tearless.context.forecasts import NOISELESS, Forecasts
from tearless.context.projection import Projection
from tearless.context.timeline import wandering

_MOST_DEGREE, _MOST_TERMS, _MOST_COLUMNS = 12, 24, 32
_LONGEST_PROFILE, _MOST_TIMES, _LONGEST_GRID = 60, 200, 2**20  # steps
_DOUBT = 4.0  # Chance passes a test once in exp(4) times at most, and more seldom in a long series.
_SHORT = 300  # rows
_PATIENCE = 25.0  # what a term may lose in a short series, if the next one makes up for it
_WALK = 5.0  # what a walk gains by chance from a slow term, beyond the 1 that noise gains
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
    E = np.ascontiguousarray(known.rest(X).T)
    squares = np.vecdot(E, E)
    varies = squares > NOISELESS * np.einsum("ij,ij->j", X, X)
    if not varies.any() or np.ptp(t) < 2:
        return []
    E = E[varies] / np.sqrt(squares[varies, None] / len(t))
    search = _Search(E, known, t, linked, list(calendar(step)), trends)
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
    """E has a row for each column of the table: what the terms so far leave of it."""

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
        self.periods, self.terms = periods, list[Term]()
        self.times, self.span = len(np.unique(t)), float(np.ptp(t))
        self.forecasts = Forecasts(linked)

    def grow(self, least: float) -> float | None:
        """Add the term that gains most, if that is more than the `least`."""
        E, forecasts, taken = self.E, self.forecasts, self.known.Q.shape[1]
        errors = forecasts.errors(E)
        variances = np.vecdot(errors, errors) / forecasts.count + NOISELESS
        walks = wandering(E.T, forecasts.linked, taken)
        judged = min(_MOST_COLUMNS, max(forecasts.count // 5, 1))
        best, most = None, least
        for term, price in dict(self._candidates(errors)).items():
            if best and most > 0 and term.kind == best[0].kind == "trend":
                continue  # A higher degree can follow, if it pays by itself.
            F = self.known.new(term.columns(self.t))
            if not 0 < (k := F.shape[1]) <= len(F) // 4 - taken:
                continue
            some = (np.square(errors @ F).sum(axis=1) / variances).argsort()[-judged:]
            rest = E[some]
            rest -= rest @ F @ F.T
            # A walk follows any slow curve further than noise does.
            long = term.kind != "shift" and (4 + taken) * term.size > self.span
            usual = 1 + _WALK * (term.kind == "trend" or long) * walks[some]
            gain = self._gain(errors[some], forecasts.errors(rest), k, usual, price)
            if gain > most:
                best, most = (term, F), gain
        if best is None:
            return None
        term, F = best
        self.terms.append(term)
        self.known.Q = np.hstack([self.known.Q, F])
        E -= E @ F @ F.T
        if term.kind == "shift":  # Taken out of a walk, it leaves a jump.
            self.forecasts = Forecasts(forecasts.linked & (self.t != term.size))
        return most

    def _gain(self, before: Floats, after: Floats, k: int, usual: Floats, price: float) -> float:
        """By how much k more terms beat chance: in one column, or in all together.

        Chance gains the `usual` for each coefficient, and its tail is at most that of a χ².
        """
        n, q, width = self.forecasts.count, len(before), len(self.E)
        tail = _DOUBT * max(log(n / _SHORT) + 1.5, 1) + price / 2
        rows = n - k / 2 - self.forecasts.order - 1

        def chance(mean: Floats | float, tail: float) -> Floats:
            return np.asarray(mean + 2 * np.sqrt(mean * tail) + 2 * tail)

        old, new = (np.vecdot(R, R) / n + NOISELESS for R in (before, after))
        alone = (rows * np.log(old / new) - chance(k * usual, tail + log(width))).max()
        if n >= _SHORT:  # Then what no column shows alone is too weak to make a link.
            return float(alone)
        old, new = (
            np.linalg.slogdet(R @ R.T / n + NOISELESS * np.eye(q))[1] for R in (before, after)
        )
        # The columns that were left out did worse, and count as if chance had been theirs too.
        return float(
            max(alone, (rows - q / 2) * (old - new) - chance(k * usual.mean() * width, tail))
        )

    def _candidates(self, errors: Floats) -> Iterator[tuple[Term, float]]:
        """Each with the price of having looked for it."""
        n, steps = len(self.t), self.span + 1
        if self.trends:
            degree = int(max([0, *(term.size for term in self.terms if term.kind == "trend")]))
            most = min(_MOST_DEGREE, self.times - 1)
            for more in 1, 2, 4:
                yield Term("trend", min(degree + more, most)), 0.0
            if 4 * self.times <= n and self.times <= _MOST_TIMES:
                yield Term("times"), 0.0
            yield from ((shift, 2 * log(n)) for shift in self._shifts())
        seasons = [term.size for term in self.terms if term.kind in ("wave", "profile")]
        known = [period for period in self.periods if 1.5 * period <= steps] + seasons
        peaks = [period for period in self._peaks(errors, known) if 0 < 3 * period <= steps]
        for period in peaks + known:
            price = 0.0 if period in known else 2 * log(n)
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
            sums = self.E.take(order[:-1], axis=1).cumsum(axis=1)
            sums *= sums
            sums /= np.vecdot(self.E, self.E)[:, None]
            yield Term("shift", t[1 + (sums.max(axis=0) * open_ / k / (n - k)).argmax()])

    def _peaks(self, errors: Floats, known: list[float]) -> Iterator[float]:
        """The periods of the highest peaks in the spectra, as whole or known ones if near."""
        if (size := 2 ** int(np.log2(self.span + 1) + 2)) > _LONGEST_GRID:
            return
        t, n, q = self.t - self.t.min(), self.forecasts.count, len(errors)
        steps = np.rint(t).astype(np.int64)
        # In the errors, one column may stand out, or many may agree. A strong season is foretold
        # by the last values, so it shows only in the columns themselves.
        for R, cases, alone, together in (
            (errors, self.forecasts.cases, log(n * q) + 3, q + 2 * sqrt(q * log(n)) + log(n)),
            (self.E, slice(None), max(n / 10, 4), inf),
        ):
            power = _spectra(R, steps, size)
            power[:, : int(3 * size / (self.span + 1))] = 0
            k = np.einsum("ij,ij->j", power, power).argmax()
            j = power[:, k].argmax()
            if power[j, k] > alone or power[:, k].sum() > together:
                frequency, error = _sharpened(R[j, cases], t[cases], float(k) / size, 1 / size)
                near = [p / h for p in known for h in range(1, 7)] + [float(round(1 / frequency))]
                yield next((p for p in near if abs(1 / p - frequency) < error), 1 / frequency)


def _spectra(R: Floats, steps: Ints, size: int) -> Floats:
    """The periodogram of each row, on a grid of this size. For white noise its mean is 1."""
    grid = np.zeros((len(R), size), np.float32)
    for row, x in zip(grid, R, strict=True):
        row[: steps.max() + 1] = np.bincount(steps, x) * sqrt(size / (x @ x + 1e-300))
    waves = rfft(grid, norm="ortho")  # Only with a norm does NumPy keep to single precision.
    return np.asarray(waves.real**2 + waves.imag**2)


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
