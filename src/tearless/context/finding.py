"""From a table as it was read to one that knows its context, and says what that is."""

from dataclasses import replace
from math import log

import numpy as np

from tearless.arrays import Bools, Floats
from tearless.context.clearing import cleared
from tearless.context.projection import Projection, zeroed
from tearless.context.sketch import sketch
from tearless.context.sorting import Sorting, blocks_of, is_arranged, one_way, sorting_of, switches
from tearless.context.timeline import (
    autocorrelations,
    depths,
    follows,
    in_order,
    inflation,
    is_serial,
    lagged,
)
from tearless.context.trends import Term, calendar, find_terms
from tearless.errors import InputError
from tearless.options import Options
from tearless.scores.gaussian import Gaussian, chance_level
from tearless.scores.misfit import discrete
from tearless.table.constraints import Constraints
from tearless.table.table import Table, filled
from tearless.wording import counted, listed

_GROWING = 3  # columns. A key and a function of it make two.
_FEWEST_ROWS, _FEW_ROWS = 20, 60
# By what factor dependence inflates the variance of a correlation:
_HARMFUL = 2.0  # From here on, rows count for less.
_SEVERE = 4.0  # From here on, the earlier rows become parents.
_ENDLESS = 25.0  # The dependence reaches further than it was followed.
_MOST_LAGS, _MOST_MEMORY, _MOST_LAGGED_COLUMNS = 14, 3, 600
# So many rows show any lag that is strong enough for an edge. They are taken in stretches.
_AMPLE, _STRETCH = 10_000, 1000
_BATCHES = (
    "The rows seem to come in batches, at different levels, and are pooled. If a column names the "
    "batches, give it as `condition`. If the rows are in time order, give `time`."
)


def with_context(table: Table, options: Options) -> Table:
    """Unless the user has said that the rows follow each other, they must show it clearly."""
    if options.published and options.group is not None:
        raise InputError("A published method has no levels for groups. Leave out `published`.")
    table, automatic = _with_usable_groups(table, options), options.lags == "auto"
    stated = table.context.in_time
    # Copies of a row stand together, and so do the rows of a condition.
    explained = options.frequencies is not None or (options.condition is not None and not stated)
    if options.published or options.independent or explained or len(table.rows) < _FEWEST_ROWS:
        table = replace(table, context=replace(table.context, in_time=False))
        return _told(_with_chosen_lags(in_order(table), [], options) if automatic else table, [])

    terms, inflated = _examined(ordered := in_order(table), stated)
    if not stated:
        if not table.context.step and inflated <= _SEVERE and _are_batches(terms, ordered):
            return _told(replace(table, notices=(*table.notices, _BATCHES)), [])
        if not terms and inflated <= (_HARMFUL if len(table.rows) > _FEW_ROWS else _SEVERE):
            return _told(table, [])
    table = replace(ordered, context=replace(ordered.context, in_time=True))
    if automatic:
        table = _with_chosen_lags(table, terms, options)
    elif inflated > _SEVERE and options.condition is None:
        depth, _ = _depth(table, terms, follows(table.context), _MOST_MEMORY)
        table = replace(table, context=replace(table.context, memory=depth))
    return _told(_with_terms(table, terms, table.lags + table.context.memory), terms, stated)


def _with_chosen_lags(table: Table, terms: list[Term], options: Options) -> Table:
    linked = follows(table.context, strictly=options.time is not None)
    lags, most = _depth(table, terms, linked, _MOST_LAGS)
    if np.count_nonzero(depths(linked) >= lags) < 2:
        raise InputError("lags='auto' needs rows that follow each other, and there are none.")
    notice = f"Chose lags={lags}, of up to {most}: no link reaches further back."
    table = replace(lagged(table, lags, linked), notices=(*table.notices, notice))
    return _with_usable_groups(table, options)


def _examined(table: Table, stated: bool) -> tuple[list[Term], float]:
    """The terms of time, and by how much the dependence that is left inflates chance."""
    context, moments = table.context, table.moments
    assert context.time is not None
    q, linked = moments.starts[moments.d], follows(context)
    X = zeroed(table.rows[:, :q] - moments.mean[:q])
    X /= np.sqrt(moments.C.diagonal()[:q]).clip(1e-150)
    sorting = Sorting(context.group, None) if stated else _sorting_in_time(X, table)
    if sorting is None:
        return [], 1.0
    if moments.seen is not None:
        X = np.where(np.isnan(table.rows[:, :q]), _carried(table.rows[:, :q], X), X)
    # What a treatment explains once it is switched on is no trend, and no shift of level.
    S = X[:, switches(table)[:q]]
    known = Projection(len(X), sorting.cells).add(sorting.curves).add(S)
    # A level that is taken out of a walk leaves a jump, which is not for a trend to mend.
    jumps = np.diff(S if sorting.cells is None else np.column_stack([S, sorting.cells]), axis=0)
    smooth = linked & np.append(False, ~jumps.any(axis=1))
    terms = find_terms(X, known, context.time, smooth, context.step, sorting.curves is None)
    if table.lags or 2 * linked.sum() < len(linked) or not (E := _varying(known.rest(X))).size:
        return terms, 1.0
    # What an edge must gain may be so far beyond chance that no dependence reaches it.
    least, worst = (
        Gaussian.of(moments, Constraints.none(0, 0)).least_gain,
        inflation(E, linked).max(),
    )
    reaches = worst > min(least / chance_level(moments.d, moments.m) ** 2, _ENDLESS)
    return terms, worst if reaches else 1.0


def _sorting_in_time(X: Floats, table: Table) -> Sorting | None:
    """What the rows are sorted by, or None if their order shows no time beyond that."""
    groups = Sorting(table.context.group, None)
    # Columns that seldom change come in blocks in any table.
    lively = (X[1:] != X[:-1]).mean(axis=0) > 0.25 if discrete(table).any() else slice(None)
    if not _moves((X if groups.cells is None else _rest(X, groups))[:, lively], table):
        return None
    if one_way(X) >= _GROWING:
        return groups
    sorting = sorting_of(table, groups.cells)
    arranged = not table.context.step and is_arranged(X, sorting.curves is not None)
    return None if arranged or _is_merely_sorted(X, sorting, table) else sorting


def _are_batches(terms: list[Term], table: Table) -> bool:
    """Whether the level shifts as it does between stacked tables: often, or for a few rows only."""
    shifts, t = [term.size for term in terms if term.kind == "shift"], table.context.time
    return len(shifts) > 1 or any(
        t is not None and abs((t < at).mean() - 0.5) > 0.4 for at in shifts
    )


def _is_merely_sorted(X: Floats, sorting: Sorting, table: Table) -> bool:
    """Whether keys and blocks explain the order of the rows, or all but a little of it.

    Within a block, like rows often stand together by some column, which is as good as a key.
    """
    blocks = blocks_of(table, sorting)
    if blocks.cells is table.context.group and blocks.curves is None:
        return False
    if not _moves(E := _varying(_rest(X, blocks)), table):
        return True
    linked = follows(table.context)
    key = blocks.cells if blocks.curves is None else blocks.curves[:, 0]
    blocked = key is not None and 4 <= len(np.unique(key)) <= len(X) / 4  # no switch, and no clock
    if not (blocked or 2 * discrete(table).sum() > len(table.columns)):
        return False
    if blocked:
        k = abs(autocorrelations(E, linked, 1)[0]).sum(axis=0).argmax()
        E -= np.outer(E[:, k], (E[:, k] @ E) / (E[:, k] @ E[:, k]) * (np.arange(E.shape[1]) != k))
    return bool(inflation(_varying(E), linked).max() < _SEVERE)


def _moves(E: Floats, table: Table) -> bool:
    """Whether two columns depend on the order of the rows. One alone can invent no link."""
    t, E = table.context.time, _varying(E)
    assert t is not None
    if not E.size:
        return False
    t = t - t.mean()
    drift = (t @ E) ** 2 * len(E) / (np.einsum("ij,ij->j", E, E) * (t @ t) + 1e-300)
    moving = is_serial(E, follows(table.context)) | (drift > 2 * log(200 * E.shape[1]))
    return bool(moving.sum() > 1)


def _rest(X: Floats, sorting: Sorting) -> Floats:
    return Projection(len(X), sorting.cells).add(sorting.curves).rest(X)


def _varying(E: Floats) -> Floats:
    varies = np.einsum("ij,ij->j", E, E) > 1e-12 * len(E)
    return E if varies.all() else E[:, varies]


def _carried(rows: Floats, X: Floats) -> Floats:
    """Each missing cell between its neighbours in time. At the mean it would look like a shock."""
    place, seen = np.arange(len(X)), ~np.isnan(rows.T)
    lines = (
        np.interp(place, place[s], x[s]) if s.any() else x for x, s in zip(X.T, seen, strict=True)
    )
    return np.column_stack(list(lines))


def _depth(table: Table, terms: list[Term], linked: Bools, most: int) -> tuple[int, int]:
    """The furthest lag at which a link is beyond doubt, or 1; and the furthest that was tried."""
    d, room = len(table.columns), int(np.median(depths(linked))) // 3
    most = max(min(most, room, max(_MOST_LAGGED_COLUMNS // len(table.moments.C), 2)), 1)
    if most == 1:
        return 1, 1
    stretch = np.arange(len(linked)) // _STRETCH
    linked = linked & (stretch % max(len(linked) // _AMPLE, 1) == 0)
    whole = replace(table, rows=filled(table), moments=replace(table.moments, seen=None))
    deep = cleared(_with_terms(lagged(whole, most, linked), terms, most))
    constraints = Constraints.none(deep.moments.m, d)
    if deep.clearing and deep.clearing.allowed is not None:
        constraints = constraints._replace(allowed=deep.clearing.allowed)
    used = sketch(deep, constraints, strict=True).any(axis=1)
    return int(np.flatnonzero(used).max(initial=d) // d) or 1, most


def _with_terms(table: Table, terms: list[Term], lags: int) -> Table:
    if not terms or (t := table.context.time) is None:
        return table
    columns = np.hstack([term.columns(t, lags) for term in terms])
    basis = Projection(len(t)).new(columns) * np.sqrt(len(t))
    return replace(table, context=replace(table.context, columns=basis))


def _with_usable_groups(table: Table, options: Options) -> Table:
    """Groups of one row have no level that could be told from their noise."""
    context = table.context
    if context.group is None:
        return table
    group = np.unique(context.group, return_inverse=True)[1]
    if options.published or (options.independent and options.group is None):
        return replace(table, context=replace(context, group=None))
    if len(group) - group.max() > max(len(group) // 10, 4):
        return replace(table, context=replace(context, group=group))
    notice = f"Hardly any {context.grouped_by!r} has two rows, so none gets a level of its own."
    return replace(table, context=replace(context, group=None), notices=(*table.notices, notice))


def _told(table: Table, terms: list[Term], stated: bool = True) -> Table:
    context, notices = table.context, list(table.notices)
    if context.group is not None:
        notices.append(
            f"Each of the {context.group.max() + 1:,} groups in {context.grouped_by!r} has its own "
            "level in every column, so stable differences between them make no edges."
        )
    if not stated:
        notices.append(
            "The rows seem to follow each other in time, and the fit allows for that. "
            "If they do not, give `independent`."
        )
    if terms:
        notices.append(f"Taken out of every column: {_described(terms, context.step)}.")
    sampled = context.weight is None and len(table.rows) < table.moments.n
    if sampled and (terms or context.memory or context.group is not None):
        notices.append(
            f"The fit rests on a sample of {len(table.rows):,} of the {table.moments.n:,.0f} rows."
        )
    if context.memory:
        notices.append(
            f"Rows resemble the ones before them, so each edge is judged given the last "
            f"{counted(context.memory, 'row')}. To see links across time, give `lags`."
        )
    return replace(table, notices=tuple(notices)) if len(notices) > len(table.notices) else table


def _described(terms: list[Term], step: float) -> str:
    kinds, names = [term.kind for term in terms], calendar(step)
    parts = ["what all series share at each time"] if "times" in kinds else []
    if degree := max((term.size for term in terms if term.kind == "trend"), default=0):
        parts.append("a straight trend" if degree == 1 else "a curved trend")
    periods = {term.size for term in terms if term.kind in ("wave", "profile", "swell")}
    for period in sorted(periods):
        overtone = any(p > period and abs((p / period + 0.5) % 1 - 0.5) < 1e-9 for p in periods)
        if period in names or not overtone:
            name = f" ({names[period]})" if period in names else ""
            parts.append(f"a season of {period:.4g} steps{name}")
    if shifts := kinds.count("shift"):
        parts.append(f"{counted(shifts, 'shift')} of level")
    return listed(parts)
