"""What any mechanism obeys, and so what one from a file is held to."""

from collections.abc import Iterator

import numpy as np

from tearless.mechanisms import Mechanism
from tearless.mechanisms.laws import Count, Hurdle, Levels, Table
from tearless.mechanisms.predictors import Curve, Vector, Warp


def faults(mechanism: Mechanism) -> Iterator[str]:
    if not np.isfinite(list(mechanism.parts(float))).all():
        yield "a number that is not finite"
    for curve in mechanism.parts(Curve):
        if not (_increases(curve.knots) and len(curve.values) == len(curve.knots)):
            yield "a garbled curve"
        if not 0 <= curve.parent < len(mechanism.parents):
            yield "a curve of no parent"
    for x, y in mechanism.parts(Warp):
        if not (_increases(x) and _increases(y) and len(x) == len(y)):
            yield "a transform that does not increase"
    for table in mechanism.parts(Table):
        rows = len(table.shares) == len(table.cells) + 1
        if not (rows and all(min(p) >= 0 and abs(sum(p) - 1) < 1e-6 for p in table.shares)):
            yield "a table that holds no probabilities"
    for count in mechanism.parts(Count):
        if count.dispersion < 0 or not count.step:
            yield "a garbled count"
    if any(abs(hurdle.side) != 1 for hurdle in mechanism.parts(Hurdle)):
        yield "a bound without a side"
    # Whether all the sizes agree shows when it is run.
    P = np.zeros((3, len(mechanism.parents)))
    try:
        with np.errstate(all="ignore"):
            for levels in mechanism.parts(Levels):
                if levels.probabilities(P).shape != (3, len(levels.values)):
                    yield "the wrong number of levels"
            mechanism.law.draw(P, np.zeros(3))
    except (ValueError, IndexError, TypeError, AssertionError):
        yield "parts that do not fit together"


def _increases(x: Vector) -> bool:
    return len(x) > 1 and bool((np.diff(x) > 0).all())
