"""The outer loops, which turn the constraint h = 0 into a series of unconstrained solves."""

from collections.abc import Callable, Sequence
from math import inf
from typing import Generic, NamedTuple, Protocol, TypeVar

from tearless.dag.record import OuterStep
from tearless.monitor import Monitor


class Iterate(Protocol):
    """A model's parameters, of which the outer loops see only the score F and the constraint h."""

    @property
    def F(self) -> float: ...
    @property
    def h(self) -> float: ...


P = TypeVar("P", bound=Iterate)


class Schedule(NamedTuple):
    """The settings of Algorithm 1 in Zheng et al. (2018), with the authors' defaults."""

    initial_alpha: float = 0.0
    progress_rate: float = 0.25
    h_tol: float = 1e-8
    rho_max: float = 1e16
    max_iter: int = 100


class Run(NamedTuple, Generic[P]):
    point: P
    steps: list[OuterStep]
    converged: bool


def augmented_lagrangian(
    solve: Callable[[P, float, float, float], P], W: P, schedule: Schedule, monitor: Monitor
) -> Run[P]:
    """Minimise F subject to h = 0.

    `solve(W, rho, alpha, goal)` minimises F + αh + ρh²/2 from W. It will be rejected unless its h
    is down to `goal`, so it may give up once that is out of reach.
    """
    alpha, c, h_tol, rho_max, max_iter = schedule
    rho, h = 1.0, inf
    steps: list[OuterStep] = []
    while len(steps) < max_iter:
        while True:
            goal = c * h if 10 * rho < rho_max else inf
            W = solve(W, rho, alpha, goal)
            if not goal < W.h or monitor.expired():
                break
            rho *= 10
        stalled, h = c * h < W.h, W.h
        steps.append(OuterStep(rho, alpha, h, W.F))
        monitor.report("Optimising", f"step {len(steps)}, h = {h:.1e}")
        if h <= h_tol or stalled or monitor.expired():
            break
        alpha += rho * h
        # h falls no faster than about μ⁻³, with μ = α + ρh. Skip each ρ that is bound to fail.
        while (1 + rho * c * h / alpha) ** -3 > c and 10 * rho < rho_max:
            rho *= 10
    return Run(W, steps, h <= h_tol)


def penalty_path(
    solve: Callable[[P, float, int], P], W: P, alphas: Sequence[float], monitor: Monitor
) -> Run[P]:
    """Minimise F + αh for each α in turn, by `solve(W, alpha, stage)`.

    With α = 1/μ this is DAGMA's central path.
    """
    steps: list[OuterStep] = []
    for stage, alpha in enumerate(alphas):
        W = solve(W, alpha, stage)
        steps.append(OuterStep(0.0, alpha, W.h, W.F))
        monitor.report("Optimising", f"stage {stage + 1} of {len(alphas)}, h = {W.h:.1e}")
        if monitor.expired():
            break
    return Run(W, steps, not monitor.timed_out)
