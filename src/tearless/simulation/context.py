"""What sets simulated rows apart: their group, their time, and their chance to be surveyed."""

import numpy as np
from numpy.random import Generator

from tearless.arrays import Floats, Ints
from tearless.options.simulating import SimulationOptions


class Setting:
    """The groups stand one after another, and each runs through the same times."""

    def __init__(self, given: SimulationOptions, rng: Generator) -> None:
        n, groups = given.n, max(given.groups, 1)
        self.given, self.rng = given, rng
        self.group: Ints = np.arange(n) * groups // n
        self.time = np.arange(n) - self.group.searchsorted(self.group)
        self._size = rng.normal(size=groups)  # which moves all of a group's levels

    def offset(self) -> Floats:
        """What the context adds to one more column's equation."""
        given, rng, t = self.given, self.rng, self.time
        x = given.trend * rng.uniform(0.5, 1.5) * (t / max(t.max(), 1) - 0.5)
        if given.period:
            x += rng.uniform(1, 3) * np.sin(2 * np.pi * t / given.period + rng.uniform(0, 1.5))
        if given.groups:
            x += (self._size + rng.normal(size=given.groups))[self.group]
        return np.asarray(x)

    def lasting(self, noise: Floats) -> Floats:
        """The noise, of which each row keeps a share from the row before."""
        if not self.given.persistence:
            return noise
        from scipy.signal import lfilter

        runs = np.split(noise, np.flatnonzero(self.time == 0)[1:])
        return np.concatenate([lfilter([1], [1, -self.given.persistence], run) for run in runs])

    def beside(self, P: Floats, w: Floats, standardised: bool = False) -> tuple[Floats, Floats]:
        """A discrete column's parents and weights, with its context as one more if it has any."""
        x = self.offset()
        if self.given.persistence:
            x = x + self.lasting(self.rng.normal(size=len(x)))
        if not x.any():
            return P, w
        return np.column_stack([P, x]), np.append(w, x.std() if standardised else 1.0)


def population(given: SimulationOptions) -> int:
    """How many rows a survey of n is drawn from."""
    return max(round(2 * given.n / (1 + 1 / given.oversampling)), given.n)


def surveyed(X: Floats, n: int, rng: Generator) -> tuple[Ints, Floats]:
    """The rows that a survey takes, and their weights.

    It takes the whole half in which the first two columns agree best, which links those two.
    """
    Z = np.nan_to_num((X[:, :2] - np.nanmean(X[:, :2], 0)) / np.nanstd(X[:, :2], 0).clip(1e-300))
    order, half = np.argsort(abs(Z[:, 0] - Z[:, -1]), kind="stable"), min(len(X) // 2, n - 1)
    rows = np.append(order[:half], rng.choice(order[half:], n - half, replace=False))
    weights = np.where(np.arange(n) < half, 1.0, (len(X) - half) / (n - half))
    return np.sort(rows), weights[rows.argsort()]
