"""Columns that were computed from others, such as a total or the body mass index.

A formula shows as a linear relation among columns or their logarithms, whose residual is no more
than rounding. The data seldom says which of them is the result, so names and places decide.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tearless.arrays import Floats, Ints
from tearless.table.constraints import Constraints
from tearless.table.table import Table, filled
from tearless.wording import listed

_MOST_COLUMNS, _MOST_ROWS, _MOST_TRIALS = 500, 2000, 30
_SPARE_ROWS = 25
# Shares of a column's variance that a formula may leave unexplained.
_EXACT = 1e-20
_ROUNDED = 1e-4
_POWER_LAW = 1e-2  # Exponents such as 1 and -2 are evidence of their own.
_RESULT = re.compile(
    r"(?<![a-z])(?:total|sum|overall|mean|avg|average|ratio|bmi|pct|percent|diff|difference|change"
    r"|delta|log|ln|sq|squared|per|share|density|profit|margin)(?![a-z])"
)


class Formula(NamedTuple):
    nodes: list[int]  # the likeliest result comes first
    unexplained: float
    in_doubt: bool = False  # whether its place names one result, and the data another


def with_formulas(table: Table, constraints: Constraints) -> tuple[Table, Constraints]:
    """Give each computed column its inputs as its only causes, and no effects; and say so.

    Knowledge has the last word on which column is the result.
    """
    allowed, required = constraints
    names, d, notices = table.names, len(table.columns), []
    for nodes, unexplained, in_doubt in find_formulas(table):
        how = "exactly" if unexplained < _EXACT else "almost exactly"
        for j in () if in_doubt else nodes:
            inputs = sorted(set(nodes) - {j})
            if allowed[inputs, j].all() and not required[j].any():
                break
        else:
            notices.append(f"{listed([repr(names[j]) for j in sorted(nodes)])} are related {how}.")
            continue
        allowed, required = allowed.copy(), required.copy()
        required[inputs, j] = True
        allowed[:, j], allowed[j::d] = required[:, j], required[j::d]
        notices.append(
            f"{names[j]!r} follows {how} from {listed([repr(names[i]) for i in inputs])}, so it "
            "is taken to be derived from them, and to cause nothing. To study its effects, leave "
            "them out with `drop`. If another of these is the derived one, say so in `knowledge`."
        )
    if not notices:
        return table, constraints
    return replace(table, notices=(*table.notices, *notices)), Constraints(allowed, required)


def find_formulas(table: Table) -> list[Formula]:
    names, starts = table.names, table.moments.starts
    nodes = [j for j, column in enumerate(table.columns) if column.kind != "category"]
    if not 1 < len(nodes) <= min(_MOST_COLUMNS, len(table.rows) - _SPARE_ROWS):
        return []
    nodes.sort(key=lambda j: _is_named_as_result(names[j]))  # A result follows its inputs.
    rows = table.rows[:: -(-len(table.rows) // _MOST_ROWS)]
    few = rows[:: max(len(rows) // (len(nodes) + 8 * _SPARE_ROWS), 1)]
    search = _Search(rows[:, starts[nodes]], filled(replace(table, rows=few))[:, starts[nodes]])
    formulas = []
    for (result, *inputs), unexplained, in_doubt in search.formulas([names[j] for j in nodes]):
        found = [nodes[k] for k in (result, *inputs[::-1])]
        # Of rare events, "either" looks like a sum. Such logic is a mechanism, and has effects.
        if any(table.columns[j].kind != "binary" for j in found):
            formulas.append(Formula(found, unexplained, in_doubt))
    return formulas


def _is_named_as_result(name: str) -> bool:
    return bool(_RESULT.search(re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()))


class _Search:
    """Screens on a `few` complete rows, and checks on all of X. Columns are known by position."""

    def __init__(self, X: Floats, few: Floats) -> None:
        self.X, self.few = X, few
        self.usable = np.ptp(few, axis=0) > 0  # neither constant here, nor found to be a result
        self.positive = np.fmin.reduce(X) > 0
        self.steps: Floats | None = None

    def formulas(self, names: list[str]) -> Iterator[Formula]:
        for nodes, logged in self._candidates():
            if fit := self._fit(nodes, logged):
                unexplained, is_symmetric = fit
                open_ = is_symmetric and not _is_named_as_result(names[nodes[0]])
                self.usable[nodes[0]] = False
                yield Formula(nodes, unexplained, open_ and self._has_rival(nodes, logged[0]))

    def _candidates(self) -> Iterator[tuple[list[int], list[bool]]]:
        """Columns that may hold a formula, result first, and which enter by their logarithms."""
        plain = self.usable.nonzero()[0]
        Z = _standard(self.few[:, plain])
        for nodes in self._dependent(Z, plain, _ROUNDED):
            yield nodes, [False] * len(nodes)
        if not (positive := (self.usable & self.positive).nonzero()[0]).size:
            return
        least = np.fmin.reduce(self.X[:, positive])  # An estimated cell may fall below 0.
        L = _standard(np.log(np.maximum(self.few[:, positive], least)))
        for nodes in self._dependent(L, positive, _POWER_LAW):
            yield nodes, [True] * len(nodes)
        for a, b in np.argwhere((L.T @ Z) ** 2 > 1 - _POWER_LAW).tolist():
            i, j = int(positive[a]), int(plain[b])
            if i != j and self.usable[[i, j]].all():
                yield [max(i, j), min(i, j)], [i > j, i < j]

    def _dependent(self, Z: Floats, columns: Ints, bar: float) -> Iterator[list[int]]:
        """Each column that earlier ones all but determine, with those that take part."""
        if len(columns) < 2:
            return
        left = np.diagonal(np.linalg.qr(Z, "r")) ** 2
        if bar == _ROUNDED and (left < bar).any() and not self._steps().any():
            bar = 1e-15  # Deep graphs come close, but nothing here was rounded.
        for k in (left < bar).nonzero()[0][:_MOST_TRIALS]:
            if (earlier := self.usable[columns[:k]].nonzero()[0]).size and self.usable[columns[k]]:
                inverse = np.linalg.pinv(Z[:, earlier])
                errors = np.linalg.norm(inverse, axis=1) * np.sqrt(
                    max(left[k], _EXACT) / (len(Z) - k)
                )
                inputs = earlier[abs(inverse @ Z[:, k]) > 6 * errors]
                if inputs.size:
                    yield columns[[k, *inputs]].tolist()

    def _fit(self, nodes: list[int], logged: list[bool]) -> tuple[float, bool] | None:
        """If these hold a formula: the share unexplained, and whether any could be its result."""
        X = self.X[:, nodes]
        X = X[~np.isnan(X).any(axis=1)]
        if len(X) < len(nodes) + _SPARE_ROWS:
            return None
        V = np.log(X, where=logged, out=X.copy())
        V -= V.mean(axis=0)
        if not (spread := V.std(axis=0)).all():
            return None
        V /= spread
        slopes = np.append(-1, np.linalg.lstsq(V[:, 1:], V[:, 0])[0])
        unexplained = float(np.mean(np.square(V @ slopes)))

        # Rounding to a step s adds a variance of s² / 12: to the result alone, or to every column.
        steps = self._steps()[nodes] / np.where(logged, X, 1.0) / spread
        rounding = np.square(steps * slopes).mean(axis=0) / 12
        rounded = any(own / 2 < unexplained < 1.5 * own for own in (rounding[0], rounding.sum()))
        powers = abs(slopes * spread[0] / spread)
        simple = all(logged) and abs(6 * powers - np.rint(6 * powers).clip(2, 18)).max() < 0.1
        simple &= len(nodes) > 2 or np.ptp(powers) > 0.1  # Being proportional is no such evidence.
        bar = (_POWER_LAW if rounded else _ROUNDED) if simple else _ROUNDED if rounded else _EXACT
        if unexplained > bar:
            return None
        return unexplained, len(nodes) > 2 and (not any(logged) or np.ptp(powers) < 0.1)

    def _has_rival(self, nodes: list[int], logged: bool) -> bool:
        """Whether it is another column than the first without which the others are unrelated."""
        X = self.few[:, nodes]
        Z = _standard(np.log(X.clip(1e-300)) if logged else X)
        related = np.triu(abs(Z.T @ Z) > 3.5 / np.sqrt(len(Z)), 1)
        degrees = related.sum(axis=0) + related.sum(axis=1)
        return bool((degrees == related.sum()).argmax())

    def _steps(self) -> Floats:
        """The step to which each column was rounded, or 0: its least gap, if that recurs."""
        if self.steps is None:
            gaps = np.diff(np.sort(self.X, axis=0), axis=0)
            gaps[~(gaps > 1e-12 * np.fmax.reduce(abs(self.X)))] = np.inf
            least = gaps.min(axis=0)
            self.steps = np.where((gaps < 1.0001 * least).sum(axis=0) > 1, least, 0.0)
        return self.steps


def _standard(X: Floats) -> Floats:
    """Centred columns of length 1."""
    Z = X - X.mean(axis=0)
    Z /= abs(Z).max(axis=0, initial=1e-300)
    return np.asarray(Z / np.linalg.norm(Z, axis=0).clip(1e-300))
