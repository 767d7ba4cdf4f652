"""Tests of conditional independence between nodes, as z² on one degree of freedom."""

from collections.abc import Collection, Sequence
from math import log
from typing import Protocol

import numpy as np

from tearless.arrays import Floats
from tearless.scores.score import Scores

INDEPENDENT, DEPENDENT = 4.0, 12.0  # Between these, a test is taken to say nothing.
MOST_CANDIDATES = 8  # all of whose subsets are tried


class Tests(Protocol):
    def dependent(self, a: int, b: int, given: Collection[int]) -> bool:
        """Whether they surely are. b is not a lagged node."""

    def separator(self, a: int, b: int, pool: Sequence[int]) -> set[int] | None:
        """A part of the pool that makes them independent. Its first nodes are the likeliest."""


class DataTests:
    """By partial correlation. Where a column has a model of its own, that must agree."""

    def __init__(self, scores: Scores) -> None:
        self.scores, self.moments = scores, scores.gaussian.moments
        starts = self.moments.starts.tolist()
        self._columns = [range(starts[i], starts[i + 1]) for i in range(self.moments.m)]

    def dependent(self, a: int, b: int, given: Collection[int]) -> bool:
        linear = self.squares(a, b, given, ())[0]
        return bool(linear > DEPENDENT or self._own_gain(a, b, given) > DEPENDENT)

    def separator(self, a: int, b: int, pool: Sequence[int]) -> set[int] | None:
        tried, held = pool[:MOST_CANDIDATES], pool[MOST_CANDIDATES:]
        squares = self.squares(a, b, held, tried)
        sizes = np.bitwise_count(np.arange(len(squares)))
        best = int(np.argmin(np.where(squares < INDEPENDENT, squares + sizes, np.inf)))
        given = {*held, *(i for k, i in enumerate(tried) if best >> k & 1)}
        if squares[best] < INDEPENDENT and self._own_gain(a, b, given) < DEPENDENT:
            return given
        return None

    def squares(self, a: int, b: int, held: Collection[int], tried: Sequence[int]) -> Floats:
        """Given the `held` nodes and each subset of those `tried`, read as binary digits."""
        moments, w = self.moments, len(self._columns[a])
        columns = np.array([c for i in (*held, *tried, a, b) for c in self._columns[i]])
        R, k = moments.C[columns[:, None], columns], sum(len(self._columns[i]) for i in held)
        slopes = np.linalg.solve(R[:k, :k] + 1e-12 * np.eye(k), R[:k, k:])
        R, rows = (R[k:, k:] - R[k:, :k] @ slopes)[None], np.array([moments.n - 2.5 - k])
        for i in tried:
            width, swept = len(self._columns[i]), R
            for _ in range(width):
                pivot = np.maximum(swept[:, :1, :1], 1e-12)
                swept = swept[:, 1:, 1:] - swept[:, 1:, :1] * swept[:, :1, 1:] / pivot
            R, rows = np.concatenate([R[:, width:, width:], swept]), np.append(rows, rows - width)
        freedom = w * len(self._columns[b])
        parts = np.maximum(np.linalg.det(R[:, :w, :w]) * np.linalg.det(R[:, w:, w:]), 1e-300)
        left = np.minimum(np.maximum(np.linalg.det(R) / parts, 1e-300), 1)
        chi2 = -np.maximum(rows, 0) * np.log(left)
        chi2 *= 1.0 if moments.seen is None else moments.seen[a, b]
        # Fisher's approximation turns χ² with any degrees of freedom into a normal deviate.
        return np.asarray(np.maximum(np.sqrt(chi2) - (freedom**0.5 - 1), 0) ** 2)

    def _own_gain(self, a: int, b: int, given: Collection[int]) -> float:
        scores = self.scores
        if b not in scores.own or not scores.sample or not scores.sample.usable[[a, *given]].all():
            return 0.0
        without, with_a = (scores.family(b, tuple(sorted({*given, *more}))) for more in ([], [a]))
        return without.cost - with_a.cost + log(self.moments.n)  # Evidence charges a line log n.
