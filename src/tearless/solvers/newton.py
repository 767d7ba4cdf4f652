"""The block proximal Newton method, our default inner solver.

h is replaced by its tangent in A = W∘W, which is h + Σ E∘(A' - A). Under a weight μ on h, that is
a ridge μE on each weight, and the children become independent lassos. The ridge spans many orders
of magnitude, which is what stalls a quasi-Newton method; here it is solved for exactly. The
children are coupled only through μ = α + ρh, which one scalar search then settles.
"""

from math import sqrt

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.jit import kernel
from tearless.solvers.lasso import DRIFT, NEW, OLD, WALKS, solve_lassos
from tearless.solvers.problem import Point, Problem
from tearless.solvers.sparse import Sparse

_MOST_STEPS = 1000


def newton(problem: Problem, point: Point, rho: float, alpha: float) -> Point:
    """Minimise F + αh + ρh²/2 from `point`."""
    for _ in range(_MOST_STEPS):
        before = point.lagrangian(rho, alpha)
        # The bold step nearly always descends. The plain one must, unless this is a minimum.
        found = _step(problem, point, rho, alpha, bold=True) if rho else None
        found = found or _step(problem, point, rho, alpha)
        if found is None:
            break
        point, t = found
        gain = (before - point.lagrangian(rho, alpha)) / t
        if gain <= problem.enough(point, rho, alpha) or problem.monitor.expired():
            break
    return point


def _step(
    problem: Problem, point: Point, rho: float, alpha: float, *, bold: bool = False
) -> tuple[Point, float] | None:
    """A point with a lower Lagrangian, and the share of the Newton step that reached it."""
    mu = _foresee_mu(point, rho, alpha) if bold else alpha + rho * point.h
    W, model = point.W, problem.loss.quadratic(point.W)
    q, p = model.linear.shape
    # Each child admits a few parents at a time, or all at once if nothing keeps them out.
    admit = 8 + len(W.values) // (16 * q) if problem.lambda1 else p
    room = len(W.values) + q * admit
    found = np.empty(q, np.int64), np.empty(room, np.int64), np.empty((room, 4))
    negligible = 0.3 * problem.tol * problem.loss.unit(point.loss) / q
    settings = point.E, mu, problem.lambda1, admit, negligible
    work = room * model.basis.shape[1]
    problem.threads.run(solve_lassos, q, work, *W, *model, *problem.edges, *settings, *found)
    starts, parents, old, new, mu = _couple(W.starts, admit, *found, point.h, mu, rho, alpha, bold)

    before = point.lagrangian(rho, alpha)
    # No point with a larger h can be better, short of an absurd fall in the loss.
    slack = 10 * (before - point.F + problem.loss.unit(point.loss))
    ceiling = 2 * slack / (alpha + sqrt(alpha * alpha + 2 * rho * slack) + 1e-100)
    for halvings in range(3 if bold else 30):
        t = 0.5**halvings
        trial = problem.at(
            Sparse(starts, parents, old + t * (new - old) if halvings else new), mu, ceiling
        )
        if trial.lagrangian(rho, alpha) <= before + 1e-14 * abs(before):
            return trial, t
    return None


def _foresee_mu(point: Point, rho: float, alpha: float) -> float:
    """The μ = α + ρh of the solution, given that h falls like μ^-1.5 from where it is."""
    mu = alpha + rho * point.h
    if point.mu > 0 and mu > 0:
        for _ in range(3):  # Newton's method on log μ
            pull = rho * point.h * (point.mu / mu) ** 1.5
            mu *= ((alpha + pull) / mu) ** (1 / (1 + 1.5 * pull / (alpha + pull)))
    return mu


@kernel
def _couple(
    old_starts: Ints,
    admit: int,
    sizes: Ints,
    index: Ints,
    result: Floats,
    h: float,
    mu: float,
    rho: float,
    alpha: float,
    bold: bool,
) -> tuple[Ints, Ints, Floats, Floats, float]:
    """Gather the lassos' results, moved along their drift until μ agrees with the h they imply."""
    q = len(sizes)
    starts = np.empty(q + 1, np.int64)
    starts[0] = 0
    # At NEW - τ DRIFT the tangent of h is h - slope τ + bend τ².
    slope = bend = 0.0
    for j in range(q):
        starts[j + 1] = starts[j] + sizes[j]
        begin = old_starts[j] + j * admit
        for row in range(begin, begin + sizes[j]):
            e, w, u = result[row, WALKS], result[row, NEW], result[row, DRIFT]
            h += e * (w - result[row, OLD]) * (w + result[row, OLD])
            slope += 2 * e * w * u
            bend += e * u * u
    tau = 0.0
    if bold and slope > 0:
        for _ in range(20):  # Newton's method on the model along that line
            excess = max(alpha + rho * (h - slope * tau + bend * tau * tau), 0.0) - mu
            dh = 2 * bend * tau - slope
            tau -= (slope * tau + excess * dh) / (
                slope + rho * dh * dh + 2 * bend * max(excess, 0.0)
            )
    parents, old, new = np.empty(starts[q], np.int64), np.empty(starts[q]), np.empty(starts[q])
    for j in range(q):
        for entry in range(starts[j], starts[j + 1]):
            row = entry - starts[j] + old_starts[j] + j * admit
            w = result[row, NEW] - tau * result[row, DRIFT]
            parents[entry], old[entry] = index[row], result[row, OLD]
            new[entry] = w if w * result[row, NEW] > 0 else 0.0
    # Weights that the ridge dominates go like 1/μ, so τ stands for a little more than τ of μ.
    return starts, parents, old, new, mu + tau / max(1 - 2 * bend * tau / (slope + 1e-300), 0.1)
