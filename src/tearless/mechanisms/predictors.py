"""Functions of a column's parents. `P` has a row for each case and a column for each parent."""

from typing import NamedTuple, TypeAlias

import numpy as np

from tearless.arrays import Floats, Ints

Vector: TypeAlias = tuple[float, ...]
Matrix: TypeAlias = tuple[Vector, ...]

_FEW_KNOTS = 32


def frozen(A: Floats) -> Matrix:
    return tuple(map(tuple, A.tolist()))


def locate(knots: Floats, x: Floats) -> tuple[Ints, Floats]:
    """The segment of each x, and how far along it x lies. The outer segments go on for ever."""
    if len(knots) <= _FEW_KNOTS:  # A binary search would mispredict half its branches.
        at = np.less_equal.outer(knots[1:-1], x).sum(axis=0, dtype=np.uint8).astype(np.int64)
    else:
        at = knots[1:-1].searchsorted(x, "right")
    return at, (x - knots.take(at)) / (knots[1:] - knots[:-1]).take(at)


class Curve(NamedTuple):
    """Piecewise-linear functions of one parent. A category's knots are its levels' positions."""

    parent: int
    knots: Vector
    values: Matrix  # a row for each knot

    def __call__(self, P: Floats) -> Floats:
        values, (at, along) = np.array(self.values), locate(np.array(self.knots), P[:, self.parent])
        rise = along[:, None] * (values[1:] - values[:-1]).take(at, 0)
        return np.asarray(values.take(at, 0) + rise)


class Warp(NamedTuple):
    """An increasing piecewise-linear function."""

    x: Vector
    y: Vector

    def __call__(self, x: Floats) -> tuple[Floats, Floats]:
        """Its values and its slopes."""
        knots, values = np.array(self.x), np.array(self.y)
        at, along = locate(knots, x)
        rise = np.diff(values)
        return values[at] + along * rise[at], (rise / np.diff(knots))[at]

    def inverse(self, y: Floats) -> Floats:
        return Warp(self.y, self.x)(y)[0]


class Term(NamedTuple):
    """A weighted sum of features: all products of one function from each curve.

    With `centres`, the curves' functions are coordinates, and the features are Gaussian bumps.
    """

    curves: tuple[Curve, ...]
    weights: Matrix  # a row for each feature
    centres: Matrix = ()

    def features(self, P: Floats) -> Floats:
        first, *others = (curve(P) for curve in self.curves)
        if self.centres:
            return bumps(np.hstack([first, *others]), np.array(self.centres))
        for other in others:
            first = (first[:, :, None] * other[:, None]).reshape(len(P), -1)
        return first


def bumps(U: Floats, centres: Floats) -> Floats:
    """exp(-|u - c|²/2), for each row u and each centre c."""
    A = U @ centres.T
    A -= np.vecdot(U, U)[:, None] / 2
    A -= np.vecdot(centres, centres) / 2
    return np.exp(A, out=A)


class Predictor(NamedTuple):
    """A sum of terms. It has as many outputs as intercepts."""

    intercept: Vector
    terms: tuple[Term, ...] = ()
    slopes: Matrix = ()  # of straight lines: a row for each parent, or none

    def __call__(self, P: Floats) -> Floats:
        total = np.full((len(P), len(self.intercept)), self.intercept, float)
        if self.slopes:
            total += P @ np.array(self.slopes)
        for term in self.terms:
            total += term.features(P) @ np.array(term.weights)
        return total
