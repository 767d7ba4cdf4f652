"""What the user knows beforehand: edges that cannot exist, edges that must, and tiers."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import translate
from graphlib import CycleError, TopologicalSorter
from itertools import filterfalse, product
from math import inf, nan
from typing import Any

import numpy as np

from tearless.arrays import Bools, Floats
from tearless.errors import InputError, unknown
from tearless.table.constraints import Constraints

Pair = tuple[str, str]

_LAGGED = re.compile(r"(.*)(?:\[t-(\d+|\*)\]|:(\d+))", re.DOTALL)
_LATENT = re.compile(r"\(.+\)")  # Tetrad's mark of a variable that no column holds


@dataclass(frozen=True, init=False)
class Knowledge:
    """Hard constraints on a graph, by column name.

    An edge is a (cause, effect) pair. Forbidding one direction leaves the other open. No column
    causes one in an earlier tier, and columns may be left out of the tiers.

    In a name, `*` stands for any text, as in "pre_*". A column that is named in full overrules a
    pattern: it keeps its own tier, and its required edges.

    In a time series, the cause "a[t-2]" is column a two steps earlier, and "a[t-*]" at any earlier
    step. Plain names and tiers speak of edges within one step only.

    No other column causes an `exogenous` one, at any lag. That is the forbidden edge ("*", name).
    """

    forbidden: tuple[Pair, ...]
    required: tuple[Pair, ...]
    tiers: tuple[tuple[str, ...], ...]

    def __init__(
        self,
        forbidden: Iterable[Sequence[Any]] | None = None,
        required: Iterable[Sequence[Any]] | None = None,
        tiers: Iterable[Iterable[Any]] | None = None,
        exogenous: Iterable[Any] | None = None,
    ) -> None:
        roots = () if exogenous is None else _items("exogenous", "names", exogenous)
        banned = [*_pairs("forbidden", forbidden), *product("*", roots)]
        object.__setattr__(self, "forbidden", _pairs("forbidden", banned))
        object.__setattr__(self, "required", _pairs("required", required))
        object.__setattr__(self, "tiers", _groups("tiers", "lists of names", tiers))
        self._refuse_contradictions()

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Knowledge":
        """Read one of Tetrad's knowledge files."""
        from tearless.io.tetrad_knowledge import read_knowledge

        return cls(*read_knowledge(path))

    def to_dict(self) -> dict[str, list[list[str]]]:
        return {part: [list(names) for names in groups] for part, groups in vars(self).items()}

    @classmethod
    def from_dict(cls, parts: Mapping[str, Any]) -> "Knowledge":
        known = [*cls.__annotations__, "exogenous"]
        for part in parts.keys() - known:
            raise unknown("part of the knowledge", part, known)
        return cls(**parts)

    def renamed(self, names: Mapping[str, str]) -> "Knowledge":
        """The same, with what it says of these columns said of the nodes that they have become."""

        def nodes(name: str) -> list[str]:
            found = [names[old] for old in _matching(name, names)]
            found = [new for new in found if not _matching(name, [new])]
            return list(dict.fromkeys(found if name in names else [name, *found]))

        def edges(pairs: Iterable[Pair]) -> list[Pair]:
            return [
                edge for cause, effect in pairs for edge in product(nodes(cause), nodes(effect))
            ]

        tiers = ([node for name in tier for node in nodes(name)] for tier in self.tiers)
        return Knowledge(edges(self.forbidden), edges(self.required), tiers)

    def constraints(
        self, names: Sequence[str], lags: int = 0, set_aside: Iterable[str] = ()
    ) -> Constraints:
        """The masks for a table with these nodes. Bans on columns that are `set_aside` are idle."""
        d = len(names)
        nodes = _Nodes(names, lags, set_aside)
        allowed, required = Constraints.none(d * (lags + 1), d)
        rank = nodes.ranks(self.tiers)
        allowed[:d] &= ~(rank[:, None] > rank)
        for pair in filter(nodes.are_plain, self.forbidden):
            for edge in nodes.edges(pair):
                allowed[edge] = False
        firm = allowed.copy()
        for pair in filterfalse(nodes.are_plain, self.forbidden):
            anything = pair[0] == "*"  # It spans the lags, but leaves a column its own past.
            causes, effects = (np.array(end, np.int64) for end in nodes.ends(pair, anything))
            allowed[np.ix_(causes, effects)] &= anything & (causes[:, None] % d == effects)
        for pair in self.required:
            latent = any(_LATENT.fullmatch(n) and n not in nodes.positions for n in pair)
            if not (edges := nodes.edges(pair)) and not latent:
                raise InputError(f"{_arrow(pair)} is required, but one of its ends is set aside.")
            for edge in edges:
                if not (firm if nodes.are_plain(pair) else allowed)[edge]:
                    raise InputError(f"{_arrow(pair)} is both required and forbidden.")
                allowed[edge] = required[edge] = True
        _refuse_cycle((names[i], names[j]) for i, j in np.argwhere(required[:d]))
        _forbid_cycles(allowed[:d], required[:d])
        return Constraints(allowed, required)

    def ranks(self, names: Sequence[str], lags: int, set_aside: Iterable[str]) -> Floats:
        """Each column's tier, or NaN. Names that are not in the table are passed over."""
        named = {name for tier in self.tiers for name in tier}.difference(names)
        absent = [name for name in sorted(named) if not _matching(name, names)]
        return _Nodes(names, lags, [*set_aside, *absent]).ranks(self.tiers)

    def _refuse_contradictions(self) -> None:
        rank: dict[str, int] = {}
        for position, tier in enumerate(self.tiers):
            for name in tier:
                if rank.setdefault(name, position) != position:
                    raise InputError(f"{name!r} is in two tiers.")
        for pair in sorted(set(self.required) & set(self.forbidden)):
            raise InputError(f"{_arrow(pair)} is both required and forbidden.")
        # Tiers bind the edges among their members only, so no longer path can contradict them.
        for cause, effect in self.required:
            if cause in rank and rank[cause] > rank.get(effect, len(self.tiers)):
                raise InputError(
                    f"{_arrow((cause, effect))} is required, but {effect!r} is in an earlier tier."
                )
        _refuse_cycle(pair for pair in self.required if "*" not in "".join(pair))


class _Nodes:
    """Finds the nodes behind a name or a pattern."""

    def __init__(self, names: Sequence[str], lags: int, set_aside: Iterable[str]) -> None:
        self.names, self.d, self.lags = names, len(names), lags
        self.positions: dict[str, int | None] = dict.fromkeys(set_aside)
        self.positions.update(zip(names, range(self.d), strict=True))

    def are_plain(self, names: Iterable[str]) -> bool:
        return all("*" not in name or name in self.positions for name in names)

    def find(self, name: str, any_lag: bool = False) -> list[int]:
        lags = range(self.lags + 1 if any_lag else 1)
        if name not in self.positions and self.lags and (match := _LAGGED.fullmatch(name)):
            name, lag = match[1], match[2] or match[3]
            lags = range(1, self.lags + 1) if lag == "*" else range(int(lag), int(lag) + 1)
            if lags[0] > self.lags:
                raise InputError(f"The knowledge names {match[0]!r}, but lags is {self.lags}.")
        elif name not in self.positions and name.endswith("[t-*]"):
            name, lags = name.removesuffix("[t-*]"), range(0)
        found = [name] if name in self.positions else _matching(name, self.positions)
        if not found and not _LATENT.fullmatch(name):
            raise unknown("column in the knowledge:", name, self.positions)
        columns = [j for each in found if (j := self.positions[each]) is not None]
        return [lag * self.d + j for lag in lags for j in columns]

    def ends(self, pair: Pair, any_lag: bool = False) -> tuple[list[int], list[int]]:
        causes, effects = self.find(pair[0], any_lag), self.find(pair[1])
        if max(effects, default=0) >= self.d:
            raise InputError(f"In {_arrow(pair)} the effect is lagged. Only a cause can be.")
        return causes, effects

    def edges(self, pair: Pair) -> list[tuple[int, int]]:
        return [(i, j) for i, j in product(*self.ends(pair)) if i != j]

    def ranks(self, tiers: Sequence[Sequence[str]]) -> Floats:
        """Each column's tier, or NaN. Of several names that fit, the most specific decides."""
        best: dict[int, tuple[float, int]] = {}
        for rank, tier in enumerate(tiers):
            for name in tier:
                fit = inf if self.are_plain([name]) else len(name.replace("*", ""))
                for j in self.find(name):
                    if j < self.d and (other := best.setdefault(j, (fit, rank))) != (fit, rank):
                        if other[0] == fit:
                            raise InputError(f"{self.names[j]!r} is in two tiers.")
                        best[j] = max(other, (fit, rank))
        return np.array([best[j][1] if j in best else nan for j in range(self.d)])


def _matching(pattern: str, names: Iterable[str]) -> list[str]:
    """Only `*` is special, as names are full of brackets and question marks."""
    return list(filter(re.compile(translate(re.sub(r"[?[]", r"[\g<0>]", pattern))).match, names))


def _refuse_cycle(edges: Iterable[Pair]) -> None:
    try:
        _causes_first(edges)
    except CycleError as error:
        raise InputError(f"The required edges form a cycle: {_arrow(error.args[1])}.") from None


def _forbid_cycles(allowed: Bools, required: Bools) -> None:
    """Forbid every edge from a node to one of its ancestors along required edges."""
    edges = np.argwhere(required).tolist()
    ancestors: dict[int, Bools] = {}
    for node in _causes_first(edges):
        ancestors[node] = required[:, node].copy()
        for parent in required[:, node].nonzero()[0].tolist():
            ancestors[node] |= ancestors[parent]
        allowed[node] &= ~ancestors[node]


def _causes_first(edges: Iterable[Sequence[Any]]) -> list[Any]:
    sorter: TopologicalSorter[Any] = TopologicalSorter()
    for cause, effect in edges:
        sorter.add(effect, cause)
    return list(sorter.static_order())


def _items(part: str, shape: str, value: Any) -> list[Any]:
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        raise InputError(f"{part} must be a list of {shape}, and {value!r} does not fit that.")
    return sorted(value, key=str) if isinstance(value, set | frozenset) else list(value)


def _groups(part: str, shape: str, given: Any) -> tuple[tuple[str, ...], ...]:
    groups = () if given is None else _items(part, shape, given)
    return tuple(tuple(map(str, _items(part, shape, each))) for each in groups)


def _pairs(part: str, given: Any) -> tuple[Pair, ...]:
    groups = _groups(part, "(cause, effect) pairs", given)
    for group in groups:
        if len(group) != 2:
            raise InputError(f"{part} must be a list of (cause, effect) pairs, not {group!r}.")
    return tuple(dict.fromkeys((cause, effect) for cause, effect in groups))


def _arrow(names: Iterable[str]) -> str:
    return " -> ".join(map(repr, names))
