"""The inner solver of the neural models: preconditioned L-BFGS with proximal steps."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtrtrs

from tearless.arrays import Floats
from tearless.monitor import Monitor

MEMORY = 12
WINDOW = 10  # Progress is judged over this many steps.


class Local(NamedTuple):
    """A smooth function at a point, with diag(curvature) + uuᵀ as a guess at its Hessian."""

    value: float
    gradient: Floats
    curvature: Floats
    u: Floats


def descend(
    smooth: Callable[[Floats], Local],
    x: Floats,
    l1: Floats,
    steps: int,
    tolerance: float,
    monitor: Monitor,
) -> Floats:
    """Minimise smooth(x) + l1·|x| until a few steps together gain less than `tolerance`."""
    here = smooth(x)
    values = [here.value + float(l1 @ abs(x))]
    S, Y = np.zeros((2, MEMORY, len(x)))
    for step in range(steps):
        # A zero that its gradient cannot lift is dead for now, and costs the step nothing.
        free = ((x != 0) | (abs(here.gradient) > l1)).nonzero()[0]
        w, g, price = x[free], here.gradient[free], l1[free]
        sign = np.sign(np.where(w == 0, -g, w))
        g = g + price * sign
        ages = np.arange(max(step - MEMORY, 0), step) % MEMORY
        direction = _direction(
            g, here.curvature[free], here.u[free], S.take(free, 1)[ages], Y.take(free, 1)[ages]
        )
        for t in 0.3 ** np.arange(12):
            moved = w + t * direction
            moved[price * sign * moved < 0] = 0
            trial = x.copy()
            trial[free] = moved
            there = smooth(trial)
            value = there.value + float(price @ abs(moved))
            if value < values[-1] + 1e-4 * min(g @ (moved - w), 0):
                break
        else:
            break
        S[step % MEMORY], Y[step % MEMORY] = trial - x, there.gradient - here.gradient
        x, here = trial, there
        values.append(value)
        if monitor.expired() or (step >= WINDOW and values[-1 - WINDOW] - value < tolerance):
            break
    return x


def _direction(g: Floats, curvature: Floats, u: Floats, S: Floats, Y: Floats) -> Floats:
    """-Hg, in the compact form of Byrd, Nocedal and Schnabel (1994). Rows run from old to new."""
    v = u / curvature
    v /= np.sqrt(1 + u @ v)

    def precondition(z: Floats) -> Floats:
        return z / curvature - (v @ z) * v

    sy = np.einsum("ij,ij->i", S, Y)
    convex = sy > 1e-14
    if not convex.all():
        S, Y, sy = S[convex], Y[convex], sy[convex]
    if len(sy) == 0:
        return -precondition(g)
    R = S @ Y.T  # only its upper triangle is read
    a = dtrtrs(R, S @ g)[0]
    r = precondition(g - a @ Y) * (sy[-1] / (Y[-1] @ precondition(Y[-1])))
    direction: Floats = -r - dtrtrs(R, sy * a - Y @ r, trans=1)[0] @ S
    return direction
