"""An effect from rows: one weighted regression of the outcome on the cause and on features.

Where the cause has levels, the weights are inverse propensities. The regression's mean contrast is
then right if either it or the propensities are (Robins et al., 2007). Every contrast is linear in
the outcome, so each row's influence on it is known, and its variance follows from those alone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.mechanisms.predictors import locate
from tearless.questions.features import (
    Features,
    basis_of,
    explaining,
    filled,
    orthonormal,
    scores,
    stacked,
    standardise,
)
from tearless.questions.gaps import completions
from tearless.questions.inference import Spread, pooled, spread
from tearless.questions.propensity import Propensity, logit
from tearless.scores.basis import Basis
from tearless.table.panels import block_rows

POOR_OVERLAP = 0.05  # the share of rows without a like, beyond which the user is told
_FEWEST = 2  # rows of an arm
_ROUNDS, _TRIALS, _CHANCE = 10, 12, 0.01
_EXACT = 1e-6  # of the cause's variance
_LEVERAGE_WORK = 3e9
_STEP = 0.02  # standard deviations, over which a curve's slope is taken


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


class Estimate(NamedTuple):
    """Arrays are contrasts x outcomes."""

    difference: Spread
    log_ratio: Spread | None
    strength: Floats  # Cohen's f: the estimate over the bias of the strongest hidden confounder
    thin: Floats  # for each arm, the share of the rows that have next to no like in it
    lines: list[int]  # the rows of Z that were adjusted for
    curved: bool  # whether the effect differs along the cause
    draws: int


def estimate(study: Study) -> Estimate:
    study = _of_known_cause(study)
    Y = study.Y.copy()
    centre, unit = standardise(Y)
    unit[np.isinf(unit)] = 1.0
    design, propensity, fits = _Design(study, Y), None, list[tuple[Spread, Spread, Floats]]()
    thin, target = np.zeros(study.arms), study.weights
    if study.among is not None:
        target = target * (design.arm == study.among)
    kept = np.ones(len(target), bool)
    for B, T, M in design.completions():
        weights = study.weights
        if study.arms:
            propensity = propensity or Propensity.of(B, design.arm, weights, None)
            balance = propensity.balance(B, design.arm, weights, study.among)
            if not fits:
                thin = balance.thin @ target / target.sum()
                # Between two arms, the rows that only one of them has are left out.
                if study.arms == 2 and thin.sum() > POOR_OVERLAP:
                    kept = ~(balance.thin[0] | balance.thin[1])
                    if np.bincount(design.arm[kept & design.seen], minlength=2).min() < _FEWEST:
                        raise Unidentified
            weights = weights * balance.weights * kept
        fits.append(_Regression(design, B, T, M, weights, target * kept).contrasts(centre / unit))
    difference, log_ratio, strength = zip(*fits, strict=True)
    return Estimate(
        pooled(difference).times(unit),
        pooled(log_ratio) if study.risk else None,
        np.mean(strength, axis=0),
        thin,
        design.features.lines,
        bool(len(design.U)),
        len(fits),
    )


def _of_known_cause(study: Study) -> Study:
    """Without the rows that lack the cause. If the outcome foretells that, the rest make up."""
    known = ~np.isnan(study.x)
    if known.all():
        return study
    clues = np.vstack([study.Y, study.Z[study.first]])
    standardise(clues)
    clues = np.tanh(clues / 2) * 2  # A wild value must not make a wild weight.
    weights, misses = study.weights, known - known.mean()
    if scores(filled(clues), misses[None]).max() > 8 + 2 * np.log(len(clues)):
        beta = logit(clues, 1.0 * known, weights)
        weights = weights * (1 + np.exp(-beta[0] - beta[1:] @ clues)).clip(max=5 / known.mean())
    parts = {name: getattr(study, name).compress(known, axis=-1) for name in ("x", "Y", "Z")}
    return Study(**(vars(study) | parts | {"weights": weights[known] / weights[known].mean()}))


class _Design:
    """The regression's terms: the features B, the cause's own A and U, and A times some of B.

    A is the cause as a line, or the indicators of its later arms. U are its curves.
    """

    def __init__(self, study: Study, Y: Floats) -> None:
        self.study, self.Y, x = study, Y, study.x
        self.seen = ~np.isnan(Y[0])
        self.arm = x.astype(np.int64) if study.arms else np.zeros(0, np.int64)
        self.A = 1.0 * (x == np.arange(1, study.arms)[:, None]) if study.arms else x[None].copy()
        self.centre, self.unit = standardise(self.A)
        usable = np.flatnonzero(self.seen)
        self.features = features = Features(study.Z, study.first, usable, np.vstack([Y, self.A]))
        self.U = self.A[:0]
        self.basis: Basis | None = None
        self.modifiers = [features.Z[i] for i in study.fixed]  # the terms that A is multiplied by
        self._guess: Propensity | None = None
        if study.contrasts and not study.arms:
            self._bend(None)
        A, Y = self.A[:, features.some], Y[:, features.some]
        for left in range(0 if study.straight else _ROUNDS, 0, -1):
            R = self._residuals(A, Y)
            # A confounder's curve that is still missing would pass for one of the cause's.
            if not ((left > 2 and features.grow(R)) or self._grow(R[: len(Y)])):
                break
        if np.vecdot(rest := features.outside(A), rest).min() < _EXACT * features.m:
            raise Unidentified

    def completions(self) -> Iterator[tuple[Floats, Floats, Floats]]:
        """For each completion of the missing cells: B, the terms with the cause, and modifiers."""
        B, n = self.features.matrix(), len(self.seen)
        M = stacked(self.modifiers, n)
        T = self._with_cause(M, slice(None))
        if not np.isnan(B.sum()):
            yield B, T, M
            return
        at = [next(k for k, row in enumerate(B) if _same(row, m)) for m in M]
        for V in completions(np.vstack([B, T, self.Y])):
            yield V[: len(B)], V[len(B) : len(B) + len(T)], V[at]

    def change(self, contrast: tuple[float, float] | None) -> tuple[Floats, Floats]:
        """What a contrast adds to A, and to U in each row."""
        x, arms = self.study.x, np.arange(1, self.study.arms)
        if contrast is None:
            step = _STEP * self.unit[0]
            low, high = (x - step).clip(x.min()), (x + step).clip(max=x.max())
            return 1 / self.unit, (self.curves(high) - self.curves(low)) / (high - low)
        if len(arms):
            return (1.0 * (arms == contrast[0]) - (arms == contrast[1])) / self.unit, self.U
        ends = self.curves(np.array(contrast))
        return (contrast[0] - contrast[1]) / self.unit, ends[:, :1] - ends[:, 1:]

    def at(self, value: float) -> tuple[Floats, Floats]:
        """A and U at one arm or number."""
        if self.study.arms:
            return ((np.arange(1, self.study.arms) == value) - self.centre) / self.unit, self.U
        return (value - self.centre) / self.unit, self.curves(np.array([value]))

    def curves(self, x: Floats) -> Floats:
        if self.basis is None:
            return np.empty((0, len(x)))
        values, (at, along) = self.basis.values.T[1 : 1 + len(self.U)], locate(self.basis.knots, x)
        return np.asarray(values[:, at] + along * np.diff(values)[:, at])

    def _with_cause(self, M: Floats, cases: Ints | slice) -> Floats:
        A = self.A[:, cases]
        return np.vstack([A, self.U[:, cases], (A[:, None] * M).reshape(-1, A.shape[1])])

    def _residuals(self, A: Floats, Y: Floats) -> Floats:
        """Of the outcome and then of the cause, on the cases that the terms are chosen on."""
        features, some = self.features, self.features.some
        M = filled(stacked((m[some] for m in self.modifiers), len(some)))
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
        terms, A = [*(features.Z[i] for i in features.lines), *features.terms], self.A[:, some]
        if not terms:
            return grown
        S = np.vstack(
            [features.S[features.lines], filled(stacked(features.terms, len(self.seen))[:, some])]
        )
        chi2 = np.sum([scores(S, R * a) for a in A], axis=0).max(axis=1)
        for k in np.argsort(-chi2)[:_TRIALS].tolist():
            if chi2[k] < len(A) + 2 or (len(self.modifiers) + 2) * len(A) * 20 > len(some):
                break
            if self._admit(A * S[k], R, 20 * _CHANCE / max(len(S), 4)):
                self.modifiers.append(terms[k])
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


def _same(a: Floats, b: Floats) -> bool:
    return np.array_equal(a[:64], b[:64], True) and np.array_equal(a, b, True)


class _Regression:
    """Its contrasts are means over the rows, by the `target` weights."""

    def __init__(
        self, design: _Design, B: Floats, T: Floats, M: Floats, weights: Floats, target: Floats
    ) -> None:
        study, n = design.study, len(weights)
        self.design, self.M, self.q = design, M.copy(), len(B) + 1
        self.F = F = np.vstack([np.ones(n), B, T])
        self.weights = weights = weights * design.seen
        Y, G, step = np.nan_to_num(design.Y), np.zeros((len(F), len(F))), block_rows(len(F))
        for top in range(0, n, step):
            part = F[:, top : top + step] * np.sqrt(weights[top : top + step])
            G += part @ part.T
        # Copies among the features do no harm, and a modifier needs both arms only to be precise.
        ridge = np.full(len(F), 1e-10 * n)
        ridge[len(F) - len(M) * len(design.A) :] = 0.01
        self.inverse = np.linalg.inv(G + np.diag(ridge))
        self.beta = self.inverse @ (F @ (Y * weights).T)
        self.residuals = (Y - self.beta.T @ F) * (weights > 0)
        used = np.count_nonzero(weights)
        mean = min(float((self.inverse * G).sum()) / used, 0.9)
        exact = n * len(F) ** 2 < _LEVERAGE_WORK
        h = weights * np.einsum("ij,ij->j", self.inverse @ F, F) if exact else mean
        # A residual is smaller than its noise, and most so where the row has leverage.
        self.noise = self.residuals * (1 - mean) ** 0.5 / (1 - np.minimum(h, 0.9))
        self.freedom = max(used * (1 - mean), 1)
        self.target = target / target.sum()
        for k, (i, value) in enumerate(study.fixed.items()):
            self.M[k] = (value - design.features.centre[i]) / design.features.unit[i]

    def contrasts(self, offset: Floats) -> tuple[Spread, Spread, Floats]:
        """The outcome is standardised, and 0 is at minus this `offset`."""
        design, study, found = self.design, self.design.study, []
        for contrast in study.contrasts or (None,):
            value, influence, alpha = self._mean(*design.change(contrast), level=False)
            floor = self._floor(alpha, offset) if study.risk else 0.0
            reach = np.sqrt(np.vecdot(self.residuals, self.residuals) * (alpha @ alpha))
            difference = spread(value, influence, self.freedom, study.memory, floor)
            ratio = self._ratio(contrast, value, influence, offset) if study.risk else difference
            found.append((difference, ratio, np.abs(value) / (reach + 1e-300)))
        difference_, ratio_, strength = zip(*found, strict=True)
        return Spread(*np.stack(difference_, 1)), Spread(*np.stack(ratio_, 1)), np.array(strength)

    def _mean(self, a: Floats, U: Floats, level: bool) -> tuple[Floats, Floats, Floats]:
        """The mean over the rows of the fit at these values of A and U, or of its change by them.

        Also each row's influence on it, and the weight that it gives each outcome.
        """
        n, q = len(self.weights), self.q
        own = np.vstack([np.tile(a[:, None], n), np.broadcast_to(U, (len(U), n))])
        slopes = np.tensordot(a, self.beta[q + len(own) :].reshape(len(a), -1, len(self.noise)), 1)
        each = self.beta[q : q + len(own)].T @ own + slopes.T @ self.M
        c = np.concatenate(
            [np.zeros(q), own @ self.target, np.outer(a, self.M @ self.target).ravel()]
        )
        if level:
            each, c[:q] = each + self.beta[:q].T @ self.F[:q], self.F[:q] @ self.target
        value, alpha = each @ self.target, self.inverse @ c @ self.F * self.weights
        return value, alpha * self.noise + (each - value[:, None]) * self.target, alpha

    def _floor(self, alpha: Floats, offset: Floats) -> Floats:
        """The variance of two events in the smaller group, which may well have had none."""
        sides = alpha.clip(0), -alpha.clip(max=0)
        one = max(side @ side / side.sum() for side in sides)
        return np.asarray(2 * (one * (offset + 1 / offset.clip(1e-9))) ** 2)

    def _ratio(
        self, contrast: tuple[float, float] | None, change: Floats, moved: Floats, offset: Floats
    ) -> Spread:
        """The log of the risk ratio. For a slope it is the slope of the log of the mean risk."""
        with np.errstate(divide="ignore", invalid="ignore"):
            if contrast is None:
                own = np.nan_to_num(self.design.Y) / self.design.seen.sum()
                value = change / offset
                influence = (moved - value[:, None] * own) / offset[:, None]
            else:
                base, own, _ = self._mean(*self.design.at(contrast[1]), level=True)
                base, risk = base + offset, base + offset + change
                value = np.where(
                    np.minimum(base, risk) > 1e-6 * offset, np.log(risk / base), np.nan
                )
                influence = (own + moved) / risk[:, None] - own / base[:, None]
            return spread(value, influence, self.freedom, self.design.study.memory)
