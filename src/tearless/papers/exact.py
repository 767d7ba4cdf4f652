"""The global optimum: of the default's l0 score, or as published, of the NOTEARS score F."""

from dataclasses import replace

import numpy as np

from tearless.dag.record import OuterStep
from tearless.errors import InputError
from tearless.papers import linear
from tearless.papers.exact_lasso import exact_lasso
from tearless.papers.notears import NOTEARS
from tearless.papers.task import Fit, Method, Task
from tearless.scores.coarse import blurred
from tearless.scores.gaussian import Score
from tearless.search.exact import exact
from tearless.search.refine import refine
from tearless.search.subsets import OutOfTime
from tearless.table.moments import Moments


def l0_score(task: Task, moments: Moments) -> Score:
    """The score that the task's options ask for, on the standardised `moments` of its table."""
    options = task.options
    return Score.of(
        blurred(moments, task.table),
        task.constraints,
        task.table.with_units & (options.noise == "equal"),
        options.penalty,
        options.min_correlation,
    )


def _fit(task: Task) -> Fit:
    """Out of time, the heuristic's answer stands in, and `settings["certified"]` says so."""
    fit = _least_F(task) if task.options.published else _least_l0(task)
    task.settings["certified"] = not task.monitor.timed_out
    return fit


def _least_l0(task: Task) -> Fit:
    options = task.options
    for name in ("lambda1", "threshold"):
        if getattr(options, name) is not None:
            raise InputError(f"method='exact' has no use for {name} without published=True.")
    score = l0_score(task, task.table.moments)
    task.settings.update(penalty=score.penalty, min_correlation=score.min_correlation)
    try:
        parents, value, _ = exact(score, task.monitor)
    except OutOfTime:
        found = refine(score, None, restarts=0, seed=options.random_state, monitor=task.monitor)
        parents, value = found.parents, found.score
    return Fit(parents.astype(float), [OuterStep(0.0, 0.0, 0.0, value)], converged=True)


def _least_F(task: Task) -> Fit:
    moments = task.table.moments
    if task.table.lags:  # DYNOTEARS does not centre its data.
        moments = replace(moments, C=moments.C + np.outer(moments.mean, moments.mean))
    try:
        W, F = exact_lasso(moments, task.constraints, task.setting("lambda1", 0.1), task.monitor)
    except OutOfTime:
        return NOTEARS.fit(task)
    return Fit(linear.edge_weights(moments, W), [OuterStep(0.0, 0.0, 0.0, F)], True, W)


EXACT = Method(
    _fit, frozenset({"penalty", "min_correlation", "lambda1", "threshold"}), refined=False
)
