"""As published, the global optimum of the NOTEARS score F. By default, no start is needed."""

from dataclasses import replace

import numpy as np

from tearless.dag.record import OuterStep
from tearless.errors import InputError
from tearless.papers import linear
from tearless.papers.exact_lasso import exact_lasso
from tearless.papers.notears import NOTEARS
from tearless.papers.task import Fit, Method, Task
from tearless.search.subsets import OutOfTime


def _fit(task: Task) -> Fit:
    """Out of time, the heuristic's answer stands in, and `settings["certified"]` says so."""
    options, moments = task.options, task.table.moments
    if options.published:
        fit = _least_F(task)
        task.settings["certified"] = not task.monitor.timed_out
        return fit
    if options.restarts is not None:
        raise InputError("method='exact' has no use for restarts.")
    for name in ("lambda1", "threshold"):
        if getattr(options, name) is not None:
            raise InputError(f"method='exact' has no use for {name} without published=True.")
    return Fit(np.zeros((moments.m, moments.d)), [], converged=True)


def _least_F(task: Task) -> Fit:
    moments = task.table.moments
    if task.table.lags:  # DYNOTEARS does not centre its data.
        moments = replace(moments, C=linear.uncentred(moments))
    try:
        W, F = exact_lasso(moments, task.constraints, task.setting("lambda1", 0.1), task.monitor)
    except OutOfTime:
        return NOTEARS.fit(task)
    return Fit(linear.edge_weights(moments, W), [OuterStep(0.0, 0.0, 0.0, F)], True, W)


EXACT = Method(_fit, frozenset({"lambda1", "threshold"}))
