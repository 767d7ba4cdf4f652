"""A node's regression on every set of its candidate parents, at a constant cost for each set.

Set S holds candidate t if bit t of S is set. The regressions grow by doubling: those on the sets of
t candidates, each with and without one more, are those on the sets of t + 1. Each needs only the
residual covariance of the child and of the candidates still to come, so most are tiny.
"""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from tearless.arrays import Floats, Ints
from tearless.jit import bare_kernel
from tearless.scores.gaussian import RESOLUTION, Gaussian
from tearless.scores.score import Scores

Number = TypeVar("Number", bound=np.number)

_BATCH = 2**14  # sets at a time, or fewer if the nodes are wide, so that they stay in the cache


class Batch(NamedTuple):
    """Consecutive sets, as many as a power of two."""

    first: int
    log_dets: Floats  # of the child's residual covariance
    charges: Floats  # the penalty part of the score


def every_family(scores: Scores, j: int, candidates: Ints) -> Iterator[Batch]:
    """Of node j with each set of `candidates`, in the order of their numbers."""
    if j not in scores.own:
        yield from _regressions(scores.gaussian, j, candidates)
        return
    moments, (prices, row) = scores.gaussian.moments, scores.prices
    scale = np.log(moments.C.diagonal()[moments.starts[j : j + 1]]) * scores.gaussian.pooled[j]
    for S in range(2 ** len(candidates)):
        parents = candidates[S >> np.arange(len(candidates)) & 1 > 0]
        family = scores.family(j, tuple(parents.tolist()))
        cost = family.cost + prices[row[j], parents].sum()
        log_det = scale + family.log_variance
        yield Batch(S, log_det, cost - moments.n * (log_det - scale))


def _regressions(score: Gaussian, j: int, candidates: Ints) -> Iterator[Batch]:
    moments, (costs, row), H = score.moments, score.costs, score.crowding
    low = min(len(candidates), max(int(np.log2(_BATCH / score.widths.mean() ** 2)), 1))
    # The child's columns come first, and regressors are taken from the end.
    nodes = np.concatenate([[j], candidates[:low][::-1], candidates[low:]])
    widths, prices, w = score.widths[nodes], costs[row[j], nodes], moments.outputs[j]
    widths[0] = w
    ends = widths.cumsum()
    columns = np.arange(ends[-1]) + (moments.starts[nodes] - ends + widths).repeat(widths)
    crowding = H[w : ends[-1] + 1] - H[: ends[-1] + 1 - w] - H[w]
    low_prices, low_sizes = subset_sums(prices[low:0:-1]), subset_sums(widths[low:0:-1])
    C = moments.C[columns[:, None], columns]

    shapes = [(2, end, end, 2 << t) for t, end in enumerate(ends[low:0:-1].tolist())]
    # The levels take turns in two buffers, as fresh memory costs more than the sums.
    room = np.empty((2, max(map(prod, shapes), default=0)))
    levels = [room[t % 2, : prod(shape)].reshape(shape) for t, shape in enumerate(shapes)]

    # Depth first through the high candidates, and then all the sets of the low ones at once.
    stack = [(np.array([C, np.diag(C.diagonal())])[..., None], len(candidates), 0, 0.0, 0)]
    while stack:
        states, k, first, price, size = stack.pop()
        if k > low:
            both = _doubled(states, ends[k - 1])
            stack += [
                (both[..., 1:], k - 1, first + 2 ** (k - 1), price + prices[k], size + widths[k]),
                (both[..., :1], k - 1, first, price, size),
            ]
            continue
        for t, end in enumerate(ends[:low][::-1].tolist()):
            states = _doubled(states, end, levels[t])
        yield Batch(
            first, _log_dets(states), low_prices + (price + crowding[size:]).take(low_sizes)
        )


def log_dets_of(C: Floats, ends: Ints) -> Floats:
    """For several children at once: a row for each, and a column for each set of its candidates.

    C has a covariance for each child. Its blocks end at `ends`: the child's, then the candidates'
    from the last to the first.
    """
    C = C.transpose(1, 2, 0)
    states = np.array([C, C * np.eye(len(C))[..., None]], order="C")
    for end in ends[-2::-1].tolist():
        states = _doubled(states, end)
    return _log_dets(states).reshape(-1, C.shape[2]).T


def _log_dets(states: Floats) -> Floats:
    if states.shape[1] > 1:
        _eliminate(states := states.copy(), 1, 0)
    v, noise = states.diagonal(0, 1, 2)
    return np.asarray(np.log(np.maximum(v, RESOLUTION * noise).T).sum(axis=0))


def subset_sums(values: NDArray[Number]) -> NDArray[Number]:
    """At each set's number, the sum of its members' values. Further axes are kept."""
    sums = np.zeros((2 ** len(values), *values.shape[1:]), values.dtype)
    for t, value in enumerate(values):
        np.add(sums[: 2**t], value, out=sums[2**t : 2 ** (t + 1)])
    return sums


def _doubled(states: Floats, end: int, out: Floats | None = None) -> Floats:
    """The columns before `end`: as they are, and then once the others are regressed out."""
    both = np.concatenate([states, states], axis=3, out=out)
    _eliminate(both, end, states.shape[3])
    return both[:, :end, :end]


@bare_kernel
def _eliminate(states: Floats, end: int, first: int) -> None:
    """Regress the columns before `end` on the others, in the states from `first` on.

    `states[0, a, b, S]` is a residual covariance, for b up to a. `states[1]` is the same for the
    residuals' rounding error. Above the diagonal there is room for slopes, and for their errors.
    """
    covariance, noise = states[0], states[1]
    for c in range(len(covariance) - 1, end - 1, -1):
        v, v_noise = covariance[c, c, first:], noise[c, c, first:]
        for a in range(c):
            slope, error = covariance[a, c, first:], noise[a, c, first:]
            x, y = covariance[c, a, first:], noise[c, a, first:]
            for S in range(len(v)):
                slope[S] = x[S] / v[S] if v[S] > RESOLUTION * v_noise[S] else 0.0
            for S in range(len(v)):
                error[S] = y[S] - slope[S] * v_noise[S]
            for b in range(a + 1):
                x, left = covariance[c, b, first:], covariance[a, b, first:]
                for S in range(len(v)):
                    left[S] -= slope[S] * x[S]
                x, y, left = covariance[b, c, first:], noise[c, b, first:], noise[a, b, first:]
                for S in range(len(v)):
                    left[S] -= slope[S] * y[S] + error[S] * x[S]
