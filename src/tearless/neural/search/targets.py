"""What a small network predicts: a number with Gaussian noise, or a choice between two levels."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from tearless.arrays import Floats, Ints

Singles: TypeAlias = NDArray[np.float32]

FLOOR = 1e-6  # the least noise variance of a standardised column
LOGIT = 3.0  # log odds per unit of output, so that one prior suits both kinds


class Misfit(NamedTuple):
    """The deviance of an output f, and what linearises it: Σ (r - slope·Δf)²."""

    deviance: float
    r: Singles
    slope: Singles


class Number(NamedTuple):
    y: Singles  # standardised
    ones: Singles
    scale: float  # its standard deviation in the table
    variance: float | None = None  # of the noise, if that is known

    def misfit(self, f: Singles) -> Misfit:
        r = self.y - f
        return Misfit(float(r.dot(r)) + FLOOR * len(r), r, self.ones)

    def rate(self, f: Singles) -> Floats | float:
        """The derivative of the column's mean in f."""
        return self.scale


class Choice(NamedTuple):
    """Whether a row is at one level, `among` the rows that are at no commoner level."""

    y: Singles
    among: Singles
    variance: float = 1.0

    def misfit(self, f: Singles) -> Misfit:
        z = LOGIT * f
        p = expit(z)
        spread = np.sqrt(p * (1 - p) + 1e-6)
        deviance = 2 * float(self.among @ np.logaddexp(0, z * (1 - 2 * self.y)))
        return Misfit(deviance, self.among * (self.y - p) / spread, self.among * LOGIT * spread)

    def rate(self, f: Singles) -> Floats | float:
        """The derivative of the standardised indicator's mean in f."""
        p = expit(LOGIT * f.astype(np.float64))
        return self.among * LOGIT * p * (1 - p) / float(self.y.std())


Target: TypeAlias = Number | Choice


def choices(levels: Ints) -> list[Choice]:
    """A column of levels as a chain of choices, whose likelihoods multiply to its own."""
    values, first, counts = np.unique(levels, return_index=True, return_counts=True)
    chain, left = [], np.ones(len(levels), np.float32)
    for value in values[np.lexsort((first, -counts))][:-1]:
        chain.append(Choice((levels == value).astype(np.float32), left))
        left = left - chain[-1].y
    return chain
