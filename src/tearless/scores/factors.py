"""A DAG beside a few hidden factors, fitted to the second moments by EM.

Each column is its parents' effect, plus h G, plus noise of variance v, where h is standard normal.
"""

from dataclasses import dataclass, replace
from math import inf
from typing import NamedTuple

import numpy as np

from tearless.arrays import Bools, Floats
from tearless.scores.lines import Lines
from tearless.table.moments import Moments
from tearless.table.table import Table, filled

_TOLERANCE = 0.1  # the deviance that a step of EM must gain
_ROWS, _SUSPECTS, _PIECES = 10_000, 100, 16  # where a curve is looked for
_SLIGHT = 0.03  # of a factor's variance
_FIRST_DOUBT = 0.1  # the share of a new factor's variance that the columns do not tell
_PAST_DOUBT = 1e-3  # The same for the past's scores, which keeps the covariance regular.


class Scoring(NamedTuple):
    """Given a centred row x, the factors have the mean x K and the covariance V."""

    K: Floats  # p x r
    V: Floats

    def given(self, moments: Moments) -> Moments:
        """The moments that the columns have once the factors are held fixed."""
        CH = moments.C @ self.K
        B = np.linalg.solve(np.linalg.cholesky(self.K.T @ CH + self.V), CH.T)
        C = B.T @ B
        return replace(moments, C=np.subtract(moments.C, C, out=C))


def leading(R: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues, rising, and their vectors, by subspace iteration."""
    U = R[:, np.argsort(-np.vecdot(R, R).round(9), kind="stable")[: count + 4]]
    for _ in range(12):
        U = np.linalg.qr(R @ U)[0]
    values, vectors = np.linalg.eigh(U.T @ R @ U)
    return values[-count:].clip(1e-9), U @ vectors[:, -count:]


def components(lines: Lines, rank: int) -> Scoring:
    """A start for EM: the residuals' principal components."""
    values, U = leading(lines.correlations, rank)
    U = U * np.sqrt((1 - _FIRST_DOUBT) / values)
    K = lines.spread(lines.b, U / np.sqrt(lines.v)[:, None])
    return Scoring(K, _FIRST_DOUBT * np.eye(rank))


@dataclass(frozen=True, eq=False)
class Factored:
    parents: Bools
    scoring: Scoring
    G: Floats  # r x q
    v: Floats  # q
    deviance: float  # -2 log likelihood, on the scale of the Gaussian score

    @property
    def leverage(self) -> Floats:
        """How much of some factor each column tells alone. At 1 it is that factor."""
        return np.asarray(np.vecdot(self.G.T @ self.scoring.V, self.G.T) / self.v)

    def turned(self) -> "Factored":
        """The same model, with each factor on as few columns as can be, and mostly positive."""
        L = self.G.T / np.sqrt(self.v + np.vecdot(self.G.T, self.G.T))[:, None]
        R = np.linalg.eigh(L.T @ L)[1]
        for _ in range(20 if len(R) > 1 else 0):  # Kaiser's varimax
            new = L @ R
            U, _, Vt = np.linalg.svd(L.T @ (new * (new**2 - (new**2).mean(axis=0))))
            last, R = R, U @ Vt
            if np.abs(R - last).max() < 1e-3:
                break
        R = R[:, np.argsort(-((L @ R) ** 2).sum(axis=0))]
        R = R * np.where(((L @ R) ** 3).sum(axis=0) < 0, -1, 1)
        K, V = self.scoring
        return replace(self, scoring=Scoring(K @ R, R.T @ V @ R), G=R.T @ self.G)


def fit(lines: Lines, start: Scoring, steps: int = 30) -> Factored:
    """So many steps of EM at most."""
    (K, V), moments, deviance = start, lines.moments, inf
    CH, r = moments.C @ K, len(V)
    for _ in range(steps):
        # Each column on the factors, once its parents are taken out of both.
        HH, Z = K.T @ CH + V, CH[lines.sources]
        T = lines.inverse @ Z
        shared = (lines.total @ (Z[:, :, None] * T[:, None]).reshape(-1, r * r)).reshape(-1, r, r)
        s = CH[moments.targets] - lines.total @ (lines.b[:, None] * Z)
        g = np.linalg.solve(HH - shared, s[..., None])[..., 0]
        v = np.maximum(lines.v - np.vecdot(s, g), lines.least)
        # Rescaling the factors to unit variance speeds EM up (Liu, Rubin and Wu, 1998).
        G = (g @ np.linalg.cholesky(HH)).T
        M = lines.spread(lines.b - np.vecdot(T, g[lines.targets]), (G / v).T)
        V = np.linalg.inv(np.eye(r) + G / v @ G.T)
        K = M @ V
        CH = moments.C @ K
        squares = lines.v + (g[:, None] @ shared @ g[..., None])[:, 0, 0]
        misfit = (squares / v).sum() - (M * CH).sum() - len(v)
        last = deviance
        deviance = moments.n * float(np.log(v).sum() - np.linalg.slogdet(V)[1] + misfit)
        if last - deviance < _TOLERANCE:
            break
    return Factored(lines.parents, Scoring(K, V), G, v, deviance)


def is_a_curve(table: Table, model: Factored) -> bool:
    """Whether a factor is a curve in a column of the standardised table, or a product of two."""
    if not len(table.rows):
        return False
    X = filled(replace(table, rows=table.rows[:: -(-len(table.rows) // _ROWS)]))
    X, (K, V) = X - X.mean(axis=0), model.scoring
    # These scores are the factors plus noise, which no one column can explain.
    unshrunk = np.linalg.inv((1 + 1e-9) * np.eye(len(V)) - V)
    S, noise, n = X @ K @ unshrunk, V @ unshrunk, len(X)

    def explains(lines: Floats, curves: Floats) -> bool:
        B = np.linalg.qr(np.hstack([lines, curves - curves.mean(axis=0)]))[0].T @ S
        left = (S.T @ S - B.T @ B) / max(n - len(B), 1)
        shares, vectors = np.linalg.eigh(S.T @ S / n - left)
        u = vectors[:, -1]
        bend = np.square(B[lines.shape[1] :] @ u).sum() / n
        exact = shares[-1] > 1 - _SLIGHT and u @ (left - 2 * noise) @ u < _SLIGHT / 6
        return bool(exact and bend > max(_SLIGHT, u @ noise @ u) / 2)

    # The suspects are the columns and the pair whose value or product goes most with a factor.
    W = X / np.sqrt(1 + X * X / 4)
    bends = np.sum([(W.T @ (W * s[:, None])) ** 2 for s in S.T], axis=0)
    i, j = divmod(int(np.argmax(np.triu(bends, 1))), X.shape[1])
    nearness = np.square(W.T @ S).sum(axis=1) + bends.diagonal()
    for x in X.T[np.argsort(-nearness)[:_SUSPECTS], :, None]:
        knots = np.unique(np.quantile(x, np.linspace(0, 1, _PIECES + 1), method="lower"))
        if explains(x, np.maximum(x - knots[1:-1], 0)):
            return True
    return explains(X[:, [i, j]], X[:, [i]] * X[:, [j]])


def past_scores(moments: Moments, scoring: Scoring) -> Scoring:
    """The factors at each lag, as the columns of that step tell them, and uncorrelated."""
    C, q = moments.C, moments.starts[moments.d]
    sd = np.sqrt(C.diagonal()[:q])[:, None]
    weights = np.linalg.lstsq(C[:q, :q] / sd / sd.T, C[:q] @ scoring.K / sd, rcond=1e-9)[0] / sd
    K = np.kron(np.eye(len(C) // q)[:, 1:], weights)
    S = K.T @ C @ K
    K = np.linalg.solve(np.linalg.cholesky(S + 1e-9 * np.eye(len(S))), K.T).T
    return Scoring(K * (1 - _PAST_DOUBT) ** 0.5, _PAST_DOUBT * np.eye(len(S)))
