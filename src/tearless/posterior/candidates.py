"""The parents that each node is likely to have in some DAG near the best one."""

from math import inf, log

import numpy as np
from scipy.sparse import csr_array

from tearless.arrays import Bools, Floats, Ints, cells
from tearless.posterior.orders import MOST_EXACT
from tearless.scores.lines import Lines
from tearless.scores.score import Scores, parents_of

CANDIDATES = 9  # of each node; a table that is summed exactly has room for all
_ROOM = 2  # candidates that are left for others, however many parents a node has


def shortlists(scores: Scores, dag: Bools) -> tuple[Ints, Bools]:
    """d x K candidates, padded with the node itself, and the m x d parents that always stay.

    First come a node's parents, then its children, and then the nodes that nearly made an edge with
    it or are two edges away. Required parents stay, and so do the strongest of too many.
    """
    moments, (allowed, required) = scores.gaussian.moments, scores.gaussian.constraints
    (m, d), fixed = dag.shape, required & dag
    K = m - 1 if m <= MOST_EXACT else CANDIDATES
    lines, (sources, targets) = Lines(moments, dag), cells(dag)
    sizes = _sizes(lines)
    free = np.bincount(targets[~fixed[sources, targets]], minlength=d)
    for j in np.flatnonzero(free > K - _ROOM * (m > MOST_EXACT)):
        own_edges = (targets == j) & ~fixed[sources, j]
        strongest = sources[own_edges][(-sizes[own_edges]).round(9).argsort(kind="stable")]
        fixed[strongest[: free[j] - K + _ROOM], j] = True

    both = np.append(sources, targets), np.append(targets, sources)
    linked = csr_array((np.tile(sizes, 2), both), (m, m))
    steps, widths = linked @ linked, scores.gaussian.widths
    turnable = 2 + 1 / (1 + np.bincount(targets, minlength=m))  # A child of few parents may turn.
    worth, candidates = _own_worth(scores, dag), np.empty((d, max(K, 1)), np.int64)
    for nodes, own, r in lines.correlations_in_parts():
        chi2 = moments.n * r.T**2
        if m < len(moments.C):
            chi2 = np.add.reduceat(chi2, moments.starts[:-1])
            chi2 = np.add.reduceat(chi2, moments.starts[nodes] - own.start, axis=1)
            chi2 = 1 + (chi2 - (freedom := np.outer(widths, widths[nodes]))) / np.sqrt(freedom)
        if worth is not None:
            chi2 = np.where(np.isnan(worth[:, nodes]), chi2, worth[:, nodes])
        rank = np.maximum((chi2.T - 2) / 16, steps[nodes].toarray(), order="C").clip(max=1.9)
        own_row, child = cells(dag[nodes])
        rank[own_row, child] = turnable[child]
        rank[dag[:, nodes].T] = 4.0
        rank[(fixed[:, nodes] | ~allowed[:, nodes]).T] = -inf
        rank = rank.round(6) - 1e-7 * np.arange(m) / m  # Ties go to the first node.
        best = np.sort(np.argpartition(-rank, max(K - 1, 0))[:, : max(K, 1)])
        itself = np.arange(d)[nodes, None]
        candidates[nodes] = np.where(np.take_along_axis(rank, best, 1) > -inf, best, itself)
    return candidates, fixed


def _sizes(lines: Lines) -> Floats:
    """About each edge's standardised weight, in the order of `cells`."""
    moments, variances = lines.moments, lines.moments.C.diagonal()
    sources, targets = lines.sources, moments.targets[lines.targets]
    shares = lines.b**2 * variances[sources] / variances[targets]
    i, j = moments.owner[sources], moments.owner[targets]
    edges = np.unique((i * moments.d + j)[i != j], return_inverse=True)[1]
    return np.sqrt(np.bincount(edges, shares[i != j])).clip(0.05, 1)


def _own_worth(scores: Scores, dag: Bools) -> Floats | None:
    """m x d: about the χ² of each missing edge by the own scores, and NaN where they cannot say.

    A node's descendants seem worth much to it, so the lesser of the two directions counts.
    """
    if not scores.own:
        return None
    worth, d = np.full(dag.shape, np.nan), dag.shape[1]
    for j in scores.own:
        worth[:, j] = scores.family(j, parents_of(dag, j)).worth + log(scores.gaussian.moments.n)
    worth[:d] = np.minimum(worth[:d], worth[:d].T)
    return worth.clip(-1)
