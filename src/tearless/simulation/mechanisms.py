"""How a column follows from its parents P (n x k), their weights w, and noise."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from tearless.arrays import Floats
from tearless.families import response
from tearless.options.simulating import SimulationOptions

_HIDDEN_UNITS = 100
_FOURIER_FEATURES = 256
_MAX_LOG_RATE = 4.0

# At scale 1. Exponential and Gumbel noise are not centred, as in Zheng et al. (2018).
NOISES: dict[str, Callable[[Generator, int], Floats]] = {
    "gaussian": lambda rng, n: rng.standard_normal(n),
    "exponential": lambda rng, n: rng.standard_exponential(n),
    "gumbel": lambda rng, n: rng.gumbel(size=n),
    "uniform": lambda rng, n: rng.uniform(-1, 1, n),
}


def signed(low: float, high: float, shape: int | tuple[int, ...], rng: Generator) -> Floats:
    """Sizes uniform from `low` to `high`, each with a random sign."""
    sizes = rng.uniform(low, high, shape)
    return np.where(rng.choice(2, shape), sizes, -sizes)


def curve(P: Floats, options: SimulationOptions, rng: Generator) -> Floats:
    """A random nonlinear function of the parents, as in Zheng et al. (2020)."""
    k, sizes = P.shape[1], (options.min_weight, options.max_weight)
    match options.mechanism:
        case "mlp":
            hidden = (1 + np.tanh(P @ signed(*sizes, (k, _HIDDEN_UNITS), rng) / 2)) / 2  # sigmoids
            return hidden @ signed(*sizes, _HIDDEN_UNITS, rng)  # type: ignore[no-any-return]
        case "mim":
            a, b, c = signed(*sizes, (3, k), rng) @ P.T
            return np.tanh(a) + np.cos(b) + np.sin(c)  # type: ignore[no-any-return]
        case "gp":
            return _gaussian_process(P, rng)
        case _:
            return sum((_gaussian_process(P[:, [i]], rng) for i in range(k)), np.zeros(len(P)))


def logistic(P: Floats, w: Floats, rng: Generator) -> Floats:
    return (rng.random(len(P)) < response(P @ w, "logistic")[1]).astype(float)


def poisson(P: Floats, w: Floats, rng: Generator) -> tuple[Floats, Floats]:
    """Counts at the rate exp(Pw), and the w that was used: shrunk, or rates would explode."""
    w = w / np.maximum(1.0, P.mean(axis=0))
    w = np.minimum(w, _MAX_LOG_RATE / np.maximum(1.0, P.max(axis=0)))
    w[w > 0] *= _MAX_LOG_RATE / max(_MAX_LOG_RATE, (P @ w).max())
    return rng.poisson(np.exp(P @ w)).astype(float), w


def category(P: Floats, w: Floats, levels: int, rng: Generator) -> Floats:
    """A level drawn by a multinomial logit. Each parent favours the levels in its own order."""
    slopes = np.array([weight * level_effects(levels, rng) for weight in w]).reshape(-1, levels)
    logits = (P - P.mean(axis=0)) / spread(P) @ slopes
    return (logits + rng.gumbel(size=logits.shape)).argmax(axis=1).astype(float)  # type: ignore[no-any-return]


def level_effects(levels: int, rng: Generator) -> Floats:
    """Evenly spaced values of mean 0 and variance 1, in a random order."""
    steps = rng.permutation(levels)
    return (steps - steps.mean()) / steps.std()  # type: ignore[no-any-return]


def spread(X: Floats) -> Floats:
    """The standard deviation of each column, or 1 where it is constant."""
    sd = X.std(axis=0)
    return np.where(sd > 0, sd, 1.0)


def _gaussian_process(P: Floats, rng: Generator) -> Floats:
    """A draw from the RBF prior of length scale 1, by random Fourier features: linear in n."""
    angles = P @ rng.standard_normal((P.shape[1], _FOURIER_FEATURES))
    angles += rng.uniform(0, 2 * np.pi, _FOURIER_FEATURES)
    return np.cos(angles) @ rng.normal(0, np.sqrt(2 / _FOURIER_FEATURES), _FOURIER_FEATURES)
