"""Tiny fits that compile the later stages' kernels, while a first run is at the earlier ones."""

import numpy as np

from tearless.io.tables.reading import read_table
from tearless.jit.ahead import Job
from tearless.monitor import Monitor
from tearless.options import Options
from tearless.options.running import cores
from tearless.posterior import edge_probabilities
from tearless.scores.gaussian import Gaussian
from tearless.scores.misfit import discrete
from tearless.scores.models import Models
from tearless.scores.score import Scores
from tearless.search.effort import Effort
from tearless.search.exact import MOST_QUICK
from tearless.search.refine import refine
from tearless.table.constraints import Constraints
from tearless.table.moments import Moments
from tearless.table.table import Table


def rehearsals(table: Table, options: Options) -> list[Job]:
    """Those that the fit of this table is sure to gain by."""
    if options.published or cores(options.n_jobs) == 1:
        return []
    if discrete(table).any() and options.model != "linear":
        return [order_search, column_models]
    return [order_search] if table.moments.d > MOST_QUICK else []


def order_search() -> None:
    d = MOST_QUICK + 1
    moments = Moments(99, np.zeros(d), np.eye(d), np.arange(d + 1), np.ones(d, int))
    found = refine(Scores(Gaussian.of(moments, Constraints.none(d, d))), [], Effort(Monitor()))
    edge_probabilities(found.scores, found.parents, 0, Monitor())


def column_models() -> None:
    """A curve, a logit and a table of counts."""
    x, y, u = np.random.default_rng(0).normal(size=(3, 200))
    data = np.column_stack([x, x * x + y, x > y, u > 0, (x > y) ^ (u > 0)])
    table, dag = read_table(data, Options()), np.eye(5, k=1, dtype=bool)
    models = Models(table, Gaussian.of(table.moments, Constraints.none(5, 5)), "l2", 0)
    scores = models.scores(np.ones(5, bool), dag)
    for j, parents in (1, (0, 2)), (2, (0, 1)), (4, (2, 3)):
        scores.family(j, parents)
