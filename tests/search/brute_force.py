"""The l0 score in its plain form, and its optimum by trying every order and every parent set."""

from functools import cache
from itertools import chain, combinations, permutations, product

import numpy as np
from scipy.optimize import brentq

from tearless.scores.gaussian import Gaussian
from tearless.table.constraints import Constraints
from tearless.table.moments import Moments

CASES = {
    "plain": {},
    "few rows": {"n": 9},
    "floor": {"n": 20_000},
    "categories": {"widths": (1, 3, 1, 2, 1)},
    "bases": {"widths": (3, 3, 3, 3), "bases": True},
    "lags": {"widths": (1, 2, 1), "lags": 1},
    "missing": {"missing": True},
    "knowledge": {"knowledge": True},
    "equal": {"widths": (1, 1, 1, 1), "equal": True},
    "equal, mixed": {"widths": (1, 2, 1, 1), "equal": True, "knowledge": True},
}


def random_score(
    seed, n=200, widths=(1,) * 5, lags=0, bases=False, missing=False, knowledge=False, equal=False
):
    rng = np.random.default_rng(seed)
    d, starts = len(widths), np.cumsum([0, *widths * (lags + 1)])
    m, p = len(starts) - 1, starts[-1]
    W = np.triu(rng.normal(0, 0.7, (p, p)) * (rng.random((p, p)) < 0.45), 1)
    X = (rng.normal(size=(n, p)) @ np.linalg.inv(np.eye(p) - W))[:, rng.permutation(p)]
    X = (X - X.mean(0)) / (X.std() if equal else X.std(0))
    seen = rng.uniform(0.4, 1, (m, m))
    moments = Moments(
        n,
        np.zeros(p),
        X.T @ X / n,
        starts,
        np.ones(d, int) if bases else np.array(widths),
        np.minimum(seen, seen.T) if missing else None,
    )
    allowed, required = Constraints.none(m, d)
    if knowledge:
        a, b, c = rng.permutation(d)[:3]
        required[a, b] = required[b, c] = True
        allowed = allowed & (rng.random((m, d)) < 0.7) | required
    return Gaussian.of(moments, Constraints(allowed, required), equal)


@cache
def as_rare(freedom, chi2):
    """The value of a wider χ² at which Chernoff's bound is that of `chi2` with one degree."""

    def exponent(x, k):
        return x - k - k * np.log(x / k)

    return brentq(lambda x: exponent(x, freedom) - exponent(chi2, 1), freedom, 1e4, xtol=1e-12)


def family(score, j, parents):
    """The residual log-determinant of j, and what its parents cost."""
    moments, n = score.moments, score.moments.n
    C, w = moments.C, moments.outputs[j]
    own = moments.starts[j] + np.arange(w)
    P = np.flatnonzero(np.isin(moments.owner, parents))
    across = C[np.ix_(P, own)]
    residual = C[np.ix_(own, own)] - across.T @ np.linalg.solve(C[np.ix_(P, P)], across)
    price, cost = score.penalty * np.log(n), 0
    for i in parents:
        size = w * np.sum(moments.owner == i)
        edge = price + as_rare(size, max(price, 2)) - max(price, 2)
        edge /= 1 if moments.seen is None else moments.seen[i, j]
        cost += max(edge, -n * np.log(1 - score.min_correlation**2))
    cost += sum(price * k / (n - 2.5 - k) for t in range(w) for k in range(t, t + len(P)))
    return np.linalg.slogdet(residual)[1], cost


def total(score, families):
    log_dets, costs = np.transpose(families)
    pooled = (score.moments.outputs == 1) & score.equal_noise
    fit = log_dets[~pooled].sum()
    if pooled.any():
        fit += pooled.sum() * np.log(np.exp(log_dets[pooled]).mean())
    return score.moments.n * fit + costs.sum()


def score_of(score, parents):
    return total(score, [family(score, j, np.flatnonzero(P)) for j, P in enumerate(parents.T)])


def optimum(score):
    (allowed, required), d, m = score.constraints, score.moments.d, score.moments.m
    local = cache(lambda j, parents: family(score, j, parents))

    def choices(j, earlier):
        pool = sorted(i for i in (*earlier, *range(d, m)) if allowed[i, j])
        sets = chain.from_iterable(combinations(pool, k) for k in range(len(pool) + 1))
        found = [local(j, P) for P in sets if set(np.flatnonzero(required[:, j])) <= set(P)]
        if score.equal_noise:
            return found
        return sorted(found, key=lambda f: score.moments.n * f[0] + f[1])[:1]

    best = np.inf
    for order in permutations(range(d)):
        for families in product(*(choices(j, order[: order.index(j)]) for j in range(d))):
            best = min(best, total(score, families))
    return best


def obeys(score, parents):
    """Whether `parents` is a DAG within the constraints."""
    (allowed, required), d = score.constraints, score.moments.d
    acyclic = not np.linalg.matrix_power(parents[:d], d).any()
    return acyclic and (required <= parents).all() and (parents <= allowed).all()
