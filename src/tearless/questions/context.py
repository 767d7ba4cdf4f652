"""What an effect must allow for in rows that are not alike."""

from typing import NamedTuple

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.context.projection import Projection, group_means
from tearless.context.sorting import seldom_changes
from tearless.context.timeline import depths, follows, wandering
from tearless.table.context import FEWEST_GROUPS, Context
from tearless.table.weights import effective_size

_SHORTEST, _LONG = 4, 100  # cases in a series
_FLAT = 1e-9  # of a variance


class Setting(NamedTuple):
    """Arrays have a column for each case."""

    terms: Floats  # trends, seasons and earlier values: straight terms, and no part of a propensity
    group: Ints | None = None  # numbered from 0
    repeats: float = 1.0  # how many rows of the data each case is worth
    short: bool = False  # whether the groups' levels bias the effects of their earlier rows

    def take(self, cases: Ints) -> "Setting":
        group = None if self.group is None else np.unique(self.group[cases], False, True)[1]
        return self._replace(terms=self.terms[:, cases], group=group)

    def halved(self) -> "Setting":
        """With a level for the first half of each group's cases, and one for the rest."""
        assert self.group is not None
        order = self.group.argsort(kind="stable")
        place = order.argsort() - self.group[order].searchsorted(self.group)
        halves = 2 * self.group + (2 * place >= np.bincount(self.group)[self.group])
        return self._replace(group=np.unique(halves, return_inverse=True)[1])

    def within(self, x: Floats) -> Ints | None:
        """The groups, unless the cause is constant in them: then only they can be compared."""
        varies = self.group is not None and _varies(x[:, None], Projection(len(x), self.group))
        return self.group if varies else None

    def beside(self, B: Floats, T: Floats, Y: Floats, weights: Floats) -> Floats:
        """The features B of a regression of Y on T, with the context's terms.

        The groups' means of all terms do what a dummy for each group would (Mundlak, 1978).
        """
        B = np.vstack([B, self.terms]) if len(self.terms) else B
        if (group := self.within(T[0])) is None:
            return B
        means = np.hstack([group_means(part.T, group, weights) for part in (B, T, Y)])
        basis = Projection(len(means), weight=np.bincount(group).astype(float)).new(means)
        return np.vstack([B, (basis * np.sqrt(len(means))).T.take(group, axis=1)])

    def summed(self, influence: Floats) -> Floats:
        """The influence of each independent unit: a case, or a group if there are enough."""
        influence = influence / np.sqrt(self.repeats) if self.repeats != 1 else influence
        if self.group is None or (count := self.group.max() + 1) < FEWEST_GROUPS:
            return influence
        sums = np.array([np.bincount(self.group, each) for each in influence])
        return np.asarray(sums * np.sqrt(count / (count - 1)))


def setting_of(
    context: Context, n: float, x: Floats, others: Floats, cases: Ints, lags: int
) -> tuple[Setting, Floats, list[str]]:
    """The setting of these cases among rows that count as n, their weights, and in words what is
    adjusted for. The cause `x` and the `others`, which start with the outcome, are of all rows."""
    weights = np.ones(len(x)) if context.weight is None else context.weight.copy()
    repeats = 1.0 if context.weight is None else max(n / effective_size(weights), 1.0)
    terms, said, known = [np.empty((0, len(x)))], [], np.nan_to_num(x - np.nanmean(x))[:, None]
    size = None
    if context.group is not None and _varies(x[:, None], Projection(len(x), context.group)):
        size = len(cases) / len(np.unique(context.group[cases]))
        said.append(f"each level of {context.grouped_by!r}")
    # A cause that is itself a clock has nothing but its trend.
    if context.columns is not None and _varies(known, Projection(len(x)).add(context.columns)):
        terms.append(context.columns.T)
        said.append("the trend and the seasons")
    if context.memory:
        V, linked = np.vstack([x, others]), follows(context)
        V = (V - np.nanmean(V, axis=1, keepdims=True)) / np.nanstd(V, axis=1)[:, None].clip(1e-300)
        # Given yesterday, a treatment that stays on shows only on its first day.
        walks = wandering(np.nan_to_num(V[1:2].T), linked, 0)[0] > 0.5
        if walks or not seldom_changes(x[:, None], linked)[0]:
            past = np.vstack([np.roll(V, k, axis=1) for k in range(1, context.memory + 1)])
            weights *= (depths(linked) >= context.memory) & ~np.isnan(past[:: len(V)]).any(axis=0)
            weights *= ~np.isnan(past[1 :: len(V)]).any(axis=0)
            terms.append(np.nan_to_num(past))
            said.append("the rows before")
    weights = weights[cases] / (weights[cases].mean() or 1.0)
    short = size is not None and bool(lags or context.memory) and _SHORTEST <= size < _LONG
    return Setting(np.vstack(terms), context.group, repeats, short).take(cases), weights, said


def _varies(x: Floats, projection: Projection) -> bool:
    return bool(np.nanvar(projection.rest(x)) > _FLAT * np.nanvar(x))
