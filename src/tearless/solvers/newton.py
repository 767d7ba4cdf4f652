"""The block proximal Newton method, our default inner solver.

h is replaced by its tangent in A = W∘W, which is h + Σ E∘(A' - A). Under a weight μ on h, that is
a ridge μE on each weight, and the children become independent lassos. The ridge spans many orders
of magnitude, which is what stalls a quasi-Newton method; here it is solved for exactly. The
children are coupled only through μ = α + ρh, which one scalar search then settles.
"""

from math import inf, sqrt

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.jit import bare_kernel
from tearless.solvers.factors import LANES
from tearless.solvers.lasso import DRIFT, NEW, OLD, WALKS, solve_lassos
from tearless.solvers.problem import Point, Problem
from tearless.solvers.sparse import Sparse

_MOST_STEPS = 1000
# In units of the gain that ends a solve:
_STALE = 30.0  # the gain after which other weights may have come to be worth admitting,
_FAINT = 1.0  # and, if each child had one, what the weights that a bold step ignores are worth.


def newton(problem: Problem, point: Point, rho: float, alpha: float, goal: float = inf) -> Point:
    """Minimise F + αh + ρh²/2 from `point`, unless a step shows that h will miss the `goal`."""
    value = point.lagrangian(rho, alpha)
    enough, admitted_at = problem.enough(point, rho, alpha), inf
    for _ in range(_MOST_STEPS):
        admitting = admitted_at - value > _STALE * enough
        admitted_at = value if admitting else admitted_at
        # The bold step nearly always descends. The plain one must, unless this is a minimum.
        found = _step(problem, point, rho, alpha, admitting, _FAINT * enough, True) if rho else None
        faint = 0.3 * problem.tol * problem.loss.unit(point.loss)
        found = found or _step(problem, point, rho, alpha, admitting, faint, False)
        if found is None:
            break
        before, (point, value, t) = value, found
        enough = problem.enough(point, rho, alpha)
        if before - value <= t * enough or point.h > 1.1 * goal or problem.monitor.expired():
            break
    return point


def _step(
    problem: Problem,
    point: Point,
    rho: float,
    alpha: float,
    admitting: bool,
    faint: float,
    bold: bool,
) -> tuple[Point, float, float] | None:
    """A point with a lower Lagrangian, that value, and the share of the step that reached it."""
    mu = _foresee_mu(point, rho, alpha) if bold else alpha + rho * point.h
    W, model = point.W, problem.loss.quadratic(point.W)
    q, p = model.linear.shape
    # Each child admits a few parents at a time, or all at once if nothing keeps them out.
    admit = admitting * (8 + len(W.values) // (16 * q) if problem.lambda1 else p)
    room = len(W.values) + q * admit
    starts, parents = np.empty(q + 1, np.int64), np.empty(room, np.int64)
    result = np.empty((4, room))
    order = (W.starts[:-1] - W.starts[1:]).argsort(kind="stable")
    args = order, *W, *model, *problem.edges, point.E, mu, problem.lambda1, admit, faint / q
    work = room * model.basis.shape[1]
    problem.threads.run(solve_lassos, -(-q // LANES), work, *args, starts, parents, result)
    size, mu = _couple(W.starts, admit, starts, parents, result, point.h, mu, rho, alpha, bold)
    parents, values = parents[:size], result[NEW, :size]

    before = point.lagrangian(rho, alpha)
    # No point with a larger h can be better, short of an absurd fall in the loss.
    slack = 10 * (before - point.F + problem.loss.unit(point.loss))
    ceiling = 2 * slack / (alpha + sqrt(alpha * alpha + 2 * rho * slack) + 1e-100)
    for halvings in range(3 if bold else 30):
        trial = problem.at(Sparse(starts, parents, values), mu, ceiling)
        if (after := trial.lagrangian(rho, alpha)) <= before + 1e-14 * abs(before):
            return trial, after, 0.5**halvings
        values = (values + result[OLD, :size]) / 2
    return None


def _foresee_mu(point: Point, rho: float, alpha: float) -> float:
    """The μ = α + ρh of the solution, given that h falls like μ^-1.5 from where it is."""
    mu = alpha + rho * point.h
    if point.mu > 0 and mu > 0:
        for _ in range(3):  # Newton's method on log μ
            pull = rho * point.h * (point.mu / mu) ** 1.5
            mu *= ((alpha + pull) / mu) ** (1 / (1 + 1.5 * pull / (alpha + pull)))
    return mu


@bare_kernel
def _couple(
    old_starts: Ints,
    admit: int,
    starts: Ints,
    parents: Ints,
    result: Floats,
    h: float,
    mu: float,
    rho: float,
    alpha: float,
    bold: bool,
) -> tuple[int, float]:
    """Close the gaps between the lassos' results, whose sizes become `starts`.

    A bold step then moves them along their drift until μ agrees with the h that they imply. Returns
    their number, and that μ.
    """
    # At NEW - τ DRIFT the tangent of h is h - slope τ + bend τ².
    size, slope, bend = 0, 0.0, 0.0
    for j in range(len(starts) - 1):
        begin, count, starts[j] = old_starts[j] + j * admit, starts[j], size
        for at in range(np.uint64(begin), np.uint64(begin + count)):
            old, w, u, e = result[OLD, at], result[NEW, at], result[DRIFT, at], result[WALKS, at]
            h += e * (w - old) * (w + old)
            slope += 2 * e * w * u
            bend += e * u * u
            to = np.uint64(size)
            parents[to], result[OLD, to], result[NEW, to], result[DRIFT, to] = (
                parents[at],
                old,
                w,
                u,
            )
            size += 1
    starts[-1] = size
    if not (bold and slope > 0):
        return size, mu
    tau = 0.0
    for _ in range(20):  # Newton's method on the model along that line
        excess = max(alpha + rho * (h - slope * tau + bend * tau * tau), 0.0) - mu
        dh = 2 * bend * tau - slope
        curvature = slope + rho * dh * dh + 2 * bend * max(excess, 0.0)
        change = (slope * tau + excess * dh) / curvature
        tau -= change
        if abs(change) < 1e-6 * abs(tau):
            break
    for entry in range(size):
        w = result[NEW, entry] - tau * result[DRIFT, entry]
        result[NEW, entry] = w if w * result[NEW, entry] > 0 else 0.0
    # Weights that the ridge dominates go like 1/μ, so τ stands for a little more than τ of μ.
    return size, mu + tau / max(1 - 2 * bend * tau / slope, 0.1)
