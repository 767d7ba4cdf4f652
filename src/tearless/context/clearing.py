"""The table that the search sees: without its context, and with what that leaves of its evidence.

Every column loses the same terms, so a straight effect keeps its weight in the user's units.
"""

from dataclasses import replace

import numpy as np

from tearless.arrays import Bools, Floats
from tearless.context import levels
from tearless.context.projection import Projection, group_means
from tearless.context.sketch import sketch
from tearless.context.sorting import sorting_of, switches
from tearless.context.timeline import autocorrelations, follows, inflation, wandering
from tearless.table.constraints import Constraints
from tearless.table.missing import conditional_means
from tearless.table.moments import Moments
from tearless.table.table import Clearing, Table, regular, with_rows
from tearless.table.weights import moments_of

_FLAT = 1e-9  # of a column's variance
_FOLLOWS = 0.02  # the share of its variance from which a column's context may invent links
_MOST_TIES = 0.05  # Where one value fills more of a column, its score needs it as it is.
_AGREEMENT, _REGAINED = 5.0, 3.0  # a χ², and times the evidence
_HARMLESS = 1.25  # times the variance of a correlation


def cleared(table: Table, constraints: Constraints | None = None) -> Table:
    """The moments are those of all columns without their context. In the rows, discrete columns
    stay as they are, for their own scores. Those may only choose among the links that the moments
    show, as they cannot tell a link from a shared context."""
    context, raw = table.context, table.moments
    if table.clearing or (context.group is None and not context.in_time):
        return table
    constraints = constraints or Constraints.none(raw.m, raw.d)
    if context.group is None and context.columns is None:
        shares = _serial_shares(table, table.rows - raw.mean)
        return _with_evidence(replace(table, clearing=Clearing(raw)), shares)

    unit = np.sqrt(raw.C.diagonal()).clip(1e-150)
    X = (table.rows - raw.mean) / unit
    projection = Projection(len(X), context.group, context.weight).add(context.columns)
    rest = _without(projection, X, table)
    flat = _by_node(np.nansum(rest**2, axis=0), raw) < _FLAT * len(X)
    constant = flat & _constant_in_groups(X, table)
    taken = np.nan_to_num(X - rest)
    taken -= _spared(taken, X[:, (flat & ~constant)[raw.owner]], table)
    rest, lost = X - taken, projection.Q.shape[1]
    allowed, shares = constraints.allowed.copy(), np.ones((raw.m, raw.m))
    allowed[raw.d :][flat[raw.d :]] = False  # Their past is their present, or follows from it.

    def table_of(rows: Floats, units: Floats | None = None) -> Table:
        rows = rows if units is None else raw.mean + units * rows
        like = raw if units is not None else replace(raw, C=raw.C / unit / unit[:, None])
        kept = with_rows(replace(table, rows=rows), informative)
        n = len(kept.rows) if context.weight is None else raw.n * len(kept.rows) / len(rows)
        return replace(
            kept, moments=regular(moments_of(kept.rows, kept.context.weight, like, n), like)
        )

    informative = np.ones(len(X), bool)
    if (group := context.group) is not None:
        # A row counts for less in a small group, and for nothing if it is alone.
        sizes = np.bincount(group)[group]
        informative, lost = sizes > 1, lost + len(np.unique(group[sizes > 1]))
        rest *= np.sqrt(sizes / (sizes - 1).clip(1))[:, None]
        if table.lags:
            rest = levels.unbiased(rest, group, int(raw.starts[raw.d]))
            shares[raw.d :] = shares[:, raw.d :] = 1 - 2 / (sizes.mean() + 1)  # for that correction
    shares *= max(1 - lost / informative.sum(), 0.05) * _serial_shares(table, rest)
    if context.columns is not None:
        shares = _with_switches(table, shares, taken, rest)
    if group is not None and constant.any():
        fixed, own = constant[raw.owner], constant[: raw.d]
        rest[:, fixed] = 0.0
        inner = table_of(rest)
        apart = allowed & ~constant[:, None] & ~own
        dag = sketch(
            _with_evidence(inner, shares), Constraints(apart, constraints.required & apart)
        )
        known = np.where(fixed & np.isnan(X), 0.0, taken)
        explained, across = levels.between(known, rest, group, inner.moments, constant, dag)
        rest = np.where(fixed, X, rest + explained)
        across = np.tile(np.where(own, (group.max() + 1) / len(X), across), table.lags + 1)
        shares[constant], shares[:, constant] = across, across[:, None]
        allowed[np.ix_(~constant, own)] = False  # What varies within a group did not cause it.
    allowed |= constraints.required

    result = _with_evidence(table_of(rest, unit), shares)
    kept = _as_they_are(table) | flat
    share = _by_node(np.square(taken).mean(axis=0), raw) / np.diff(raw.starts)
    chance = (lost + 3 * np.sqrt(2 * lost)) / len(X)
    if (following := kept & (share > chance + _FOLLOWS) | constant).any():
        dag = sketch(result, Constraints(allowed, constraints.required))
        allowed &= _shown(dag, following)
        acting = np.asarray(dag[:, ~kept[: raw.d]].any(axis=1))
        acting[: raw.d] |= dag[~kept].any(axis=0)
        following &= acting
    given = table.rows[informative]
    rows = np.where(kept[raw.owner], given, _beside(result, given, (following & ~flat)[raw.owner]))
    between = frozenset(np.array(table.names)[constant[: raw.d]].tolist())
    return replace(result, rows=rows, clearing=Clearing(raw, allowed, between))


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
    return np.asarray(table.rows + np.nan_to_num((given - table.rows)[:, columns]) / unit @ slopes)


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


def _constant_in_groups(X: Floats, table: Table) -> Bools:
    if (group := table.context.group) is None:
        return np.zeros(table.moments.m, bool)
    within = np.nansum(np.square(X - group_means(X, group)[group]), axis=0)
    return _by_node(within, table.moments) < _FLAT * len(X)


def _spared(taken: Floats, clocks: Floats, table: Table) -> Floats:
    """The part of the context that the search can explain itself: by a condition, or by a column
    that is itself a function of time."""
    condition = table.context.condition
    if condition is None and not clocks.size:
        return np.zeros(taken.shape)
    clocks = np.nan_to_num(Projection(len(taken), table.context.group).rest(clocks))
    return taken - Projection(len(taken), condition).add(clocks).rest(taken)


def _serial_shares(table: Table, rest: Floats) -> Floats:
    """m x m: what is left of the evidence by the serial dependence that no lag explains, and by
    unit roots."""
    moments, (n, p) = table.moments, rest.shape
    q, firsts = moments.starts[moments.d], moments.starts[: moments.d]
    if not table.context.in_time or table.context.series is None:
        return np.ones((1, 1))
    E, X = np.split(np.nan_to_num(rest / np.sqrt(moments.C.diagonal()).clip(1e-150)), [q], axis=1)
    factors, linked = np.ones((q, q)), follows(table.context)
    if table.lags:
        # Between two walks a test has about twice its usual variance, even given their past.
        terms = 0 if table.context.columns is None else table.context.columns.shape[1]
        walks = wandering(E, linked, terms) * ~_as_they_are(table)[moments.owner[:q]]
        factors += np.outer(walks, walks) * (1 - np.eye(q))
    if table.lags and n > 3 * p:
        G = X.T @ X
        E = E - X @ np.linalg.solve(G + np.diag(1e-9 * G.diagonal() + 1e-200), X.T @ E)
    if n > 3 * p or not table.lags:
        left = inflation(E := E - E.mean(axis=0), linked)
        if left.max() > _HARMLESS and not table.lags:
            # What follows a column that counts the rows is no noise: that column explains it.
            own = Projection(n).add(sorting_of(table, table.context.group).curves).rest(E)
            left = inflation(np.where(own.var(axis=0) > _FLAT, own, E), linked)
        factors *= left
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
    within = Projection(n, table.context.group).rest
    T, R, shares = within(taken[:, :q]), np.nan_to_num(rest[:, :q]), shares.copy()
    for s in np.flatnonzero(switches(table)[:q]):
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
