"""The logistic and Poisson likelihoods, whose loss is A(η) - yη."""

import numpy as np

from tearless.arrays import Floats

MAX_EXPONENT = 300.0


def response(eta: Floats, loss: str) -> tuple[Floats, Floats, Floats]:
    """A at the linear predictor, then its first two derivatives: the mean and the variance of y."""
    if loss == "poisson":
        rate = np.exp(np.minimum(eta, MAX_EXPONENT))
        return rate, rate, rate
    odds = np.exp(-np.abs(eta))
    likelier = 1 / (1 + odds)
    rarer = odds * likelier
    A = np.maximum(eta, 0) - np.log(likelier)
    return A, np.where(eta > 0, likelier, rarer), rarer * likelier
