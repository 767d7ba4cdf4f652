"""Each row's chance of each level of a cause, and the weights that make the levels alike."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from tearless.arrays import Bools, Floats, Ints

_MOST_STEPS, _TOLERANCE = 25, 0.05  # of the deviance
_HESSIAN_WORK = 2e9
_THIN = 25.0  # how many times rarer a level is among such rows than among all


def logit(B: Floats, hit: Floats, weights: Floats, start: Floats | None = None) -> Floats:
    """The coefficients, the intercept first, of a logistic regression on the rows of B.

    They are shrunk by the share of their size that chance explains, as James and Stein would. So
    in a trial, where nothing foretells the arm, all are about 0.
    """
    (q, n), total = B.shape, weights.sum()
    share, mean = weights @ hit / total, B @ weights / total
    beta = np.append(np.log(share / (1 - share)), np.zeros(q))
    # A long table's curvature is taken from some of its rows. That slows the steps, and no more.
    step = max(min(int(n * q * q / _HESSIAN_WORK), n // (20 * q + 1)), 1)
    S = np.vstack([np.ones(len(hit[::step])), B[:, ::step] - mean[:, None]])
    C = (S[1:] * weights[::step]) @ S[1:].T / weights[::step].sum()
    C.flat[:: q + 1] += 1 / len(S.T)
    score = B @ (weights * (hit - share))
    signal = score @ np.linalg.solve(C, score) / (total * share * (1 - share)) - q
    if signal <= 0:
        return beta
    prior = np.zeros((q + 1, q + 1))
    prior[1:, 1:] = C * (total * share * (1 - share) * q / signal)
    if start is not None:
        beta[: len(start)] = start
        beta[0] += mean @ beta[1:]
    best, cost, move = beta, np.inf, np.zeros(q + 1)
    for _ in range(_MOST_STEPS):
        eta = beta[1:] @ B + (beta[0] - mean @ beta[1:])
        trial = (
            2 * weights @ (np.log1p(np.exp(-np.abs(eta))) + eta.clip(0) - hit * eta)
            + beta @ prior @ beta
        )
        if trial > cost:
            beta = best + (move := move / 2)
            continue
        p = expit(eta)
        r = weights * (hit - p)
        gradient = np.append(r.sum(), B @ r - mean * r.sum()) - prior @ beta
        T = S * np.sqrt(step * (weights * p * (1 - p))[::step] + 1e-12)
        move = np.linalg.solve(T @ T.T + prior, gradient)
        best, cost, beta = beta, trial, beta + move
        if gradient @ move < _TOLERANCE + (step > 1) * q / 20:
            break
    return np.append(best[0] - mean @ best[1:], best[1:])


class Balance(NamedTuple):
    weights: Floats  # under which each level's rows resemble those that the effect is for
    thin: Bools  # levels x n: whether the row has next to no like in the level


class Propensity(NamedTuple):
    coefficients: Floats  # of each level's logit against the commonest

    @classmethod
    def of(cls, B: Floats, arm: Ints, weights: Floats, last: "Propensity | None") -> "Propensity":
        """Each logit is fitted to its two levels alone, which a multinomial logit allows."""
        counts = np.bincount(arm, weights)
        base, betas = counts.argmax(), np.zeros((len(counts), len(B) + 1))
        for k in np.flatnonzero(np.arange(len(counts)) != base):
            own = slice(None) if len(counts) == 2 else np.flatnonzero((arm == k) | (arm == base))
            start = (
                last.coefficients[k] if last and len(last.coefficients.T) <= len(B) + 1 else None
            )
            betas[k] = logit(B[:, own], 1.0 * (arm[own] == k), weights[own], start)
        return cls(betas)

    def chances(self, B: Floats) -> Floats:
        """Levels x n."""
        odds = np.exp((self.coefficients[:, 1:] @ B + self.coefficients[:, :1]).clip(-30, 30))
        return np.asarray(odds / odds.sum(axis=0))

    def balance(self, B: Floats, arm: Ints, weights: Floats, among: int | None) -> Balance:
        """Towards all rows, or those of the level `among`.

        No row makes up more of its level than one over the root of the smaller group's size. That
        keeps the variance finite, at a bias that fades.
        """
        counts = np.bincount(arm, weights)
        odds = counts[:, None] / counts.sum() / self.chances(B)
        most, rare = np.sqrt(counts).clip(3), np.sqrt(counts).clip(3, _THIN)
        if among is not None:
            odds, times = odds / odds[among], (counts / counts[among]).clip(1)
            most, rare = most * times**0.5, np.maximum(rare, _THIN / 2 * times)
        return Balance(np.minimum(odds[arm, np.arange(len(arm))], most[arm]), odds > rare[:, None])
