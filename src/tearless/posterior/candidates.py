"""The parents that each node is likely to have in some DAG near the best one."""

from math import inf, log

import numpy as np
from scipy.sparse import csc_array

from tearless.arrays import Bools, Floats, Ints
from tearless.posterior.orders import MOST_EXACT
from tearless.scores.score import Scores, parents_of
from tearless.table.moments import Moments
from tearless.table.panels import panels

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
    A, sizes = _residuals(moments, dag)
    sources, targets = np.nonzero(dag)
    free = (dag & ~fixed).sum(axis=0)
    for j in np.flatnonzero(free > K - _ROOM * (m > MOST_EXACT)):
        own_edges = (targets == j) & ~fixed[sources, j]
        strongest = sources[own_edges][(-sizes[own_edges]).round(9).argsort(kind="stable")]
        fixed[strongest[: free[j] - K + _ROOM], j] = True

    both = np.append(sources, targets), np.append(targets, sources)
    linked, residual = csc_array((np.tile(sizes, 2), both), (m, m)), A.T
    steps, CA = linked @ linked, residual @ moments.C
    own_column = np.arange(len(CA)).repeat(np.diff(A.indptr))
    variances = np.maximum(
        np.add.reduceat(A.data * CA[own_column, A.indices], A.indptr[:-1]),
        1e-12 * moments.C.diagonal(),
    )
    turnable = 2 + 1 / (1 + dag.sum(axis=0))  # A child with few parents is the likeliest to turn.
    worth = _own_worth(scores, dag)
    candidates = np.empty((d, max(K, 1)), np.int64)
    for part in panels(d, len(moments.C) // 8):
        nodes = np.arange(d)[part]
        own = slice(moments.starts[nodes[0]], moments.starts[nodes[-1] + 1])
        chi2 = moments.n * (residual @ CA[own].T) ** 2 / variances[:, None] / variances[own]
        if m < len(moments.C):
            widths = scores.gaussian.widths
            chi2 = np.add.reduceat(chi2, moments.starts[:-1])
            chi2 = np.add.reduceat(chi2, moments.starts[nodes] - own.start, axis=1)
            chi2 = 1 + (chi2 - (freedom := np.outer(widths, widths[nodes]))) / np.sqrt(freedom)
        if worth is not None:
            chi2 = np.where(np.isnan(worth[:, part]), chi2, worth[:, part])
        rank = np.maximum((chi2 - 2) / 16, steps[:, nodes[0] : nodes[-1] + 1].toarray()).clip(
            max=1.9
        )
        rank[:d] = np.where(dag[nodes].T, turnable[:, None], rank[:d])
        rank[dag[:, part]] = 4.0
        rank[fixed[:, part] | ~allowed[:, part]] = -inf
        rank = rank.round(6) - 1e-7 * np.arange(m)[:, None] / m  # Ties go to the first node.
        best = np.sort(np.argpartition(-rank, max(K - 1, 0), axis=0)[: max(K, 1)], axis=0)
        candidates[part] = np.where(np.take_along_axis(rank, best, 0) > -inf, best, nodes).T
    return candidates, fixed


def _residuals(moments: Moments, dag: Bools) -> tuple[csc_array, Floats]:
    """What makes each encoded column's residual, and each edge's size, in the order of `pairs`.

    In the right DAG the residuals are uncorrelated, so a correlation tells of a missing edge.
    """
    C, starts, p, owner = moments.C, moments.starts, len(moments.C), moments.owner
    rows, columns = np.nonzero(dag[owner][:, owner[: starts[moments.d]]].T)[::-1]
    slopes, ends = np.empty(len(rows)), np.bincount(columns, minlength=p).cumsum()
    counts = np.diff(ends, prepend=0)
    for k in np.unique(counts[counts > 0]).tolist():  # Regressions of one size go together.
        children = np.flatnonzero(counts == k)
        P = rows[places := ends[children, None] - k + np.arange(k)]
        G = C[P[:, :, None], P[:, None]] * (1 + 1e-10 * np.eye(k))
        slopes[places] = np.linalg.solve(G, C[P, children[:, None], None])[..., 0]
    shares = slopes**2 * C.diagonal()[rows] / C.diagonal()[columns]
    edges = np.unique(owner[rows] * moments.d + owner[columns], return_inverse=True)[1]
    every = np.arange(p)
    cells = np.append(-slopes, np.ones(p)), (np.append(rows, every), np.append(columns, every))
    return csc_array(cells, (p, p)), np.sqrt(np.bincount(edges, shares)).clip(0.05, 1)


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
