"""Conditions that each change a few columns. The first changes none."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from tearless.arrays import Floats
from tearless.dag.record import Change
from tearless.options.simulating import INTERVENTIONS, SimulationOptions
from tearless.simulation.mechanisms import signed

_CHANGES: dict[str, Any] = {"hard": "cut", "shift": "shift", "noise": "noise", "soft": "equation"}


class Plan:
    """Which columns each condition hits, and how. No column is hit again until all have been."""

    def __init__(self, given: SimulationOptions, rng: Generator) -> None:
        d, count, each = given.d, given.conditions, given.hits + given.off_target
        self.names = ["control", *(f"c{e + 1}" for e in range(count))]
        self.labels = np.arange(given.n) * (count + 1) // given.n
        self._rng, self._aimed, self._hits = rng, given.hits, list[dict[int, str]]([{}])
        waiting: list[int] = []
        for _ in range(count):
            hit, waiting = waiting[:each], waiting[each:]
            if len(hit) < each:
                fresh = [j for j in rng.permutation(d).tolist() if j not in hit]
                hit, waiting = hit + fresh[: each - len(hit)], fresh[each - len(hit) :]
            kinds = INTERVENTIONS[:-1] if given.intervention == "mixed" else [given.intervention]
            self._hits.append({j: str(rng.choice(kinds)) for j in hit})

    def numbers(self, j: int, signal: Floats, noise: Floats) -> Floats:
        """Column j, as a signal from its parents plus noise."""
        x = signal + noise
        for kind, rows in self._of(j):
            shift, factor = noise.std() * signed(1, 3, 1, self._rng), self._rng.uniform(2, 3)
            factor **= self._rng.choice([-1, 1])
            if kind == "hard":
                x[rows] = signal[self.labels == 0].mean() + shift + noise[rows]
            elif kind == "noise":
                x[rows] = signal[rows] + factor * noise[rows]
            else:
                x[rows] += shift + (kind == "soft") * (factor - 1) * (signal[rows] - signal.mean())
        return x

    def levels(self, j: int, x: Floats) -> Floats:
        """A discrete column is set to a value that it has, off its commonest. Unless the
        intervention is hard, that succeeds in half of the rows."""
        for kind, rows in self._of(j):
            values, counts = np.unique(x[self.labels == 0], return_counts=True)
            chances = np.where(np.arange(len(counts)) != counts.argmax(), counts, 1e-9)
            value = self._rng.choice(values, p=chances / chances.sum())
            x[rows & (self._rng.random(len(x)) < (1.0 if kind == "hard" else 0.5))] = value
        return x

    def changes(self, place: list[int]) -> tuple[Change, ...]:
        """Where column j has gone to `place[j]`. The stated ones are those that were aimed at."""
        return tuple(
            Change(name, place[j], _CHANGES[kind], k < self._aimed)
            for name, hits in zip(self.names, self._hits, strict=True)
            for k, (j, kind) in enumerate(hits.items())
        )

    def _of(self, j: int) -> Iterator[tuple[str, Any]]:
        return ((hits[j], self.labels == e) for e, hits in enumerate(self._hits) if j in hits)
