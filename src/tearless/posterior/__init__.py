"""How probable each edge and each direction is, over all the DAGs near the best one."""

from math import erfc, exp, log, pi

import numpy as np

from tearless.arrays import Bools
from tearless.dag.equivalence import Pair, pairs, topological_order
from tearless.monitor import Monitor
from tearless.posterior.candidates import shortlists
from tearless.posterior.families import families
from tearless.posterior.orders import MOST_EXACT, sampled, summed
from tearless.scores.score import Scores

_SWEEPS, _LEAST_MOVES = 60, 4000
_BANDS = 1.0, 5.0  # of z above the score's threshold, over which an edge ceases to count as weak
_MORE_PAIRS = 10  # without an edge, so that a few columns prove nothing about the prior
_LEAST_PRICE = 4.0
_OWN_SHARE = 1 / 3  # of the discount: evidence has a prior of its own on an effect's size
_TRUST = 0.6  # in the log odds of a direction, by such evidence


def edge_probabilities(
    scores: Scores, dag: Bools, seed: int, monitor: Monitor, fit_prior: bool = True
) -> dict[Pair, float]:
    """The posterior probability of each arrow that has any, where `dag` is the best DAG.

    A DAG weighs exp(-cost / 2) for each order of the nodes that it fits (Friedman and Koller,
    2003). With `fit_prior`, the price of an edge comes down where many edges are weak.
    """
    score, d = scores.gaussian, dag.shape[1]
    local = families(scores, dag, *shortlists(scores, dag), monitor)
    excess = np.sqrt(local.gains().clip(score.least_gain)) - score.least_gain**0.5
    band = float(np.clip(excess.sum() / max(2 * len(excess), 1), *_BANDS))
    weak = float(np.exp(-excess / band).sum())
    discount = _discount(scores, dag, weak, band) if fit_prior else 0.0
    # Where cells are missing or coarse, an edge's price was raised in place of lowering its gain.
    seen = score.moments.seen
    sharpness = 1.0 if seen is None or not dag.any() else float(seen[:, :d][dag].mean())
    weights = local.log_weights(discount * np.where(scores.is_gaussian, 1, _OWN_SHARE), sharpness)
    if d <= MOST_EXACT:
        return _tempered(local.arrows(weights, *summed(local, weights)), scores)
    # Weak edges open many orders, and the chain must visit them.
    sweeps = max(_SWEEPS, _LEAST_MOVES // d) * (1 + 50 * weak / max(dag.sum(), 1))
    start, rng = topological_order(d, pairs(dag)), np.random.default_rng(seed)
    visits = sampled(local, weights, start, round(sweeps), rng, monitor)
    return _tempered(local.arrows(weights, *visits), scores)


def _tempered(arrows: dict[Pair, float], scores: Scores) -> dict[Pair, float]:
    """A column's own model fits one direction better than the other partly by its form alone."""
    tempered = dict(arrows)
    for (i, j), p in arrows.items():
        if (i in scores.own or j in scores.own) and (back := arrows.get((j, i))):
            tempered[i, j] = (p + back) * p**_TRUST / (p**_TRUST + back**_TRUST)
    return tempered


def _discount(scores: Scores, dag: Bools, weak: float, band: float) -> float:
    """Edges just over the threshold tell how many lie just under it (as in Efron, 2004).

    The prior odds of an edge with z near 0 are its density there over that of the empty pairs.
    """
    score, (m, d) = scores.gaussian, dag.shape
    empty = d * (d - 1) / 2 + d * (m - d) - dag.sum() + _MORE_PAIRS
    beyond_chance = max(weak - 1 - empty * erfc((score.price / 2) ** 0.5), 0)
    odds = exp(-score.price / 2) + beyond_chance / band / (empty * (2 / pi) ** 0.5)
    return max(score.price - max(-2 * log(odds), _LEAST_PRICE, score.floor), 0.0)
