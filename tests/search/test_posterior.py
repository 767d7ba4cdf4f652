"""Edge probabilities: the exact sum against brute force, and the sampler against the exact sum."""

from itertools import combinations, permutations

import numpy as np
import pytest
from scipy.special import logsumexp
from search.brute_force import CASES, family, random_score

from tearless.dag.equivalence import pairs, topological_order
from tearless.monitor import Monitor
from tearless.posterior import edge_probabilities
from tearless.posterior.candidates import shortlists
from tearless.posterior.families import families
from tearless.posterior.orders import sampled, summed
from tearless.scores.score import Scores
from tearless.search.exact import exact


def matrix(score, seed=0, fit_prior=False):
    dag = exact(Scores(score), Monitor()).parents
    P = np.zeros(dag.shape)
    for arrow, p in edge_probabilities(Scores(score), dag, seed, Monitor(), fit_prior).items():
        P[arrow] = p
    return P


def by_every_order(score):
    (allowed, required), (m, d) = score.constraints, score.constraints.allowed.shape
    logs, arrows = [], []
    for order in permutations(range(d)):
        total, P = 0.0, np.zeros((m, d))
        for place, j in enumerate(order):
            pool = [i for i in (*order[:place], *range(d, m)) if allowed[i, j]]
            sets = [S for k in range(len(pool) + 1) for S in combinations(pool, k)]
            sets = [list(S) for S in sets if set(np.flatnonzero(required[:, j])) <= set(S)]
            costs = np.array([np.dot(family(score, j, S), [score.moments.n, 1]) for S in sets])
            total += (own := logsumexp(-costs / 2) if sets else -np.inf)
            for S, cost in zip(sets, costs, strict=True):
                P[S, j] += np.exp(-cost / 2 - own)
        logs.append(total)
        arrows.append(P)
    return np.tensordot(np.exp(logs - logsumexp(logs)), arrows, 1)


@pytest.mark.parametrize("case", ["plain", "few rows", "categories", "lags", "knowledge"])
def test_the_exact_sum_is_that_over_every_order_and_parent_set(case):
    options = {"n": 60, "widths": (1,) * 4} | CASES[case]
    score = random_score(1, **options | {"widths": options["widths"][:4]})
    np.testing.assert_allclose(matrix(score), by_every_order(score), atol=1e-5)


@pytest.mark.parametrize("knowledge", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_the_sampler_agrees_with_the_exact_sum(seed, knowledge):
    scores = Scores(random_score(seed, n=60, widths=(1,) * 7, knowledge=knowledge))
    dag = exact(scores, Monitor()).parents
    local = families(scores, dag, *shortlists(scores, dag), Monitor())
    weights, order = local.log_weights(np.zeros(7), 1.0), topological_order(7, pairs(dag))
    expected = local.arrows(weights, *summed(local, weights))
    visits = sampled(local, weights, order, 10_000, np.random.default_rng(seed), Monitor())
    found = local.arrows(weights, *visits)
    assert max(abs(found.get(e, 0) - expected.get(e, 0)) for e in found | expected) < 0.06


def test_a_seed_fixes_the_sampler():
    score = random_score(0, n=60, widths=(1,) * 13)
    assert (matrix(score, seed=1) == matrix(score, seed=1)).all()
