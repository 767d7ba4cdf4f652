"""A quick DAG under the Gaussian score, for the decisions that come before the real search."""

import numpy as np

from tearless.arrays import Bools
from tearless.monitor import Monitor
from tearless.scores.gaussian import Gaussian, default_penalty
from tearless.scores.score import Scores
from tearless.search import starts
from tearless.search.effort import Effort
from tearless.search.refine import refine
from tearless.search.remodel import BRIEF_WORK
from tearless.table.canonical import canonical_order
from tearless.table.constraints import Constraints
from tearless.table.table import Table, node_order, permuted, standardized


def sketch(table: Table, constraints: Constraints, strict: bool = False) -> Bools:
    """With every significant link or, if `strict`, only with those that chance hardly makes."""
    order = canonical_order(table.moments, table.rows)
    moments = standardized(permuted(table, order)).moments
    penalty = (1 + strict / 2) * default_penalty(moments.n, moments.d, moments.m)
    score = Gaussian.of(moments, constraints.permuted(order), False, penalty, None if strict else 0)
    effort = Effort(Monitor(), restarts=0, work=BRIEF_WORK)
    dag = refine(Scores(score), [starts.greedy(score)[0]], effort).parents
    return dag[np.ix_(node_order(order, *dag.shape).argsort(), order.argsort())]
