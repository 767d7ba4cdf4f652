"""The table that the search sees: without its context, and with what that leaves of its evidence.

Every column loses the same terms, so a straight effect keeps its weight in the user's units.
"""

from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from tearless.arrays import Bools, Floats
from tearless.context import levels
from tearless.context.projection import Projection, group_means, zeroed
from tearless.context.sketch import sketch
from tearless.context.sorting import sorting_of, switches
from tearless.context.timeline import autocorrelations, follows, inflation, reestimated, wandering
from tearless.table.constraints import Constraints
from tearless.table.missing import conditional_means
from tearless.table.moments import Moments
from tearless.table.table import Clearing, Table, with_rows
from tearless.table.weights import moments_of

_FLAT = 1e-9  # of a column's variance
_FOLLOWS = 0.02  # the share of its variance from which a column's context may invent links
_MOST_TIES = 0.05  # Where one value fills more of a column, its score needs it as it is.
_AGREEMENT = 5.0  # the χ² under which a trend is what a jump foretells
_REGAINED = 3.0  # times the evidence of that jump
_HARMLESS = 1.25  # times the variance of a correlation


class _Parts(NamedTuple):
    """Standardised rows, as the sum of what their context explains and the rest."""

    taken: Floats
    rest: Floats  # NaN where missing
    flat: Bools  # the nodes that are nothing but context
    constant: Bools  # those of them that are constant within groups
    lost: int  # degrees of freedom


def cleared(table: Table, constraints: Constraints | None = None) -> Table:
    """The moments are those of all columns without their context. In the rows, discrete columns
    stay as they are, for their own scores. Those may only choose among the links that the moments
    show, as they cannot tell a link from a shared context."""
    context, raw = table.context, table.moments
    if table.clearing or (context.group is None and not context.in_time):
        return table
    unit = np.sqrt(raw.C.diagonal()).clip(1e-150)
    X = table.rows - raw.mean
    X /= unit
    if context.group is None and context.columns is None:
        return _with_evidence(replace(table, clearing=Clearing(raw)), _serial_shares(table, X))

    scaled = replace(table, rows=X, moments=replace(raw, C=raw.C / unit / unit[:, None]))
    parts, (allowed, required) = _split(scaled), constraints or Constraints.none(raw.m, raw.d)
    allowed = allowed.copy()
    allowed[raw.d :][parts.flat[raw.d :]] = (
        False  # Their past is their present, or follows from it.
    )
    rest, shares = _within(table, parts)
    constant = parts.constant[: raw.d]
    if parts.constant.any():
        rest, shares = _across(scaled, parts._replace(rest=rest), shares, allowed, required)
        allowed[np.ix_(~parts.constant, constant)] = False  # Nothing within a group caused it.
    result = _with_evidence(_of_rows(table, raw.mean + unit * rest), shares)
    rows, allowed = _for_own_scores(table, result, parts, Constraints(allowed | required, required))
    between = frozenset(compress(table.names, constant))
    return replace(result, rows=rows, clearing=Clearing(raw, allowed, between))


def _split(scaled: Table) -> _Parts:
    X, context, moments = scaled.rows, scaled.context, scaled.moments
    projection = Projection(len(X), context.group, context.weight).add(context.columns)
    rest, lost = _without(projection, X, scaled), projection.Q.shape[1]
    flat, constant = _is_flat(rest, moments), np.zeros(moments.m, bool)
    if (group := context.group) is not None:
        lost += int((np.bincount(group) > 1).sum())
        if flat.any():
            constant = flat & _is_flat(X - group_means(X, group)[group], moments)
    taken = zeroed(X - rest)
    # The search itself can explain by a condition, or by a column that is a function of time.
    clocks = X[:, (flat & ~constant)[moments.owner]]
    if context.condition is not None or clocks.size:
        clocks = zeroed(Projection(len(X), group).rest(clocks))
        taken = Projection(len(X), context.condition).add(clocks).rest(taken)
    return _Parts(taken, X - taken, flat, constant, lost)


def _within(table: Table, parts: _Parts) -> tuple[Floats, Floats]:
    """The rest, less the biases of the groups' means, and m x m shares of the evidence."""
    moments, rest, shares = table.moments, parts.rest, np.ones((table.moments.m,) * 2)
    if (group := table.context.group) is not None:
        sizes = np.bincount(group)[group]
        rest = rest * np.sqrt(sizes / (sizes - 1).clip(1))[:, None]
        if table.lags:
            rest = levels.unbiased(rest, group, int(moments.starts[moments.d]))
            # That correction has errors of its own.
            shares[moments.d :] = shares[:, moments.d :] = 1 - 2 / (sizes.mean() + 1)
    shares *= max(1 - parts.lost / _informative(table).sum(), 0.05) * _serial_shares(table, rest)
    if table.context.columns is not None:
        shares = _with_switches(table, shares, parts.taken, rest)
    return rest, shares


def _across(
    scaled: Table, parts: _Parts, shares: Floats, allowed: Bools, required: Bools
) -> tuple[Floats, Floats]:
    """With the columns that are constant within groups, and what they explain of the levels."""
    X, group, constant = scaled.rows, scaled.context.group, parts.constant
    assert group is not None
    fixed, own = constant[scaled.moments.owner], constant[: scaled.moments.d]
    rest, taken = np.where(fixed, 0.0, parts.rest), np.where(fixed & np.isnan(X), 0.0, parts.taken)
    inner, apart = _of_rows(scaled, rest), allowed & ~constant[:, None] & ~own
    dag = sketch(_with_evidence(inner, shares), Constraints(apart, required & apart))
    explained, across = levels.between(taken, rest, group, inner.moments, constant, dag)
    across = np.tile(np.where(own, (group.max() + 1) / len(X), across), scaled.lags + 1)
    shares = np.where(constant, across[:, None], np.where(constant[:, None], across, shares))
    return np.where(fixed, X, rest + explained), shares


def _for_own_scores(
    table: Table, result: Table, parts: _Parts, constraints: Constraints
) -> tuple[Floats, Bools]:
    """The rows of the cleared `result`, with the values that must stay, and the links to try."""
    raw, n, allowed = table.moments, len(table.rows), constraints.allowed
    if not (kept := _as_they_are(table) | parts.flat).any():
        return result.rows, allowed
    share = _by_node(np.square(parts.taken).mean(axis=0), raw) / np.diff(raw.starts)
    chance = (parts.lost + 3 * np.sqrt(2 * parts.lost)) / n
    if (following := kept & (share > chance + _FOLLOWS) | parts.constant).any():
        dag = sketch(result, constraints)
        allowed = allowed & _shown(dag, following)
        acting = np.asarray(dag[:, ~kept[: raw.d]].any(axis=1))
        acting[: raw.d] |= dag[~kept].any(axis=0)
        following &= acting
    given = table.rows[_informative(table)]
    moved = _beside(result, given, (following & ~parts.flat)[raw.owner])
    return np.where(kept[raw.owner], given, moved), allowed


def _informative(table: Table) -> Bools:
    """A row that is alone in its group says nothing."""
    group = table.context.group
    return np.ones(len(table.rows), bool) if group is None else np.bincount(group)[group] > 1


def _of_rows(table: Table, rows: Floats) -> Table:
    """With these in place of its rows, as far as they are informative, and with their moments."""
    return reestimated(with_rows(replace(table, rows=rows), _informative(table)), len(rows))


def _beside(table: Table, given: Floats, columns: Bools) -> Floats:
    """The rows as they would be if these columns had their `given` values, context and all.

    A column that depends on them only by chance stays, or all would share that context again.
    """
    if not columns.any():
        return table.rows
    C = table.moments.C
    unit = np.sqrt(C.diagonal()[columns])
    R = C[np.ix_(columns, columns)] / unit / unit[:, None]
    slopes = np.linalg.lstsq(R, C[columns] / unit[:, None], 1e-6)[0]
    chance = (len(R) + 3) / table.moments.n
    slopes *= (slopes * (R @ slopes)).sum(axis=0) > chance * C.diagonal()
    return np.asarray(table.rows + zeroed((given - table.rows)[:, columns]) / unit @ slopes)


def _without(projection: Projection, X: Floats, table: Table) -> Floats:
    """What is left of X. A missing cell stands in by its context and the rest of its row."""
    if not (gaps := np.isnan(X)).any():
        return projection.rest(X)
    group, guess = table.context.group, np.zeros(X.shape)
    fit = guess if group is None else group_means(X, group, table.context.weight)[group]
    for step in range(10):
        if step in (6, 8):
            guess = conditional_means(X - fit, moments_of(X - fit, None, table.moments, len(X)))
        whole = np.where(gaps, fit + guess, X)
        fit = whole - projection.rest(whole)
    return X - fit


def _is_flat(rest: Floats, moments: Moments) -> Bools:
    rest = zeroed(rest)
    return _by_node(np.einsum("ij,ij->j", rest, rest), moments) < _FLAT * len(rest)


def _serial_shares(table: Table, rest: Floats) -> Floats:
    """m x m: what is left of the evidence by the serial dependence that no lag explains, and by
    unit roots. `rest` is in units of the table's standard deviations."""
    moments, context, (n, p) = table.moments, table.context, rest.shape
    if not context.in_time or context.series is None:
        return np.ones((1, 1))
    q, firsts, linked = moments.starts[moments.d], moments.starts[: moments.d], follows(context)
    E, past = np.split(zeroed(rest), [q], axis=1)
    if table.lags:
        # Between two walks a test has about twice its usual variance, even given their past.
        terms = 0 if context.columns is None else context.columns.shape[1]
        walks = wandering(E, linked, terms) * ~_as_they_are(table)[moments.owner[:q]]
        factors = 1 + np.outer(walks, walks) * (1 - np.eye(q))
        if n > 3 * p:
            G = past.T @ past
            E = E - past @ np.linalg.solve(G + np.diag(1e-9 * G.diagonal() + 1e-200), past.T @ E)
            factors *= inflation(E - E.mean(axis=0), linked)
    elif (factors := inflation(E := E - E.mean(axis=0), linked)).max() > _HARMLESS:
        # What follows a column that counts the rows is no noise: that column explains it.
        own = Projection(n).add(sorting_of(table, context.group).curves).rest(E)
        factors = inflation(np.where(own.var(axis=0) > _FLAT, own, E), linked)
    if factors.max() < _HARMLESS:
        return np.ones((1, 1))
    factors = np.maximum.reduceat(np.maximum.reduceat(factors, firsts), firsts, axis=1)
    return np.tile(1 / factors, (table.lags + 1,) * 2)


def _with_switches(table: Table, shares: Floats, taken: Floats, rest: Floats) -> Floats:
    """A treatment that is switched on at a date looks much like a trend, and loses most of its
    evidence with it. That comes back for each column whose trend is just what the jump foretells
    (Hausman, 1978)."""
    moments, (n, _) = table.moments, rest.shape
    q, linked = moments.starts[moments.d], follows(table.context)
    if not (switched := np.flatnonzero(switches(table)[:q])).size:
        return shares
    T = Projection(n, table.context.group).rest(taken[:, :q])
    R, shares = zeroed(rest[:, :q]), shares.copy()
    for s in switched:
        slow, sudden = T[:, s] @ T[:, s] + 1e-300, R[:, s] @ R[:, s] + 1e-300
        by_trend, by_jump = T[:, s] @ T / slow, R[:, s] @ R / sudden
        E = R - np.outer(R[:, s], by_jump)
        r = autocorrelations(E, linked, 1)[0].sum(axis=0).clip(0, 1 - 1 / n)
        noise = (E * E).mean(axis=0) * (factor := (1 + r) / (1 - r))
        agree = (by_trend - by_jump) ** 2 < _AGREEMENT * noise * (1 / slow + 1 / sudden)
        found = agree & (by_trend**2 * slow > 2 * np.log(n) * noise) & (np.arange(q) != s)
        i, js = moments.owner[s], moments.owner[:q][found]
        shares[i, js] = shares[js, i] = _REGAINED / (1.0 if table.lags else factor[found])
    return shares


def _with_evidence(table: Table, shares: Floats) -> Table:
    moments = table.moments
    if abs(shares - 1).max() < 0.02:
        return table
    seen = np.ones((moments.m,) * 2) if moments.seen is None else moments.seen
    return replace(table, moments=replace(moments, seen=seen * shares.clip(1e-6)))


def _as_they_are(table: Table) -> Bools:
    """The nodes whose values must stay: discrete ones, and those with a floor or a ceiling."""
    X = table.rows[:, table.moments.starts[: len(table.columns)]]
    ends = np.maximum(*((end(X, axis=0) == X).sum(axis=0) for end in (np.nanmin, np.nanmax)))
    kinds = np.array([column.kind for column in table.columns])
    return np.tile((kinds != "continuous") | (ends > 2 + _MOST_TIES * len(X)), table.lags + 1)


def _shown(dag: Bools, following: Bools) -> Bools:
    """m x d: the links that may be tried. Those at a `following` node, or between two of its
    neighbours, must be in the `dag`."""
    d = dag.shape[1]
    linked = dag.copy()
    linked[:d] |= dag[:d].T
    near = np.asarray(linked[:, following[:d]].any(axis=1))
    near[:d] |= linked[following].any(axis=0)
    return linked | ~(following[:, None] | following[:d] | (near[:, None] & near[:d]))


def _by_node(values: Floats, moments: Moments) -> Floats:
    return np.add.reduceat(values, moments.starts[:-1])
