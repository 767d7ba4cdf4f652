"""Would a scale-free continuous stage give the refinement a better start than NOTEARS does?

The candidate is that of Deng et al. (2024): from the NOTEARS solution, minimise the Gaussian
likelihood with a minimax concave penalty, and shrink the penalty while the likelihood improves.
"""

from harness import main, seeds, timed  # isort: skip

from dataclasses import dataclass, replace
from functools import partial
from statistics import mean

import numpy as np

import tearless
from tearless.dag.rounding import round_to_dag
from tearless.io.tables.reading import read_table
from tearless.monitor import Monitor
from tearless.options import ReadOptions
from tearless.scores.gaussian import Gaussian
from tearless.search.refine import refine
from tearless.solvers.acyclicity import Exponential
from tearless.solvers.losses import GaussianLikelihood, LeastSquares
from tearless.solvers.newton import newton
from tearless.solvers.outer import Schedule, augmented_lagrangian
from tearless.solvers.problem import Edges, Problem
from tearless.table.constraints import Constraints


@dataclass(frozen=True)
class Concave:
    """A loss less the smooth term that turns λ|w| into the concave penalty, flat beyond δ."""

    loss: GaussianLikelihood
    lam: float
    delta: float

    def value(self, W):
        size = np.abs(W.values)
        relief = np.where(size < self.delta, size**2 / (2 * self.delta), size - self.delta / 2)
        return self.loss.value(W) - self.lam * relief.sum()

    def quadratic(self, W):
        model = self.loss.quadratic(W)
        slope = self.lam * np.clip(W.dense(len(model.basis)) / self.delta, -1, 1)
        return model._replace(linear=model.linear + slope / model.scale[:, None])

    def unit(self, value):
        return self.loss.unit(value)


def continuous_stage(moments, scale_free):
    d, nodes = moments.d, np.arange(moments.d)
    squares = LeastSquares(moments.C, nodes)
    problem = Problem(
        squares, Exponential(), 0.1, Edges(nodes, nodes, *Constraints.none(d, d)), 1e-3
    )

    def solve(problem, W):
        schedule = Schedule(h_tol=1e-3 * d)
        return augmented_lagrangian(
            partial(newton, problem), problem.at(W), schedule, Monitor()
        ).point.W

    W, likelihood = solve(problem, problem.start().W), GaussianLikelihood(squares, equal=False)
    best = np.inf
    for shrink in 0.8 ** np.arange(15 if scale_free else 0):
        lam, delta = 0.4 * shrink, 0.2 * shrink
        trial = solve(replace(problem, loss=Concave(likelihood, lam, delta), lambda1=lam), W)
        if (value := likelihood.value(trial)) > best - 1e-3 * d:
            break
        W, best = trial, value
    return W.dense(d).T


def errors(truth, scale_free):
    moments = read_table(truth.X, ReadOptions()).moments
    W, seconds = timed(continuous_stage, moments, scale_free)
    score = Gaussian.of(moments, Constraints.none(moments.d, moments.d))
    found, more = timed(refine, score, W, restarts=None, seed=0, monitor=Monitor())
    graphs = round_to_dag(W, 0.3)[0], found.parents
    return *(tearless.compare(graph, truth).cpdag_shd for graph in graphs), seconds + more


def starts(arguments):
    """Standardised, unequal noise, d = 50: mean errors between classes, alone and once refined."""
    errors(tearless.simulate(5, scaling="standardize"), scale_free=True)
    for graph, degree in [("er", 2), ("er", 4), ("sf", 4)]:
        kind = {"graph": graph, "degree": degree, "variances": "unequal", "scaling": "standardize"}
        truths = [
            tearless.simulate(50, random_state=s, **kind) for s in seeds(arguments.seeds or 10)
        ]
        for stage in ("NOTEARS", "then scale-free"):
            results = [errors(truth, stage != "NOTEARS") for truth in truths]
            means = (float(mean(column)) for column in zip(*results, strict=True))
            yield {"graph": f"{graph.upper()}{degree}", "stage": stage} | dict(
                zip(["alone", "refined", "seconds"], means, strict=True)
            )


if __name__ == "__main__":
    main(starts)
