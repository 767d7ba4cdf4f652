"""A second opinion on a small graph, from the likelihood of non-Gaussian noise.

In a nearly complete graph some paths all but cancel, and a wrong order that saves a few edges
scores best. Second moments cannot tell. But any wrong order mixes the noises, which makes the
residuals more Gaussian than they need be (Shimizu et al., 2006).
"""

from dataclasses import replace

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.dag.equivalence import cpdag, pairs
from tearless.monitor import Monitor
from tearless.orient.dependence import PERHAPS_SHAPED, jarque_bera, residual, shapes, standard
from tearless.orient.reasons import orient
from tearless.orient.rows import MIN_ROWS, is_smooth, sample, without_copies
from tearless.scores.gaussian import Score
from tearless.search.refine import Refined, refine
from tearless.search.starts import obeying
from tearless.table.table import Table

_MAX_COLUMNS = 30  # Larger graphs are seldom nearly complete, and the work grows as the cube.
_MAX_ROWS = 3000
_MOST_SWEEPS = 5
# Between two independent residuals the statistic is chi-squared with 12 degrees of freedom.
_WORST_PAIR, _MEAN_PAIR = 50.0, 15.0


def second_opinion(table: Table, score: Score, found: Refined, monitor: Monitor) -> Refined:
    """The DAG that was `found`, unless the noise clearly wants one of another class.

    That one must be the likelier, and its residuals must pass for independent and non-Gaussian:
    curved effects and hidden causes skew residuals too.
    """
    V, constraints, d = _columns(table, found.parents), score.constraints, table.moments.d
    if V is None or monitor.expired():
        return found
    present = residual(V[:d], V[d:])
    order = obeying(_improved(present, _greedy(present)), constraints.required)
    place = np.append(order.argsort(), np.full(len(V) - d, -1))
    edges = pairs(found.parents)
    turned = [(i, j) if place[i] < place[j] else (j, i) for i, j in edges]
    if cpdag(d, turned).directed() == cpdag(d, edges).directed():
        return found

    forward = constraints._replace(allowed=constraints.allowed & (place[:, None] < place[:d]))
    rival = refine(
        replace(score, constraints=forward), None, restarts=None, seed=0, monitor=monitor
    )
    E, n = _residuals(V, rival.parents), score.moments.n
    if (jarque_bera(E) < PERHAPS_SHAPED).sum() > 1 or not _independent(E[order]):
        return found
    oriented = np.zeros_like(found.parents)  # The best of its class stands for the DAG found.
    for edge in orient(table, found.parents, constraints, equal_noise=False, monitor=monitor):
        oriented[edge] = True
    gain = 2 * n * (_negentropy(E) - _negentropy(_residuals(V, oriented))).sum()
    likelier = gain - (rival.score - found.score) > score.price * max(n / V.shape[1], 1)
    return rival._replace(restarts=found.restarts) if likelier else found


def _columns(table: Table, parents: Bools) -> Floats | None:
    """The complete rows, as standard columns, unless they are unsuited or look Gaussian."""
    m, d = parents.shape
    if not 2 < m <= _MAX_COLUMNS or m < len(table.moments.C):
        return None
    V = sample(table, _MAX_ROWS).T
    V = V[:, ~np.isnan(V).any(axis=0)]
    if V.shape[1] < MIN_ROWS + m:
        return None
    Z = standard(V)
    collinear = np.linalg.eigvalsh(Z @ Z.T)[0] < 1e-12 * Z.shape[1]
    if collinear or (jarque_bera(_residuals(Z, parents)) > PERHAPS_SHAPED).mean() < 0.5:
        return None
    table = without_copies(replace(table, rows=V.T))
    return standard(table.rows.T) if all(is_smooth(table, j) for j in range(d)) else None


def _residuals(V: Floats, parents: Bools) -> Floats:
    """Of each child on its parents. The columns that are not among them get the identity."""
    G, P = V @ V.T, parents.T[:, :, None]
    B = np.linalg.solve(np.where(P & P.mT, G, np.eye(len(G))), P * G[: len(P), :, None])
    return standard(V[: len(P)] - B[:, :, 0] @ V)


def _negentropy(E: Floats) -> Floats:
    """What each standard row gains in log likelihood over a Gaussian, roughly (Hyvärinen, 1998)."""
    n, bell = E.shape[1], np.exp(-E * E / 2)
    odd, even = np.vecdot(E, bell) / n, bell.sum(axis=1) / n - 0.5**0.5
    return np.asarray(36 / (8 * 3**0.5 - 9) * odd**2 + 24 / (16 * 3**0.5 - 27) * even**2)


def _greedy(V: Floats) -> list[int]:
    """Always next, the column whose residual on the placed ones is the least Gaussian."""
    left, order = list(range(len(V))), []
    while left:
        V = standard(V)
        k = int(_negentropy(V).argmax())
        order.append(left.pop(k))
        V = residual(np.delete(V, k, axis=0), V[k, None])
    return order


def _improved(V: Floats, order: list[int]) -> Ints:
    """Move each column to the place where the residuals are the least Gaussian in all."""
    n, (Q, R) = V.shape[1], np.linalg.qr(V.T)
    white = (Q.T * n**0.5).astype(np.float32, order="C")  # Single precision is much quicker here.

    def gains(residuals: Floats) -> Floats:
        """Of residuals that come as columns of weights on the white rows."""
        weights = residuals.T / np.linalg.norm(residuals, axis=0)[:, None]
        return _negentropy(weights.astype(np.float32) @ white)

    for _ in range(_MOST_SWEEPS):
        before = order
        for v in before:
            rest = [u for u in order if u != v]
            ahead = np.linalg.qr(R[:, [*rest, v]])[0]  # the others' residuals where v follows them,
            behind = np.linalg.qr(R[:, [v, *rest]])[0]  # and where it precedes them
            own = (ahead * (R[:, v] @ ahead))[:, ::-1].cumsum(axis=1)[:, ::-1]  # v's, at each place
            total = gains(own)
            total[1:] += (gains(ahead[:, :-1]) - gains(behind[:, 1:])).cumsum()
            if total[at := total.argmax()] > total[order.index(v)] + 1 / n:
                order = [*rest[:at], v, *rest[at:]]
        if order == before:
            break
    return np.array(order)


def _independent(E: Floats) -> bool:
    """Whether no residual depends on a curve of an earlier one."""
    d, n = E.shape
    F = np.array([shapes(e) for e in E])
    squares = n * (F[:, 1:].reshape(-1, n) @ F.reshape(-1, n).T) ** 2
    statistics = squares.reshape(d, 3, d, 4).sum(axis=(1, 3))[np.triu_indices(d, 1)]
    return bool(statistics.max() < _WORST_PAIR and statistics.mean() < _MEAN_PAIR)
