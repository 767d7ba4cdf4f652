"""Other programs behind one call each, and the race between one of them and a published method."""

from harness import timed  # isort: skip

import logging
import os
from contextlib import redirect_stderr
from statistics import median

import numpy as np

import tearless


def gcastle(name, X, **options):
    """The 0/1 matrix that this algorithm of gCastle finds."""
    logging.disable(logging.INFO)
    from castle import algorithms

    model = getattr(algorithms, name)(**options)
    model.learn(X.copy())
    return np.array(model.causal_matrix)


def dagma(X):
    from dagma.linear import DagmaLinear

    with open(os.devnull, "w") as nowhere, redirect_stderr(nowhere):  # its progress bar
        return DagmaLinear("l2").fit(X.copy())  # It centres its input in place.


def race(runs, target, **options):
    """A row that sets our published fit beside `runs`: (truth, peer's graph, peer's seconds)."""
    ratios, times, ours, theirs = [], [], 0, 0
    for truth, their_graph, their_time in runs:
        fit = {"published": True, "n_jobs": 1} | options
        _, first = timed(tearless.learn, truth.X, **fit)  # This one compiles or loads the kernels.
        graph, seconds = timed(tearless.learn, truth.X, **fit, repeat=5 if first < 1 else 1)
        times.append(seconds)
        ratios.append(their_time / seconds)
        ours += tearless.compare(graph, truth).shd
        theirs += tearless.compare(their_graph, truth).shd
    return {
        "seeds": len(runs),
        "ours, s": median(times),
        "peer, s": median(seconds for *_, seconds in runs),
        "ratio": median(ratios),
        "target": target,
        "total SHD": ours,
        "peer's": theirs,
    }
