"""The terms of an effect's regression, as the rows choose them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.mechanisms.predictors import locate
from tearless.questions.context import Setting
from tearless.questions.features import (
    Features,
    basis_of,
    explaining,
    orthonormal,
    scores,
    standardise,
)
from tearless.questions.gaps import completions
from tearless.questions.propensity import Propensity
from tearless.scores.basis import Basis

_ROUNDS, _TRIALS, _CHANCE = 10, 12, 0.01
_EXACT = 1e-6  # of the cause's variance


class Unidentified(Exception):
    """The features leave nothing of the cause."""


@dataclass(frozen=True)
class Study:
    """What an effect is estimated from. Arrays have a column for each case."""

    x: Floats  # the cause's number, or its arm, counted from 0. NaN is missing, here and below.
    Y: Floats  # the outcome, or the indicators of its levels
    Z: Floats  # the encoded columns to adjust for. They are standardised in place.
    first: Bools  # which of them enter if they are too many
    weights: Floats
    arms: int = 0  # or 0 for a number
    # Each is (level, reference), as arms or as numbers. With none, it is a number's mean slope.
    contrasts: Sequence[tuple[float, float]] = ()
    among: int | None = None  # the arm whose rows the effect is for, rather than all
    fixed: dict[int, float] = field(default_factory=dict)  # the effect is at these values of Z
    risk: bool = False  # whether Y holds indicators
    straight: bool = False
    memory: int = 0  # cases, over which their influences may be correlated
    setting: Setting | None = None


class Design:
    """The regression's terms: the features B, the cause's own A and U, and A times some of B.

    A is the cause as a line, or the indicators of its later arms. U are its curves.
    """

    def __init__(self, study: Study, Y: Floats) -> None:
        self.study, self.Y, x = study, Y, study.x
        self.seen = ~np.isnan(Y[0])
        self.arm = x.astype(np.int64) if study.arms else np.zeros(0, np.int64)
        self.A = 1.0 * (x == np.arange(1, study.arms)[:, None]) if study.arms else x[None].copy()
        self.centre, self.unit = standardise(self.A)
        usable, targets = np.flatnonzero(self.seen), np.vstack([Y, self.A])
        known = (study.setting.terms, study.setting.within(x)) if study.setting else ()
        self.features = features = Features(study.Z, study.first, usable, targets, *known)
        self.U = self.A[:0]
        self.basis: Basis | None = None
        features.lines += [i for i in study.fixed if i not in features.lines]
        self.modifiers = list(study.fixed)  # the terms that A is multiplied by, by their numbers
        self._guess: Propensity | None = None
        if study.contrasts and not study.arms:
            self._bend(None)
        A, Y = self.A[:, features.some], Y[:, features.some]
        for left in range(0 if study.straight else _ROUNDS, 0, -1):
            R = self._residuals(A, Y)
            # A confounder's curve that is still missing would pass for one of the cause's.
            if not ((left > 2 and features.grow(R)) or self._grow(R[: len(Y)])):
                break
        # A curve's own slopes are noisy. The line through it averages them, with positive weights.
        self.curved, self.U = bool(len(self.U)), self.U if study.contrasts else self.U[:0]
        if np.vecdot(rest := features.outside(A), rest).min() < _EXACT * features.m:
            raise Unidentified

    def completions(self) -> Iterator[tuple[Floats, Floats, Floats]]:
        """For each completion of the missing cells: B, the terms with the cause, and modifiers."""
        B, numbers = self.features.matrix(), self.features.numbers()
        at = [numbers.index(k) for k in self.modifiers]
        T = self._with_cause(B[at], slice(None))
        if not np.isnan(B.sum()):
            yield B, T, B[at]
            return
        for V in completions(np.vstack([B, T, self.Y])):
            yield V[: len(B)], V[len(B) : len(B) + len(T)], V[at]

    def at(self, value: float) -> Floats:
        """A and then U, at one arm or number."""
        if self.study.arms:
            return np.asarray(((np.arange(1, self.study.arms) == value) - self.centre) / self.unit)
        line = (value - self.centre) / self.unit
        if self.basis is None or not len(self.U):
            return line
        (at,), (along,) = locate(self.basis.knots, np.array([value]))
        low, high = self.basis.values[at : at + 2, 1 : 1 + len(self.U)]
        return np.append(line, low + along * (high - low))

    def _with_cause(self, M: Floats, cases: Ints | slice) -> Floats:
        A = self.A[:, cases]
        return np.vstack([A, self.U[:, cases], (A[:, None] * M).reshape(-1, A.shape[1])])

    def _residuals(self, A: Floats, Y: Floats) -> Floats:
        """Of the outcome and then of the cause, on the cases that the terms are chosen on."""
        features, some = self.features, self.features.some
        M = features.screened(self.modifiers)
        self._Q = orthonormal(features.outside(self._with_cause(M, some)))
        rest, RA = features.outside(Y), features.outside(A)
        if self.study.arms and np.bincount(arm := self.arm[some], minlength=len(A) + 1).all():
            B = features.Q[1:] * features.m**0.5
            self._guess = Propensity.of(B, arm, np.ones(len(arm)), self._guess)
            RA = features.outside(
                (arm == np.arange(1, len(A) + 1)[:, None]) - self._guess.chances(B)[1:]
            )
        return np.vstack([rest - rest @ self._Q.T @ self._Q, RA])

    def _grow(self, R: Floats) -> bool:
        """Let the effect differ along the cause and between rows, where the residuals ask it."""
        features, some = self.features, self.features.some
        grown = not self.study.arms and self._bend(R)
        numbers, A = features.numbers(), self.A[:, some]
        S = features.screened(numbers)
        chi2 = np.sum([scores(S, R * a) for a in A], axis=0).max(axis=1)
        for k in np.argsort(-chi2)[:_TRIALS].tolist():
            if chi2[k] < len(A) + 2 or (len(self.modifiers) + 2) * len(A) * 20 > len(some):
                break
            if self._admit(A * S[k], R, 20 * _CHANCE / max(len(S), 4)):
                self.modifiers.append(numbers[k])
                grown = True
        return grown

    def _bend(self, R: Floats | None) -> bool:
        """Give the cause its smooth curves if the residuals R ask it, or if there are none."""
        self.basis, before = self.basis or basis_of(self.study.x), len(self.U)
        rows, some = self.basis.rows[1 : len(self.seen) // 20 + 1], self.features.some
        for size, chance in (5, _CHANCE), (len(rows), 10 * _CHANCE if before else _CHANCE):
            new = rows[len(self.U) : size, some]
            if size == 5 if R is None else len(new) and self._admit(new, R, chance):
                self.U = rows[:size]
        return len(self.U) > before

    def _admit(self, F: Floats, R: Floats, chance: float) -> bool:
        F = self.features.outside(F)
        if (U := explaining(F - F @ self._Q.T @ self._Q, R, chance)) is not None:
            self._Q = np.vstack([self._Q, U])
        return U is not None
