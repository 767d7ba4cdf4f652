"""Any smooth function of all the parents at once: a network of Gaussian bumps.

It is a Gaussian process on a subset of regressors (Rasmussen and Williams, 2006, section 8.3), so
its evidence has a closed form and charges only for what the rows determine.
"""

from math import inf, log
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.blas import dsyrk
from scipy.linalg.lapack import dpotrf, dpotrs

from tearless.arrays import Floats
from tearless.mechanisms.predictors import Term, bumps, frozen
from tearless.scores.basis import Basis
from tearless.scores.design import Design

_WIDTHS = (1.0, 1.6, 2.6)  # of a bump, in standard deviations
_STRENGTHS = (0.5, 3.0, 20.0, 150.0)  # the surface's prior variance, over the noise's
_PER_PARENT, _MOST_BUMPS = 30, 200


class Surface(NamedTuple):
    cost: float
    fitted: Floats
    width: float
    centres: Floats
    weights: Floats  # of the bumps
    others: Floats  # the weights of the other terms
    work: float

    def term(self, design: Design, scale: float) -> Term:
        curves = (b.curve(a, _axes(b) / self.width) for a, b in enumerate(design.bases))
        return Term(tuple(curves), frozen(scale * self.weights[:, None]), frozen(self.centres))


def best_surface(design: Design, y: Floats, terms: Floats, ridge: Floats) -> Surface:
    """The regression of the centred y on bumps and on other `terms`, which have this `ridge`."""
    n, k = design.n, len(design.bases)
    blocks = zip(design.bases, design.offsets, strict=True)
    U = np.vstack([_axes(b).T @ design.D[at : at + len(b.rows)] for b, at in blocks]).T
    centres = _centres(U, min(_PER_PARENT * k, _MOST_BUMPS, n // 4))
    size, best, work = len(centres), None, 0.0
    for width in _WIDTHS[k > 4 :]:
        bumpy = bumps(_single(centres / width), _single(U / width))
        A = np.concatenate([bumpy, terms, y[None]])
        A[:size] -= A[:size].mean(axis=1, keepdims=True)
        G = dsyrk(1.0, A.T, trans=1, lower=1)
        K = bumps(centres / width, centres / width) + 1e-5 * np.eye(size)
        volume = 2 * np.log(dpotrf(K, lower=1)[0].diagonal()).sum()
        least = inf
        for strength in _STRENGTHS:
            S = G.copy()
            S[:size, :size] += K / strength
            S[range(size, len(S)), range(size, len(S))] += np.append(ridge, 1e-9 * n)
            L = dpotrf(S, lower=1, overwrite_a=1)[0]
            logs = 2 * np.log(np.abs(L.diagonal()))
            cost = n * (logs[-1] - log(n)) + logs[:-1].sum() - volume + size * log(strength)
            cost -= np.log(ridge).sum()
            work += size**3 / 8
            if not cost < least:
                break
            least, factor = cost, L
        work += n * size * (len(A) / 10 + 12)
        if best and least > best.cost:
            break
        beta = dpotrs(factor[:-1, :-1], G[-1, :-1], lower=1)[0]
        best = Surface(least, beta @ A[:-1], width, centres / width, beta[:size], beta[size:], 0.0)
    assert best
    return best._replace(work=work)


def _single(A: Floats) -> Any:
    """Single precision is enough for a bump's height, and its exponential is far quicker."""
    return A.astype(np.float32)


def _axes(basis: Basis) -> Floats:
    """Which of its functions place a row."""
    own = np.eye(len(basis.rows))
    return own[:, [basis.axis]] if basis.bends else own


def _centres(U: Floats, count: int) -> Floats:
    """One step of k-means from evenly spaced rows. No centre is a row: a graph holds none."""
    seeds = U[np.linspace(0, len(U) - 1, count).astype(np.int64)]
    offsets = np.vecdot(seeds, seeds) / 2 + 1e-9 * np.arange(count)
    nearest = (np.column_stack([U, np.ones(len(U))]) @ np.vstack([seeds.T, -offsets])).argmax(
        axis=1
    )
    sizes = np.bincount(nearest, minlength=count)
    sums = np.column_stack([np.bincount(nearest, u, count) for u in U.T])
    return np.asarray(sums[sizes > 2] / sizes[sizes > 2, None])
