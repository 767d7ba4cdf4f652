"""Generalised linear models for levels and for counts, with their evidence by Laplace's method."""

from typing import Any, NamedTuple

import numpy as np

from tearless.arrays import Floats
from tearless.dag.record import Shape
from tearless.mechanisms.predictors import Predictor
from tearless.scores.basis import FEW, Z
from tearless.scores.design import Design
from tearless.scores.newton import Mode, Outcome, posterior_mode
from tearless.scores.terms import best_scale
from tearless.scores.wide import wide_mode

SLOPE_VARIANCE = 2.0  # of the prior, on the scale of the link, for a standard deviation
_SCREEN = 0.5  # A block is fitted if its score test promises this share of its price.
MOST_COEFFICIENTS = 60  # of straight effects, for Newton's method and for curves beside them
_OVERHEAD = 1e5


class Glm(NamedTuple):
    """The regression of an outcome on some `terms` of a design, whose prior has this `variance`."""

    design: Design
    outcome: Outcome
    terms: list[int]
    variance: Floats
    mode: Mode
    price: float = 0.0  # of its curves and products

    @classmethod
    def straight(cls, design: Design, outcome: Outcome) -> "Glm":
        ends = zip(design.offsets, design.bases, strict=True)
        terms = [at + c for at, basis in ends for c in range(basis.straight)]
        variance = SLOPE_VARIANCE * design.prior.take(terms)
        if _is_wide(outcome, terms):
            mode = wide_mode(design, variance, outcome)
        else:
            mode = posterior_mode(design.lines, variance, outcome)
        return cls(design, outcome, terms, variance, mode)

    @property
    def cost(self) -> float:
        return self.mode.cost + self.price

    @property
    def mean(self) -> Floats:
        return self.mode.mean

    @property
    def work(self) -> float:
        return self.mode.work + _OVERHEAD

    def again(self, **changes: Any) -> "Glm":
        """Fitted anew, from where it stands. Terms may only be added."""
        new = self._replace(**changes)
        D = self.design.D[new.terms]
        return new._replace(mode=posterior_mode(D, new.variance, new.outcome, self.mode))

    def refined(self) -> "Glm":
        """A straight fit, or a better one with the curves and products that it points to."""
        if _is_wide(self.outcome, self.terms):
            return self
        design, R, weight = self.design, self.residuals(), self._weights()
        design.add_products(R)
        D, lines = design.D, np.concatenate([np.ones((1, design.n)), design.lines])
        weighted = lines * weight
        shared = D @ weighted.T
        slopes = np.linalg.solve(lines @ weighted.T + 1e-3 * np.eye(len(lines)), shared.T).T
        sizes = np.maximum((D * D) @ weight - np.vecdot(slopes, shared), 1e-9)
        squares = (D @ R.T - slopes @ (lines @ R.T)) ** 2

        terms, variances, price = list(self.terms), [self.variance], 0.0
        for block in design.blocks:
            # The smoothest curves stand in for the normal score.
            if block.straight or slice(Z, Z + 1) in block.functions:
                continue
            own = slice(block.first, block.last)
            size, prior = (np.repeat(v[own], len(R)) for v in (sizes, design.prior))
            scale, gain = best_scale(squares[own].ravel(), size, prior, 0.0, 0.0)
            if gain > _SCREEN * block.price:
                used = block.first + np.flatnonzero(scale * design.prior[own] * sizes[own] > 0.2)
                terms += used.tolist()
                variances.append(scale * design.prior[used])
                price += block.price
        if not price:
            return self
        fuller = self.again(terms=terms, variance=np.concatenate(variances), price=price)
        return fuller if fuller.cost < self.cost else self

    def residuals(self) -> Floats:
        """The likelihood's slope in each output."""
        (Y, S, outputs, dispersion, _), mean = self.outcome, self.mean
        return (Y - mean) / (1 + dispersion * mean) if len(Y) == 1 else S.T[:outputs] @ (Y - mean)

    def _weights(self) -> Floats:
        """Each row's mean information about the outputs."""
        (Y, S, outputs, dispersion, _), mean = self.outcome, self.mean
        if len(Y) == 1:
            return np.asarray(mean[0] / (1 + dispersion * mean[0]))
        S = S[:, :outputs]
        weight = (S * S).sum(axis=1) @ mean - np.square(S.T @ mean).sum(axis=0)
        return np.asarray(weight.clip(0) / outputs)

    def needs(self) -> Floats:
        """What each parent's terms gain, by Savage and Dickey's ratio. Products count for all."""
        design, B = self.design, self.mode.B
        spread = self.mode.variances
        gains = (B**2 / spread + np.log(spread / self.variance[:, None])).sum(axis=1)
        ends = [*design.offsets, design.size][1:]
        total = np.bincount(np.searchsorted(ends, self.terms, "right"), gains, len(ends) + 1)
        return np.asarray(total[:-1] + max(total[-1], 0))

    def predictor(self) -> Predictor:
        """Of the levels' logits, or of a count's log rate."""
        B, S = self._coefficients(), self.outcome.contrasts
        mean = S @ self.mode.intercepts + self.design.D.mean(axis=1) @ B
        return self.design.predictor(self.design.terms(B), mean)

    def shapes(self) -> tuple[Shape, ...]:
        return tuple(shape or "straight" for shape in self.design.shapes(self._coefficients()))

    def _coefficients(self) -> Floats:
        S = self.outcome.contrasts[:, : self.outcome.outputs]
        B = np.zeros((len(self.design.D), len(S)))
        B[self.terms] = self.mode.B @ S.T
        return B


def _is_wide(outcome: Outcome, terms: list[int]) -> bool:
    many = outcome.outputs * len(terms) > MOST_COEFFICIENTS
    return outcome.outputs >= FEW or (outcome.outputs > 1 and many)
