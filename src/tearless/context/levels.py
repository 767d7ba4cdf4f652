"""What the groups' own levels take with them when they are taken out, and must give back."""

from math import log

import numpy as np

from tearless.arrays import Bools, Floats, Ints
from tearless.context.projection import group_means, zeroed
from tearless.table.moments import Moments

_LONG = 100  # rows of a series, from which on its mean biases no lag by as much as 0.02
_ROUNDS = 25


def between(
    taken: Floats, rest: Floats, group: Ints, moments: Moments, constant: Bools, dag: Bools
) -> tuple[Floats, Floats]:
    """The part of the levels `taken` that the nodes which are `constant` within groups explain,
    and for each node the share of the rows that is evidence on such a link.

    `rest` varies within the groups, and has these `moments` and this `dag`. A column's own level is
    what its parents' levels leave of its level, and each group is one observation of that.
    """
    owner, q, (n, p) = moments.owner, moments.starts[moments.d], rest.shape
    W = np.zeros((p, q))
    for j in range(q):
        P = np.flatnonzero(dag[owner, owner[j]])
        W[P, j] = np.linalg.lstsq(moments.C[np.ix_(P, P)], moments.C[P, j])[0]
    sizes, means = np.bincount(group), group_means(taken, group)
    trust = sizes / (sizes + np.median(sizes))
    means -= trust @ means / trust.sum()
    U = (means[:, :q] - means @ W) * np.sqrt(trust)[:, None]
    Z = means[:, :q] * np.sqrt(trust)[:, None]
    effects, shares = np.zeros((q, q)), np.ones(moments.d)
    noise = np.nanmean((rest[:, :q] - zeroed(rest) @ W) ** 2, axis=0)
    for j in np.flatnonzero(~constant[: moments.d]).tolist():
        own = owner[:q] == j
        used = _chosen(U[:, own], Z, owner[:q], constant[: moments.d], 2 * log(n))
        effects[np.ix_(used, own)] = np.linalg.lstsq(Z[:, used], U[:, own])[0]
        left = np.square(U[:, own] - Z @ effects[:, own]).sum() / trust.sum()
        freedom = max(len(sizes) - used.sum() - 1, 1)
        shares[j] = min(noise[own].sum() / max(left, 1e-300) * freedom / n, 1)
    # An effect passes down the graph. With lags it adds up to a steady level, if there is one.
    total = effects @ np.linalg.pinv(np.eye(q) - W.reshape(-1, q, q).sum(axis=0), rcond=1e-6)
    return np.tile((means[:, :q] @ total)[group], p // q), shares


def _chosen(U: Floats, Z: Floats, owner: Ints, nodes: Bools, price: float) -> Bools:
    """The columns of Z that forward selection among these `nodes` takes to explain U."""

    def cost(used: Bools) -> float:
        R = U - Z[:, used] @ np.linalg.lstsq(Z[:, used], U)[0]
        size, count = used.sum() * U.shape[1], len(set(owner[used]))
        fit = np.linalg.slogdet(R.T @ R + 1e-9 * np.diag(np.vecdot(U.T, U.T) + 1e-290))[1]
        return float(len(U) * fit + (price - 3) * count + 3 * size) if size < len(U) - 2 else np.inf

    used = np.zeros(len(owner), bool)
    while True:
        best = min([used, *(used | (owner == i) for i in np.flatnonzero(nodes))], key=cost)
        if best is used:
            return used
        used = best


def unbiased(rest: Floats, group: Ints, q: int) -> Floats:
    """Lagged rows about their groups' means, with the present q columns moved so that least squares
    on their past is consistent.

    A short series' mean holds its later noise, which biases every lag (Nickell, 1981). The bias
    follows from the autoregression itself, so the two are solved for in turn.
    """
    sizes, (n, p) = np.bincount(group), rest.shape
    sizes = sizes[sizes > 1]
    if sizes.mean() > _LONG or n < 3 * p + len(sizes):
        return rest
    Y, X = np.split(zeroed(rest), [q], axis=1)
    # How many pairs of one group's rows are h steps apart, by the weight that its mean gives them.
    pairs = [(sizes - h).clip(0) @ (1 / (sizes - 1)) for h in range(1, min(sizes.max(), _LONG))]
    XX, XY = X.T @ X, X.T @ Y
    inverse = np.linalg.pinv(XX, 1e-12, hermitian=True)
    A = plain = inverse @ XY
    YY, moved = Y.T @ Y, np.inf
    for _ in range(_ROUNDS):
        state, bias = np.eye(q, p - q), np.zeros((q, p - q))
        for count in pairs:  # `state` is what a unit of noise has become, in each lagged column.
            bias += count * state
            state = np.hstack([state @ A, state[:, : p - 2 * q]])
        new = plain + inverse @ bias.T @ (YY - A.T @ XY - XY.T @ A + A.T @ XX @ A) / n
        if not 1e-4 < (step := np.abs(new - A).max()) < moved:
            break
        A, moved = new, step
    return np.hstack([rest[:, :q] + X @ (A - plain), rest[:, q:]])
