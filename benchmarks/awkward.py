"""Tables that break the linear Gaussian model, one way each, over a random DAG of 2 d edges."""

import numpy as np
import pandas as pd
from scipy.special import expit

import tearless

GENTLE = [
    lambda x: x,
    lambda x: np.tanh(1.5 * x),
    lambda x: np.exp(0.6 * x.clip(-4, 4)),
    lambda x: x + 0.4 * x**2,
    lambda x: x.clip(0),
    np.cbrt,
]


def standard(x):
    return (x - x.mean()) / (x.std() or 1.0)


def wave(P, rng):
    """A draw from a Gaussian process of unit length scale, by random Fourier features."""
    angles = P @ rng.normal(size=(P.shape[1], 100)) + rng.uniform(0, 2 * np.pi, 100)
    return standard(np.cos(angles) @ rng.normal(size=100))


def gentle(P, w, rng):
    return sum(b * standard(GENTLE[rng.integers(6)](x)) for b, x in zip(w, P.T, strict=True))


MEANS = {
    "gentle curves": gentle,
    "uneven spread": gentle,
    "any curves": lambda P, w, rng: sum(b * wave(P[:, [k]], rng) for k, b in enumerate(w)),
    "any surface": lambda P, w, rng: 1.5 * wave(P, rng),
    "products": lambda P, w, rng: 0.7 * P @ w + (len(w) > 1) * standard(P[:, 0] * P[:, -1]),
}
# What is recorded of the numbers of a linear table.
RECORDS = {
    "log-normal": lambda x, rng: np.exp(rng.uniform(0.5, 1.5) * x),
    "ratings": lambda x, rng: 1 + np.sort(rng.normal([-1.2, -0.4, 0.4, 1.2], 0.3)).searchsorted(x),
    "floored": lambda x, rng: (x - rng.uniform(-0.5, 0.8)).clip(0),
}
KINDS = ["linear", *MEANS, *RECORDS, "mixed"]


def table(kind, d, n, seed):
    """A frame, and its true weights."""
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    W = tearless.simulate(d, 10, degree=2, random_state=seed).weights != 0
    acting, columns = np.zeros((n, d)), {}
    depth, reached = np.zeros(d, np.int64), np.ones(d, bool)
    while reached.any():
        depth, reached = depth + reached, W[reached].any(axis=0)
    for j in depth.argsort():
        P = acting[:, W[:, j]]
        w = rng.uniform(0.5, 1.5, P.shape[1]) * rng.choice([-1, 1], P.shape[1])
        mean = MEANS[kind](P, w, rng) if kind in MEANS and len(w) else P @ w
        noise = rng.normal(0, rng.uniform(0.5, 1.2), n)
        if kind == "uneven spread":
            noise *= np.exp(0.5 * np.tanh(P @ rng.normal(size=len(w))))
        x = acts = standard(mean + noise)
        if kind == "mixed":
            x, acts = _of_any_kind(mean, x, rng)
        acting[:, j], columns[j] = standard(acts), RECORDS[kind](x, rng) if kind in RECORDS else x
    return pd.DataFrame({f"x{j}": columns[j] for j in range(d)}), W


def _of_any_kind(mean, number, rng):
    """A column, and the number by which it acts on its children."""
    match rng.integers(5):
        case 0:
            return (x := 1.0 * (rng.random(len(mean)) < expit(1.5 * mean + rng.normal()))), x
        case 1:
            return (x := rng.poisson(np.exp((0.6 * mean + 0.5).clip(-5, 4)))), np.log1p(x)
        case 2:
            utility = np.outer(mean, rng.permutation([-1.5, -0.45, 0.45, 1.5]))
            level = (utility + rng.gumbel(size=utility.shape)).argmax(axis=1)
            return np.array(list("abcd"))[level], rng.normal(size=4)[level]
    return number, number
